//! A right producer passes, and each bug that is planted in it is found under its own name.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{Read, Write};
use std::net::TcpStream;

use batchfuzz::Codec;
use batchfuzz::conform::producer::{self, Producer, Request};
use batchfuzz::conform::{Options, Report};
use batchfuzz::model::{self, Batch, Log, Record};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    InitProducerIdRequest, ProduceRequest, RequestHeader, ResponseHeader, TopicName,
};
use kafka_protocol::protocol::{self, Decodable, Encodable, HeaderVersion};

use super::{names, only};

const RECORDS_IN_A_BATCH: usize = 100;
const INVALID_RECORD: i16 = 87;

/// One try at sending a batch, for a bug to change.
struct Sending {
    batch: Batch,
    partition: i32,
    is_retry: bool,
    /// Bytes to write over those of the header, by position.
    patch: Option<(usize, Vec<u8>)>,
    has_right_crc: bool,
    /// How far the sequence moves on.
    advance: i32,
    on_error: OnError,
}

#[derive(PartialEq)]
enum OnError {
    Retries,
    GivesUp,
    KeepsQuiet,
}

type Bug = fn(&mut Sending);

#[derive(Default)]
struct Planted {
    bug: Option<Bug>,
    stream: Option<TcpStream>,
    id: Option<i64>,
    sequences: BTreeMap<i32, i32>,
}

type Outcome<T> = Result<T, Box<dyn Error>>;

impl Planted {
    fn call<R: protocol::Request>(&mut self, request: &R, version: i16) -> Outcome<R::Response> {
        let header = RequestHeader::default().with_request_api_key(R::KEY);
        let mut body = Vec::new();
        header.with_request_api_version(version).encode(&mut body, R::header_version(version))?;
        request.encode(&mut body, version)?;
        let (stream, mut size) = (self.stream.as_mut().unwrap(), [0; 4]);
        stream.write_all(&[&(body.len() as u32).to_be_bytes()[..], &body].concat())?;
        stream.read_exact(&mut size)?;
        body.resize(u32::from_be_bytes(size) as usize, 0);
        stream.read_exact(&mut body)?;
        let mut body = bytes::Bytes::from(body);
        ResponseHeader::decode(&mut body, R::Response::header_version(version))?;
        Ok(R::Response::decode(&mut body, version)?)
    }

    /// The broker's error code.
    fn send(&mut self, topic: &str, sending: &Sending) -> Outcome<i16> {
        let mut bytes = Log::of([sending.batch.clone()]).encode();
        if let Some((at, patch)) = &sending.patch {
            bytes[*at..][..patch.len()].copy_from_slice(patch);
        }
        let crc = crc32c::crc32c(&bytes[21..]) ^ u32::from(!sending.has_right_crc);
        bytes[17..21].copy_from_slice(&crc.to_be_bytes());
        let data = PartitionProduceData::default().with_records(Some(bytes.into()));
        let topic = TopicProduceData::default()
            .with_name(TopicName(topic.to_owned().into()))
            .with_partition_data(vec![data.with_index(sending.partition)]);
        let request = ProduceRequest::default().with_acks(-1).with_topic_data(vec![topic]);
        Ok(self.call(&request, 7)?.responses[0].partition_responses[0].error_code)
    }

    fn identity(&mut self, partition: i32) -> Outcome<model::Producer> {
        if self.id.is_none() {
            self.id = Some(self.call(&InitProducerIdRequest::default(), 1)?.producer_id.0);
        }
        let sequence = *self.sequences.entry(partition).or_default();
        Ok(model::Producer { id: self.id.unwrap(), sequence, ..Default::default() })
    }

