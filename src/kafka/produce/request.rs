//! The checks that come before the log sees a batch, in `KafkaApis` and `ReplicaManager`.

use super::refusal::refuse_if;
use super::{Refusal, Settings};
use crate::kafka::catalogue::{Codec, Entry};
use crate::kafka::decode::head::v2::{COUNT_AT, PRODUCER_EPOCH_AT};
use crate::kafka::decode::{Head, frame, v2};

pub(super) const LOG_APPEND_TIME: i16 = 0x08;
pub(super) const TRANSACTIONAL: i16 = 0x10;
const FIRST_VERSION_WITH_ZSTD: i16 = 7;

/// The one v2 batch in `records`, which holds at least the fields up to the producer's id.
#[inline]
pub(super) fn only_batch<'a>(records: &'a [u8], settings: &Settings) -> Result<&'a [u8], Refusal> {
    let version = settings.version;
    let size = frame::next_size(Entry::Fetch, records, records.len())?;
    let (batch, rest) = records.split_at(size.unwrap_or(0));
    refuse_if!(batch.is_empty(), ProduceEmpty, version);
    let head = Head(batch);
    refuse_if!(!head.is_v2(), ProduceMagic, version);
    let transactional = head.v2_attributes() & TRANSACTIONAL != 0;
    refuse_if!(transactional && !settings.names_transaction, TransactionUnnamed);
    if version < FIRST_VERSION_WITH_ZSTD {
        refuse_if!(v2::codec(batch)? == Codec::Zstd, ProduceZstd, version);
    }
    let second = frame::next_size(Entry::Fetch, rest, rest.len());
    refuse_if!(second.map_err(|bad| bad.in_batch_at(batch.len()))?.is_some(), ProduceMany, version);

    // The broker looks for a transaction before anything has checked the size of the header.
    let cut = batch.len() < PRODUCER_EPOCH_AT
        || (transactional && head.producer_id() >= 0 && batch.len() < COUNT_AT);
    refuse_if!(cut, HeaderCut, batch.len());
    Ok(batch)
}
