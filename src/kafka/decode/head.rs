//! Where the fixed fields of a batch lie, and what they hold before anything is checked.

use super::cursor::array_at;

/// The offset and size that open every batch, and that the size does not count.
pub const PREFIX: usize = 12;
/// Where the size field lies.
pub const SIZE_AT: usize = 8;
/// Where the magic byte lies, in every format.
pub const MAGIC_AT: usize = 16;

/// Positions in a v2 batch.
pub(crate) mod v2 {
    pub const LEADER_EPOCH_AT: usize = 12;
    pub const CRC_AT: usize = 17;
    pub const ATTRIBUTES_AT: usize = 21;
    pub const LAST_OFFSET_DELTA_AT: usize = 23;
    pub const BASE_TIMESTAMP_AT: usize = 27;
    pub const MAX_TIMESTAMP_AT: usize = 35;
    pub const PRODUCER_ID_AT: usize = 43;
    pub const PRODUCER_EPOCH_AT: usize = 51;
    pub const BASE_SEQUENCE_AT: usize = 53;
    pub const COUNT_AT: usize = 57;
    pub const RECORDS_AT: usize = 61;
}

/// Positions in a v0 or v1 message.
pub(crate) mod legacy {
    pub const CRC_AT: usize = 12;
    pub const ATTRIBUTES_AT: usize = 17;
    pub const TIMESTAMP_AT: usize = 18;
}

/// The start of a batch as it is stored. The caller makes sure that each field it reads is there.
#[derive(Clone, Copy)]
pub(crate) struct Head<'a>(pub &'a [u8]);

/// Declares a reader for each big-endian field.
macro_rules! fields {
    ($($(#[$doc:meta])* $name:ident: $type:ident at $at:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self) -> $type {
            $type::from_be_bytes(array_at(self.0, $at))
        }
    )*};
}

impl Head<'_> {
    fields! {
        /// The first offset of a v2 batch, and the last of a legacy wrapper.
        offset: i64 at 0;
        size: i32 at SIZE_AT;
        magic: i8 at MAGIC_AT;
        legacy_attributes: u8 at legacy::ATTRIBUTES_AT;
        v1_timestamp: i64 at legacy::TIMESTAMP_AT;
        leader_epoch: i32 at v2::LEADER_EPOCH_AT;
        v2_attributes: i16 at v2::ATTRIBUTES_AT;
        last_offset_delta: i32 at v2::LAST_OFFSET_DELTA_AT;
        base_timestamp: i64 at v2::BASE_TIMESTAMP_AT;
        max_timestamp: i64 at v2::MAX_TIMESTAMP_AT;
        producer_id: i64 at v2::PRODUCER_ID_AT;
        producer_epoch: i16 at v2::PRODUCER_EPOCH_AT;
        base_sequence: i32 at v2::BASE_SEQUENCE_AT;
        count: i32 at v2::COUNT_AT;
    }

    /// Kafka reads any magic from 2 up as v2.
    #[inline(always)]
    pub fn is_v2(self) -> bool {
        self.magic() >= 2
    }

    /// Where the CRC lies. It covers everything after it.
    #[inline(always)]
    pub fn crc_at(self) -> usize {
        if self.is_v2() { v2::CRC_AT } else { legacy::CRC_AT }
    }

    #[inline(always)]
    pub fn stored_crc(self) -> u32 {
        u32::from_be_bytes(array_at(self.0, self.crc_at()))
    }

    /// Where the bytes that the CRC covers begin.
    #[inline(always)]
    pub fn covered_from(self) -> usize {
        self.crc_at() + 4
    }

    /// The least whole size of a batch in this format.
    pub fn least_size(self) -> usize {
        if self.is_v2() { v2::RECORDS_AT } else { PREFIX + super::frame::MIN_SIZE as usize }
    }

    #[inline(always)]
    pub fn codec_id(self) -> u8 {
        7 & if self.is_v2() { self.v2_attributes() as u8 } else { self.legacy_attributes() }
    }

    /// Whether it is a compressed v0 or v1 message.
    pub fn is_wrapper(self) -> bool {
        !self.is_v2() && self.codec_id() != 0
    }

    /// The offset of its last record, as the header gives it.
    #[inline(always)]
    pub fn last_offset(self) -> i64 {
        let delta = if self.is_v2() { self.last_offset_delta() } else { 0 };
        self.offset().wrapping_add(delta.into())
    }

    /// Where the key's length lies in a legacy message. Any magic but 0 gets the v1 layout.
    #[inline(always)]
    pub fn legacy_key_at(self) -> usize {
        legacy::TIMESTAMP_AT + if self.magic() == 0 { 0 } else { 8 }
    }
}
