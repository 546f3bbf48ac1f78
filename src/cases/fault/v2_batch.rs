//! Faults in the header of a v2 batch, and in where its records end.

use super::{Place, refused, tolerated};
use crate::cases::encode::LOG_APPEND_TIME;
use crate::cases::encode::draft::Number;
use crate::kafka::catalogue::{ErrorId, Quirk};

faults! {
    "count-negative" on Place::V2, "The record count is negative.", |victim| {
        let records = victim.draft().count();
        let count = victim.pick(&[-1, i32::MIN, -records, -2]);
        victim.draft().v2.count = Some(count);
        refused(ErrorId::NegativeCount.with_both(count, 2))
    }
    "count-negative-without-records" on Place::V2,
    "The record count is negative, in a batch without records.", |victim| {
        let count = victim.pick(&[-1, i32::MIN]);
        victim.draft().records.clear();
        victim.draft().v2.count = Some(count);
        refused(ErrorId::NegativeCount.with_both(count, 2))
    }
    "count-high" on Place::V2, "The record count is too high.", |victim| {
        let records = victim.draft().count();
        victim.draft().v2.count = Some(victim.pick(&[records + 1, i32::MAX, records + 256, records + 65_536]));
        refused(ErrorId::PrematureEof)
    }
    "count-low" on Place::V2.two_records(), "The record count is too low.", |victim| {
        let records = victim.draft().count();
        victim.draft().v2.count = Some(victim.pick(&[records - 1, 1]));
        refused(ErrorId::TrailingBytes)
    }
    "count-zero" on Place::V2, "The record count is 0, over real records.", |victim| {
        victim.draft().v2.count = Some(0);
        victim.piece.records.clear();
        tolerated(Quirk::UncountedBytes)
    }
    "records-removed" on Place::V2.packed(crate::kafka::catalogue::Codec::ALL.split_at(1).1),
    "A batch that compaction emptied keeps its codec.", |victim| {
        victim.draft().records.clear();
        victim.piece.records.clear();
        tolerated(Quirk::CompressedEmptyBatch)
    }
    "records-padded" on Place::V2, "Bytes follow the last record.", |victim| {
        victim.draft().tail = victim.pick::<&[u8]>(&[&[0], &[0xff], &[0; 16]]).into();
        refused(ErrorId::TrailingBytes)
    }
    "last-offset-low" on Place::V2, "The last offset delta is under the last record's.", |victim| {
        victim.aim_at_last();
        let last = victim.record().offset_delta.value? as i32;
        let delta = victim.pick(&[last - 1, -1, i32::MIN]);
        victim.draft().v2.last_offset_delta = delta;
        victim.piece.next_offset = victim.head().offset + i64::from(delta) + 1;
        tolerated(Quirk::WrongLastOffset)
    }
    "offset-delta-backwards" on Place::V2, "An offset delta is negative, or repeats.", |victim| {
        let before = victim.target.checked_sub(1).map(|before| victim.draft().records[before].offset_delta);
        let previous = before.and_then(|delta| delta.value).unwrap_or(-1);
        let delta = victim.pick(&[previous, -1, i32::MIN.into()]);
        victim.record().offset_delta = Number::of(delta);
        victim.read().offset = victim.head().offset + delta;
        tolerated(Quirk::UnorderedOffsets)
    }
    "max-timestamp-wrong" on Place::V2, "The max timestamp is not the records' greatest.", |victim| {
        let wrong = victim.draft().v2.max_timestamp + victim.pick(&[1, -1]);
        victim.draft().v2.max_timestamp = wrong;
        tolerated(Quirk::WrongMaxTimestamp).filter(|_| victim.head().attributes & LOG_APPEND_TIME == 0)
    }
    "timestamp-delta-extreme" on Place::V2,
    "A timestamp delta takes the timestamp under -1, or past 64 bits.", |victim| {
        let base = victim.draft().v2.base_timestamp;
        let delta = victim.pick(&[-2 - base, i64::MIN, if base > 0 { i64::MAX } else { -3 }]);
        victim.record().timestamp_delta = Number::of(delta);
        victim.read().timestamp = base.wrapping_add(delta);
        tolerated(Quirk::OddTimestamp).filter(|_| victim.head().attributes & LOG_APPEND_TIME == 0)
    }
}
