//! Follows every transaction through a partition that has lost batches or has wrong side files.
//!
//! A transaction that is open before a hole may have ended in it. The `.txnindex` lists those that
//! aborted, a snapshot tells which were still open, and a producer's epoch tells when it moved on.

mod endings;
mod listing;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use endings::{Endings, Gap, Part, Producer};
pub use endings::{NewMarker, Outcome, Undecided};
use listing::{Listing, Trust};

use super::Directory;
use super::inventory::Inventory;
use super::reading::{MAX_OPEN, read_producers, read_snapshot};
use super::segment::{HoleKind, Segment, Step};
use crate::diagnose::{Finding, Reader};
use crate::kafka::partition::index::Aborted;
use crate::kafka::partition::names::FileName;
use crate::kafka::partition::summary::{Marker, Role, Summary};
use crate::kafka::partition::transactions::OpenTransactions;

/// The user's word on the transaction of a producer that has data from an offset on.
pub type Decide<'a> = &'a dyn Fn(i64, i64) -> Option<Outcome>;

/// What became of a partition's transactions.
#[derive(Default)]
pub struct Account {
    /// By segment.
    pub index_faults: BTreeMap<usize, Finding>,
    /// Each snapshot that the log contradicts, and how.
    pub wrong_snapshots: BTreeMap<i64, String>,
    /// The markers that were lost, by the offset that each can have again.
    pub markers: BTreeMap<i64, NewMarker>,
    pub undecided: Vec<Undecided>,
    /// Transactions that ended where no offset is free for a marker: producer and first offset.
    pub stranded: Vec<(i64, i64)>,
    /// The holes at the end of cleaned segments that must have held a marker.
    pub proven_holes: Vec<(usize, usize)>,
    /// The last offset of each deleted transaction whose marker the cleaner has removed.
    pub left_over: BTreeSet<i64>,
    pub oldest_open: Option<i64>,
    /// Whether there were too many transactions to follow.
    pub gave_up: bool,
}

/// Walks the segments' transactions. `is_whole` says that no segment follows them.
pub fn follow(
    segments: &[Segment],
    is_whole: bool,
    inventory: &Inventory,
    directory: &dyn Directory,
    reader: &mut Reader<'_>,
    decide: Decide<'_>,
) -> io::Result<Account> {
    let mut trust = Trust::at_first(segments, inventory, directory)?;
    let has_holes = segments.iter().any(|segment| !segment.holes.is_empty());
    let mut index_faults = BTreeMap::new();
    // What was concluded from an index that turns out to be wrong is concluded again without it.
    for round in 1.. {
        let mut ledger = Ledger::new(segments, inventory, directory, decide);
        let before = trust.clone();
        for (at, segment) in segments.iter().enumerate() {
            ledger.read(at, segment, &mut trust, reader)?;
        }
        let mut account = ledger.finish(is_whole, segments.last().map_or(0, Segment::end_offset));
        account.index_faults.append(&mut index_faults);
        if trust == before || !has_holes || account.gave_up {
            return Ok(account);
        }
        index_faults = account.index_faults;
        Trust::lower_after_faults(&mut trust, segments, round > 2);
    }
    unreachable!("no trust is left to lose after the third round")
}

/// What tells where a transaction began. Only a snapshot has a CRC.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Witness {
    Index,
    Snapshot,
}

struct Ledger<'a> {
    directory: &'a dyn Directory,
    /// Batches below this offset, and in these ranges, may be gone.
    unseen_below: i64,
    lost: Vec<Range<i64>>,
    /// The cleaner drops the entry of an abort below the log start, but keeps its records.
    unlisted_below: i64,
    /// Those that are yet to be reached.
    snapshots: &'a [FileName],
    /// The parts of each open transaction, by its producer.
    open: BTreeMap<i64, Vec<Part>>,
    /// Those that the latest snapshot has open, and that have had no marker since.
    listed_open: OpenTransactions,
    /// How often a hole has parted a transaction.
    partings: usize,
    producers: BTreeMap<i64, Producer>,
    /// The highest last stable offset listed so far, with its segment and bytes.
    stable: Option<(i64, usize, Range<u64>)>,
    endings: Endings<'a>,
    account: Account,
}

