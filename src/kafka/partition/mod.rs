//! How a broker stores a partition: its files, their formats, and what it does with them at start.

pub mod checkpoint;
pub mod index;
pub mod lookup;
pub mod names;
pub mod recovery;
pub mod snapshot;
pub mod summary;
pub mod transactions;
pub mod write;
