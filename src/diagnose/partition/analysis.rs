//! Sets surveyed segments against each other and against the partition's other files.

use std::collections::BTreeSet;
use std::io;

use super::audit::Audit;
use super::inventory::Inventory;
use super::ledger::{self, Account, Decide};
use super::log_end::{self, Stated};
use super::placement::{self, Room};
use super::segment::{HoleKind, Segment, Step};
use super::{Directory, FileFinding, bounds, epochs, holes, side_files, twins};
use crate::diagnose::{Condition, Finding, Reader, Severity};
use crate::kafka::partition::checkpoint::Terms;
use crate::kafka::partition::index::last_possible_offset;
use crate::kafka::partition::names::Kind;

/// A partition, and what the user has said of it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub directory: &'a dyn Directory,
    pub inventory: &'a Inventory,
    pub is_compacted: bool,
    pub decide: Decide<'a>,
}

/// The truth about segments that follow each other: as a rule, all of a partition's.
pub struct Analysis {
    /// With those that have only indexes.
    pub segments: Vec<Segment>,
    /// The base of the next segment, if that was not read.
    pub successor: Option<i64>,
    pub is_whole: bool,
    pub account: Account,
    /// The leaders' terms that the batches show.
    pub terms: Terms,
    /// The findings in the files that belong to no segment.
    pub others: Vec<FileFinding>,
}

impl Analysis {
    /// `segments` are those of the inventory from `place` on.
    pub fn new(
        subject: Subject<'_>,
        place: usize,
        mut segments: Vec<Segment>,
        reader: &mut Reader<'_>,
    ) -> io::Result<Self> {
        let Subject { directory, inventory, .. } = subject;
        let successor = inventory.segments.get(place + segments.len()).map(|next| next.base);
        bounds::settle_names(&mut segments);
        twins::mark_copies(&mut segments, inventory, directory, reader)?;
        bounds::mark_cleaned(&mut segments, inventory, successor, subject.is_compacted);
        let stated = Stated::new(inventory, segments.last());
        for at in 0..segments.len() {
            let (next_base, segment) =
                (segments.get(at + 1).map(|next| next.base).or(successor), &mut segments[at]);
            let high = next_base.unwrap_or(i64::MAX).min(last_possible_offset(segment.base) + 1);
            let room = Room {
                offsets: segment.base..high,
                end: next_base.or(stated.final_offset()),
                reached: stated.offset(),
            };
            placement::place(segment, &room, directory, reader)?;
        }
        let mut segments = with_orphans(segments, inventory, place == 0, successor);
        for at in 0..segments.len() {
            let (next_base, segment) =
                (segments.get(at + 1).map(|next| next.base).or(successor), &mut segments[at]);
            audit_again(segment, subject, reader)?;
            let end = match next_base {
                Some(next_base) => holes::closed_end(segment, next_base, inventory),
                None => log_end::find(segment, &stated, inventory, directory, reader)?,
            };
            holes::find(segment, inventory, place + at == 0, end);
        }
        let is_whole = place == 0 && successor.is_none();
        let (terms, mismatch) = epochs::settle(&mut segments, inventory);
        let account = match settled_at_first_sight(&segments) {
            Some(account) => account,
            None => ledger::follow(
                &segments,
                successor.is_none(),
                inventory,
                directory,
                reader,
                subject.decide,
            )?,
        };
        account
            .proven_holes
            .iter()
            .for_each(|&(at, hole)| holes::report_lost(&mut segments[at], hole));
        let last_hole = segments.last_mut().and_then(|last| last.holes.last_mut());
        if let Some((hole, marker)) = last_hole.zip(account.markers.keys().next_back()) {
            hole.offsets.end = hole.offsets.end.max(marker.saturating_add(1));
        }
        let mut others = side_files::snapshots(inventory, &segments, &account, is_whole);
        if is_whole {
            others.extend(
                segments.first().and_then(|first| side_files::lost_head(inventory, first.base)),
            );
            others.extend(side_files::text_files(inventory, &segments, mismatch));
            others.extend(stated.findings);
        }
        let mut analysis = Self { segments, successor, is_whole, account, terms, others };
        analysis.tell_of_markers();
        Ok(analysis)
    }

