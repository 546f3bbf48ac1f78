//! The kafka-protocol crate behind the batchfuzz adapter protocol.
//!
//! The crate has no consumer. This runs `RecordBatchDecoder::decode_all`, its
//! call for all the bytes of a fetched partition.

mod protocol;

use std::error::Error;

use bytes::Bytes;
use kafka_protocol::records::{Record, RecordBatchDecoder};
use serde_json::{Value, json};

use protocol::{acceptance, encode_bytes, refusal};

fn main() -> Result<(), Box<dyn Error>> {
    let greeting = json!({
        "protocol": 1,
        "name": "kafka-protocol 0.19.0",
        "magics": [2],
        "codecs": ["none", "gzip", "snappy", "lz4", "zstd"],
        "checks_crc": true,
        "control_records": "shown",
        "reports_next_offset": false,
    });
    protocol::serve(&greeting, verdict)
}

fn verdict(data: Vec<u8>) -> Value {
    match RecordBatchDecoder::decode_all(&mut Bytes::from(data)) {
        Ok(batches) => {
            let records = batches.iter().flat_map(|batch| &batch.records);
            acceptance(&records.map(encode_record).collect::<Vec<_>>(), None)
        }
        Err(error) => refusal("anyhow::Error", &format!("{error:#}")),
    }
}

fn encode_record(record: &Record) -> Value {
    let headers: Vec<_> = record
        .headers
        .iter()
        .map(|(key, value)| (encode_bytes(key.as_bytes()), value.as_ref().map(encode_bytes)))
        .collect();
    let mut encoded = json!({
        "offset": record.offset.to_string(),
        "timestamp": record.timestamp.to_string(),
        "key": record.key.as_ref().map(encode_bytes),
        "value": record.value.as_ref().map(encode_bytes),
        "headers": headers,
    });
    if record.control {
        encoded["control"] = true.into();
    }
    encoded
}
