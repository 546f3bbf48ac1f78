//! One damaged or suspect range of a file.

use std::ops::{Range, RangeInclusive};

use super::bit_flip::BitFlip;
use super::condition::Condition;
use super::container::Container;
use crate::kafka::catalogue::{ErrorId, Quirk};
use crate::kafka::decode::{Error, Field};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Kafka loses nothing.
    Note,
    /// Kafka reads on, but what it serves may be incomplete or wrong.
    Warning,
    /// Kafka cannot read the range, or records are lost.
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
    /// What is known of this case, in sentences.
    pub detail: Option<String>,
    /// Whether the range held a transaction marker.
    pub held_marker: bool,
    /// The one bit that explains a wrong CRC.
    pub bit_flip: Option<BitFlip>,
    /// What the file is, if it wraps a log.
    pub container: Option<Container>,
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
            detail: None,
            held_marker: false,
            bit_flip: None,
            container: None,
        }
    }

    /// Where the range ends.
    pub fn end(&self) -> u64 {
        self.position + self.size
    }

    /// Takes back `seek_to` if a consumer would run from there into `later`, in the same file.
    pub fn withdraw_seek_before(&mut self, later: &Self) {
        if later.severity > Severity::Note && later.seek_to != self.seek_to {
            self.seek_to = None;
        }
    }

    pub(super) fn is(&self, condition: Condition) -> bool {
        self.kind == FindingKind::Condition(condition)
    }

    pub(super) fn add_detail(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        self.detail = Some(match self.detail.take() {
            Some(earlier) => format!("{earlier} {sentence}"),
            None => sentence,
        });
    }

    pub(super) fn with_detail(mut self, sentence: impl Into<String>) -> Self {
        self.add_detail(sentence);
        self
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
        let severity = match quirk {
            // No consumer gets past the first, and recovery can fail on the second.
            Quirk::UnknownMagic | Quirk::BatchOutOfOrder => Severity::Error,
            _ => Severity::Warning,
        };
        Self::new(range, FindingKind::Quirk(quirk), severity, quirk.facts().meaning, Quirk::REMEDY)
    }

    /// The field at fault, where one is.
    pub fn field(&self) -> Option<&'static str> {
        match self.kind {
            _ if self.blames_size() => Some(Field::Size.name()),
            FindingKind::Quirk(quirk) => Some(quirk.facts().field),
            FindingKind::Condition(Condition::WrongOffset) => Some(Field::Offset.name()),
            FindingKind::Condition(Condition::WrongMagic) => Some(Field::Magic.name()),
            FindingKind::Condition(Condition::WrongLeaderEpoch) => Some("leader epoch"),
            _ => self.error.map(|error| error.field.name()),
        }
    }

    /// Whether the field at fault is the batch's size.
    pub fn blames_size(&self) -> bool {
        self.true_size.is_some() || self.is(Condition::SizePastEnd)
    }
}
