//! A small broker on loopback, into which one flaw can be planted.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use batchfuzz::produce::Settings;
use batchfuzz::produced;
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::CreatableTopicResult;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};

use super::partition::{Flaw, Moment, Partition};

const SPOKEN: [(ApiKey, i16, i16); 7] = [
    (ApiKey::Produce, 3, 12),
    (ApiKey::Fetch, 4, 12),
    (ApiKey::Metadata, 1, 12),
    (ApiKey::ApiVersions, 0, 3),
    (ApiKey::CreateTopics, 2, 7),
    (ApiKey::DeleteTopics, 1, 5),
    (ApiKey::InitProducerId, 0, 4),
];
const TLS_ALERT: [u8; 7] = [0x15, 3, 3, 0, 2, 2, 0x50];

/// How the server behaves apart from its partitions.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Listener {
    #[default]
    Plain,
    Tls,
    Sasl,
    /// It closes every connection. The port stays bound, so that nothing else can take it.
    Dead,
    /// It names this host in its metadata.
    Advertises(&'static str),
    /// The first topic that it is asked to make exists already.
    HasTopic,
    KeepsTopics,
}

#[derive(Default)]
pub struct State {
    pub topics: BTreeMap<String, Partition>,
    pub connections: usize,
    pub requests: Vec<ApiKey>,
    listener: Listener,
    flaw: Flaw,
    /// When it will die of a batch that it has had.
    doom: Option<Moment>,
    port: u16,
    producers: i64,
}

