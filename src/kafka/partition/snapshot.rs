//! A producer snapshot, as `ProducerStateManager.readSnapshot` reads it.
//!
//! It has a version, a CRC of all that follows, a count, and an entry for each producer.

use super::index::Entry;
use crate::kafka::decode::cursor::array_at;

const VERSION: i16 = 1;
/// Where the bytes that the CRC covers begin.
pub const COVERED_FROM: usize = 6;
pub const HEADER_SIZE: usize = 10;
const EPOCH_AT: usize = 8;
const LAST_OFFSET_AT: usize = 14;
const OPEN_SINCE_AT: usize = 38;

/// The CRC that `header` promises, if Kafka would parse a file of `size` bytes that starts so.
pub fn stored_crc(header: &[u8; HEADER_SIZE], size: u64) -> Option<u32> {
    let count = u64::try_from(i32::from_be_bytes(array_at(header, COVERED_FROM))).ok()?;
    let is_whole = HEADER_SIZE as u64 + count * Producer::SIZE as u64 == size;
    (i16::from_be_bytes(array_at(header, 0)) == VERSION && is_whole)
        .then(|| u32::from_be_bytes(array_at(header, 2)))
}

/// One producer's entry, as stored.
#[derive(Clone, Copy)]
pub struct Producer(pub [u8; Self::SIZE]);

impl Entry for Producer {
    const SIZE: usize = 46;

    fn parse(bytes: &[u8], _: i64) -> Self {
        Self(array_at(bytes, 0))
    }
}

impl Producer {
    pub fn id(&self) -> i64 {
        i64::from_be_bytes(array_at(&self.0, 0))
    }

    pub fn epoch(&self) -> i16 {
        i16::from_be_bytes(array_at(&self.0, EPOCH_AT))
    }

    /// That of its last batch of data, or -1 if it has written none in this epoch.
    pub fn last_offset(&self) -> i64 {
        i64::from_be_bytes(array_at(&self.0, LAST_OFFSET_AT))
    }

    /// The first offset of its open transaction.
    pub fn open_since(&self) -> Option<i64> {
        Some(i64::from_be_bytes(array_at(&self.0, OPEN_SINCE_AT))).filter(|&first| first >= 0)
    }

    pub fn set_open_since(&mut self, first: Option<i64>) {
        self.0[OPEN_SINCE_AT..].copy_from_slice(&first.unwrap_or(-1).to_be_bytes());
    }
}

pub fn encode(producers: &[Producer]) -> Vec<u8> {
    let mut bytes = [&VERSION.to_be_bytes()[..], &[0; 4]].concat();
    bytes.extend((producers.len() as i32).to_be_bytes());
    bytes.extend(producers.iter().flat_map(|producer| producer.0));
    let crc = crc_fast::crc32_iscsi(&bytes[COVERED_FROM..]);
    bytes[2..COVERED_FROM].copy_from_slice(&crc.to_be_bytes());
    bytes
}
