//! Finds the offsets that a segment has lost, between its batches and after the last.

use std::ops::Range;

use super::audit::Verdict;
use super::inventory::Inventory;
use super::segment::{Content, Hole, HoleKind, Piece, Segment};
use crate::diagnose::condition::RESTORE;
use crate::diagnose::scan::is_behind_a_right_crc;
use crate::diagnose::{Condition, Finding};
use crate::kafka::partition::names::{FileName, Kind};

/// What comes after a segment's last sound batch.
pub struct End {
    pub offset: i64,
    /// Whether that is only what an open segment ends in.
    pub is_unfinished: bool,
    /// Whether it is the log end.
    pub is_last: bool,
    /// What tells that the offsets went that far, in a sentence.
    pub witness: Option<String>,
}

/// The end of a segment that another follows.
pub fn closed_end(segment: &mut Segment, next_base: i64, inventory: &Inventory) -> End {
    let next = segment.next_offset();
    // The cleaner stops at the start of a segment, and can leave a gap only before that.
    let start = if segment.is_cleaned { inventory.around.cleaned_below } else { Some(next) };
    let start = start.unwrap_or(next_base);
    let snapshot = FileName::live(start, Kind::ProducerSnapshot);
    let has_rolled = (next.max(segment.base + 1)..next_base).contains(&start)
        && inventory.snapshots.binary_search(&snapshot).is_ok();
    let gone = has_rolled.then(|| {
        format!("`{snapshot}` suggests that a whole segment began at {start}, and is gone.")
    });
    let witness = index_claim(segment, next_base).map(|claim| claim.1).or(gone);
    End { offset: next_base, is_unfinished: false, is_last: false, witness }
}

/// One past the last offset that the indexes tell of, beyond the sound batches. An index that
/// tells of one at or past `limit` is at fault.
pub fn index_claim(segment: &mut Segment, limit: i64) -> Option<(i64, String)> {
    let claim = |verdict: &mut Verdict, condition, ending| {
        let (offset, bytes) = verdict.claim.clone().filter(|_| verdict.fault.is_none())?;
        if offset >= limit {
            let detail = format!("It tells of offset {offset}, which lies past the segment's end.");
            verdict.fault =
                Some(Finding::of_condition(bytes, condition).with_detail(detail).into());
            return None;
        }
        Some((offset + 1, format!("The segment's `{ending}` tells of offset {offset}.")))
    };
    let by_offset = claim(&mut segment.audited.offsets, Condition::WrongOffsetIndex, ".index");
    by_offset.max(claim(&mut segment.audited.times, Condition::WrongTimeIndex, ".timeindex"))
}

/// Makes the segment's holes, and gives each a finding that names its offsets.
pub fn find(segment: &mut Segment, inventory: &Inventory, is_first: bool, end: End) {
    let may_be_compacted = !inventory.around.tells_of_compaction
        && !segment.has_keyless_record
        && !segment.is_cleaned
        && !end.is_last
        && segment.audited.offsets.claim.is_none();
    make_holes(segment, inventory, is_first, end);
    let findings = segment.pieces.iter_mut().filter_map(|piece| piece.finding.as_mut());
    for gap in findings.filter(|it| it.is(Condition::OffsetsMissing) && may_be_compacted) {
        gap.add_detail("No checkpoint tells if the topic is compacted. If so, give `--compacted`.");
    }
}

fn make_holes(segment: &mut Segment, inventory: &Inventory, is_first: bool, end: End) {
    let (mut next, mut start) = (segment.base, 0);
    for mut piece in std::mem::take(&mut segment.pieces) {
        let Some(run) = piece.run() else {
            segment.pieces.push(piece);
            continue;
        };
        // Nothing tells where a partition began that was brought without its log directory.
        let may_begin_later =
            is_first && piece.bytes.start == 0 && inventory.around.stopped_cleanly.is_none();
        let has_bytes = start < segment.pieces.len();
        if has_bytes || (next < run.first && !may_begin_later) {
            let may_skip = !has_bytes && (segment.is_cleaned || run.first <= inventory.log_start());
            let kind = if may_skip { HoleKind::Cleaned } else { HoleKind::Lost };
            add(segment, start, piece.bytes.start, next..run.first, kind);
        }
        if let Some(finding) = &mut piece.finding {
            finding.offsets = Some(run.first..=run.next - 1);
        }
        segment.pieces.push(piece);
        (next, start) = (run.next, segment.pieces.len());
    }
    let (has_bytes, offsets) = (start < segment.pieces.len(), next..end.offset.max(next));
    let kind = match () {
        _ if end.is_unfinished => HoleKind::Unfinished,
        _ if has_bytes || (end.is_last && segment.files.has_only_indexes()) => HoleKind::Lost,
        _ if offsets.is_empty() || (!end.is_last && offsets.end <= inventory.log_start()) => return,
        _ if segment.is_cleaned && end.witness.is_none() && segment.files.log.is_some() => {
            HoleKind::Cleaned
        }
        _ => HoleKind::Lost,
    };
    add(segment, start, segment.size, offsets, kind);
    let last = segment.pieces.iter_mut().rev().find_map(|piece| piece.finding.as_mut());
    if let (Some(finding), Some(witness), HoleKind::Lost) = (last, end.witness, kind) {
        finding.add_detail(witness);
    }
}

/// Makes a hole of the pieces from `start` on, or of a new blank one at `position`.
fn add(segment: &mut Segment, start: usize, position: u64, offsets: Range<i64>, kind: HoleKind) {
    if start == segment.pieces.len() {
        segment.pieces.push(Piece::new(position..position, Content::Blank));
    }
    segment.holes.push(Hole { offsets, pieces: start..segment.pieces.len(), kind });
    if kind == HoleKind::Lost {
        report_lost(segment, segment.holes.len() - 1);
    }
}

/// Has the findings of a hole say that it is lost.
pub fn report_lost(segment: &mut Segment, hole: usize) {
    let hole = &mut segment.holes[hole];
    hole.kind = HoleKind::Lost;
    let missing = if segment.files.log.is_some() {
        Condition::OffsetsMissing
    } else {
        Condition::SegmentMissing
    };
    for piece in &mut segment.pieces[hole.pieces.clone()] {
        let bytes = piece.bytes.clone();
        let finding = piece
            .finding
            .get_or_insert_with(|| Finding::of_condition(bytes.clone(), missing).into());
        if finding.is(Condition::CutLastBatch) || finding.is(Condition::OnlyACutBatch) {
            **finding = Finding::of_condition(bytes, Condition::SegmentCut);
        } else if finding.is(Condition::ZeroTail) {
            **finding = Finding::of_condition(bytes, Condition::SegmentZeroed);
        } else if finding.error.is_some_and(|error| !is_behind_a_right_crc(&error)) {
            finding.remedy = RESTORE;
        }
        finding.offsets =
            (!hole.offsets.is_empty()).then(|| hole.offsets.start..=hole.offsets.end - 1);
        finding.held_marker = matches!(piece.content, Content::Damaged(it) if it.was_marker());
    }
}
