//! Reads one segment through, with its indexes, and boils it down to pieces.

use std::io;

use super::Directory;
use super::allowance::Allowance;
use super::audit::Audit;
use super::inventory::{Inventory, SegmentFiles};
use super::opening::TransactionAudit;
use super::reading::Opened;
use super::salvage;
use super::segment::{Content, Piece, Remains, Run, Segment};
use crate::diagnose::file::{MAX_FINDINGS, rest_of_file};
use crate::diagnose::scan::is_behind_a_right_crc;
use crate::diagnose::{Condition, Event, Finding, FindingKind, Reader, Source};
use crate::kafka::catalogue::{Codec, ErrorId, Quirk};
use crate::kafka::decode::Batch;
use crate::kafka::decode::frame::MAGIC_AT;
use crate::kafka::partition::names::Kind;
use crate::kafka::partition::summary::{Role, Summary};

/// Past this many pieces, runs that only the cleaner can have parted are joined.
const MAX_SEPARATE_RUNS: usize = 32;

/// Surveys the segment at `place` in the inventory.
pub fn survey(
    directory: &dyn Directory,
    inventory: &Inventory,
    place: usize,
    mend_bits: bool,
    allowance: &Allowance,
    reader: &mut Reader<'_>,
) -> io::Result<Segment> {
    let files = inventory.segments[place];
    let mut attempt = || {
        let log = Opened::new(directory, files.name(Kind::Log))?;
        let mut surveyor = Surveyor::new(directory, inventory, place, files, allowance)?;
        surveyor.read(&log, reader)?;
        let mut segment = surveyor.finish(inventory)?;
        if inventory.is_open(&files) {
            leave_out_later_writes(&mut segment, &log, reader)?;
        }
        salvage::salvage(&mut segment, &log, mend_bits, reader)?;
        Ok(segment)
    };
    // A broker trims a preallocated segment when it closes it.
    attempt().or_else(|error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof => attempt(),
        _ => Err(error),
    })
}

struct Surveyor<'a> {
    segment: Segment,
    /// The run that is still growing, and where it starts.
    run: Option<(u64, Run)>,
    /// Where the latest batch ends.
    run_end: u64,
    audit: Audit<'a>,
    transactions: TransactionAudit<'a>,
    findings: usize,
    /// The finding for all that is not looked at.
    rest: Option<Finding>,
}

impl<'a> Surveyor<'a> {
    fn new(
        directory: &'a dyn Directory,
        inventory: &'a Inventory,
        place: usize,
        files: SegmentFiles,
        allowance: &Allowance,
    ) -> io::Result<Self> {
        Ok(Self {
            segment: Segment {
                files,
                base: files.base,
                allowance: allowance.sibling(),
                ..Segment::default()
            },
            run: None,
            run_end: 0,
            audit: Audit::new(directory, inventory, &files, allowance)?,
            transactions: TransactionAudit::new(directory, inventory, place)?,
            findings: 0,
            rest: None,
        })
    }

    fn read(&mut self, log: &Opened<'_>, reader: &mut Reader<'_>) -> io::Result<()> {
        self.segment.size = log.size()?;
        let result = reader.scan(log, &mut |event| match event {
            Event::Batch(batch) => self.add_batch(batch),
            Event::Finding(finding) => self.add_finding(finding),
        });
        if self.rest.is_none() { result } else { Ok(()) }
    }

    #[inline(always)]
    fn add_batch(&mut self, batch: &Batch<'_>) -> io::Result<()> {
        let mut summary = Summary::of(batch);
        self.segment.read.count(batch);
        let span = summary.next().wrapping_sub(summary.first);
        if (span != batch.records().len() as i64 || span == 0)
            && !self.add_odd_span(batch, &mut summary)?
        {
            return Ok(());
        }
        match &mut self.run {
            Some((_, run)) if run.next == summary.first && run.first < summary.next() => {
                run.next = summary.next();
                run.batches += 1;
            }
            _ => self.start_run(batch, &summary)?,
        }
        self.run_end = summary.end();
        if summary.role != Role::Outside {
            self.transactions.add(&summary)?;
        }
        self.audit.add(&summary)
    }

    /// Takes note of a batch with more or fewer offsets than records. Tells whether it has a place.
    #[inline(never)]
    fn add_odd_span(&mut self, batch: &Batch<'_>, summary: &mut Summary) -> io::Result<bool> {
        let header = &batch.header;
        if header.magic == 0
            && let Some(last) = batch.records().last().filter(|last| last.offset != summary.last)
        {
            // The messages in a v0 wrapper have their own offsets, under its CRC.
            let finding =
                salvage::wrong_offset(summary.position..summary.end(), summary.last, last.offset);
            self.segment.mends.set(summary.position, &last.offset.to_be_bytes());
            self.remember(Finding { offsets: Some(summary.first..=last.offset), ..finding })?;
            summary.last = last.offset;
        }
        let (span, records) =
            (summary.next().wrapping_sub(summary.first), batch.records().len() as i64);
        if span <= 0 {
            let finding =
                Finding::of_quirk(summary.position..summary.end(), Quirk::WrongLastOffset);
            return self.add_damage(finding).map(|()| false);
        }
        // An empty batch of no producer can also be what `repair` put in the place of lost ones.
        self.segment.is_thinned |= records < span && (records > 0 || header.producer_id >= 0);
        Ok(true)
    }

