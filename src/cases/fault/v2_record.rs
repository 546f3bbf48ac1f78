//! Faults inside a v2 record: its length, its varints and its headers.
//!
//! In an uncompressed batch Kafka lets a record's fields run on to the end of the batch, and in a
//! compressed one only to the end of the record. Hence the two predictions in many of these.

use super::victim::{Victim, drop_last};
use super::{Outcome, Place, refused, tolerated};
use crate::cases::encode::draft::{Blob, Number, written, zigzag};
use crate::kafka::catalogue::{ErrorId, Quirk};
use crate::kafka::received::Header;

faults! {
    "record-cut" on Place::V2, "The last record is cut short.", |victim| {
        victim.aim_at_last();
        let length = true_length(victim);
        let dropped = 1 + victim.roll(length as usize);
        let mut body = victim.draft().body();
        drop_last(&mut body, dropped);
        victim.draft().set_body(body);
        runs_out(victim, length, length - dropped as i32)
    }
    "record-length-negative" on Place::V2, "The length of a record is negative.", |victim| {
        let (real, length) = (true_length(victim), victim.pick(&[-1, i32::MIN, -7]));
        victim.record().length = Number::of(length);
        match victim.is_plain() {
            true => refused(ErrorId::RecordSizeMismatch.with_both(length, real)),
            false => refused(ErrorId::NegativeRecordSize.with(length)),
        }
    }
    "record-length-short" on Place::V2, "The length of a record is too low.", |victim| {
        let real = true_length(victim);
        let length = victim.pick(&[real - 1, 0, 1]);
        victim.record().length = Number::of(length);
        match victim.is_plain() {
            true => refused(ErrorId::RecordSizeMismatch.with_both(length, real)),
            false => refused(ErrorId::BadRecordStructure),
        }
    }
    "record-length-long" on Place::V2, "The length of a record is one too high.", |victim| {
        let real = true_length(victim);
        victim.record().length = Number::of(real + 1);
        match following_bytes(victim) {
            0 => runs_out(victim, real + 1, real),
            _ => refused(ErrorId::RecordSizeMismatch.with_both(real + 1, real)),
        }
    }
    "record-length-huge" on Place::V2, "A record claims nearly 2 GiB.", |victim| {
        let left = true_length(victim) + following_bytes(victim);
        let length = victim.pick(&[i32::MAX, i32::MAX - 7, i32::MAX - 8]);
        victim.record().length = Number::of(length);
        match victim.is_plain() || length == i32::MAX - 8 {
            true => runs_out(victim, length, left),
            false => refused(ErrorId::RecordTooLarge.with(length)),
        }
    }
    "record-padded" on Place::V2, "A record's length counts a byte after its headers.", |victim| {
        victim.aim_at_last();
        let real = true_length(victim);
        victim.record().length = Number::of(real + 1);
        victim.draft().tail = vec![0].into();
        refused(ErrorId::RecordSizeMismatch.with_both(real + 1, real))
    }
    "record-attributes" on Place::V2, "The attribute byte of a record is not 0.", |victim| {
        victim.record().attributes = victim.pick(&[1, 0x80, 0xff]);
        tolerated(Quirk::UnusedAttributeBits)
    }
    "varint-too-long-in-length" on Place::V2, "The length of a record takes 6 bytes.", |victim| {
        victim.record().length.width = 6;
        match victim.is_plain() {
            true => refused(ErrorId::LengthVarintTooLong.with(zigzag(true_length(victim).into()) as i64)),
            false => refused(ErrorId::PrematureEof),
        }
    }
    "varint-too-long-in-field" on Place::V2,
    "A field of a record takes one byte more than its type allows.", |victim| {
        let field = pick_varint(victim, 1);
        let (number, most) = nth_varint(victim, field);
        number.width = most + 1;
        refused(ErrorId::BadRecordStructure)
    }
    "varint-padded" on Place::V2, "A varint takes more bytes than it needs.", |victim| {
        let (field, width) = (pick_varint(victim, 0), victim.pick(&[u8::MAX, 2, 3]));
        let before = victim.draft().body().len();
        let (number, most) = nth_varint(victim, field);
        number.width = most.min(width);
        tolerated(Quirk::OverlongVarint).filter(|_| victim.draft().body().len() > before)
    }
    "varint-spilled" on Place::V2, "A varint has bits past the 32 that fit, which are dropped.", |victim| {
        let spill = victim.pick(&[1_i64 << 31, 1 << 33]);
        *victim.record().offset_delta.value.as_mut()? += spill;
        tolerated(Quirk::SpilledVarint)
    }
    "record-data-overrun" on Place::V2, "A key or value runs past the end of the batch.", |victim| {
        add_header(victim, Blob::owned("h"));
        let everything = victim.draft().body().len() as i32;
        let (field, length) = (victim.roll(4), victim.pick(&[everything, i32::MAX]));
        let record = victim.record();
        let (header_key, header_value) = record.headers.last_mut()?;
        [&mut record.value, &mut record.key, header_key, header_value][field].length = Number::of(length);
        refused(ErrorId::BadRecordStructure)
    }
    "header-value-long" on Place::V2, "The last header's value is one byte short.", |victim| {
        victim.aim_at_last();
        add_header(victim, Blob::owned("h"));
        victim.record().headers.last_mut()?.1.length = Number::of(1);
        refused(ErrorId::BadRecordStructure)
    }
    "record-null-odd" on Place::V2, "A null key or value has a length under -1.", |victim| {
        let field = victim.roll(3);
        let null = Blob { length: Number::of(victim.pick(&[-2, i32::MIN])), bytes: None };
        match field {
            0 => (victim.record().key, victim.read().key) = (null, None),
            1 => (victim.record().value, victim.read().value) = (null, None),
            _ => {
                add_header(victim, Blob::owned("h"));
                victim.record().headers.last_mut()?.1 = null;
            }
        }
        tolerated(Quirk::NullBelowMinusOne)
    }
    "header-count-negative" on Place::V2, "The header count is negative.", |victim| {
        let count = victim.pick(&[-1, i32::MIN]);
        victim.record().header_count = Number::of(count);
        refused(ErrorId::NegativeHeaderCount.with(count))
    }
    "header-count-huge" on Place::V2, "The header count is over the bytes left.", |victim| {
        let left = header_bytes(victim) + if victim.is_plain() { following_bytes(victim) } else { 0 };
        let count = victim.pick(&[left + 1, i32::MAX]);
        victim.record().header_count = Number::of(count);
        refused(ErrorId::HeaderCountTooLarge.with(count))
    }
    "header-count-high" on Place::V2,
    "The header count is too high, but not over the bytes left.", |victim| {
        victim.aim_at_last();
        add_header(victim, Blob::owned("h"));
        let (real, left) = (victim.record().headers.len() as i32, header_bytes(victim));
        victim.record().header_count = Number::of(victim.pick(&[real + 1, left]));
        refused(ErrorId::BadRecordStructure)
    }
    "header-count-low" on Place::V2, "The header count is one too low.", |victim| {
        let counted = true_length(victim);
        victim.record().header_count = Number::of(victim.record().headers.len() as i64);
        add_header(victim, Blob::owned("h"));
        refused(ErrorId::RecordSizeMismatch.with_both(true_length(victim), counted))
    }
    "header-key-null" on Place::V2, "A header key is null.", |victim| {
        let length = victim.pick(&[-1, -2, i32::MIN]);
        add_header(victim, Blob { length: Number::of(length), bytes: None });
        refused(ErrorId::NegativeHeaderKey.with(length))
    }
    "header-key-odd" on Place::V2, "A header key is empty, or not UTF-8.", |victim| {
        let (stored, read) = victim.pick::<(&[u8], &str)>(&[
            (b"\xff", "\u{fffd}"),
            (b"", ""),
            (b"a\xed\xa0\x80b", "a\u{fffd}b"),
            (b"\xed\xa0a", "\u{fffd}a"),
            (b"\xc0\x80", "\u{fffd}\u{fffd}"),
            (b"\xc3\xa9\xe2\x82", "\u{e9}\u{fffd}"),
        ]);
        add_header(victim, Blob::owned(stored));
        victim.read().headers.last_mut()?.0 = read.into();
        tolerated(Quirk::OddHeaderKey)
    }
}

