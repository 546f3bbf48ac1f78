//! Concludes how the transactions ended that lost their markers, and finds each marker an offset.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use super::super::segment::{HoleKind, Remains, Segment};
use super::{Account, Decide};
use crate::kafka::partition::index::Aborted;
use crate::kafka::partition::summary::Summary;

/// How many times a hole may be looked at, and how many endings may be remembered.
const MAX_EFFORT: usize = 100_000_000;
const MAX_ENDINGS: usize = 1 << 20;

/// What becomes of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Consumers of committed records get its records.
    Commit,
    /// They do not.
    Abort,
    /// It had not ended. Those consumers wait until its coordinator ends it.
    Open,
}

impl Outcome {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Commit, Self::Abort, Self::Open];

    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Commit => "commit",
            Self::Abort => "abort",
            Self::Open => "open",
        }
    }
}

/// A transaction whose marker may be lost, and whose outcome no file tells.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Undecided {
    /// Its producer.
    pub producer_id: i64,
    /// The first offset that is left of it.
    pub first_offset: i64,
    /// The last.
    pub last_offset: i64,
    /// The offsets among which its marker would have been.
    pub lost: RangeInclusive<i64>,
    /// Whether it may also never have ended.
    pub may_be_open: bool,
}

/// A marker to write in the place of a lost one.
#[derive(Clone, Copy, Debug)]
pub struct NewMarker {
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub coordinator_epoch: i32,
    pub timestamp: i64,
    pub aborts: bool,
    /// The first offset that is left of its transaction, or that it had if none is.
    pub first_offset: i64,
    /// Whether the user gave the outcome.
    pub was_decided: bool,
}

#[derive(Clone, Copy)]
pub struct Producer {
    pub last_marker: i64,
    pub coordinator_epoch: i32,
    /// Whether each of its transactions has an epoch of its own (KIP-890).
    pub bumps_epoch: bool,
}

impl Default for Producer {
    fn default() -> Self {
        Self { last_marker: -1, coordinator_epoch: 0, bumps_epoch: false }
    }
}

/// Batches of a producer that surely belong to one transaction.
#[derive(Clone)]
pub struct Part {
    pub first: i64,
    pub last: i64,
    pub epoch: i16,
    timestamp: i64,
    /// The gaps between it and the producer's next batch.
    pub gaps: Range<usize>,
}

impl Part {
    pub fn of(batch: &Summary, gaps_so_far: usize) -> Self {
        let Summary { first, last, producer_epoch: epoch, max_timestamp: timestamp, .. } = *batch;
        Self { first, last, epoch, timestamp, gaps: gaps_so_far..usize::MAX }
    }

    /// The same part, as the end of a transaction that began at `first` and is still open.
    pub fn joined(&self, first: i64, gaps_so_far: usize) -> Self {
        Self { first, gaps: gaps_so_far..usize::MAX, ..*self }
    }

    fn marker(&self, producer_id: i64, producer: Producer, aborts: bool) -> NewMarker {
        NewMarker {
            producer_id,
            producer_epoch: self.epoch.saturating_add(producer.bumps_epoch.into()),
            coordinator_epoch: producer.coordinator_epoch,
            timestamp: self.timestamp,
            aborts,
            first_offset: self.first,
            was_decided: false,
        }
    }
}

/// Lost offsets that may have held a marker.
#[derive(Clone)]
pub struct Gap {
    pub offsets: Range<i64>,
    /// The segment and its hole.
    pub hole: (usize, usize),
    /// Whether it has no finding, unless it turns out to have held a marker.
    pub is_unreported: bool,
    /// Whether nothing shows that anything was lost here, not even a wrong index.
    pub is_cleaned: bool,
    /// The producer, if all that was lost is one marker of a known one.
    pub marker_of: Option<i64>,
    /// Whether it has a damaged batch of a marker's size.
    pub may_be_marker: bool,
    /// Whether what is left of it reads as an abort marker.
    pub looks_aborted: bool,
    /// Whether the `.txnindex` has every abort that it held.
    pub is_listed: bool,
}