impl<'a> Ledger<'a> {
    fn new(
        segments: &[Segment],
        inventory: &'a Inventory,
        directory: &'a dyn Directory,
        decide: Decide<'a>,
    ) -> Self {
        let start = segments.first().map_or(0, |first| first.base);
        let cleaned =
            segments.iter().rfind(|segment| segment.is_cleaned).map_or(0, Segment::end_offset);
        let log_start =
            inventory.surely_deleted_below(segments.last().map_or(0, Segment::end_offset));
        // The log start's checkpoint is written late, and a partition may be brought without it.
        let deleted_below = log_start.max(inventory.first_term_start().unwrap_or(0));
        // A broker deletes the snapshots at or below the log start.
        let from = inventory
            .snapshots
            .partition_point(|name| name.offset < start || name.offset <= log_start);
        Self {
            directory,
            unseen_below: start.max(cleaned).max(log_start),
            lost: Vec::new(),
            unlisted_below: deleted_below,
            snapshots: &inventory.snapshots[from..],
            open: BTreeMap::new(),
            listed_open: OpenTransactions::new(),
            partings: 0,
            producers: BTreeMap::new(),
            stable: None,
            endings: Endings::new(decide, log_start, deleted_below),
            account: Account::default(),
        }
    }

    fn read(
        &mut self,
        at: usize,
        segment: &Segment,
        trust: &mut [Trust],
        reader: &mut Reader<'_>,
    ) -> io::Result<()> {
        let mut listing = Listing::open(segment, self.directory, trust[at])?;
        let mut overstated = None;
        segment.walk(self.directory, reader, segment.opening.has_transactions, |step| {
            self.account.gave_up |= self.open.len() > MAX_OPEN
                || self.partings > 16 * MAX_OPEN
                || self.endings.is_exhausted();
            match step {
                _ if self.account.gave_up => Ok(()),
                Step::Hole(hole) => self.cross(at, segment, hole, &mut listing),
                Step::Batch(batch) if batch.role == Role::Outside => Ok(()),
                Step::Batch(batch) => {
                    self.reach(batch.first)?;
                    match batch.role {
                        Role::Marker(marker) => {
                            overstated =
                                overstated.take().or(self.end(at, batch, marker, &mut listing)?);
                        }
                        _ => self.write(batch),
                    }
                    Ok(())
                }
            }
        })?;
        if self.account.gave_up {
            return Ok(());
        }
        self.reach(segment.end_offset())?;
        let fault;
        (trust[at], fault) = listing.finish(segment)?;
        self.account.index_faults.extend(fault.map(|fault| (at, fault)));
        if let Some((segment, fault)) = overstated {
            self.account.index_faults.entry(segment).or_insert(fault);
        }
        Ok(())
    }

    /// Takes a batch of a transaction's data.
    fn write(&mut self, batch: &Summary) {
        let (id, gaps) = (batch.producer_id, self.endings.gaps());
        let bumps_epoch = self.producer(id).bumps_epoch;
        let mut parts = self.open.remove(&id).unwrap_or_default();
        match parts.last_mut() {
            // No marker can lie between the two batches.
            Some(last)
                if last.gaps.start == gaps
                    || (bumps_epoch && last.epoch == batch.producer_epoch) =>
            {
                *last = Part::of(batch, gaps).joined(last.first, gaps)
            }
            last => {
                let has_moved_on = last.is_some_and(|last| {
                    last.gaps.end = gaps;
                    last.epoch < batch.producer_epoch && self.endings.can_end(id, last, batch.first)
                });
                if has_moved_on {
                    self.settle(id, std::mem::take(&mut parts), None, batch.first);
                }
                self.partings += usize::from(!parts.is_empty());
                parts.push(Part::of(batch, gaps));
            }
        }
        self.open.insert(id, parts);
    }

