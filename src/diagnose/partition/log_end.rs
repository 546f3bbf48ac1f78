//! Works out where the log ended, from every file that tells.

use std::io;

use super::holes::{End, index_claim};
use super::inventory::Inventory;
use super::reading::{Entries, Opened};
use super::segment::{Content, Piece, Segment};
use super::{Directory, FileFinding, salvage};
use crate::diagnose::{Condition, Finding, Reader, Severity, Source};
use crate::kafka::decode::head::v2;
use crate::kafka::partition::index::{Aborted, last_possible_offset};
use crate::kafka::partition::names;

/// What the files beside the segments say of the log end.
pub struct Stated {
    /// The highest offset that is believed, and the file that gives it.
    highest: Option<(i64, String)>,
    /// Whether a broker wrote that as it stopped, so that the log went no further.
    is_final: bool,
    /// For the files that two others contradict.
    pub findings: Vec<FileFinding>,
}

impl Stated {
    pub fn new(inventory: &Inventory, last: Option<&Segment>) -> Self {
        let reach = |least_batches| {
            let runs =
                last.iter().flat_map(|it| it.runs()).filter(|it| it.batches >= least_batches);
            runs.map(|run| run.next).fold(last.map_or(0, |last| last.base), i64::max)
        };
        // A single batch can have a wrong offset.
        let seen = reach(2);
        let around = &inventory.around;
        let snapshot = inventory.snapshots.last().map(|name| (name.offset, name.to_string()));
        let at_stop =
            [snapshot.as_ref().map(|it| it.0), around.recovery_point, around.high_watermark];
        let is_agreed =
            |offset: &i64| at_stop.iter().filter(|&&other| other == Some(*offset)).count() > 1;
        let agreed = at_stop.into_iter().flatten().find(is_agreed);
        let agreed =
            agreed.filter(|&end| inventory.is_sealed && end >= seen && at_stop[0] <= Some(end));
        let mut stated = Self { highest: snapshot, is_final: false, findings: Vec::new() };
        for (offset, file) in [
            (around.recovery_point, names::RECOVERY_POINTS),
            (around.high_watermark, names::HIGH_WATERMARKS),
            (around.cleaned_below, names::CLEANER_OFFSETS),
            (around.log_start, names::LOG_STARTS),
            (inventory.terms.all().last().map(|term| term.start), names::LEADER_EPOCHS),
        ] {
            // A broker moves the first epoch's start with the log start.
            let first_term = inventory.terms.all().first().map(|term| term.start);
            let is_alone = file == names::LOG_STARTS && first_term < offset;
            let is_out_of_reach = last.is_some() && offset > Some(last_possible_offset(reach(1)));
            let otherwise = reach(1).max(stated.offset().unwrap_or(0));
            let end = agreed.or((is_alone || is_out_of_reach).then_some(otherwise));
            match (offset, end) {
                (Some(offset), Some(end)) if offset > end => {
                    stated.findings.push(outvoted(file, offset, end))
                }
                (Some(offset), _) if Some(offset) > stated.offset() => {
                    stated.highest = Some((offset, file.into()))
                }
                _ => {}
            }
        }
        let last_base = inventory.segments.last().map_or(0, |last| last.base);
        // A roll writes the last segment's base into these files too.
        let stopped_empty = around.stopped_cleanly == Some(true)
            && around.recovery_point == Some(last_base)
            && last.is_some_and(|last| last.size == 0);
        stated.is_final = inventory.is_sealed
            && stated.offset().is_some_and(|end| {
                end >= seen && (end > last_base || stopped_empty) && at_stop.contains(&Some(end))
            });
        stated
    }

    pub fn offset(&self) -> Option<i64> {
        self.highest.as_ref().map(|it| it.0)
    }

    pub fn final_offset(&self) -> Option<i64> {
        self.offset().filter(|_| self.is_final)
    }
}

fn outvoted(file: &str, offset: i64, end: i64) -> FileFinding {
    let detail = format!("It gives offset {offset}, but the log ends at {end}.");
    let mut finding = Finding::of_condition(0..0, Condition::WrongCheckpoint).with_detail(&detail);
    match file {
        names::LEADER_EPOCHS => {
            let finding =
                Finding::of_condition(0..0, Condition::WrongEpochCheckpoint).with_detail(detail);
            return FileFinding { file: file.into(), finding };
        }
        names::LOG_STARTS => {
            finding.severity = Severity::Error;
            finding.add_detail("The next start deletes every segment.");
        }
        // A broker lowers these to the log end.
        _ => finding.severity = Severity::Note,
    }
    FileFinding { file: format!("../{file}"), finding }
}

