//! Finds the brokers of a cluster, and produces to and fetches from them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, FetchRequest, InitProducerIdRequest, MetadataRequest,
    MetadataResponse, ProduceRequest, SaslHandshakeRequest, TopicName, TransactionalId,
};
use kafka_protocol::protocol::{Request, StrBytes};

use super::connection::{Connection, Wait, garbled};
use super::topics::Made;
use super::{Address, Error, Reach, Topic};

/// The first versions that name a topic by its id.
const PRODUCE_BY_ID: i16 = 13;
const FETCH_BY_ID: i16 = 13;
const METADATA_WITH_IDS: i16 = 10;
const FETCH_WAIT_MS: i32 = 200;
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// The brokers behind one address. Dropping it deletes the topics that it made.
pub struct Cluster {
    pub(super) bootstrap: Address,
    pub(super) controller: Address,
    pub(super) wait: Wait,
    pub(super) made: Made,
    reach: Reach,
    /// What the broker advertises, by API key.
    versions: BTreeMap<i16, RangeInclusive<i16>>,
    connections: BTreeMap<Address, Connection>,
}

/// A broker's answer to a produce request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Produced {
    /// The error code, or 0.
    pub code: i16,
    /// The offset of the first record.
    pub base_offset: i64,
    /// The index and the message of each record that is at fault, from version 8.
    pub record_errors: Vec<(usize, String)>,
}

/// A broker's answer to a fetch request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fetched {
    /// The error code, or 0.
    pub code: i16,
    /// The batches, as they came.
    pub records: Bytes,
}

impl Cluster {
    /// Connects, and makes sure that every broker which the cluster advertises is within reach.
    pub fn connect(address: &Address, reach: Reach, timeout: Duration) -> Result<Self, Error> {
        let mut cluster = Self {
            bootstrap: address.clone(),
            controller: address.clone(),
            wait: Wait { timeout, interruptible: true },
            made: Made::new(),
            reach,
            versions: BTreeMap::new(),
            connections: BTreeMap::new(),
        };
        let advertised = match cluster.call(address, &ApiVersionsRequest::default(), 0) {
            Err(Error::Closed | Error::TimedOut) => return Err(Error::Mute),
            answer => answer?.api_keys,
        };
        let range = |api: &kafka_protocol::messages::api_versions_response::ApiVersion| {
            (api.api_key, api.min_version..=api.max_version)
        };
        cluster.versions = advertised.iter().map(range).collect();
        match cluster.metadata(&[], false) {
            Err(error @ (Error::Closed | Error::Garbled(_) | Error::Refused { .. })) => {
                Err(cluster.sasl_mechanisms().map_or(error, Error::NeedsSasl))
            }
            answer => answer.map(|_| cluster),
        }
    }

    /// What the listener offers, if it wants SASL. The mechanism asked for is one that none has.
    fn sasl_mechanisms(&mut self) -> Option<Vec<String>> {
        let request = SaslHandshakeRequest::default().with_mechanism("BATCHFUZZ".into());
        self.connections.clear();
        let offered = self.call(&self.bootstrap.clone(), &request, 1).ok()?.mechanisms;
        (!offered.is_empty()).then(|| offered.iter().map(ToString::to_string).collect())
    }

    /// The versions of a request, among `ours`, that the broker has too.
    pub(super) fn shared(
        &self,
        key: ApiKey,
        ours: RangeInclusive<i16>,
    ) -> Result<RangeInclusive<i16>, Error> {
        let theirs = self.versions.get(&(key as i16)).ok_or(Error::lacks(key))?;
        let shared = *theirs.start().max(ours.start())..=*theirs.end().min(ours.end());
        if shared.is_empty() { Err(Error::lacks(key)) } else { Ok(shared) }
    }

    pub(super) fn newest(&self, key: ApiKey, ours: RangeInclusive<i16>) -> Result<i16, Error> {
        self.shared(key, ours).map(|shared| *shared.end())
    }

    /// The versions in which it can produce.
    pub fn produce_versions(&self) -> Result<RangeInclusive<i16>, Error> {
        let knows_ids = self.newest(ApiKey::Metadata, METADATA_WITH_IDS..=12).is_ok();
        self.shared(ApiKey::Produce, 3..=if knows_ids { PRODUCE_BY_ID } else { PRODUCE_BY_ID - 1 })
    }

    /// The version in which it fetches.
    pub fn fetch_version(&self) -> Result<i16, Error> {
        self.newest(ApiKey::Fetch, 4..=FETCH_BY_ID - 1)
    }

    /// Whether the broker has idempotent producers.
    pub fn gives_producer_ids(&self) -> bool {
        self.newest(ApiKey::InitProducerId, 0..=4).is_ok()
    }

