//! The producer role, as the runner sees it.

use std::sync::Mutex;

use super::probe::Observation;
use super::scenario::{Round, Scenario};
use super::{generate, judge, suite};
use crate::conform::SetupError;
use crate::conform::protocol::Greeting;
use crate::conform::role::{Exhibit, Format, Halt, Judgement, Role, Traits};
use crate::conform::transport::loopback::locked;
use crate::kafka::catalogue::Codec;

/// A producer, as its greeting describes it.
pub struct ProducerRole {
    greeting: Greeting,
    /// Those that it declares, the plainest first.
    codecs: Vec<Codec>,
}

/// A scenario on its way to a producer.
pub struct Trial {
    pub(super) scenario: Scenario,
    /// The batches that a finding shows, from the last time that the producer was asked.
    pub(super) sent: Mutex<Vec<u8>>,
}

impl ProducerRole {
    /// It is an error if the greeting declares no codec, or lacks the one magic that brokers take.
    pub fn new(greeting: Greeting) -> Result<Self, SetupError> {
        let is_declared = |&codec: &Codec| greeting.declares(&[(2, codec)]);
        let codecs: Vec<_> = Codec::ALL.iter().copied().filter(is_declared).collect();
        if codecs.is_empty() { Err(SetupError::NoFormat) } else { Ok(Self { greeting, codecs }) }
    }
}

impl Role for ProducerRole {
    type Scenario = Scenario;
    type Trial = Trial;
    type Observation = Observation;

    const DEFAULT_CASES: u64 = 600;
    const DEFAULT_JOBS: usize = 32;

    fn greeting(&self) -> &Greeting {
        &self.greeting
    }

    fn named(&self) -> Vec<(String, Scenario)> {
        suite::named()
    }

    fn generated(&self, seed: u64) -> Scenario {
        generate::scenario(seed, &self.codecs, self.greeting.idempotent)
    }

    fn simplest(&self) -> Scenario {
        Scenario { idempotent: false, rounds: vec![Round::ordinary(self.codecs[0], 1)] }
    }

    fn prepare(&self, scenario: &Scenario) -> Option<Trial> {
        let is_declared = (self.greeting.idempotent || !scenario.idempotent)
            && self.greeting.declares(&scenario.formats());
        let trial = || Trial { scenario: scenario.clone(), sent: Mutex::default() };
        (is_declared && scenario.is_valid()).then(trial)
    }

    fn format(&self, scenario: &Scenario) -> Option<Format> {
        scenario.formats().first().copied()
    }

    fn expects_error(&self, _: &Trial) -> bool {
        false
    }

    fn judge(&self, trial: &Trial, observation: &Observation) -> Judgement {
        judge::judge(&trial.scenario, observation)
    }

    fn traits(&self, Trial { scenario, .. }: &Trial) -> Traits {
        Traits { formats: scenario.formats(), features: scenario.features(), ..Traits::default() }
    }

    fn shrink(&self, scenario: Scenario, fails: &mut dyn FnMut(&Scenario) -> Option<bool>) {
        scenario.shrink(fails);
    }

    fn cost(&self, trial: &Trial) -> usize {
        trial.scenario.rounds.iter().map(Round::cost).sum()
    }

    fn exhibit(&self, trial: &Trial) -> Exhibit {
        Exhibit {
            description: trial.scenario.to_string(),
            data: locked(&trial.sent).clone(),
            scenario: serde_json::to_value(&trial.scenario).ok(),
            ..Exhibit::default()
        }
    }

    fn load(&self, exhibit: Exhibit) -> Result<Trial, Halt> {
        let cannot = |problem: &dyn std::fmt::Display| {
            Halt::CannotRun(format!("the producer cannot be graded on this file: {problem}"))
        };
        let saved = exhibit.scenario.ok_or_else(|| {
            cannot(&"it takes a saved finding; `batchfuzz check --produce` judges a batch")
        })?;
        let scenario: Scenario = serde_json::from_value(saved).map_err(|error| cannot(&error))?;
        self.prepare(&scenario).ok_or_else(|| match scenario.is_valid() {
            true => cannot(&"it needs a codec or idempotence that the greeting does not declare"),
            false => cannot(&"it has no records, or some that no producer can be asked to send"),
        })
    }
}
