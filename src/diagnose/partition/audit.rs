//! Holds a segment's `.index` and `.timeindex` against its batches while they pass.
//!
//! Brokers have differed in where they put an entry, so any entry passes that leads a look-up right.

use std::io;
use std::ops::Range;

use super::Directory;
use super::allowance::Allowance;
use super::epochs::{Stretch, Stretches};
use super::inventory::{Inventory, SegmentFiles};
use super::reading::Entries;
use super::segment::Segment;
use crate::diagnose::{Condition, Finding};
use crate::kafka::partition::index::{Entry, OffsetEntry, TimeEntry};
use crate::kafka::partition::names::FileName;
use crate::kafka::partition::summary::Summary;

/// What an index was found to be.
#[derive(Default)]
pub struct Verdict {
    pub fault: Option<Box<Finding>>,
    /// The offset that its entries past the last sound batch reach, and the bytes of those.
    pub claim: Option<(i64, Range<u64>)>,
    pub is_padded: bool,
    /// The first entry that the batches contradict.
    pub refuted: Option<Refuted>,
}

pub struct Refuted {
    pub offset: i64,
    /// A time index gives none.
    pub position: Option<i64>,
}

impl From<OffsetEntry> for Refuted {
    fn from(entry: OffsetEntry) -> Self {
        Self { offset: entry.offset, position: Some(entry.position) }
    }
}

impl From<TimeEntry> for Refuted {
    fn from(entry: TimeEntry) -> Self {
        Self { offset: entry.offset, position: None }
    }
}

#[derive(Default)]
pub struct Audited {
    pub offsets: Verdict,
    pub times: Verdict,
    pub stretches: Vec<Stretch>,
    /// Held for as long as those are.
    _allowance: Allowance,
    /// Whether the segment's pieces have changed since.
    pub is_outdated: bool,
}

impl Audited {
    pub fn indexes_agree(&self) -> bool {
        self.offsets.fault.is_none() && self.times.fault.is_none()
    }
}

/// Where the batches so far end.
#[derive(Clone, Copy)]
struct Reached {
    position: u64,
    offset: i64,
    timestamp: i64,
}

/// An index, read up to its first wrong entry or its padding.
struct Index<'a, E> {
    entries: Entries<'a, E>,
    previous: Option<E>,
    padding: E,
    condition: Condition,
    verdict: Verdict,
}

impl<'a, E: Entry + PartialEq + Into<Refuted>> Index<'a, E> {
    fn open(
        directory: &'a dyn Directory,
        name: Option<FileName>,
        padding: E,
        condition: Condition,
    ) -> io::Result<Self> {
        let entries = Entries::open(directory, name)?;
        Ok(Self { entries, previous: None, padding, condition, verdict: Verdict::default() })
    }

    #[inline]
    fn next(&self) -> Option<E> {
        self.entries.next.filter(|_| self.verdict.fault.is_none() && !self.verdict.is_padded)
    }

    #[inline]
    fn accept(&mut self) -> io::Result<()> {
        self.previous = self.entries.advance()?;
        Ok(())
    }

    #[cold]
    fn reject(&mut self, bytes: Range<u64>, detail: String) {
        if self.entries.next == Some(self.padding) && bytes == self.entries.range() {
            self.verdict.is_padded = true;
        } else {
            self.verdict.refuted = self.entries.next.map(Into::into);
            self.fault(bytes, detail);
        }
    }

    fn fault(&mut self, bytes: Range<u64>, detail: impl Into<String>) {
        let finding = || Box::new(Finding::of_condition(bytes, self.condition).with_detail(detail));
        self.verdict.fault.get_or_insert_with(finding);
    }

    fn ends_in_padding(&self) -> bool {
        self.entries.last().is_ok_and(|last| last == Some(self.padding))
    }

