//! One wrong answer: its kind, how much it matters, and what was expected instead.

use std::fmt;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash32;

use crate::kafka::text::printable;

/// How much a finding matters. The worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// It panics, dies, hangs or eats memory.
    Crash,
    /// It drops, repeats or changes a record, or delivers an aborted one or a marker, with no error.
    Loss,
    /// It makes no progress, with no error.
    Stall,
    /// It gives an error on what a broker really serves or stores.
    Refusal,
    /// It is looser or stricter than Kafka, and no record suffers.
    Difference,
}

impl Level {
    /// Every level, worst first.
    pub const ALL: [Self; 5] =
        [Self::Crash, Self::Loss, Self::Stall, Self::Refusal, Self::Difference];
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Crash => "crash",
            Self::Loss => "loss",
            Self::Stall => "stall",
            Self::Refusal => "refusal",
            Self::Difference => "difference",
        })
    }
}

/// A kind of wrong answer. A role may define more of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symptom {
    /// The first part of a finding's name.
    pub name: &'static str,
    /// How much it matters.
    pub level: Level,
    /// What a user of the program would suffer, in one sentence.
    pub harm: &'static str,
}

/// Declares symptoms, each with its sentence as its documentation.
macro_rules! symptoms {
    ($($constant:ident $name:literal $level:ident $harm:literal)*) => {
        impl Symptom {
            $(#[doc = $harm] pub const $constant: Self = Self::new($name, Level::$level, $harm);)*

            /// The symptoms that all roles share.
            pub const COMMON: &[Self] = &[$(Self::$constant),*];
        }
    };
}

symptoms! {
    CRASHES "crashes" Crash "The application dies, and dies again each time it meets this input."
    HANGS "hangs" Crash "The application freezes on this input."
    EATS_MEMORY "eats-memory" Crash "A small input makes the application run out of memory."
    BABBLES "babbles" Crash "The program wrote something that is no reply, so its answer is unknown."
    STAYS_BROKEN "stays-broken" Refusal "After this input, sound records fail too until a restart."
    REFUSES "refuses" Refusal "The application gets an error in place of sound records."
    STALLS "stalls" Stall "The application waits for ever at this offset, and no error says why."
    DROPS "drops" Loss "Records are skipped, and no error says so."
    ACCEPTS "accepts" Difference "Input that Kafka refuses goes by unnoticed. No record is lost."
    WRONG_RECORD_COUNT "wrong-record-count" Loss "The application misses records or gets extra ones, with no error."
    WRONG_OFFSET "wrong-offset" Loss "Records have wrong offsets, so a commit skips or repeats some."
    WRONG_TIMESTAMP "wrong-timestamp" Loss "Records have wrong timestamps, with no error."
    WRONG_KEY "wrong-key" Loss "Records have wrong keys, with no error."
    WRONG_VALUE "wrong-value" Loss "Records have wrong values, with no error."
    WRONG_HEADER_COUNT "wrong-header-count" Loss "Records lose or gain headers, with no error."
    WRONG_HEADER_KEY "wrong-header-key" Loss "Headers have wrong keys or a wrong order, with no error."
    WRONG_HEADER_VALUE "wrong-header-value" Loss "Headers have wrong values, with no error."
    WRONG_CONTROL_FLAG "wrong-control-flag" Loss "Transaction markers and data are taken for each other."
    WRONG_NEXT_OFFSET "wrong-next-offset" Loss "The next fetch skips or repeats records, with no error."
}

impl Symptom {
    /// A symptom of a role's own.
    pub const fn new(name: &'static str, level: Level, harm: &'static str) -> Self {
        Self { name, level, harm }
    }

    /// The same symptom where no user would suffer from it.
    pub const fn harmless(self) -> Self {
        let harm = "It differs from Kafka, but no record that a broker serves is affected.";
        Self::new(self.name, Level::Difference, harm)
    }
}

/// A wrong answer, or the lack of one.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The kind of wrong.
    pub symptom: Symptom,
    /// What Kafka does.
    pub expected: String,
    /// What the program did, safe to print.
    pub actual: String,
    /// The program's own message without its numbers. Failures that share one are one finding.
    pub words: Option<Box<str>>,
    /// A digest of exactly how the answer is wrong. An accepted failure must keep it.
    pub way: u32,
    /// Whether it cost a restart, so that cases like this one are not worth running.
    pub costly: bool,
}

impl Failure {
    /// The most of a program's own text that is kept.
    const MAX_TEXT: usize = 600;

    /// A failure with no words and no particular way.
    pub fn new(symptom: Symptom, expected: impl Into<String>, actual: &str) -> Self {
        let mut kept: String = actual.trim().chars().take(Self::MAX_TEXT).collect();
        if kept.len() < actual.trim().len() {
            kept.push_str("...");
        }
        let (expected, actual) = (expected.into(), printable(&kept));
        Self { symptom, expected, actual, words: None, way: 0, costly: false }
    }

    /// The lack of an answer.
    pub fn breakdown(symptom: Symptom, actual: &str) -> Self {
        Self::new(symptom, "an answer or an error", actual)
    }

    /// A panic or the like that the program caught, with its message.
    pub fn crash(message: &str) -> Self {
        Self::breakdown(Symptom::CRASHES, message).saying(message)
    }

    /// Notes the program's own error or panic message, as its words and as its way.
    pub fn saying(mut self, message: &str) -> Self {
        let line = message.trim().lines().next().unwrap_or_default();
        let is_prose = |word: &&str| !word.is_empty() && !is_number(word);
        let words = line.split(|c: char| !c.is_alphanumeric()).filter(is_prose).take(40);
        let words = words.collect::<Vec<_>>().join(" ");
        self = self.in_this_way(&words);
        Self { words: (!words.is_empty()).then(|| words.into()), ..self }
    }

    /// Adds to the digest of how the answer is wrong. `detail` must not depend on timing.
    pub fn in_this_way(self, detail: &impl Serialize) -> Self {
        let detail = serde_json::to_vec(detail).unwrap_or_default();
        Self { way: XxHash32::oneshot(self.way, &detail), ..self }
    }

    /// Notes that the program had to be stopped.
    pub fn costly(self) -> Self {
        Self { costly: true, ..self }
    }
}

/// Whether a word is a count, an address or a checksum, which differ from case to case.
fn is_number(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit()) || word.chars().all(|c| c.is_ascii_hexdigit())
}

/// What a program did with input that Kafka only tolerates. Each of these passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Response {
    /// It gave no error.
    Accepts,
    /// It gave an error.
    Refuses,
    /// It gave other records than Kafka, where the bytes leave room for that.
    ReadsOtherwise,
}
