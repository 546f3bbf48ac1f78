//! Reads sound files from end to end as a read_committed consumer, for when Kafka is not there.
//!
//! It shares only the decoder and the consumer's rules with `check` and `repair`.

use std::collections::BTreeMap;

use super::served::{Answer, Reading};
use super::specimen::{digest, segments};
use super::witness::{checkpointed_start, number};
use crate::cases::partition::Directory;
use crate::kafka::catalogue::Entry;
use crate::kafka::consume::{AbortedTransaction, Fetched, Isolation};
use crate::kafka::decode::Decoder;

/// The offsets and the whole reading of an [`Answer`].
pub fn read(directory: &Directory) -> Answer {
    let bases = Vec::from_iter(segments(&directory.files).map(|(base, _)| base));
    let log_start = bases.first().copied().max(checkpointed_start(directory)).unwrap_or(0);
    let log = Vec::from_iter(segments(&directory.files).map(|(_, bytes)| bytes)).concat();
    let mut decoder = Decoder::new();
    let (mut log_end, mut open) = (log_start.max(*bases.last().unwrap_or(&0)), BTreeMap::new());
    let (mut start, mut next, mut batches) = (0, 0, decoder.batches(Entry::Fetch, &log));
    while let Some(Ok(batch)) = batches.next_batch() {
        let header = batch.header;
        log_end = log_end.max(header.next_offset());
        // The cleaner can take a marker from below the log start, and leave its records.
        if next < header.base_offset.min(log_start) {
            open.clear();
        }
        next = header.next_offset();
        if header.last_offset < log_start {
            start = batch.position + batch.bytes.len();
        }
        if header.is_control() {
            open.remove(&header.producer_id);
        } else if header.is_transactional() {
            open.entry(header.producer_id).or_insert(header.base_offset);
        }
    }
    let last_stable = open.into_values().min().unwrap_or(log_end).max(log_start);
    let aborted = aborted_from(directory, log_start);
    let fetched = Fetched::new(log_start, Isolation::ReadCommitted, &log[start..], &aborted);
    let consumed = fetched.consume(&mut decoder);
    let stable = consumed.records.iter().filter(|record| record.offset < last_stable);
    let records = stable.map(|it| (it.offset, digest(it))).collect();
    let error = consumed.error.map(|error| error.to_string());
    let whole = Reading { records, position: consumed.position.min(last_stable), error };
    Answer { log_start, log_end, last_stable, whole, ..Answer::default() }
}

fn aborted_from(directory: &Directory, offset: i64) -> Vec<AbortedTransaction> {
    let indexes = directory.files.iter().filter(|(name, _)| name.ends_with(".txnindex"));
    let entries = indexes.flat_map(|(_, bytes)| bytes.as_chunks::<34>().0);
    let aborted = |entry: &[u8; 34]| AbortedTransaction {
        producer_id: number(&entry[2..10]),
        first_offset: number(&entry[10..18]),
    };
    entries.filter(|entry| number(&entry[18..26]) >= offset).map(aborted).collect()
}
