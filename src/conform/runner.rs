//! Puts cases to a decoder, and boils its failures down to a few findings.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::features::{self, Features};
use super::grade::{self, Failure, Response, Symptom};
use super::report::{Finding, Report};
use super::suite::{self, Named};
use crate::case::Case;
use crate::catalogue::{Codec, Entry, ErrorId};
use crate::decode::Decoder;
use crate::generate::{Generator, Settings};
use crate::protocol::{Greeting, Reply};
use crate::shrink::Shrinker;
use crate::verdict::{Grade, Verdict};

/// How long one failure is shrunk at most.
const SHRINK_TIME: Duration = Duration::from_secs(10);

/// What to run.
#[derive(Clone, Debug)]
pub struct Options {
    /// Chooses the generated cases.
    pub seed: u64,
    /// How many generated cases follow the named suite.
    pub cases: u64,
    /// Runs only the cases whose name holds this. Generated ones are `generated/NUMBER/`.
    pub filter: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, cases: 4000, filter: None }
    }
}

/// A decoder as the runner sees it: a [`Subject`](super::Subject), or an adapter's process.
pub trait Probe {
    /// What it can be asked.
    fn introduction(&self) -> Greeting;

    /// Its reply to one log.
    fn ask(&mut self, entry: Entry, log: &[u8], patience: Patience) -> Result<Reply, Halt>;
}

/// How an adapter's process is waited for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// For the reply.
    Usual,
    /// Also for a sign of life after the reply, so that dying then is blamed on this case.
    Thorough,
    /// As `Thorough`, but not for long: a hang is being shrunk.
    Brief,
}

/// Why an adapter's process gave no reply.
#[derive(Debug)]
pub enum Halt {
    /// It broke down, and will be started again.
    BrokeDown(Failure),
    /// It cannot be started.
    CannotRun(String),
    /// The user asked to stop.
    Interrupted,
}

impl std::fmt::Display for Halt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::BrokeDown(failure) => write!(f, "the adapter broke down: {}", failure.actual),
            Self::CannotRun(reason) => f.write_str(reason),
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Halt {}

type Format = (i8, Codec);

pub(super) fn format_name((magic, codec): Format) -> String {
    format!("v{magic}-{codec}")
}

fn declares(greeting: &Greeting, entry: Entry, formats: &[Format]) -> bool {
    let reads = |(magic, codec): &Format| {
        greeting.magics.contains(magic) && greeting.codecs.contains(codec)
    };
    greeting.entries.contains(&entry) && formats.iter().all(reads)
}

pub(super) fn can_grade(
    greeting: &Greeting,
    entry: Entry,
    formats: &[Format],
    kafka: &Verdict,
) -> bool {
    let past_limit = kafka.error.is_some_and(|error| error.id() == ErrorId::BatchLimit);
    declares(greeting, entry, formats) && !grade::needs_crc(greeting, kafka) && !past_limit
}

/// A log on its way to the decoder.
#[derive(Clone)]
struct Trial {
    name: String,
    entry: Entry,
    /// Absent for a replayed file.
    case: Option<Case>,
    bytes: Vec<u8>,
    formats: Vec<Format>,
    kafka: Verdict,
}

/// Failures like this one belong to a finding, and need no shrinking of their own.
struct Precedent {
    finding: usize,
    symptom: Symptom,
    features: Vec<&'static str>,
    formats: Vec<Format>,
    /// Whether it cost a restart, so that such cases are not worth running again.
    costly: bool,
}

struct Shared {
    report: Report,
    precedents: Vec<Precedent>,
}

/// One run on one decoder. Several threads may share it, each with a probe of its own.
pub struct Runner {
    greeting: Greeting,
    options: Options,
    generator: Generator,
    suite: Vec<Named>,
    shared: Mutex<Shared>,
}

