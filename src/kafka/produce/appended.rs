//! A batch that a broker acknowledges, and what it stores of it.

use std::borrow::Cow;

use super::Hazard;
use super::rebuild::put;
use super::records::Summary;
use super::request::LOG_APPEND_TIME;
use crate::kafka::catalogue::{Entry, Quirks};
use crate::kafka::decode::head::v2::{ATTRIBUTES_AT, CRC_AT, LEADER_EPOCH_AT, MAX_TIMESTAMP_AT};
use crate::kafka::decode::{self, BatchHeader, Decoder, Head, v2};

/// A broker's answer to a batch that it acknowledges.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Appended<'a> {
    /// The offset of the first record.
    pub base_offset: i64,
    /// The offset of the last record.
    pub last_offset: i64,
    /// Whether it is a retry of a batch that is stored already, at those offsets.
    pub duplicate: bool,
    /// The broker's clock, on a topic that uses LogAppendTime.
    pub append_time: Option<i64>,
    /// How many bytes followed the batch, and were dropped.
    pub dropped_bytes: usize,
    /// The header as it was sent.
    pub header: BatchHeader,
    pub(super) summary: Summary,
    pub(super) leader_epoch: i32,
    /// The batch as it was sent, or as it was rebuilt in the topic's codec.
    pub(super) body: Cow<'a, [u8]>,
}

/// What is wrong with a batch although a broker stores it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Review {
    /// The worst first.
    pub hazards: Vec<Hazard>,
    /// What a consumer fails with, if it does.
    pub consumer_error: Option<decode::Error>,
    /// What a consumer tolerates in the stored batch.
    pub quirks: Quirks,
}

impl Appended<'_> {
    /// Whether the broker wrote the records anew, in the topic's codec.
    pub fn is_rebuilt(&self) -> bool {
        matches!(self.body, Cow::Owned(_))
    }

    /// The max timestamp of the stored batch.
    pub fn max_timestamp(&self) -> i64 {
        self.append_time.unwrap_or(self.summary.max_timestamp)
    }

    /// The batch as the broker stores and serves it.
    pub fn stored(&self) -> Vec<u8> {
        let mut batch = self.body.to_vec();
        put(&mut batch, 0, self.base_offset.to_be_bytes());
        put(&mut batch, LEADER_EPOCH_AT, self.leader_epoch.to_be_bytes());
        let (attributes, claimed) = (Head(&batch).v2_attributes(), Head(&batch).max_timestamp());
        let time_bit = if self.append_time.is_some() { LOG_APPEND_TIME } else { 0 };
        // Unused attribute bits survive unless `setMaxTimestamp` has something to change.
        if (attributes & LOG_APPEND_TIME, claimed) != (time_bit, self.max_timestamp()) {
            let attributes = attributes & v2::KNOWN_ATTRIBUTES & !LOG_APPEND_TIME | time_bit;
            put(&mut batch, ATTRIBUTES_AT, attributes.to_be_bytes());
            put(&mut batch, MAX_TIMESTAMP_AT, self.max_timestamp().to_be_bytes());
        }
        let crc = v2::crc(&batch);
        put(&mut batch, CRC_AT, crc.to_be_bytes());
        batch
    }

    /// Reads the stored batch as a consumer would, and compares it with what was sent.
    pub fn review(&self, decoder: &mut Decoder) -> Review {
        let stored = self.stored();
        let read = decoder.decode(Entry::Fetch, &stored).map(|batch| batch.quirks);
        let (sent, kept) = (&self.header, !self.is_rebuilt());
        let hazards = [
            (Hazard::StoredUnreadable, read.is_err()),
            (Hazard::TailDropped, self.dropped_bytes > 0),
            (Hazard::OffsetsMisnumbered, kept && !self.summary.numbered_from_zero),
            (Hazard::MaxTimestampRewritten, sent.max_timestamp != self.summary.max_timestamp),
            (Hazard::AppendTimeClaimed, sent.is_log_append_time()),
            (Hazard::DeleteHorizonClaimed, kept && sent.delete_horizon().is_some()),
        ];
        Review {
            hazards: hazards.iter().filter(|hazard| hazard.1).map(|hazard| hazard.0).collect(),
            consumer_error: read.err(),
            quirks: read.unwrap_or_default(),
        }
    }
}
