//! The consumer role: a script is served, and the records that the application got come back.

use std::sync::atomic::AtomicBool;

use super::probe::Observation;
use super::trial::{Trial, served_bytes};
use super::{describe, features as of_script, judge};
use crate::cases::encode::open;
use crate::cases::fetches::{self, END_KEY, Generator, Reading, Scenario, Script};
use crate::cases::model::{Batch, Log};
use crate::conform::protocol::Greeting;
use crate::conform::role::{Exhibit, Format, Halt, Judgement, Role, Traits};
use crate::conform::transport::loopback::PARTITIONS;
use crate::conform::{SetupError, features, suite};
use crate::kafka::catalogue::{Entry, ErrorId};
use crate::kafka::consume::{Assignment, Error, Isolation, StoredBatch};
use crate::kafka::decode::Head;

/// A consumer, as its greeting describes it.
pub struct ConsumerRole {
    greeting: Greeting,
    pub(super) generator: Generator,
    /// Set once a long wait has shown that the program can miss an end record. From then on a
    /// short wait is enough to tell.
    pub(super) misses_end_records: AtomicBool,
    /// Stands in for the named suite, so that many short runs need not each build it.
    pub only: Option<Vec<(String, Scenario)>>,
}

impl ConsumerRole {
    /// It is an error if the greeting declares no format.
    pub fn new(greeting: Greeting) -> Result<Self, SetupError> {
        let generator = Generator::new(&greeting.magics, &greeting.codecs);
        let mut generator = generator.ok_or(SetupError::NoFormat)?;
        generator.read_committed = greeting.read_committed;
        Ok(Self { greeting, generator, misses_end_records: AtomicBool::new(false), only: None })
    }

    fn scenario(&self, isolation: Isolation, readings: impl Into<Vec<Reading>>) -> Scenario {
        let mut scenario = Scenario::new(isolation, readings);
        scenario.end_format = self.generator.end_format();
        scenario
    }

    /// `None` where the program does not declare what the right answer hangs on.
    fn trial(&self, script: Script) -> Option<Trial> {
        if script.isolation == Isolation::ReadCommitted && !self.greeting.read_committed {
            return None;
        }
        let trial = features::with_decoder(|decoder| Trial::of(script, decoder))?;
        let can_grade = |id| match id {
            ErrorId::CrcMismatch => self.greeting.checks_crc,
            id => id != ErrorId::BatchLimit,
        };
        let mut errors = trial.expected.iter().filter_map(|expected| expected.verdict.error);
        errors.all(|error| can_grade(error.id())).then_some(trial)
    }

    /// One partition that holds the batches of a plain file, read from the first.
    fn script_of(&self, log: &[u8]) -> Script {
        let (batches, rest) = open::split(log);
        let stored = |data: &[u8], last_offset| StoredBatch {
            last_offset,
            data: data.into(),
            ..StoredBatch::default()
        };
        let mut partition = Assignment::default();
        for batch in batches {
            let is_whole = batch.len() >= Head(batch).least_size();
            let last_offset =
                if is_whole { Head(batch).last_offset() } else { Head(batch).offset() };
            partition.log.batches.push(stored(batch, last_offset));
        }
        let mut next = partition.log.whole().high_watermark().max(0);
        if !rest.is_empty() {
            partition.log.batches.push(stored(rest, next));
            next = next.saturating_add(1);
        }
        partition
            .log
            .batches
            .iter_mut()
            .last()
            .into_iter()
            .for_each(|last| last.cut_after = Some(0));
        let end = Batch::with_key(self.generator.end_format(), END_KEY);
        partition
            .log
            .batches
            .push(stored(&Log { first_offset: next, ..Log::of([end]) }.encode(), next));
        Script::new(Isolation::ReadUncommitted, vec![partition])
    }
}

fn formats_of(scenario: &Scenario) -> Vec<Format> {
    let faulted = scenario.batches().filter(|batch| batch.fault.is_some());
    let mut formats = Vec::new();
    for batch in faulted.chain(scenario.batches()) {
        let format = (batch.magic, batch.packing.codec);
        formats.extend((!formats.contains(&format)).then_some(format));
    }
    formats
}

impl Role for ConsumerRole {
    type Scenario = Scenario;
    type Trial = Trial;
    type Observation = Observation;

    const DEFAULT_CASES: u64 = 1000;
    const DEFAULT_JOBS: usize = 32;

    fn greeting(&self) -> &Greeting {
        &self.greeting
    }