impl Gap {
    /// `None` if the hole held nothing but whole batches that were no markers.
    pub fn of(
        at: usize,
        segment: &Segment,
        hole: usize,
        is_open: impl Fn(i64) -> bool,
    ) -> Option<Self> {
        let (offsets, pieces) = (
            segment.holes[hole].offsets.clone(),
            &segment.pieces[segment.holes[hole].pieces.clone()],
        );
        let remains = Vec::from_iter(pieces.iter().filter_map(|piece| piece.remains()));
        // At the end of a segment, more can have been cut off after the damaged batches.
        let is_enclosed = segment.holes[hole].pieces.end < segment.pieces.len()
            || remains
                .last()
                .and_then(|last| last.offsets)
                .is_some_and(|(_, next)| next == offsets.end);
        let are_batches = is_enclosed
            && remains.len() == pieces.len()
            && remains.iter().all(|it| it.is_one_batch);
        let is_accounted_for = are_batches
            && (segment.is_cleaned
                || spans(&remains).is_none_or(|span| span >= offsets.end - offsets.start));
        if is_accounted_for && remains.iter().all(|it| !it.may_be_marker) {
            return None;
        }
        let is_one = remains.len() == 1 && (is_accounted_for || offsets.end - offsets.start == 1);
        let is_unreported = segment.holes[hole].kind == HoleKind::Cleaned;
        // An entry that a lost batch left behind would name an offset of this segment.
        let refuted = segment.audited.offsets.refuted.as_ref();
        let may_have_lost_a_batch = refuted
            .is_some_and(|entry| (segment.base..segment.end_offset()).contains(&entry.offset));
        Some(Self {
            hole: (at, hole),
            is_unreported,
            is_cleaned: is_unreported && !may_have_lost_a_batch,
            may_be_marker: remains.iter().any(|it| it.may_be_marker),
            marker_of: remains
                .first()
                .and_then(|it| it.marker_producer)
                .filter(|&id| is_one && is_open(id)),
            looks_aborted: remains.iter().any(|it| it.marker_aborts == Some(true)),
            is_listed: false,
            offsets,
        })
    }
}

/// How many offsets damaged batches had, if all their headers tell.
fn spans(remains: &[Remains]) -> Option<i64> {
    remains.iter().try_fold(0i64, |sum, it| {
        it.offsets.map(|(first, next)| sum.saturating_add(next.wrapping_sub(first)))
    })
}

/// A marker that must lie in one of some gaps, before an offset.
struct Need {
    marker: NewMarker,
    gaps: Vec<usize>,
    before: i64,
    /// Whether a later marker would do its work too.
    is_optional: bool,
}

pub struct Endings<'a> {
    decide: Decide<'a>,
    log_start: i64,
    maybe_deleted_below: i64,
    gaps: Vec<Gap>,
    /// The aborts that an index gives an offset.
    aborts: Vec<(i64, NewMarker)>,
    needs: Vec<Need>,
    undecided: Vec<Undecided>,
    proven: BTreeSet<(usize, usize)>,
    left_over: BTreeSet<i64>,
    effort: Cell<usize>,
}

impl<'a> Endings<'a> {
    pub fn new(decide: Decide<'a>, log_start: i64, maybe_deleted_below: i64) -> Self {
        let (gaps, aborts, needs, undecided, proven, left_over, effort) = Default::default();
        Self {
            decide,
            log_start,
            maybe_deleted_below,
            gaps,
            aborts,
            needs,
            undecided,
            proven,
            left_over,
            effort,
        }
    }

    pub fn gaps(&self) -> usize {
        self.gaps.len()
    }

    pub fn add_gap(&mut self, gap: Gap) {
        self.gaps.push(gap);
    }

    /// Takes note that one of the cleaner's gaps held a marker.
    pub fn prove(&mut self, hole: (usize, usize)) {
        self.proven.insert(hole);
    }

    pub fn is_exhausted(&self) -> bool {
        self.effort.get() > MAX_EFFORT
            || self.aborts.len() + self.needs.len() + self.undecided.len() > MAX_ENDINGS
    }

    /// The gaps after `part` that could hold a marker of its producer below `before`.
    fn places(&self, id: i64, part: &Part, before: i64) -> impl Iterator<Item = usize> {
        (part.gaps.start..part.gaps.end.min(self.gaps.len())).filter(move |&at| {
            self.effort.set(self.effort.get() + 1);
            self.gaps[at].offsets.start < before
                && self.gaps[at].marker_of.is_none_or(|owner| owner == id)
        })
    }

    /// Whether there is a place for its marker, if other files say that it had one.
    pub fn can_end(&self, id: i64, part: &Part, before: i64) -> bool {
        self.places(id, part, before).next().is_some()
    }

    /// Whether something was lost that could have been its marker.
    pub fn may_have_ended(&self, id: i64, part: &Part, before: i64) -> bool {
        self.places(id, part, before).any(|at| !self.gaps[at].is_cleaned)
            || self.may_be_left_over(id, part)
    }

    /// Below the log start, the cleaner can remove an ABORT marker and keep its records.
    pub fn may_be_left_over(&self, id: i64, part: &Part) -> bool {
        self.places(id, part, self.maybe_deleted_below).any(|at| self.gaps[at].is_unreported)
    }

    /// Takes an abort whose marker is lost, and the last part that is left of its data.
    pub fn abort_at(&mut self, entry: Aborted, last: Option<&Part>, producer: Producer) {
        let nothing =
            Part { first: entry.first_offset, last: 0, epoch: -1, timestamp: -1, gaps: 0..0 };
        let marker = last.unwrap_or(&nothing).marker(entry.producer_id, producer, true);
        self.aborts.push((
            entry.marker_offset,
            NewMarker { producer_epoch: last.map_or(-1, |_| marker.producer_epoch), ..marker },
        ));
    }