    /// Judges the entries that no batch reached. `claims` gives the offset of one that could be true.
    fn finish(
        &mut self,
        is_open: bool,
        claims: impl Fn(E, Option<E>) -> Option<i64>,
    ) -> io::Result<()> {
        let start = self.entries.range().start;
        while let Some(entry) = self.next() {
            let bytes = self.entries.range();
            match claims(entry, self.previous).filter(|_| entry != self.padding) {
                Some(offset) => self.verdict.claim = Some((offset, start..bytes.end)),
                None => self.reject(bytes, "This entry fits no batch of the segment.".into()),
            }
            if self.next().is_some() {
                self.accept()?;
            }
        }
        let (rest, size) = (self.entries.range().start, self.entries.size);
        if self.verdict.is_padded {
            // The broker may have added an entry since, but the last one is still zeros.
            if !is_open || self.entries.last().is_ok_and(|last| last != Some(self.padding)) {
                self.fault(rest..size.max(rest), "It has zeros here in place of entries.");
            }
        } else if rest < size && self.entries.next.is_none() {
            self.fault(rest..size, "It ends in part of an entry.");
        }
        Ok(())
    }
}

pub struct Audit<'a> {
    offsets: Index<'a, OffsetEntry>,
    /// An entry that names the last offset of several batches, and its bytes.
    awaited: Option<(i64, Range<u64>)>,
    /// Nothing is to be done for a batch that starts before this position,
    next_position: u64,
    times: Index<'a, TimeEntry>,
    /// or ends before this offset.
    next_offset: i64,
    reached: Reached,
    stretches: Stretches<'a>,
}

impl<'a> Audit<'a> {
    pub fn new(
        directory: &'a dyn Directory,
        inventory: &'a Inventory,
        files: &SegmentFiles,
        allowance: &Allowance,
    ) -> io::Result<Self> {
        let base = files.base;
        Ok(Self {
            offsets: Index::open(
                directory,
                files.offset_index,
                OffsetEntry::padding(base),
                Condition::WrongOffsetIndex,
            )?,
            awaited: None,
            next_position: 0,
            times: Index::open(
                directory,
                files.time_index,
                TimeEntry::padding(base),
                Condition::WrongTimeIndex,
            )?,
            next_offset: i64::MIN,
            reached: Reached { position: 0, offset: base, timestamp: -1 },
            stretches: Stretches::new(&inventory.terms, allowance.sibling()),
        })
    }

    #[inline(always)]
    pub fn add(&mut self, batch: &Summary) -> io::Result<()> {
        if batch.position >= self.next_position {
            self.match_offset_entries(batch)?;
        }
        if batch.last >= self.next_offset {
            self.match_time_entries(batch)?;
        }
        self.stretches.add(batch);
        let timestamp = self.reached.timestamp.max(batch.max_timestamp);
        self.reached = Reached { position: batch.end(), offset: batch.next(), timestamp };
        Ok(())
    }

    #[inline(never)]
    fn match_offset_entries(&mut self, batch: &Summary) -> io::Result<()> {
        let (position, damage) =
            (batch.position as i64, self.reached.position as i64..batch.position as i64);
        self.awaited.take_if(|(offset, _)| *offset < batch.first && !damage.is_empty());
        while let Some(entry) = self.offsets.next().filter(|entry| entry.position <= position) {
            let rises = entry.follows(self.offsets.previous);
            let fits = match entry.position == position {
                true => entry.offset >= batch.first,
                false => damage.contains(&entry.position) && entry.offset >= self.reached.offset,
            };
            let bytes = self.offsets.entries.range();
            if entry == self.offsets.padding {
                self.offsets.verdict.is_padded = true;
            } else if self.awaited.is_some() {
                self.reject_awaited();
            } else if rises && fits {
                self.awaited = (entry.offset > batch.first).then_some((entry.offset, bytes));
                self.offsets.accept()?;
            } else {
                let OffsetEntry { offset, position } = entry;
                let detail = format!(
                    "This entry puts offset {offset} at byte {position}, where no such batch \
                    starts."
                );
                self.offsets.reject(bytes, detail);
            }
        }
        match self.awaited {
            Some((offset, _)) if offset < batch.last => self.reject_awaited(),
            Some((offset, _)) if offset == batch.last => self.awaited = None,
            _ => {}
        }
        self.next_position = match self.awaited {
            Some(_) => 0,
            None => self.offsets.next().map_or(u64::MAX, |entry| entry.position.max(0) as u64),
        };
        Ok(())
    }

