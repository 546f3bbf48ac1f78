//! The result of a run, and how it reads in a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

use super::KnownFailures;
use super::features::Features;
use super::grade::{Failure, Response};
use super::trial::{Trial, format_name};
use crate::conform::protocol::Greeting;
use crate::kafka::catalogue::{Codec, Entry};
use crate::kafka::json;
use crate::kafka::text::{counted, printable};
use crate::kafka::verdict::{Grade, Verdict};

/// What a run found. It serialises as the JSON report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The version of this format, which is 1.
    pub version: u32,
    /// What the decoder declared.
    pub decoder: Greeting,
    /// The seed of the generated cases.
    pub seed: u64,
    /// All cases.
    pub total: Tally,
    /// The cases by format, such as `v2-gzip`.
    pub formats: BTreeMap<String, Tally>,
    /// What the decoder did with each quirk that Kafka tolerates.
    pub tolerated: BTreeMap<String, BTreeSet<Response>>,
    /// The failures, grouped by cause.
    pub findings: Vec<Finding>,
    /// Entries of the known-failures file that no longer fail.
    pub stale: Vec<String>,
}

/// Counts of cases.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Those that were answered rightly.
    pub passed: u64,
    /// Those that were not.
    pub failed: u64,
    /// Those outside what the decoder declares, or like one that made it break down.
    pub skipped: u64,
}

/// Failures with one cause, and the smallest of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The symptom, the format and what is special about the input. Known failures go by this.
    pub name: String,
    /// The rule that was broken, in plain words.
    pub rule: String,
    /// What Kafka does.
    pub expected: String,
    /// What the decoder did.
    pub actual: String,
    /// How the input is read.
    pub entry: Entry,
    /// What the input asks of a decoder.
    pub grade: Grade,
    /// The smallest input, in words. It is empty for a replayed file.
    pub description: String,
    /// The smallest input.
    #[serde(with = "json::bytes")]
    pub data: Vec<u8>,
    /// The case that first showed it.
    pub first_case: String,
    /// How many cases failed this way.
    pub cases: u64,
    /// How many more were skipped, as each would cost a restart.
    pub not_run: u64,
    /// Whether the input passes in a fresh process, so that earlier cases have a part in it.
    pub needs_earlier_cases: bool,
    /// The reason in the known-failures file.
    pub known: Option<String>,
    /// Where the input was saved.
    pub file: Option<PathBuf>,
    /// A command that repeats it.
    pub repeat: Option<String>,
}

impl Finding {
    /// The first line of what the decoder did, without any stack trace.
    pub fn gist(&self) -> &str {
        self.actual.split("\\n").next().unwrap_or_default()
    }

    pub(super) fn blame_earlier_cases(&mut self) {
        self.needs_earlier_cases = true;
        self.rule += " This happened after earlier cases, and not in a fresh process. Look for a \
                      leak, or for state that one log leaves behind for the next.";
    }

    pub(super) fn new(name: String, features: &Features, trial: &Trial, failure: Failure) -> Self {
        let demand = match trial.kafka.grade {
            _ if failure.symptom.is_breakdown() => "A decoder must answer every input.",
            Grade::WellFormed => "This log is well-formed.",
            Grade::Tolerated => "A decoder may refuse this log, but must not read it wrongly.",
            Grade::Malformed => "This log is malformed.",
        };
        Self {
            name,
            rule: [demand].iter().chain(features.values()).copied().collect::<Vec<_>>().join(" "),
            expected: failure.expected,
            actual: failure.actual,
            entry: trial.entry,
            grade: trial.kafka.grade,
            description: trial.case.as_ref().map(ToString::to_string).unwrap_or_default(),
            data: trial.bytes.clone(),
            first_case: trial.name.clone(),
            cases: 1,
            not_run: 0,
            needs_earlier_cases: false,
            known: None,
            file: None,
            repeat: None,
        }
    }
}

impl Report {
    pub(super) fn new(mut decoder: Greeting, seed: u64) -> Self {
        decoder.name = printable(&decoder.name.chars().take(100).collect::<String>());
        let (total, formats, tolerated, findings, stale) = Default::default();
        Self { version: 1, decoder, seed, total, formats, tolerated, findings, stale }
    }

    pub(super) fn count(
        &mut self,
        format: Option<(i8, Codec)>,
        counter: fn(&mut Tally) -> &mut u64,
    ) {
        *counter(&mut self.total) += 1;
        if let Some(format) = format {
            *counter(self.formats.entry(format_name(format)).or_default()) += 1;
        }
    }

