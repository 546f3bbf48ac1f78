//! The broker as a role: which cases it gets, and how they are shown and saved.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::judge::judge;
use super::probe::{LiveBroker, Observation};
use super::trial::Trial;
use crate::cases::produced::{self, Generator, Requests, Sending};
use crate::conform::protocol::{Greeting, RoleName};
use crate::conform::role::{Exhibit, Format, Halt, Judgement, Role, Traits};
use crate::conform::transport::live::{Address, Cluster, Error, Reach};
use crate::kafka::catalogue::Codec;
use crate::kafka::produce::{self, Settings};

const FIRST_FETCH_WITH_ZSTD: i16 = 10;

/// The broker to test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// Where it listens.
    pub address: Address,
    /// Where batchfuzz may connect, there and wherever the broker sends it.
    pub reach: Reach,
    /// The longest wait for one answer.
    pub timeout: Duration,
    /// The pause after the first malformed batch of each kind, so that a broker which dies of it
    /// a moment later is not blamed on the next case.
    pub pause: Duration,
    /// The ids of rules, errors, hazards and quirks whose cases are not sent, as the broker is
    /// known to die of them.
    pub avoid: Vec<&'static str>,
}

impl Target {
    /// A broker on loopback.
    pub fn new(address: Address) -> Self {
        let (timeout, pause) = (Duration::from_secs(5), Duration::from_millis(60));
        Self { address, reach: Reach::Loopback, timeout, pause, avoid: Vec::new() }
    }
}

/// What one broker can be asked.
pub struct BrokerRole {
    greeting: Greeting,
    versions: RangeInclusive<i16>,
    /// The settings with which it has made a topic.
    topics: Vec<Settings>,
    /// No case has a timestamp near the edge of a limit around this, so one reading will do.
    now: i64,
    generator: Generator,
    avoid: Vec<&'static str>,
}

/// `settings` without what belongs to a request.
pub(super) fn topic_of(settings: &Settings) -> Settings {
    let Settings { version, names_transaction, .. } = Settings::default();
    Settings { version, names_transaction, ..*settings }
}

