//! Failures with one cause.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::conform::failure::Level;
use crate::conform::name::FindingName;
use crate::diagnose::layout::{self, Row};
use crate::kafka::catalogue::Entry;
use crate::kafka::decode::{Decoder, frame};
use crate::kafka::json;
use crate::kafka::verdict::{Grade, Verdict};

/// How many batches of a failing input are laid out.
const MAX_BATCHES: usize = 3;

/// Failures with one cause, and the smallest of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The symptom, the format and what is special about the input. Known failures go by this.
    pub name: FindingName,
    /// How much it matters.
    pub level: Level,
    /// What a user of the program would suffer.
    pub harm: String,
    /// The rule that was broken, in plain words.
    pub rule: String,
    /// What Kafka does.
    pub expected: String,
    /// What the program did.
    pub actual: String,
    /// How the input is read.
    pub entry: Entry,
    /// What the input asks of a program.
    pub grade: Grade,
    /// The smallest input, in words. It is empty for a replayed file.
    pub description: String,
    /// The batches of the smallest input.
    #[serde(with = "json::bytes")]
    pub data: Vec<u8>,
    /// All of that input, for a role that is given more than batches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<serde_json::Value>,
    /// The case that first showed it.
    pub first_case: String,
    /// How many cases failed this way.
    pub cases: u64,
    /// How many more were skipped, as each would cost a restart.
    pub not_run: u64,
    /// Other inputs that seem to show the same cause.
    #[serde(default)]
    pub also: Vec<Variant>,
    /// Whether the input passes in a fresh process, so that earlier cases have a part in it.
    pub needs_earlier_cases: bool,
    /// Whether the known failures list it, but not for these cases or not in this way.
    #[serde(default)]
    pub changed: bool,
    /// The reason in the known-failures file.
    pub known: Option<String>,
    /// Where the input was saved.
    pub file: Option<PathBuf>,
    /// A command that repeats it.
    pub repeat: Option<String>,
}

/// Another smallest input of a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variant {
    /// The name that it would have alone.
    pub name: FindingName,
    /// How much it matters.
    pub level: Level,
    /// What Kafka does.
    pub expected: String,
    /// What the program did.
    pub actual: String,
    /// Its batches.
    #[serde(with = "json::bytes")]
    pub data: Vec<u8>,
}

/// The first line of a program's text, in which line ends are escaped.
pub fn gist(actual: &str) -> &str {
    actual.split("\\n").next().unwrap_or_default()
}

impl Finding {
    /// The first line of what the program did, without any stack trace.
    pub fn gist(&self) -> &str {
        gist(&self.actual)
    }

    /// The first batches of the input, field by field.
    pub fn layout(&self) -> Vec<Vec<Row>> {
        let (log, mut decoder) = (&self.data[..], Decoder::new());
        let error = Verdict::of(&mut decoder, self.entry, log).error;
        let next = |&start: &usize| {
            Some(
                start
                    + frame::next_size(Entry::Segment, &log[start..], log.len() - start).ok()??,
            )
        };
        let starts = std::iter::successors(Some(0), next).take_while(|&start| start < log.len());
        let rows = |start: usize| {
            let error = error.filter(|error| error.batch_position == start);
            layout::rows(&mut decoder, &log[start..], start, error)
        };
        starts.take(MAX_BATCHES).map(rows).collect()
    }
}
