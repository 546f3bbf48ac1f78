//! What a broker holds of a partition, and what it answers to a fetch.

use std::collections::BTreeMap;

use crate::cases::model::{Batch, Log, Producer};
use crate::kafka::catalogue::ControlKind;
use crate::kafka::received::Record;

/// A partition as its only replica holds it: the high watermark is the log end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stored {
    /// In order, and never none. The last one is active.
    pub segments: Vec<Segment>,
    /// The first offset that can be fetched. It can lie inside a batch.
    pub log_start: i64,
    /// The offset that the next record gets.
    pub log_end: i64,
    /// The first offset of the oldest open transaction, or else the log end.
    pub last_stable: i64,
    /// The offset that the cleaner has reached, if it has run.
    pub cleaned_to: Option<i64>,
    /// Each leader epoch, with the offset where it starts.
    pub leader_epochs: Vec<(i32, i64)>,
    pub(crate) index_interval: usize,
    /// The producers now, and at each offset that has a snapshot.
    pub(crate) producers: Producers,
    pub(crate) snapshots: BTreeMap<i64, Producers>,
}

pub(crate) type Producers = BTreeMap<i64, ProducerState>;

/// What a broker remembers of a producer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProducerState {
    pub epoch: i16,
    /// The last sequence, first offset and last offset of its last batch in this epoch.
    pub last_batch: Option<(i32, i64, i64)>,
    pub timestamp: i64,
    pub coordinator_epoch: i32,
    pub open_since: Option<i64>,
}

/// One segment, with the contents of its three indexes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Segment {
    /// The offset in its name. Compaction can leave its first batch above it.
    pub base_offset: i64,
    /// The batches as on the wire, where each plain legacy message is one.
    pub batches: Vec<StoredBatch>,
    /// The aborted transactions whose markers it holds.
    pub aborted: Vec<AbortedTransaction>,
    /// Last offsets of batches, each with the batch's position.
    pub(crate) offset_index: Vec<(i64, usize)>,
    /// Highest timestamps so far, each with the last offset of its batch.
    pub(crate) time_index: Vec<(i64, i64)>,
    newest: (i64, i64),
    pub(crate) bytes_since_indexed: usize,
}

/// One batch in a segment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredBatch {
    /// The first offset that it covers. Compaction may have removed that record.
    pub base_offset: i64,
    /// The last offset that it covers. Compaction may have removed that record.
    pub last_offset: i64,
    /// Where it starts in its segment.
    pub position: usize,
    /// Its bytes.
    pub bytes: Vec<u8>,
    /// Its records as a reader gets them. A marker has one control record, or none.
    pub records: Vec<Record>,
    /// The highest timestamp that its header states, or -1.
    pub max_timestamp: i64,
    /// The batch with its producer, leader epoch and marker filled in.
    pub model: Batch,
    /// The first offset of the transaction that it belongs to, or that it ends.
    pub transaction: Option<i64>,
    /// How that transaction ended.
    pub fate: Fate,
}

/// What became of the transaction that a batch belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// It belongs to none.
    Plain,
    /// It has no marker yet.
    Open,
    /// It was committed.
    Committed,
    /// It was aborted.
    Aborted,
}

/// An entry of a transaction index. A fetch response carries the first two fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AbortedTransaction {
    /// Its producer.
    pub producer_id: i64,
    /// The offset of its first record.
    pub first_offset: i64,
    /// The offset of its marker.
    pub last_offset: i64,
    /// The last stable offset once it had ended.
    pub last_stable: i64,
}

/// A broker's answer to a fetch of one partition.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Fetched {
    /// Batches of one segment. The size limit can cut the last one short, but never the first.
    pub bytes: Vec<u8>,
    /// Empty unless the fetch was read_committed. It can reach past the bytes.
    pub aborted: Vec<AbortedTransaction>,
}

impl StoredBatch {
    /// Encodes a batch whose offsets start at `base`. Plain legacy messages give one each.
    pub(super) fn encode(batch: Batch, base: i64, empty_timestamp: i64) -> Vec<Self> {
        let log = Log { first_offset: base, ..Log::of([batch]) };
        let (batch, pieces) = log.pieces().next().expect("the log has one batch");
        let several = pieces.len() > 1;
        let mut stored = Vec::with_capacity(pieces.len());
        for (index, mut piece) in pieces.into_iter().enumerate() {
            let mut model = Batch { gap: 0, ..batch.clone() };
            let max_timestamp = piece.records.iter().map(|record| record.timestamp).max();
            let max_timestamp = max_timestamp.or(batch.append_time).unwrap_or(empty_timestamp);
            piece.draft.v2.max_timestamp = max_timestamp;
            let mut base_offset = piece.draft.head.offset;
            if batch.magic < 2 {
                if several {
                    model.records = vec![model.records.swap_remove(index)];
                }
                model.records[0].gap = 0;
                base_offset = piece.records[0].offset;
            }
            stored.push(Self {
                base_offset,
                last_offset: piece.next_offset - 1,
                position: 0,
                bytes: piece.draft.to_bytes(),
                records: piece.records,
                max_timestamp,
                model,
                transaction: None,
                fate: Fate::Plain,
            });
        }
        stored
    }

    /// Its producer, if that has an id.
    pub fn producer(&self) -> Option<Producer> {
        self.model.producer
    }

    /// The kind of marker that it is, if it is one.
    pub fn marker(&self) -> Option<ControlKind> {
        self.model.control
    }
}

