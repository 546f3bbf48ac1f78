//! The loopback broker, as a client sees it.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;

use batchfuzz::conform::transport::loopback::{Loopback, PARTITIONS, Role};
use bytes::Bytes;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

struct Empty;

impl Role for Empty {}

fn broker() -> Loopback {
    let broker = Loopback::start(Arc::new(Empty)).unwrap();
    broker.create_topic("t");
    broker
}

fn topic(name: &'static str) -> TopicName {
    TopicName(StrBytes::from_static_str(name))
}

fn framed<R: Request>(request: &R, version: i16) -> Vec<u8> {
    let header =
        RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
    let mut body = Vec::new();
    header.encode(&mut body, R::header_version(version)).unwrap();
    request.encode(&mut body, version).unwrap();
    [&(body.len() as u32).to_be_bytes()[..], &body].concat()
}

fn response<R: Request>(mut stream: &TcpStream, version: i16) -> std::io::Result<R::Response> {
    let mut size = [0; 4];
    stream.read_exact(&mut size)?;
    let mut body = vec![0; u32::from_be_bytes(size) as usize];
    stream.read_exact(&mut body)?;
    let mut body = Bytes::from(body);
    ResponseHeader::decode(&mut body, R::Response::header_version(version)).unwrap();
    Ok(R::Response::decode(&mut body, version).unwrap())
}

pub fn ask<R: Request>(
    mut stream: &TcpStream,
    request: &R,
    version: i16,
) -> std::io::Result<R::Response> {
    stream.write_all(&framed(request, version))?;
    response::<R>(stream, version)
}

/// The responses at each version that the broker lists.
fn at_every_version<R: Request>(broker: &Loopback, request: impl Fn(i16) -> R) -> Vec<R::Response> {
    let stream = TcpStream::connect(broker.address()).unwrap();
    let listed = ask(&stream, &ApiVersionsRequest::default(), 0).unwrap().api_keys;
    let range = listed.iter().find(|api| api.api_key == R::KEY).unwrap();
    let answer = |version| {
        let answer = ask(&stream, &request(version), version);
        answer.unwrap_or_else(|_| panic!("{:?}", broker.take_complaint()))
    };
    (range.min_version..=range.max_version).map(answer).collect()
}

fn fetch_of(partitions: &[i32]) -> FetchRequest {
    let partition = |&number| FetchPartition::default().with_partition(number);
    let partitions = partitions.iter().map(partition).collect();
    let topics = vec![FetchTopic::default().with_topic(topic("t")).with_partitions(partitions)];
    FetchRequest::default().with_topics(topics)
}

#[test]
fn it_leads_every_partition_on_loopback_at_every_version() {
    let broker = broker();
    assert_eq!(broker.address().ip().to_string(), "127.0.0.1");
    let all = |version: i16| MetadataRequest::default().with_topics((version == 0).then(Vec::new));
    let metadata = at_every_version(&broker, all);
    for answer in &metadata {
        assert_eq!(answer.brokers[0].port, i32::from(broker.address().port()));
        assert_eq!(answer.topics[0].partitions.len(), PARTITIONS as usize);
    }
    let mut fetch = fetch_of(&[3, 3, PARTITIONS]);
    fetch.topics[0].topic_id = metadata.last().unwrap().topics[0].topic_id;
    for answer in at_every_version(&broker, |_| fetch.clone()) {
        let partitions = answer.responses[0].partitions.iter();
        let codes: Vec<_> = partitions.map(|one| (one.partition_index, one.error_code)).collect();
        assert_eq!(codes, [(3, 0), (PARTITIONS, 3)]);
    }
    let asked = ListOffsetsTopic::default().with_partitions(vec![ListOffsetsPartition::default()]);
    let topics = ["t", "other"].map(|name| asked.clone().with_name(topic(name)));
    let list = |_| ListOffsetsRequest::default().with_topics(topics.to_vec());
    for answer in at_every_version(&broker, list) {
        let codes: Vec<_> = answer.topics.iter().map(|one| one.partitions[0].error_code).collect();
        assert_eq!(codes, [0, 3]);
    }
}

#[test]
fn whoever_joins_a_group_leads_it_at_every_version() {
    let broker = broker();
    let find = |version| {
        let keys = if version < 4 { Vec::new() } else { vec![StrBytes::from_static_str("g")] };
        FindCoordinatorRequest::default().with_coordinator_keys(keys)
    };
    for answer in at_every_version(&broker, find) {
        let port = answer.coordinators.first().map_or(answer.port, |one| one.port);
        assert_eq!(port, i32::from(broker.address().port()));
    }
    for answer in at_every_version(&broker, |_| JoinGroupRequest::default()) {
        assert_eq!((&answer.leader, answer.members.len()), (&answer.member_id, 1));
    }
    let own = sync_group_request::SyncGroupRequestAssignment::default().with_assignment("a".into());
    let sync = |_| SyncGroupRequest::default().with_assignments(vec![own.clone()]);
    assert!(at_every_version(&broker, sync).iter().all(|answer| answer.assignment == "a"));
    at_every_version(&broker, |_| HeartbeatRequest::default());
    at_every_version(&broker, |_| LeaveGroupRequest::default());
    at_every_version(&broker, |_| OffsetCommitRequest::default());
    at_every_version(&broker, |_| OffsetFetchRequest::default());
    at_every_version(&broker, |_| OffsetForLeaderEpochRequest::default());
}

#[test]
fn a_newer_client_is_told_which_versions_to_use() {
    let broker = broker();
    let mut stream = TcpStream::connect(broker.address()).unwrap();
    let mut request = framed(&ApiVersionsRequest::default(), 3);
    request[7] = 99;
    stream.write_all(&request).unwrap();
    let answer = response::<ApiVersionsRequest>(&stream, 0).unwrap();
    assert_eq!((answer.error_code, answer.api_keys.is_empty()), (35, false));
}

/// Sends `bytes`, and reads until the broker closes the connection.
fn send_and_drain(address: SocketAddr, bytes: &[u8]) {
    let mut stream = TcpStream::connect(address).unwrap();
    // The broker may close first.
    let _ = stream.write_all(bytes).and_then(|()| stream.shutdown(Shutdown::Write));
    let _ = stream.read_to_end(&mut Vec::new());
}

#[test]
fn it_outlives_malformed_and_huge_requests() {
    let broker = broker();
    let silent = TcpStream::connect(broker.address()).unwrap();
    for size in [i32::MAX, -1, 3] {
        send_and_drain(broker.address(), &size.to_be_bytes());
        assert!(broker.take_complaint().unwrap().ends_with(&format!("a request of {size} bytes")));
    }
    let requests = [
        framed(&fetch_of(&[0]), 4),
        framed(&fetch_of(&[0]), 12),
        framed(&MetadataRequest::default(), 9),
        framed(&ProduceRequest::default(), 3),
    ];
    let mut malformed = 0;
    for request in requests {
        for at in 4..request.len() {
            let mut damaged = request.clone();
            damaged[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff);
            damaged[at] = 0x7f;
            send_and_drain(broker.address(), &damaged);
            malformed += usize::from(broker.take_complaint().is_some());
        }
    }
    assert!(malformed > 40, "{malformed}");
    assert_eq!(ask(&silent, &fetch_of(&[0]), 4).unwrap().responses.len(), 1);
}

#[test]
fn dropping_it_closes_its_connections() {
    let broker = broker();
    let stream = TcpStream::connect(broker.address()).unwrap();
    ask(&stream, &ApiVersionsRequest::default(), 0).unwrap();
    drop(broker);
    assert!(ask(&stream, &ApiVersionsRequest::default(), 0).is_err());
}
