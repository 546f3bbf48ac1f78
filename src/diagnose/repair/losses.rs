//! Lists what the copy lacks, and which transactions that touches.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use super::{Loss, Outcome, Report, Transaction};
use crate::diagnose::file::DROPPED;
use crate::diagnose::partition::analysis::{Analysis, Subject};
use crate::diagnose::partition::segment::{Content, Hole, HoleKind, Piece, Segment};
use crate::diagnose::{Condition, Reader, Severity};
use crate::kafka::decode::Head;
use crate::kafka::decode::head::v2;
use crate::kafka::partition::summary::{Role, Summary};
use crate::kafka::partition::transactions::OpenTransactions;

/// More misplaced batches than this are not compared with those in place, and count as lost.
const MAX_COMPARED: usize = 1 << 20;
/// How many transactions are named for one loss.
const MAX_NAMED: usize = 20;

/// The bytes of a hole that are worth keeping, and the name of the file for them.
pub fn dropped(
    segment: &Segment,
    hole: &Hole,
    subject: Subject<'_>,
) -> Option<(Range<u64>, String)> {
    let pieces = &segment.pieces[hole.pieces.clone()];
    let is_padding = |piece: &Piece| {
        hole.kind == HoleKind::Unfinished && matches!(piece.content, Content::Blank)
    };
    let bytes = pieces[0].bytes.start..pieces.iter().rfind(|piece| !is_padding(piece))?.bytes.end;
    let mut name = format!("{}.{}{DROPPED}", segment.log_name(), bytes.start);
    // An earlier repair can have left one of that name.
    while subject.inventory.listing.contains_key(&name) {
        name += DROPPED;
    }
    (!bytes.is_empty()).then_some((bytes, name))
}

pub fn list(
    analysis: &Analysis,
    subject: Subject<'_>,
    reader: &mut Reader<'_>,
    report: &mut Report,
) -> io::Result<()> {
    for found in &analysis.others {
        if found.finding.is(Condition::SegmentMissing) && found.finding.severity > Severity::Note {
            let (file, offsets) = (found.file.clone(), found.finding.offsets.clone());
            report.losses.push(Loss {
                file,
                bytes: 0..0,
                offsets,
                transactions: Vec::new(),
                names_all_transactions: false,
                kept_in: None,
                has_bit_flip: false,
            });
        }
    }
    let unmatched = unmatched_batches(analysis, subject, reader)?;
    for (at, segment) in analysis.segments.iter().enumerate() {
        for hole in segment.holes.iter().filter(|hole| hole.kind != HoleKind::Cleaned) {
            let (offsets, pieces) = (&hole.offsets, &segment.pieces[hole.pieces.clone()]);
            let markers = analysis.account.markers.range(offsets.clone()).count();
            let were_markers = pieces.len() == markers
                && pieces.iter().all(|piece| piece.remains().is_some_and(|it| it.may_be_marker));
            let has_lost_offsets = (markers as i64) < offsets.end - offsets.start
                && !(segment.is_cleaned && were_markers && hole.pieces.end < segment.pieces.len())
                && offsets.end > subject.inventory.log_start();
            if has_lost_offsets || hole.pieces.clone().any(|piece| unmatched.contains(&(at, piece)))
            {
                let ends_in_batch = hole.pieces.end < segment.pieces.len()
                    || pieces
                        .last()
                        .and_then(|it| it.remains()?.offsets)
                        .is_some_and(|it| it.1 == offsets.end);
                let (bytes, kept_in) = dropped(segment, hole, subject).unzip();
                let only_producer = pieces
                    .iter()
                    .map(|piece| piece.remains().filter(|it| it.is_one_batch)?.data_producer);
                let producers = only_producer.collect::<Option<BTreeSet<_>>>().unwrap_or_default();
                let named = |producer_id| Transaction {
                    producer_id,
                    first_offset: None,
                    outcome: Outcome::Open,
                };
                report.losses.push(Loss {
                    file: segment.log_name(),
                    bytes: bytes.unwrap_or(pieces[0].bytes.start..pieces[0].bytes.start),
                    offsets: has_lost_offsets.then(|| offsets.start..=offsets.end - 1),
                    names_all_transactions: (1..=MAX_NAMED).contains(&producers.len())
                        && ends_in_batch,
                    transactions: producers.into_iter().take(MAX_NAMED).map(named).collect(),
                    kept_in,
                    has_bit_flip: pieces.iter().any(|piece| {
                        piece.finding.as_ref().is_some_and(|it| it.bit_flip.is_some())
                    }),
                });
            }
        }
    }
    Ok(())
}

