//! Drives each layer above the decoder with a log, and gives a hash of all that comes out.
//!
//! Fuzz targets want the coverage. The planted-bug benchmark compares the hashes of two copies.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::kafka::catalogue::{Codec, Entry};
use crate::kafka::consume::{AbortedTransaction, Fetched, Isolation};
use crate::kafka::decode::head::v2::RECORDS_AT;
use crate::kafka::decode::{Decoder, frame};
use crate::kafka::partition::index::{Aborted, Entry as _, Indexer, OffsetEntry, TimeEntry};
use crate::kafka::partition::lookup::{self, Headers, Walk};
use crate::kafka::partition::summary::Summary;
use crate::kafka::partition::transactions::Transactions;
use crate::kafka::produce::{Leader, Settings, TimestampType};

/// Reads `log` from its start and from an offset within it, at both isolation levels.
#[inline(never)]
pub fn consume(decoder: &mut Decoder, log: &[u8]) -> u64 {
    let batches = summaries(decoder, log);
    let mut transactions = Transactions::default();
    let aborted = batches.iter().filter_map(|batch| transactions.add(batch));
    let listed = |Aborted { producer_id, first_offset, .. }| AbortedTransaction {
        producer_id,
        first_offset,
    };
    let aborted: Vec<_> = aborted.map(listed).collect();
    let mut hash = DefaultHasher::new();
    let within = chosen_offset(log, &batches);
    let fetches = [
        (0, Isolation::ReadCommitted),
        (within, Isolation::ReadCommitted),
        (within, Isolation::ReadUncommitted),
    ];
    for (offset, isolation) in fetches {
        let consumed = Fetched::new(offset, isolation, log, &aborted).consume(decoder);
        (consumed.position, consumed.error.is_some()).hash(&mut hash);
        for record in consumed.records {
            let sizes = [record.key, record.value].map(|bytes| bytes.map(|bytes| bytes.len()));
            (record.offset, record.timestamp, sizes, record.headers.len()).hash(&mut hash);
        }
    }
    hash.finish()
}

/// Sends each batch of `log` to one leader, and then the first again.
#[inline(never)]
pub fn produce(decoder: &mut Decoder, log: &[u8]) -> u64 {
    const NOW: i64 = 1_700_000_000_000;
    let lenient = Settings { after_max_ms: i64::MAX, ..Settings::default() };
    let mut leader = Leader::new(match choice(log) % 8 {
        0 => Settings { before_max_ms: 3_600_000, version: 6, ..Settings::default() },
        1 | 2 => Settings { compacted: true, ..lenient },
        3 | 4 => Settings { codec: Some(Codec::None), ..lenient },
        5 => Settings { codec: Some(Codec::Snappy), ..lenient },
        6 => Settings { timestamp_type: TimestampType::LogAppendTime, ..lenient },
        _ => lenient,
    });
    let (mut hash, mut rest, mut requests) = (DefaultHasher::new(), log, Vec::new());
    while let Ok(Some(size)) = frame::next_size(Entry::Fetch, rest, rest.len()) {
        // A producer's offsets start at 0, and the CRC does not cover that field.
        requests.push([&[0; 8], &rest[8..size]].concat());
        rest = &rest[size..];
    }
    for request in requests.iter().chain(requests.first()) {
        match leader.append(decoder, request, NOW) {
            Ok(appended) => {
                (appended.base_offset, appended.duplicate, appended.stored()).hash(&mut hash)
            }
            Err(refusal) => (refusal.code(), refusal.record_errors().count()).hash(&mut hash),
        }
    }
    hash.finish()
}

/// Indexes `log` as a segment, and looks up an offset in it and its end.
#[inline(never)]
pub fn store(decoder: &mut Decoder, log: &[u8]) -> u64 {
    /// An input is smaller than the spacing of an index, so its batches count as this much larger.
    const SCALE: u64 = 32;
    let batches = summaries(decoder, log);
    let base = batches.first().map_or(0, |batch| batch.first);
    let (mut indexer, mut transactions) = (Indexer::new(base), Transactions::default());
    let mut aborted = Vec::new();
    for batch in &batches {
        indexer.add(batch.position * SCALE, batch);
        transactions.add(batch).iter().for_each(|entry| entry.append_to(&mut aborted));
    }
    let (offsets, times) = indexer.finish();
    let mut hash = DefaultHasher::new();
    (&offsets, &times, &aborted, transactions.open()).hash(&mut hash);
    for entry in times.chunks(TimeEntry::SIZE).map(|bytes| TimeEntry::parse(bytes, base)) {
        (entry.timestamp, entry.offset).hash(&mut hash);
    }
    let last_entry = offsets.rchunks(OffsetEntry::SIZE).next().map(|bytes| {
        let entry = OffsetEntry::parse(bytes, base);
        OffsetEntry { position: entry.position / SCALE as i64, ..entry }
    });
    let mut segment = Segment { log, sound_up_to: batches.last().map_or(0, Summary::end) };
    let found = lookup::search(&mut segment, 0, chosen_offset(log, &batches));
    let end =
        lookup::next_offset(&mut segment, base, last_entry.unwrap_or(OffsetEntry::padding(base)));
    (found.ok().map(given), end.ok().map(given)).hash(&mut hash);
    hash.finish()
}

fn given<T>(walk: Walk<T>) -> Result<T, bool> {
    match walk {
        Walk::Gives(value) => Ok(value),
        other => Err(matches!(other, Walk::Throws)),
    }
}

struct Segment<'a> {
    log: &'a [u8],
    sound_up_to: u64,
}

impl Headers for Segment<'_> {
    fn size(&self) -> u64 {
        self.log.len() as u64
    }

    fn header(&mut self, position: u64) -> std::io::Result<[u8; RECORDS_AT]> {
        let byte = |index| self.log.get(position as usize + index).copied().unwrap_or(0);
        Ok(std::array::from_fn(byte))
    }

    fn is_sound(&self, position: u64) -> bool {
        position < self.sound_up_to
    }
}

/// The batches before the first error.
fn summaries(decoder: &mut Decoder, log: &[u8]) -> Vec<Summary> {
    let (mut batches, mut summaries) = (decoder.batches(Entry::Fetch, log), Vec::new());
    while let Some(Ok(batch)) = batches.next_batch() {
        summaries.push(Summary::of(&batch));
    }
    summaries
}

/// A number that any edit of `log` changes.
fn choice(log: &[u8]) -> usize {
    twox_hash::XxHash32::oneshot(0, log) as usize
}

/// An offset at or beside one end of a batch.
fn chosen_offset(log: &[u8], batches: &[Summary]) -> i64 {
    let (choice, step) = (choice(log) / 8, choice(log) % 8);
    let Some(batch) = batches.get(choice % batches.len().max(1)) else { return 0 };
    let from = if step < 4 { batch.first } else { batch.last };
    from.wrapping_add([0, 1, 2, -1, 0, -1, -2, 1][step])
}
