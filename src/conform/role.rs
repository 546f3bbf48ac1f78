//! What the runner needs to know about one kind of program under test.
//!
//! A [`Role`] makes scenarios and judges what came of them. A [`Probe`] carries a scenario to the
//! program and brings back an observation. Everything else is the same for all roles.

use std::collections::BTreeMap;
use std::time::Duration;

use super::failure::{Failure, Response};
use super::protocol::Greeting;
use crate::kafka::catalogue::{Codec, Entry};
use crate::kafka::verdict::Grade;

/// A magic and a codec.
pub type Format = (i8, Codec);

/// Special things by name, each with the rule that goes with it, as a whole sentence.
pub type Features = BTreeMap<&'static str, &'static str>;

/// A decoder, a consumer, a producer or a broker, as its greeting describes it.
///
/// Every method must give the same result each time, as findings must not depend on timing.
pub trait Role: Sync {
    /// A model, which can be shrunk.
    type Scenario: Clone + Send + Sync;
    /// A scenario that is ready to send, with what Kafka makes of it.
    type Trial: Send + Sync;
    /// What the program did with a trial.
    type Observation;

    /// How many generated cases a default run has.
    const DEFAULT_CASES: u64;
    /// How many probes a default run uses at once.
    const DEFAULT_JOBS: usize = 1;

    /// What the program declared.
    fn greeting(&self) -> &Greeting;

    /// The named suite, simplest first. Names are unique and in lower case, with no spaces.
    fn named(&self) -> Vec<(String, Self::Scenario)>;

    /// Named scenarios that take too long for a default run. A timed run has them.
    fn slow(&self) -> Vec<(String, Self::Scenario)> {
        Vec::new()
    }

    /// The generated scenario for `seed`.
    fn generated(&self, seed: u64) -> Self::Scenario;

    /// One ordinary record, in a format that the program declares. The runner sends it to learn
    /// whether the program works at all, and whether it still does after a failure.
    fn simplest(&self) -> Self::Scenario;

    /// `None` for a scenario that the program does not declare, which is counted as skipped.
    fn prepare(&self, scenario: &Self::Scenario) -> Option<Self::Trial>;

    /// The format that a scenario is counted under.
    fn format(&self, scenario: &Self::Scenario) -> Option<Format>;

    /// Whether Kafka refuses the trial. It is asked of every case, so a quick answer helps.
    fn expects_error(&self, trial: &Self::Trial) -> bool {
        self.traits(trial).defect.is_some()
    }

    /// Sets an observation beside what Kafka does.
    fn judge(&self, trial: &Self::Trial, observation: &Self::Observation) -> Judgement;

    /// What is special about a trial. That of a shrunk trial names its finding.
    fn traits(&self, trial: &Self::Trial) -> Traits;

    /// Offers ever simpler scenarios to `fails`, and goes on from each that gives `Some(true)`.
    /// `None` says that the budget is spent. The runner remembers the last one that failed.
    fn shrink(
        &self,
        scenario: Self::Scenario,
        fails: &mut dyn FnMut(&Self::Scenario) -> Option<bool>,
    );

    /// About how many bytes a trial moves. The budget for shrinking is counted in these.
    fn cost(&self, trial: &Self::Trial) -> usize;

    /// A trial as a finding shows and saves it.
    fn exhibit(&self, trial: &Self::Trial) -> Exhibit;

    /// The trial that an exhibit was made of. For a plain file, only `entry` and `data` are set.
    fn load(&self, exhibit: Exhibit) -> Result<Self::Trial, Halt>;
}

/// One instance of the program under test. Each thread of a run has its own.
pub trait Probe<R: Role> {
    /// Puts one trial to the program, starting it again first if it was stopped.
    fn observe(
        &mut self,
        role: &R,
        trial: &R::Trial,
        patience: Patience,
    ) -> Result<R::Observation, Halt>;

    /// Makes the next trial meet a fresh program. False if that cannot be done.
    fn restart(&mut self) -> bool;
}

/// How long a probe waits for an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// For the whole timeout.
    Full,
    /// Briefly, because a hang is likely. A new hang is confirmed with the whole timeout.
    Brief,
}

impl Patience {
    /// The whole timeout, unless the user sets one.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

    /// The wait, where the whole timeout is `full`.
    pub fn with(self, full: Duration) -> Duration {
        match self {
            Self::Full => full,
            Self::Brief => full.min(Duration::from_millis(300)),
        }
    }
}

/// What a caller makes of whatever else it watches while it waits for a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Watch {
    /// Nothing new.
    Wait,
    /// The program is getting on, so the timeout starts again.
    Progress,
    /// Stop waiting.
    GiveUp,
}

/// Why a probe has no observation.
#[derive(Debug)]
pub enum Halt {
    /// The program broke down and was stopped. The run goes on with a fresh one.
    BrokeDown(Failure),
    /// The program is gone for good, so the run ends with this as its last finding.
    Gone {
        /// What happened.
        failure: Failure,
        /// Which of this probe's trials is to blame: 0 is the present one, 1 the one before it.
        trials_ago: usize,
    },
    /// The run cannot be made. This says why, to the user.
    CannotRun(String),
    /// The user asked to stop.
    Interrupted,
}

impl std::fmt::Display for Halt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::BrokeDown(failure) => write!(f, "the program broke down: {}", failure.actual),
            Self::Gone { failure, .. } => write!(f, "it cannot go on: {}", failure.actual),
            Self::CannotRun(reason) => f.write_str(reason),
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Halt {}

/// What a role makes of an observation. The default is a plain pass.
#[derive(Clone, Debug, Default)]
pub struct Judgement {
    /// One for each symptom that shows, so that one bug cannot hide another.
    pub failures: Vec<Failure>,
    /// For a pass on something that Kafka only tolerates: its name, and what the program did.
    pub allowed: Option<(&'static str, Response)>,
}

impl From<Failure> for Judgement {
    fn from(failure: Failure) -> Self {
        vec![failure].into()
    }
}

impl From<Vec<Failure>> for Judgement {
    fn from(failures: Vec<Failure>) -> Self {
        Self { failures, allowed: None }
    }
}

/// What is special about a trial.
///
/// A later failure with the same symptom, that has all the features of a shrunk one, joins its
/// finding without being shrunk itself.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// What it asks of the program.
    pub grade: Grade,
    /// Its formats, that of a damaged batch first.
    pub formats: Vec<Format>,
    /// The error that Kafka gives, if it gives one.
    pub defect: Option<Defect>,
    /// Everything else. Names are in lower case, with hyphens.
    pub features: Features,
}

/// An error of Kafka's, as findings are named and grouped by it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Defect {
    /// Its name in the catalogue.
    pub name: &'static str,
    /// What it means, as a whole sentence.
    pub meaning: &'static str,
    /// The step of reading that meets it. One symptom on errors of one family is one finding.
    pub family: &'static str,
}

/// A trial as a finding shows and saves it.
#[derive(Clone, Debug, Default)]
pub struct Exhibit {
    /// The trial in words, for someone who has no batchfuzz.
    pub description: String,
    /// How `data` is read.
    pub entry: Entry,
    /// The batches that matter most. Reports lay them out, and print them in hex.
    pub data: Vec<u8>,
    /// The whole trial, if `data` is not all of it. The finding is then saved as JSON.
    pub scenario: Option<serde_json::Value>,
}