    /// Settles a producer's parts. With `then`, that is the fate of the last one unless it ended in
    /// a gap. With none, it did end in a gap below `before`.
    pub fn settle(
        &mut self,
        id: i64,
        producer: Producer,
        parts: &[Part],
        mut then: Option<Outcome>,
        mut before: i64,
    ) {
        for part in parts.iter().rev() {
            if then.is_none() && self.may_be_left_over(id, part) {
                self.left_over.insert(part.last);
                (then, before) = (Some(Outcome::Abort), part.first);
                continue;
            }
            let (cleaned, mut gaps): (Vec<_>, Vec<_>) =
                self.places(id, part, before).partition(|&at| self.gaps[at].is_cleaned);
            if gaps.is_empty() && then.is_none() {
                self.proven.extend(cleaned.iter().map(|&at| self.gaps[at].hole));
                gaps = cleaned;
            }
            if !gaps.is_empty() {
                then = Some(self.conclude(id, producer, part, gaps, then, before));
            }
            before = part.first;
        }
    }

    fn conclude(
        &mut self,
        id: i64,
        producer: Producer,
        part: &Part,
        mut gaps: Vec<usize>,
        then: Option<Outcome>,
        before: i64,
    ) -> Outcome {
        let own_marker = gaps.iter().position(|&at| self.gaps[at].marker_of.is_some());
        gaps.truncate(own_marker.map_or(usize::MAX, |at| at + 1));
        let has_ended = then.is_none() || own_marker.is_some();
        // An abort would be listed, so it was committed there, or went on to what follows.
        let is_listed = gaps.iter().all(|&at| self.gaps[at].is_listed && !self.gaps[at].is_cleaned);
        let known =
            (is_listed && (has_ended || then == Some(Outcome::Commit))).then_some(Outcome::Commit);
        // Nobody gets deleted records, whatever became of them.
        let any = then.filter(|&it| it != Outcome::Open).unwrap_or(Outcome::Abort);
        let known = known.or((part.last < self.log_start).then_some(any));
        let may_be_open = !has_ended && then == Some(Outcome::Open);
        let decided =
            (self.decide)(id, part.first).filter(|&it| it != Outcome::Open || may_be_open);
        let Some(outcome) = known.or(decided) else {
            let lost = self.gaps[gaps[0]].offsets.start
                ..=self.gaps[gaps[gaps.len() - 1]].offsets.end.min(before) - 1;
            self.undecided.push(Undecided {
                producer_id: id,
                first_offset: part.first,
                last_offset: part.last,
                lost,
                may_be_open,
            });
            return then.filter(|_| may_be_open).unwrap_or(Outcome::Abort);
        };
        let is_optional = then == Some(outcome);
        if outcome != Outcome::Open && (!is_optional || own_marker.is_some()) {
            // Where its marker is known to have been, the new one goes too.
            gaps.sort_by_key(|&at| {
                (self.gaps[at].marker_of.is_none(), !self.gaps[at].may_be_marker)
            });
            gaps.truncate(64);
            let marker = NewMarker {
                was_decided: known.is_none(),
                ..part.marker(id, producer, outcome == Outcome::Abort)
            };
            self.needs.push(Need { marker, gaps, before, is_optional });
        }
        outcome
    }

    /// Gives each marker an offset. Those that must come soonest choose first.
    pub fn finish(mut self, account: &mut Account, log_end: i64) {
        account.markers.extend(self.aborts);
        account.left_over = self.left_over;
        let latest = |need: &Need| {
            need.gaps.iter().map(|&at| self.gaps[at].offsets.end).max().min(Some(need.before))
        };
        self.needs.sort_by_cached_key(|need| (need.is_optional, latest(need)));
        for need in self.needs {
            let mut take = |at: usize| {
                let free = &mut self.gaps[at].offsets;
                while account.markers.contains_key(&free.start) {
                    free.start += 1;
                }
                (free.start < free.end.min(need.before)).then_some(free.start)
            };
            match need.gaps.iter().find_map(|&at| Some((take(at)?, at))) {
                Some((offset, at)) => {
                    account.markers.insert(offset, need.marker);
                    self.proven.extend(self.gaps[at].is_unreported.then_some(self.gaps[at].hole));
                }
                None if need.is_optional => {}
                // The log went further than any file tells.
                None if need.before == i64::MAX
                    && need.gaps.iter().any(|&at| self.gaps[at].offsets.end == log_end) =>
                {
                    let last = account.markers.keys().next_back();
                    let offset = last.map_or(log_end, |last| log_end.max(last.saturating_add(1)));
                    account.markers.insert(offset, need.marker);
                }
                None => account.stranded.push((need.marker.producer_id, need.marker.first_offset)),
            }
        }
        self.undecided.sort_by_key(|one| one.first_offset);
        (account.undecided, account.proven_holes) = (self.undecided, Vec::from_iter(self.proven));
    }
}
