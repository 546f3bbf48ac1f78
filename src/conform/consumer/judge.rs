//! Sets what a consumer delivered beside what Kafka's consumer does.

use std::collections::BTreeSet;

use super::probe::{Observation, Reading};
use super::trial::{Expected, Trial};
use crate::conform::failure::{Failure, Level, Response, Symptom};
use crate::conform::role::Judgement;
use crate::conform::{decoder, records};
use crate::kafka::catalogue::ErrorId;
use crate::kafka::consume::{Assignment, Error};
use crate::kafka::text::counted;
use crate::kafka::verdict::{Record, Unserved};

macro_rules! losses {
    ($($constant:ident $name:literal $harm:literal)*) => {
        $(const $constant: Symptom = Symptom::new($name, Level::Loss, $harm);)*
    };
}

losses! {
    REPEATS "repeats" "The application gets records twice, with no error."
    DELIVERS_ABORTED "delivers-aborted" "The application acts on records of an aborted transaction."
    DELIVERS_MARKER "delivers-marker" "The application gets transaction markers as if they were data."
    DELIVERS_EARLIER "delivers-earlier" "After a seek or a restart, the application gets records again that it has processed."
    DELIVERS_DAMAGED "delivers-damaged" "Records that were damaged on disk or on the wire reach the application as if sound."
    WRONG_PARTITION "wrong-partition" "The application gets records under a partition that it did not ask for."
}

/// How many offsets a message lists.
const MAX_LISTED: usize = 8;

pub fn judge(trial: &Trial, observation: &Observation) -> Judgement {
    let reply = observation.reply.as_ref();
    if let Some(crash) = reply.and_then(|reply| reply.crash.as_ref()) {
        return Failure::crash(crash).into();
    }
    let tolerated = trial.expected.iter().find_map(tolerated_as);
    if let Some(error) = reply.and_then(|reply| reply.error.as_ref()) {
        if tolerated.is_some() || trial.failing().is_some() {
            let allowed = tolerated.map(|name| (name, Response::Refuses));
            return Judgement { failures: Vec::new(), allowed };
        }
        let count: usize = trial.expected.iter().map(|expected| expected.records.len()).sum();
        let (expected, error) =
            (format!("no error, and {}", counted(count, "record")), error.to_string());
        return weighed(
            trial,
            vec![Failure::new(Symptom::REFUSES, expected, &error).saying(&error)],
        );
    }
    let (mut failures, mut response) = (Vec::new(), Response::Accepts);
    let partitions = trial.script.partitions.iter().zip(&trial.expected);
    for ((assignment, expected), reading) in partitions.zip(&observation.readings) {
        let found =
            Partition { assignment, expected, reading, has_reply: reply.is_some() }.failures();
        if expected.error.is_none() && is_open_to_reading(expected) && !found.is_empty() {
            response = Response::ReadsOtherwise;
        } else {
            failures.extend(found);
        }
    }
    if reply.is_some_and(|reply| !reply.records.is_empty()) {
        let expected = "records of the assigned partitions only";
        failures.push(Failure::new(WRONG_PARTITION, expected, "records of another"));
    }
    let mut seen = BTreeSet::new();
    failures.retain(|failure| seen.insert(failure.symptom.name));
    if failures.is_empty() {
        return Judgement { failures, allowed: tolerated.map(|name| (name, response)) };
    }
    failures.iter_mut().for_each(|failure| failure.costly = reply.is_none());
    weighed(trial, failures)
}

fn is_lone_wrapper(expected: &Expected) -> bool {
    let verdict = &expected.verdict;
    verdict.unserved == Some(Unserved::LoneUnassignedWrapper)
        && verdict.error.is_none()
        && verdict.quirks.is_empty()
}

/// Lowers the level of what happens only on a batch that no broker stores.
fn weighed(trial: &Trial, mut failures: Vec<Failure>) -> Judgement {
    if trial.expected.iter().any(is_lone_wrapper) {
        failures.iter_mut().for_each(|failure| failure.symptom = failure.symptom.harmless());
    }
    failures.into()
}

/// What is odd about a partition that Kafka's consumer reads to its end. Damage counts too, where
/// that consumer never looks at it.
fn tolerated_as(expected: &Expected) -> Option<&'static str> {
    let is_read = expected.error.is_none() && !is_lone_wrapper(expected);
    let verdict = is_read.then_some(&expected.verdict)?;
    let quirk = verdict.quirks.iter().next().map(|quirk| quirk.name());
    let damage = verdict.error.map(|error| error.id().name());
    damage.or(quirk).or(verdict.unserved.map(|why| why.name()))
}

/// Whether consumers may fairly differ on the records. The decoder stops at an error, so it cannot
/// tell what is odd behind one.
fn is_open_to_reading(expected: &Expected) -> bool {
    let is_changed = expected.undamaged.as_ref().is_some_and(|sound| *sound != expected.records);
    expected.verdict.is_open_to_reading() || (expected.verdict.error.is_some() && is_changed)
}

struct Partition<'a> {
    assignment: &'a Assignment,
    expected: &'a Expected,
    reading: &'a Reading,
    has_reply: bool,
}

