//! Faults inside a v2 record: its length, its varints and its headers.
//!
//! In an uncompressed batch Kafka lets a record's fields run on to the end of the batch, and in a
//! compressed one only to the end of the record. Hence the two predictions in many of these.

use super::site::{Site, drop_last};
use super::{Outcome, Place, refused, tolerated};
use crate::catalogue::{ErrorId, Quirk};
use crate::encode::draft::{Blob, Number, written, zigzag};
use crate::verdict::Header;

faults! {
    "record-cut" on Place::V2, "The last record is cut short.", |site| {
        site.aim_at_last();
        let length = true_length(site);
        let dropped = 1 + site.roll(length as usize);
        let mut body = site.draft().body();
        drop_last(&mut body, dropped);
        site.draft().set_body(body);
        runs_out(site, length, length - dropped as i32)
    }
    "record-length-negative" on Place::V2, "The length of a record is negative.", |site| {
        let (real, length) = (true_length(site), site.pick(&[-1, i32::MIN, -7]));
        site.record().length = Number::of(length);
        match site.is_plain() {
            true => refused(ErrorId::RecordSizeMismatch.with_both(length, real)),
            false => refused(ErrorId::NegativeRecordSize.with(length)),
        }
    }
    "record-length-short" on Place::V2, "The length of a record is too low.", |site| {
        let real = true_length(site);
        let length = site.pick(&[real - 1, 0, 1]);
        site.record().length = Number::of(length);
        match site.is_plain() {
            true => refused(ErrorId::RecordSizeMismatch.with_both(length, real)),
            false => refused(ErrorId::BadRecordStructure),
        }
    }
    "record-length-long" on Place::V2, "The length of a record is one too high.", |site| {
        let real = true_length(site);
        site.record().length = Number::of(real + 1);
        match following_bytes(site) {
            0 => runs_out(site, real + 1, real),
            _ => refused(ErrorId::RecordSizeMismatch.with_both(real + 1, real)),
        }
    }
    "record-length-huge" on Place::V2, "A record claims nearly 2 GiB.", |site| {
        let left = true_length(site) + following_bytes(site);
        let length = site.pick(&[i32::MAX, i32::MAX - 7, i32::MAX - 8]);
        site.record().length = Number::of(length);
        match site.is_plain() || length == i32::MAX - 8 {
            true => runs_out(site, length, left),
            false => refused(ErrorId::RecordTooLarge.with(length)),
        }
    }
    "record-padded" on Place::V2, "A record's length counts a byte after its headers.", |site| {
        site.aim_at_last();
        let real = true_length(site);
        site.record().length = Number::of(real + 1);
        site.draft().tail = vec![0].into();
        refused(ErrorId::RecordSizeMismatch.with_both(real + 1, real))
    }
    "record-attributes" on Place::V2, "The attribute byte of a record is not 0.", |site| {
        site.record().attributes = site.pick(&[1, 0x80, 0xff]);
        tolerated(Quirk::UnusedAttributeBits)
    }
    "varint-too-long-in-length" on Place::V2, "The length of a record takes 6 bytes.", |site| {
        site.record().length.width = 6;
        match site.is_plain() {
            true => refused(ErrorId::LengthVarintTooLong.with(zigzag(true_length(site).into()) as i64)),
            false => refused(ErrorId::PrematureEof),
        }
    }
    "varint-too-long-in-field" on Place::V2,
    "A field of a record takes one byte more than its type allows.", |site| {
        let field = pick_varint(site, 1);
        let (number, most) = nth_varint(site, field);
        number.width = most + 1;
        refused(ErrorId::BadRecordStructure)
    }
    "varint-padded" on Place::V2, "A varint takes more bytes than it needs.", |site| {
        let (field, width) = (pick_varint(site, 0), site.pick(&[u8::MAX, 2, 3]));
        let before = site.draft().body().len();
        let (number, most) = nth_varint(site, field);
        number.width = most.min(width);
        tolerated(Quirk::OverlongVarint).filter(|_| site.draft().body().len() > before)
    }
    "varint-spilled" on Place::V2, "A varint has bits past the 32 that fit, which are dropped.", |site| {
        let spill = site.pick(&[1_i64 << 31, 1 << 33]);
        *site.record().offset_delta.value.as_mut()? += spill;
        tolerated(Quirk::SpilledVarint)
    }
    "record-data-overrun" on Place::V2, "A key or value runs past the end of the batch.", |site| {
        add_header(site, Blob::owned("h"));
        let everything = site.draft().body().len() as i32;
        let (field, length) = (site.roll(4), site.pick(&[everything, i32::MAX]));
        let record = site.record();
        let (header_key, header_value) = record.headers.last_mut()?;
        [&mut record.value, &mut record.key, header_key, header_value][field].length = Number::of(length);
        refused(ErrorId::BadRecordStructure)
    }
    "header-value-long" on Place::V2, "The last header's value is one byte short.", |site| {
        site.aim_at_last();
        add_header(site, Blob::owned("h"));
        site.record().headers.last_mut()?.1.length = Number::of(1);
        refused(ErrorId::BadRecordStructure)
    }
    "record-null-odd" on Place::V2, "A null key or value has a length under -1.", |site| {
        let field = site.roll(3);
        let null = Blob { length: Number::of(site.pick(&[-2, i32::MIN])), bytes: None };
        match field {
            0 => (site.record().key, site.read().key) = (null, None),
            1 => (site.record().value, site.read().value) = (null, None),
            _ => {
                add_header(site, Blob::owned("h"));
                site.record().headers.last_mut()?.1 = null;
            }
        }
        tolerated(Quirk::NullBelowMinusOne)
    }
    "header-count-negative" on Place::V2, "The header count is negative.", |site| {
        let count = site.pick(&[-1, i32::MIN]);
        site.record().header_count = Number::of(count);
        refused(ErrorId::NegativeHeaderCount.with(count))
    }
    "header-count-huge" on Place::V2, "The header count is over the bytes left.", |site| {
        let left = header_bytes(site) + if site.is_plain() { following_bytes(site) } else { 0 };
        let count = site.pick(&[left + 1, i32::MAX]);
        site.record().header_count = Number::of(count);
        refused(ErrorId::HeaderCountTooLarge.with(count))
    }
    "header-count-high" on Place::V2,
    "The header count is too high, but not over the bytes left.", |site| {
        site.aim_at_last();
        add_header(site, Blob::owned("h"));
        let (real, left) = (site.record().headers.len() as i32, header_bytes(site));
        site.record().header_count = Number::of(site.pick(&[real + 1, left]));
        refused(ErrorId::BadRecordStructure)
    }
    "header-count-low" on Place::V2, "The header count is one too low.", |site| {
        let counted = true_length(site);
        site.record().header_count = Number::of(site.record().headers.len() as i64);
        add_header(site, Blob::owned("h"));
        refused(ErrorId::RecordSizeMismatch.with_both(true_length(site), counted))
    }
    "header-key-null" on Place::V2, "A header key is null.", |site| {
        let length = site.pick(&[-1, -2, i32::MIN]);
        add_header(site, Blob { length: Number::of(length), bytes: None });
        refused(ErrorId::NegativeHeaderKey.with(length))
    }
    "header-key-odd" on Place::V2, "A header key is empty, or not UTF-8.", |site| {
        let (stored, read) = site.pick::<(&[u8], &str)>(&[
            (b"\xff", "\u{fffd}"),
            (b"", ""),
            (b"a\xed\xa0\x80b", "a\u{fffd}b"),
            (b"\xed\xa0a", "\u{fffd}a"),
            (b"\xc0\x80", "\u{fffd}\u{fffd}"),
            (b"\xc3\xa9\xe2\x82", "\u{e9}\u{fffd}"),
        ]);
        add_header(site, Blob::owned(stored));
        site.read().headers.last_mut()?.0 = read.into();
        tolerated(Quirk::OddHeaderKey)
    }
}

