//! What a broker serves from an offset, as `UnifiedLog.read` decides it.

use super::{AbortedTransaction, Assignment, Isolation, PartitionLog, StoredBatch};

/// The default of `index.interval.bytes`.
const INDEX_INTERVAL: usize = 4096;

/// A partition at a moment when only its first batches have been written.
#[derive(Clone, Copy)]
pub struct Written<'a> {
    log: &'a PartitionLog,
    batches: &'a [StoredBatch],
}

/// One partition's part of a fetch response.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Served {
    /// Whole batches, and then perhaps part of one.
    pub records: Vec<u8>,
    /// In the order of their markers. It can name transactions that begin after `records` end.
    pub aborted: Vec<AbortedTransaction>,
}

/// The offset lies before the log's start or after its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutOfRange;

impl PartitionLog {
    /// The partition when it held `count` batches.
    pub fn up_to(&self, count: usize) -> Written<'_> {
        Written { log: self, batches: &self.batches[..count.min(self.batches.len())] }
    }

    /// The partition with all its batches.
    pub fn whole(&self) -> Written<'_> {
        self.up_to(usize::MAX)
    }
}

impl Assignment {
    /// The partition before the consumer has caught up with it, or after.
    pub fn written(&self, caught_up: bool) -> Written<'_> {
        self.log.up_to(self.written_at_first.filter(|_| !caught_up).unwrap_or(usize::MAX))
    }
}

impl Written<'_> {
    /// The log end offset. With one replica that is the high watermark too.
    pub fn high_watermark(&self) -> i64 {
        let after_last = self.batches.last().map(|batch| batch.last_offset.saturating_add(1));
        after_last.unwrap_or(self.log.start_offset)
    }

    /// Where the earliest open transaction begins.
    pub fn last_stable_offset(&self) -> i64 {
        let end = self.high_watermark();
        let open = self.log.transactions.iter().filter(|one| one.last_offset >= end);
        open.map(|one| one.first_offset).fold(end, i64::min)
    }

    /// The offset that a consumer can read up to.
    pub fn visible_end(&self, isolation: Isolation) -> i64 {
        match isolation {
            Isolation::ReadUncommitted => self.high_watermark(),
            Isolation::ReadCommitted => self.last_stable_offset(),
        }
    }

    /// The index of the batch that a fetch at `offset` starts with.
    pub fn find(&self, offset: i64) -> usize {
        self.batches.partition_point(|batch| batch.last_offset < offset)
    }

    /// The size at which a response from `offset` meets its first [cut](StoredBatch::cut_after).
    pub fn size_to_cut(&self, offset: i64) -> usize {
        let mut size = 0_usize;
        for batch in &self.batches[self.find(offset)..] {
            size += batch.data.len();
            if let Some(more) = batch.cut_after {
                return size.saturating_add(more);
            }
        }
        size
    }

    /// Up to `max_bytes` of one segment, but the first batch whole whatever its size.
    pub fn read(
        &self,
        offset: i64,
        isolation: Isolation,
        max_bytes: usize,
    ) -> Result<Served, OutOfRange> {
        if !(self.log.start_offset..=self.high_watermark()).contains(&offset) {
            return Err(OutOfRange);
        }
        let first = self.find(offset);
        let end = self.find(self.visible_end(isolation)).min(self.segment_end(first));
        let mut served = Served::default();
        let Some(visible @ [first_batch, ..]) = self.batches.get(first..end) else {
            return Ok(served);
        };
        let size = max_bytes.max(first_batch.data.len());
        for batch in visible {
            let room = size - served.records.len();
            served.records.extend(&batch.data[..room.min(batch.data.len())]);
        }
        if isolation == Isolation::ReadCommitted {
            served.aborted = self.aborted(offset, self.upper_bound(first, served.records.len()));
        }
        Ok(served)
    }

    /// The index after the last batch of the segment that holds the batch at `index`.
    fn segment_end(&self, index: usize) -> usize {
        let opens = |&later: &usize| self.batches[later].opens_segment.is_some();
        (index + 1..self.batches.len()).find(opens).unwrap_or(self.batches.len())
    }

    /// An offset at or past the end of a response. The broker does not read the batches to find
    /// one: it takes the next entry of the offset index, or else the end of the segment.
    fn upper_bound(&self, first: usize, size: usize) -> i64 {
        let opens = |batch: &StoredBatch| batch.opens_segment.is_some();
        let start = self.batches[..=first].iter().rposition(opens).unwrap_or(0);
        let end = self.segment_end(first);
        let before: usize = self.batches[start..first].iter().map(|batch| batch.data.len()).sum();
        let (mut position, mut last_entry) = (0, 0);
        for batch in &self.batches[start..end] {
            if position - last_entry > INDEX_INTERVAL {
                // Its search passes over the first entry when that lies exactly at the end.
                if position >= before + size + usize::from(last_entry == 0) {
                    return batch.last_offset;
                }
                last_entry = position;
            }
            position += batch.data.len();
        }
        let next_segment = self.batches.get(end).and_then(|batch| batch.opens_segment);
        next_segment.unwrap_or(self.high_watermark())
    }

    fn aborted(&self, from: i64, upper_bound: i64) -> Vec<AbortedTransaction> {
        let markers = from..self.high_watermark();
        (self.log.transactions.iter())
            .filter(|one| one.aborted && markers.contains(&one.last_offset))
            .filter(|one| one.first_offset < upper_bound)
            .map(|one| AbortedTransaction {
                producer_id: one.producer_id,
                first_offset: one.first_offset,
            })
            .collect()
    }
}
