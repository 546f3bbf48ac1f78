//! How a report reads in a terminal: a summary, each new finding in full, and the verdict.

use std::fmt;

use super::{Finding, Report, Tally};
use crate::conform::failure::{Level, Response};
use crate::kafka::text::{counted, printable};

/// The summary lists this many new findings, so that it fits a screen.
const MAX_LISTED: usize = 16;
/// A finding names this many of its other inputs.
const MAX_ALSO: usize = 4;

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, level, .. } = self;
        let cases = counted(self.cases, "case");
        if let Some(reason) = &self.known {
            return writeln!(f, "known {name} ({level}, {cases}): {reason}");
        }
        writeln!(f, "{name} ({level}, {cases}, first {})", printable(&self.first_case))?;
        let mut line = |label: &str, text: &str| writeln!(f, "  {label:9} {text}");
        if self.changed {
            line(
                "new",
                "This finding is known, but these cases did not fail so when it was accepted.",
            )?;
        }
        line("harm", &self.harm)?;
        line("rule", &self.rule)?;
        line("expected", &self.expected)?;
        line("actual", &self.actual)?;
        if !self.description.is_empty() {
            line("input", &self.description.replace('\n', "\n            "))?;
        }
        for other in self.also.iter().take(MAX_ALSO) {
            line("also", &other.name.to_string())?;
        }
        if self.also.len() > MAX_ALSO {
            line("also", &format!("{} more", self.also.len() - MAX_ALSO))?;
        }
        if let Some(file) = &self.file {
            let hint = if self.scenario.is_none() { " (see `batchfuzz explain`)" } else { "" };
            line("file", &format!("{}{hint}", printable(&file.to_string_lossy())))?;
        }
        if let Some(repeat) = &self.repeat {
            line("repeat", repeat)?;
        }
        if self.not_run > 0 {
            line("skipped", &format!("{} like it", counted(self.not_run, "more case")))?;
        }
        writeln!(f)
    }
}

impl Report {
    fn write_summary(&self, f: &mut fmt::Formatter<'_>, new: &[&Finding]) -> fmt::Result {
        let at = |level: Level| {
            let count = new.iter().filter(|finding| finding.level == level).count();
            (count > 0).then(|| format!("{count} {level}"))
        };
        let levels: Vec<_> = Level::ALL.into_iter().filter_map(at).collect();
        let (name, count) = (&self.decoder.name, counted(new.len(), "new finding"));
        writeln!(f, "{name}: {count} ({})\n", levels.join(", "))?;
        for finding in new.iter().take(MAX_LISTED) {
            writeln!(f, "  {:11}{}", finding.level, finding.name)?;
        }
        if new.len() > MAX_LISTED {
            writeln!(f, "  and {} more, none of them worse", new.len() - MAX_LISTED)?;
        }
        writeln!(f)
    }

    fn write_notes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for name in &self.stale {
            writeln!(f, "STALE {name}: it no longer fails, so remove it from the known failures")?;
        }
        for name in &self.outdated {
            writeln!(f, "outdated {name}: batchfuzz no longer reports this, so it can be removed")?;
        }
        if self.unpinned > 0 {
            writeln!(
                f,
                "Matched by name alone, which can hide a new bug: {}. Update the file to pin the cases.",
                counted(self.unpinned, "known failure")
            )?;
        }
        if self.has_old_pins {
            writeln!(
                f,
                "The cases have changed since the known failures were written, so some are matched \
                 by name alone, which can hide a new bug. Update the file."
            )?;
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
        Ok(())
    }

    fn write_warnings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(actual) = &self.broken {
            writeln!(
                f,
                "BROKEN: it fails on one ordinary record, so no failure can be accepted: {actual}"
            )?;
        }
        if let Some(why) = &self.incomplete {
            writeln!(f, "INCOMPLETE: {}", printable(why.lines().next().unwrap_or_default()))?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (known, new): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|finding| finding.known.is_some());
        if !new.is_empty() {
            self.write_warnings(f)?;
            self.write_summary(f, &new)?;
        }
        for finding in &new {
            write!(f, "{} {finding}", if self.is_failed_by(finding) { "FAIL" } else { "WARN" })?;
        }
        known.iter().try_for_each(|finding| write!(f, "{finding}"))?;
        self.write_notes(f)?;
        self.write_warnings(f)?;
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
