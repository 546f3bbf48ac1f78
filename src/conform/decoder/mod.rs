//! The decoder role: the bytes of a log go in, and its records come out.

#[cfg(feature = "process")]
mod adapter;
mod differential;
mod judge;
mod missed_error;
mod reading;
mod subject;

#[cfg(feature = "process")]
pub use adapter::Question;
pub use differential::{Differential, Mismatch};
pub use reading::Reading;
pub use subject::{InProcess, Subject};

use super::protocol::Greeting;
use super::role::{Exhibit, Format, Halt, Judgement, Role, Traits};
use super::{SetupError, features, suite};
use crate::cases::case::Case;
use crate::cases::generate::{Generator, Settings};
use crate::cases::model::{self, Batch, Log};
use crate::cases::shrink::Shrinker;
use crate::kafka::catalogue::{Entry, ErrorId};
use crate::kafka::verdict::{Grade, Record, Verdict};

/// A decoder, as its greeting describes it.
pub struct DecoderRole {
    greeting: Greeting,
    generator: Generator,
}

/// A log on its way to the decoder.
pub struct Trial {
    entry: Entry,
    /// Absent for a replayed file.
    case: Option<Case>,
    bytes: Vec<u8>,
    kafka: Verdict,
}

impl Trial {
    fn new(entry: Entry, case: Option<Case>, bytes: Vec<u8>) -> Self {
        let kafka = features::with_decoder(|decoder| Verdict::of(decoder, entry, &bytes));
        Self { entry, case, bytes, kafka }
    }

    /// The records of its model, had it no fault and no cut.
    fn as_meant(&self) -> Option<Vec<Record>> {
        let mut case = self.case.clone()?;
        case.log.cut = None;
        case.log.batches.iter_mut().for_each(|batch| batch.fault = None);
        Some(case.build()?.predicted.records)
    }
}

impl DecoderRole {
    /// It is an error if the greeting declares no format.
    pub fn new(greeting: Greeting) -> Result<Self, SetupError> {
        let settings =
            Settings { entries: greeting.entries.clone(), max_bytes: 140_000, compress: true };
        let generator = Generator::try_new(&settings, &greeting.magics, &greeting.codecs);
        Ok(Self { generator: generator.map_err(|_| SetupError::NoFormat)?, greeting })
    }

    /// False where the right answer hangs on a CRC that it does not check, or on our own limit.
    fn can_grade(&self, trial: &Trial) -> bool {
        match trial.kafka.error.map(|error| error.id()) {
            Some(ErrorId::CrcMismatch) => self.greeting.checks_crc,
            Some(ErrorId::BatchLimit) => false,
            _ => true,
        }
    }
}

impl Role for DecoderRole {
    type Scenario = Case;
    type Trial = Trial;
    type Observation = Reading;

    const DEFAULT_CASES: u64 = 4000;

    fn greeting(&self) -> &Greeting {
        &self.greeting
    }

    fn named(&self) -> Vec<(String, Case)> {
        let suite = suite::named(&self.greeting.entries).into_iter();
        suite
            .filter(|named| named.case.is_portable())
            .map(|named| (named.name, named.case))
            .collect()
    }

    fn slow(&self) -> Vec<(String, Case)> {
        suite::slow(&self.greeting.entries).into_iter().map(|one| (one.name, one.case)).collect()
    }

    fn generated(&self, seed: u64) -> Case {
        let mut case = self.generator.case_from_seed(seed);
        if !case.is_portable() {
            case.log.batches.iter_mut().for_each(|batch| batch.fault = None);
        }
        case
    }

    fn simplest(&self) -> Case {
        let Greeting { entries, magics, codecs, .. } = &self.greeting;
        let readings = Generator::readings(entries, magics, codecs).into_iter();
        let plainest = readings.min_by_key(|&(_, magic, codec)| (-magic, codec));
        let (entry, magic, codec) = plainest.expect("the greeting declares a format");
        let record = model::Record { timestamp: 1000, ..model::Record::new("k", "v") };
        Case { entry, log: Log::of([Batch::new(magic, codec, [record])]) }
    }

    fn prepare(&self, case: &Case) -> Option<Trial> {
        let is_declared = self.greeting.entries.contains(&case.entry)
            && self.greeting.declares(&features::formats_of(&case.log));
        let built = (is_declared && case.is_portable()).then(|| case.build())??;
        Some(Trial::new(case.entry, Some(case.clone()), built.bytes))
            .filter(|trial| self.can_grade(trial))
    }

    fn format(&self, case: &Case) -> Option<Format> {
        features::formats_of(&case.log).first().copied()
    }

    fn expects_error(&self, trial: &Trial) -> bool {
        trial.kafka.error.is_some()
    }

    fn judge(&self, trial: &Trial, reading: &Reading) -> Judgement {
        judge::judge(&self.greeting, trial, reading)
    }

    fn traits(&self, trial: &Trial) -> Traits {
        let model = trial.case.as_ref().map(|case| &case.log);
        features::of_verdict(trial.entry, &trial.bytes, &trial.kafka, model)
    }

    fn shrink(&self, case: Case, fails: &mut dyn FnMut(&Case) -> Option<bool>) {
        let mut shrinker = Shrinker::new(case);
        while let Some(candidate) = shrinker.next_candidate() {
            match fails(&candidate) {
                Some(true) => shrinker.accept(candidate),
                Some(false) => {}
                None => return,
            }
        }
    }

    /// About how many bytes of JSON the log and its reply take.
    fn cost(&self, trial: &Trial) -> usize {
        let of_record = |record: &Record| {
            64 + 32 * record.headers.len() + record.value.as_ref().map_or(0, Vec::len)
        };
        trial.bytes.len() + trial.kafka.records.iter().map(of_record).sum::<usize>()
    }

    fn exhibit(&self, trial: &Trial) -> Exhibit {
        let description = trial.case.as_ref().map(ToString::to_string).unwrap_or_default();
        Exhibit { description, entry: trial.entry, data: trial.bytes.clone(), scenario: None }
    }

    fn load(&self, exhibit: Exhibit) -> Result<Trial, Halt> {
        let trial = Trial::new(exhibit.entry, None, exhibit.data);
        // A malformed log must be refused whichever format its damage makes it claim.
        let is_declared = trial.kafka.grade == Grade::Malformed
            || self.greeting.declares(&features::formats(&trial.bytes));
        let problem = match () {
            () if !self.greeting.entries.contains(&trial.entry) => "it does not declare that entry",
            () if !is_declared => "it does not declare the format of that log",
            () if !self.can_grade(&trial) => "the log needs a CRC check, or is past the size limit",
            () => return Ok(trial),
        };
        Err(Halt::CannotRun(format!("the decoder cannot be graded on this file: {problem}")))
    }
}

/// Whether Kafka's error is only its own trouble, so that reading on is no finding.
pub fn excuses(kafka: &Verdict) -> bool {
    kafka.only_trips
}
