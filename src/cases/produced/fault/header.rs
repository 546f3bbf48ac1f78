//! Faults in the header of a produced batch.

use super::Need::{CreateTime, Packed, Topic, TwoRecords};
use super::{refused, stored, topics};
use crate::cases::encode::{CONTROL, DELETE_HORIZON, LOG_APPEND_TIME};
use crate::cases::model::Log;
use crate::cases::produced::NOW;
use crate::kafka::catalogue::{Codec, ControlKind, ErrorId};
use crate::kafka::produce::{Hazard, Rule};

faults! {
    "base-offset-set" [] "The base offset is not 0.", |victim| {
        victim.draft.head.offset = victim.pick(&[5, -1, 1, i64::MAX]);
        refused(Rule::BaseOffsetNonzero)
    }
    "crc-wrong" [] "One bit of the CRC is flipped.", |victim| {
        victim.draft.head.crc_error = victim.pick(&[1, 1 << 31]);
        refused(Rule::AppendCrc)
    }
    "codec-unknown" [] "The codec bits are 5, 6 or 7.", |victim| {
        victim.draft.head.attributes = victim.draft.head.attributes & !7 | victim.pick(&[5, 7]);
        refused(ErrorId::UnknownCodec)
    }
    "records-removed" [] "The batch has no records.", |victim| {
        victim.draft.records.clear();
        let delta = victim.pick(&[0, -1]);
        victim.draft.v2.last_offset_delta = delta;
        refused(if delta < 0 { Rule::OffsetRange } else { Rule::CountNotPositive })
    }
    "last-delta-zero" [TwoRecords] "The last offset delta is 0, over several records.", |victim| {
        victim.draft.v2.last_offset_delta = 0;
        refused(Rule::CountMismatch)
    }
    "last-delta-high" [] "The range of offsets is wider than the count.", |victim| {
        let count = victim.draft.count();
        victim.draft.v2.last_offset_delta = victim.pick(&[count, count + 100, i32::MAX]);
        refused(Rule::CountMismatch)
    }
    "last-delta-negative" [] "The last offset delta is negative.", |victim| {
        victim.draft.v2.last_offset_delta = victim.pick(&[-1, i32::MIN]);
        refused(Rule::OffsetRange)
    }
    "count-not-positive" [] "The record count is 0 or negative, over real records.", |victim| {
        victim.draft.v2.count = Some(victim.pick(&[0, -1, i32::MIN]));
        refused(Rule::CountNotPositive)
    }
    "count-high" [] "The count is too high, and the last offset delta agrees with it.", |victim| {
        let count = victim.draft.count();
        let count = victim.pick(&[count + 1, count + 70_000]);
        (victim.draft.v2.count, victim.draft.v2.last_offset_delta) = (Some(count), count - 1);
        refused(ErrorId::PrematureEof)
    }
    "count-low" [TwoRecords] "The count is too low, and the last offset delta agrees with it.", |victim| {
        let count = victim.draft.count() - 1;
        (victim.draft.v2.count, victim.draft.v2.last_offset_delta) = (Some(count), count - 1);
        refused(ErrorId::TrailingBytes)
    }
    "control-bit" [] "A batch of data has the control bit.", |victim| {
        victim.draft.head.attributes |= CONTROL;
        refused(Rule::ClientControl)
    }
    "marker-forged" [Packed(Codec::None)] "A client sends a commit or abort marker.", |victim| {
        let mut marker = victim.model.clone();
        marker.make_marker(victim.pick(&[ControlKind::Commit, ControlKind::Abort]));
        victim.built.requests.settings.names_transaction = true;
        *victim.wire() = Log::of([marker]).encode();
        refused(Rule::ClientControl)
    }
    "max-timestamp-wrong" [] "The max timestamp is unset, or not the records' greatest.", |victim| {
        let right = victim.draft.v2.max_timestamp;
        let wrong = victim.pick(&[-1, right - 1, right + 1, i64::MAX]);
        victim.draft.v2.max_timestamp = wrong;
        stored((wrong != right).then_some(Hazard::MaxTimestampRewritten))
    }
    "append-time-bit" [CreateTime] "The batch has the LogAppendTime bit.", |victim| {
        victim.draft.head.attributes |= LOG_APPEND_TIME;
        let claimed = victim.pick(&[NOW, -1]);
        victim.draft.v2.max_timestamp = claimed;
        // Where the broker only clears the bit, the records' own timestamps show again.
        if victim.is_rebuilt() {
            victim.records.iter_mut().for_each(|record| record.timestamp = claimed);
        }
        if claimed == -1 { refused(Rule::TimestampType) } else { stored([Hazard::AppendTimeClaimed]) }
    }
    "append-time-bit-on-append-time" [Topic(topics::append_time)]
    "The batch has the LogAppendTime bit, on a topic that uses LogAppendTime.", |victim| {
        victim.draft.head.attributes |= LOG_APPEND_TIME;
        refused(Rule::TimestampType)
    }
    "delete-horizon-bit" [] "The batch has the delete horizon bit.", |victim| {
        victim.draft.head.attributes |= DELETE_HORIZON;
        stored((!victim.is_rebuilt()).then_some(Hazard::DeleteHorizonClaimed))
    }
    "attribute-unused" [] "An attribute bit that means nothing is set.", |victim| {
        victim.draft.head.attributes |= victim.pick(&[1 << 7, i16::MIN]);
        stored([])
    }
}