/// The misplaced pieces that are more than a second copy of batches in place, by segment and piece.
fn unmatched_batches(
    analysis: &Analysis,
    subject: Subject<'_>,
    reader: &mut Reader<'_>,
) -> io::Result<BTreeSet<(usize, usize)>> {
    let (mut unmatched, mut sought) = (BTreeSet::new(), BTreeSet::new());
    // Hands `visit` the first offset and the CRC of each batch.
    let mut each_batch = |segment: &Segment, piece: &Piece, visit: &mut dyn FnMut(i64, u32)| {
        let Some(log) = segment.open_log(subject.directory)? else { return Ok(()) };
        log.mended(&segment.mends).walk(piece.bytes.clone(), reader, |batch| {
            let header: [u8; v2::RECORDS_AT] = log.array(batch.position, batch.end())?;
            visit(batch.first, Head(&header).stored_crc());
            Ok(())
        })
    };
    let pieces = || {
        let segments = analysis.segments.iter().enumerate();
        segments.flat_map(|(at, segment)| {
            segment
                .pieces
                .iter()
                .enumerate()
                .map(move |(place, piece)| (segment, piece, (at, place)))
        })
    };
    for (segment, piece, place) in pieces() {
        match piece.content {
            Content::Misplaced(run) if sought.len() + run.batches as usize > MAX_COMPARED => {
                unmatched.insert(place);
            }
            Content::Misplaced(_) => each_batch(segment, piece, &mut |first, crc| {
                sought.insert((first, crc, place));
            })?,
            _ => {}
        }
    }
    let from = |first| (first, 0, (0, 0));
    for (segment, piece, _) in pieces() {
        if piece
            .run()
            .is_some_and(|run| sought.range(from(run.first)..from(run.next)).next().is_some())
        {
            each_batch(segment, piece, &mut |first, crc| {
                let same = (first, crc, (0, 0))..=(first, crc, (usize::MAX, 0));
                sought.extract_if(same, |_| true).for_each(drop);
            })?;
        }
    }
    unmatched.extend(sought.into_iter().map(|(.., place)| place));
    Ok(unmatched)
}

/// Names the transactions of each loss while the copy's batches pass.
#[derive(Default)]
pub struct Attribution {
    /// How many of the losses have been reached.
    reached: usize,
    /// For each producer, where its open transaction is named: a loss, and a place in that.
    waiting: BTreeMap<i64, Vec<(usize, usize)>>,
    /// The latest loss of which nothing is known, and the producers that were seen since.
    latest: Option<(usize, BTreeSet<i64>)>,
}

impl Attribution {
    /// Takes the next batch, and the transactions that are open before it.
    pub fn add(&mut self, batch: &Summary, open: &OpenTransactions, losses: &mut [Loss]) {
        while let Some(loss) = losses
            .get_mut(self.reached)
            .filter(|loss| loss.offsets.as_ref().is_none_or(|it| *it.start() <= batch.last))
        {
            if loss.transactions.is_empty() && loss.offsets.is_some() {
                let named = |(&producer_id, _)| Transaction {
                    producer_id,
                    first_offset: None,
                    outcome: Outcome::Open,
                };
                loss.transactions.extend(open.iter().take(MAX_NAMED).map(named));
                self.latest = Some((self.reached, BTreeSet::new()));
            }
            for (place, transaction) in loss.transactions.iter_mut().enumerate() {
                transaction.first_offset = open.get(&transaction.producer_id).copied();
                self.waiting
                    .entry(transaction.producer_id)
                    .or_default()
                    .push((self.reached, place));
            }
            self.reached += 1;
        }
        let Role::Marker(marker) = batch.role else { return };
        let (producer_id, outcome) =
            (batch.producer_id, if marker.aborts { Outcome::Abort } else { Outcome::Commit });
        let ended =
            Transaction { producer_id, first_offset: open.get(&producer_id).copied(), outcome };
        let waiting = self.waiting.remove(&producer_id).unwrap_or_default();
        waiting.iter().for_each(|&(loss, place)| losses[loss].transactions[place] = ended);
        // A producer's first marker after a loss, with nothing to end, had its records there.
        if let Some((loss, seen)) = &mut self.latest
            && seen.len() < MAX_NAMED
            && seen.insert(producer_id)
            && waiting.is_empty()
            && ended.first_offset.is_none()
        {
            losses[*loss].transactions.push(ended);
        }
    }
}
