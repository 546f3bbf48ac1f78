//! Finds an offset past the last damage from which a consumer really gets every later record.
//!
//! A broker starts each fetch at an index entry and walks over the size fields from there, so the
//! first sound batch after the damage is often out of its reach.

use std::io;

use super::analysis::{Analysis, Subject};
use super::reading::Entries;
use super::restart::Stored;
use super::segment::{Piece, Segment};
use super::{FileFinding, Restarts};
use crate::diagnose::{Condition, Finding, FindingKind, Severity};
use crate::kafka::catalogue::Quirk;
use crate::kafka::partition::index::OffsetEntry;
use crate::kafka::partition::lookup::{self, Walk};
use crate::kafka::partition::names::{FileName, Kind};

/// Whether a consumer could stop, skip or get wrong records at this finding.
fn is_obstacle(found: &FileFinding) -> bool {
    let kind = FileName::parse(&found.file).map(|name| name.kind);
    found.finding.severity > Severity::Note
        && !found.finding.is(Condition::WrongLeaderEpoch)
        && matches!(kind, Some(Kind::Log | Kind::OffsetIndex | Kind::TransactionIndex))
}

/// Gives the last findings in the log their `seek_to`. From an earlier one, a consumer would only
/// run into these.
pub fn advise(
    findings: &mut [FileFinding],
    analysis: &Analysis,
    restart: Option<&Restarts>,
    subject: Subject<'_>,
) -> io::Result<()> {
    let base_of = |found: &FileFinding| FileName::parse(&found.file).map(|name| name.offset);
    let Some(base) = findings.iter().filter(|found| is_obstacle(found)).filter_map(base_of).max()
    else {
        return Ok(());
    };
    let Some(at) = analysis.segments.iter().position(|segment| segment.files.base == base) else {
        return Ok(());
    };
    let (segment, log_name) = (&analysis.segments[at], analysis.segments[at].log_name());
    let here = Vec::from_iter(
        findings.iter_mut().filter(|found| is_obstacle(found) && base_of(found) == Some(base)),
    );
    let (mut in_log, in_indexes): (Vec<_>, Vec<_>) =
        here.into_iter().partition(|found| found.file == log_name);
    let Some(last) = in_log.iter().map(|found| &found.finding).max_by_key(|finding| finding.end())
    else {
        return Ok(());
    };
    let clean = restart.filter(|_| subject.inventory.is_sealed).map(|restart| &restart.clean);
    let is_cut = clean.is_some_and(|clean| clean.cut_segments.iter().any(|cut| cut.0 == base));
    let within = match in_indexes.is_empty() && !is_cut && segment.base == base {
        true => within_segment(segment, last, subject)?,
        false => None,
    };
    let next_base = analysis.segments.get(at + 1).map(|next| next.base).or(analysis.successor);
    let Some(target) = within.or(next_base) else { return Ok(()) };
    let comes_up = subject.inventory.around.malformed.is_empty()
        && clean.is_none_or(|clean| {
            clean.fails == Some(false) && clean.log_end == Some(analysis.log_end())
        });
    // A consumer of committed records waits at a transaction that is open.
    let waits = analysis.account.oldest_open.is_some_and(|first| first < target);
    let has_wrong_snapshot = !analysis.account.wrong_snapshots.is_empty();
    // A recovery replays the log, and finds a transaction open whose marker is lost.
    let account = &analysis.account;
    let may_recover =
        clean.is_some_and(|it| !it.cut_segments.is_empty() || !account.index_faults.is_empty());
    let waits =
        waits || (may_recover && !(account.markers.is_empty() && account.undecided.is_empty()));
    if !comes_up || waits || has_wrong_snapshot || target < subject.inventory.log_start() {
        return Ok(());
    }
    let mut reach = last.position;
    for found in in_log.iter_mut().rev() {
        if found.finding.end() >= reach {
            (reach, found.finding.seek_to) = (reach.min(found.finding.position), Some(target));
        }
    }
    Ok(())
}

/// The first offset after `last` whose fetch arrives at a sound batch of the same segment.
fn within_segment(
    segment: &Segment,
    last: &Finding,
    subject: Subject<'_>,
) -> io::Result<Option<i64>> {
    let position = last.end();
    let next =
        segment.pieces.iter().find(|piece| piece.run().is_some() && piece.bytes.end > position);
    let (Some(next), Some(log)) = (next, segment.open_log(subject.directory)?) else {
        return Ok(None);
    };
    let first = match last.kind {
        _ if next.bytes.start == position => next.run().map(|run| run.first),
        FindingKind::Quirk(Quirk::UnknownMagic) => {
            last.offsets.as_ref().map(|offsets| offsets.end().saturating_add(1))
        }
        _ => None,
    };
    let mut entries = Entries::<OffsetEntry>::open(subject.directory, segment.files.offset_index)?;
    let mut floor = OffsetEntry::padding(segment.base);
    let is_entry = |entry: &OffsetEntry| {
        *entry != OffsetEntry::padding(segment.base) && entry.offset < segment.next_offset()
    };
    while let Some(entry) =
        entries.next.filter(|entry| is_entry(entry) && entry.position < position as i64)
    {
        // An entry for several batches can name an offset past the damage, and still lead into it.
        floor = entry;
        entries.advance()?;
    }
    let later = entries.next.filter(is_entry);
    // A running broker knows where its last segment ends, and is misled if bytes were taken out.
    let is_in_place = |piece: &Piece| {
        piece.bytes.start > position
            || piece.run().is_some()
            || piece.remains().is_some_and(|it| it.is_one_batch)
    };
    if subject.inventory.is_open(&segment.files) && !segment.pieces.iter().all(is_in_place) {
        return Ok(later.map(|entry| entry.offset));
    }
    if let Some(first) = first.filter(|&first| floor.offset <= first) {
        let from = later.filter(|entry| entry.offset <= first).unwrap_or(floor).position as u64;
        if lookup::search(&mut Stored { segment, log }, from, first)? == Walk::Gives(Some(position))
        {
            return Ok(Some(first));
        }
    }
    Ok(later.map(|entry| entry.offset))
}
