//! The files of a finding: its input, which can be replayed, and its bug report.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{Finding, Report};
use crate::conform::protocol::RoleName;
use crate::conform::role::{Exhibit, Halt};
use crate::kafka::catalogue::Entry;
use crate::kafka::json;

/// The input of a role that is given more than batches.
#[derive(Serialize, Deserialize)]
struct Saved {
    role: RoleName,
    description: String,
    #[serde(with = "json::bytes")]
    data: Vec<u8>,
    scenario: serde_json::Value,
}

impl Report {
    /// Writes the input and the bug report of each new finding to `directory`, and asks `repeat`
    /// for its command.
    pub fn save_inputs(
        &mut self,
        directory: &Path,
        repeat: impl Fn(&Finding) -> Option<String>,
    ) -> io::Result<()> {
        for index in 0..self.findings.len() {
            let finding = &self.findings[index];
            if finding.known.is_some() {
                continue;
            }
            if finding.file.is_none() {
                let stem = finding.name.file_stem();
                let (extension, content) = match finding.scenario.clone() {
                    None => ("bin", finding.data.clone()),
                    Some(scenario) => {
                        let Finding { description, data, .. } = finding.clone();
                        let saved = Saved { role: self.decoder.role, description, data, scenario };
                        ("json", serde_json::to_vec_pretty(&saved)?)
                    }
                };
                let file = directory.join(format!("{stem}.{extension}"));
                fs::create_dir_all(directory)?;
                fs::write(&file, content)?;
                fs::write(file.with_extension("md"), self.bug_report(finding))?;
                self.findings[index].file = Some(file);
            }
            self.findings[index].repeat = repeat(&self.findings[index]);
        }
        Ok(())
    }
}

/// Reads a file to replay: a saved scenario, a log, or a log in hex as a bug report gives it.
pub fn read_saved(content: Vec<u8>, role: RoleName, entry: Entry) -> Result<Exhibit, Halt> {
    let cannot = |problem: &dyn std::fmt::Display| {
        Halt::CannotRun(format!("the file cannot be replayed: {problem}"))
    };
    let log = |data| Ok(Exhibit { entry, data, ..Exhibit::default() });
    // The size field of any batch under 16 MiB has a zero byte, which text has not.
    let is_utf16 = content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff");
    let is_wide_text =
        is_utf16 && content[2..].chunks(2).all(|pair| pair.contains(&0) && pair != [0, 0]);
    if is_wide_text && content.len() > 16 {
        return Err(cannot(&"it is UTF-16 text; save it as UTF-8"));
    }
    let is_text = |text: &&str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    let Some(text) = str::from_utf8(&content).ok().filter(is_text).filter(|text| !text.is_empty())
    else {
        return log(content);
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with('{') {
        let saved: Saved = serde_json::from_str(text)
            .map_err(|error| cannot(&format!("it is JSON, but no saved finding ({error})")))?;
        if saved.role != role {
            return Err(cannot(&format!(
                "it was saved from a {}, and this is a {role}",
                saved.role
            )));
        }
        let Saved { description, data, scenario, .. } = saved;
        return Ok(Exhibit { description, entry, data, scenario: Some(scenario) });
    }
    let digits = text.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_digit(16));
    match digits.collect::<Option<Vec<_>>>() {
        Some(digits) if !digits.is_empty() && digits.len().is_multiple_of(2) => {
            log(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect())
        }
        _ => Err(cannot(&"it is text, and neither plain hex nor a saved finding")),
    }
}
