//! A model of a whole partition: producers, transactions, compaction and segments.
//!
//! A [`Partition`] lists what happened. Building it gives what the broker then holds, and what it
//! answers to any fetch. [`Stored::directory`] gives its files, and [`Damaged`] spoils them as
//! disks and crashes do.
//!
//! ```
//! use batchfuzz::model::{Batch, Record};
//! use batchfuzz::partition::{Partition, Step, Writer, WriterKind};
//!
//! let batch = Batch::new(2, batchfuzz::Codec::None, [Record::new("k", "v")]);
//! let steps = [Step::Write(Some(0), batch.clone()), Step::Abort(0), Step::Write(None, batch)];
//! let stored = Partition::of([Writer::new(7, WriterKind::Transactional)], steps).build();
//!
//! let offsets: Vec<_> = stored.committed_records(0).map(|record| record.offset).collect();
//! assert_eq!(offsets, [2]);
//! assert_eq!(stored.read_committed(0, 1 << 20).unwrap().aborted[0].producer_id, 7);
//! ```

mod build;
mod compact;
mod damage;
mod damaged;
mod files;
mod generate;
mod model;
mod named;
mod shrink;
mod stored;

#[doc(hidden)]
pub use compact::DELETE_HORIZON;
pub use damage::{Damage, DamageKind};
pub use damaged::Damaged;
pub use files::{Directory, Files, Stop};
pub use generate::Settings;
pub use model::{Partition, Step, Writer, WriterKind};
pub use stored::{AbortedTransaction, Fate, Fetched, Segment, Stored, StoredBatch};
