//! rskafka behind the batchfuzz adapter protocol.
//!
//! Runs `Records::read`, as its fetch response does. The two steps after that
//! are private and need a connection, so they are mirrored here:
//! `extract_records` in `client/partition.rs`, and `StreamConsumer`'s ordering
//! and position in `client/consumer.rs`. Compare them again on an upgrade.

mod protocol;

use std::error::Error;

use rskafka::chrono::DateTime;
use rskafka::protocol::primitives::Records;
use rskafka::protocol::record::{ControlBatchOrRecords, RecordBatch};
use rskafka::protocol::traits::ReadType;
use rskafka::record::{Record, RecordAndOffset};
use serde_json::{Value, json};

use protocol::{acceptance, encode_bytes, refusal};

fn main() -> Result<(), Box<dyn Error>> {
    let greeting = json!({
        "protocol": 1,
        "name": "rskafka 0.6.0",
        "magics": [2],
        "codecs": ["none", "gzip", "snappy", "lz4", "zstd"],
        "checks_crc": true,
        "control_records": "hidden",
        "reports_next_offset": true,
    });
    protocol::serve(&greeting, verdict)
}

fn verdict(data: Vec<u8>) -> Value {
    let size = i32::try_from(data.len()).expect("a fetch is under 2 GiB");
    let sized = [&size.to_be_bytes(), data.as_slice()].concat();
    let batches = match Records::read(&mut sized.as_slice()) {
        Ok(Records(batches)) => batches,
        Err(error) => return refusal("ReadError", &error.to_string()),
    };
    let mut records = match consumer_records(batches) {
        Ok(records) => records,
        Err(message) => return refusal("InvalidResponse", &message),
    };
    records.sort_by_key(|record| record.offset);
    let position = records.last().map(|last| last.offset.wrapping_add(1));
    acceptance(&records.iter().map(encode_record).collect::<Vec<_>>(), position)
}

/// A timestamp that does not fit a `DateTime` fails the whole fetch.
fn consumer_records(batches: Vec<RecordBatch>) -> Result<Vec<RecordAndOffset>, String> {
    let mut consumed = Vec::new();
    for batch in batches {
        let ControlBatchOrRecords::Records(stored_records) = batch.records else {
            continue;
        };
        for stored in stored_records {
            let offset = batch.base_offset.wrapping_add(stored.offset_delta.into());
            // The consumer drops records below its position, which is never under 0.
            if offset < 0 {
                continue;
            }
            let millis = batch.first_timestamp.checked_add(stored.timestamp_delta);
            let millis = millis.ok_or("Timestamp overflow")?;
            let timestamp = DateTime::from_timestamp_millis(millis)
                .ok_or_else(|| format!("Not a valid timestamp ({millis})"))?;
            let headers = stored.headers.into_iter();
            consumed.push(RecordAndOffset {
                offset,
                record: Record {
                    timestamp,
                    key: stored.key,
                    value: stored.value,
                    headers: headers.map(|header| (header.key, header.value)).collect(),
                },
            });
        }
    }
    Ok(consumed)
}

fn encode_record(RecordAndOffset { record, offset }: &RecordAndOffset) -> Value {
    let headers: Vec<_> = record
        .headers
        .iter()
        .map(|(key, value)| [encode_bytes(key), encode_bytes(value)])
        .collect();
    json!({
        "offset": offset.to_string(),
        "timestamp": record.timestamp.timestamp_millis().to_string(),
        "key": record.key.as_ref().map(encode_bytes),
        "value": record.value.as_ref().map(encode_bytes),
        "headers": headers,
    })
}
