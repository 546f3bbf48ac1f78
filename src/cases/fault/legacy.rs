//! Faults in v0 and v1 messages, in wrappers, and in the messages inside them.

use super::framing::fails_validation;
use super::victim::{Victim, drop_last};
use super::{Outcome, Place, refused, tolerated};
use crate::cases::encode::LOG_APPEND_TIME;
use crate::cases::encode::draft::{Blob, Number, Shape, written};
use crate::kafka::catalogue::{Codec, Entry, ErrorId, Quirk};

faults! {
    "wrapper-offset-below" on Place::V1_WRAPPER,
    "The wrapper's offset is not 0, and under the last inner offset.", |victim| {
        let last = last_inner(victim);
        let offset = victim.pick(&[last - 1, 1.min(last - 1), -1, i64::MIN]);
        victim.head().offset = if offset == 0 { -1 } else { offset };
        refused(ErrorId::WrapperOffsetTooSmall.with_both(victim.head().offset, last))
    }
    "wrapper-offset-equal" on Place::V1_WRAPPER,
    "The wrapper's offset equals the last inner offset, which is legal.", |victim| {
        // At 0 the exception for producers would decide, and not the comparison.
        let raise = victim.pick(&[1, 1000]);
        victim.draft().inner.iter_mut().for_each(|message| message.offset += raise);
        victim.head().offset = last_inner(victim);
        renumber(victim);
        Some(Outcome::Read)
    }
    "wrapper-offset-zero" on Place::V1_WRAPPER,
    "The wrapper's offset is 0, which is legal.", |victim| {
        victim.head().offset = 0;
        renumber(victim);
        Some(Outcome::Read)
    }
    "wrapper-offset-raised" on Place::V1_WRAPPER,
    "The wrapper's offset is higher, which moves every record.", |victim| {
        let last = last_inner(victim);
        victim.head().offset = victim.pick(&[last + 1, 1 << 32, i64::MAX - 1]);
        renumber(victim);
        Some(Outcome::Read)
    }
    "wrapper-offset-stray" on Place::WRAPPER.under(&[0]),
    "The offset of a v0 wrapper is not that of its last message.", |victim| {
        let last = last_inner(victim);
        victim.head().offset = victim.pick(&[last - 1, last + 1, -5]);
        renumber(victim);
        tolerated(Quirk::WrongLastOffset)
    }
    "inner-offset-above" on Place::V1_WRAPPER,
    "The last inner offset is over the wrapper's.", |victim| {
        let offset = victim.head().offset.max(1);
        let last = victim.pick(&[offset + 1, i64::MAX]);
        victim.head().offset = offset;
        victim.aim_at_last();
        victim.message().offset = last;
        refused(ErrorId::WrapperOffsetTooSmall.with_both(offset, last))
    }
    "inner-offsets-negative" on Place::WRAPPER, "The inner offsets are negative.", |victim| {
        let lowered = last_inner(victim) + 1;
        victim.draft().inner.iter_mut().for_each(|message| message.offset -= lowered);
        victim.head().offset = victim.pick(&[-1, 7, i64::MAX]);
        renumber(victim);
        tolerated(Quirk::NegativeOffset)
    }
    "inner-offsets-unordered" on Place::WRAPPER.two_records(),
    "The first inner offset is not under the second.", |victim| {
        victim.draft().inner[0].offset = victim.draft().inner[1].offset + victim.pick(&[0, 1]);
        renumber(victim);
        tolerated(Quirk::UnorderedOffsets)
    }
    "wrapper-magic" on Place::WRAPPER, "The wrapper's magic is not 0 or 1.", |victim| {
        let magic = match victim.entry {
            Entry::Legacy => victim.pick(&[2, -1, 3, 127, -128]),
            _ => victim.pick(&[-1, -128, -2]),
        };
        victim.head().magic = magic;
        match victim.entry {
            Entry::Fetch => refused(ErrorId::BadMagic.with(magic)),
            _ => refused(ErrorId::BadWrapperMagic.with(magic)),
        }
    }
    "wrapper-zstd" on Place::WRAPPER, "A legacy wrapper is compressed with zstd.", |victim| {
        victim.draft().packing.codec = Codec::Zstd;
        victim.head().attributes = victim.head().attributes & !7 | 4;
        refused(ErrorId::LegacyZstd.with(victim.magic()))
    }
    "wrapper-value-null" on Place::WRAPPER, "The wrapper's value is null.", |victim| {
        victim.draft().shape = Shape::Message;
        victim.head().value.length = Number::of(victim.pick(&[-1, -2, i32::MIN]));
        refused(ErrorId::WrapperNullValue.with(victim.magic()))
    }
    "wrapper-value-overrun" on Place::WRAPPER, "The wrapper's value runs past its end.", |victim| {
        let left = victim.draft().packed().len() as i32;
        let length = victim.pick(&[left + 1, i32::MAX]);
        victim.head().value.length = Number::of(length);
        refused(ErrorId::LegacyDataOverrun.with_both(length, left))
    }
    "wrapper-key-overrun" on Place::WRAPPER, "The wrapper's key runs past its end.", |victim| {
        let packed = victim.draft().packed().len() as i32;
        victim.head().key.length = Number::of(victim.pick(&[packed + 1, packed + 5, i32::MAX]));
        refused(ErrorId::LegacyLengthField)
    }
    "wrapper-keyed" on Place::WRAPPER, "The wrapper has a key.", |victim| {
        victim.head().key = Blob::owned(victim.pick(&["key", ""]));
        tolerated(Quirk::WrapperKey)
    }
    "wrapper-padded" on Place::WRAPPER, "Bytes follow the wrapper's value.", |victim| {
        victim.head().trailing = vec![0xff; victim.pick(&[1, 30])].into();
        tolerated(Quirk::BytesAfterValue)
    }
    "wrapper-emptied" on Place::WRAPPER, "The wrapper holds no message.", |victim| {
        victim.draft().inner.clear();
        refused(ErrorId::NoInnerRecords)
    }
    "wrapper-nested" on Place::WRAPPER, "The wrapper holds another wrapper.", |victim| {
        victim.head().offset = 0;
        let nested = victim.draft().to_bytes();
        victim.draft().set_body(nested);
        refused(ErrorId::NestedCompression)
    }
    "inner-codec-bits" on Place::WRAPPER, "An inner message has codec bits.", |victim| {
        let codec = victim.pick(&[1, 5, 2, 3, 4, 7]);
        victim.message().attributes = codec;
        refused(if codec < 5 { ErrorId::NestedCompression.into() } else { ErrorId::UnknownCodec.with(codec) })
    }
    "inner-crc-wrong" on Place::WRAPPER, "The CRC of an inner message is wrong.", |victim| {
        victim.message().crc_error = 1 << victim.pick(&[0, 31]);
        match victim.entry {
            Entry::Legacy => Some(Outcome::Read),
            _ => fails_validation(&written(|out| victim.message().write(out))),
        }
    }
    "inner-magic-other" on Place::WRAPPER,
    "An inner message has another magic than its wrapper.", |victim| {
        let magic = victim.pick(&[1 - victim.magic(), 2, 7, -1]);
        let own = (magic != 0).then_some(1234);
        victim.message().magic = magic;
        victim.message().timestamp = own;
        // Only magic 1 takes the wrapper's time, and here that wrapper would be v0.
        victim.read().timestamp = own.unwrap_or(-1);
        tolerated(Quirk::InnerMagicDiffers)
    }
    "inner-append-time-bit" on Place::V1_WRAPPER,
    "An inner message claims LogAppendTime, which only the wrapper decides.", |victim| {
        victim.message().attributes = LOG_APPEND_TIME;
        Some(Outcome::Read)
    }
    "inner-size-too-small" on Place::WRAPPER, "The size of an inner message is under 14.", |victim| {
        victim.message().size = Some(victim.pick(&[13, 0, -1, i32::MIN]));
        refused(ErrorId::InnerSizeBelowMinimum)
    }
    "inner-size-huge" on Place::WRAPPER, "The first inner message claims nearly 2 GiB.", |victim| {
        let size = victim.pick(&[i32::MAX, i32::MAX - 7, i32::MAX - 8]);
        victim.draft().inner[0].size = Some(size);
        refused(if size == i32::MAX - 8 { ErrorId::NoInnerRecords.into() } else { ErrorId::RecordTooLarge.with(size) })
    }
    "inner-torn" on Place::WRAPPER, "The last inner message is cut short.", |victim| {
        let last = victim.draft().inner.pop()?;
        let mut torn = written(|out| last.write(out));
        let dropped = 1 + victim.roll(torn.len() - 1);
        drop_last(&mut torn, dropped);
        victim.draft().tail = torn.into();
        if victim.draft().inner.is_empty() {
            return refused(ErrorId::NoInnerRecords);
        }
        victim.piece.records.pop();
        renumber(victim);
        tolerated(Quirk::TornInnerMessage)
    }
    "message-key-overrun" on Place::LEGACY, "The key runs past the end of its message.", |victim| {
        let left = after_key_length(victim);
        let length = victim.pick(&[left + 1, i32::MAX]);
        victim.message().key.length = Number::of(length);
        refused(ErrorId::LegacyDataOverrun.with_both(length, left))
    }
    "message-key-long" on Place::LEGACY, "The key leaves no room for the value's length.", |victim| {
        victim.message().key.length = Number::of(after_key_length(victim) - victim.pick(&[3, 0]));
        refused(ErrorId::LegacyLengthField)
    }
    "message-value-overrun" on Place::LEGACY, "The value runs past the end of its message.", |victim| {
        let left = victim.message().value.content().len() as i32;
        let length = victim.pick(&[left + 1, i32::MAX]);
        victim.message().value.length = Number::of(length);
        refused(ErrorId::LegacyDataOverrun.with_both(length, left))
    }
    "message-layout-v0" on Place::LEGACY.under(&[1]),
    "A v1 message with no key or value lacks its timestamp.", |victim| {
        let message = victim.message();
        (message.timestamp, message.key, message.value) = Default::default();
        refused(ErrorId::LegacyLengthField)
    }
    "message-null-odd" on Place::LEGACY, "A null key has a length under -1.", |victim| {
        victim.message().key = Blob { length: Number::of(victim.pick(&[-2, i32::MIN])), bytes: None };
        victim.read().key = None;
        tolerated(Quirk::NullBelowMinusOne)
    }
    "message-padded" on Place::LEGACY, "Bytes follow the value of a message.", |victim| {
        victim.message().trailing = vec![0; victim.pick(&[1, 30])].into();
        tolerated(Quirk::BytesAfterValue)
    }
    "message-timestamp-negative" on Place::LEGACY.under(&[1]), "A timestamp is under -1.", |victim| {
        let timestamp = victim.pick(&[-2, i64::MIN]);
        victim.message().timestamp = Some(timestamp);
        if victim.is_plain() || victim.head().attributes & LOG_APPEND_TIME == 0 {
            victim.read().timestamp = timestamp;
        }
        tolerated(Quirk::OddTimestamp)
    }
}

fn last_inner(victim: &mut Victim<'_, '_>) -> i64 {
    victim.draft().inner.last().map_or(0, |message| message.offset)
}

fn after_key_length(victim: &mut Victim<'_, '_>) -> i32 {
    let message = victim.message();
    (message.key.content().len() + 4 + message.value.content().len()) as i32
}

/// Gives the records the offsets that follow from the edited ones (KIP-31).
pub fn renumber(victim: &mut Victim<'_, '_>) {
    let (wrapper, last) = (victim.head().offset, last_inner(victim));
    let relative = victim.magic() == 1 && wrapper != 0;
    for (record, message) in victim.piece.records.iter_mut().zip(&victim.piece.draft.inner) {
        let before_last = last.wrapping_sub(message.offset);
        record.offset = if relative { wrapper.wrapping_sub(before_last) } else { message.offset };
    }
    victim.piece.next_offset = wrapper.wrapping_add(1);
}
