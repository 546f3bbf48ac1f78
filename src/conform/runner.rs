//! Plans a run on one decoder, and gathers what its workers find.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use super::report::{Finding, Report};
use super::suite::{self, Named};
use super::worker::{Precedent, Worker};
use super::{Halt, Probe};
use crate::cases::generate::{Generator, Settings};
use crate::conform::protocol::Greeting;
use crate::kafka::catalogue::Entry;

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

pub(super) struct Shared {
    pub report: Report,
    pub precedents: Vec<Precedent>,
}

/// One run on one decoder. Several threads may share it, each with a probe of its own.
pub struct Runner {
    pub(super) greeting: Greeting,
    pub(super) options: Options,
    pub(super) generator: Generator,
    suite: OnceLock<Vec<Named>>,
    shared: Mutex<Shared>,
}

impl Runner {
    /// Plans a run for the decoder that gave `greeting`, which must declare some format.
    pub fn new(greeting: Greeting, options: Options) -> Self {
        let settings =
            Settings { entries: greeting.entries.clone(), max_bytes: 140_000, compress: true };
        let generator = Generator::new(&settings, &greeting.magics, &greeting.codecs);
        let shared =
            Shared { report: Report::new(greeting.clone(), options.seed), precedents: Vec::new() };
        Self { greeting, options, generator, suite: OnceLock::new(), shared: Mutex::new(shared) }
    }

    /// How many times [`run_planned`](Self::run_planned) reports progress.
    pub fn planned(&self) -> u64 {
        self.suite().len() as u64 + self.options.cases
    }

    /// Runs the named suite, and then the generated cases.
    pub fn run_planned(&self, probe: &mut dyn Probe, progress: &dyn Fn()) -> Result<(), Halt> {
        let mut worker = Worker::new(self, probe);
        for named in self.suite() {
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
        Worker::new(self, probe).replay(name, entry, bytes)
    }

    /// Puts each finding's input to a new probe from `start`, and notes those that then pass.
    pub fn retry_alone(
        &self,
        start: impl Fn() -> Result<Box<dyn Probe>, Halt>,
    ) -> Result<(), Halt> {
        // A breakdown was tried in a fresh process when it was found.
        let untried = |precedent: &Precedent| (!precedent.costly).then_some(precedent.finding);
        let indexes: BTreeSet<_> = self.shared().precedents.iter().filter_map(untried).collect();
        for index in indexes {
            let Finding { entry, data, .. } = self.shared().report.findings[index].clone();
            if Worker::new(self, &mut *start()?).passes(entry, data)? {
                self.shared().report.findings[index].blame_earlier_cases();
            }
        }
        Ok(())
    }

    /// What was found.
    pub fn into_report(self) -> Report {
        self.shared.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()).report
    }

    fn suite(&self) -> &[Named] {
        self.suite.get_or_init(|| {
            let mut suite = suite::named(&self.greeting.entries);
            suite.retain(|named| self.options.selects(&named.name));
            suite
        })
    }

    pub(super) fn shared(&self) -> std::sync::MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

impl Options {
    pub(super) fn selects(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| name.contains(&filter.to_ascii_lowercase()))
    }
}