fn true_length(site: &mut Site<'_, '_>) -> i32 {
    written(|out| site.record().write_fields(out)).len() as i32
}

fn header_bytes(site: &mut Site<'_, '_>) -> i32 {
    written(|out| site.record().write_headers(out)).len() as i32
}

fn following_bytes(site: &Site<'_, '_>) -> i32 {
    let following = &site.piece.draft.records[site.target + 1..];
    written(|out| following.iter().for_each(|record| record.write(out))).len() as i32
}

/// A record of `length` bytes meets the end of the records after `left`.
fn runs_out(site: &Site<'_, '_>, length: i32, left: i32) -> Option<Outcome> {
    match site.is_plain() {
        true => refused(ErrorId::RecordExceedsBatch.with_both(length, left)),
        false => refused(ErrorId::RecordTruncated.with(length)),
    }
}

/// Adds a header with a null value to the target.
fn add_header<'a>(site: &mut Site<'a, '_>, key: Blob<'a>) {
    site.read().headers.push(Header(key.content().into(), None));
    site.record().headers.push((key, Blob::default()));
}

/// The number of one of the target's varints, from the `first`th on.
fn pick_varint(site: &mut Site<'_, '_>, first: usize) -> usize {
    let field = first + site.roll(8 - first);
    if field >= 6 {
        add_header(site, Blob::owned("h"));
    }
    field
}

/// That varint, and the most bytes that it may take.
fn nth_varint<'s>(site: &'s mut Site<'_, '_>, field: usize) -> (&'s mut Number, u8) {
    let record = site.record();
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
