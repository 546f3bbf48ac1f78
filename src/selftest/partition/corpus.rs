//! The partitions on which Kafka's verdicts are recorded, in `corpus/partitions.jsonl`.
//!
//! They are the named cases of the model, and the specimens under `corpus/partitions/`.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::served::Verdict;
use super::specimen::Specimen;
use crate::cases::partition::{Damaged, Directory};

const SPECIMENS: &str = "partitions";
const VERDICTS: &str = "partitions.jsonl";

/// What Kafka made of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    /// The case's name.
    pub name: String,
    /// The [`fingerprint`] of the files that Kafka was given.
    pub files: u32,
    /// At each of the specimen's starts. At the first, every likely seek was tried.
    pub verdicts: [Verdict; 2],
}

/// The CRC-32C of the names and contents.
pub fn fingerprint(directory: &Directory) -> u32 {
    let files = directory.files.iter().chain(&directory.log_dir);
    files.flat_map(|(name, bytes)| [name.as_bytes(), bytes]).fold(0, crc32c::crc32c_append)
}

/// Every case with its name.
pub fn cases(corpus: &Path) -> io::Result<Vec<(String, Specimen)>> {
    let named = Damaged::named().into_iter().map(|(name, case)| (name, Specimen::of(&case)));
    let mut cases = Vec::from_iter(named);
    for entry in fs::read_dir(corpus.join(SPECIMENS))? {
        let path = entry?.path();
        if path.extension() == Some("json".as_ref()) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
            cases.push((name, serde_json::from_slice(&fs::read(&path)?)?));
        }
    }
    cases.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(cases)
}

/// The recorded verdicts.
pub fn recorded(corpus: &Path) -> io::Result<Vec<Recorded>> {
    let text = fs::read_to_string(corpus.join(VERDICTS))?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
}

/// Replaces the recorded verdicts.
pub fn record(corpus: &Path, lines: &[Recorded]) -> io::Result<()> {
    let mut text = Vec::new();
    lines.iter().try_for_each(|line| crate::conform::protocol::send(&mut text, line))?;
    fs::write(corpus.join(VERDICTS), text)
}
