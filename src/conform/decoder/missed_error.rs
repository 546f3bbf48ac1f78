//! Works out what a decoder's user would suffer where Kafka gives an error and the decoder none.

use super::Trial;
use super::judge::visible;
use crate::cases::case::Case;
use crate::conform::failure::{Failure, Level, Symptom};
use crate::conform::protocol::{ControlRecords, Greeting, Reply};
use crate::conform::records;
use crate::kafka::catalogue::{Codec, ErrorId};
use crate::kafka::decode::head::v2;
use crate::kafka::decode::{Error, Head};
use crate::kafka::text::counted;
use crate::kafka::verdict::{Grade, Record, v2_payload};

const DELIVERS_DAMAGE: Symptom = Symptom::new(
    Symptom::ACCEPTS.name,
    Level::Loss,
    "Records that were damaged on disk or on the wire reach the application as if sound.",
);

pub fn judge(greeting: &Greeting, trial: &Trial, reply: &Reply) -> Vec<Failure> {
    let kafka = &trial.kafka;
    let Some(error) = kafka.error else { return Vec::new() };
    // Kafka's consumer never checks a wrapper's own CRC.
    if kafka.grade == Grade::Tolerated && !kafka.only_trips {
        return Vec::new();
    }
    let sound = visible(greeting, &kafka.records);
    let (before, after) = reply.records.split_at(sound.len().min(reply.records.len()));
    let mut failures = records::compare(&sound, before);
    let is_marker = |given: &Record| {
        kafka.records.iter().any(|record| record.control && record.offset == given.offset)
    };
    // One that misreads the sound batches may never have come to the bad one.
    let is_lost = before.len() < sound.len() || after.first().is_some_and(is_marker);
    if kafka.is_open_to_reading() {
        failures.clear();
    }
    let is_cut = matches!(error.id(), ErrorId::SizeOverflow | ErrorId::RecordTooLarge);
    if is_lost || (kafka.only_trips && is_cut) {
        return failures;
    }
    let symptom = outcome(greeting, trial, &error, after, reply.next_offset);
    if kafka.only_trips && symptom == Symptom::ACCEPTS {
        let meant = trial.case.as_ref().and_then(as_meant).filter(|_| !kafka.is_open_to_reading());
        let meant = meant.filter(|_| error.id() != ErrorId::CodecOpenFailed || !after.is_empty());
        let compare = |meant: Vec<Record>| {
            let meant = visible(greeting, &meant);
            // What follows the batch is judged in logs that Kafka reads to their end.
            let end = meant.len().min(reply.records.len()).min(sound.len() + held(greeting, trial));
            records::compare(&meant[..end], &reply.records[..end])
        };
        return meant.map_or(failures, compare);
    }
    let defect = error.defect;
    let expected = format!("an error; Kafka throws {}: {defect}", defect.class());
    let mut actual = format!("no error, and {}", counted(reply.records.len(), "record"));
    if symptom == Symptom::STALLS {
        actual += ", with no way past the bad batch";
    }
    let next_offset = reply.next_offset.filter(|_| greeting.reports_next_offset);
    let offsets: Vec<_> = after.iter().map(|record| record.offset).collect();
    failures.push(Failure::new(symptom, expected, &actual).in_this_way(&(offsets, next_offset)));
    failures
}

/// The records of a case without its fault.
fn as_meant(case: &Case) -> Option<Vec<Record>> {
    let mut case = case.clone();
    case.log.batches.iter_mut().for_each(|batch| batch.fault = None);
    Some(case.build()?.predicted.records)
}

/// `after` holds the records that the decoder gave from the bad batch on.
fn outcome(
    greeting: &Greeting,
    trial: &Trial,
    error: &Error,
    after: &[Record],
    next_offset: Option<i64>,
) -> Symptom {
    // The bad batch may end inside its header.
    let mut header = [0; v2::RECORDS_AT];
    header.iter_mut().zip(&trial.bytes[error.batch_position..]).for_each(|(to, from)| *to = *from);
    let last_offset = Head(&header).last_offset();
    let next_offset = next_offset.filter(|_| greeting.reports_next_offset);
    let held = held(greeting, trial);
    // These errors lie in the very offsets, or leave no header to read them from.
    let has_offsets =
        !matches!(error.id(), ErrorId::WrapperOffsetTooSmall | ErrorId::NestedCompression)
            && (last_offset > 0 || Head(&header).is_v2() || held <= 1);
    let own = after.iter().filter(|record| !has_offsets || record.offset <= last_offset).count();
    let is_past = own < after.len() || next_offset.is_some_and(|next| next > last_offset);
    match () {
        () if own > 0 && error.id() == ErrorId::CrcMismatch => DELIVERS_DAMAGE,
        () if own < held && is_past => Symptom::DROPS,
        () if own < held => Symptom::STALLS,
        () if after.is_empty() && greeting.reports_next_offset && !is_past => Symptom::STALLS,
        () => Symptom::ACCEPTS,
    }
}

/// How many records a reader could expect of the bad batch. Without a model it is 0 or 1.
fn held(greeting: &Greeting, trial: &Trial) -> usize {
    let Some(error) = trial.kafka.error else { return 0 };
    let bytes = &trial.bytes[error.batch_position..];
    let (head, payload) = (Head(bytes), v2_payload(bytes));
    let is_hidden = payload.is_some()
        && head.v2_attributes() & 0x20 != 0
        && greeting.control_records == ControlRecords::Hidden;
    let is_empty = payload == Some(&[])
        || matches!(error.id(), ErrorId::NoInnerRecords | ErrorId::WrapperNullValue);
    if is_hidden || is_empty {
        return 0;
    }
    let modelled = match trial.case.as_ref().and_then(Case::fault) {
        Some((_, batch)) if batch.magic == 2 || batch.packing.codec != Codec::None => {
            batch.records.len()
        }
        _ => 1,
    };
    // A reader that gives as many as the header counts has kept to the header.
    let counted = payload.and_then(|_| usize::try_from(head.count()).ok());
    modelled.min(counted.unwrap_or(usize::MAX))
}