fn true_length(victim: &mut Victim<'_, '_>) -> i32 {
    written(|out| victim.record().write_fields(out)).len() as i32
}

fn header_bytes(victim: &mut Victim<'_, '_>) -> i32 {
    written(|out| victim.record().write_headers(out)).len() as i32
}

fn following_bytes(victim: &Victim<'_, '_>) -> i32 {
    let following = &victim.piece.draft.records[victim.target + 1..];
    written(|out| following.iter().for_each(|record| record.write(out))).len() as i32
}

/// A record of `length` bytes meets the end of the records after `left`.
fn runs_out(victim: &Victim<'_, '_>, length: i32, left: i32) -> Option<Outcome> {
    match victim.is_plain() {
        true => refused(ErrorId::RecordExceedsBatch.with_both(length, left)),
        false => refused(ErrorId::RecordTruncated.with(length)),
    }
}

/// Adds a header with a null value to the target.
fn add_header<'a>(victim: &mut Victim<'a, '_>, key: Blob<'a>) {
    victim.read().headers.push(Header(key.content().into(), None));
    victim.record().headers.push((key, Blob::default()));
}

/// The number of one of the target's varints, from the `first`th on.
fn pick_varint(victim: &mut Victim<'_, '_>, first: usize) -> usize {
    let field = first + victim.roll(8 - first);
    if field >= 6 {
        add_header(victim, Blob::owned("h"));
    }
    field
}

/// That varint, and the most bytes that it may take.
fn nth_varint<'s>(victim: &'s mut Victim<'_, '_>, field: usize) -> (&'s mut Number, u8) {
    let record = victim.record();
    match field {
        0 => (&mut record.length, 5),
        1 => (&mut record.timestamp_delta, 10),
        2 => (&mut record.offset_delta, 5),
        3 => (&mut record.key.length, 5),
        4 => (&mut record.value.length, 5),
        5 => (&mut record.header_count, 5),
        6 => (&mut record.headers[0].0.length, 5),
        _ => (&mut record.headers[0].1.length, 5),
    }
}
