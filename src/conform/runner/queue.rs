//! Hands out jobs to the probes, and enters their results in the order of the cases.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Options;
use super::conclude::{Ending, Outcome};
use super::ledger::Ledger;
use super::plan::{Plan, Planned};
use super::sample::{Sample, Shrunk, Stage, Tried, Wrong};
use crate::conform::failure::Failure;
use crate::conform::role::{Halt, Role};

/// How far the probes may work ahead of the oldest open case.
const MAX_AHEAD: usize = 1024;
/// Each of these cost a restart that its finding would have saved, so few may be waiting.
const MAX_COSTLY_AHEAD: usize = 6;

pub enum Job<R: Role> {
    /// Run the case with this index.
    Try(u64, Planned<R>),
    Shrink(Ticket, Arc<Sample<R>>, Failure),
}

/// The index of a case, and that of one of its failures.
pub struct Ticket(u64, usize);

pub struct Queue<'a, R: Role> {
    role: &'a R,
    plan: Plan<'a, R>,
    is_planned_out: bool,
    /// The cases from index `oldest` on. Those that are still being tried are `None`.
    open: VecDeque<Option<Tried<R>>>,
    oldest: u64,
    /// How many failures of the oldest case have been entered.
    entered: usize,
    halted: Option<Halt>,
    pub ledger: Ledger<'a>,
}

impl<'a, R: Role> Queue<'a, R> {
    pub fn new(role: &'a R, options: &'a Options, mut plan: Plan<'a, R>) -> Self {
        let ledger = Ledger::new(role.greeting(), options, std::mem::take(&mut plan.known));
        let (is_planned_out, open, oldest, entered, halted) = Default::default();
        Self { role, plan, is_planned_out, open, oldest, entered, halted, ledger }
    }

    pub fn progress(&self) -> (u64, u64) {
        (self.oldest, self.plan.length)
    }

    pub fn halt(&mut self, halt: Halt) {
        self.halted.get_or_insert(halt);
    }

    pub fn is_over(&self) -> bool {
        self.halted.is_some() || (self.is_planned_out && self.open.is_empty())
    }

    pub fn tried(&mut self, index: u64, tried: Tried<R>) {
        self.open[(index - self.oldest) as usize] = Some(tried);
    }

    pub fn shrunk(&mut self, Ticket(index, nth): Ticket, shrunk: Shrunk) {
        // Its case is closed already if an earlier finding turned out to stand for it.
        let slot = index.checked_sub(self.oldest).and_then(|at| self.open[at as usize].as_mut());
        if let Some(tried) = slot {
            tried.wrongs[nth].stage = Stage::Shrunk(shrunk.into());
        }
    }

    /// `None` if the run is over, or must wait for a job that is under way.
    pub fn next_job(&mut self) -> Option<Job<R>> {
        while self.enter_oldest() {}
        if self.halted.is_some() {
            return None;
        }
        if let Some(job) = self.next_shrink() {
            return Some(job);
        }
        let wrongs = self.open.iter().flatten().flat_map(|tried| &tried.wrongs);
        let costly = wrongs.filter(|wrong| wrong.failure.costly).count();
        if self.is_planned_out || self.open.len() >= MAX_AHEAD || costly >= MAX_COSTLY_AHEAD {
            return None;
        }
        let case = self.plan.next();
        self.is_planned_out = case.is_none();
        let job = Job::Try(self.oldest + self.open.len() as u64, case?);
        self.open.push_back(None);
        Some(job)
    }

    /// A failure that will need shrinking whatever comes of the earlier ones, as far as one can tell.
    fn next_shrink(&mut self) -> Option<Job<R>> {
        let mut kinds = Vec::new();
        for (tried, index) in self.open.iter_mut().zip(self.oldest..) {
            let entered = if index == self.oldest { self.entered } else { 0 };
            let wrongs = tried.iter_mut().flat_map(|tried| &mut tried.wrongs);
            for (nth, Wrong { sample, failure, stage }) in wrongs.enumerate().skip(entered) {
                if matches!(stage, Stage::Precedented) {
                    continue;
                }
                let traits = sample.traits(self.role);
                let kind = (failure.symptom.name, traits.defect.map(|defect| defect.name));
                if kinds.contains(&kind) {
                    continue;
                }
                if matches!(stage, Stage::Waiting) {
                    if self.ledger.precedent(&sample.id, traits, failure).is_some() {
                        *stage = Stage::Precedented;
                        continue;
                    }
                    *stage = Stage::Shrinking;
                    return Some(Job::Shrink(Ticket(index, nth), sample.clone(), failure.clone()));
                }
                kinds.push(kind);
            }
        }
        None
    }

    /// Enters as much of the oldest case as it can. True if that closed it.
    fn enter_oldest(&mut self) -> bool {
        let Some(Some(tried)) = self.open.front_mut() else { return false };
        let (role, ledger) = (self.role, &mut self.ledger);
        let traits = || tried.sample.as_ref().map(|sample| sample.traits(role));
        if tried.sample.is_none() || (self.entered == 0 && ledger.skips(&traits)) {
            ledger.report.count(tried.format, |tally| &mut tally.skipped);
        } else {
            for Wrong { sample, failure, stage } in &tried.wrongs[self.entered..] {
                let shrunk = match stage {
                    Stage::Shrunk(shrunk) => Some(&**shrunk),
                    // A run that was cut short still shows what it has seen.
                    _ if self.halted.is_some() => {
                        let example = sample.example(role, failure.clone());
                        Some(&Shrunk { pattern: Some(example.traits.clone()), example })
                    }
                    _ => None,
                };
                if !ledger.enter(role, sample, failure, shrunk) {
                    return false;
                }
                self.entered += 1;
            }
            ledger.report.count_run(tried.format, tried.failed, tried.allowed);
        }
        self.open.pop_front();
        (self.oldest, self.entered) = (self.oldest + 1, 0);
        true
    }

    pub fn conclude(&mut self) -> Outcome {
        while self.enter_oldest() {}
        let Plan { scopes, is_full, .. } = &self.plan;
        self.ledger.conclude(Ending { halt: self.halted.take(), ran: scopes, is_full: *is_full })
    }
}
