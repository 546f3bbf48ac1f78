//! The kafka-protocol crate as a batchfuzz `Subject`: `cargo test`, and `cargo fuzz run decode`.

use batchfuzz::Entry;
use batchfuzz::conform::Subject;
use batchfuzz::protocol::{Greeting, Reply};
use batchfuzz::verdict::{Header, Record};
use bytes::Bytes;
use kafka_protocol::records::RecordBatchDecoder;

pub const KNOWN_FAILURES: &str = include_str!("../known-failures.txt");

pub struct KafkaProtocol;

impl Subject for KafkaProtocol {
    fn greeting(&self) -> Greeting {
        Greeting { magics: vec![2], ..Greeting::new("kafka-protocol") }
    }

    fn decode(&mut self, _: Entry, log: &[u8]) -> Reply {
        match RecordBatchDecoder::decode_all(&mut Bytes::copy_from_slice(log)) {
            Ok(batches) => Reply::accepted(
                batches.into_iter().flat_map(|batch| batch.records).map(convert).collect(),
            ),
            Err(error) => Reply::refused(error),
        }
    }
}

fn convert(record: kafka_protocol::records::Record) -> Record {
    let headers = record.headers.into_iter();
    Record {
        offset: record.offset,
        timestamp: record.timestamp,
        key: record.key.map(Vec::from),
        value: record.value.map(Vec::from),
        headers: headers
            .map(|(key, value)| Header(key.as_bytes().into(), value.map(Vec::from)))
            .collect(),
        control: record.control,
    }
}
