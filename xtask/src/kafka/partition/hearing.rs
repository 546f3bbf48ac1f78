//! Puts one specimen and its repaired copy to Kafka, and collects the promises that are broken.

use std::collections::BTreeSet;

use anyhow::Result;
use batchfuzz::selftest::partition::{Answer, Broken, Specimen, Start, Trial, Verdict};
use tempfile::TempDir;

use crate::kafka::judge::Judge;

pub struct Kafka {
    judge: Judge,
    _scratch: TempDir,
}

/// The offsets that Kafka's consumer is to read on from.
#[derive(Clone, Copy, PartialEq)]
pub enum Seeks {
    /// Those that `check` gives.
    Advised,
    /// Also any that it might give one day.
    Likely,
}

pub struct Hearing {
    pub verdicts: [Verdict; 2],
    /// At most one for each promise.
    pub broken: Vec<Broken>,
    pub passes_check: bool,
    pub seeks: usize,
    /// At how many of the starts `check` told whether the load fails.
    pub forecasts: usize,
    pub needed_decision: bool,
    pub lost_nothing: bool,
    pub hides_an_outcome: bool,
}

impl Kafka {
    pub fn start() -> Result<Self> {
        // Kafka flushes each file that it touches, which is quick only in memory.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        let option = format!("-Djava.io.tmpdir={}", scratch.path().display());
        // The codecs unpack their libraries to run them, which /dev/shm often forbids.
        let libraries = ["org.xerial.snappy.tempdir", "ZstdTempFolder"]
            .map(|name| format!("-D{name}={}", std::env::temp_dir().display()));
        let options = [&option, &libraries[0], &libraries[1], "-XX:TieredStopAtLevel=1"];
        Ok(Self { judge: Judge::start(&options, "batchfuzz.LogJudge")?, _scratch: scratch })
    }

    pub fn judge(&mut self) -> &mut Judge {
        &mut self.judge
    }

    pub fn hear(&mut self, specimen: &Specimen, seeks: Seeks) -> Result<Hearing> {
        let (trial, mut broken) = match Trial::of(specimen) {
            Ok(trial) => (Some(trial), Vec::new()),
            Err(broken) => (None, vec![broken]),
        };
        let advised = trial.as_ref().map(Trial::seeks).unwrap_or_default();
        let likely = if seeks == Seeks::Likely { specimen.likely_seeks() } else { Vec::new() };
        let tried = Vec::from_iter(BTreeSet::from_iter(likely.into_iter().chain(advised.clone())));
        let [first, second] = specimen.starts();
        let repaired = trial.as_ref().and_then(|trial| trial.repaired.as_ref());
        let mut questions = vec![specimen.question(first, &tried), specimen.question(second, &[])];
        if let Some(copy) = repaired {
            let starts = [Start::Clean, Start::Unclean];
            questions.extend(starts.map(|start| specimen.question_about(&copy.directory, start)));
        }
        let answers: Vec<Answer> = self.judge.ask_all(&questions)?;
        let verdicts = [
            specimen.verdict(first, &tried, &answers[0]),
            specimen.verdict(second, &[], &answers[1]),
        ];
        if let Some(trial) = &trial {
            broken.extend(trial.against_the_model().err());
            broken.extend(verdicts.iter().filter_map(|verdict| trial.against_kafka(verdict).err()));
        }
        broken.extend(
            answers[2..].iter().filter_map(|it| specimen.copy_is_served(repaired?, it).err()),
        );
        broken.sort_by_key(|one| one.promise);
        broken.dedup_by_key(|one| one.promise);
        let is_foretold = |start| trial.as_ref()?.foretold(start)?.fails;
        Ok(Hearing {
            verdicts,
            broken,
            passes_check: trial.as_ref().is_some_and(Trial::passes_check),
            seeks: advised.len(),
            forecasts: [first, second].into_iter().filter_map(is_foretold).count(),
            needed_decision: repaired.is_some_and(|copy| !copy.undecided.is_empty()),
            lost_nothing: repaired.is_some_and(|copy| copy.report.lost_nothing()),
            hides_an_outcome: specimen.hides_an_outcome(),
        })
    }
}
