//! The leader of one partition, which appends as `UnifiedLog` and `LogValidator` do.

use std::borrow::Cow;

use super::producers::Producers;
use super::refusal::refuse_if;
use super::{Appended, Refusal, Rule, Settings, TimestampType, rebuild, records, request};
use crate::kafka::catalogue::{Codec, ErrorId};
use crate::kafka::decode::head::v2::RECORDS_AT;
use crate::kafka::decode::skim::{Depth, Stop};
use crate::kafka::decode::{BatchHeader, Decoder, Head, v2};

/// The leader of one partition. It keeps the next offset and each idempotent producer's state,
/// and no records.
#[derive(Clone, Debug)]
pub struct Leader {
    /// The settings of the topic and of the next request. They can change between appends.
    pub settings: Settings,
    /// The partition as messages name it. It starts as `t-0`.
    pub partition: String,
    /// The offset that the next record gets.
    pub end_offset: i64,
    /// What stored batches get as their partition leader epoch.
    pub leader_epoch: i32,
    producers: Producers,
}

impl Leader {
    /// The leader of an empty partition.
    pub fn new(settings: Settings) -> Self {
        let (partition, producers) = ("t-0".into(), Producers::default());
        Self { settings, partition, end_offset: 0, leader_epoch: 0, producers }
    }

    /// Takes one partition's `records` from a produce request, when the broker's clock says `now`.
    ///
    /// A batch over the decoder's limit is refused with `batch-limit`, which is not Kafka's word.
    pub fn append<'a>(
        &mut self,
        decoder: &mut Decoder,
        records: &'a [u8],
        now: i64,
    ) -> Result<Appended<'a>, Refusal> {
        let (settings, partition) = (&self.settings, self.partition.as_str());
        let sent = request::only_batch(records, settings)?;
        let header = self.check_header(sent)?;

        let codec = settings.codec.unwrap_or(header.codec);
        let in_place = codec == header.codec;
        let depth = if in_place { Depth::Skim } else { Depth::Whole };
        let max_record = settings.max_decompressed_bytes.min(i32::MAX as u32) as i32;
        let batch = decoder
            .read_v2(sent, header, depth, max_record)
            .map_err(|stop| refusal_on_reading(stop, max_record))?;
        let skimmed = in_place && codec != Codec::None;
        let summary = records::check(&batch, skimmed, settings, partition, now)?;
        refuse_if!(skimmed && !summary.numbered_from_zero, OffsetDeltas);

        let body = match in_place {
            true => Cow::Borrowed(sent),
            false => Cow::Owned(rebuild::in_codec(&batch, codec)?),
        };
        let (size, limit) = (body.len(), settings.max_message_bytes);
        refuse_if!(size > limit as usize, RebuiltTooLarge, size, partition, limit);
        let limit = settings.segment_bytes;
        refuse_if!(size > limit as usize, ExceedsSegment, size, partition, limit);

        let first_copy = self.producers.admit(&header, self.end_offset, partition)?;
        let base_offset = first_copy.unwrap_or(self.end_offset);
        let last_offset = base_offset.wrapping_add(header.last_offset);
        if first_copy.is_none() {
            self.end_offset = last_offset.wrapping_add(1);
        }
        Ok(Appended {
            base_offset,
            last_offset,
            duplicate: first_copy.is_some(),
            append_time: (settings.timestamp_type == TimestampType::LogAppendTime).then_some(now),
            dropped_bytes: records.len() - sent.len(),
            header,
            summary,
            leader_epoch: self.leader_epoch,
            body,
        })
    }

    /// As `analyzeAndValidateRecords`, and then `LogValidator.validateBatch`.
    #[inline]
    fn check_header(&self, batch: &[u8]) -> Result<BatchHeader, Refusal> {
        let (head, partition) = (Head(batch), self.partition.as_str());
        let (size, limit) = (batch.len(), self.settings.max_message_bytes);
        refuse_if!(head.offset() != 0, BaseOffsetNonzero, partition, head.offset());
        refuse_if!(size > limit as usize, AppendTooLarge, partition, size, limit);
        let stored_crc = head.stored_crc();
        let corrupt = size < RECORDS_AT || stored_crc != v2::crc(batch);
        refuse_if!(corrupt, AppendCrc, stored_crc, partition);

        let (header, _) = v2::read_header(batch)?;
        let (last, count) = (header.last_offset, i64::from(head.count()));
        refuse_if!(last < 0, OffsetRange, 0, last, partition);
        refuse_if!(count <= 0, CountNotPositive, count, partition);
        refuse_if!(count != last + 1, CountMismatch, 0, last, count, partition);
        refuse_if!(header.is_control(), ClientControl, partition);
        let (id, sequence) = (header.producer_id, header.base_sequence);
        refuse_if!(id >= 0 && sequence < 0, NegativeSequence, sequence, id, partition);
        Ok(header)
    }
}

#[cold]
fn refusal_on_reading(stop: Stop, max_record: i32) -> Refusal {
    match stop {
        Stop::PastEnd { missing } => Rule::SkipPastEnd.refusal(&[&missing]),
        Stop::Error(error) if error.id() == ErrorId::RecordTooLarge => {
            Rule::RecordOverLimit.refusal(&[&error.defect.numbers[0], &max_record])
        }
        Stop::Error(error) => error.into(),
    }
}