impl BrokerRole {
    /// Connects, and makes a topic for each of the settings that the cases need.
    pub fn connect(target: &Target) -> Result<(Self, LiveBroker), Error> {
        let mut cluster = Cluster::connect(&target.address, target.reach, target.timeout)?;
        let (versions, fetch_version) = (cluster.produce_versions()?, cluster.fetch_version()?);
        let mut greeting = Greeting {
            role: RoleName::Broker,
            magics: vec![2],
            idempotent: cluster.gives_producer_ids(),
            ..Greeting::new(format!("the broker at {}", target.address))
        };
        greeting
            .codecs
            .retain(|&codec| codec != Codec::Zstd || fetch_version >= FIRST_FETCH_WITH_ZSTD);

        let mut topics = vec![(Settings::default(), cluster.create(&Settings::default())?)];
        for settings in produced::topics().into_iter().skip(1) {
            match cluster.create(&settings) {
                Ok(topic) => topics.push((settings, topic)),
                // The cases that need it are counted as skipped.
                Err(Error::Refused { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let role = Self {
            greeting,
            versions,
            topics: topics.iter().map(|topic| topic.0).collect(),
            now: produce::now(),
            generator: Generator::default(),
            avoid: target.avoid.clone(),
        };
        Ok((role, LiveBroker::new(cluster, topics, target)))
    }

    pub(super) fn newest_version(&self) -> i16 {
        *self.versions.end()
    }

    /// `None` if the broker lacks something that the requests need.
    fn trial(&self, mut requests: Requests, description: String) -> Option<Trial> {
        let settings = &mut requests.settings;
        let is_newest = settings.version == Settings::default().version;
        settings.version = if is_newest { self.newest_version() } else { settings.version };
        // A transaction would leave state behind in the broker's own topics.
        (settings.names_transaction, requests.now) = (false, self.now);
        let settings = requests.settings;
        let trial = Trial::new(requests, description, !is_newest);
        let has_codec = |codec: Codec| self.greeting.codecs.contains(&codec);
        let suits = self.versions.contains(&settings.version)
            && self.topics.contains(&topic_of(&settings))
            && trial.formats().iter().map(|format| format.1).chain(settings.codec).all(has_codec)
            && (self.greeting.idempotent || trial.producer_ids().is_empty())
            && trial.can_be_judged()
            && !trial.oddities().any(|oddity| self.avoid.contains(&oddity));
        suits.then_some(trial)
    }
}

impl Role for BrokerRole {
    type Scenario = Sending;
    type Trial = Trial;
    type Observation = Observation;

    const DEFAULT_CASES: u64 = 1500;

    fn greeting(&self) -> &Greeting {
        &self.greeting
    }

    fn named(&self) -> Vec<(String, Sending)> {
        produced::named()
    }

    fn generated(&self, seed: u64) -> Sending {
        let mut sending = self.generator.sending_from_seed(seed);
        let is_faulted =
            sending.fault.is_some() || sending.batches.iter().any(|batch| batch.fault.is_some());
        let is_retry =
            sending.fault.is_some_and(|fault| fault.kind.name.starts_with("batch-retried"));
        if let Some(producer) = &mut sending.producer {
            producer.transactional = false;
            // A broker that trips on an unusual sequence would seem to do so anew for each fault.
            if is_faulted && !is_retry {
                producer.sequence = 0;
            }
        }
        sending
    }

    fn simplest(&self) -> Sending {
        let mut sending = Sending::plain(Codec::None);
        sending.batches[0].records.truncate(1);
        sending
    }

    fn prepare(&self, sending: &Sending) -> Option<Trial> {
        let mut reading_faults = sending.batches.iter().filter_map(|batch| batch.fault);
        if reading_faults.any(|fault| !fault.kind.place.portable) {
            return None;
        }
        let trial = self.trial(sending.build()?.requests, sending.to_string())?;
        Some(Trial { fault: sending.fault, ..trial })
    }

    fn format(&self, sending: &Sending) -> Option<Format> {
        sending.batches.last().map(|batch| (2, batch.packing.codec))
    }

    fn expects_error(&self, trial: &Trial) -> bool {
        trial.refusal().is_some()
    }

    fn judge(&self, trial: &Trial, observation: &Observation) -> Judgement {
        judge(trial, observation)
    }

    fn traits(&self, trial: &Trial) -> Traits {
        trial.traits()
    }

    fn shrink(&self, sending: Sending, fails: &mut dyn FnMut(&Sending) -> Option<bool>) {
        sending.shrunk(fails);
    }

    fn cost(&self, trial: &Trial) -> usize {
        // The round trips of a trial cost as much as a few kilobytes.
        trial.requests.records.iter().map(|records| 2000 + records.0.len()).sum()
    }

    fn exhibit(&self, trial: &Trial) -> Exhibit {
        let mut requests = Requests { now: produced::NOW, ..trial.requests.clone() };
        if !trial.is_old_request {
            requests.settings.version = Settings::default().version;
        }
        Exhibit {
            description: trial.description.clone(),
            data: requests.records.last().cloned().unwrap_or_default().0,
            scenario: serde_json::to_value(requests).ok(),
            ..Exhibit::default()
        }
    }

    fn load(&self, exhibit: Exhibit) -> Result<Trial, Halt> {
        let requests = match exhibit.scenario {
            Some(scenario) => serde_json::from_value(scenario).map_err(|error| {
                Halt::CannotRun(format!("it holds no produce requests: {error}"))
            })?,
            None => {
                let records = vec![produced::Records(exhibit.data)];
                Requests { settings: Settings::default(), now: self.now, records }
            }
        };
        let lacks = "the broker lacks the settings, the version or the codec that it needs, or it \
            is avoided, needs a transaction or is past batchfuzz's limit";
        self.trial(requests, exhibit.description).ok_or(Halt::CannotRun(lacks.into()))
    }
}
