//! Puts what was found in a partition to the rules by which a broker loads one.

use std::io;

use super::analysis::{Analysis, Subject};
use super::reading::{Entries, Opened};
use super::segment::{Content, Piece, Segment};
use super::{Directory, Restarts, side_files};
use crate::diagnose::{Condition, Finding, FindingKind};
use crate::kafka::catalogue::{ErrorId, Quirk};
use crate::kafka::decode::head::v2;
use crate::kafka::partition::index::{Aborted, OffsetEntry};
use crate::kafka::partition::lookup::{self, Headers, Walk};
use crate::kafka::partition::recovery::{self, Recovery, Sanity};

/// A segment as it is stored, for a broker's walk over its size fields.
pub struct Stored<'a> {
    pub segment: &'a Segment,
    pub log: Opened<'a>,
}

impl Headers for Stored<'_> {
    fn size(&self) -> u64 {
        self.segment.size
    }

    fn header(&mut self, position: u64) -> io::Result<[u8; v2::RECORDS_AT]> {
        self.log.array(position, self.segment.size)
    }

    fn is_sound(&self, position: u64) -> bool {
        let pieces = &self.segment.pieces;
        let piece = pieces.get(pieces.partition_point(|piece| piece.bytes.end <= position));
        piece.is_some_and(|piece| piece.run().is_some() && piece.finding.is_none())
    }
}

pub fn predict(analysis: &Analysis, subject: Subject<'_>) -> io::Result<Option<Restarts>> {
    let Subject { directory, inventory, .. } = subject;
    let stored =
        Vec::from_iter(analysis.segments.iter().filter(|segment| segment.files.log.is_some()));
    let Some(&last) = stored.last() else { return Ok(None) };
    let describe = |segment: &&Segment| {
        Ok(recovery::Segment {
            base: segment.files.base,
            sanity: sanity(segment, directory)?,
            recovery: recovery(segment),
            may_fail_reads: !segment.pieces.iter().all(|piece| is_passed_by_replay(piece, segment))
                || !segment.remarks.is_empty()
                || segment.audited.offsets.fault.is_some(),
        })
    };
    let segments = stored.iter().map(describe).collect::<io::Result<Vec<_>>>()?;
    let (loaded, corrupt) = (inventory.loaded_snapshots(), analysis.corrupt_snapshots());
    let partition = recovery::Partition {
        segments: &segments,
        snapshots: &Vec::from_iter(
            loaded.iter().copied().filter(|offset| !corrupt.contains(offset)),
        ),
        has_snapshot_file: !loaded.is_empty(),
        has_wrong_snapshot: !analysis.account.wrong_snapshots.is_empty(),
        has_transactions: stored
            .iter()
            .any(|it| it.opening.has_transactions || it.opening.oldest_open.is_some()),
        oldest_open: analysis.account.oldest_open,
        has_malformed_file: side_files::epochs_are_malformed(inventory)
            || side_files::metadata_is_malformed(inventory),
        recovery_point: inventory.around.recovery_point.unwrap_or(0),
        log_start: inventory.log_start(),
        old_end: analysis.log_end(),
        unrecovered_end: unrecovered_end(last, directory)?,
        ends_in_damage: last
            .pieces
            .iter()
            .rfind(|piece| !piece.bytes.is_empty())
            .is_some_and(|piece| piece.remains().is_some_and(|it| !it.is_one_batch)),
    };
    if !inventory.around.malformed.is_empty() {
        return Ok(None);
    }
    let stopped_cleanly = inventory.around.stopped_cleanly;
    Ok(Some(Restarts {
        clean: partition.restart(true),
        unclean: partition.restart(false),
        stopped_cleanly,
    }))
}

/// A rebuild of producer state checks no CRC, reads only the header of a batch that is no marker,
/// and stops without an error at one that the file ends in.
fn is_passed_by_replay(piece: &Piece, segment: &Segment) -> bool {
    let is = |condition| piece.finding.as_ref().is_some_and(|finding| finding.is(condition));
    match piece.content {
        Content::Sound(run) if run.header_was_hit => false,
        Content::Sound(run) if is(Condition::WrongOffset) => {
            run.magic == 2 && !segment.opening.has_transactions
        }
        Content::Sound(_) => piece.finding.is_none(),
        Content::Damaged(remains) => {
            is(Condition::SegmentCut)
                || is(Condition::CutLastBatch)
                || remains.has_sound_v2_data_header
        }
        _ => piece.bytes.is_empty(),
    }
}

fn sanity(segment: &Segment, directory: &dyn Directory) -> io::Result<Sanity> {
    if segment
        .remarks
        .iter()
        .any(|remark| remark.kind == FindingKind::Error(ErrorId::SegmentTooLarge))
    {
        return Ok(Sanity::Throws);
    }
    if segment.files.offset_index.is_none() {
        return Ok(Sanity::Recovers);
    }
    let mut entries = Entries::<Aborted>::open(directory, segment.files.transaction_index)?;
    while let Some(entry) = entries.advance()? {
        if entry.version != 0 {
            return Ok(Sanity::Throws);
        } else if entry.marker_offset < segment.files.base {
            return Ok(Sanity::Recovers);
        }
    }
    Ok(Sanity::Passes)
}

fn recovery(segment: &Segment) -> Recovery {
    let cut_at = segment.first_refused;
    let is_kept = |position: u64| cut_at.is_none_or(|cut| position < cut);
    let is_harmless = |finding: &Finding| {
        [Condition::WrongLeaderEpoch, Condition::OffsetsMissing]
            .into_iter()
            .any(|it| finding.is(it))
            || finding.kind == FindingKind::Quirk(Quirk::UnknownMagic)
    };
    let mut findings =
        segment.pieces.iter().filter_map(|piece| piece.finding.as_deref()).chain(&segment.remarks);
    if findings.any(|finding| is_kept(finding.position) && !is_harmless(finding)) {
        return Recovery::Unsure;
    }
    let kept = segment
        .pieces
        .iter()
        .filter(|piece| is_kept(piece.bytes.start))
        .filter_map(|piece| piece.run())
        .next_back();
    Recovery::Keeps { cut_at, next_offset: kept.map_or(segment.files.base, |run| run.next) }
}

fn unrecovered_end(segment: &Segment, directory: &dyn Directory) -> io::Result<Walk<i64>> {
    let base = segment.files.base;
    let Some(log) = segment.open_log(directory)? else { return Ok(Walk::Unsure) };
    let Some(index) = segment.files.offset_index else { return Ok(Walk::Unsure) };
    let last = Entries::open(directory, Some(index))?.last()?.unwrap_or(OffsetEntry::padding(base));
    // Kafka searches the index for that entry again, and only finds it in a sound one.
    if segment.audited.offsets.fault.is_some() || segment.audited.offsets.is_padded {
        return Ok(Walk::Unsure);
    }
    lookup::next_offset(&mut Stored { segment, log }, base, last)
}
