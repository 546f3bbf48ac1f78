//! Lists what the copy lacks, and which transactions that touches.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use super::{Loss, Outcome, Report, Transaction};
use crate::diagnose::file::DROPPED;
use crate::diagnose::partition::analysis::{Analysis, Subject};
use crate::diagnose::partition::segment::{Content, Hole, HoleKind, Piece, Segment, Step};
use crate::diagnose::partition::twins;
use crate::diagnose::{Condition, Reader, Severity};
use crate::kafka::partition::summary::{Role, Summary};
use crate::kafka::partition::transactions::OpenTransactions;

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
    let unmatched = twins::unmatched(&analysis.segments, subject.directory, reader)?;
    for (at, segment) in analysis.segments.iter().enumerate() {
        report.doubts.extend(doubt_from_indexes(segment, subject, reader)?);
        for hole in segment.holes.iter().filter(|hole| hole.kind != HoleKind::Cleaned) {
            let (offsets, pieces) = (&hole.offsets, &segment.pieces[hole.pieces.clone()]);
            let markers = analysis.account.markers.range(offsets.clone()).count();
            let were_markers = pieces.len() == markers
                && pieces.iter().all(|piece| piece.remains().is_some_and(|it| it.may_be_marker));
            let has_lost_offsets = (markers as i64) < offsets.end - offsets.start
                && !(segment.is_cleaned && were_markers && hole.pieces.end < segment.pieces.len())
                && offsets.end > subject.inventory.surely_deleted_below(analysis.log_end());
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

/// In a compacted segment, an index entry can be all that is left of a batch.
fn doubt_from_indexes(
    segment: &Segment,
    subject: Subject<'_>,
    reader: &mut Reader<'_>,
) -> io::Result<Option<String>> {
    let offsets = segment.base..segment.end_offset();
    let mut entries = Vec::from_iter(
        segment.audited.offsets.refuted.iter().chain(&segment.audited.times.refuted),
    );
    entries.retain(|entry| segment.is_cleaned && offsets.contains(&entry.offset));
    segment.walk(subject.directory, reader, !entries.is_empty(), |step| {
        if let Step::Batch(batch) = step {
            // A batch moves towards the start of its file when one before it is cut out.
            let has_moved = |from: i64| {
                from > batch.position as i64 && (from ^ batch.position as i64).count_ones() > 1
            };
            entries.retain(|it| it.offset != batch.last || it.position.is_some_and(has_moved));
        }
        Ok(())
    })?;
    Ok(entries.first().map(|entry| {
        format!(
            "{}: An index does not fit the batches at offset {}. The log is compacted, so nothing \
            tells whether the index was damaged, or a batch was lost or given a wrong offset.",
            segment.log_name(),
            entry.offset
        )
    }))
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