    fn deliver(&mut self, asked: &Request, records: &[Record]) -> Outcome<()> {
        let (partition, advance) = (asked.partition, records.len() as i32);
        let producer = asked.idempotent.then(|| self.identity(partition)).transpose()?;
        for is_retry in [false, true] {
            let mut sending = Sending {
                batch: Batch { producer, ..Batch::new(2, asked.codec, records) },
                partition,
                is_retry,
                patch: None,
                has_right_crc: true,
                advance,
                on_error: OnError::Retries,
            };
            self.bug.inspect(|bug| bug(&mut sending));
            let code = self.send(&asked.topic, &sending)?;
            if code == 0 || sending.on_error == OnError::KeepsQuiet {
                let sequence = self.sequences.get_mut(&partition).filter(|_| asked.idempotent);
                sequence.into_iter().for_each(|sequence| *sequence += sending.advance);
                break;
            }
            if code == INVALID_RECORD || is_retry || sending.on_error == OnError::GivesUp {
                self.id = None;
                self.sequences.clear();
                return Err(format!("error {code}").into());
            }
        }
        Ok(())
    }
}

impl Producer for Planted {
    fn produce(&mut self, asked: &Request) -> Outcome<()> {
        if self.stream.is_none() {
            self.stream = Some(TcpStream::connect(&asked.bootstrap)?);
        }
        asked.records.chunks(RECORDS_IN_A_BATCH).try_for_each(|some| self.deliver(asked, some))
    }
}

fn run(bug: Option<Bug>, options: &Options) -> Report {
    producer::run(move || Planted { bug, ..Planted::default() }, options)
}

fn each(sending: &mut Sending, edit: impl Fn(&mut Record)) {
    sending.batch.records.iter_mut().for_each(edit);
}

fn identity(sending: &mut Sending, edit: impl Fn(&mut model::Producer)) {
    sending.batch.producer.iter_mut().for_each(edit);
}

fn patch(sending: &mut Sending, at: usize, bytes: &[u8]) {
    sending.patch = Some((at, bytes.into()));
}

