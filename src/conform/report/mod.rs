//! The result of a run.

mod bug_report;
mod finding;
mod saved;
mod terminal;

use std::collections::{BTreeMap, BTreeSet};

use serde::de::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::failure::{Level, Response, Symptom};
use super::name::{FindingName, format_name};
use super::protocol::Greeting;
use super::role::Format;
use super::runner::Options;
use crate::kafka::text::printable;
pub(super) use finding::gist;
pub use finding::{Finding, Variant};
pub use saved::read_saved;

const VERSION: u32 = 2;

/// What a run found. It serialises as the JSON report.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format, which is 2.
    pub version: u32,
    /// What the program under test declared, whatever its role.
    pub decoder: Greeting,
    /// The seed of the generated cases.
    pub seed: u64,
    /// Why the run did not come to its end, if it did not.
    pub incomplete: Option<String>,
    /// What the program did with one ordinary record, if even that failed. No known failure counts
    /// then.
    pub broken: Option<String>,
    /// The mildest level that fails the run.
    pub fail_on: Level,
    /// All cases.
    pub total: Tally,
    /// The cases by format, such as `v2-gzip`.
    pub formats: BTreeMap<String, Tally>,
    /// What the program did with each thing that Kafka only tolerates.
    pub tolerated: BTreeMap<String, BTreeSet<Response>>,
    /// The failures, grouped by cause, worst first.
    pub findings: Vec<Finding>,
    /// Entries of the known-failures file that no longer fail.
    pub stale: Vec<FindingName>,
    /// Entries that name what batchfuzz no longer reports. They do not fail the run.
    #[serde(default)]
    pub outdated: Vec<FindingName>,
    /// How many entries are matched by name alone, as no update has pinned their cases.
    #[serde(default)]
    pub unpinned: usize,
    /// Whether batchfuzz had other cases when the pins were written, so that names stood in.
    #[serde(default)]
    pub has_old_pins: bool,
}

/// Counts of cases.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Those that were answered rightly.
    pub passed: u64,
    /// Those that were not.
    pub failed: u64,
    /// Those outside what the program declares, or like one that made it break down.
    pub skipped: u64,
}

impl Report {
    pub(super) fn new(mut decoder: Greeting, options: &Options) -> Self {
        decoder.name = printable(&decoder.name.chars().take(100).collect::<String>());
        Self {
            version: VERSION,
            decoder,
            seed: options.seed,
            incomplete: None,
            broken: None,
            fail_on: options.fail_on,
            total: Tally::default(),
            formats: BTreeMap::new(),
            tolerated: BTreeMap::new(),
            findings: Vec::new(),
            stale: Vec::new(),
            outdated: Vec::new(),
            unpinned: 0,
            has_old_pins: false,
        }
    }

    /// The report of a run that could not be made.
    pub(super) fn of_no_run(greeting: Greeting, options: &Options, why: &dyn ToString) -> Self {
        Self { incomplete: Some(why.to_string()), ..Self::new(greeting, options) }
    }

    /// Reads a JSON report of this version or of version 1.
    pub fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        let mut report: Value = serde_json::from_slice(json)?;
        match report["version"].as_u64() {
            Some(1) => upgrade(&mut report)?,
            Some(other) if other != u64::from(VERSION) => {
                let problem =
                    format!("its version is {other}, and this program reads up to {VERSION}");
                return Err(Error::custom(problem));
            }
            _ => {}
        }
        let mut report: Self = serde_json::from_value(report)?;
        report.findings.sort_by_key(|finding| finding.level);
        Ok(report)
    }

    pub(super) fn count(&mut self, format: Option<Format>, counter: fn(&mut Tally) -> &mut u64) {
        *counter(&mut self.total) += 1;
        if let Some(format) = format {
            *counter(self.formats.entry(format_name(format)).or_default()) += 1;
        }
    }

    pub(super) fn count_run(
        &mut self,
        format: Option<Format>,
        failed: bool,
        allowed: Option<(&str, Response)>,
    ) {
        self.count(
            format,
            if failed { |tally| &mut tally.failed } else { |tally| &mut tally.passed },
        );
        if let Some((name, response)) = allowed {
            self.tolerated.entry(name.into()).or_default().insert(response);
        }
    }

    /// Whether `finding` is new, and bad enough to fail the run.
    pub fn is_failed_by(&self, finding: &Finding) -> bool {
        finding.known.is_none() && finding.level <= self.fail_on
    }

    /// Whether the run was whole, no finding fails it, and no known failure is stale.
    pub fn passed(&self) -> bool {
        let is_sound = self.incomplete.is_none() && self.broken.is_none() && self.stale.is_empty();
        is_sound && !self.findings.iter().any(|finding| self.is_failed_by(finding))
    }
}

/// Version 1 had no levels, so each finding gets that of its symptom.
fn upgrade(report: &mut Value) -> serde_json::Result<()> {
    report["fail_on"] = serde_json::to_value(Level::Difference)?;
    for finding in report["findings"].as_array_mut().into_iter().flatten() {
        let name = FindingName::deserialize(&finding["name"])?;
        let symptom = Symptom::COMMON.iter().find(|symptom| symptom.name == name.symptom());
        let symptom =
            symptom.ok_or_else(|| Error::custom(format!("{name} has no known symptom")))?;
        finding["level"] = serde_json::to_value(symptom.level)?;
        finding["harm"] = match *symptom {
            Symptom::ACCEPTS => "This report does not say what came of the missing error.",
            _ => symptom.harm,
        }
        .into();
    }
    Ok(())
}
