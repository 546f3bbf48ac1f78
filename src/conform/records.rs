//! Compares two lists of records field by field, so that one wrong field cannot hide another.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use super::failure::{Failure, Symptom};
use crate::kafka::verdict::{Difference, Header, Record};

/// Copies one field from the second record to the first.
type CopyField = fn(&mut Record, &Record);

const FIELDS: &[(Symptom, CopyField)] = &[
    (Symptom::WRONG_OFFSET, |to, from| to.offset = from.offset),
    (Symptom::WRONG_TIMESTAMP, |to, from| to.timestamp = from.timestamp),
    (Symptom::WRONG_KEY, |to, from| to.key.clone_from(&from.key)),
    (Symptom::WRONG_VALUE, |to, from| to.value.clone_from(&from.value)),
    (Symptom::WRONG_HEADER_COUNT, |to, from| {
        if to.headers.len() != from.headers.len() {
            to.headers.clone_from(&from.headers);
        }
    }),
    (Symptom::WRONG_HEADER_KEY, |to, from| {
        if to.headers.len() == from.headers.len() && !keys(to).eq(keys(from)) {
            to.headers.clone_from(&from.headers);
        }
    }),
    (Symptom::WRONG_HEADER_VALUE, |to, from| {
        if keys(to).eq(keys(from)) {
            to.headers.clone_from(&from.headers);
        }
    }),
    (Symptom::WRONG_CONTROL_FLAG, |to, from| to.control = from.control),
];

fn keys(record: &Record) -> impl Iterator<Item = &Vec<u8>> {
    record.headers.iter().map(|Header(key, _)| key)
}

/// A failure for a wrong count, and one for each field that is wrong in any record.
pub fn compare(expected: &[Record], actual: &[Record]) -> Vec<Failure> {
    if expected == actual {
        return Vec::new();
    }
    let mut failures = Vec::new();
    let mut pairs: Vec<_> = expected.iter().zip(actual).enumerate().collect();
    if expected.len() != actual.len() {
        let counts = Difference::in_records(expected, actual).expect("the counts differ");
        let offsets: Vec<_> = actual.iter().map(|record| record.offset).collect();
        let failure = Failure::new(Symptom::WRONG_RECORD_COUNT, counts.expected, &counts.actual);
        failures.push(failure.in_this_way(&offsets));
        let (right, given) = (by_offset(expected), by_offset(actual));
        let pair = |(offset, index): (&i64, &Option<usize>)| {
            Some(((*index)?, (&expected[(*index)?], &actual[(*given.get(offset)?)?])))
        };
        pairs = right.iter().filter_map(pair).collect();
    }
    pairs.retain(|(_, (right, given))| right != given);
    failures.extend(FIELDS.iter().filter_map(|&(symptom, copy)| in_field(symptom, copy, &pairs)));
    failures
}

/// The index of the record at each offset, or `None` where several have it.
fn by_offset(records: &[Record]) -> BTreeMap<i64, Option<usize>> {
    let mut indexes = BTreeMap::new();
    for (index, record) in records.iter().enumerate() {
        indexes.entry(record.offset).and_modify(|only| *only = None).or_insert(Some(index));
    }
    indexes
}

fn in_field(
    symptom: Symptom,
    copy: CopyField,
    pairs: &[(usize, (&Record, &Record))],
) -> Option<Failure> {
    let mut failure = None;
    for &(index, (right, given)) in pairs {
        let mut changed = right.clone();
        copy(&mut changed, given);
        let [one, other] = [right, &changed].map(std::slice::from_ref);
        let Some(Difference { field, expected, actual, .. }) = Difference::in_records(one, other)
        else {
            continue;
        };
        let first = || {
            let place = format!("record {index} with {field}");
            Failure::new(symptom, format!("{place} {expected}"), &format!("{place} {actual}"))
        };
        if symptom == Symptom::WRONG_TIMESTAMP && is_now(changed.timestamp) {
            changed.timestamp = i64::MIN;
        }
        failure = Some(failure.unwrap_or_else(first).in_this_way(&(index, changed)));
    }
    failure
}

/// Some clients put their clock's time for a missing timestamp. That is the same wrong each time.
fn is_now(timestamp: i64) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    timestamp.abs_diff(now as i64) < 600_000
}
