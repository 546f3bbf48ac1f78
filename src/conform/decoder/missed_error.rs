//! Works out what a decoder's user would suffer where Kafka gives an error and the decoder none.

use super::Trial;
use super::judge::visible;
use crate::cases::case::Case;
use crate::conform::failure::{Failure, Level, Symptom};
use crate::conform::protocol::{ControlRecords, Greeting, Reply};
use crate::conform::{features, records};
use crate::kafka::catalogue::{Codec, Entry, ErrorId};
use crate::kafka::decode::head::v2;
use crate::kafka::decode::{Error, Head, frame};
use crate::kafka::text::counted;
use crate::kafka::verdict::{Grade, Record, Verdict, v2_payload};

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
    let is_marker = |given: &Record| {
        kafka.records.iter().any(|record| record.control && record.offset == given.offset)
    };
    // One that misreads the sound batches may never have come to the bad one, and other logs show
    // that fault.
    let offset = |record: &Record| record.offset;
    let is_astray = !before.iter().map(offset).eq(sound.iter().map(offset))
        || after.first().is_some_and(is_marker);
    if is_astray || kafka.is_open_to_reading() || offsets_repeat(trial) {
        return Vec::new();
    }
    let mut failures = records::compare(&sound, before);
    if kafka.only_trips && matches!(error.id(), ErrorId::SizeOverflow | ErrorId::RecordTooLarge) {
        return failures;
    }
    let symptom = outcome(greeting, trial, &error, after, reply.next_offset);
    if kafka.only_trips && symptom == Symptom::ACCEPTS {
        let compare = |meant: Vec<Record>| {
            let meant = visible(greeting, &meant);
            // What follows the batch is judged in logs that Kafka reads to their end.
            let end = meant.len().min(reply.records.len()).min(sound.len() + held(greeting, trial));
            records::compare(&meant[..end], &reply.records[..end])
        };
        return trial.as_meant().map_or(failures, compare);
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

/// Whether a wrapper at offset 0 has other batches after it. Kafka cannot tell, if it is the bad one.
fn offsets_repeat(trial: &Trial) -> bool {
    let batches = trial.case.as_ref().map_or(&[][..], |case| &case.log.batches);
    matches!(batches, [first, _, ..] if first.unassigned)
}

/// How many records Kafka would find after the bad batch, if it can be told where that ends.
fn records_behind(trial: &Trial, error: &Error) -> Option<usize> {
    let bytes = &trial.bytes[error.batch_position..];
    // A segment's framing is the same but for the magic, which may be what is wrong.
    let rest = &bytes[frame::next_size(Entry::Segment, bytes, bytes.len()).ok()??..];
    Some(features::with_decoder(|decoder| Verdict::of(decoder, trial.entry, rest)).records.len())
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
    // A decoder may number the bad batch's records wrongly, so no more are taken for later ones
    // than there are.
    let later = after.iter().filter(|record| record.offset > last_offset).count();
    let own = after.len() - later.min(records_behind(trial, error).unwrap_or(later));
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