impl Runner {
    /// Plans a run for the decoder that gave `greeting`, which must declare some format.
    pub fn new(greeting: Greeting, options: Options) -> Self {
        let settings =
            Settings { entries: greeting.entries.clone(), max_bytes: 140_000, compress: true };
        let generator = Generator::new(&settings, &greeting.magics, &greeting.codecs);
        let mut suite = suite::named(&greeting.entries);
        suite.retain(|named| options.selects(&named.name));
        let shared =
            Shared { report: Report::new(greeting.clone(), options.seed), precedents: Vec::new() };
        Self { greeting, options, generator, suite, shared: Mutex::new(shared) }
    }

    /// How many times [`run_planned`](Self::run_planned) reports progress.
    pub fn planned(&self) -> u64 {
        self.suite.len() as u64 + self.options.cases
    }

    /// Runs the named suite, and then the generated cases.
    pub fn run_planned(&self, probe: &mut dyn Probe, progress: &dyn Fn()) -> Result<(), Halt> {
        let mut worker = Worker::new(self, probe);
        for named in &self.suite {
            worker.run_case(named.name.clone(), named.case.clone())?;
            progress();
        }
        worker.run_generated(&mut (0..self.options.cases).inspect(|_| progress()))
    }

    /// Runs the generated cases with these numbers.
    pub fn run_generated(
        &self,
        probe: &mut dyn Probe,
        numbers: &mut dyn Iterator<Item = u64>,
    ) -> Result<(), Halt> {
        Worker::new(self, probe).run_generated(numbers)
    }

    /// Runs one log that has no model, such as a saved input.
    pub fn replay(
        &self,
        probe: &mut dyn Probe,
        name: String,
        entry: Entry,
        bytes: Vec<u8>,
    ) -> Result<(), Halt> {
        let mut worker = Worker::new(self, probe);
        let kafka = Verdict::of(&mut worker.decoder, entry, &bytes);
        // A malformed log must be refused whichever format its damage makes it claim.
        let formats =
            if kafka.grade == Grade::Malformed { Vec::new() } else { features::formats(&bytes) };
        worker.patience = Patience::Thorough;
        worker.run(Trial { name, entry, case: None, bytes, formats, kafka })
    }

    /// What was found.
    pub fn into_report(self) -> Report {
        self.shared.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()).report
    }

    fn shared(&self) -> std::sync::MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| name.contains(&filter.to_ascii_lowercase()))
    }
}

struct Worker<'a> {
    runner: &'a Runner,
    probe: &'a mut dyn Probe,
    decoder: Decoder,
    patience: Patience,
    /// The last case that got a reply.
    previous: Option<Trial>,
}

/// A pass, or a failure and whether it cost a restart.
type Answer = Result<Option<Response>, (Failure, bool)>;

impl<'a> Worker<'a> {
    fn new(runner: &'a Runner, probe: &'a mut dyn Probe) -> Self {
        Self { runner, probe, decoder: Decoder::new(), patience: Patience::Usual, previous: None }
    }

    fn run_generated(&mut self, numbers: &mut dyn Iterator<Item = u64>) -> Result<(), Halt> {
        for number in numbers {
            let name = format!("generated/{number}/");
            if self.runner.options.selects(&name) {
                let seed = self.runner.options.seed.rotate_left(40) ^ number;
                self.run_case(name, self.runner.generator.case_from_seed(seed))?;
            }
        }
        Ok(())
    }

    fn run_case(&mut self, name: String, case: Case) -> Result<(), Halt> {
        if !case.is_portable() {
            return Ok(());
        }
        let formats = formats_of(&case);
        match self.trial(name, case) {
            Some(trial) => self.run(trial),
            None => {
                self.runner
                    .shared()
                    .report
                    .count(formats.first().copied(), |tally| &mut tally.skipped);
                Ok(())
            }
        }
    }

    /// `None` for a case outside what the decoder declares.
    fn trial(&mut self, name: String, case: Case) -> Option<Trial> {
        let (entry, formats) = (case.entry, formats_of(&case));
        let bytes = declares(&self.runner.greeting, entry, &formats).then(|| case.build())??.bytes;
        let kafka = Verdict::of(&mut self.decoder, entry, &bytes);
        Some(Trial { name, entry, case: Some(case), bytes, formats, kafka })
    }

