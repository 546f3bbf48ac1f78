//! Works on the bytes of a request, where there is no model.

use serde::{Deserialize, Serialize};

use crate::cases::encode::CONTROL;
use crate::cases::encode::draft::Crc;
use crate::cases::encode::open;
use crate::kafka::json;

/// One partition's records in one request. It serialises as base64.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Records(#[serde(with = "json::bytes")] pub Vec<u8>);

const PRODUCER_ID: std::ops::Range<usize> = 43..51;

impl Records {
    /// The producer id of the first batch, if that is a whole v2 batch and has one.
    pub fn producer_id(&self) -> Option<i64> {
        let batch = open::next_batch(&mut &self.0[..]).filter(|batch| batch[16] == 2)?;
        Some(i64::from_be_bytes(batch.get(PRODUCER_ID)?.try_into().ok()?)).filter(|&id| id >= 0)
    }

    /// Gives the first batch another producer id, if it has `old`. A wrong CRC stays as wrong.
    pub fn replace_producer(&mut self, old: i64, new: i64) {
        if self.producer_id() == Some(old) {
            let size = open::next_batch(&mut &self.0[..]).map_or(0, <[u8]>::len);
            let batch = &mut self.0[..size];
            let error = Crc::V2.stored(batch) ^ Crc::V2.compute(batch);
            batch[PRODUCER_ID].copy_from_slice(&new.to_be_bytes());
            Crc::V2.store(batch, error);
        }
    }
}

/// The first v2 batch of `log`, with a header that passes a broker's checks. Whatever is wrong
/// with its records is left, so that mutated logs get as far as those.
pub fn as_produced(log: &[u8]) -> Option<Vec<u8>> {
    let is_v2 = |batch: &&[u8]| batch[16] == 2;
    let mut draft = open::split(log).0.into_iter().filter(is_v2).find_map(open::open)?;
    draft.head.offset = 0;
    draft.head.attributes &= !CONTROL;
    draft.v2.last_offset_delta = draft.count().wrapping_sub(1);
    draft.v2.base_sequence =
        draft.v2.base_sequence.max(if draft.v2.producer_id < 0 { -1 } else { 0 });
    Some(draft.to_bytes())
}
