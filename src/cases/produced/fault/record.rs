//! Faults in the records of a produced batch.
//!
//! A broker skims a compressed batch that keeps its codec, and reads any other as a consumer does.
//! Hence the several predictions in many of these.

use super::Need::{Compressed, CreateTime, Small, Topic, TwoRecords};
use super::topics::{self, SMALL};
use super::victim::Reading::{Plain, Skimmed, Unpacked};
use super::{refused, stored};
use crate::cases::encode::draft::{Blob, Number};
use crate::cases::produced::NOW;
use crate::kafka::catalogue::{Codec, ErrorId};
use crate::kafka::produce::{Hazard, Rule};

const YEAR_2200: i64 = 7_258_118_400_000;

faults! {
    "key-null" [Topic(topics::compacted)] "A record has no key, on a compacted topic.", |victim| {
        let (length, everywhere) = victim.pick(&[(-1, false), (-1, true), (-2, false)]);
        let null = Blob { length: Number::of(length), bytes: None };
        if everywhere {
            victim.draft.records.iter_mut().for_each(|record| record.key = null.clone());
        }
        victim.record().key = null;
        refused(Rule::KeyRequired)
    }
    "key-null-and-timestamp-ahead" [Topic(topics::compacted), TwoRecords]
    "One record has no key, and a later one a timestamp far ahead.", |victim| {
        victim.draft.records[0].key = Blob::default();
        victim.last_record();
        victim.set_timestamp(YEAR_2200);
        refused(Rule::TimestampRange)
    }
    "timestamp-ahead" [] "A timestamp is too far ahead of the broker's clock, or just not.", |victim| {
        let latest = NOW.checked_add(victim.settings().after_max_ms)?.checked_add(1)? - 1;
        let timestamp = victim.pick(&[YEAR_2200, latest + 1, latest, NOW * 1000, i64::MAX]);
        victim.set_timestamp(timestamp);
        if timestamp > latest && victim.keeps_create_time() { refused(Rule::TimestampRange) } else { stored([]) }
    }
    "timestamp-behind" [Topic(topics::bounded_time)]
    "A timestamp is too far behind the broker's clock, or just not.", |victim| {
        let earliest = NOW - victim.settings().before_max_ms;
        let timestamp = victim.pick(&[NOW / 1000, earliest - 1, earliest, 0]);
        victim.set_timestamp(timestamp);
        if timestamp < earliest { refused(Rule::TimestampRange) } else { stored([]) }
    }
    "timestamp-negative" [CreateTime] "A timestamp is under -1.", |victim| {
        victim.set_timestamp(-2);
        match () {
            () if NOW + 2 > victim.settings().before_max_ms => refused(Rule::TimestampRange),
            () if victim.is_rebuilt() => refused(Rule::RebuildTimestamp),
            () => stored([]),
        }
    }
    "timestamp-negative-in-other-codec" [Topic(|| topics::in_codec(Codec::None)), Compressed]
    "A timestamp is under -1, in a batch that the broker must rebuild.", |victim| {
        victim.set_timestamp(-2);
        refused(Rule::RebuildTimestamp)
    }
    "offset-deltas-wrong" [TwoRecords] "The offset deltas repeat, have gaps, or start at 1.", |victim| {
        let (first, step) = victim.pick(&[(0, 0), (0, 2), (1, 1)]);
        let kept = !victim.is_rebuilt();
        for (written, read) in victim.draft.records.iter_mut().zip(&mut victim.records) {
            let delta = first + step * read.offset;
            written.offset_delta = Number::of(delta);
            read.offset = if kept { delta } else { read.offset };
        }
        match victim.reading() {
            Skimmed => refused(Rule::OffsetDeltas),
            _ => stored(kept.then_some(Hazard::OffsetsMisnumbered)),
        }
    }
    "record-length-short" [] "The length of a record is too low.", |victim| {
        let real = victim.record_length();
        victim.record().length = Number::of(victim.pick(&[real - 1, 0]));
        match victim.reading() {
            Plain => refused(ErrorId::RecordSizeMismatch),
            Unpacked => refused(ErrorId::BadRecordStructure),
            Skimmed => victim.unreadable(),
        }
    }
    "record-length-long" [] "The length of the last record is too high.", |victim| {
        victim.last_record();
        let real = victim.record_length();
        victim.record().length = Number::of(victim.pick(&[real + 1, real + 300]));
        match victim.reading() {
            Plain => refused(ErrorId::RecordExceedsBatch),
            Unpacked => refused(ErrorId::RecordTruncated),
            Skimmed => victim.unreadable(),
        }
    }
    "record-length-negative" [] "The length of a record is negative.", |victim| {
        victim.record().length = Number::of(victim.pick(&[-1, i32::MIN]));
        match victim.reading() {
            Plain => refused(ErrorId::RecordSizeMismatch),
            _ => refused(ErrorId::NegativeRecordSize),
        }
    }
    "record-at-limit" [Topic(topics::small_records), Small]
    "A record is one byte over max.decompressed.message.bytes, or exactly that large.", |victim| {
        let over = victim.pick(&[1, 0]);
        victim.pad_to(SMALL + over, |victim| victim.record_length() as usize)?;
        if over > 0 && victim.reading() != Plain { refused(Rule::RecordOverLimit) } else { stored([]) }
    }
    "value-overrun" [] "A value runs past the end of the batch.", |victim| {
        let everything = victim.draft.body().len() as i32;
        victim.record().value.length = Number::of(victim.pick(&[everything, i32::MAX]));
        match victim.reading() {
            Skimmed => refused(Rule::SkipPastEnd),
            _ => refused(ErrorId::BadRecordStructure),
        }
    }
    "header-count-negative" [] "The header count of a record is negative.", |victim| {
        victim.record().header_count = Number::of(-1);
        refused(ErrorId::NegativeHeaderCount)
    }
    "header-count-huge" [] "The header count of the last record is over the bytes left.", |victim| {
        victim.last_record().header_count = Number::of(1 << 24);
        match victim.reading() {
            Skimmed => refused(ErrorId::BadRecordStructure),
            _ => refused(ErrorId::HeaderCountTooLarge),
        }
    }
    "header-key-null" [] "A header key is null.", |victim| {
        victim.record().headers.push((Blob::default(), Blob::default()));
        refused(ErrorId::NegativeHeaderKey)
    }
    "varint-padded" [] "A varint takes more bytes than it needs.", |victim| {
        victim.record().offset_delta.width = victim.pick(&[5, 4]);
        stored([])
    }
    "payload-not-compressed" [Compressed] "The payload is not in the codec that the header names.", |victim| {
        victim.draft.payload = Some(vec![0xff; 40].into());
        match victim.draft.packing.codec {
            Codec::Zstd => refused(ErrorId::DecompressFailed),
            _ => refused(ErrorId::CodecOpenFailed),
        }
    }
}
