//! Makes topics under fresh names, and deletes them again.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{ApiKey, CreateTopicsRequest, DeleteTopicsRequest, TopicName};
use kafka_protocol::protocol::StrBytes;

use super::connection::Wait;
use super::{Address, Cluster, Error};
use crate::kafka::produce::Settings;
use crate::kafka::text::counted;

type Configs = Vec<(&'static str, String)>;

/// Making and deleting topics takes a broker longer than a batch does.
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);
/// With these, old timestamps bring about no deletion, and no new segment that could be compacted.
const KEEP_RECORDS: (&str, &str) = ("retention.ms", "-1");
const KEEP_SEGMENT: (&str, &str) = ("segment.ms", "9223372036854775807");

/// A topic that a [`Cluster`] has made. There is no other way to get one.
#[derive(Clone, Debug)]
pub struct Topic {
    pub(super) name: TopicName,
    pub(super) leader: Address,
    pub(super) described: MetadataResponseTopic,
}

impl Topic {
    /// Its name, which starts with `batchfuzz-`.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// The topics that are ours to delete.
pub(super) struct Made {
    prefix: String,
    count: usize,
    names: Vec<TopicName>,
}

impl Made {
    pub fn new() -> Self {
        let prefix = format!("batchfuzz-{:016x}", RandomState::new().hash_one(std::process::id()));
        Self { prefix, count: 0, names: Vec::new() }
    }

    /// The name is noted before the broker hears of it, in case its answer is lost.
    fn fresh_name(&mut self) -> TopicName {
        self.count += 1;
        let name = TopicName(StrBytes::from_string(format!("{}-{}", self.prefix, self.count)));
        self.names.push(name.clone());
        name
    }
}

/// What to ask for, best first. The first overrides the broker's own defaults, and the later ones
/// are for brokers that lack some of Kafka's settings.
fn attempts(settings: &Settings) -> [Configs; 3] {
    let needed = settings.topic_configs();
    let is_newest = |config: &(&str, String)| config.0 == "max.decompressed.message.bytes";
    let mut every = Vec::from(settings.every_topic_config());
    every.retain(|config| !is_newest(config) || needed.contains(config));
    let with = |configs: &Configs, more: &[(&'static str, &str)]| {
        configs
            .iter()
            .cloned()
            .chain(more.iter().map(|&(name, value)| (name, value.into())))
            .collect()
    };
    [with(&every, &[KEEP_RECORDS, KEEP_SEGMENT]), with(&needed, &[KEEP_RECORDS]), needed]
}

impl Cluster {
    /// Makes a topic of one partition with these settings, and waits until it has a leader.
    ///
    /// A broker without CreateTopics is asked about a fresh name, which can only give a topic with
    /// the default settings. [`Error::Refused`] says that the broker has no such topics.
    pub fn create(&mut self, settings: &Settings) -> Result<Topic, Error> {
        let name = self.patiently(|cluster| match cluster.newest(ApiKey::CreateTopics, 2..=7) {
            Ok(version) => cluster.create_by_request(settings, version),
            Err(_) if settings.topic_configs().is_empty() => Ok(cluster.made.fresh_name()),
            Err(_) => {
                let code = ResponseError::UnsupportedVersion.code();
                Err(Error::Refused { step: "make a topic with settings", code })
            }
        })?;
        self.locate(name)
    }

    fn create_by_request(&mut self, settings: &Settings, version: i16) -> Result<TopicName, Error> {
        let mut code = 0;
        for configs in attempts(settings) {
            let config = |(name, value): (&'static str, String)| {
                CreatableTopicConfig::default()
                    .with_name(name.into())
                    .with_value(Some(value.into()))
            };
            let name = self.made.fresh_name();
            let topic = CreatableTopic::default()
                .with_name(name.clone())
                .with_num_partitions(1)
                .with_replication_factor(if version < 4 { 1 } else { -1 })
                .with_configs(configs.into_iter().map(config).collect());
            let request = CreateTopicsRequest::default()
                .with_topics(vec![topic])
                .with_timeout_ms(self.timeout_ms());
            let answers = self.call(&self.controller.clone(), &request, version)?.topics;
            code = answers.first().map_or(-1, |answer| answer.error_code);
            match ResponseError::try_from_code(code) {
                None => return Ok(name),
                // It may come into being yet, so it stays on the list.
                Some(ResponseError::RequestTimedOut) => {}
                // Above all, a topic that exists already is not ours to write to or to delete.
                Some(_) => drop(self.made.names.pop()),
            }
        }
        Err(Error::Refused { step: "make a topic", code })
    }

    fn locate(&mut self, name: TopicName) -> Result<Topic, Error> {
        let by_asking = self.newest(ApiKey::CreateTopics, 2..=7).is_err();
        self.until(|cluster| {
            let mut response = cluster.metadata(std::slice::from_ref(&name), by_asking)?;
            response.topics.retain(|topic| topic.name.as_ref() == Some(&name));
            let described = response.topics.pop().unwrap_or_default();
            let first = described.partitions.iter().find(|one| one.partition_index == 0);
            let leads = |id| first.is_some_and(|partition| partition.leader_id == id);
            Ok(match response.brokers.iter().find(|broker| leads(broker.node_id)) {
                Some(broker) => {
                    let leader = Address::advertised(&broker.host, broker.port);
                    Ok(Topic { name: name.clone(), leader, described })
                }
                None => {
                    Err(Error::Refused { step: "lead a new topic", code: described.error_code })
                }
            })
        })
    }

    /// Runs `step` with a long timeout, and lets no interrupt cut it short.
    fn patiently<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        let usual = self.wait;
        self.wait = Wait { timeout: usual.timeout.max(LEAST_TIMEOUT), interruptible: false };
        let result = step(self);
        self.wait = usual;
        result
    }

    fn delete_all(&mut self) -> Result<(), Error> {
        let version = self.newest(ApiKey::DeleteTopics, 1..=5)?;
        let request = DeleteTopicsRequest::default()
            .with_topic_names(self.made.names.clone())
            .with_timeout_ms(self.timeout_ms());
        // The broker may have closed any connection that is open.
        self.disconnect();
        let mut code = -1;
        for answer in self.call(&self.controller.clone(), &request, version)?.responses {
            match ResponseError::try_from_code(answer.error_code) {
                None | Some(ResponseError::UnknownTopicOrPartition) => {
                    self.made.names.retain(|name| answer.name.as_ref() != Some(name))
                }
                Some(_) => code = answer.error_code,
            }
        }
        match self.made.names.is_empty() {
            true => Ok(()),
            false => Err(Error::Refused { step: "delete a topic", code }),
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !self.made.names.is_empty()
            && let Err(error) = self.patiently(Self::delete_all)
        {
            let (topics, prefix) = (counted(self.made.names.len(), "topic"), &self.made.prefix);
            eprintln!("batchfuzz: could not delete {topics} named {prefix}-NUMBER: {error}");
        }
    }
}
