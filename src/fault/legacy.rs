//! Faults in v0 and v1 messages, in wrappers, and in the messages inside them.

use super::framing::fails_validation;
use super::site::{Site, drop_last};
use super::{Outcome, Place, refused, tolerated};
use crate::catalogue::{Codec, Entry, ErrorId, Quirk};
use crate::encode::LOG_APPEND_TIME;
use crate::encode::draft::{Blob, Number, Shape, written};

faults! {
    "wrapper-offset-below" on Place::V1_WRAPPER,
    "The wrapper's offset is not 0, and under the last inner offset.", |site| {
        let last = last_inner(site);
        let offset = site.pick(&[last - 1, 1.min(last - 1), -1, i64::MIN]);
        site.head().offset = if offset == 0 { -1 } else { offset };
        refused(ErrorId::WrapperOffsetTooSmall.with_both(site.head().offset, last))
    }
    "wrapper-offset-equal" on Place::V1_WRAPPER,
    "The wrapper's offset equals the last inner offset, which is legal.", |site| {
        // At 0 the exception for producers would decide, and not the comparison.
        let raise = site.pick(&[1, 1000]);
        site.draft().inner.iter_mut().for_each(|message| message.offset += raise);
        site.head().offset = last_inner(site);
        renumber(site);
        Some(Outcome::Read)
    }
    "wrapper-offset-zero" on Place::V1_WRAPPER,
    "The wrapper's offset is 0, which is legal.", |site| {
        site.head().offset = 0;
        renumber(site);
        Some(Outcome::Read)
    }
    "wrapper-offset-raised" on Place::V1_WRAPPER,
    "The wrapper's offset is higher, which moves every record.", |site| {
        let last = last_inner(site);
        site.head().offset = site.pick(&[last + 1, 1 << 32, i64::MAX - 1]);
        renumber(site);
        Some(Outcome::Read)
    }
    "wrapper-offset-stray" on Place::WRAPPER.under(&[0]),
    "The offset of a v0 wrapper is not that of its last message.", |site| {
        let last = last_inner(site);
        site.head().offset = site.pick(&[last - 1, last + 1, -5]);
        renumber(site);
        tolerated(Quirk::WrongLastOffset)
    }
    "inner-offset-above" on Place::V1_WRAPPER,
    "The last inner offset is over the wrapper's.", |site| {
        let offset = site.head().offset.max(1);
        let last = site.pick(&[offset + 1, i64::MAX]);
        site.head().offset = offset;
        site.aim_at_last();
        site.message().offset = last;
        refused(ErrorId::WrapperOffsetTooSmall.with_both(offset, last))
    }
    "inner-offsets-negative" on Place::WRAPPER, "The inner offsets are negative.", |site| {
        let lowered = last_inner(site) + 1;
        site.draft().inner.iter_mut().for_each(|message| message.offset -= lowered);
        site.head().offset = site.pick(&[-1, 7, i64::MAX]);
        renumber(site);
        tolerated(Quirk::NegativeOffset)
    }
    "inner-offsets-unordered" on Place::WRAPPER.two_records(),
    "The first inner offset is not under the second.", |site| {
        site.draft().inner[0].offset = site.draft().inner[1].offset + site.pick(&[0, 1]);
        renumber(site);
        tolerated(Quirk::UnorderedOffsets)
    }
    "wrapper-magic" on Place::WRAPPER, "The wrapper's magic is not 0 or 1.", |site| {
        let magic = match site.entry {
            Entry::Legacy => site.pick(&[2, -1, 3, 127, -128]),
            _ => site.pick(&[-1, -128, -2]),
        };
        site.head().magic = magic;
        match site.entry {
            Entry::Fetch => refused(ErrorId::BadMagic.with(magic)),
            _ => refused(ErrorId::BadWrapperMagic.with(magic)),
        }
    }
    "wrapper-zstd" on Place::WRAPPER, "A legacy wrapper is compressed with zstd.", |site| {
        site.draft().packing.codec = Codec::Zstd;
        site.head().attributes = site.head().attributes & !7 | 4;
        refused(ErrorId::LegacyZstd.with(site.magic()))
    }
    "wrapper-value-null" on Place::WRAPPER, "The wrapper's value is null.", |site| {
        site.draft().shape = Shape::Message;
        site.head().value.length = Number::of(site.pick(&[-1, -2, i32::MIN]));
        refused(ErrorId::WrapperNullValue.with(site.magic()))
    }
    "wrapper-value-overrun" on Place::WRAPPER, "The wrapper's value runs past its end.", |site| {
        let left = site.draft().packed().len() as i32;
        let length = site.pick(&[left + 1, i32::MAX]);
        site.head().value.length = Number::of(length);
        refused(ErrorId::LegacyDataOverrun.with_both(length, left))
    }
    "wrapper-key-overrun" on Place::WRAPPER, "The wrapper's key runs past its end.", |site| {
        let packed = site.draft().packed().len() as i32;
        site.head().key.length = Number::of(site.pick(&[packed + 1, packed + 5, i32::MAX]));
        refused(ErrorId::LegacyLengthField)
    }
    "wrapper-keyed" on Place::WRAPPER, "The wrapper has a key.", |site| {
        site.head().key = Blob::owned(site.pick(&["key", ""]));
        tolerated(Quirk::WrapperKey)
    }
    "wrapper-padded" on Place::WRAPPER, "Bytes follow the wrapper's value.", |site| {
        site.head().trailing = vec![0xff; site.pick(&[1, 30])].into();
        tolerated(Quirk::BytesAfterValue)
    }
    "wrapper-emptied" on Place::WRAPPER, "The wrapper holds no message.", |site| {
        site.draft().inner.clear();
        refused(ErrorId::NoInnerRecords)
    }
    "wrapper-nested" on Place::WRAPPER, "The wrapper holds another wrapper.", |site| {
        site.head().offset = 0;
        let nested = site.draft().to_bytes();
        site.draft().set_body(nested);
        refused(ErrorId::NestedCompression)
    }
    "inner-codec-bits" on Place::WRAPPER, "An inner message has codec bits.", |site| {
        let codec = site.pick(&[1, 5, 2, 3, 4, 7]);
        site.message().attributes = codec;
        refused(if codec < 5 { ErrorId::NestedCompression.into() } else { ErrorId::UnknownCodec.with(codec) })
    }
    "inner-crc-wrong" on Place::WRAPPER, "The CRC of an inner message is wrong.", |site| {
        site.message().crc_error = 1 << site.pick(&[0, 31]);
        match site.entry {
            Entry::Legacy => Some(Outcome::Read),
            _ => fails_validation(&written(|out| site.message().write(out))),
        }
    }
    "inner-magic-other" on Place::WRAPPER,
    "An inner message has another magic than its wrapper.", |site| {
        let magic = site.pick(&[1 - site.magic(), 2, 7, -1]);
        let own = (magic != 0).then_some(1234);
        site.message().magic = magic;
        site.message().timestamp = own;
        // Only magic 1 takes the wrapper's time, and here that wrapper would be v0.
        site.read().timestamp = own.unwrap_or(-1);
        tolerated(Quirk::InnerMagicDiffers)
    }
    "inner-append-time-bit" on Place::V1_WRAPPER,
    "An inner message claims LogAppendTime, which only the wrapper decides.", |site| {
        site.message().attributes = LOG_APPEND_TIME;
        Some(Outcome::Read)
    }
    "inner-size-too-small" on Place::WRAPPER, "The size of an inner message is under 14.", |site| {
        site.message().size = Some(site.pick(&[13, 0, -1, i32::MIN]));
        refused(ErrorId::InnerSizeBelowMinimum)
    }
    "inner-size-huge" on Place::WRAPPER, "The first inner message claims nearly 2 GiB.", |site| {
        let size = site.pick(&[i32::MAX, i32::MAX - 7, i32::MAX - 8]);
        site.draft().inner[0].size = Some(size);
        refused(if size == i32::MAX - 8 { ErrorId::NoInnerRecords.into() } else { ErrorId::RecordTooLarge.with(size) })
    }
    "inner-torn" on Place::WRAPPER, "The last inner message is cut short.", |site| {
        let last = site.draft().inner.pop()?;
        let mut torn = written(|out| last.write(out));
        let dropped = 1 + site.roll(torn.len() - 1);
        drop_last(&mut torn, dropped);
        site.draft().tail = torn.into();
        if site.draft().inner.is_empty() {
            return refused(ErrorId::NoInnerRecords);
        }
        site.piece.records.pop();
        renumber(site);
        tolerated(Quirk::TornInnerMessage)
    }
    "message-key-overrun" on Place::LEGACY, "The key runs past the end of its message.", |site| {
        let left = after_key_length(site);
        let length = site.pick(&[left + 1, i32::MAX]);
        site.message().key.length = Number::of(length);
        refused(ErrorId::LegacyDataOverrun.with_both(length, left))
    }
    "message-key-long" on Place::LEGACY, "The key leaves no room for the value's length.", |site| {
        site.message().key.length = Number::of(after_key_length(site) - site.pick(&[3, 0]));
        refused(ErrorId::LegacyLengthField)
    }
    "message-value-overrun" on Place::LEGACY, "The value runs past the end of its message.", |site| {
        let left = site.message().value.content().len() as i32;
        let length = site.pick(&[left + 1, i32::MAX]);
        site.message().value.length = Number::of(length);
        refused(ErrorId::LegacyDataOverrun.with_both(length, left))
    }
    "message-layout-v0" on Place::LEGACY.under(&[1]),
    "A v1 message with no key or value lacks its timestamp.", |site| {
        let message = site.message();
        (message.timestamp, message.key, message.value) = Default::default();
        refused(ErrorId::LegacyLengthField)
    }
    "message-null-odd" on Place::LEGACY, "A null key has a length under -1.", |site| {
        site.message().key = Blob { length: Number::of(site.pick(&[-2, i32::MIN])), bytes: None };
        site.read().key = None;
        tolerated(Quirk::NullBelowMinusOne)
    }
    "message-padded" on Place::LEGACY, "Bytes follow the value of a message.", |site| {
        site.message().trailing = vec![0; site.pick(&[1, 30])].into();
        tolerated(Quirk::BytesAfterValue)
    }
    "message-timestamp-negative" on Place::LEGACY.under(&[1]), "A timestamp is under -1.", |site| {
        let timestamp = site.pick(&[-2, i64::MIN]);
        site.message().timestamp = Some(timestamp);
        if site.is_plain() || site.head().attributes & LOG_APPEND_TIME == 0 {
            site.read().timestamp = timestamp;
        }
        tolerated(Quirk::OddTimestamp)
    }
}

fn last_inner(site: &mut Site<'_, '_>) -> i64 {
    site.draft().inner.last().map_or(0, |message| message.offset)
}

fn after_key_length(site: &mut Site<'_, '_>) -> i32 {
    let message = site.message();
    (message.key.content().len() + 4 + message.value.content().len()) as i32
}

/// Gives the records the offsets that follow from the edited ones (KIP-31).
pub fn renumber(site: &mut Site<'_, '_>) {
    let (wrapper, last) = (site.head().offset, last_inner(site));
    let relative = site.magic() == 1 && wrapper != 0;
    for (record, message) in site.piece.records.iter_mut().zip(&site.piece.draft.inner) {
        let before_last = last.wrapping_sub(message.offset);
        record.offset = if relative { wrapper.wrapping_sub(before_last) } else { message.offset };
    }
    site.piece.next_offset = wrapper.wrapping_add(1);
}
