//! One damaged or suspect range of a file.

use std::ops::{Range, RangeInclusive};

use crate::kafka::catalogue::{ErrorId, Quirk, Topic, catalogue, replicate_again};
use crate::kafka::decode::{Error, Field};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Nothing is damaged.
    Note,
    /// Kafka reads the batch, but records may be lost or wrong.
    Warning,
    /// Kafka cannot read the range.
    Error,
}

impl Severity {
    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// One row of the catalogue of conditions.
#[derive(Debug)]
#[non_exhaustive]
pub struct ConditionFacts {
    pub severity: Severity,
    pub meaning: &'static str,
    pub remedy: &'static str,
}

catalogue! {
    /// A state of a file for which Kafka has no error, or none that tells.
    Condition: ConditionFacts {
        SizePastEnd "size-past-end" {
            severity: Severity::Error,
            meaning: "The size field reaches past the end of the file, but this is no cut batch. \
                Kafka stops here without an error, and swallows every later batch.",
            remedy: concat!(
                "Copy the partition before the broker restarts, as recovery truncates it here. ",
                replicate_again!()
            ),
        }
        NotALog "not-a-log" {
            severity: Severity::Error,
            meaning: "The file neither starts as a record batch does nor holds a sound one.",
            remedy: "If it should be a segment, all of it is lost. Input in hex or base64 must be \
                decoded first, and a fetch response must be cut down to its records.",
        }
        CutLastBatch "cut-last-batch" {
            severity: Severity::Note,
            meaning: "The file ends inside a batch, as after an interrupted write, while a broker \
                appends, or at the end of a fetch. Kafka drops that batch without an error.",
            remedy: "None, unless the segment was closed: then compare it with another replica.",
        }
        OnlyACutBatch "only-a-cut-batch" {
            severity: Severity::Warning,
            meaning: "The file ends inside what looks like its first batch, so nothing in it can \
                be checked or read.",
            remedy: "Make sure that the copy is complete, and that the file is a Kafka log.",
        }
        ZeroTail "zero-tail" {
            severity: Severity::Note,
            meaning: "The rest of the file is zeros, as with log.preallocate in a segment that is \
                still open or was not closed cleanly.",
            remedy: "None, if this is the active segment and preallocation is on. Otherwise writes \
                were lost, and the broker can fail on the zeros.",
        }
        EmptyFile "empty-file" {
            severity: Severity::Note,
            meaning: "The file has no bytes, as a segment has just after it was rolled.",
            remedy: "None, unless it should hold records.",
        }
        FileChanged "file-changed" {
            severity: Severity::Note,
            meaning: "The file was written to while it was read. Only the bytes that it had at \
                the start were checked, and damage at their end may be a write in progress.",
            remedy: "Check it again, or check a copy.",
        }
    }
}

impl From<Condition> for Topic {
    fn from(condition: Condition) -> Self {
        let facts = condition.facts();
        let remark = Some(format!("Its severity is `{}`.", facts.severity.name()));
        Self { remark, ..Self::new(condition.name(), facts.meaning, facts.remedy) }
    }
}

/// Which entry of which catalogue a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FindingKind {
    /// Kafka refuses the batch.
    Error(ErrorId),
    /// Kafka reads the batch, though it is odd.
    Quirk(Quirk),
    /// Kafka has no error for it, or none that tells.
    Condition(Condition),
}

impl FindingKind {
    /// The id in `docs/errors.md`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error(id) => id.name(),
            Self::Quirk(quirk) => quirk.name(),
            Self::Condition(condition) => condition.name(),
        }
    }
}

/// A damaged or suspect range of a file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// Where the range starts.
    pub position: u64,
    /// How many bytes it has.
    pub size: u64,
    /// What was found, to match on.
    pub kind: FindingKind,
    /// The name of its kind, to print.
    pub id: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What Kafka throws on reaching the range, if anything.
    pub error: Option<Error>,
    /// What is wrong.
    pub meaning: &'static str,
    /// What to do.
    pub remedy: &'static str,
    /// The right value of the size field, if that is all that is wrong.
    pub true_size: Option<u64>,
    /// The offsets that the range holds at most, if they can be told.
    pub offsets: Option<RangeInclusive<i64>>,
    /// Where a consumer can go on, if that can be told.
    pub seek_to: Option<i64>,
}

impl Finding {
    fn new(
        range: Range<u64>,
        kind: FindingKind,
        severity: Severity,
        meaning: &'static str,
        remedy: &'static str,
    ) -> Self {
        let (position, size) = (range.start, range.end - range.start);
        Self {
            position,
            size,
            kind,
            id: kind.name(),
            severity,
            error: None,
            meaning,
            remedy,
            true_size: None,
            offsets: None,
            seek_to: None,
        }
    }

    /// A range in a condition.
    pub fn of_condition(range: Range<u64>, condition: Condition) -> Self {
        let facts = condition.facts();
        Self::new(
            range,
            FindingKind::Condition(condition),
            facts.severity,
            facts.meaning,
            facts.remedy,
        )
    }

    /// A range that Kafka refuses. The error's positions count from the start of the file.
    pub fn of_error(range: Range<u64>, error: Error) -> Self {
        let facts = error.id().facts();
        let meaning = error.defect.cause.map_or(facts.meaning, |cause| cause.facts().meaning);
        Self {
            error: Some(error),
            ..Self::new(
                range,
                FindingKind::Error(error.id()),
                Severity::Error,
                meaning,
                facts.remedy,
            )
        }
    }

    pub(super) fn of_quirk(range: Range<u64>, quirk: Quirk) -> Self {
        Self::new(
            range,
            FindingKind::Quirk(quirk),
            Severity::Warning,
            quirk.facts().meaning,
            Quirk::REMEDY,
        )
    }

    /// The field at fault, where one is.
    pub fn field(&self) -> Option<&'static str> {
        match self.kind {
            _ if self.blames_size() => Some(Field::Size.name()),
            FindingKind::Quirk(quirk) => Some(quirk.facts().field),
            _ => self.error.map(|error| error.field.name()),
        }
    }

    /// Whether the field at fault is the batch's size.
    pub fn blames_size(&self) -> bool {
        self.true_size.is_some() || self.kind == FindingKind::Condition(Condition::SizePastEnd)
    }
}
