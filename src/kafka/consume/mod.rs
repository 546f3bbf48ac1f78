//! What a consumer gets from a partition: what a broker serves by offset, and what Kafka's own
//! consumer then hands out.
//!
//! The consumer keeps a position. It drops records below that position, hides control records,
//! and under `read_committed` hides the batches of aborted transactions.
//!
//! ```
//! use batchfuzz::consume::{Fetched, Isolation};
//! use batchfuzz::model::{Batch, Log, Record};
//! use batchfuzz::{Codec, Decoder};
//!
//! let records = [Record::new("a", "0"), Record::new("b", "1"), Record::new("c", "2")];
//! let bytes = Log::of([Batch::new(2, Codec::Gzip, records)]).encode();
//! let fetched = Fetched::new(2, Isolation::ReadUncommitted, &bytes, &[]);
//! let consumed = fetched.consume(&mut Decoder::new());
//! assert_eq!((consumed.records.len(), consumed.position), (1, 3));
//! ```

mod legacy;
mod reader;
mod serve;
mod session;
pub(crate) mod stored;

pub use reader::{Consumed, Error, Fetched};
#[doc(hidden)]
pub use serve::{OutOfRange, Served, Written};
#[doc(hidden)]
pub use session::{Ending, Played};
pub use stored::{AbortedTransaction, Isolation};
#[doc(hidden)]
pub use stored::{Assignment, PartitionLog, StoredBatch, Transaction};
