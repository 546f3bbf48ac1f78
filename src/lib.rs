//! Fuzzing, property testing and diagnosis for Apache Kafka record batches.

#![warn(missing_docs)]

mod case;
pub mod catalogue;
pub mod conform;
pub mod corpus;
pub mod decode;
pub mod diagnose;
mod encode;
pub mod fault;
pub mod generate;
pub mod model;
pub mod mutate;
pub mod oracle;
pub mod protocol;
pub mod shrink;
#[cfg(feature = "proptest")]
pub mod strategy;
pub mod text;
pub mod verdict;

pub use case::{Built, Case, Prediction};
pub use catalogue::{Codec, Entry, ErrorId};
pub use decode::Decoder;
pub use verdict::Verdict;