/// The end of the last segment.
pub fn find(
    segment: &mut Segment,
    stated: &Stated,
    inventory: &Inventory,
    directory: &dyn Directory,
    reader: &mut Reader<'_>,
) -> io::Result<End> {
    let next = segment.next_offset();
    let tail =
        segment.pieces.iter().rposition(|piece| piece.run().is_some()).map_or(0, |last| last + 1);
    let aborted = Entries::<Aborted>::open(directory, segment.files.transaction_index)?.last()?;
    let log = segment.open_log(directory)?;
    let is_open = inventory.is_open(&segment.files);
    // Asked after the indexes were read, since a broker writes to them after the segment.
    if let Some(log) = log.as_ref().filter(|_| is_open) {
        let end = segment.pieces.get(tail).map_or(segment.size, |piece| piece.bytes.start);
        let is_written_to =
            log.size()? > segment.size || salvage::starts_a_batch(log, end, reader)?;
        segment.is_written_to = is_written_to;
    }
    let mut told = stated.highest.clone().map(|(offset, file)| {
        (offset, format!("`{file}` tells that the log reached offset {offset}."))
    });
    if !segment.is_written_to {
        let limit = stated.final_offset().unwrap_or(last_possible_offset(segment.base));
        told = told.max(index_claim(segment, limit));
        let is_credible = |it: &Aborted| {
            let is_well_formed = it.version == 0
                && (0..it.marker_offset).contains(&it.first_offset)
                && it.marker_offset < limit
                && (0..=it.marker_offset + 1).contains(&it.last_stable_offset);
            // An entry with a damaged offset would be at odds with its marker.
            is_well_formed
                && (!segment.opening.is_contradicted || it.last_stable_offset > it.marker_offset)
        };
        told = told.max(aborted.filter(is_credible).map(|it| {
            (
                it.marker_offset + 1,
                format!("The segment's `.txnindex` tells of offset {}.", it.marker_offset),
            )
        }));
    }
    let (told, witness) =
        told.filter(|it| it.0 > next).map_or((next, None), |(offset, by)| (offset, Some(by)));
    let tail = &segment.pieces[tail..];
    let is_unfinished = match &log {
        Some(log) if is_open && told == next => is_unfinished(tail, next, segment.is_cleaned, log)?,
        _ => false,
    };
    let (by_headers, unread) = read_headers(tail, next, is_open);
    // In part of a header, no count vouches for the last offset.
    let is_outweighed = stated.is_final && tail.iter().any(|it| it.size() < v2::RECORDS_AT as u64);
    let offset = if is_outweighed { told } else { told.max(by_headers) }.min(i64::MAX - 1);
    if stated.is_final || is_unfinished || unread == 0 {
        return Ok(End { offset, is_unfinished, is_last: true, witness });
    }
    // So that no offset is used twice, a record is allowed for each byte that may have held one.
    let bound = by_headers.saturating_add(unread as i64).min(last_possible_offset(segment.base));
    let witness = (bound > offset)
        .then(|| "No file tells where the log ended, so the last offset is an upper bound.".into())
        .or(witness);
    Ok(End { offset: offset.max(bound), is_unfinished, is_last: true, witness })
}

/// How far the headers of damaged batches lead from `next`, and how many bytes they leave untold.
fn read_headers(tail: &[Piece], mut next: i64, is_open: bool) -> (i64, u64) {
    let mut unread = 0;
    for piece in tail {
        match piece.content {
            Content::Damaged(remains) => {
                let offsets = remains
                    .offsets
                    .filter(|&(first, end)| unread == 0 && first == next && end > next);
                next = offsets.map_or(next, |(_, end)| end);
                if offsets.is_none() || !(remains.is_one_batch || is_cut(piece)) {
                    unread += piece.size();
                }
            }
            Content::Blank if is_open => {}
            _ => unread += piece.size(),
        }
    }
    (next, unread)
}

fn is_cut(piece: &Piece) -> bool {
    piece
        .finding
        .as_ref()
        .is_some_and(|it| it.is(Condition::CutLastBatch) || it.is(Condition::OnlyACutBatch))
}

/// Whether `tail` is padding, a write that was not completed, or the one followed by the other.
fn is_unfinished(
    tail: &[Piece],
    next: i64,
    is_cleaned: bool,
    log: &Opened<'_>,
) -> io::Result<bool> {
    let begins_in_step = |piece: &Piece| {
        let offsets = piece.remains().and_then(|remains| remains.offsets);
        offsets.is_none_or(|(first, _)| first == next || (is_cleaned && first > next))
    };
    Ok(match tail {
        [Piece { content: Content::Blank, .. }] => true,
        [piece] if is_cut(piece) => begins_in_step(piece),
        [piece, Piece { content: Content::Blank, .. }] => {
            piece.remains().is_some_and(|remains| remains.ends_in_zeros) && begins_in_step(piece)
        }
        // Part of a header, whose size is not all there.
        [piece]
            if piece
                .remains()
                .is_some_and(|remains| remains.ends_in_zeros && !remains.is_one_batch) =>
        {
            let start: [u8; 8] = log.array(piece.bytes.start, piece.bytes.end)?;
            let mut rest = crate::diagnose::resync::Resync::new(log)?;
            start == next.to_be_bytes()
                && rest.data_end()? < piece.bytes.start + v2::ATTRIBUTES_AT as u64
        }
        _ => false,
    })
}
