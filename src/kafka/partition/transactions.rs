//! Follows the open transactions of a log, as `ProducerStateManager` does.

use std::collections::{BTreeMap, BTreeSet};

use super::index::Aborted;
use super::summary::{Role, Summary};

/// The first offset of each open transaction, by its producer's id.
pub type OpenTransactions = BTreeMap<i64, i64>;

#[derive(Default)]
pub struct Transactions {
    open: OpenTransactions,
    first_offsets: BTreeSet<i64>,
}

impl Transactions {
    pub fn resuming(open: OpenTransactions) -> Self {
        Self { first_offsets: open.values().copied().collect(), open }
    }

    pub fn open(&self) -> &OpenTransactions {
        &self.open
    }

    /// Ends the producer's transaction without a marker, and gives its first offset.
    pub fn forget(&mut self, producer_id: i64) -> Option<i64> {
        self.open.remove(&producer_id).inspect(|first| _ = self.first_offsets.remove(first))
    }

    /// Takes the next batch, and gives the entry that it adds to the `.txnindex`.
    pub fn add(&mut self, batch: &Summary) -> Option<Aborted> {
        let producer_id = batch.producer_id;
        match batch.role {
            Role::Outside => None,
            Role::Data => {
                self.open.entry(producer_id).or_insert_with(|| {
                    self.first_offsets.insert(batch.first);
                    batch.first
                });
                None
            }
            Role::Marker(marker) => {
                let first_offset = self.forget(producer_id)?;
                marker.aborts.then(|| Aborted {
                    version: 0,
                    producer_id,
                    first_offset,
                    marker_offset: batch.first,
                    last_stable_offset: *self.first_offsets.first().unwrap_or(&batch.next()),
                })
            }
        }
    }
}
