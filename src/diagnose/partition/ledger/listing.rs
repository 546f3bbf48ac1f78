//! Reads a segment's `.txnindex` beside its markers, and decides how far it can be trusted.

use std::io;
use std::ops::Range;

use super::super::Directory;
use super::super::inventory::Inventory;
use super::super::reading::Entries;
use super::super::segment::Segment;
use crate::diagnose::{Condition, Finding};
use crate::kafka::partition::index::Aborted;
use crate::kafka::partition::summary::{Marker, Summary};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Trust {
    /// Whether the entries that it has are right.
    is_right: bool,
    /// It lacks no entry for a marker below this offset.
    complete_below: i64,
}

const NO_TRUST: Trust = Trust { is_right: false, complete_below: i64::MIN };

impl Trust {
    /// How far each index is trusted until it is caught out.
    pub fn at_first(
        segments: &[Segment],
        inventory: &Inventory,
        directory: &dyn Directory,
    ) -> io::Result<Vec<Self>> {
        let of = |segment: &Segment| {
            let files = &segment.files;
            // A segment without aborts has no such file, but nor has one whose indexes were deleted.
            // A broker makes the file with its first entry.
            let has_other_indexes =
                files.offset_index.and(files.time_index).and(files.log).is_some();
            let last = Entries::<Aborted>::open(directory, files.transaction_index)?.last()?;
            let is_emptied = files.transaction_index.is_some() && last.is_none();
            if last.is_none() && (is_emptied || !has_other_indexes) {
                return Ok(Self { is_right: is_emptied, ..NO_TRUST });
            }
            let flushed = match inventory.around.stopped_cleanly {
                Some(false) => inventory.around.recovery_point.unwrap_or(0),
                _ if inventory.is_open(files) => 0,
                _ => i64::MAX,
            };
            let listed = last.map_or(0, |last| last.marker_offset.saturating_add(1));
            Ok(Self {
                is_right: true,
                complete_below: flushed.min(own_end(segment, inventory)).max(listed),
            })
        };
        segments.iter().map(of).collect()
    }

    /// Once one index is found to be missing, no other's absence means that it would be empty.
    pub fn lower_after_faults(trust: &mut [Self], segments: &[Segment], wholly: bool) {
        let is_absent = |segment: &Segment| segment.files.transaction_index.is_none();
        let was_deleted = |(trust, segment): (&Self, &Segment)| {
            is_absent(segment)
                && segment.files.offset_index.is_some()
                && segment.files.log.is_some()
                && trust.complete_below == i64::MIN
        };
        let any_was_deleted = trust.iter().zip(segments).any(was_deleted);
        for (trust, segment) in trust.iter_mut().zip(segments) {
            if wholly || (any_was_deleted && is_absent(segment)) {
                *trust = NO_TRUST;
            }
        }
    }
}

/// How far the offsets surely were this segment's, and not those of one that is gone.
fn own_end(segment: &Segment, inventory: &Inventory) -> i64 {
    let Some(hole) = segment.holes.last().filter(|hole| hole.pieces.end == segment.pieces.len())
    else {
        return i64::MAX;
    };
    let has_claim =
        segment.audited.offsets.claim.is_some() || segment.audited.times.claim.is_some();
    if !has_claim && segment.pieces[hole.pieces.start].bytes.is_empty() {
        return hole.offsets.start;
    }
    let later = inventory.snapshots.partition_point(|name| name.offset <= hole.offsets.start);
    inventory.snapshots.get(later).map_or(i64::MAX, |name| name.offset)
}

pub fn fault(bytes: Range<u64>, detail: String) -> Finding {
    Finding::of_condition(bytes, Condition::WrongTransactionIndex).with_detail(detail)
}

/// An entry, and where it lies in the file.
type Listed = (Aborted, Range<u64>);

pub struct Listing<'a> {
    entries: Entries<'a, Aborted>,
    is_present: bool,
    /// The segment's offsets.
    offsets: Range<i64>,
    /// One past the marker of the latest entry.
    listed_below: i64,
    trust: Trust,
    fault: Option<Finding>,
}

impl<'a> Listing<'a> {
    pub fn open(segment: &Segment, directory: &'a dyn Directory, trust: Trust) -> io::Result<Self> {
        let (name, base) = (segment.files.transaction_index, segment.base);
        Ok(Self {
            entries: Entries::open(directory, name)?,
            is_present: name.is_some(),
            offsets: base..segment.end_offset(),
            listed_below: base,
            trust,
            fault: None,
        })
    }