    /// Takes a sound marker. Gives the fault of an earlier entry that would hide this transaction.
    fn end(
        &mut self,
        at: usize,
        batch: &Summary,
        marker: Marker,
        listing: &mut Listing<'_>,
    ) -> io::Result<Option<(usize, Finding)>> {
        let (id, offset) = (batch.producer_id, batch.first);
        self.listed_open.remove(&id);
        let entry = listing.entry_for(batch, marker)?;
        let mut overstated = None;
        let is_listed = entry.as_ref().is_some_and(|(entry, bytes)| {
            let fits = self.could_begin(id, entry.first_offset, Witness::Index);
            if !fits {
                listing.reject(
                    bytes.clone(),
                    format!(
                        "No transaction of producer {id} starts at offset {}, as this entry says.",
                        entry.first_offset
                    ),
                );
            }
            fits
        });
        if let Some((entry, bytes)) = entry.filter(|_| is_listed) {
            let first = self.began(id, entry.first_offset);
            self.take_parts(id);
            let too_high = self.stable.clone().filter(|it| first.is_some_and(|first| first < it.0));
            overstated = too_high.map(|(stable, segment, bytes)| {
                let detail = format!(
                    "This entry says that no transaction was open below {stable}, but one was."
                );
                (segment, listing::fault(bytes, detail))
            });
            if self.stable.as_ref().is_none_or(|it| it.0 < entry.last_stable_offset) {
                self.stable = Some((entry.last_stable_offset, at, bytes));
            }
        } else if let Some(mut parts) = Some(self.take_parts(id)).filter(|parts| !parts.is_empty())
        {
            let producer = self.producer(id);
            let last = parts.last_mut().expect("there are parts");
            let is_next_epoch = i32::from(batch.producer_epoch) == i32::from(last.epoch) + 1;
            let is_unbroken = (producer.bumps_epoch && is_next_epoch)
                || !self.endings.may_have_ended(id, last, offset);
            // The marker of a transaction without data is not listed either.
            let is_of_a_later_one = !is_unbroken
                && ((producer.bumps_epoch && batch.producer_epoch > last.epoch)
                    || (marker.aborts && listing.goes_on()));
            if is_unbroken {
                last.gaps.end = last.gaps.start;
                self.producer_mut(id).bumps_epoch |= is_next_epoch && !marker.aborts;
            }
            if marker.aborts && !is_of_a_later_one && offset >= self.unlisted_below {
                listing.lacks(batch, is_unbroken);
            }
            let outcome = if marker.aborts { Outcome::Abort } else { Outcome::Commit };
            self.settle(id, parts, Some(outcome).filter(|_| !is_of_a_later_one), offset);
        }
        let producer = self.producer_mut(id);
        (producer.last_marker, producer.coordinator_epoch) = (offset, marker.coordinator_epoch);
        Ok(overstated)
    }

    /// Takes a hole, and the aborts that the index lists in it.
    fn cross(
        &mut self,
        at: usize,
        segment: &Segment,
        hole: usize,
        listing: &mut Listing<'_>,
    ) -> io::Result<()> {
        let offsets = segment.holes[hole].offsets.clone();
        self.reach(offsets.start)?;
        if segment.holes[hole].kind == HoleKind::Unfinished || offsets.is_empty() {
            return Ok(());
        }
        self.lost.push(offsets.clone());
        let whole = Gap::of(at, segment, hole, |id| self.open.contains_key(&id));
        let Some(whole) = whole else { return Ok(()) };
        // A snapshot within the hole tells about the offsets on either side of it.
        let mut start = offsets.start;
        while start < offsets.end {
            let end =
                self.snapshots.first().map_or(offsets.end, |next| next.offset.min(offsets.end));
            let entries = listing.entries_in(start..end)?;
            let is_listed =
                listing.is_complete_up_to(end) && (whole.looks_aborted <= !entries.is_empty());
            self.endings.add_gap(Gap { offsets: start..end, is_listed, ..whole.clone() });
            for (entry, bytes) in entries {
                if !self.abort_in_hole(entry) {
                    listing.reject(bytes, "This entry fits no transaction of the log.".into());
                } else if whole.is_unreported {
                    // The cleaner removes an entry no later than its marker.
                    self.endings.prove(whole.hole);
                }
            }
            self.reach(end)?;
            start = end;
        }
        Ok(())
    }

    fn abort_in_hole(&mut self, entry: Aborted) -> bool {
        let id = entry.producer_id;
        let fits = self.could_begin(id, entry.first_offset, Witness::Index);
        if fits {
            self.began(id, entry.first_offset);
            let (parts, producer) = (self.take_parts(id), self.producer(id));
            self.listed_open.remove(&id);
            self.endings.abort_at(entry, parts.last(), producer);
            self.producer_mut(id).last_marker = entry.marker_offset;
        }
        fits
    }

    /// Takes the snapshots up to `offset`.
    fn reach(&mut self, offset: i64) -> io::Result<()> {
        while let Some((&name, later)) =
            self.snapshots.split_first().filter(|it| it.0.offset <= offset)
        {
            self.snapshots = later;
            let Some(open) = read_snapshot(self.directory, name)? else { continue };
            let ended =
                Vec::from_iter(self.open.keys().copied().filter(|id| !open.contains_key(id)));
            if let Some(detail) = self.contradiction(name, &open, &ended)? {
                self.account.wrong_snapshots.insert(name.offset, detail);
                continue;
            }
            for id in ended {
                let parts = self.take_parts(id);
                self.settle(id, parts, None, name.offset);
            }
            for (&id, &first) in &open {
                self.began(id, first);
            }
            self.listed_open = open;
        }
        Ok(())
    }