    pub(super) fn count_pass(
        &mut self,
        format: Option<(i8, Codec)>,
        kafka: &Verdict,
        response: Option<Response>,
    ) {
        self.count(format, |tally| &mut tally.passed);
        let Some(response) = response else { return };
        // With several quirks there is no telling which one the decoder answered to.
        let name = match kafka.quirks.iter().collect::<Vec<_>>()[..] {
            [] if kafka.error.is_some() => "wrapper-crc",
            [] => "only-a-cut-batch",
            [quirk] => quirk.name(),
            _ => return,
        };
        self.tolerated.entry(name.into()).or_default().insert(response);
    }

    /// Adds a finding, or joins it to the one of the same name. Gives its index.
    pub(super) fn add(&mut self, finding: Finding) -> usize {
        if let Some(index) = self.findings.iter().position(|known| known.name == finding.name) {
            self.findings[index].cases += 1;
            return index;
        }
        self.findings.push(finding);
        self.findings.len() - 1
    }

    /// Marks the findings that `known` lists. After a `complete` run, its other entries are stale.
    pub fn apply(&mut self, known: &KnownFailures, complete: bool) {
        for finding in &mut self.findings {
            finding.known = known.reason(&finding.name).map(String::from);
        }
        let names = known.entries.iter().map(|entry| entry.0.clone());
        self.stale = names
            .filter(|name| complete && self.findings.iter().all(|one| one.name != *name))
            .collect();
    }

    /// The known-failures file `text`, without its stale entries and with the new findings.
    pub fn updated_known_failures(&self, text: &str) -> String {
        let is_stale = |line: &&str| self.stale.contains(&super::known::split_entry(line).0);
        let kept = text.lines().filter(|line| !is_stale(line)).map(|line| format!("{line}\n"));
        let new = self.findings.iter().filter(|finding| finding.known.is_none());
        let added =
            new.map(|one| format!("{}: expected {}; got {}\n", one.name, one.expected, one.gist()));
        kept.chain(added).collect()
    }

    /// Writes the input of each new finding to `directory`, and asks `repeat` for its command.
    pub fn save_inputs(
        &mut self,
        directory: &Path,
        repeat: impl Fn(&Finding) -> Option<String>,
    ) -> io::Result<()> {
        for finding in self.findings.iter_mut().filter(|finding| finding.known.is_none()) {
            if finding.file.is_none() {
                let name: String = finding.name.replace('/', "_").chars().take(200).collect();
                let file = directory.join(name + ".bin");
                fs::create_dir_all(directory)?;
                fs::write(&file, &finding.data)?;
                finding.file = Some(file);
            }
            finding.repeat = repeat(finding);
        }
        Ok(())
    }

    /// Whether every finding is known, and no known failure is stale.
    pub fn passed(&self) -> bool {
        self.stale.is_empty() && self.findings.iter().all(|finding| finding.known.is_some())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cases = counted(self.cases, "case");
        if let Some(reason) = &self.known {
            return writeln!(f, "known {} ({cases}): {reason}", self.name);
        }
        writeln!(f, "FAIL {} ({cases}, first {})", self.name, printable(&self.first_case))?;
        writeln!(f, "  rule      {}", self.rule)?;
        writeln!(f, "  expected  {}", self.expected)?;
        writeln!(f, "  actual    {}", self.actual)?;
        if !self.description.is_empty() {
            writeln!(f, "  input     {}", self.description.replace('\n', "\n            "))?;
        }
        if let Some(file) = &self.file {
            writeln!(
                f,
                "  file      {} (see `batchfuzz explain`)",
                printable(&file.to_string_lossy())
            )?;
        }
        if let Some(repeat) = &self.repeat {
            writeln!(f, "  repeat    {repeat}")?;
        }
        if self.not_run > 0 {
            writeln!(f, "  skipped   {} like it", counted(self.not_run, "more case"))?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (known, new): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|finding| finding.known.is_some());
        new.iter().chain(&known).try_for_each(|finding| write!(f, "{finding}"))?;
        for name in &self.stale {
            writeln!(f, "STALE {name}: it no longer fails, so remove it from the known failures")?;
        }
        for (response, verb) in
            [(Response::Refuses, "refuses"), (Response::ReadsOtherwise, "reads otherwise")]
        {
            let quirks =
                self.tolerated.iter().filter(|(_, responses)| responses.contains(&response));
            let names: Vec<_> = quirks.map(|(name, _)| name.as_str()).collect();
            if !names.is_empty() {
                writeln!(f, "Allowed: of what Kafka tolerates, it {verb} {}", names.join(", "))?;
            }
        }
        let Tally { passed, failed, skipped } = self.total;
        writeln!(
            f,
            "{}: {} passed, {failed} failed, {skipped} skipped; {}, {} known",
            self.decoder.name,
            counted(passed, "case"),
            counted(new.len(), "new finding"),
            known.len(),
        )
    }
}
