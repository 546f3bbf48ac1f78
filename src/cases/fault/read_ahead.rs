//! Faults whose result hangs on how far Kafka reads ahead in a compressed stream.
//!
//! Each cuts the batch down to one record of a chosen size, so that the damage lies just inside or
//! just outside one read.

use super::gzip::RESERVED_BLOCK;
use super::snappy::{BROKEN_CHUNK, FALSE_HEADER};
use super::victim::{Stage, Victim, flip_from_end};
use super::{Outcome, Place, refused, tolerated};
use crate::cases::encode::draft::{Blob, Number, Record};
use crate::cases::encode::pack::XERIAL_HEADER;
use crate::kafka::catalogue::{Cause, Codec, ErrorId, Quirk};

const BULKY: Place = Place { bulky: true, ..Place::ANY };
const V2: Place = Place { bulky: true, ..Place::V2 };
const GZIP: Place = BULKY.packed(&[Codec::Gzip]);
const SNAPPY: Place = BULKY.packed(&[Codec::Snappy]);

faults! {
    "gzip-broken-behind-bad-record" on V2.packed(&[Codec::Gzip]),
    "A record is bad and so is the stream, within or past Java's first 8 KiB of input.", |victim| {
        let (filler, hidden) = victim.pick(&[(100, true), (9000, false)]);
        bad_record_between(victim, 0, filler);
        let payload = victim.payload_with(|packing| packing.stored = true);
        payload[10] = 0;
        payload.insert(payload.len() - 8, RESERVED_BLOCK);
        stream_or_record(victim, hidden, Cause::DeflateInvalid)
    }
    "snappy-broken-behind-bad-record" on V2.packed(&[Codec::Snappy]),
    "A record is bad and so is the stream, within or past one read of 2 KiB.", |victim| {
        let (lead, filler, hidden) = victim.pick(&[(0, 2040, true), (0, 2041, false), (3000, 100, true)]);
        bad_record_between(victim, lead, filler);
        victim.payload().extend(BROKEN_CHUNK);
        stream_or_record(victim, hidden, Cause::SnappyBlock)
    }
    "zstd-broken-behind-bad-record" on V2.packed(&[Codec::Zstd]),
    "A record is bad and so is the stream, within or past one read of 16 KiB.", |victim| {
        // In the last, that read spans two of zstd-jni's slices of input.
        let (lead, filler, hidden) = victim.pick(&[(0, 100, true), (0, 17_000, false), (131_000, 200, true)]);
        bad_record_between(victim, lead, filler);
        flip_from_end(victim.payload_with(|packing| (packing.stored, packing.checksum) = (true, true)), 1);
        stream_or_record(victim, hidden, Cause::ZstdInvalid)
    }
    "gzip-member-broken" on GZIP,
    "A broken gzip member follows, which Java reads only if it has over 18 bytes.", |victim| {
        match victim.pick(&[19, 18]) {
            18 => broken_member(victim, 100, 18).and(tolerated(Quirk::UnreadCompressedBytes)),
            length => broken_member(victim, 100, length),
        }
    }
    "gzip-member-broken-across-slices" on GZIP.java_only(),
    "A broken gzip member of 18 bytes spans the end of Java's first 8 KiB of input.", |victim| {
        broken_member(victim, 8170, 18)
    }
    "snappy-chunk-broken-after" on SNAPPY,
    "A broken chunk follows a short record, or one so long that Kafka reads no further.", |victim| {
        let (size, stage) = victim.pick(&[(100, Stage::Reading), (5000, Stage::AfterRecords), (264_000, Stage::AfterRecords)]);
        resize(victim, size);
        victim.payload().extend(BROKEN_CHUNK);
        victim.codec_fails(stage, Cause::SnappyBlock)
    }
    "snappy-false-end" on SNAPPY.under(&[0, 1]).java_only(),
    "A broken xerial header ends the stream, unless it lies in the middle of a message.", |victim| {
        // After one stored chunk of 2048 bytes, with its length and its block's header.
        let skipped = victim.pick(&[0, 2048 + 9]);
        resize(victim, 3000);
        let at = XERIAL_HEADER.len() + skipped;
        victim.payload_with(|packing| (packing.stored, packing.block) = (true, Some(2048))).splice(at..at, *FALSE_HEADER);
        if skipped == 0 { refused(ErrorId::NoInnerRecords) } else { tolerated(Quirk::UnreadCompressedBytes) }
    }
    "lz4-false-end" on BULKY.under(&[0, 1]).packed(&[Codec::Lz4]).java_only(),
    "A block that holds nothing ends the stream, unless 2 KiB or more are being read.", |victim| {
        let size = victim.pick(&[2047, 2048]);
        resize(victim, 12 + size);
        let after_first_block = 7 + 4 + 12;
        let payload = victim.payload_with(|packing| (packing.stored, packing.block) = (true, Some(12)));
        payload.splice(after_first_block..after_first_block, [1, 0, 0, 0, 0]);
        if size < 2048 { refused(ErrorId::NoInnerRecords) } else { tolerated(Quirk::UnreadCompressedBytes) }
    }
}

/// Keeps the first record alone, with a value that makes it about `size` bytes: exactly so many if
/// it is a legacy message.
fn resize(victim: &mut Victim<'_, '_>, size: usize) {
    victim.target = 0;
    victim.draft().records.truncate(1);
    victim.draft().inner.truncate(1);
    victim.piece.records.truncate(1);
    (victim.read().key, victim.read().headers) = Default::default();
    match victim.magic() {
        2 => (victim.record().key, victim.record().headers) = Default::default(),
        _ => {
            victim.message().key = Blob::default();
            super::legacy::renumber(victim);
        }
    }
    victim.set_value(Vec::new());
    let overhead = victim.draft().body().len();
    victim.set_value(vec![b'a'; size - overhead]);
}

/// A bad record of 7 bytes, after a sound one of `lead` bytes if any, and before `filler` bytes.
fn bad_record_between(victim: &mut Victim<'_, '_>, lead: usize, filler: usize) {
    match lead {
        0 => victim.draft().records.clear(),
        _ => resize(victim, lead),
    }
    victim.draft().records.push(Record { header_count: Number::of(-1), ..Record::default() });
    victim.draft().tail = vec![0; filler].into();
}

/// Adds a member of `length` bytes after a record of `size`. Gives the outcome if Java reads it.
fn broken_member(victim: &mut Victim<'_, '_>, size: usize, length: usize) -> Option<Outcome> {
    resize(victim, size);
    let payload = victim.payload_with(|packing| packing.stored = true);
    payload.extend_from_within(..10);
    payload.extend(vec![RESERVED_BLOCK; length - 10]);
    victim.codec_fails(Stage::AfterRecords, Cause::DeflateInvalid)
}

fn stream_or_record(victim: &Victim<'_, '_>, hidden: bool, cause: Cause) -> Option<Outcome> {
    if hidden {
        victim.codec_fails(Stage::Reading, cause)
    } else {
        refused(ErrorId::NegativeHeaderCount.with(-1))
    }
}
