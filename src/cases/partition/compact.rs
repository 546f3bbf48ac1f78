//! One pass of Kafka's log cleaner over a stored partition.

use std::collections::{BTreeSet, HashMap};

use super::stored::{AbortedTransaction, Fate, Segment, Stored, StoredBatch};
use crate::cases::model::{Batch, Packing, Record};
use crate::kafka::received;

/// The delete horizon that the cleaner sets. It has passed by the next time that it runs.
pub const DELETE_HORIZON: i64 = 1_800_000_000_000;

impl Stored {
    /// Cleans the segments before the one that holds the last stable offset.
    pub(super) fn compact(&mut self, merge: bool) {
        let holder = self.segments.partition_point(|next| next.base_offset <= self.last_stable) - 1;
        if holder == 0 {
            return;
        }
        // The cleaner is not told of a transaction that was aborted below the log start.
        let aborted = self.aborted_between(self.log_start, i64::MAX);
        let aborted = aborted.iter().map(|entry| entry.first_offset).collect();
        let dirty: Vec<_> = self.segments.drain(..holder).collect();
        let mut pass = Pass::new(&dirty, aborted);
        let mut cleaned: Vec<Segment> = Vec::new();
        for segment in &dirty {
            let last = segment.batches.last().map_or(segment.base_offset, |last| last.last_offset);
            if merge && cleaned.last().is_some_and(|into| into.can_hold(last)) {
                self.snapshots.remove(&segment.base_offset);
            } else {
                cleaned.push(Segment::new(segment.base_offset));
            }
            let into = cleaned.last_mut().expect("there is a segment to clean into");
            for batch in &segment.batches {
                let has_records = batch.transaction.is_some_and(|at| pass.seen.contains(&at));
                if batch.marker().is_some() && has_records {
                    let ended =
                        |entry: &&AbortedTransaction| entry.last_offset == batch.last_offset;
                    into.aborted.extend(segment.aborted.iter().find(ended));
                }
                if let Some(kept) = pass.clean(batch, self.must_keep(batch)) {
                    into.append(kept, self.index_interval);
                }
            }
        }
        cleaned.iter_mut().for_each(Segment::index_newest);
        self.cleaned_to = Some(self.segments[0].base_offset);
        self.segments.splice(..0, cleaned);
    }

    /// Whether the header stays when no record does: it is its producer's last, or the log's.
    fn must_keep(&self, batch: &StoredBatch) -> bool {
        let is_producers_last = batch.producer().is_some_and(|producer| {
            let Some(state) = self.producers.get(&producer.id) else { return false };
            match state.last_batch {
                Some((_, _, last_offset)) => last_offset == batch.last_offset,
                None => batch.marker().is_some() && producer.epoch == state.epoch,
            }
        });
        batch.model.magic == 2 && (is_producers_last || batch.last_offset + 1 == self.log_end)
    }
}

struct Pass<'a> {
    /// The last offset of each key, aborted records aside.
    latest: HashMap<&'a [u8], i64>,
    /// The transactions of which this pass has met a batch.
    seen: BTreeSet<i64>,
    /// The first offsets of the transactions that it knows to be aborted.
    aborted: BTreeSet<i64>,
    /// The producers whose aborted records it took for committed. Their next COMMIT stays.
    misread: BTreeSet<i64>,
}

impl<'a> Pass<'a> {
    fn new(dirty: &'a [Segment], aborted: BTreeSet<i64>) -> Self {
        let batches = dirty.iter().flat_map(|segment| &segment.batches);
        let is_aborted = |it: &StoredBatch| it.transaction.is_some_and(|at| aborted.contains(&at));
        let data = batches.filter(|batch| batch.marker().is_none() && !is_aborted(batch));
        let latest = data
            .flat_map(|batch| &batch.records)
            .filter_map(|record| Some((record.key.as_deref()?, record.offset)))
            .collect();
        Self { latest, seen: BTreeSet::new(), aborted, misread: BTreeSet::new() }
    }

    /// What is left of the batch.
    fn clean(&mut self, batch: &StoredBatch, must_keep: bool) -> Option<StoredBatch> {
        let expired = batch.model.delete_horizon.is_some();
        let is_marker = batch.marker().is_some();
        let producer = batch.producer().map(|producer| producer.id);
        let is_commit = is_marker && batch.fate == Fate::Committed;
        let ends_misread = is_commit && producer.is_some_and(|id| self.misread.remove(&id));
        let has_records = batch.transaction.is_some_and(|at| self.seen.contains(&at));
        let spent = is_marker && !has_records && !ends_misread;
        match batch.transaction.filter(|_| !is_marker) {
            Some(at) if batch.fate == Fate::Aborted && !self.aborted.contains(&at) => {
                self.misread.extend(producer);
            }
            transaction => self.seen.extend(transaction),
        }
        let stays = |record: &received::Record| {
            if is_marker {
                return !(spent && expired);
            }
            let latest = record.key.as_deref().and_then(|key| self.latest.get(key));
            latest == Some(&record.offset) && (record.value.is_some() || !expired)
        };
        let mut model = Batch { records: Vec::new(), ..batch.model.clone() };
        let mut next = batch.base_offset;
        for (record, read) in batch.model.records.iter().zip(&batch.records) {
            if stays(read) {
                let gap = (read.offset - next) as u32;
                model.records.push(Record { gap, ..record.clone() });
                next = read.offset + 1;
            }
        }
        if model.records.is_empty() {
            if !must_keep {
                return None;
            }
            (model.packing, model.delete_horizon) = (Packing::default(), None);
            next += 1;
        } else if model.magic == 2 && !expired {
            let has_tombstone = !is_marker && model.records.iter().any(|kept| kept.value.is_none());
            model.delete_horizon = (spent || has_tombstone).then_some(DELETE_HORIZON);
        }
        let is_rewritten = model.records.len() < batch.records.len()
            || model.delete_horizon != batch.model.delete_horizon;
        if let Some(time) = model.append_time.filter(|_| is_rewritten) {
            model.records.iter_mut().for_each(|record| record.timestamp = time);
        }
        model.tail_gap = (batch.last_offset + 1 - next) as u32;
        let kept = StoredBatch::encode(model, batch.base_offset, batch.max_timestamp).pop()?;
        Some(StoredBatch { transaction: batch.transaction, fate: batch.fate, ..kept })
    }
}
