//! Puts cases to one probe, and makes sure that each failure is blamed on the right one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Runner;
use super::plan::Planned;
use super::sample::{Sample, Shrunk, Stage, Tried, Wrong};
use crate::conform::failure::{Failure, Level, Symptom};
use crate::conform::known::CaseId;
use crate::conform::role::{Halt, Judgement, Patience, Probe, Role};

/// How many trials back a breakdown can be blamed.
const HISTORY: usize = 64;
/// Any program answers a trial of this cost at once.
pub const SMALL: usize = 10_000;

pub struct Lane<'a, 'r, R: Role> {
    pub runner: &'a Runner<'r, R>,
    pub probe: &'a mut dyn Probe<R>,
    /// The trials since the program started, latest first. The simplest one is `None`.
    history: VecDeque<Option<Arc<Sample<R>>>>,
    /// How many malformed inputs it has had since then.
    malformed: u64,
}

/// When the simplest case follows a trial, to see whether the program survived it.
#[derive(Clone, Copy, PartialEq)]
pub enum Checkup {
    Always,
    AfterFailure,
}

/// A judgement, and the breakdown that an earlier trial may have caused on the way to it.
pub struct Attempt<R: Role> {
    pub judgement: Judgement,
    unexplained: Option<(Failure, Vec<Arc<Sample<R>>>)>,
}

/// Whether a program that fails so on the simplest case is of no use at all.
fn is_fatal(failure: &Failure) -> bool {
    let symptom = failure.symptom;
    let in_one_field = symptom.name.starts_with("wrong-");
    let gives_nothing = [Symptom::WRONG_RECORD_COUNT.name, Symptom::DROPS.name];
    gives_nothing.contains(&symptom.name)
        || (!in_one_field && matches!(symptom.level, Level::Crash | Level::Stall | Level::Refusal))
}

impl<'a, 'r, R: Role> Lane<'a, 'r, R> {
    pub fn new(runner: &'a Runner<'r, R>, probe: &'a mut dyn Probe<R>) -> Self {
        Self { runner, probe, history: VecDeque::new(), malformed: 0 }
    }

    pub fn try_simplest(&mut self) -> Result<(), Halt> {
        if let Some(failure) = self.checkup(Patience::Full)? {
            self.runner.broken.store(true, Ordering::Relaxed);
            self.runner.queue().ledger.report.broken = Some(failure.actual);
            self.restart();
        }
        Ok(())
    }

    pub fn try_case(&mut self, case: Planned<R>) -> Result<Tried<R>, Halt> {
        let role = self.runner.role;
        let build = |id, scenario| (role.format(&scenario), Sample::of(role, id, scenario));
        let (format, sample) = match case {
            Planned::Named(id, scenario) => build(id, scenario),
            Planned::Generated { seed, number } => build(
                CaseId::Generated { seed, number },
                role.generated(seed.rotate_left(40) ^ number),
            ),
            Planned::Replayed(one) => (one.traits(role).formats.first().copied(), Some(one)),
        };
        let sample = sample.map(Arc::new);
        let mut tried = Tried { format, sample, failed: false, allowed: None, wrongs: Vec::new() };
        let Some(sample) = tried.sample.clone() else { return Ok(tried) };
        let mut patience = Patience::Full;
        if self.runner.queue().ledger.has_costly_findings() {
            let (traits, queue) = (sample.traits(role), self.runner.queue());
            if queue.ledger.would_break_down(traits).is_some() {
                return Ok(tried);
            }
            // Once a hang is known, the like of it in another format is not waited out again.
            if role.cost(&sample.trial) < SMALL && queue.ledger.may_hang(traits) {
                patience = Patience::Brief;
            }
        }
        let checkup = self.checkup_for(&sample);
        let Attempt { judgement, unexplained } = self.attempt(&sample, patience, checkup)?;
        if let Some((failure, suspects)) = unexplained {
            tried.wrongs = self.blame(&sample, failure, suspects)?;
        }
        (tried.failed, tried.allowed) = (!judgement.failures.is_empty(), judgement.allowed);
        tried.wrongs.extend(waiting(&sample, judgement.failures));
        Ok(tried)
    }

    /// A program whose first error sticks would pass every later malformed case unseen.
    fn checkup_for(&mut self, sample: &Sample<R>) -> Checkup {
        let is_malformed = self.runner.role.expects_error(&sample.trial);
        self.malformed += u64::from(is_malformed);
        match sample.id {
            CaseId::Replayed(_) => Checkup::Always,
            _ if is_malformed && self.malformed.is_power_of_two() => Checkup::Always,
            _ => Checkup::AfterFailure,
        }
    }