    /// What speaks against a snapshot that has these transactions `open`, and those `ended`.
    fn contradiction(
        &self,
        name: FileName,
        open: &OpenTransactions,
        ended: &[i64],
    ) -> io::Result<Option<String>> {
        let last_part = |id: i64| self.open.get(&id).and_then(|parts| parts.last());
        let may_have_ended = |&id: &i64| {
            last_part(id).is_some_and(|it| self.endings.may_have_ended(id, it, name.offset))
        };
        let mut unexplained =
            BTreeSet::from_iter(ended.iter().copied().filter(|id| !may_have_ended(id)));
        // A snapshot of this offset knows each producer's last batch, and none from later on. A
        // producer can expire, but only one that is listed shows a marker lost in a cleaner's gap.
        let mut is_later = false;
        if !ended.is_empty() {
            read_producers(self.directory, name, |producer| {
                let id = producer.id();
                is_later |= producer.last_offset() >= name.offset;
                let Some(part) = last_part(id).filter(|_| !open.contains_key(&id)) else { return };
                let is_known = match producer.last_offset() {
                    ..0 => producer.epoch() > part.epoch,
                    last => last >= part.last,
                };
                if is_known && self.endings.can_end(id, part, name.offset) {
                    unexplained.remove(&id);
                } else {
                    unexplained.insert(id);
                }
            })?;
        }
        if let Some(id) = unexplained.first().or(ended.first().filter(|_| is_later)) {
            return Ok(Some(format!("It lacks the transaction that producer {id} has open.")));
        }
        let mut open = open.iter();
        let wrong = open.find(|&(&id, &first)| {
            first >= name.offset || !self.could_begin(id, first, Witness::Snapshot)
        });
        Ok(wrong.map(|(id, first)| {
            format!("It has producer {id}'s transaction open from offset {first}, unlike the log.")
        }))
    }

    /// Whether the transaction that a producer has open now can have begun at `first`.
    fn could_begin(&self, id: i64, first: i64, witness: Witness) -> bool {
        let parts = self.open.get(&id).map_or(&[][..], Vec::as_slice);
        let (earlier, own) = parts.split_at(parts.partition_point(|part| part.first < first));
        let hole = self.lost.get(self.lost.partition_point(|hole| hole.end <= first));
        let is_unseen = first < self.unseen_below || hole.is_some_and(|hole| hole.contains(&first));
        let is_seen = own.first().is_some_and(|part| part.first == first);
        // A damaged offset seldom hits the start of a batch, but often one of the cleaner's gaps.
        let has_ended = |part: &Part| match is_seen || witness == Witness::Snapshot {
            true => self.endings.can_end(id, part, first),
            false => self.endings.may_have_ended(id, part, first),
        };
        earlier.last().is_none_or(|last| last.last < first && has_ended(last))
            && (is_seen || (is_unseen && first > self.producer(id).last_marker))
    }

    /// Takes it that it did, so that earlier parts have ended and later ones are one. Gives the
    /// first offset that is left of it.
    fn began(&mut self, id: i64, first: i64) -> Option<i64> {
        let mut earlier = self.take_parts(id);
        let own = earlier.split_off(earlier.partition_point(|part| part.first < first));
        self.settle(id, earlier, None, first);
        let joined = own.last()?.joined(own[0].first, self.endings.gaps());
        self.open.insert(id, vec![joined]);
        Some(own[0].first)
    }

    fn take_parts(&mut self, id: i64) -> Vec<Part> {
        self.open.remove(&id).unwrap_or_default()
    }

    fn settle(&mut self, id: i64, parts: Vec<Part>, then: Option<Outcome>, before: i64) {
        self.endings.settle(id, self.producer(id), &parts, then, before);
    }

    fn producer(&self, id: i64) -> Producer {
        self.producers.get(&id).copied().unwrap_or_default()
    }

    fn producer_mut(&mut self, id: i64) -> &mut Producer {
        // To forget a producer only makes the ledger more cautious.
        if self.producers.len() > 4 * MAX_OPEN {
            self.producers.clear();
        }
        self.producers.entry(id).or_default()
    }

    fn finish(mut self, is_whole: bool, log_end: i64) -> Account {
        if is_whole && !self.account.gave_up {
            for id in Vec::from_iter(self.open.keys().copied()) {
                let parts = &self.open[&id];
                let last = parts.iter().rposition(|it| self.endings.may_be_left_over(id, it));
                if let Some(last) = last.filter(|_| !self.listed_open.contains_key(&id)) {
                    self.began(id, parts[last].last + 1);
                }
            }
            let seen = self.open.values().filter_map(|parts| Some(parts.first()?.first));
            self.account.oldest_open = seen.chain(self.listed_open.values().copied()).min();
            for (id, parts) in std::mem::take(&mut self.open) {
                self.settle(id, parts, Some(Outcome::Open), i64::MAX);
            }
        }
        self.endings.finish(&mut self.account, log_end);
        self.account
    }
}
