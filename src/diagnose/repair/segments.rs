//! Writes the copy's segments, each with its indexes and producer snapshots.

use std::io::{self, Write};
use std::ops::Range;

use super::losses::{self, Attribution};
use super::side_files::{Snapshots, copy_file, copy_range, has_bytes, leader_terms, write_file};
use super::{Outcome, Output, Report, Transaction, WrittenMarker};
use crate::diagnose::partition::analysis::{Analysis, Subject};
use crate::diagnose::partition::audit::Verdict;
use crate::diagnose::partition::ledger::NewMarker;
use crate::diagnose::partition::segment::{Hole, HoleKind, Segment};
use crate::diagnose::{Condition, Reader};
use crate::kafka::partition::checkpoint::Terms;
use crate::kafka::partition::index::{Indexer, last_possible_offset};
use crate::kafka::partition::names::{FileName, Kind};
use crate::kafka::partition::summary::{Marker, Role, Summary};
use crate::kafka::partition::transactions::Transactions;
use crate::kafka::partition::write;

/// Gives the base offset of the first segment that was written.
pub fn write(
    analysis: &Analysis,
    subject: Subject<'_>,
    reader: &mut Reader<'_>,
    out: &mut dyn Output,
    progress: &(dyn Fn(u64) + Sync),
    report: &mut Report,
) -> io::Result<i64> {
    let groups = groups(&analysis.segments);
    let first = groups[0][0].base;
    report.first_offset = first;
    let is_filled = |hole: &Hole| hole.kind != HoleKind::Cleaned && !hole.offsets.is_empty();
    let account = &analysis.account;
    let follows_transactions = !account.index_faults.is_empty()
        || analysis.has_problem(Condition::WrongProducerSnapshot)
        || analysis.segments.iter().any(|it| {
            it.holes.iter().any(is_filled)
                || it.files.offset_index.is_none()
                || it.base != it.files.base
        });
    let mut writer = Writer {
        analysis,
        subject,
        terms: leader_terms(analysis, subject, first),
        transactions: follows_transactions.then(Transactions::default),
        snapshots: Snapshots::new(analysis, subject, first),
        attribution: Attribution::default(),
        leader_epoch: -1,
        report,
    };
    let mut bases = Vec::new();
    for group in &groups {
        writer.write_group(group, reader, out)?;
        progress(group.iter().map(|segment| segment.size).sum());
        bases.push(group[0].base);
    }
    let end = analysis.log_end();
    // No segment holds more than 2^31 offsets, but an empty one keeps any log end.
    if bases.last().is_some_and(|&base| end - 1 > last_possible_offset(base)) {
        for kind in [Kind::Log, Kind::OffsetIndex, Kind::TimeIndex] {
            write_file(out, FileName::live(end, kind), b"")?;
        }
        bases.push(end);
    }
    for segment in &analysis.segments {
        writer.set_aside(segment, out)?;
    }
    let Writer { snapshots, transactions, report, .. } = writer;
    snapshots.finish(transactions.as_ref(), &bases, out, report)?;
    Ok(first)
}

/// The segments that make up each new one.
///
/// One that has lost every batch joins the one before, since a look-up by time would end in a
/// segment without records. At the start of the log it is left out, and the log starts later.
fn groups(segments: &[Segment]) -> Vec<&[Segment]> {
    let is_lost = |at: usize| {
        let segment = &segments[at];
        at + 1 < segments.len()
            && segment.runs().next().is_none()
            && segment.holes.iter().any(|hole| hole.kind == HoleKind::Lost)
    };
    let mut starts: Vec<usize> = Vec::new();
    for (at, segment) in segments.iter().enumerate() {
        let has_room = starts.last().is_none_or(|&start| {
            segment.end_offset() <= last_possible_offset(segments[start].base)
        });
        if !is_lost(at) || !has_room {
            starts.push(at);
        }
    }
    let ends = starts.iter().skip(1).copied().chain([segments.len()]);
    starts.iter().zip(ends).map(|(&start, end)| &segments[start..end]).collect()
}