    /// The decoders' valid logs, the consumers' own scenarios, and then the decoders' faults.
    fn named(&self) -> Vec<(String, Scenario)> {
        if let Some(only) = &self.only {
            return only.clone();
        }
        let of_log = |named: suite::Named| {
            let readings = [Reading::of_log(&named.case.log)];
            (named.name, self.scenario(Isolation::ReadUncommitted, readings))
        };
        let own = fetches::named().into_iter();
        let own = own.map(|(name, one)| (name, self.scenario(one.isolation, one.readings)));
        let logs =
            suite::named(&[Entry::Fetch]).into_iter().filter(|named| named.case.is_portable());
        let (valid, faulted): (Vec<_>, Vec<_>) =
            logs.partition(|named| named.case.fault().is_none());
        valid.into_iter().map(of_log).chain(own).chain(faulted.into_iter().map(of_log)).collect()
    }

    fn generated(&self, seed: u64) -> Scenario {
        self.generator.from_seed(seed)
    }

    fn simplest(&self) -> Scenario {
        let batch = Batch::with_key(self.generator.end_format(), b"k");
        self.scenario(Isolation::ReadUncommitted, [Reading::of([batch])])
    }

    fn prepare(&self, scenario: &Scenario) -> Option<Trial> {
        let formats = formats_of(scenario);
        let mut faults = scenario.batches().filter_map(|batch| batch.fault);
        if !self.greeting.declares(&formats) || faults.any(|fault| !fault.kind.place.portable) {
            return None;
        }
        let model = |reading: &Reading| {
            Log::of(reading.batches.iter().map(|one| one.batch.clone()).collect::<Vec<_>>())
        };
        let models = scenario.readings.iter().map(model).collect();
        Some(Trial { formats, models, ..self.trial(scenario.build()?.script)? })
    }

    fn format(&self, scenario: &Scenario) -> Option<Format> {
        formats_of(scenario).first().copied()
    }

    fn expects_error(&self, trial: &Trial) -> bool {
        trial.failing().is_some()
    }

    fn judge(&self, trial: &Trial, observation: &Observation) -> Judgement {
        judge::judge(trial, observation)
    }

    fn traits(&self, trial: &Trial) -> Traits {
        let features = features::with_decoder(|decoder| of_script::of(&trial.script, decoder));
        let mut all = Traits { formats: trial.formats.clone(), features, ..Traits::default() };
        let partitions = trial.script.partitions.iter().zip(&trial.expected);
        for (index, (partition, expected)) in partitions.enumerate() {
            let (bytes, model) = (served_bytes(partition), trial.models.get(index));
            let mut one = features::of_verdict(Entry::Fetch, &bytes, &expected.verdict, model);
            if expected.error == Some(Error::NoWholeBatch) {
                one.features.remove("cut");
                let rule = "A broker sends the first batch of a response whole, whatever its size.";
                one.features.insert("no-whole-batch", rule);
            }
            (all.grade, all.defect) = (all.grade.max(one.grade), all.defect.or(one.defect));
            all.features.extend(one.features);
        }
        all
    }

    fn shrink(&self, scenario: Scenario, fails: &mut dyn FnMut(&Scenario) -> Option<bool>) {
        scenario.shrink(fails);
    }

    fn cost(&self, trial: &Trial) -> usize {
        trial.cost()
    }

    fn exhibit(&self, trial: &Trial) -> Exhibit {
        let is_odd = trial.expected.iter().position(|one| one.undamaged.is_some());
        Exhibit {
            description: describe::trial(trial),
            entry: Entry::Fetch,
            data: served_bytes(&trial.script.partitions[is_odd.unwrap_or(0)]),
            scenario: serde_json::to_value(&*trial.script).ok(),
        }
    }

    fn load(&self, exhibit: Exhibit) -> Result<Trial, Halt> {
        let cannot = |problem: &dyn std::fmt::Display| {
            Halt::CannotRun(format!("the consumer cannot be graded on this file: {problem}"))
        };
        let script: Script = match exhibit.scenario {
            Some(saved) => serde_json::from_value(saved).map_err(|error| cannot(&error))?,
            None => self.script_of(&exhibit.data),
        };
        let has_no_end = |partition: &Assignment| partition.log.batches.is_empty();
        if !(1..=PARTITIONS as usize).contains(&script.partitions.len())
            || script.partitions.iter().any(has_no_end)
        {
            return Err(cannot(&format!("it must have 1 to {PARTITIONS} partitions with batches")));
        }
        let trial = self.trial(script).ok_or_else(|| {
            cannot(&"it needs what the greeting does not declare, or Kafka's own consumer stalls")
        })?;
        let partitions = trial.script.partitions.iter();
        let formats: Vec<_> =
            partitions.flat_map(|one| features::formats(&served_bytes(one))).collect();
        // A malformed log must be refused whichever format its damage makes it claim.
        if trial.failing().is_none() && !self.greeting.declares(&formats) {
            return Err(cannot(&"it does not declare the format of that log"));
        }
        Ok(Trial { formats, ..trial })
    }
}
