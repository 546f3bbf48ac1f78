//! Fuzzing, property testing and diagnosis for Apache Kafka record batches: magic 0, 1 and 2, in
//! every codec, judged as Kafka's own code judges them.
//!
//! | To | Start at |
//! |---|---|
//! | test your own decoder, or fuzz it against Kafka's verdicts | [`conform`] |
//! | decode as Kafka does | [`decode`] |
//! | make valid logs, and logs with one named fault | [`generate`], [`model`], [`fault`] |
//! | use those in proptest or `arbitrary` | `strategy`, [`Case`] |
//! | mutate logs in a cargo-fuzz target | [`mutate`] |
//! | find the damage in a segment | [`diagnose`] |
//!
//! ```
//! use arbitrary::{Arbitrary, Unstructured};
//! use batchfuzz::{Case, Decoder, Verdict};
//!
//! let case = Case::arbitrary(&mut Unstructured::new(b"any entropy at all"))?;
//! let built = case.build().unwrap();
//! let verdict = Verdict::of(&mut Decoder::new(), case.entry, &built.bytes);
//! assert_eq!(built.predicted.compare(&verdict), None);
//! # Ok::<(), arbitrary::Error>(())
//! ```
//!
//! # Features
//!
//! - `proptest` (default): the `strategy` module.
//! - `cli` (default): the `batchfuzz` program. A library user should turn it off.
//! - `process`: runs an adapter as a child process, on Unix. `cli` turns it on.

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
