//! Reads one connection's requests, and hands each to the code that answers it.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, ApiVersionsResponse, HeartbeatRequest, LeaveGroupRequest,
    ProduceRequest, ProduceResponse, RequestHeader, ResponseHeader, api_versions_response,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};

use super::{Answer, Broker, cluster, fetch, group, locked};

/// The decoders reserve about a hundred bytes for each byte of a request that could be an item of
/// a list. These limits bound that, and lie far above what a client under test sends.
const MAX_PRODUCE_REQUEST: usize = 8 << 20;
const MAX_OTHER_REQUEST: usize = 256 << 10;

const SPOKEN: &[ApiKey] = &[
    ApiKey::Produce,
    ApiKey::Fetch,
    ApiKey::ListOffsets,
    ApiKey::Metadata,
    ApiKey::OffsetCommit,
    ApiKey::OffsetFetch,
    ApiKey::FindCoordinator,
    ApiKey::JoinGroup,
    ApiKey::Heartbeat,
    ApiKey::LeaveGroup,
    ApiKey::SyncGroup,
    ApiKey::ApiVersions,
    ApiKey::InitProducerId,
    ApiKey::OffsetForLeaderEpoch,
];

/// Why a connection ends.
enum End {
    Closed,
    /// As Kafka does, the broker answers a request that it cannot read by closing.
    Refused(String),
}

impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

pub(super) fn serve(mut stream: &TcpStream, broker: &Broker) {
    let _ = stream.set_nodelay(true);
    let mut requests = BufReader::new(stream);
    let end = loop {
        let response = read_request(&mut requests).and_then(|request| request.answer(broker));
        if let Err(end) = response.and_then(|bytes| Ok(stream.write_all(&bytes)?)) {
            break end;
        }
    };
    if let End::Refused(request) = end {
        *locked(&broker.complaint) = Some(format!("the broker closed a connection on {request}"));
    }
}

struct Incoming {
    key: ApiKey,
    version: i16,
    correlation_id: i32,
    /// With its header.
    bytes: Bytes,
}

fn read_request(from: &mut impl Read) -> Result<Incoming, End> {
    let mut size = [0; 4];
    from.read_exact(&mut size)?;
    let size = i32::from_be_bytes(size);
    let bad_size = || End::Refused(format!("a request of {size} bytes"));
    let size = usize::try_from(size).ok().filter(|size| (8..=MAX_PRODUCE_REQUEST).contains(size));
    let size = size.ok_or_else(bad_size)?;
    let mut head = [0; 8];
    from.read_exact(&mut head)?;
    let [k0, k1, v0, v1, correlation_id @ ..] = head;
    let number = i16::from_be_bytes([k0, k1]);
    let key = SPOKEN.iter().copied().find(|&key| key as i16 == number);
    let key = key.ok_or_else(|| End::Refused(format!("API key {number}, which it lacks")))?;
    if key != ApiKey::Produce && size > MAX_OTHER_REQUEST {
        return Err(bad_size());
    }
    let mut bytes = Vec::from(head);
    from.take(size as u64 - 8).read_to_end(&mut bytes)?;
    if bytes.len() < size {
        return Err(End::Closed);
    }
    let (version, correlation_id) =
        (i16::from_be_bytes([v0, v1]), i32::from_be_bytes(correlation_id));
    Ok(Incoming { key, version, correlation_id, bytes: bytes.into() })
}

