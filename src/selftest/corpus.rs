//! The committed corpus: `TARGET/NAME.bin` files, with their verdicts in `TARGET.jsonl`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::kafka::catalogue::Entry;
use crate::kafka::decode::Decoder;
use crate::kafka::json;
use crate::kafka::verdict::Verdict;

/// One line of a verdicts file: what some entries make of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    /// The file's name, without `.bin`.
    pub name: String,
    /// The entries that give this verdict.
    pub entries: Vec<Entry>,
    /// The verdict.
    #[serde(flatten)]
    pub summary: Summary,
}

/// A verdict in few bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// How many records come before the error or the end.
    pub records: usize,
    /// The xxHash32, in hex, of those records as the protocol's JSON array.
    pub digest: String,
    /// One past the last whole batch.
    #[serde(with = "json::nullable_decimal")]
    pub next_offset: Option<i64>,
    /// The id, field, position, class and message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What was tolerated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quirks: Vec<String>,
}

impl From<&Verdict> for Summary {
    fn from(verdict: &Verdict) -> Self {
        let records = serde_json::to_vec(&verdict.records).unwrap_or_default();
        Self {
            records: verdict.records.len(),
            digest: format!("{:08x}", twox_hash::XxHash32::oneshot(0, &records)),
            next_offset: verdict.next_offset,
            error: verdict.error.map(|error| error.to_string()),
            quirks: verdict.quirks.iter().map(|quirk| quirk.name().into()).collect(),
        }
    }
}

/// The lines for one case, as the decoder reads it today.
pub fn verdicts(decoder: &mut Decoder, name: &str, entries: &[Entry], log: &[u8]) -> Vec<Expected> {
    let mut lines: Vec<Expected> = Vec::new();
    for &entry in entries {
        let summary = Summary::from(&Verdict::of(decoder, entry, log));
        match lines.iter_mut().find(|line| line.summary == summary) {
            Some(line) => line.entries.push(entry),
            None => lines.push(Expected { name: name.into(), entries: vec![entry], summary }),
        }
    }
    lines
}

/// The cases of one target.
pub struct Shelf {
    /// Where the `.bin` files lie.
    pub directory: PathBuf,
}

impl Shelf {
    /// The shelf of `target` under `corpus`.
    pub fn new(corpus: &Path, target: &str) -> Self {
        Self { directory: corpus.join(target) }
    }

    /// Where the case of this name lies.
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.bin"))
    }

    /// Each case's name and bytes, in name order.
    pub fn cases(&self) -> io::Result<Vec<(String, Vec<u8>)>> {
        let mut cases = Vec::new();
        for file in fs::read_dir(&self.directory)? {
            let file = file?;
            if let Some(name) = file.file_name().to_string_lossy().strip_suffix(".bin") {
                cases.push((name.into(), fs::read(file.path())?));
            }
        }
        cases.sort();
        Ok(cases)
    }

    /// The recorded verdicts.
    pub fn expected(&self) -> io::Result<Vec<Expected>> {
        let text = fs::read_to_string(self.directory.with_extension("jsonl"))?;
        Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
    }

    /// Replaces the recorded verdicts.
    pub fn record(&self, lines: &[Expected]) -> io::Result<()> {
        let mut text = Vec::new();
        lines.iter().try_for_each(|line| crate::conform::protocol::send(&mut text, line))?;
        fs::write(self.directory.with_extension("jsonl"), text)
    }
}
