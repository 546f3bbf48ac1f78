//! The two batches that a broker writes of its own accord: a marker, and an empty batch.

use super::summary::{MARKER_ATTRIBUTES, Marker, Role, Summary};
use crate::kafka::decode::frame::PREFIX;
use crate::kafka::decode::head::v2;

/// The whole size of a transaction marker.
pub const MARKER_SIZE: u64 = 78;

/// A record's length, attributes and two deltas, and then its key's length and version.
const BEFORE_TYPE: [u8; 7] = [32, 0, 0, 0, 8, 0, 0];
/// Its value's length and version.
const AFTER_TYPE: [u8; 3] = [12, 0, 0];

/// The marker that `batch` describes, or else an empty batch over its offsets, as the cleaner
/// leaves one.
pub fn encode(batch: &Summary) -> Vec<u8> {
    let (attributes, count, record) = match batch.role {
        Role::Marker(marker) => (MARKER_ATTRIBUTES, 1, marker_record(marker)),
        _ => (0, 0, Vec::new()),
    };
    let size = (v2::RECORDS_AT - PREFIX + record.len()) as i32;
    let mut bytes = [
        &batch.first.to_be_bytes()[..],
        &size.to_be_bytes(),
        &batch.leader_epoch.to_be_bytes(),
        &[2, 0, 0, 0, 0],
        &attributes.to_be_bytes(),
        &((batch.last - batch.first) as i32).to_be_bytes(),
        &batch.max_timestamp.to_be_bytes(),
        &batch.max_timestamp.to_be_bytes(),
        &batch.producer_id.to_be_bytes(),
        &batch.producer_epoch.to_be_bytes(),
        &(-1i32).to_be_bytes(),
        &i32::to_be_bytes(count),
        &record,
    ]
    .concat();
    let crc = crc_fast::crc32_iscsi(&bytes[v2::ATTRIBUTES_AT..]);
    bytes[v2::CRC_AT..v2::ATTRIBUTES_AT].copy_from_slice(&crc.to_be_bytes());
    bytes
}

fn marker_record(marker: Marker) -> Vec<u8> {
    let kind = [0, u8::from(!marker.aborts)];
    [&BEFORE_TYPE[..], &kind, &AFTER_TYPE, &marker.coordinator_epoch.to_be_bytes(), &[0]].concat()
}

/// Whether `record` has the layout of a marker's, and if so whether it aborts.
pub fn marker_record_aborts(record: &[u8]) -> Option<bool> {
    let (kind, rest) = record.strip_prefix(&BEFORE_TYPE)?.split_first_chunk()?;
    rest.starts_with(&AFTER_TYPE).then_some(*kind == [0, 0])
}