struct Writer<'a> {
    analysis: &'a Analysis,
    subject: Subject<'a>,
    terms: Terms,
    /// There if the `.txnindex` files and the snapshots are made to fit the copy, and not copied.
    transactions: Option<Transactions>,
    snapshots: Snapshots<'a>,
    attribution: Attribution,
    /// That of the latest batch.
    leader_epoch: i32,
    report: &'a mut Report,
}

/// A segment that is being written.
struct Draft {
    base: i64,
    size: u64,
    indexer: Indexer,
    aborted: Vec<u8>,
}

impl Writer<'_> {
    fn write_group(
        &mut self,
        group: &[Segment],
        reader: &mut Reader<'_>,
        out: &mut dyn Output,
    ) -> io::Result<()> {
        let (first, directory) = (&group[0], self.subject.directory);
        let (files, audited, base) = (&first.files, &first.audited, first.base);
        let is_in_place = |hole: &Hole| hole.kind == HoleKind::Cleaned;
        let keeps_positions =
            group.len() == 1 && base == files.base && first.holes.iter().all(is_in_place);
        let is_sound = |verdict: &Verdict| {
            verdict.fault.is_none() && verdict.claim.is_none() && !verdict.is_padded
        };
        let is_closed = !self.subject.inventory.is_open(files);
        let kept = files.offset_index.zip(files.time_index).filter(|_| {
            keeps_positions && is_closed && is_sound(&audited.offsets) && is_sound(&audited.times)
        });
        let reads_batches =
            kept.is_none() || (self.transactions.is_some() && first.opening.has_transactions);
        let mut draft = Draft { base, size: 0, indexer: Indexer::new(base), aborted: Vec::new() };
        let name = |kind| FileName::live(base, kind);
        // Retention goes by this time where a segment has no timestamps.
        let modified = directory.modified(&first.log_name());
        out.create(&name(Kind::Log).to_string(), modified, &mut |file| {
            group.iter().try_for_each(|segment| {
                self.append(segment, reads_batches, &mut draft, reader, file)
            })
        })?;
        if let Some((offsets, times)) = kept {
            copy_file(directory, offsets, out, name(Kind::OffsetIndex))?;
            copy_file(directory, times, out, name(Kind::TimeIndex))?;
        } else {
            let (offsets, times) = draft.indexer.finish();
            self.write_index(out, name(Kind::OffsetIndex), files.offset_index, &offsets)?;
            self.write_index(out, name(Kind::TimeIndex), files.time_index, &times)?;
        }
        match files.transaction_index {
            Some(index) if self.transactions.is_none() => {
                copy_file(directory, index, out, name(Kind::TransactionIndex))
            }
            None if draft.aborted.is_empty() => Ok(()),
            old => self.write_index(out, name(Kind::TransactionIndex), old, &draft.aborted),
        }
    }

    fn write_index(
        &mut self,
        out: &mut dyn Output,
        name: FileName,
        old: Option<FileName>,
        bytes: &[u8],
    ) -> io::Result<()> {
        if !has_bytes(self.subject, old, bytes)? {
            self.report.rebuilt.push(name.to_string());
        }
        write_file(out, name, bytes)
    }

    fn append(
        &mut self,
        segment: &Segment,
        reads_batches: bool,
        draft: &mut Draft,
        reader: &mut Reader<'_>,
        file: &mut dyn Write,
    ) -> io::Result<()> {
        let log = segment.open_log(self.subject.directory)?;
        let mut holes = segment.holes.iter().peekable();
        for (at, piece) in segment.pieces.iter().enumerate() {
            if let Some(hole) = holes.next_if(|hole| hole.pieces.start == at) {
                if hole.kind != HoleKind::Cleaned {
                    self.fill(hole.offsets.clone(), draft, file)?;
                }
            } else if let (Some(log), Some(_)) = (&log, piece.run()) {
                let log = log.mended(&segment.mends);
                if reads_batches {
                    log.walk(piece.bytes.clone(), reader, |batch| self.take(batch, draft))?;
                }
                copy_range(&log, piece.bytes.clone(), file)?;
            }
        }
        Ok(())
    }

    /// Takes note of the next batch of the copy.
    #[inline]
    fn take(&mut self, batch: &Summary, draft: &mut Draft) -> io::Result<()> {
        draft.indexer.add(draft.size, batch);
        draft.size += batch.size;
        self.leader_epoch = batch.leader_epoch;
        if let Some(transactions) = &mut self.transactions {
            self.snapshots.reach(batch.first, transactions);
            self.attribution.add(batch, transactions.open(), &mut self.report.losses);
            transactions.add(batch).inspect(|aborted| aborted.append_to(&mut draft.aborted));
            if self.analysis.account.left_over.contains(&batch.last) {
                transactions.forget(batch.producer_id);
            }
        }
        Ok(())
    }

    /// Writes the markers that lost offsets held, and empty batches over the others.
    fn fill(
        &mut self,
        offsets: Range<i64>,
        draft: &mut Draft,
        file: &mut dyn Write,
    ) -> io::Result<()> {
        let end = offsets.end.min(last_possible_offset(draft.base) + 1).max(offsets.start);
        let mut next = offsets.start;
        for (&offset, marker) in self.analysis.account.markers.range(next..end) {
            if marker.producer_epoch < 0 {
                // No batch is left of its transaction, so there is nothing to end.
                let marker = self.new_batch(offset..offset + 1, Some(marker));
                let open = self.transactions.as_ref().map(Transactions::open);
                open.inspect(|open| self.attribution.add(&marker, open, &mut self.report.losses));
                continue;
            }
            self.write_new(next..offset, None, draft, file)?;
            self.write_new(offset..offset + 1, Some(marker), draft, file)?;
            let outcome = if marker.aborts { Outcome::Abort } else { Outcome::Commit };
            let transaction = Transaction {
                producer_id: marker.producer_id,
                first_offset: Some(marker.first_offset),
                outcome,
            };
            self.report.markers.push(WrittenMarker {
                offset,
                transaction,
                was_decided: marker.was_decided,
            });
            next = offset + 1;
        }
        self.write_new(next..end, None, draft, file)
    }

    fn write_new(
        &mut self,
        offsets: Range<i64>,
        marker: Option<&NewMarker>,
        draft: &mut Draft,
        file: &mut dyn Write,
    ) -> io::Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        let batch = self.new_batch(offsets, marker);
        let bytes = write::encode(&batch);
        file.write_all(&bytes)?;
        self.take(&Summary { size: bytes.len() as u64, ..batch }, draft)
    }

    fn new_batch(&self, offsets: Range<i64>, marker: Option<&NewMarker>) -> Summary {
        let last = offsets.end - 1;
        let role = |it: &NewMarker| {
            Role::Marker(Marker { aborts: it.aborts, coordinator_epoch: it.coordinator_epoch })
        };
        Summary {
            position: 0,
            size: 0,
            first: offsets.start,
            last,
            // A time that no earlier record has reached would change look-ups by time.
            max_timestamp: marker.map_or(-1, |it| it.timestamp),
            leader_epoch: self.terms.at(last).0.unwrap_or(self.leader_epoch),
            producer_id: marker.map_or(-1, |it| it.producer_id),
            producer_epoch: marker.map_or(-1, |it| it.producer_epoch),
            role: marker.map_or(Role::Outside, role),
        }
    }

    fn set_aside(&mut self, segment: &Segment, out: &mut dyn Output) -> io::Result<()> {
        for (bytes, name) in
            segment.holes.iter().filter_map(|hole| losses::dropped(segment, hole, self.subject))
        {
            let Some(log) = segment.open_log(self.subject.directory)? else { break };
            out.create(&name, None, &mut |file| copy_range(&log, bytes.clone(), file))?;
            self.report.set_aside.push(name);
        }
        Ok(())
    }
}