pub struct Server {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start(listener: Listener, flaw: Flaw) -> Self {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = socket.local_addr().unwrap();
        let state = State { listener, flaw, port: address.port(), ..State::default() };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in socket.incoming().flatten() {
                let state = shared.clone();
                state.lock().unwrap().connections += 1;
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        Self { address, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    loop {
        let mut size = [0; 4];
        stream.read_exact(&mut size).ok()?;
        let mut request = vec![0; u32::from_be_bytes(size) as usize];
        stream.read_exact(&mut request).ok()?;
        let response = state.lock().unwrap().answer(request.into())?;
        stream.write_all(&response).ok()?;
    }
}

/// The response with its size in front. `None` closes the connection.
fn respond<R: Request>(
    mut bytes: Bytes,
    answer: impl FnOnce(R, i16) -> Option<R::Response>,
) -> Option<Vec<u8>> {
    let version = i16::from_be_bytes([bytes[2], bytes[3]]);
    let asked = RequestHeader::decode(&mut bytes, R::header_version(version)).unwrap();
    let response = answer(R::decode(&mut bytes, version).unwrap(), version)?;
    let (header, mut body) =
        (ResponseHeader::default().with_correlation_id(asked.correlation_id), Vec::new());
    header.encode(&mut body, R::Response::header_version(version)).unwrap();
    response.encode(&mut body, version).unwrap();
    Some([&(body.len() as u32).to_be_bytes()[..], &body].concat())
}

impl State {
    fn answer(&mut self, bytes: Bytes) -> Option<Vec<u8>> {
        let key = ApiKey::try_from(i16::from_be_bytes([bytes[0], bytes[1]])).unwrap();
        self.requests.push(key);
        match (self.doom, key) {
            (Some(Moment::OnFetch), ApiKey::Fetch)
            | (Some(Moment::AfterTheCase), ApiKey::ApiVersions) => self.listener = Listener::Dead,
            _ => {}
        }
        match (self.listener, key) {
            (Listener::Dead, _) => None,
            (Listener::Tls, _) => Some(TLS_ALERT.into()),
            (_, ApiKey::ApiVersions) => respond(bytes, |_: ApiVersionsRequest, _| Some(versions())),
            (Listener::Sasl, ApiKey::SaslHandshake) => {
                let offer = SaslHandshakeResponse::default()
                    .with_error_code(ResponseError::UnsupportedSaslMechanism.code())
                    .with_mechanisms(vec!["SCRAM-SHA-512".into()]);
                respond(bytes, |_: SaslHandshakeRequest, _| Some(offer))
            }
            (Listener::Sasl, _) => None,
            (_, ApiKey::Metadata) => respond(bytes, |request, _| Some(self.metadata(request))),
            (_, ApiKey::CreateTopics) => respond(bytes, |request: CreateTopicsRequest, _| {
                let results = request.topics.into_iter().map(|topic| self.create(topic));
                Some(CreateTopicsResponse::default().with_topics(results.collect()))
            }),
            (_, ApiKey::DeleteTopics) => respond(bytes, |request: DeleteTopicsRequest, _| {
                let results = request.topic_names.into_iter().map(|name| self.delete(name));
                Some(DeleteTopicsResponse::default().with_responses(results.collect()))
            }),
            (_, ApiKey::InitProducerId) => respond(bytes, |_: InitProducerIdRequest, _| {
                self.producers += 1;
                let id = ProducerId(1000 + self.producers);
                Some(InitProducerIdResponse::default().with_producer_id(id))
            }),
            (_, ApiKey::Produce) => {
                respond(bytes, |request, version| self.produce(request, version))
            }
            (_, ApiKey::Fetch) => respond(bytes, |request, _| Some(self.fetch(request))),
            _ => None,
        }
    }

    fn metadata(&self, request: MetadataRequest) -> MetadataResponse {
        let host = if let Listener::Advertises(host) = self.listener { host } else { "127.0.0.1" };
        let broker =
            MetadataResponseBroker::default().with_host(host.into()).with_port(self.port.into());
        let led = |name| {
            let partitions = vec![MetadataResponsePartition::default()];
            MetadataResponseTopic::default().with_name(name).with_partitions(partitions)
        };
        let topics = request.topics.into_iter().flatten().map(|topic| led(topic.name));
        MetadataResponse::default()
            .with_controller_id(broker.node_id)
            .with_brokers(vec![broker])
            .with_topics(topics.collect())
    }

    fn create(&mut self, topic: CreatableTopic) -> CreatableTopicResult {
        static KNOWN: LazyLock<Vec<Settings>> = LazyLock::new(produced::topics);
        let is_asked = |(name, value): &(&str, String)| {
            let mut configs = topic.configs.iter();
            configs.any(|config| *config.name == **name && config.value.as_deref() == Some(value))
        };
        let asked = KNOWN.iter().filter(|settings| settings.topic_configs().iter().all(is_asked));
        let settings = *asked.max_by_key(|settings| settings.topic_configs().len()).unwrap();
        let exists = self.listener == Listener::HasTopic && self.topics.is_empty();
        self.topics.insert(topic.name.to_string(), Partition::new(settings, self.flaw));
        let code = if exists { ResponseError::TopicAlreadyExists.code() } else { 0 };
        CreatableTopicResult::default().with_name(topic.name).with_error_code(code)
    }

    fn delete(&mut self, name: TopicName) -> DeletableTopicResult {
        let mut result = DeletableTopicResult::default();
        match self.listener {
            Listener::KeepsTopics => {
                result.error_code = ResponseError::TopicDeletionDisabled.code()
            }
            _ => drop(self.topics.remove(&**name)),
        }
        result.with_name(Some(name))
    }

    fn produce(&mut self, request: ProduceRequest, version: i16) -> Option<ProduceResponse> {
        let topic = &request.topic_data[0];
        let records = topic.partition_data[0].records.as_deref().unwrap_or_default();
        let partition = self.topics.get_mut(&**topic.name).unwrap();
        let mut answer = PartitionProduceResponse::default();
        match partition.append(records, version) {
            Ok(offset) => answer.base_offset = offset,
            Err(code) => answer.error_code = code,
        }
        self.doom = self.doom.or(partition.doom);
        if self.doom == Some(Moment::AtOnce) {
            self.listener = Listener::Dead;
            return None;
        }
        let topic = TopicProduceResponse::default().with_partition_responses(vec![answer]);
        Some(ProduceResponse::default().with_responses(vec![topic]))
    }

    fn fetch(&mut self, request: FetchRequest) -> FetchResponse {
        let (topic, wanted) = (&request.topics[0].topic, &request.topics[0].partitions[0]);
        let partition = self.topics.get_mut(&***topic).unwrap();
        let records = partition.read(wanted.fetch_offset, request.max_bytes as usize);
        let data = PartitionData::default().with_records(Some(records.into()));
        let topic = FetchableTopicResponse::default().with_partitions(vec![data]);
        FetchResponse::default().with_responses(vec![topic])
    }
}

fn versions() -> ApiVersionsResponse {
    let range = |(key, least, most): (ApiKey, i16, i16)| {
        ApiVersion::default()
            .with_api_key(key as i16)
            .with_min_version(least)
            .with_max_version(most)
    };
    ApiVersionsResponse::default().with_api_keys(SPOKEN.map(range).into())
}