    #[inline(never)]
    fn start_run(&mut self, batch: &Batch<'_>, summary: &Summary) -> io::Result<()> {
        let before = self.segment.pieces.len();
        self.end_run();
        if self.segment.pieces.len() > before.max(MAX_SEPARATE_RUNS + 2) {
            self.charge(&Finding::of_quirk(
                summary.position..summary.end(),
                Quirk::BatchOutOfOrder,
            ))?;
        }
        let first = batch.records().next().filter(|_| !batch.header.is_control());
        self.segment.has_keyless_record |= first.is_some_and(|record| record.key.is_none());
        let is_plain = batch.header.codec == Codec::None;
        // A v0 wrapper is as sure of its offsets as two batches that agree.
        let batches = if batch.header.magic == 0 && !is_plain { 2 } else { 1 };
        self.run =
            Some((summary.position, Run { batches, ..Run::of(summary, batch.header.magic) }));
        Ok(())
    }

    fn end_run(&mut self) {
        let Some((start, run)) = self.run.take() else { return };
        let pieces = &mut self.segment.pieces;
        pieces.push(Piece::new(start..self.run_end, Content::Sound(run)));
        // A damaged offset makes a step back beside it, so four runs that rise have two sound ones.
        let count = pieces.len();
        if count > MAX_SEPARATE_RUNS
            && let [Some(before), Some(one), Some(other)] =
                [4, 3, 2].map(|back| pieces[count - back].run())
            && [0, before.next, one.first, one.next, other.first, other.next, run.first].is_sorted()
        {
            let joined = Run {
                next: other.next,
                batches: one.batches + other.batches,
                has_gaps: true,
                ..one
            };
            let end = pieces.remove(count - 2).bytes.end;
            pieces[count - 3] =
                Piece::new(pieces[count - 3].bytes.start..end, Content::Sound(joined));
        }
    }

    #[cold]
    fn add_finding(&mut self, finding: Finding) -> io::Result<()> {
        let is_about_run = self.run.is_some() && finding.end() == self.run_end;
        let was_mended =
            self.segment.remarks.last().is_some_and(|last| last.position == finding.position);
        match finding.kind {
            FindingKind::Condition(Condition::EmptyFile) => Ok(()),
            FindingKind::Error(ErrorId::SegmentTooLarge) => self.remember(finding),
            // Offsets are judged once all of them are known.
            FindingKind::Quirk(Quirk::BatchOutOfOrder | Quirk::NegativeOffset) => Ok(()),
            FindingKind::Quirk(Quirk::WrongLastOffset) if was_mended => Ok(()),
            FindingKind::Quirk(_) if !is_about_run => Ok(()),
            FindingKind::Quirk(quirk) => {
                if quirk == Quirk::UnknownMagic && self.run.is_some_and(|(_, run)| run.magic >= 0) {
                    self.segment.mends.set(finding.position + MAGIC_AT as u64, &[2]);
                }
                self.remember(finding)
            }
            _ => {
                if !finding.error.as_ref().is_some_and(is_behind_a_right_crc) {
                    self.segment.first_refused.get_or_insert(finding.position);
                }
                self.add_damage(finding)
            }
        }
    }

    fn remember(&mut self, finding: Finding) -> io::Result<()> {
        self.charge(&finding)?;
        self.segment.remarks.push(finding);
        Ok(())
    }

    fn add_damage(&mut self, finding: Finding) -> io::Result<()> {
        self.charge(&finding)?;
        self.push_damage(finding);
        Ok(())
    }

    fn push_damage(&mut self, finding: Finding) {
        self.end_run();
        let content = match finding.is(Condition::ZeroTail) {
            true => Content::Blank,
            false => Content::Damaged(Remains::default()),
        };
        let bytes = finding.position..finding.end();
        self.segment.pieces.push(Piece { bytes, content, finding: Some(Box::new(finding)) });
    }

    /// Ends the scan, by failing, if there is no use or no room for more findings.
    fn charge(&mut self, finding: &Finding) -> io::Result<()> {
        self.findings += 1;
        let is_too_many = self.findings > MAX_FINDINGS || !self.segment.allowance.take();
        self.rest = rest_of_file(finding, self.segment.size.max(finding.end()), is_too_many);
        if self.rest.is_some() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    fn finish(mut self, inventory: &Inventory) -> io::Result<Segment> {
        self.end_run();
        if let Some(mut rest) = self.rest.take() {
            let start = self.segment.pieces.last().map_or(0, |last| last.bytes.end);
            (rest.position, rest.size) = (start, rest.end().saturating_sub(start));
            self.push_damage(rest);
        }
        let mut segment = self.segment;
        segment.size = segment.pieces.last().map_or(0, |last| last.bytes.end);
        (segment.read.files, segment.read.bytes) = (1, segment.size);
        segment.opening = self.transactions.finish()?;
        segment.audited = self.audit.finish(inventory, &segment)?;
        Ok(segment)
    }
}

/// A running broker can fill in what was zeros, or half a batch, when the scan passed.
fn leave_out_later_writes(
    segment: &mut Segment,
    log: &Opened<'_>,
    reader: &mut Reader<'_>,
) -> io::Result<()> {
    let is_unread = |piece: &Piece| {
        let finding = piece.finding.as_deref();
        finding.is_some_and(|it| !matches!(it.kind, FindingKind::Quirk(_)))
    };
    let Some(at) = segment.pieces.iter().position(is_unread) else { return Ok(()) };
    let start = segment.pieces[at].bytes.start;
    if salvage::starts_a_batch(log, start, reader)? {
        segment.pieces.truncate(at);
        segment.remarks.retain(|remark| remark.position < start);
        (segment.size, segment.first_refused) = (start, None);
        segment.audited.is_outdated = true;
    }
    Ok(())
}
