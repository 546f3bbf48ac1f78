//! Runs one role's cases on any number of probes, and boils the failures down to findings.
//!
//! Probes work ahead of each other, but their results are entered in the order of the cases. So a
//! run gives the findings that one probe alone would give.

mod causes;
mod conclude;
#[cfg(feature = "process")]
mod crew;
mod lane;
mod ledger;
mod plan;
mod queue;
mod sample;
mod shrink;

use std::sync::atomic::AtomicBool;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::failure::Level;
use super::interrupt;
use super::known::{CaseId, KnownFailures};
use super::report::Report;
use super::role::{Halt, Probe, Role};
pub use conclude::Outcome;
#[cfg(feature = "process")]
pub use crew::Jobs;
use lane::Lane;
use plan::Plan;
use queue::{Job, Queue};
use sample::Sample;

/// What to run, and what fails the run.
#[derive(Clone, Debug)]
pub struct Options {
    /// Chooses the generated cases.
    pub seed: u64,
    /// How many generated cases follow the named suite.
    pub cases: u64,
    /// Runs only the cases whose name holds this. Generated ones are `generated/NUMBER/`.
    pub filter: Option<String>,
    /// Adds the slow named cases, and goes on generating cases for this long after the others.
    pub time: Option<Duration>,
    /// The findings that are accepted for now.
    pub known: KnownFailures,
    /// The mildest level of finding that fails the run.
    pub fail_on: Level,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            cases: <super::decoder::DecoderRole as Role>::DEFAULT_CASES,
            filter: None,
            time: None,
            known: KnownFailures::default(),
            fail_on: Level::Difference,
        }
    }
}

/// One run on one program. Several threads may share it, each with a probe of its own.
pub struct Runner<'a, R: Role> {
    role: &'a R,
    /// Asked before anything else, and again whenever a probe's health is in doubt.
    simplest: Option<Sample<R>>,
    /// Set if the program fails even on that.
    broken: AtomicBool,
    queue: Mutex<Queue<'a, R>>,
    changed: Condvar,
}

/// Makes a whole run on one probe.
pub fn run_one<R: Role>(role: &R, probe: &mut dyn Probe<R>, options: &Options) -> Report {
    Runner::new(role, options).run(probe).report
}

impl<'a, R: Role> Runner<'a, R> {
    /// Plans the named suite, and then the generated cases.
    pub fn new(role: &'a R, options: &'a Options) -> Self {
        Self::with_plan(role, options, Plan::new(role, options))
    }

    /// Plans one saved trial. `name` says where it comes from.
    pub fn replaying(role: &'a R, options: &'a Options, name: String, trial: R::Trial) -> Self {
        let sample = Sample::new(CaseId::Replayed(name), None, trial);
        Self::with_plan(role, options, Plan::only(sample, options))
    }

    fn with_plan(role: &'a R, options: &'a Options, plan: Plan<'a, R>) -> Self {
        Self {
            role,
            simplest: Sample::of(role, CaseId::Named("simplest".into()), role.simplest()),
            broken: AtomicBool::new(false),
            queue: Mutex::new(Queue::new(role, options, plan)),
            changed: Condvar::new(),
        }
    }

    /// How many cases are done, and how many are planned.
    pub fn progress(&self) -> (u64, u64) {
        self.queue().progress()
    }

    /// Makes the run on one probe.
    pub fn run(&self, probe: &mut dyn Probe<R>) -> Outcome {
        self.try_simplest(probe);
        self.work(probe);
        self.conclude()
    }

    fn try_simplest(&self, probe: &mut dyn Probe<R>) {
        if let Err(halt) = Lane::new(self, probe).try_simplest() {
            self.halt(halt);
        }
    }

    /// Does jobs until there are none left.
    fn work(&self, probe: &mut dyn Probe<R>) {
        /// Keeps the other threads from waiting for ever on one that has panicked.
        struct Guard<'a, 'b, R: Role>(&'a Runner<'b, R>);
        impl<R: Role> Drop for Guard<'_, '_, R> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0.halt(Halt::CannotRun("batchfuzz itself panicked".into()));
                }
            }
        }
        let (_guard, mut lane) = (Guard(self), Lane::new(self, probe));
        while let Some(job) = self.next_job() {
            let done = match job {
                Job::Try(index, case) => {
                    lane.try_case(case).map(|tried| self.queue().tried(index, tried))
                }
                Job::Shrink(ticket, sample, failure) => {
                    lane.shrink(&sample, failure).map(|small| self.queue().shrunk(ticket, small))
                }
            };
            match done {
                Ok(()) => self.changed.notify_all(),
                Err(halt) => self.halt(lane.last_word(halt)),
            }
        }
    }

    fn next_job(&self) -> Option<Job<R>> {
        let mut queue = self.queue();
        loop {
            if interrupt::requested() {
                queue.halt(Halt::Interrupted);
            }
            let job = queue.next_job();
            if job.is_some() || queue.is_over() {
                self.changed.notify_all();
                return job;
            }
            queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn halt(&self, halt: Halt) {
        self.queue().halt(halt);
        self.changed.notify_all();
    }

    fn conclude(&self) -> Outcome {
        self.queue().conclude()
    }

    fn queue(&self) -> MutexGuard<'_, Queue<'a, R>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