    /// Changes how long each answer may take.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.wait.timeout = timeout;
    }

    pub(super) fn call<R: Request>(
        &mut self,
        address: &Address,
        request: &R,
        version: i16,
    ) -> Result<R::Response, Error> {
        let mut connection = match self.connections.remove(address) {
            Some(open) => open,
            None => Connection::open(address, self.reach, self.wait.timeout)?,
        };
        let response = connection.call(request, version, self.wait)?;
        self.connections.insert(address.clone(), connection);
        Ok(response)
    }

    /// Closes every connection, so that the next request opens a new one.
    pub fn disconnect(&mut self) {
        self.connections.clear();
    }

    /// Whether the leader of `topic` answers a request that touches no data.
    pub fn ping(&mut self, topic: &Topic) -> Result<(), Error> {
        self.call(&topic.leader, &ApiVersionsRequest::default(), 0).map(drop)
    }

    pub(super) fn metadata(
        &mut self,
        topics: &[TopicName],
        create: bool,
    ) -> Result<MetadataResponse, Error> {
        let version = self.newest(ApiKey::Metadata, 1..=12)?;
        let named =
            |name: &TopicName| MetadataRequestTopic::default().with_name(Some(name.clone()));
        let request = MetadataRequest::default()
            .with_topics(Some(topics.iter().map(named).collect()))
            // Before version 4 there is no saying no.
            .with_allow_auto_topic_creation(create || version < 4);
        let response = self.call(&self.bootstrap.clone(), &request, version)?;
        for broker in &response.brokers {
            let address = Address::advertised(&broker.host, broker.port);
            if !self.reach.allows(&address) {
                return Err(Error::AdvertisesElsewhere(address));
            }
            if broker.node_id == response.controller_id {
                self.controller = address;
            }
        }
        Ok(response)
    }

    /// Calls `attempt` until it gives something, for as long as one answer may take.
    pub fn until<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<Result<T, Error>, Error>,
    ) -> Result<T, Error> {
        let started = Instant::now();
        loop {
            match attempt(self)? {
                Err(_) if started.elapsed() < self.wait.timeout => std::thread::sleep(RETRY_PAUSE),
                last => return last,
            }
        }
    }

    /// A producer id that nobody else has.
    pub fn new_producer_id(&mut self) -> Result<i64, Error> {
        let version = self.newest(ApiKey::InitProducerId, 0..=4)?;
        let request = InitProducerIdRequest::default()
            .with_transactional_id(None)
            .with_transaction_timeout_ms(i32::MAX);
        self.until(|cluster| {
            let response = cluster.call(&cluster.bootstrap.clone(), &request, version)?;
            let refused = Error::Refused { step: "give a producer id", code: response.error_code };
            match ResponseError::try_from_code(response.error_code) {
                None => Ok(Ok(response.producer_id.0)),
                Some(error) if error.is_retriable() => Ok(Err(refused)),
                Some(_) => Err(refused),
            }
        })
    }

    /// Sends `records` as they are to the first partition of `topic`, and waits for all replicas.
    pub fn produce(
        &mut self,
        topic: &Topic,
        version: i16,
        transactional_id: Option<&'static str>,
        records: &[u8],
    ) -> Result<Produced, Error> {
        let mut data = TopicProduceData::default();
        match version {
            PRODUCE_BY_ID.. => data.topic_id = topic.described.topic_id,
            _ => data.name = topic.name.clone(),
        }
        let records = Some(Bytes::copy_from_slice(records));
        data.partition_data.push(PartitionProduceData::default().with_records(records));
        let request = ProduceRequest::default()
            .with_transactional_id(transactional_id.map(|id| TransactionalId(id.into())))
            .with_acks(-1)
            .with_timeout_ms(self.timeout_ms())
            .with_topic_data(vec![data]);
        let topics = self.call(&topic.leader, &request, version)?.responses;
        let answer = topics.into_iter().flat_map(|topic| topic.partition_responses).next();
        let answer = answer.ok_or_else(|| garbled("it leaves out the partition"))?;
        let text = |message: Option<StrBytes>| message.unwrap_or_default().to_string();
        let errors = answer.record_errors.into_iter();
        Ok(Produced {
            code: answer.error_code,
            base_offset: answer.base_offset,
            record_errors: errors
                .map(|error| (error.batch_index as usize, text(error.batch_index_error_message)))
                .collect(),
        })
    }

    /// Fetches from the first partition of `topic`, uncommitted records included.
    pub fn fetch(&mut self, topic: &Topic, offset: i64, max_bytes: i32) -> Result<Fetched, Error> {
        let partition =
            FetchPartition::default().with_fetch_offset(offset).with_partition_max_bytes(max_bytes);
        let wanted =
            FetchTopic::default().with_topic(topic.name.clone()).with_partitions(vec![partition]);
        let request = FetchRequest::default()
            .with_max_wait_ms(FETCH_WAIT_MS)
            .with_min_bytes(1)
            .with_max_bytes(max_bytes)
            .with_topics(vec![wanted]);
        let response = self.call(&topic.leader, &request, self.fetch_version()?)?;
        let answer = response.responses.into_iter().flat_map(|topic| topic.partitions).next();
        Ok(match answer {
            Some(answer) => {
                Fetched { code: answer.error_code, records: answer.records.unwrap_or_default() }
            }
            None => Fetched { code: response.error_code, records: Bytes::new() },
        })
    }

    pub(super) fn timeout_ms(&self) -> i32 {
        self.wait.timeout.as_millis().try_into().unwrap_or(i32::MAX)
    }
}