impl Segment {
    pub(super) fn new(base_offset: i64) -> Self {
        Self {
            base_offset,
            batches: Vec::new(),
            aborted: Vec::new(),
            offset_index: Vec::new(),
            time_index: Vec::new(),
            newest: (-1, base_offset),
            bytes_since_indexed: 0,
        }
    }

    /// The size of its `.log` file.
    pub fn size(&self) -> usize {
        self.batches.last().map_or(0, |batch| batch.position + batch.bytes.len())
    }

    /// The contents of its `.log` file.
    pub fn bytes(&self) -> Vec<u8> {
        self.batches.iter().map(|batch| &batch.bytes[..]).collect::<Vec<_>>().concat()
    }

    /// Whether an index entry, which has 31 bits for it, can hold this offset.
    pub(super) fn can_hold(&self, offset: i64) -> bool {
        offset - self.base_offset <= i32::MAX.into()
    }

    /// Appends and indexes as `LogSegment.append` does.
    pub(super) fn append(&mut self, mut batch: StoredBatch, index_interval: usize) {
        batch.position = self.size();
        if batch.max_timestamp > self.newest.0 {
            self.newest = (batch.max_timestamp, batch.last_offset);
        }
        if self.bytes_since_indexed > index_interval {
            self.offset_index.push((batch.last_offset, batch.position));
            self.index_newest();
            self.bytes_since_indexed = 0;
        }
        self.bytes_since_indexed += batch.bytes.len();
        self.batches.push(batch);
    }

    /// Puts the highest timestamp into the time index, unless it is there.
    pub(super) fn index_newest(&mut self) {
        if self.newest.0 > self.time_index.last().map_or(-1, |entry| entry.0) {
            self.time_index.push(self.newest);
        }
    }
}

impl Stored {
    /// Every batch in order, those below the log start included.
    pub fn batches(&self) -> impl DoubleEndedIterator<Item = &StoredBatch> {
        self.segments.iter().flat_map(|segment| &segment.batches)
    }

    /// The records that a read_uncommitted consumer gets from `offset` on.
    pub fn records(&self, offset: i64) -> impl Iterator<Item = &Record> {
        data_from(self.batches(), offset)
    }

    /// The records that a read_committed consumer gets from `offset` on.
    pub fn committed_records(&self, offset: i64) -> impl Iterator<Item = &Record> {
        let is_visible = |batch: &&StoredBatch| {
            batch.fate != Fate::Aborted && batch.base_offset < self.last_stable
        };
        data_from(self.batches().filter(is_visible), offset)
    }

    /// Answers a read_uncommitted fetch as `UnifiedLog.read` does. `None` is out of range.
    pub fn read(&self, offset: i64, max_bytes: usize) -> Option<Fetched> {
        let fetched = self.read_below(self.log_end, offset, max_bytes)?;
        Some(Fetched { aborted: Vec::new(), ..fetched })
    }

    /// Answers a read_committed fetch as `UnifiedLog.read` does. `None` is out of range.
    pub fn read_committed(&self, offset: i64, max_bytes: usize) -> Option<Fetched> {
        self.read_below(self.last_stable, offset, max_bytes)
    }

    fn read_below(&self, limit: i64, offset: i64, max_bytes: usize) -> Option<Fetched> {
        if !(self.log_start..=self.log_end).contains(&offset) {
            return None;
        }
        let found = self.segments.iter().enumerate().find_map(|(place, segment)| {
            Some((place, segment.batches.iter().position(|batch| batch.last_offset >= offset)?))
        });
        let Some((place, first)) = found.filter(|_| offset < limit) else {
            return Some(Fetched::default());
        };
        let segment = &self.segments[place];
        let batches = &segment.batches[first..];
        let room = max_bytes.max(batches[0].bytes.len());
        let mut bytes = Vec::new();
        for batch in batches.iter().take_while(|batch| batch.base_offset < limit) {
            bytes.extend_from_slice(&batch.bytes[..batch.bytes.len().min(room - bytes.len())]);
        }
        // The broker does not parse what it sends. It bounds the offsets by the next index entry.
        let end = batches[0].position + bytes.len();
        // Its search passes over the first entry when that lies exactly at the end.
        let mut entries = segment.offset_index.iter().enumerate();
        let indexed = entries.find(|&(slot, entry)| entry.1 >= end + usize::from(slot == 0));
        let indexed = indexed.map(|(_, entry)| entry.0);
        let next_segment = self.segments.get(place + 1).map(|next| next.base_offset);
        let bound = indexed.or(next_segment).unwrap_or(self.log_end);
        Some(Fetched { bytes, aborted: self.aborted_between(offset, bound) })
    }

    /// The aborted list that a broker gives for the offsets `from..to`, in the order of markers.
    pub fn aborted_between(&self, from: i64, to: i64) -> Vec<AbortedTransaction> {
        let all = self.segments.iter().flat_map(|segment| &segment.aborted);
        all.filter(|aborted| aborted.last_offset >= from && aborted.first_offset < to)
            .copied()
            .collect()
    }
}

fn data_from<'a>(
    batches: impl Iterator<Item = &'a StoredBatch>,
    offset: i64,
) -> impl Iterator<Item = &'a Record> {
    let records = batches.flat_map(|batch| &batch.records);
    records.filter(move |record| !record.control && record.offset >= offset)
}
