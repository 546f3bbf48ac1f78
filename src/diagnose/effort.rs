//! Keeps the search for sound batches linear in time, whatever the bytes.
//!
//! In data such as a run of small integers, nearly every position has a possible size and magic,
//! and proving a CRC wrong takes about a microsecond. So the search earns credit for each byte
//! that it passes. While it has plenty it tries every position. When it runs short, it tries only
//! those that look like a writer's work.

use crate::kafka::catalogue::Codec;
use crate::kafka::decode::cursor::Cursor;
use crate::kafka::decode::head::{Head, PREFIX, v2};

/// The search starts with this much, and never saves more.
const FULL: u64 = 8 << 20;
/// Below this, credit is kept for likely batches.
const RESERVE: u64 = FULL / 2;
/// Less than the smallest message, so only headers that overlap can use up the reserve.
const LIKELY_COST: u64 = 24;
const UNLIKELY_COST: u64 = 256;

pub(super) struct Effort {
    credit: u64,
    /// The bytes before this position have been paid for.
    reached: u64,
}

impl Effort {
    pub fn new() -> Self {
        Self { credit: FULL, reached: 0 }
    }

    /// Whether to try the CRC of a batch at `position`, and if so, pays for that.
    #[inline]
    pub fn allows(&mut self, position: u64, is_likely: bool) -> bool {
        self.credit = FULL.min(self.credit + position.saturating_sub(self.reached));
        self.reached = self.reached.max(position);
        let (cost, kept) = if is_likely { (LIKELY_COST, 0) } else { (UNLIKELY_COST, RESERVE) };
        let allowed = self.credit >= kept + cost;
        self.credit -= if allowed { cost } else { 0 };
        allowed
    }
}

/// Whether the fields under the CRC are as a writer would set them. `bytes` starts with a
/// possible size and magic, and holds as much of the batch as is at hand.
#[inline]
pub(super) fn is_likely_batch(bytes: &[u8]) -> bool {
    let (head, whole) = (Head(bytes), PREFIX + Head(bytes).size() as usize);
    if whole.min(bytes.len()) < head.least_size()
        || usize::from(head.codec_id()) >= Codec::ALL.len()
    {
        return false;
    }
    if head.is_v2() {
        let (count, has_records) = (head.count(), whole > v2::RECORDS_AT);
        let fits_offsets = (0..=i64::from(head.last_offset_delta()) + 1).contains(&count.into());
        return fits_offsets && (count == 0 || has_records) && head.v2_attributes() >> 8 == 0;
    }
    let mut cursor = Cursor::new(bytes, head.legacy_key_at());
    for is_value in [false, true] {
        let Some(length) = bytes.get(cursor.at..).and_then(|_| cursor.array()) else {
            // A long key can end beyond the bytes at hand.
            return is_value && cursor.at + 4 <= whole;
        };
        cursor.at += i32::from_be_bytes(length).max(0) as usize;
    }
    cursor.at == whole
}