    /// Says in each hole's finding which markers it held.
    fn tell_of_markers(&mut self) {
        const MAX_NAMED: usize = 3;
        for segment in &mut self.segments {
            for hole in &segment.holes {
                let pieces = &mut segment.pieces[hole.pieces.clone()];
                let mut findings = Vec::from_iter(
                    pieces.iter_mut().filter_map(|piece| piece.finding.as_deref_mut()),
                );
                findings.sort_by_key(|finding| !finding.held_marker);
                let Some(finding) = findings.into_iter().next() else { continue };
                let markers = self.account.markers.range(hole.offsets.clone());
                let named = Vec::from_iter(markers.clone().take(MAX_NAMED).map(|(_, marker)| {
                    let kind = if marker.aborts { "ABORT" } else { "COMMIT" };
                    format!(
                        "the {kind} marker of producer {}'s transaction from offset {}",
                        marker.producer_id, marker.first_offset
                    )
                }));
                let undecided = &self.account.undecided;
                let more = if markers.count() > MAX_NAMED { ", and more" } else { "" };
                if !named.is_empty() {
                    finding.held_marker = true;
                    finding.add_detail(format!("It held {}{more}.", named.join(", ")));
                } else if finding.held_marker {
                    finding.add_detail("It was a transaction marker.");
                }
                if undecided.iter().take(1000).any(|one| hole.offsets.contains(one.lost.start())) {
                    finding.add_detail("A transaction may have ended here, and no file tells how.");
                }
            }
        }
    }

    pub fn log_end(&self) -> i64 {
        self.segments.last().map_or(0, Segment::end_offset)
    }

    pub fn corrupt_snapshots(&self) -> BTreeSet<i64> {
        self.segments.iter().flat_map(|it| &it.opening.corrupt_snapshots).copied().collect()
    }

    /// The findings in the files of the segment at `place`.
    pub fn findings_in(&self, place: usize, inventory: &Inventory) -> Vec<FileFinding> {
        let segment = &self.segments[place];
        let unfinished = segment.holes.last().filter(|hole| hole.kind == HoleKind::Unfinished);
        let (before, tail) = segment
            .pieces
            .split_at(unfinished.map_or(segment.pieces.len(), |hole| hole.pieces.start));
        let in_pieces = before.iter().filter_map(|piece| piece.finding.as_deref());
        let mut in_log = Vec::from_iter(in_pieces.chain(&segment.remarks).cloned());
        in_log.sort_by_key(|finding| finding.position);
        for finding in tail.iter().filter_map(|piece| piece.finding.as_deref()) {
            if inventory.is_bare() && finding.error.is_none() {
                in_log.push(finding.clone());
            } else if !finding.is(Condition::ZeroTail) && !segment.is_written_to {
                in_log.push(Finding::of_condition(
                    finding.position..finding.end(),
                    Condition::CutLastBatch,
                ));
            }
        }
        in_log.iter_mut().for_each(|finding| finding.seek_to = None);
        if self.account.gave_up && place == 0 {
            in_log.push(Finding::of_condition(0..0, Condition::TooMuchDamage));
        }
        let files = &segment.files;
        let is_recovered = files.offset_index.is_none();
        let in_indexes = [
            (Kind::OffsetIndex, self.missing_index(place, inventory)),
            (Kind::OffsetIndex, segment.audited.offsets.fault.as_deref().cloned()),
            (Kind::TimeIndex, segment.audited.times.fault.as_deref().cloned()),
            // A recovery makes it again, if it is missing.
            (
                Kind::TransactionIndex,
                self.account
                    .index_faults
                    .get(&place)
                    .filter(|_| !is_recovered || files.transaction_index.is_some())
                    .cloned(),
            ),
        ];
        let all = in_log.into_iter().map(|finding| (Kind::Log, Some(finding))).chain(in_indexes);
        all.filter_map(|(kind, finding)| {
            Some(FileFinding { finding: finding?, file: files.name(kind) })
        })
        .collect()
    }

