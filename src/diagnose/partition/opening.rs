//! A first look at a segment's transactions, which settles them if the partition is sound.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use super::Directory;
use super::inventory::Inventory;
use super::reading::{Entries, MAX_OPEN, read_snapshot};
use crate::kafka::partition::index::Aborted;
use crate::kafka::partition::names::FileName;
use crate::kafka::partition::summary::Summary;
use crate::kafka::partition::transactions::{OpenTransactions, Transactions};

/// How a segment's transactions looked to a reader who took the snapshot at its base on trust.
#[derive(Default)]
pub struct Opening {
    pub has_transactions: bool,
    /// Whether its `.txnindex` and the snapshots within it are exactly what a broker would write.
    pub is_exact: bool,
    /// Whether they were found not to be before its last marker had passed.
    pub is_contradicted: bool,
    /// Hashes of the transactions that were taken to be open at its start, and were at its end.
    pub at_start: u64,
    pub at_end: u64,
    pub oldest_open: Option<i64>,
    pub corrupt_snapshots: Vec<i64>,
}

/// Settles a sound partition's transactions without a second reading.
pub struct TransactionAudit<'a> {
    directory: &'a dyn Directory,
    transactions: Transactions,
    aborted: Entries<'a, Aborted>,
    /// Those that are yet to be reached.
    snapshots: &'a [FileName],
    opening: Opening,
}

impl<'a> TransactionAudit<'a> {
    pub fn new(
        directory: &'a dyn Directory,
        inventory: &'a Inventory,
        place: usize,
    ) -> io::Result<Self> {
        let files = &inventory.segments[place];
        let from = |base| inventory.snapshots.partition_point(|name| name.offset < base);
        let end = inventory
            .segments
            .get(place + 1)
            .map_or(inventory.snapshots.len(), |next| from(next.base));
        let mut audit = Self {
            directory,
            transactions: Transactions::default(),
            aborted: Entries::open(directory, files.transaction_index)?,
            snapshots: &inventory.snapshots[from(files.base)..end],
            opening: Opening { is_exact: true, ..Opening::default() },
        };
        if let Some(open) = audit.next_snapshot(files.base)?.flatten() {
            audit.transactions = Transactions::resuming(open);
        }
        audit.opening.at_start = hash(audit.transactions.open());
        Ok(audit)
    }

    /// Takes a batch that belongs to a transaction.
    #[inline(never)]
    pub fn add(&mut self, batch: &Summary) -> io::Result<()> {
        self.opening.has_transactions = true;
        self.reach(batch.first)?;
        if self.opening.is_exact {
            let is_listed = match self.transactions.add(batch) {
                Some(aborted) => self.aborted.advance()? == Some(aborted),
                None => true,
            };
            self.opening.is_exact = is_listed && self.transactions.open().len() <= MAX_OPEN;
        }
        Ok(())
    }

    fn reach(&mut self, offset: i64) -> io::Result<()> {
        while let Some(snapshot) = self.next_snapshot(offset)? {
            self.opening.is_exact &= snapshot.is_none_or(|open| open == *self.transactions.open());
        }
        Ok(())
    }

    /// The next snapshot, if it lies at or before `offset`. It is `None` inside if it is corrupt.
    #[inline]
    fn next_snapshot(&mut self, offset: i64) -> io::Result<Option<Option<OpenTransactions>>> {
        let Some((&name, later)) =
            self.snapshots.split_first().filter(|(name, _)| name.offset <= offset)
        else {
            return Ok(None);
        };
        self.snapshots = later;
        let open = read_snapshot(self.directory, name)?;
        if open.is_none() {
            self.opening.corrupt_snapshots.push(name.offset);
        }
        Ok(Some(open))
    }

    pub fn finish(mut self) -> io::Result<Opening> {
        self.opening.is_contradicted = !self.opening.is_exact;
        self.reach(i64::MAX)?;
        let open = self.transactions.open();
        Ok(Opening {
            is_exact: self.opening.is_exact && self.aborted.range().is_empty(),
            at_end: hash(open),
            oldest_open: open.values().copied().min(),
            ..self.opening
        })
    }
}

fn hash(open: &OpenTransactions) -> u64 {
    let mut hasher = DefaultHasher::new();
    open.hash(&mut hasher);
    hasher.finish()
}
