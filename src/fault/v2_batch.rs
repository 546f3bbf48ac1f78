//! Faults in the header of a v2 batch, and in where its records end.

use super::{Place, refused, tolerated};
use crate::catalogue::{ErrorId, Quirk};
use crate::encode::LOG_APPEND_TIME;
use crate::encode::draft::Number;

faults! {
    "count-negative" on Place::V2, "The record count is negative.", |site| {
        let records = site.draft().count();
        let count = site.pick(&[-1, i32::MIN, -records, -2]);
        site.draft().v2.count = Some(count);
        refused(ErrorId::NegativeCount.with_both(count, 2))
    }
    "count-negative-without-records" on Place::V2,
    "The record count is negative, in a batch without records.", |site| {
        let count = site.pick(&[-1, i32::MIN]);
        site.draft().records.clear();
        site.draft().v2.count = Some(count);
        refused(ErrorId::NegativeCount.with_both(count, 2))
    }
    "count-high" on Place::V2, "The record count is too high.", |site| {
        let records = site.draft().count();
        site.draft().v2.count = Some(site.pick(&[records + 1, i32::MAX, records + 256, records + 65_536]));
        refused(ErrorId::PrematureEof)
    }
    "count-low" on Place::V2.two_records(), "The record count is too low.", |site| {
        let records = site.draft().count();
        site.draft().v2.count = Some(site.pick(&[records - 1, 1]));
        refused(ErrorId::TrailingBytes)
    }
    "count-zero" on Place::V2, "The record count is 0, over real records.", |site| {
        site.draft().v2.count = Some(0);
        site.piece.records.clear();
        tolerated(Quirk::UncountedBytes)
    }
    "records-removed" on Place::V2.packed(crate::Codec::ALL.split_at(1).1),
    "A batch that compaction emptied keeps its codec.", |site| {
        site.draft().records.clear();
        site.piece.records.clear();
        tolerated(Quirk::CompressedEmptyBatch)
    }
    "records-padded" on Place::V2, "Bytes follow the last record.", |site| {
        site.draft().tail = site.pick::<&[u8]>(&[&[0], &[0xff], &[0; 16]]).into();
        refused(ErrorId::TrailingBytes)
    }
    "last-offset-low" on Place::V2, "The last offset delta is under the last record's.", |site| {
        site.aim_at_last();
        let last = site.record().offset_delta.value? as i32;
        let delta = site.pick(&[last - 1, -1, i32::MIN]);
        site.draft().v2.last_offset_delta = delta;
        site.piece.next_offset = site.head().offset + i64::from(delta) + 1;
        tolerated(Quirk::WrongLastOffset)
    }
    "offset-delta-backwards" on Place::V2, "An offset delta is negative, or repeats.", |site| {
        let before = site.target.checked_sub(1).map(|before| site.draft().records[before].offset_delta);
        let previous = before.and_then(|delta| delta.value).unwrap_or(-1);
        let delta = site.pick(&[previous, -1, i32::MIN.into()]);
        site.record().offset_delta = Number::of(delta);
        site.read().offset = site.head().offset + delta;
        tolerated(Quirk::UnorderedOffsets)
    }
    "max-timestamp-wrong" on Place::V2, "The max timestamp is not the records' greatest.", |site| {
        let wrong = site.draft().v2.max_timestamp + site.pick(&[1, -1]);
        site.draft().v2.max_timestamp = wrong;
        tolerated(Quirk::WrongMaxTimestamp).filter(|_| site.head().attributes & LOG_APPEND_TIME == 0)
    }
    "timestamp-delta-extreme" on Place::V2,
    "A timestamp delta takes the timestamp under -1, or past 64 bits.", |site| {
        let base = site.draft().v2.base_timestamp;
        let delta = site.pick(&[-2 - base, i64::MIN, if base > 0 { i64::MAX } else { -3 }]);
        site.record().timestamp_delta = Number::of(delta);
        site.read().timestamp = base.wrapping_add(delta);
        tolerated(Quirk::OddTimestamp).filter(|_| site.head().attributes & LOG_APPEND_TIME == 0)
    }
}