    fn reject_awaited(&mut self) {
        if let Some((offset, bytes)) = self.awaited.take() {
            self.offsets.verdict.refuted = self.offsets.previous.map(Into::into);
            self.offsets.fault(
                bytes,
                format!("This entry names offset {offset}, which ends no batch at its position."),
            );
        }
    }

    #[inline(never)]
    fn match_time_entries(&mut self, batch: &Summary) -> io::Result<()> {
        while let Some(entry) = self.times.next().filter(|entry| entry.offset <= batch.last) {
            let fits = match entry.offset >= batch.first {
                true => entry.timestamp == batch.max_timestamp,
                false => {
                    self.reached.position < batch.position && entry.offset >= self.reached.offset
                }
            };
            let earlier = self.times.previous.map_or(-1, |previous| previous.timestamp);
            if fits && entry.timestamp > self.reached.timestamp.max(earlier) {
                self.times.accept()?;
            } else {
                let TimeEntry { timestamp, offset } = entry;
                let detail = format!(
                    "This entry says that offset {offset} is the first to reach time {timestamp}, \
                    which it is not."
                );
                self.times.reject(self.times.entries.range(), detail);
            }
        }
        self.next_offset = self.times.next().map_or(i64::MAX, |entry| entry.offset);
        Ok(())
    }

    pub fn finish(mut self, inventory: &Inventory, segment: &Segment) -> io::Result<Audited> {
        /// An entry for lost batches is not believed if it lies further ahead than this.
        const TEN_YEARS: i64 = 10 * 365 * 24 * 3600 * 1000;
        let (reached, is_open) = (self.reached, inventory.is_open(&segment.files));
        if reached.position == segment.size && !is_open {
            self.reject_awaited();
        }
        // A broker pads both indexes or neither, so one that lacks its padding is not its own.
        let is_padded = [self.offsets.ends_in_padding(), self.times.ends_in_padding()];
        let [offsets_tell, times_tell] =
            is_padded.map(|own| own || !is_open || !is_padded.contains(&true));
        self.offsets.finish(is_open, |entry, previous| {
            // The first batch has no entry, and any bytes before this one held an offset.
            let skipped = entry.position.saturating_sub(reached.position as i64);
            let has_room = entry.position > 0
                && skipped >= 0
                && entry.offset >= reached.offset.saturating_add(skipped.min(1));
            (offsets_tell && has_room && entry.follows(previous)).then_some(entry.offset)
        })?;
        self.times.finish(is_open, |entry, previous| {
            let earlier = reached.timestamp.max(previous.map_or(-1, |it| it.timestamp));
            let is_near = earlier < 0 || entry.timestamp.saturating_sub(earlier) < TEN_YEARS;
            let rises =
                entry.timestamp > earlier && previous.is_none_or(|it| it.offset < entry.offset);
            // One flipped bit in the padding reads as an entry.
            let is_time = entry.timestamp.count_ones() > 1;
            (times_tell && is_time && rises && is_near && entry.offset >= reached.offset)
                .then_some(entry.offset)
        })?;
        // Only a broker's own stop is sure to have closed the last segment.
        let is_last = inventory.segments.last().is_none_or(|last| last.base <= segment.files.base);
        let was_closed = !is_last || inventory.around.stopped_cleanly == Some(true);
        let indexed = self.times.previous.map_or(-1, |last| last.timestamp);
        let (size, files) = (self.times.entries.size, &segment.files);
        if files.time_index.is_none() {
            // Without the `.index`, the next start makes both.
            if files.offset_index.is_some() && reached.timestamp >= 0 {
                self.times.fault(0..0, "The file is missing.");
            }
        } else if was_closed && indexed < reached.timestamp {
            self.times.fault(
                size..size,
                format!("It ends before the segment's latest time, {}.", reached.timestamp),
            );
        }
        let (stretches, allowance) = self.stretches.finish();
        Ok(Audited {
            offsets: self.offsets.verdict,
            times: self.times.verdict,
            stretches,
            _allowance: allowance,
            is_outdated: false,
        })
    }
}