    /// The next entry, if its marker lies below `end`.
    fn next_below(&mut self, end: i64) -> io::Result<Option<Listed>> {
        let next = self.entries.next.filter(|it| self.trust.is_right && it.marker_offset < end);
        let Some(entry) = next else { return Ok(None) };
        let bytes = self.entries.range();
        let is_well_formed = entry.version == 0
            && (0..entry.marker_offset).contains(&entry.first_offset)
            && entry.marker_offset >= self.listed_below
            && (0..=self.offsets.end).contains(&entry.last_stable_offset);
        if !is_well_formed {
            self.reject(bytes, "No broker writes an entry like this one.".into());
            return Ok(None);
        }
        self.entries.advance()?;
        self.listed_below = entry.marker_offset + 1;
        Ok(Some((entry, bytes)))
    }

    /// The next entry, if its marker lies in `offsets`. One that lies before them has no marker.
    fn next_in(&mut self, offsets: Range<i64>) -> io::Result<Option<Listed>> {
        let listed = self.next_below(offsets.end)?;
        Ok(listed.and_then(|(entry, bytes)| {
            if entry.marker_offset < offsets.start {
                self.reject_for_no_marker(entry, bytes);
                return None;
            }
            Some((entry, bytes))
        }))
    }

    pub fn entries_in(&mut self, offsets: Range<i64>) -> io::Result<Vec<Listed>> {
        std::iter::from_fn(|| self.next_in(offsets.clone()).transpose()).take(1 << 20).collect()
    }

    pub fn entry_for(&mut self, batch: &Summary, marker: Marker) -> io::Result<Option<Listed>> {
        match self.next_in(batch.first..batch.first + 1)? {
            Some((entry, bytes)) if !marker.aborts || entry.producer_id != batch.producer_id => {
                self.reject_for_no_marker(entry, bytes);
                Ok(None)
            }
            listed => Ok(listed),
        }
    }

    /// Whether entries that are taken to be right follow.
    pub fn goes_on(&self) -> bool {
        self.trust.is_right && self.entries.next.is_some()
    }

    pub fn is_complete_up_to(&self, end: i64) -> bool {
        end <= self.trust.complete_below
    }

    /// Takes note of an abort that has no entry, though it `surely` or perhaps should.
    pub fn lacks(&mut self, marker: &Summary, surely: bool) {
        let complete_below =
            if self.goes_on() || !self.is_present { i64::MIN } else { self.listed_below };
        self.trust.complete_below = self.trust.complete_below.min(complete_below);
        self.trust.is_right &= !self.goes_on();
        if surely && self.fault.is_none() {
            let (at, Summary { first, producer_id, .. }) = (self.entries.range().start, marker);
            let what =
                if self.is_present { "It lacks" } else { "The file is missing, and with it" };
            let detail = format!(
                "{what} the transaction that producer {producer_id} aborts at offset {first}."
            );
            self.fault = Some(fault(at..at, detail));
        }
    }

    pub fn reject(&mut self, bytes: Range<u64>, detail: String) {
        self.trust = NO_TRUST;
        self.fault.get_or_insert_with(|| fault(bytes, detail));
    }

    fn reject_for_no_marker(&mut self, entry: Aborted, bytes: Range<u64>) {
        let Aborted { producer_id, marker_offset, .. } = entry;
        let detail = format!(
            "Producer {producer_id} aborts nothing at offset {marker_offset}, as this entry says."
        );
        self.reject(bytes, detail);
    }

    pub fn finish(mut self, segment: &Segment) -> io::Result<(Trust, Option<Finding>)> {
        let end = self.offsets.end;
        self.next_in(end..end)?;
        let rest = self.entries.range();
        if self.trust.is_right && !segment.is_written_to {
            if let Some(entry) = self.entries.next {
                self.reject_for_no_marker(entry, rest);
            } else if !rest.is_empty() {
                self.trust.complete_below = self.trust.complete_below.min(self.listed_below);
                self.fault
                    .get_or_insert_with(|| fault(rest, "It ends in part of an entry.".into()));
            }
        }
        Ok((self.trust, self.fault))
    }
}