    fn run(&mut self, trial: Trial) -> Result<(), Halt> {
        let format = trial.formats.first().copied();
        if !can_grade(&self.runner.greeting, trial.entry, &trial.formats, &trial.kafka)
            || self.would_break_down(&trial)
        {
            self.runner.shared().report.count(format, |tally| &mut tally.skipped);
            return Ok(());
        }
        let mut answer = self.ask(&trial, self.patience)?;
        if let (Err((first, true)), Some(previous)) = (answer.clone(), self.previous.take()) {
            // The process may have been doomed before this case. A fresh one tells.
            answer = self.ask(&trial, Patience::Thorough)?;
            if !matches!(answer, Err((_, true))) {
                match self.ask(&previous, Patience::Thorough)? {
                    Err((failure, true)) => self.record_failure(&previous, failure, true)?,
                    _ => drop(self.runner.shared().report.add(unrepeatable(&trial, first))),
                }
            }
        }
        match answer {
            Ok(response) => self.runner.shared().report.count_pass(format, &trial.kafka, response),
            Err((failure, restarted)) => {
                self.runner.shared().report.count(format, |tally| &mut tally.failed);
                self.record_failure(&trial, failure, restarted)?;
            }
        }
        self.previous = Some(trial);
        Ok(())
    }

    fn ask(&mut self, trial: &Trial, patience: Patience) -> Result<Answer, Halt> {
        match self.probe.ask(trial.entry, &trial.bytes, patience) {
            Ok(reply) => Ok(grade::judge(&self.runner.greeting, &trial.kafka, &reply)
                .map_err(|failure| (failure, false))),
            Err(Halt::BrokeDown(failure)) => Ok(Err((failure, true))),
            Err(halt) => Err(halt),
        }
    }

    fn features(&mut self, trial: &Trial) -> Features {
        let model = trial.case.as_ref().map(|case| &case.log);
        features::of(&mut self.decoder, trial.entry, &trial.bytes, &trial.kafka, model)
    }

    fn precedent(&mut self, trial: &Trial, wanted: impl Fn(&Precedent) -> bool) -> Option<usize> {
        let applies = |one: &&Precedent| {
            // A quirk can tie a log to its format, and then shrinking would not find the precedent.
            let any_format =
                trial.kafka.grade == Grade::Tolerated && !one.costly && !one.features.is_empty();
            wanted(one)
                && (any_format || one.formats.iter().any(|format| trial.formats.contains(format)))
        };
        self.runner.shared().precedents.iter().find(applies)?;
        let has = self.features(trial);
        let shared = self.runner.shared();
        let mut precedents = shared.precedents.iter().filter(applies);
        precedents
            .find(|one| one.features.iter().all(|name| has.contains_key(name)))
            .map(|one| one.finding)
    }

    fn would_break_down(&mut self, trial: &Trial) -> bool {
        let finding = self.precedent(trial, |precedent| precedent.costly);
        finding
            .inspect(|&finding| self.runner.shared().report.findings[finding].not_run += 1)
            .is_some()
    }

    fn record_failure(
        &mut self,
        trial: &Trial,
        failure: Failure,
        restarted: bool,
    ) -> Result<(), Halt> {
        let symptom = failure.symptom;
        if let Some(finding) = self.precedent(trial, |precedent| precedent.symptom == symptom) {
            self.runner.shared().report.findings[finding].cases += 1;
            return Ok(());
        }
        let (shrunk, failure) = self.shrink(trial, failure)?;
        let mut features = self.features(&shrunk);
        let error = features::of_error(&shrunk.kafka).map(|error| error.0);
        if features.contains_key(features::SEVERAL_BATCHES) {
            // A second batch cannot help starting above 0.
            features.remove(features::NONZERO_OFFSET);
            if symptom == Symptom::Accepts {
                // It refuses the bad batch on its own, so which error it is does not matter.
                features =
                    [(features::SEVERAL_BATCHES, "An error counts after a sound batch too.")]
                        .into();
            }
        }
        let finding = Finding::new(
            finding_name(symptom, &shrunk, &features),
            &features,
            &shrunk.view(),
            failure,
        );
        // Dropping compression can turn one error into another, and the precedent is for this one.
        let own_error = features::of_error(&trial.kafka).map(|error| error.0);
        let as_found =
            |name: &'static str| own_error.filter(|_| Some(name) == error).unwrap_or(name);
        let features = features.into_keys().map(as_found).collect();
        let mut shared = self.runner.shared();
        let finding = shared.report.add(finding);
        // Of several formats, only those that the shrunk case kept are known to matter.
        let formats = if trial.formats.len() > 1 { shrunk.formats } else { trial.formats.clone() };
        shared.precedents.push(Precedent {
            finding,
            symptom,
            features,
            formats,
            costly: restarted,
        });
        Ok(())
    }

