//! Which offsets each segment may hold, and whether it may skip some.

use super::inventory::Inventory;
use super::segment::{Piece, Segment};
use crate::diagnose::{Condition, Finding};
use crate::kafka::partition::names::{FileName, Kind};

/// Corrects the base of a segment whose batches follow on from its neighbour's but not from its name.
pub fn settle_names(segments: &mut [Segment]) {
    for at in 0..segments.len() {
        let (earlier, [segment, ..]) = segments.split_at_mut(at) else { continue };
        let Some(first) = segment.pieces.first().and_then(Piece::run) else { continue };
        let reached = earlier.last().map(|previous| {
            let sure = previous.runs().filter(|run| run.batches > 1 || run.first == previous.base);
            sure.map(|run| run.next).fold(previous.base.saturating_add(1), i64::max)
        });
        let is_sure =
            first.batches > 1 || (segment.pieces.len() == 1 && reached == Some(first.first));
        let reached = reached.unwrap_or(0);
        if is_sure
            && reached <= first.first
            && (first.first < segment.base || reached > segment.base)
        {
            segment.base = if first.first < segment.base { first.first } else { reached };
            let detail = format!("It should be named {}.", FileName::live(segment.base, Kind::Log));
            segment.remarks.insert(
                0,
                Finding::of_condition(0..0, Condition::WrongSegmentName).with_detail(detail),
            );
        }
        // A name that was lowered must not put the segment before the next one's start.
        let next_base = segments.get(at + 1).map_or(i64::MAX, |next| next.base);
        if segments[at].base >= next_base {
            segments[at].base = segments[at].files.base;
            segments[at].remarks.retain(|remark| !remark.is(Condition::WrongSegmentName));
        }
    }
}

/// Marks the segments that the cleaner has been over.
///
/// Its checkpoint does not list them all. It is written late, a follower copies the gaps of its
/// leader's log, and a partition may be brought without it. The cleaner works from the log's start,
/// so a sign of it in one segment holds for all before.
pub fn mark_cleaned(
    segments: &mut [Segment],
    inventory: &Inventory,
    successor: Option<i64>,
    all: bool,
) {
    let around = &inventory.around;
    let may_be_compacted = !around.tells_of_compaction || around.is_always_compacted;
    let mut is_keyed = true;
    let mut count = 0;
    for (at, segment) in segments.iter().enumerate() {
        let next_base = segments.get(at + 1).map(|next| next.base).or(successor);
        is_keyed &= !segment.has_keyless_record;
        let is_told = all
            || around.cleaned_below.is_some_and(|below| segment.base < below)
            || inventory.cleaning_up_to.is_some_and(|base| segment.base <= base);
        let is_shown = segment.is_thinned || segment.runs().any(|run| run.has_gaps);
        // One gap can also be a range that someone cut out by hand, which leaves the indexes wrong.
        let doubts = i64::from(!may_be_compacted) + i64::from(!segment.audited.indexes_agree());
        let has_gaps = unexplained_gaps(segment, next_base) > doubts;
        let time_index_size =
            segment.files.time_index.and_then(|name| inventory.listing.get(&name.to_string()));
        let was_emptied = !around.tells_of_compaction
            && segment.size == 0
            && next_base.is_some()
            && time_index_size == Some(&0);
        if is_told || is_shown || (is_keyed && (has_gaps || was_emptied)) {
            count = at + 1;
        }
    }
    segments[..count].iter_mut().for_each(|segment| segment.is_cleaned = true);
}

/// How many gaps lie between adjacent batches, less those that come with a step back.
fn unexplained_gaps(segment: &Segment, next_base: Option<i64>) -> i64 {
    let (mut expected, mut is_adjacent, mut gaps) = (segment.base, true, 0);
    for (at, piece) in segment.pieces.iter().enumerate() {
        if let Some(run) = piece.run() {
            let is_bounded =
                segment.pieces.get(at + 1).map_or(next_base.is_some(), |next| next.run().is_some());
            gaps +=
                i64::from(run.first > expected && is_adjacent && (run.batches > 1 || is_bounded));
            gaps -= i64::from(run.first < expected);
            expected = run.next;
        }
        is_adjacent = piece.run().is_some();
    }
    gaps - i64::from(next_base.is_some_and(|base| base < expected))
}