impl Partition<'_> {
    fn failures(&self) -> Vec<Failure> {
        let stuck = self.reading.stuck_at.map(|offset| self.stuck(offset));
        match (self.expected.error, self.has_reply) {
            (_, false) => stuck.into_iter().collect(),
            (Some(error), _) => self.on_damage(error, stuck).into_iter().collect(),
            (None, _) => {
                let failures = self.on_sound_records();
                // A client that drops records can well drop the end record too.
                let is_explained =
                    |stuck: &Failure| stuck.symptom != Symptom::STALLS && !failures.is_empty();
                let stuck = stuck.filter(|stuck| !is_explained(stuck));
                failures.into_iter().chain(stuck).collect()
            }
        }
    }

    /// The client kept asking for `offset`, and never delivered the end record.
    fn stuck(&self, offset: i64) -> Failure {
        let log = &self.assignment.log;
        let end = log.whole().high_watermark() - 1;
        let expected = match self.expected.error {
            Some(error) => format!("an error; Kafka throws {error}"),
            None => format!("it reads on to the end record, at offset {end}"),
        };
        if (log.start_offset..=end).contains(&offset) {
            let actual = format!("it fetches offset {offset} again and again, with no error");
            return Failure::new(Symptom::STALLS, expected, &actual);
        }
        let actual = format!("it fetches offset {offset}, and never delivered the end record");
        Failure::new(Symptom::DROPS, expected, &actual)
    }

    /// Kafka throws, and the client gave no error.
    fn on_damage(&self, error: Error, stuck: Option<Failure>) -> Option<Failure> {
        let (records, written) = (&self.reading.records, self.expected.undamaged.as_ref());
        let is_past_the_error = records.len() > self.expected.records.len();
        let due = written.map_or(0, Vec::len).saturating_sub(self.expected.uncounted);
        let symptom = match error {
            _ if stuck.is_some() => return stuck,
            _ if records.len() < due => Symptom::DROPS,
            // Under a sound CRC, the bytes are those that the writer meant.
            Error::Malformed(defect) if defect.id == ErrorId::CrcMismatch && is_past_the_error => {
                DELIVERS_DAMAGED
            }
            _ if decoder::excuses(&self.expected.verdict) => return None,
            _ => Symptom::ACCEPTS,
        };
        let written = written.map(|written| format!(". Written were {}", listed(written)));
        let expected = format!("an error; Kafka throws {error}{}", written.unwrap_or_default());
        Some(Failure::new(symptom, expected, &format!("no error, and {}", listed(records))))
    }

    fn on_sound_records(&self) -> Vec<Failure> {
        let (all, actual) = (&self.expected.records[..], &self.reading.records[..]);
        let stalled_at =
            self.reading.stuck_at.filter(|&at| self.stuck(at).symptom == Symptom::STALLS);
        let last = actual.iter().map(|record| record.offset).max();
        // Records that a stalled client never came to are not dropped.
        let is_due = |record: &Record| {
            stalled_at.is_none_or(|at| record.offset < at || Some(record.offset) <= last)
        };
        let expected = &all[..all.partition_point(is_due)];
        let (due, given) = (offsets(expected), offsets(actual));
        let unasked = given.difference(&due).map(|&offset| self.unasked(offset));
        let mut symptoms: Vec<_> = unasked.collect();
        let is_shifted =
            symptoms.contains(&Symptom::WRONG_OFFSET) || is_same_but_for_offsets(expected, actual);
        if expected.len() == actual.len() && (is_shifted || due == given) {
            return records::compare(expected, actual);
        }
        if is_shifted {
            symptoms = vec![Symptom::WRONG_OFFSET];
        } else {
            symptoms.extend((given.len() < actual.len()).then_some(REPEATS));
            symptoms.extend((!due.is_subset(&given)).then_some(Symptom::DROPS));
        }
        let failure = |symptom| {
            // How often a stalled client repeats itself depends on timing.
            let mut seen = BTreeSet::new();
            let once: Vec<_> =
                actual.iter().filter(|one| seen.insert(one.offset)).cloned().collect();
            let actual = match symptom == REPEATS {
                true => format!("{}, some of them several times", listed(&once)),
                false => listed(&once),
            };
            Failure::new(symptom, listed(all), &actual).in_this_way(&given)
        };
        symptoms.dedup();
        let mut in_fields = records::compare(expected, actual);
        in_fields.retain(|one| one.symptom != Symptom::WRONG_RECORD_COUNT);
        in_fields.retain(|_| expected.len() != actual.len() && !is_shifted);
        symptoms.into_iter().map(failure).chain(in_fields).collect()
    }

    /// What it means that a record at `offset` was delivered, which Kafka's consumer leaves out.
    fn unasked(&self, offset: i64) -> Symptom {
        let stored = &self.expected.verdict.records;
        match stored.binary_search_by_key(&offset, |record| record.offset) {
            Ok(index) if stored[index].control => DELIVERS_MARKER,
            Ok(_) if offset < self.assignment.offset => DELIVERS_EARLIER,
            Ok(_) => DELIVERS_ABORTED,
            // It started before the assigned offset.
            Err(0)
                if (self.assignment.log.start_offset..self.assignment.offset).contains(&offset) =>
            {
                DELIVERS_EARLIER
            }
            Err(_) => Symptom::WRONG_OFFSET,
        }
    }
}

fn offsets(records: &[Record]) -> BTreeSet<i64> {
    records.iter().map(|record| record.offset).collect()
}

fn is_same_but_for_offsets(expected: &[Record], actual: &[Record]) -> bool {
    let is_same =
        |(one, other): (&Record, &Record)| (&one.key, &one.value) == (&other.key, &other.value);
    expected.len() == actual.len() && expected.iter().zip(actual).all(is_same)
}

fn listed(records: &[Record]) -> String {
    let offsets = records.iter().take(MAX_LISTED).map(|record| record.offset.to_string());
    let offsets = offsets.collect::<Vec<_>>().join(", ");
    match records.len() {
        0 => "no records".into(),
        1 => format!("the record at offset {offsets}"),
        2..=MAX_LISTED => format!("the records at offsets {offsets}"),
        count => format!("{count} records, at offsets {offsets} and so on"),
    }
}
