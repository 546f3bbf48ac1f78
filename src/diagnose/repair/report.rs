//! What a repair did, and what it could not save.

use std::ops::{Range, RangeInclusive};

use super::Outcome;
use crate::diagnose::partition::FileFinding;
use crate::diagnose::partition::analysis::{Analysis, Subject};
use crate::diagnose::partition::segment::Segment;
use crate::diagnose::{Condition, Finding, FindingKind, Severity};
use crate::kafka::catalogue::Quirk;
use crate::kafka::partition::names;

/// What a repair did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The batches that were made whole again.
    pub mends: Vec<Mend>,
    /// The markers that were written anew.
    pub markers: Vec<WrittenMarker>,
    /// The indexes and other files that were made again.
    pub rebuilt: Vec<String>,
    /// The files that hold what was dropped.
    pub set_aside: Vec<String>,
    /// What the copy lacks.
    pub losses: Vec<Loss>,
    /// What may still be wrong, in sentences.
    pub doubts: Vec<String>,
    /// The base offset of the copy's first segment.
    pub first_offset: i64,
    /// The offset that the next record gets.
    pub log_end: i64,
    was_sound: bool,
}

/// A batch or a name that was put right.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mend {
    /// The segment, in the input.
    pub file: String,
    /// Where in it.
    pub position: u64,
    /// What was wrong, in a sentence.
    pub description: String,
}

/// A transaction marker in the place of a lost one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WrittenMarker {
    /// Its offset.
    pub offset: i64,
    /// The transaction that it ends.
    pub transaction: Transaction,
    /// Whether the outcome came from the options, and not from the partition's files.
    pub was_decided: bool,
}

/// A transaction, as the copy has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transaction {
    /// Its producer.
    pub producer_id: i64,
    /// Its first offset in the copy, if any of it is left.
    pub first_offset: Option<i64>,
    /// What became of it.
    pub outcome: Outcome,
}

/// Records that are gone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// The segment, in the input.
    pub file: String,
    /// The bytes that were dropped from it. There are none if they were missing already.
    pub bytes: Range<u64>,
    /// The offsets that it held at most. There are none for batches that had no place in the log.
    pub offsets: Option<RangeInclusive<i64>>,
    /// The transactions that may have had records in it.
    pub transactions: Vec<Transaction>,
    /// Whether those are all. Otherwise whole transactions may have left no trace.
    pub names_all_transactions: bool,
    /// The file in the copy that keeps its bytes.
    pub kept_in: Option<String>,
    /// Whether mending a bit would have saved a batch of it.
    pub has_bit_flip: bool,
}

impl Report {
    /// Whether the copy has every record, at its offset, and nothing is left in doubt.
    pub fn lost_nothing(&self) -> bool {
        self.losses.is_empty() && self.doubts.is_empty()
    }

    /// Whether the partition was sound, so that the copy is only a copy.
    pub fn changed_nothing(&self) -> bool {
        self.was_sound
            && self.lost_nothing()
            && self.set_aside.is_empty()
            && !self.rebuilt.iter().any(|name| name == names::METADATA)
    }

    /// What the analysis alone tells.
    pub(super) fn new(analysis: &Analysis, subject: Subject<'_>) -> Self {
        let was_sound = analysis
            .findings(subject.inventory)
            .iter()
            .all(|found| found.finding.severity == Severity::Note);
        let mut report = Self { log_end: analysis.log_end(), was_sound, ..Self::default() };
        analysis.segments.iter().for_each(|segment| report.add_mends(segment));
        let is_gone =
            |last: &&Segment| last.files.has_only_indexes() && !subject.inventory.is_sealed;
        report.doubts.extend(analysis.segments.last().filter(is_gone).map(|last| {
            format!("{}: It is gone, and may have held later records too.", last.log_name())
        }));
        for FileFinding { file, finding } in &analysis.others {
            let is_about_log_start =
                finding.is(Condition::WrongEpochCheckpoint) && subject.inventory.hides_records();
            if finding.severity > Severity::Note
                && (finding.is(Condition::WrongCheckpoint) || is_about_log_start)
            {
                let detail = finding.detail.as_deref().unwrap_or(finding.meaning);
                report.doubts.push(format!(
                    "{file}: {detail} A copy of the partition does not change the log directory's \
                    files."
                ));
            }
        }
        report
    }

    fn add_mends(&mut self, segment: &Segment) {
        let file = segment.log_name();
        for piece in &segment.pieces {
            let Some(run) = piece.run() else { continue };
            let description = match piece.finding.as_deref() {
                _ if run.header_was_hit => {
                    "Its first bytes were overwritten, but its CRC holds.".into()
                }
                Some(finding) => describe(finding),
                None => continue,
            };
            self.mends.push(Mend { file: file.clone(), position: piece.bytes.start, description });
            if run.is_guessed {
                let (first, last) = (run.first, run.next - 1);
                self.doubts.push(format!(
                    "{file}: The batch at offsets {first} to {last} is in its right order, but may \
                    have had other offsets."
                ));
            }
        }
        for remark @ &Finding { position, id, meaning, .. } in &segment.remarks {
            if matches!(remark.kind, FindingKind::Quirk(quirk) if quirk != Quirk::UnknownMagic) {
                self.doubts.push(format!(
                    "{file}: The batch at byte {position} is kept as its writer made it, with \
                    `{id}`. {meaning}"
                ));
            } else {
                let description = describe(remark);
                self.mends.push(Mend { file: file.clone(), position, description });
            }
        }
    }
}

fn describe(finding: &Finding) -> String {
    match (finding.true_size, finding.bit_flip, &finding.detail) {
        (Some(size), ..) => format!("Its size should be {size}."),
        (_, Some(flip), _) => flip.to_string(),
        (.., Some(detail)) => detail.clone(),
        _ => format!("Its {} was wrong.", finding.field().unwrap_or("header")),
    }
}