    fn shrink(&mut self, trial: &Trial, failure: Failure) -> Result<(Trial, Failure), Halt> {
        let original = (trial.clone(), failure);
        let Some(case) = trial.case.clone() else { return Ok(original) };
        let symptom = original.1.symptom;
        let patience = match symptom {
            Symptom::Hangs => Patience::Brief,
            _ if symptom.is_breakdown() => Patience::Thorough,
            _ => Patience::Usual,
        };
        let (mut best, mut shrinker, started) =
            (original.clone(), Shrinker::new(case), Instant::now());
        while let Some(case) = shrinker.next_candidate().filter(|_| started.elapsed() < SHRINK_TIME)
        {
            let gradable = |trial: &Trial| !grade::needs_crc(&self.runner.greeting, &trial.kafka);
            let Some(candidate) = self.trial(trial.name.clone(), case.clone()).filter(gradable)
            else {
                continue;
            };
            if let Err((failure, _)) = self.ask(&candidate, patience)?
                && failure.symptom == symptom
            {
                shrinker.accept(case);
                best = (candidate, failure);
            }
        }
        if patience == Patience::Brief {
            // It may only have been slow.
            return Ok(match self.ask(&best.0, Patience::Thorough)? {
                Err((failure, _)) if failure.symptom == symptom => (best.0, failure),
                _ => original,
            });
        }
        Ok(best)
    }
}

impl Trial {
    fn view(&self) -> super::report::Input<'_> {
        let description = self.case.as_ref().map(Case::to_string).unwrap_or_default();
        super::report::Input {
            name: &self.name,
            entry: self.entry,
            bytes: &self.bytes,
            grade: self.kafka.grade,
            description,
        }
    }
}

/// The faulted batch's format first.
fn formats_of(case: &Case) -> Vec<Format> {
    let mut formats = Vec::new();
    for batch in case.fault().map(|fault| fault.1).into_iter().chain(&case.log.batches) {
        if !formats.contains(&(batch.magic, batch.packing.codec)) {
            formats.push((batch.magic, batch.packing.codec));
        }
    }
    formats
}

fn finding_name(symptom: Symptom, shrunk: &Trial, features: &Features) -> String {
    let formats = if shrunk.formats.is_empty() {
        features::formats(&shrunk.bytes)
    } else {
        shrunk.formats.clone()
    };
    let mut formats: Vec<_> = formats.into_iter().map(format_name).collect();
    formats.sort();
    formats.dedup();
    let features: Vec<_> = features.keys().copied().collect();
    let is_any = formats.is_empty()
        || (symptom == Symptom::Accepts && features == [features::SEVERAL_BATCHES]);
    let formats = if is_any { "any".into() } else { formats.join("+") };
    [symptom.name(), formats, features.join("+")].join("/").trim_end_matches('/').into()
}

fn unrepeatable(trial: &Trial, failure: Failure) -> Finding {
    let rule = "This happened after earlier cases, and not again in a fresh process. \
                Look for a leak, or for state that one log leaves behind for the next.";
    Finding::new(
        format!("{}/unrepeatable", failure.symptom.name()),
        &[("", rule)].into(),
        &trial.view(),
        failure,
    )
}