    /// Judges a trial. If the program is the worse for it, a fresh one must show the same.
    pub fn attempt(
        &mut self,
        sample: &Arc<Sample<R>>,
        patience: Patience,
        checkup: Checkup,
    ) -> Result<Attempt<R>, Halt> {
        let suspects: Vec<_> = self.history.iter().flatten().cloned().collect();
        let judgement = self.once(sample, patience, checkup)?;
        let costly = judgement.failures.iter().rev().find(|failure| failure.costly);
        let Some(first) = costly.filter(|_| !suspects.is_empty()).cloned() else {
            return Ok(Attempt { judgement, unexplained: None });
        };
        if !self.history.is_empty() {
            return Ok(Attempt { judgement, unexplained: None });
        }
        let is_small_hang =
            first.symptom == Symptom::HANGS && self.runner.role.cost(&sample.trial) < SMALL;
        let patience = if is_small_hang { Patience::Brief } else { patience };
        let judgement = self.once(sample, patience, Checkup::Always)?;
        let is_repeated = judgement.failures.iter().any(|failure| failure.costly);
        Ok(Attempt { judgement, unexplained: (!is_repeated).then_some((first, suspects)) })
    }

    /// Judges a trial, and leaves a program that works. What cost a restart is marked as costly.
    pub fn once(
        &mut self,
        sample: &Arc<Sample<R>>,
        patience: Patience,
        checkup: Checkup,
    ) -> Result<Judgement, Halt> {
        let mut judgement = self.ask(Some(sample), patience)?;
        let failures = &mut judgement.failures;
        let is_in_doubt = checkup == Checkup::Always || !failures.is_empty();
        if failures.iter().any(|failure| failure.costly) {
            self.restart();
        } else if is_in_doubt
            && !self.runner.broken.load(Ordering::Relaxed)
            && let Some(after) = self.checkup(patience)?
        {
            let failure = match after.symptom.level {
                Level::Crash => after,
                _ => {
                    let actual = format!("on the simplest input after it: {}", after.actual);
                    Failure::new(Symptom::STAYS_BROKEN, "later inputs are read as usual", &actual)
                }
            };
            if !self.restart() {
                return Err(Halt::Gone { failure, trials_ago: 1 });
            }
            if failures.is_empty() || failure.symptom != Symptom::STAYS_BROKEN {
                failures.push(failure);
            }
            failures.iter_mut().for_each(|failure| failure.costly = true);
        }
        Ok(judgement)
    }

    /// How the program fails on the simplest case, if that shows it to be of no use.
    fn checkup(&mut self, patience: Patience) -> Result<Option<Failure>, Halt> {
        Ok(self.ask(None, patience)?.failures.into_iter().find(is_fatal))
    }

    fn ask(&mut self, one: Option<&Arc<Sample<R>>>, patience: Patience) -> Result<Judgement, Halt> {
        let Runner { role, simplest, .. } = self.runner;
        let Some(sample) = one.map(|one| &**one).or(simplest.as_ref()) else {
            return Ok(Judgement::default());
        };
        self.history.push_front(one.cloned());
        self.history.truncate(HISTORY);
        match self.probe.observe(role, &sample.trial, patience) {
            Ok(observation) => Ok(role.judge(&sample.trial, &observation)),
            Err(Halt::BrokeDown(failure)) => Ok(failure.costly().into()),
            Err(halt) => Err(halt),
        }
    }

    /// False if the probe cannot give a fresh program.
    pub fn restart(&mut self) -> bool {
        let is_fresh = self.history.is_empty() || self.probe.restart();
        if is_fresh {
            (self.history, self.malformed) = Default::default();
        }
        is_fresh
    }

    /// Looks for the earlier trial that doomed the program, which `sample` alone does not.
    fn blame(
        &mut self,
        sample: &Arc<Sample<R>>,
        failure: Failure,
        suspects: Vec<Arc<Sample<R>>>,
    ) -> Result<Vec<Wrong<R>>, Halt> {
        // Memory builds up over many trials, and to try each again would take long.
        let depth = if failure.symptom == Symptom::EATS_MEMORY { 1 } else { HISTORY };
        for suspect in suspects.into_iter().take(depth) {
            let mut failures = self.once(&suspect, Patience::Full, Checkup::Always)?.failures;
            failures.retain(|failure| failure.costly);
            if !failures.is_empty() {
                return Ok(waiting(&suspect, failures).collect());
            }
        }
        let example = sample.example(self.runner.role, failure.clone());
        let stage = Stage::Shrunk(Shrunk::unrepeatable(example, None).into());
        Ok(vec![Wrong { sample: sample.clone(), failure, stage }])
    }

    /// Enters the finding of a program that is gone for good.
    pub fn last_word(&mut self, halt: Halt) -> Halt {
        if let Halt::Gone { failure, trials_ago } = &halt
            && let Some(sample) = self.history.iter().skip(*trials_ago).flatten().next()
        {
            let role = self.runner.role;
            let shrunk = Shrunk { example: sample.example(role, failure.clone()), pattern: None };
            let ledger = &mut self.runner.queue().ledger;
            ledger.enter(role, sample, failure, Some(&shrunk));
            ledger.report.count_run(sample.traits(role).formats.first().copied(), true, None);
        }
        halt
    }
}

fn waiting<R: Role>(
    sample: &Arc<Sample<R>>,
    failures: Vec<Failure>,
) -> impl Iterator<Item = Wrong<R>> {
    let wrong = |failure| Wrong { sample: sample.clone(), failure, stage: Stage::Waiting };
    failures.into_iter().map(wrong)
}