impl Incoming {
    /// The response with its size in front, or no bytes if none is due.
    fn answer(self, broker: &Broker) -> Result<Vec<u8>, End> {
        let (version, spoken) = (self.version, self.key.valid_versions());
        if !(spoken.min..=spoken.max).contains(&version) {
            // This answer tells a newer client which version to fall back to.
            let fallback = api_versions().with_error_code(ResponseError::UnsupportedVersion.code());
            return match self.key {
                ApiKey::ApiVersions => self.encode(&fallback, 0),
                _ => Err(self.refused("which it lacks")),
            };
        }
        match self.key {
            ApiKey::Produce => self.handle(|request| produce(broker, request, version)),
            ApiKey::InitProducerId => self.handle(|request| broker.role.init_producer_id(request)),
            ApiKey::Fetch => self.respond(|request| fetch::answer(broker, request, version)),
            ApiKey::ApiVersions => self.respond(|_: ApiVersionsRequest| api_versions()),
            ApiKey::Metadata => self.respond(|request| cluster::metadata(broker, request, version)),
            ApiKey::ListOffsets => self.respond(|request| cluster::list_offsets(broker, request)),
            ApiKey::OffsetForLeaderEpoch => {
                self.respond(|request| cluster::epoch_ends(broker, request))
            }
            ApiKey::FindCoordinator => {
                self.respond(|request| group::coordinator(broker, request, version))
            }
            ApiKey::JoinGroup => self.respond(group::join),
            ApiKey::SyncGroup => self.respond(group::sync),
            ApiKey::Heartbeat => self.respond(|_: HeartbeatRequest| Default::default()),
            ApiKey::LeaveGroup => self.respond(|_: LeaveGroupRequest| Default::default()),
            ApiKey::OffsetCommit => self.respond(group::commit),
            ApiKey::OffsetFetch => self.respond(|request| group::committed(broker, request)),
            _ => Err(self.refused("which it lacks")),
        }
    }

    fn respond<R: Request>(self, answer: impl FnOnce(R) -> R::Response) -> Result<Vec<u8>, End> {
        self.handle(|request| Answer::Send(answer(request)))
    }

    fn handle<R: Request>(
        mut self,
        answer: impl FnOnce(R) -> Answer<R::Response>,
    ) -> Result<Vec<u8>, End> {
        let request = RequestHeader::decode(&mut self.bytes, R::header_version(self.version))
            .and_then(|_| R::decode(&mut self.bytes, self.version))
            .map_err(|error| self.refused(&format!("which is malformed: {error}")))?;
        match answer(request) {
            Answer::Send(response) => self.encode(&response, self.version),
            Answer::Silence => Ok(Vec::new()),
            Answer::Disconnect => Err(End::Closed),
        }
    }

    fn encode<R: Encodable + HeaderVersion>(&self, body: &R, version: i16) -> Result<Vec<u8>, End> {
        let mut bytes = vec![0; 4];
        let header = ResponseHeader::default().with_correlation_id(self.correlation_id);
        (header.encode(&mut bytes, R::header_version(version)))
            .and_then(|()| body.encode(&mut bytes, version))
            .map_err(|error| self.refused(&format!("which it cannot answer: {error}")))?;
        let size = bytes.len() as u32 - 4;
        bytes[..4].copy_from_slice(&size.to_be_bytes());
        Ok(bytes)
    }

    fn refused(&self, why: &str) -> End {
        End::Refused(format!("{:?} v{}, {}", self.key, self.version, why.trim_end()))
    }
}

fn api_versions() -> ApiVersionsResponse {
    let range = |&key: &ApiKey| {
        // Kafka 4 also lists Produce from 0, as librdkafka turns features off otherwise.
        let least = if key == ApiKey::Produce { 0 } else { key.valid_versions().min };
        api_versions_response::ApiVersion::default()
            .with_api_key(key as i16)
            .with_min_version(least)
            .with_max_version(key.valid_versions().max)
    };
    ApiVersionsResponse::default().with_api_keys(SPOKEN.iter().map(range).collect())
}

fn produce(broker: &Broker, mut request: ProduceRequest, version: i16) -> Answer<ProduceResponse> {
    for topic in request.topic_data.iter_mut().filter(|_| version >= 13) {
        let name = broker.topic_with_id(topic.topic_id.as_u128()).unwrap_or_default();
        topic.name = cluster::topic_name(name);
    }
    let mut answer = broker.role.produce(request, version);
    if let Answer::Send(response) = &mut answer {
        for topic in &mut response.responses {
            topic.topic_id = broker.describe(&topic.name).topic_id;
        }
    }
    answer
}