/// Each bug, a few of the default cases that show it, and its finding. Real producers have shipped
/// the first three.
const BUGS: &[(Bug, &str, &str)] = &[
    (
        |s| patch(s, 23, &[0; 4]),
        "none/plain/three-records",
        "count-mismatch/v2-none/several-records",
    ),
    (|s| patch(s, 35, &[0xff; 8]), "none/plain/three-records", "max-timestamp-rewritten/v2-none"),
    (
        |s| identity(s, |one| one.sequence = one.sequence.wrapping_add(i32::MAX - 1)),
        "none/idempotent/two-requests",
        "negative-sequence/v2-none/idempotent+several-records+several-requests",
    ),
    (|s| patch(s, 7, &[5]), "none/plain/one-record", "base-offset-nonzero/v2-none"),
    (
        |s| s.has_right_crc = s.batch.packing.codec != Codec::Lz4,
        "lz4/plain/one-record",
        "append-crc/v2-lz4",
    ),
    (
        |s| patch(s, 35, &s.batch.records.last().unwrap().timestamp.to_be_bytes()),
        "none/plain/falling-timestamps",
        "max-timestamp-rewritten/v2-none/several-records+timestamps-out-of-order",
    ),
    (
        |s| s.batch.append_time = Some(s.batch.records[0].timestamp),
        "none/plain/one-record",
        "append-time-claimed/v2-none",
    ),
    (|s| s.batch.leader_epoch = 9, "none/plain/one-record", "wrong-leader-epoch/v2-none"),
    (
        |s| s.batch.packing.codec = Codec::None,
        "zstd/plain/compressible",
        "wrong-codec/v2-gzip/large",
    ),
    (
        |s| each(s, |one| _ = one.value.get_or_insert_default()),
        "none/plain/null-value",
        "wrong-value/v2-none/null",
    ),
    (
        |s| each(s, |one| _ = one.key.take_if(|key| key.is_empty())),
        "none/plain/empty-key",
        "wrong-key/v2-none/empty",
    ),
    (
        |s| each(s, |one| one.headers.dedup_by(|a, b| a.0 == b.0)),
        "none/plain/repeated-h",
        "wrong-header-count/v2-none/headers+repeated-header-key",
    ),
    (
        |s| each(s, |one| one.headers.sort()),
        "none/plain/headers",
        "wrong-header-key/v2-none/headers",
    ),
    (
        |s| each(s, |one| one.headers.iter_mut().for_each(|h| h.0 = h.0.replace('\u{e9}', "?"))),
        "none/plain/latin-header-key",
        "wrong-header-key/v2-none/headers+non-ascii-header-key",
    ),
    (
        |s| {
            let base = s.batch.records[0].timestamp;
            each(s, |one| one.timestamp = (base + i64::from((one.timestamp - base) as i32)).max(0));
        },
        "none/plain/timestamp-delta/2147483648",
        "wrong-timestamp/v2-none/late-timestamp+several-records",
    ),
    (
        |s| s.batch.records.sort_by_key(|one| one.timestamp),
        "none/plain/falling-timestamps",
        "reorders/v2-none/several-records+timestamps-out-of-order",
    ),
    (|s| s.batch.records.dedup(), "none/plain/same-record-thrice", "drops/v2-none/several-records"),
    (
        |s| s.batch.records.truncate(64),
        "none/plain/65-records",
        "drops/v2-none/many-records+several-records",
    ),
    (|s| s.partition = 0, "none/plain/one-record", "wrong-partition/v2-none"),
    (
        |s| s.advance = 1,
        "none/idempotent/two-requests",
        "sequence-gap/v2-none/idempotent+several-records+several-requests",
    ),
    (
        |s| s.advance = 0,
        "none/idempotent/two-requests",
        "drops/v2-none/idempotent+several-records+several-requests",
    ),
    (
        |s| s.batch.producer = None,
        "none/idempotent/one-record",
        "wrong-producer-id/v2-none/idempotent",
    ),
    (
        |s| identity(s, |one| one.id = i64::from(one.id as i32)),
        "none/idempotent/one-record",
        "wrong-producer-id/v2-none/idempotent",
    ),
    (
        |s| identity(s, |one| one.transactional = true),
        "none/idempotent/one-record",
        "transaction-unnamed/v2-none/idempotent",
    ),
    (
        |s| {
            let again = if s.is_retry { s.advance } else { 0 };
            identity(s, |one| one.sequence += again);
            s.advance += again;
        },
        "none/idempotent/retry-of-stored-batch/7/at-first",
        "repeats/v2-none/idempotent+retry-of-stored-batch",
    ),
    (|s| s.on_error = OnError::KeepsQuiet, "none/plain/retry/19/at-first", "drops/v2-none/retry"),
    (|s| s.on_error = OnError::GivesUp, "none/plain/retry/19/at-first", "gives-up/v2-none/retry"),
    (
        |s| assert!(s.batch.records.iter().all(|one| one.key.is_some())),
        "none/plain/null-key",
        "crashes/v2-none/null",
    ),
];

#[test]
fn a_right_producer_passes() {
    for (filter, cases) in [("v2/lz4/idempotent/", 0), ("generated/", 100)] {
        let report = run(None, &Options { cases, ..only(filter) });
        assert!(report.passed() && report.total.passed > 15, "{report}");
    }
}

#[test]
fn each_planted_bug_is_found_under_its_name() {
    let found =
        BUGS.iter().map(|&(bug, filter, _)| names(&run(Some(bug), &only(filter))).join(" "));
    let wrong: Vec<_> =
        found.zip(BUGS).filter(|(found, bug)| found != bug.2).map(|one| one.0).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "takes a minute or two"]
fn a_default_run_finds_each_planted_bug_and_nothing_in_a_right_producer() {
    let options = Options { cases: 600, ..Options::default() };
    let report = run(None, &options);
    assert!(report.passed(), "{report}");
    for &(bug, _, name) in BUGS {
        let found = names(&run(Some(bug), &options));
        println!("{name}: {found:?}");
        let symptom = name.split('/').next().unwrap();
        assert!(found.iter().any(|found| found.starts_with(symptom)), "{name}: {found:?}");
    }
}
