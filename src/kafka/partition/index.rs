//! The entries of a segment's three indexes, and when `LogSegment` writes one.

use super::summary::Summary;
use crate::kafka::decode::cursor::array_at;

/// The default of `index.interval.bytes`. A broker reads an index of any spacing.
const INTERVAL: u64 = 4096;

/// The highest offset that a segment which starts at `base` can hold.
pub fn last_possible_offset(base: i64) -> i64 {
    base.saturating_add(i32::MAX.into()).min(i64::MAX - 1)
}

/// One of a file's entries, which all have the same size.
pub trait Entry: Copy {
    const SIZE: usize;

    /// `base` is the offset in the file's name.
    fn parse(bytes: &[u8], base: i64) -> Self;
}

fn absolute(base: i64, bytes: &[u8], at: usize) -> i64 {
    base.saturating_add(i32::from_be_bytes(array_at(bytes, at)).into())
}

/// A fetch of `offset` or more starts its search at `position`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetEntry {
    pub offset: i64,
    pub position: i64,
}

impl Entry for OffsetEntry {
    const SIZE: usize = 8;

    #[inline]
    fn parse(bytes: &[u8], base: i64) -> Self {
        let position = i32::from_be_bytes(array_at(bytes, 4)).into();
        Self { offset: absolute(base, bytes, 0), position }
    }
}

impl OffsetEntry {
    /// What zeros read as. An open index is padded with them.
    pub fn padding(base: i64) -> Self {
        Self { offset: base, position: 0 }
    }

    pub fn follows(self, previous: Option<Self>) -> bool {
        previous.is_none_or(|it| it.offset < self.offset && it.position < self.position)
    }
}

/// The batch that holds `offset` is the first in its segment to reach `timestamp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeEntry {
    pub timestamp: i64,
    pub offset: i64,
}

impl Entry for TimeEntry {
    const SIZE: usize = 12;

    #[inline]
    fn parse(bytes: &[u8], base: i64) -> Self {
        Self { timestamp: i64::from_be_bytes(array_at(bytes, 0)), offset: absolute(base, bytes, 8) }
    }
}

impl TimeEntry {
    pub fn padding(base: i64) -> Self {
        Self { timestamp: 0, offset: base }
    }
}

/// An aborted transaction, in the index of the segment that holds its marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aborted {
    /// Kafka throws on any but 0.
    pub version: i16,
    pub producer_id: i64,
    pub first_offset: i64,
    pub marker_offset: i64,
    /// Every transaction that began below this had ended, so a search for older ones stops here.
    pub last_stable_offset: i64,
}

impl Entry for Aborted {
    const SIZE: usize = 34;

    fn parse(bytes: &[u8], _: i64) -> Self {
        let [producer_id, first_offset, marker_offset, last_stable_offset] =
            [2, 10, 18, 26].map(|at| i64::from_be_bytes(array_at(bytes, at)));
        let version = i16::from_be_bytes(array_at(bytes, 0));
        Self { version, producer_id, first_offset, marker_offset, last_stable_offset }
    }
}

impl Aborted {
    pub fn append_to(&self, index: &mut Vec<u8>) {
        let fields =
            [self.producer_id, self.first_offset, self.marker_offset, self.last_stable_offset];
        index.extend(self.version.to_be_bytes());
        index.extend(fields.into_iter().flat_map(i64::to_be_bytes));
    }
}

/// Makes a segment's `.index` and `.timeindex`, as `LogSegment.recover` does.
pub struct Indexer {
    base: i64,
    offsets: Vec<u8>,
    times: Vec<u8>,
    indexed_position: u64,
    indexed_timestamp: i64,
    latest: TimeEntry,
}

impl Indexer {
    pub fn new(base: i64) -> Self {
        let (offsets, times) = Default::default();
        let latest = TimeEntry { timestamp: -1, offset: base };
        Self { base, offsets, times, indexed_position: 0, indexed_timestamp: -1, latest }
    }

    /// Takes the next batch, which is written at `position`.
    #[inline]
    pub fn add(&mut self, position: u64, batch: &Summary) {
        if batch.max_timestamp > self.latest.timestamp {
            self.latest = TimeEntry { timestamp: batch.max_timestamp, offset: batch.last };
        }
        if position - self.indexed_position > INTERVAL {
            self.offsets.extend(self.relative(batch.last));
            self.offsets.extend((position as i32).to_be_bytes());
            self.indexed_position = position;
            self.add_latest_time();
        }
    }

    /// The `.index` and the `.timeindex` of the closed segment.
    pub fn finish(mut self) -> (Vec<u8>, Vec<u8>) {
        self.add_latest_time();
        (self.offsets, self.times)
    }

    fn add_latest_time(&mut self) {
        if self.latest.timestamp > self.indexed_timestamp {
            self.times.extend(self.latest.timestamp.to_be_bytes());
            self.times.extend(self.relative(self.latest.offset));
            self.indexed_timestamp = self.latest.timestamp;
        }
    }

    fn relative(&self, offset: i64) -> [u8; 4] {
        (offset.wrapping_sub(self.base) as i32).to_be_bytes()
    }
}
