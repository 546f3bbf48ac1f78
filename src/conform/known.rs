//! The known-failures file: findings that a project accepts for now, each with its reason.

use super::Symptom;
use super::features::{self, Features};
use crate::kafka::text::printable;

/// Lines of `finding-name: reason`. Blank lines, and lines that start with `#`, are passed over.
#[derive(Clone, Debug, Default)]
pub struct KnownFailures {
    pub(super) entries: Vec<(String, String)>,
}

impl KnownFailures {
    /// Reads the text of a file. The error names the line and what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut known = Self::default();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (name, reason) = split_entry(line);
            let is_name = name.contains('/') && name.bytes().all(|byte| byte.is_ascii_graphic());
            let problem = match () {
                () if !is_name => "does not start with a finding's name and a colon",
                () if reason.is_empty() => "gives no reason; write `NAME: why it is accepted`",
                () if known.reason(&name).is_some() => "repeats an earlier name",
                () => {
                    known.entries.push((name, reason));
                    continue;
                }
            };
            return Err(format!(
                "line {number} of the known failures {problem}: {}",
                printable(line)
            ));
        }
        Ok(known)
    }

    /// Why the finding of this name is accepted, if it is.
    pub fn reason(&self, name: &str) -> Option<&str> {
        self.entries.iter().find(|entry| entry.0 == name).map(|entry| entry.1.as_str())
    }

    /// Whether a known finding would explain this symptom on a log that has not been shrunk.
    pub(super) fn could_explain(
        &self,
        symptom: Symptom,
        has: &Features,
        formats: &[String],
    ) -> bool {
        self.entries.iter().any(|(name, _)| {
            let mut parts = name.split('/');
            let same_symptom = parts.next() == Some(&symptom.name());
            // Shrinking ends at the newest magic and the least codec that still fail.
            let named = parts.next().unwrap_or_default();
            let in_format = named == "any"
                || formats.iter().any(|format| {
                    let (magic, codec) = format.split_at(2);
                    named.split('+').filter_map(|named| named.split_at_checked(2)).any(|named| {
                        magic <= named.0
                            && (["-none", codec].contains(&named.1)
                                || (named.1 == "-gzip" && codec != "-none"))
                    })
                });
            let mut needed = parts.flat_map(|features| features.split('+'));
            same_symptom
                && in_format
                && needed.all(|name| has.contains_key(name) || features::needs_model(name))
        })
    }
}

/// The name and the reason on a line.
pub fn split_entry(line: &str) -> (String, String) {
    let (name, reason) = line.split_once(':').unwrap_or((line, ""));
    (name.trim_start_matches('\u{feff}').trim().to_ascii_lowercase(), printable(reason.trim()))
}