    fn missing_index(&self, place: usize, inventory: &Inventory) -> Option<Finding> {
        let segment = &self.segments[place];
        if segment.files.offset_index.is_some() || inventory.is_bare() {
            return None;
        }
        let note = Finding::of_condition(0..0, Condition::OffsetIndexMissing);
        let next = self.segments.get(place + 1).filter(|_| segment.files.log.is_some());
        let ends_in_gap = next.is_some_and(|next| segment.next_offset() < next.base);
        if ends_in_gap && self.account.oldest_open.is_some() {
            let detail = "The recovery of a segment that ends in a gap can leave no producer \
                snapshot, so that the broker forgets an open transaction. `batchfuzz repair` \
                makes the index.";
            return Some(Finding { severity: Severity::Warning, ..note }.with_detail(detail));
        }
        (segment.read.batches > 0).then_some(note)
    }

    pub fn findings(&self, inventory: &Inventory) -> Vec<FileFinding> {
        let in_segments =
            (0..self.segments.len()).flat_map(|place| self.findings_in(place, inventory));
        in_segments.chain(self.others.iter().cloned()).collect()
    }

    /// Whether a file that belongs to no segment has a finding of this condition that matters.
    pub fn has_problem(&self, condition: Condition) -> bool {
        self.others
            .iter()
            .any(|found| found.finding.is(condition) && found.finding.severity > Severity::Note)
    }
}

/// Adds the segments that have only indexes, where no other segment holds their offsets.
fn with_orphans(
    segments: Vec<Segment>,
    inventory: &Inventory,
    is_first: bool,
    successor: Option<i64>,
) -> Vec<Segment> {
    let mut orphans = inventory.orphans.iter().peekable();
    let mut all: Vec<Segment> = Vec::new();
    for segment in segments.into_iter().map(Some).chain([None]) {
        let next_base = segment.as_ref().map(|next| next.base).or(successor);
        while let Some(&files) =
            orphans.next_if(|orphan| next_base.is_none_or(|base| orphan.base < base))
        {
            let is_free = all.last().map_or(is_first, |last| {
                last.next_offset() <= files.base && last.base < files.base
            });
            if is_free && next_base.is_none_or(|base| base > inventory.log_start()) {
                let is_cleaned = segment.as_ref().is_some_and(|next| next.is_cleaned);
                all.push(Segment { files, base: files.base, is_cleaned, ..Segment::default() });
            }
        }
        all.extend(segment);
    }
    all
}

/// The first audit took the batches as they are stored.
fn audit_again(
    segment: &mut Segment,
    subject: Subject<'_>,
    reader: &mut Reader<'_>,
) -> io::Result<()> {
    if !segment.mends.is_empty() || segment.audited.is_outdated || segment.files.log.is_none() {
        let mut audit =
            Audit::new(subject.directory, subject.inventory, &segment.files, &segment.allowance)?;
        segment.walk(subject.directory, reader, true, |step| match step {
            Step::Batch(batch) => audit.add(batch),
            Step::Hole(_) => Ok(()),
        })?;
        segment.audited = audit.finish(subject.inventory, segment)?;
        segment.opening.is_exact = false;
    }
    Ok(())
}

/// The account of transactions that were all as a broker leaves them.
fn settled_at_first_sight(segments: &[Segment]) -> Option<Account> {
    let is_unbroken =
        |segment: &Segment| segment.holes.iter().all(|hole| hole.kind != HoleKind::Lost);
    let is_settled =
        segments.iter().all(|segment| segment.opening.is_exact && is_unbroken(segment))
            && segments.windows(2).all(|pair| pair[0].opening.at_end == pair[1].opening.at_start);
    is_settled.then(|| Account {
        oldest_open: segments.last().and_then(|last| last.opening.oldest_open),
        ..Account::default()
    })
}
