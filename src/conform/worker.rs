//! Puts cases to one probe, and boils its failures down to a few findings.

use std::time::{Duration, Instant};

use super::features::{self, Features};
use super::grade::{self, Failure, Response, Symptom};
use super::report::Finding;
use super::trial::{Format, Trial, can_grade, declares, format_name, formats_of};
use super::{Halt, Patience, Probe, Runner};
use crate::cases::case::Case;
use crate::cases::shrink::Shrinker;
use crate::kafka::catalogue::Entry;
use crate::kafka::decode::Decoder;
use crate::kafka::verdict::{Grade, Verdict};

/// The most [cost](Trial::cost) spent on shrinking one failure. Unlike time, it repeats exactly.
const SHRINK_BUDGET: usize = 100 << 20;
/// A breakdown costs a restart at each step, so there time is a limit too.
const SHRINK_TIME: Duration = Duration::from_secs(10);
/// Any decoder answers a trial of this cost at once.
const SMALL: usize = 10_000;

/// Failures like this one belong to a finding, and need no shrinking of their own.
pub struct Precedent {
    pub finding: usize,
    symptom: Symptom,
    features: Vec<&'static str>,
    formats: Vec<Format>,
    /// Whether it cost a restart, so that such cases are not worth running again.
    pub costly: bool,
}

pub struct Worker<'a> {
    runner: &'a Runner,
    probe: &'a mut dyn Probe,
    decoder: Decoder,
    patience: Patience,
    /// The last case that got a reply.
    previous: Option<Trial>,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    SameFormat,
    AnyFormat,
}

/// A pass, or a failure and whether it cost a restart.
type Answer = Result<Option<Response>, (Failure, bool)>;

impl<'a> Worker<'a> {
    pub fn new(runner: &'a Runner, probe: &'a mut dyn Probe) -> Self {
        Self { runner, probe, decoder: Decoder::new(), patience: Patience::Usual, previous: None }
    }

    pub fn run_generated(&mut self, numbers: &mut dyn Iterator<Item = u64>) -> Result<(), Halt> {
        for number in numbers {
            let name = format!("generated/{number}/");
            if self.runner.options.selects(&name) {
                let seed = self.runner.options.seed.rotate_left(40) ^ number;
                self.run_case(name, self.runner.generator.case_from_seed(seed))?;
            }
        }
        Ok(())
    }

    pub fn run_case(&mut self, name: String, case: Case) -> Result<(), Halt> {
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

    pub fn replay(&mut self, name: String, entry: Entry, bytes: Vec<u8>) -> Result<(), Halt> {
        let kafka = Verdict::of(&mut self.decoder, entry, &bytes);
        // A malformed log must be refused whichever format its damage makes it claim.
        let formats =
            if kafka.grade == Grade::Malformed { Vec::new() } else { features::formats(&bytes) };
        self.patience = Patience::Thorough;
        self.run(Trial { name, entry, case: None, bytes, formats, kafka })
    }

    /// Whether the decoder answers this log rightly.
    pub fn passes(&mut self, entry: Entry, bytes: Vec<u8>) -> Result<bool, Halt> {
        let kafka = Verdict::of(&mut self.decoder, entry, &bytes);
        let (name, case, formats) = Default::default();
        Ok(self.ask(&Trial { name, entry, case, bytes, formats, kafka }, Patience::Usual)?.is_ok())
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
        // Once a hang is known, the like of it in another format is not waited out again.
        let may_hang = trial.cost() < SMALL
            && self
                .precedent(&trial, Scope::AnyFormat, |one| one.symptom == Symptom::Hangs)
                .is_some();
        let mut answer =
            self.ask(&trial, if may_hang { Patience::Brief } else { self.patience })?;
        if let (Err((first, true)), Some(previous)) = (answer.clone(), self.previous.take()) {
            // The process may have been doomed before this case. A fresh one tells.
            let is_small_hang = first.symptom == Symptom::Hangs && trial.cost() < SMALL;
            answer =
                self.ask(&trial, if is_small_hang { Patience::Brief } else { Patience::Thorough })?;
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

    fn precedent(
        &mut self,
        trial: &Trial,
        scope: Scope,
        wanted: impl Fn(&Precedent) -> bool,
    ) -> Option<usize> {
        let in_format =
            |one: &Precedent| one.formats.iter().any(|format| trial.formats.contains(format));
        let applies =
            |one: &&Precedent| wanted(one) && (scope == Scope::AnyFormat || in_format(one));
        self.runner.shared().precedents.iter().find(applies)?;
        let has = self.features(trial);
        let shared = self.runner.shared();
        let mut precedents = shared.precedents.iter().filter(applies);
        precedents
            .find(|one| one.features.iter().all(|name| has.contains_key(name)))
            .map(|one| one.finding)
    }

    fn would_break_down(&mut self, trial: &Trial) -> bool {
        let finding = self.precedent(trial, Scope::SameFormat, |precedent| precedent.costly);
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
        // A quirk can tie a log to its format, and then shrinking would not lead to the precedent.
        let is_tied = trial.kafka.grade == Grade::Tolerated && !restarted;
        let known =
            self.precedent(trial, Scope::SameFormat, |one| one.symptom == symptom).or_else(|| {
                self.precedent(trial, Scope::AnyFormat, |one| {
                    is_tied && one.symptom == symptom && !one.features.is_empty()
                })
            });
        if let Some(finding) = known {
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
        let finding =
            Finding::new(finding_name(symptom, &shrunk, &features), &features, &shrunk, failure);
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
        let mut spent = 0;
        let has_time = || !symptom.is_breakdown() || started.elapsed() < SHRINK_TIME;
        while let Some(case) =
            shrinker.next_candidate().filter(|_| spent < SHRINK_BUDGET && has_time())
        {
            let gradable = |trial: &Trial| !grade::needs_crc(&self.runner.greeting, &trial.kafka);
            let Some(candidate) = self.trial(trial.name.clone(), case.clone()).filter(gradable)
            else {
                continue;
            };
            spent += candidate.cost();
            if let Err((failure, _)) = self.ask(&candidate, patience)?
                && failure.symptom == symptom
            {
                shrinker.accept(case);
                best = (candidate, failure);
            }
        }
        let is_confirmed = |one: &Precedent| one.symptom == Symptom::Hangs;
        if patience == Patience::Brief
            && (best.0.cost() >= SMALL
                || self.precedent(&best.0, Scope::AnyFormat, is_confirmed).is_none())
        {
            // It may only have been slow.
            return Ok(match self.ask(&best.0, Patience::Thorough)? {
                Err((failure, _)) if failure.symptom == symptom => (best.0, failure),
                _ => original,
            });
        }
        Ok(best)
    }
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
    let name = format!("{}/unrepeatable", failure.symptom.name());
    let mut finding = Finding::new(name, &Features::new(), trial, failure);
    finding.blame_earlier_cases();
    finding
}
