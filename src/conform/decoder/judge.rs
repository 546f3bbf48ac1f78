//! Judges what a decoder made of a log against Kafka's verdict on the same bytes.

use std::borrow::Cow;

use super::reading::Pause;
use super::{Reading, Trial, missed_error};
use crate::conform::failure::{Failure, Level, Response, Symptom};
use crate::conform::protocol::{ControlRecords, Greeting};
use crate::conform::records;
use crate::conform::role::Judgement;
use crate::kafka::text::counted;
use crate::kafka::verdict::{Difference, Grade, Record, Unserved, Verdict};

const STOPS_SHORT: Symptom =
    Symptom::new(Symptom::WRONG_RECORD_COUNT.name, Level::Stall, Symptom::STALLS.harm);
const FALLS_BEHIND: Symptom = Symptom::new(
    Symptom::WRONG_NEXT_OFFSET.name,
    Level::Stall,
    "The same batch is fetched again and again, until a fetch holds a later one too.",
);

pub fn judge(greeting: &Greeting, trial: &Trial, reading: &Reading) -> Judgement {
    let (kafka, reply) = (&trial.kafka, &reading.reply);
    if let Some(crash) = &reply.crash {
        return Failure::crash(crash).into();
    }
    // Kafka reads such a wrapper, but only a broker or a proxy ever meets one.
    let is_from_old_producer =
        kafka.unserved == Some(Unserved::LoneUnassignedWrapper) && kafka.quirks.is_empty();
    let must_read = kafka.grade == Grade::WellFormed || is_from_old_producer;
    let mut failures = match (&kafka.error, &reply.error) {
        (Some(_), None) => missed_error::judge(greeting, trial, reply),
        (None, Some(error)) if must_read => {
            let count = counted(visible(greeting, &kafka.records).len(), "record");
            let (expected, actual) = (format!("no error, and {count}"), error.to_string());
            vec![Failure::new(Symptom::REFUSES, expected, &actual).saying(&actual)]
        }
        (_, Some(_)) => return allowed(kafka, Response::Refuses),
        (None, None) => match compare(greeting, trial, reading) {
            wrong if !wrong.is_empty() && kafka.is_open_to_reading() => {
                return allowed(kafka, Response::ReadsOtherwise);
            }
            failures => failures,
        },
    };
    if failures.is_empty() {
        return allowed(kafka, Response::Accepts);
    }
    if kafka.unserved == Some(Unserved::LoneUnassignedWrapper) {
        failures.iter_mut().for_each(|failure| failure.symptom = failure.symptom.harmless());
    }
    failures.into()
}

/// A pass, which notes what the decoder did if the log is one that Kafka only tolerates.
fn allowed(kafka: &Verdict, response: Response) -> Judgement {
    let quirks = kafka.quirks.iter().map(|quirk| quirk.name());
    let error = kafka.defect().map(|defect| match defect.cause {
        _ if !kafka.only_trips => "wrapper-crc",
        Some(cause) => cause.name(),
        None => defect.id.name(),
    });
    // With several oddities there is no telling which one the decoder answered to.
    let name =
        match quirks.chain(error).chain(kafka.unserved.map(Unserved::name)).collect::<Vec<_>>()[..]
        {
            _ if kafka.grade != Grade::Tolerated => None,
            [] => Some("only-a-cut-batch"),
            [name] => Some(name),
            _ => None,
        };
    Judgement { failures: Vec::new(), allowed: name.map(|name| (name, response)) }
}

/// Those of `records` that the decoder hands out.
pub fn visible<'a>(greeting: &Greeting, records: &'a [Record]) -> Cow<'a, [Record]> {
    let hides = greeting.control_records == ControlRecords::Hidden;
    if hides && records.iter().any(|record| record.control) {
        return records.iter().filter(|record| !record.control).cloned().collect();
    }
    records.into()
}

fn compare(greeting: &Greeting, trial: &Trial, reading: &Reading) -> Vec<Failure> {
    let kafka = &trial.kafka;
    let (expected, reply) = (visible(greeting, &kafka.records), &reading.reply);
    let is_placed = greeting.reports_next_offset && kafka.next_offset_is_usable;
    // Without a next offset, a caller cannot know that there is more to fetch.
    let first = reading.first_count.map(|count| &reply.records[..count]);
    let given = first.filter(|_| !is_placed).unwrap_or(&reply.records);
    let mut failures = records::compare(&expected, given);
    let next_offset = reply.next_offset.filter(|_| is_placed);
    let misplaced = [Symptom::WRONG_RECORD_COUNT, Symptom::WRONG_OFFSET];
    if let Some(index) = failures.iter().position(|failure| misplaced.contains(&failure.symptom)) {
        // A wrong next offset follows from these.
        let failure = &mut failures[index];
        *failure = failure.clone().in_this_way(&next_offset);
        if failure.symptom == Symptom::WRONG_RECORD_COUNT {
            failure.symptom = match reading.pause.filter(|_| is_placed) {
                _ if reads_into_cut(greeting, trial, expected.len(), given) => {
                    failure.symptom.harmless()
                }
                Some(Pause::Stuck) => STOPS_SHORT,
                Some(Pause::Slow) => failure.symptom.harmless(),
                None => failure.symptom,
            };
        }
    } else if let Some(first) = first.filter(|first| is_placed && first.len() < given.len()) {
        let actual = format!("{}, and the rest at later fetches", counted(first.len(), "record"));
        let symptom = Symptom::WRONG_RECORD_COUNT.harmless();
        failures.push(Failure::new(symptom, counted(expected.len(), "record"), &actual));
    } else if is_placed {
        failures.extend(in_next_offset(kafka.next_offset, next_offset, &expected));
    }
    failures
}

/// Whether all that was given past the `due` records are whole ones from a batch that is cut short.
fn reads_into_cut(greeting: &Greeting, trial: &Trial, due: usize, given: &[Record]) -> bool {
    let Some(meant) = (given.len() > due).then(|| trial.as_meant()).flatten() else { return false };
    let sizes = |record: &Record| {
        let size = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
        (record.offset, size(&record.key), size(&record.value), record.headers.len())
    };
    let starts = |all: &[Record]| {
        let cut = all.get(due..given.len()).unwrap_or_default();
        cut.iter().map(sizes).eq(given[due..].iter().map(sizes))
    };
    // One that hands out markers shows that in whole batches.
    starts(&visible(greeting, &meant)) || starts(&meant)
}

fn in_next_offset(
    expected: Option<i64>,
    given: Option<i64>,
    records: &[Record],
) -> Option<Failure> {
    let difference = Difference::in_next_offset(expected, given)?;
    let repeats_nothing = records.last().is_none_or(|last| given > Some(last.offset));
    let symptom =
        if given < expected && repeats_nothing { FALLS_BEHIND } else { Symptom::WRONG_NEXT_OFFSET };
    let [expected, actual] =
        [difference.expected, difference.actual].map(|it| format!("next offset {it}"));
    Some(Failure::new(symptom, expected, &actual).in_this_way(&given))
}
