//! Fuzzing, property testing and diagnosis for Apache Kafka record batches: magic 0, 1 and 2, in
//! every codec, judged as Kafka's own code judges them.
//!
//! | To | Start at |
//! |---|---|
//! | test your own decoder, consumer, producer or broker | [`conform`] |
//! | decode, consume or accept batches as Kafka does | [`decode`], [`consume`], [`produce`] |
//! | make valid logs, and logs with one named fault | [`generate`], [`model`], [`fault`] |
//! | make whole partitions, fetches and produce requests | [`partition`], [`fetches`], [`produced`] |
//! | use logs in proptest or `arbitrary` | `strategy`, [`Case`] |
//! | mutate logs in a cargo-fuzz target | [`mutate`] |
//! | find the damage in a partition, and repair it | [`diagnose`] |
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
//! - `wire`: the loopback broker that tests consumers and producers, and the client that tests
//!   brokers. `cli` turns it on.

#![warn(missing_docs)]

// The layers, lowest first. Each imports only those before it, as CONTRIBUTING.md describes.
mod kafka;

mod cases;

pub mod diagnose;

pub mod conform;

#[doc(hidden)]
pub mod selftest;

pub use cases::case::{Built, Case, Prediction};
#[cfg(feature = "proptest")]
pub use cases::strategy;
pub use cases::{fault, fetches, generate, model, mutate, partition, produced, shrink};
#[doc(inline)]
pub use conform::protocol;
pub use kafka::catalogue::{Codec, Entry, ErrorId};
pub use kafka::decode::Decoder;
// The program is a crate of its own, and prints with this.
#[doc(hidden)]
pub use kafka::text;
pub use kafka::verdict::Verdict;
pub use kafka::{catalogue, consume, decode, produce, verdict};

/// All that it takes to implement [`Subject`](conform::Subject): `use batchfuzz::prelude::*;`
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::{
        Codec, Entry,
        conform::Subject,
        protocol::{ControlRecords, Greeting, Reply},
        verdict::{Header, Record},
    };
}
