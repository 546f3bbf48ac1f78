//! Sets what a broker stored, and what the producer said of it, beside what it was asked to send.

use std::collections::BTreeSet;

use super::desk::Arrived;
use super::probe::Observation;
use super::protocol::{Reply, records::as_received};
use super::scenario::{Mishap, Round, Scenario, size};
use crate::conform::failure::{Failure, Level, Response, Symptom};
use crate::conform::records;
use crate::conform::role::Judgement;
use crate::kafka::text::counted;
use crate::kafka::verdict::Record;

const DROPS: Symptom = Symptom::new(
    Symptom::DROPS.name,
    Level::Loss,
    "The application is told that records are safe which no broker has.",
);
const REPEATS: Symptom =
    Symptom::new("repeats", Level::Loss, "Records are stored twice, with no error.");
const REORDERS: Symptom = Symptom::new(
    "reorders",
    Level::Loss,
    "Records are stored in another order than they were sent.",
);
const WRONG_PARTITION: Symptom = Symptom::new(
    "wrong-partition",
    Level::Loss,
    "Records go to another partition than was asked for.",
);
const REFUSES: Symptom = Symptom::new(
    Symptom::REFUSES.name,
    Level::Refusal,
    "The application cannot send records that a broker would store.",
);
const GIVES_UP: Symptom = Symptom::new(
    "gives-up",
    Level::Difference,
    "The application gets an error that Kafka's producer gets over by itself.",
);

/// Most clients have a limit of about 1 MB, unless it is raised.
const LARGE_RECORD: usize = 900_000;

pub fn judge(scenario: &Scenario, Observation(rounds): &Observation) -> Judgement {
    let mut all = Judgement::default();
    for (round, (reply, arrived)) in scenario.rounds.iter().zip(rounds) {
        let Judgement { failures, allowed } = of_round(round, scenario.idempotent, reply, arrived);
        all.failures.extend(arrived.faults.iter().cloned().chain(failures));
        all.allowed = all.allowed.or(allowed);
    }
    let mut seen = BTreeSet::new();
    all.failures.retain(|failure| seen.insert(failure.symptom.name));
    all
}

fn of_round(round: &Round, idempotent: bool, reply: &Reply, arrived: &Arrived) -> Judgement {
    let allowed =
        |name, response| Judgement { failures: Vec::new(), allowed: Some((name, response)) };
    let mishap = round.mishap.filter(|_| arrived.met_mishap);
    if let Some(crash) = &reply.crash {
        return Failure::crash(crash).into();
    }
    if let Some(error) = &reply.error {
        let error = error.to_string();
        return match (&arrived.gap, mishap) {
            (Some(gap), _) => gap.clone().into(),
            (_, Some(Mishap::Rejected)) => Judgement::default(),
            (_, Some(_)) if arrived.unretried.is_some() => {
                Failure::new(GIVES_UP, "a retry, and no error", &error).saying(GIVES_UP.name).into()
            }
            _ if round.records.iter().any(|record| size(record) > LARGE_RECORD) => {
                allowed("a-record-of-1-mib", Response::Refuses)
            }
            _ => Failure::new(REFUSES, "no error", &error).saying(&error).into(),
        };
    }
    let (expected, stored) =
        (Vec::from_iter(round.records.iter().map(as_received)), &arrived.records);
    if arrived.is_partial || expected == *stored {
        return Judgement::default();
    }
    let counts = |symptom, remark: &str| {
        let expected = format!("{} stored, in order", counted(expected.len(), "record"));
        Failure::new(symptom, expected, &format!("no error, and {} stored{remark}", stored.len()))
            .into()
    };
    let (due, given) = (sorted(&expected), sorted(stored));
    match () {
        // Without idempotence, Kafka's own producer lets later batches overtake a retry.
        () if due == given && mishap.is_some() && !idempotent => Judgement::default(),
        () if due == given => counts(REORDERS, " in another order"),
        () if is_within(&given, &due) && arrived.strayed => counts(WRONG_PARTITION, " there"),
        () if is_within(&given, &due) && arrived.never_waits => {
            counts(DROPS, "; it sends with acks=0")
        }
        () if is_within(&given, &due) => counts(DROPS, ""),
        () if is_within(&due, &given) && given.iter().all(|one| due.binary_search(one).is_ok()) => {
            counts(REPEATS, "")
        }
        () => records::compare(&numbered(expected), &numbered(stored.clone())).into(),
    }
}

type Fields<'a> = (i64, Option<&'a [u8]>, Option<&'a [u8]>, Vec<(&'a [u8], Option<&'a [u8]>)>);

fn sorted(records: &[Record]) -> Vec<Fields<'_>> {
    let mut all = Vec::from_iter(records.iter().map(|record| {
        let headers = record.headers.iter().map(|header| (&header.0[..], header.1.as_deref()));
        (record.timestamp, record.key.as_deref(), record.value.as_deref(), headers.collect())
    }));
    all.sort_unstable();
    all
}

/// Whether `whole` has each of `part`, and as often. Both are sorted.
fn is_within(part: &[Fields<'_>], whole: &[Fields<'_>]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|one| rest.any(|other| other == one))
}

fn numbered(mut records: Vec<Record>) -> Vec<Record> {
    records.iter_mut().zip(0..).for_each(|(record, offset)| record.offset = offset);
    records
}
