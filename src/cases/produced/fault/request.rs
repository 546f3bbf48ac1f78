//! Faults in what a request holds: how many batches, in which format, and of what size.

use super::Need::{Alone, Bulk, Compressed, Packed, Small, Topic, Transactional};
use super::topics::{self, SMALL};
use super::victim::Victim;
use super::{refused, stored};
use crate::cases::encode::draft::{Crc, set_size};
use crate::cases::model::{Batch, Log};
use crate::kafka::catalogue::{Codec, ErrorId};
use crate::kafka::produce::{Hazard, Rule, Settings};

const LEAST_SEGMENT: u32 = 1 << 20;

faults! {
    "records-cut" [] "The records are empty, or end inside their only batch.", |victim| {
        let size = victim.wire().len();
        let kept = victim.pick(&[0, size - 1, 11, 16, 61]);
        victim.wire().truncate(kept);
        refused(Rule::ProduceEmpty)
    }
    "magic-legacy" [] "The records are v0 or v1 messages.", |victim| {
        let (magic, codec) = (victim.pick(&[1, 0]), victim.draft.packing.codec.min(Codec::Lz4));
        *victim.wire() = Log::of([Batch::new(magic, codec, victim.model.records.clone())]).encode();
        refused(Rule::ProduceMagic)
    }
    "magic-unknown" [] "The magic is not 0, 1 or 2.", |victim| {
        victim.draft.head.magic = victim.pick(&[3, -1]);
        refused(ErrorId::BadMagic)
    }
    "size-too-small" [] "The size field is under 14.", |victim| {
        victim.draft.head.size = Some(victim.pick(&[13, 0, -1]));
        refused(ErrorId::SizeBelowMinimum)
    }
    "size-wraps" [] "The size field is within 12 of 2^31.", |victim| {
        victim.draft.head.size = Some(i32::MAX);
        refused(ErrorId::SizeOverflow)
    }
    "header-cut" [] "The batch ends inside its header, as its size says.", |victim| {
        let size = victim.pick(&[60, 26, 50, 51, 56, 57]);
        let in_transaction = victim.model.producer.is_some_and(|producer| producer.transactional);
        let bytes = victim.wire();
        bytes.truncate(size);
        set_size(bytes, size as i32 - 12);
        Crc::V2.store(bytes, 0);
        refused(if size < 51 || (in_transaction && size < 57) { Rule::HeaderCut } else { Rule::AppendCrc })
    }
    "batch-doubled" [] "The request holds the batch twice.", |victim| {
        victim.wire().extend_from_within(..);
        refused(Rule::ProduceMany)
    }
    "tail-cut" [] "Part of a second batch follows the first.", |victim| {
        let size = victim.wire().len();
        let kept = victim.pick(&[size - 1, 1, 12, 17]);
        victim.wire().extend_from_within(..kept);
        stored([Hazard::TailDropped])
    }
    "tail-zeroed" [] "Zeros follow the batch, as from a buffer that was sent whole.", |victim| {
        let zeros = victim.pick(&[64, 12, 11]);
        victim.wire().extend(vec![0; zeros]);
        if zeros < 12 { stored([Hazard::TailDropped]) } else { refused(ErrorId::SizeBelowMinimum) }
    }
    "zstd-in-old-request" [Alone, Packed(Codec::Zstd)]
    "A zstd batch comes in a request of version 7 or before.", |victim| {
        let version = victim.pick(&[6, 3, 7]);
        victim.built.requests.settings.version = version;
        if version < 7 { refused(Rule::ProduceZstd) } else { stored([]) }
    }
    "transactional-id-missing" [Alone, Transactional]
    "A transactional batch comes in a request without a transactional id.", |victim| {
        victim.built.requests.settings.names_transaction = false;
        refused(Rule::TransactionUnnamed)
    }
    "batch-at-limit" [Topic(topics::small_batches), Small]
    "The batch is one byte over max.message.bytes, or exactly that large.", |victim| {
        let over = victim.pick(&[1, 0]);
        victim.pad_to(SMALL + over, size)?;
        if over > 0 { refused(Rule::AppendTooLarge) } else { stored([]) }
    }
    "batch-at-default-limit" [Topic(Settings::default), Bulk]
    "The batch is one byte over the default max.message.bytes, or exactly that large.", |victim| {
        let over = victim.pick(&[1, 0]);
        victim.pad_to((1 << 20) + 12 + over, size)?;
        if over > 0 { refused(Rule::AppendTooLarge) } else { stored([]) }
    }
    "batch-at-segment-size" [Topic(|| Settings { segment_bytes: LEAST_SEGMENT, ..Settings::default() }), Bulk]
    "The batch is one byte over segment.bytes, or exactly that large.", |victim| {
        let over = victim.pick(&[1, 0]);
        victim.pad_to(LEAST_SEGMENT + over, size)?;
        if over > 0 { refused(Rule::ExceedsSegment) } else { stored([]) }
    }
    "batch-inflates-to-limit"
    [Topic(|| Settings { codec: Some(Codec::None), ..topics::small_batches() }), Small, Compressed]
    "Once the broker has unpacked it, the batch is one byte over max.message.bytes, or exactly that \
    large.", |victim| {
        let over = victim.pick(&[1, 0]);
        victim.draft.packing.stored = false;
        victim.pad_to(SMALL + over, |victim| 61 + victim.draft.body().len())?;
        if over > 0 { refused(Rule::RebuiltTooLarge) } else { stored([]) }
    }
}

fn size(victim: &mut Victim<'_, '_>) -> usize {
    victim.draft.to_bytes().len()
}
