//! Sets what a broker answered and served beside what Kafka does.

use super::probe::{Observation, acknowledged, end_record};
use super::served::{Served, ServedBatch};
use super::trial::{Expected, Kept, Trial};
use crate::cases::produced::Records;
use crate::conform::failure::{Failure, Level, Response, Symptom};
use crate::conform::records;
use crate::conform::role::Judgement;
use crate::conform::transport::live::{Produced, shown_code};
use crate::kafka::catalogue::ErrorId;
use crate::kafka::decode::BatchHeader;
use crate::kafka::produce::{Hazard, Reason, Refusal, TimestampType};
use crate::kafka::verdict::Record;

const STORES_UNREADABLE: Symptom = Symptom::new(
    "stores-unreadable",
    Level::Loss,
    "The batch is acknowledged, but every consumer of the partition fails on it and gets no further.",
);
const REPEATS: Symptom =
    Symptom::new("repeats", Level::Loss, "A producer's retry puts its records in the log twice.");
const MISSES_OFFSET: Symptom = Symptom::new(
    "misses-offset",
    Level::Loss,
    "A consumer that starts at this offset misses records or gets other ones, with no error.",
);
const MERGES_BATCHES: Symptom = Symptom::new(
    "merges-batches",
    Level::Loss,
    "Records are served under another batch's header. In a transaction, that turns markers into \
    data or hides data as markers.",
);
const WRONG_CODE: Symptom = Symptom::new(
    "wrong-code",
    Level::Difference,
    "Clients decide by the error code whether to retry, to split a batch or to give up.",
);
const WRONG_PRODUCER: Symptom = Symptom::new(
    "wrong-producer",
    Level::Difference,
    "A batch is served without the producer id, epoch and sequence that it was sent with.",
);
const WRONG_MAX_TIMESTAMP: Symptom = Symptom::new(
    "wrong-max-timestamp",
    Level::Difference,
    "Retention and look-ups by time go by a time that is not the records'.",
);
const WRONG_TIMESTAMP_TYPE: Symptom = Symptom::new(
    "wrong-timestamp-type",
    Level::Difference,
    "Consumers get timestamps from another clock than the topic's settings say.",
);

/// How far a broker's clock may be from ours.
const A_DAY: u64 = 24 * 3_600_000;

/// Records that the broker has acknowledged.
struct Due<'a> {
    /// From the start of the trial, as all offsets here are.
    offset: i64,
    /// With offsets from the start of their batch.
    records: Vec<Record>,
    /// Absent for the end record, and where Kafka refuses them.
    kept: Option<&'a Kept>,
    sent: Option<&'a Records>,
    /// Otherwise a broker may renumber and restamp them.
    is_sound: bool,
}

struct Judge<'a> {
    trial: &'a Trial,
    seen: &'a Observation,
    judgement: Judgement,
    due: Vec<Due<'a>>,
    /// False once there is no telling which records should come back.
    knows_records: bool,
}

pub fn judge(trial: &Trial, seen: &Observation) -> Judgement {
    let (judgement, due) = Default::default();
    let mut judge = Judge { trial, seen, judgement, due, knows_records: true };
    for (index, expected) in trial.expected.iter().enumerate() {
        if !judge.answer(expected, &seen.answers[index], &seen.sent[index]) {
            // What Kafka does with the later requests rests on this one.
            judge.knows_records &= index + 1 == trial.expected.len();
            break;
        }
    }
    judge.what_came_back();
    let Judgement { failures, allowed } = judge.judgement;
    Judgement { allowed: allowed.filter(|_| failures.is_empty()), failures }
}

fn described(answer: &Option<Produced>) -> String {
    match answer {
        None => "it closed the connection".into(),
        Some(Produced { code: 0, .. }) => "it acknowledged the batch".into(),
        Some(Produced { code, .. }) => format!("error code {}", shown_code(*code)),
    }
}

impl<'a> Judge<'a> {
    fn fail(&mut self, failure: Failure) {
        let failures = &mut self.judgement.failures;
        if !failures.iter().any(|old| old.symptom.name == failure.symptom.name) {
            failures.push(failure);
        }
    }

    /// A failure whose way is what the broker did.
    fn differs(&mut self, symptom: Symptom, expected: impl Into<String>, actual: &str) {
        self.fail(Failure::new(symptom, expected, actual).in_this_way(&actual));
    }

    fn next_offset(&self) -> i64 {
        let count = |due: &Due<'_>| {
            due.kept.map_or(due.records.len() as i64, |kept| kept.header.last_offset + 1)
        };
        self.due.last().map_or(0, |due| due.offset.saturating_add(count(due)))
    }

    /// False if the broker stored what Kafka does not, or the reverse.
    fn answer(
        &mut self,
        expected: &'a Expected,
        answer: &Option<Produced>,
        sent: &'a Records,
    ) -> bool {
        let offset = acknowledged(answer).map(|offset| offset.saturating_sub(self.seen.start));
        match (expected, offset) {
            (Expected::Stored(kept), Some(offset)) => {
                self.knows_records &= !kept.hazards.contains(&Hazard::StoredUnreadable);
                let (records, is_sound) = (kept.records.clone(), kept.is_sound());
                self.add(Due { offset, records, kept: Some(kept), sent: Some(sent), is_sound });
            }
            (Expected::Stored(kept), None) => {
                self.refused_stored(kept, answer);
                return false;
            }
            (&Expected::Duplicate(first), _) => return self.retried(first, offset, answer),
            (Expected::Refused(refusal), None) => self.refused_too(refusal, answer),
            (Expected::Refused(refusal), Some(offset)) => {
                self.accepted(refusal, offset, sent);
                return false;
            }
        }
        true
    }

    fn add(&mut self, due: Due<'a>) {
        let (next, offset) = (self.next_offset(), due.offset);
        let is_exact = self.due.iter().all(|due| due.is_sound);
        if offset < next || (offset > next && is_exact) {
            let symptom = Symptom::WRONG_OFFSET;
            self.differs(
                if offset < next { symptom } else { symptom.harmless() },
                format!("the next batch gets the offset {next}, counted from the first"),
                &format!("it was acknowledged at {offset}"),
            );
            self.knows_records &= offset > next;
        }
        self.due.push(due);
    }

    fn refused_stored(&mut self, kept: &Kept, answer: &Option<Produced>) {
        let harm = kept.hazards.iter().find(|hazard| hazard.facts().harms_records);
        match (harm, described(answer)) {
            (Some(hazard), _) => self.judgement.allowed = Some((hazard.name(), Response::Refuses)),
            (None, actual) if kept.is_sound() => {
                self.differs(Symptom::REFUSES, "it is stored", &actual)
            }
            (None, actual) => self.differs(Symptom::REFUSES.harmless(), "it is stored", &actual),
        }
    }

    fn retried(&mut self, first: i64, offset: Option<i64>, answer: &Option<Produced>) -> bool {
        let expected = format!("the retry is acknowledged at its first offset, {first}");
        match offset {
            Some(offset) if offset == first => return true,
            Some(offset) if offset >= self.next_offset() => {
                self.knows_records = false;
                self.differs(REPEATS, expected, &format!("it was stored again at {offset}"));
            }
            Some(_) => self.differs(Symptom::WRONG_OFFSET.harmless(), expected, "another offset"),
            // Before KIP-360, this was how Kafka itself said that a batch was stored already.
            None if answer.as_ref().is_some_and(|answer| answer.code == 46) => {
                self.differs(WRONG_CODE, expected, &described(answer))
            }
            None => self.differs(Symptom::REFUSES, expected, &described(answer)),
        }
        false
    }

    fn refused_too(&mut self, refusal: &Refusal, answer: &Option<Produced>) {
        // Kafka sets aside the bytes that a record claims, so its code depends on its heap.
        let strains_heap = refusal.error.is_some_and(|error| {
            error.id() == ErrorId::RecordTruncated && error.defect.numbers[0] > 16 << 20
        });
        let any_code_will_do = answer.is_some() && (refusal.code() == -1 || strains_heap);
        if !any_code_will_do && answer.as_ref().map(|answer| answer.code) != Some(refusal.code()) {
            let (code, actual) = (shown_code(refusal.code()), described(answer));
            let failure =
                Failure::new(WRONG_CODE, format!("error code {code}: {refusal}"), &actual);
            self.fail(failure.saying(&format!("{actual} for {code}")));
        }
    }

    fn accepted(&mut self, refusal: &Refusal, offset: i64, sent: &'a Records) {
        let cause = refusal.cause();
        if matches!(cause, Reason::Rule(_)) && refusal.code() == -1 {
            self.judgement.allowed = Some((cause.name(), Response::Accepts));
        } else {
            let expected = format!("error code {}, {}", shown_code(refusal.code()), cause.name());
            self.differs(Symptom::ACCEPTS, expected, "it acknowledged the batch");
        }
        let read = Served::read(&sent.0, i64::MIN);
        let base = read.batches.first().map_or(0, |batch| batch.header.base_offset);
        let relative =
            |record: &Record| Record { offset: record.offset.wrapping_sub(base), ..record.clone() };
        let records: Vec<_> = read.records().map(relative).collect();
        // An acknowledged retry is not stored, and a consumer gets no control record.
        let is_stored =
            offset >= self.next_offset() && !records.iter().any(|record| record.control);
        self.knows_records &= is_stored && read.error.is_none();
        if self.knows_records {
            self.add(Due { offset, records, kept: None, sent: Some(sent), is_sound: false });
        }
    }

    fn what_came_back(&mut self) {
        let Observation { start, end, stuck, .. } = self.seen;
        let Some(end_offset) = acknowledged(end) else {
            let expected = "a sound record after it is stored";
            return self.differs(Symptom::STAYS_BROKEN, expected, &described(end));
        };
        let served = Served::read(&self.seen.served, *start);
        if let Some(error) = served.error {
            let expected = "it is refused, or comes back so that a consumer can read it";
            let actual =
                format!("a consumer fails with {}: {}", error.defect.class(), error.defect);
            let failure = Failure::new(STORES_UNREADABLE, expected, &actual);
            return self.fail(failure.saying("a consumer fails"));
        }
        if self.knows_records {
            let model = end_record();
            let (timestamp, key, value) = (model.timestamp, model.key, model.value);
            let records = vec![Record { timestamp, key, value, ..Record::default() }];
            let offset = end_offset.saturating_sub(*start);
            self.add(Due { offset, records, kept: None, sent: None, is_sound: true });
        }
        if let Some((offset, code)) = *stuck {
            return self.fail(no_progress(offset.saturating_sub(*start), code));
        }
        if self.knows_records && self.compare_records(&served) {
            self.compare_headers(&served);
            if self.due.iter().all(|due| due.is_sound) {
                self.compare_later_fetches(&served);
            }
        }
    }

    /// Whether the records came back.
    fn compare_records(&mut self, served: &Served) -> bool {
        let Self { trial, seen, due, .. } = self;
        let stamps = trial.requests.settings.timestamp_type == TimestampType::LogAppendTime;
        let is_sound = due.iter().all(|due| due.is_sound);
        let mut actual = Vec::new();
        for batch in &served.batches {
            // A wrong type of timestamp is a finding of its own.
            let is_now = |time: i64| {
                time.abs_diff(trial.requests.now) < A_DAY || !batch.header.is_log_append_time()
            };
            actual.extend(batch.records.iter().map(|record| Record {
                offset: record.offset.wrapping_sub(seen.start),
                timestamp: if !is_sound || (stamps && is_now(record.timestamp)) {
                    0
                } else {
                    record.timestamp
                },
                ..record.clone()
            }));
        }
        let expected = |renumbered: bool| {
            let all =
                due.iter().flat_map(|due| due.records.iter().zip(0..).map(move |one| (due, one)));
            let place = |(due, (record, index)): (&Due<'_>, (&Record, i64))| Record {
                offset: due.offset.wrapping_add(if renumbered { index } else { record.offset }),
                timestamp: if !is_sound || stamps { 0 } else { record.timestamp },
                ..record.clone()
            };
            all.map(place).collect::<Vec<_>>()
        };
        if expected(false) == actual {
            return true;
        }
        let failures = records::compare(&expected(true), &actual);
        let came_back = failures.is_empty();
        failures.into_iter().for_each(|failure| self.fail(failure));
        came_back
    }

    /// The records of `served` are those that are due.
    fn compare_headers(&mut self, served: &Served) {
        let stamps = self.trial.requests.settings.timestamp_type == TimestampType::LogAppendTime;
        let claims_time = |kept: &Kept| kept.header.is_log_append_time();
        let has_own_times = !self.due.iter().filter_map(|due| due.kept).any(claims_time);
        if self.due.iter().any(|due| due.sent.is_some() && due.kept.is_none()) {
            return;
        }
        for ServedBatch { header, latest, .. } in &served.batches {
            if header.is_log_append_time() != stamps {
                let name = |stamped| if stamped { "LogAppendTime" } else { "CreateTime" };
                self.differs(WRONG_TIMESTAMP_TYPE, name(stamps), name(!stamps));
            } else if has_own_times && header.max_timestamp.max(-1) != *latest {
                let actual = format!("the max timestamp {}", header.max_timestamp);
                self.differs(WRONG_MAX_TIMESTAMP, format!("the max timestamp {latest}"), &actual);
            }
        }
        let sent = self.due.iter().flat_map(|due| due.records.iter().map(move |_| due));
        let headers =
            served.batches.iter().flat_map(|batch| batch.records.iter().map(|_| batch.header));
        let start = self.seen.start;
        let failure = sent.zip(headers).find_map(|(due, header)| {
            let id = due.sent.and_then(Records::producer_id);
            let is_own = header.base_offset.wrapping_sub(start) == due.offset;
            let numbers = |of: &BatchHeader| (of.producer_epoch, of.base_sequence);
            let is_changed =
                is_own && due.kept.is_some_and(|kept| numbers(&kept.header) != numbers(&header));
            let (symptom, actual) = match (id, Some(header.producer_id).filter(|&id| id >= 0)) {
                (own, Some(other)) if own != Some(other) && !is_own => {
                    (MERGES_BATCHES, "a record came in an earlier batch of another producer")
                }
                (own, served) if own != served => (WRONG_PRODUCER, "the producer id changed"),
                (Some(_), _) if is_changed => (WRONG_PRODUCER, "the epoch or the sequence changed"),
                _ => return None,
            };
            Some(
                Failure::new(symptom, "each record keeps its producer", actual)
                    .in_this_way(&actual),
            )
        });
        failure.into_iter().for_each(|failure| self.fail(failure));
    }

    /// From any offset, the first batch comes whole however few bytes are asked for (KIP-74).
    fn compare_later_fetches(&mut self, served: &Served) {
        for (offset, fetched) in &self.seen.later {
            let due = served.records().filter(|record| record.offset >= *offset);
            let (later, place) =
                (Served::read(&fetched.records, *offset), offset - self.seen.start);
            let came: Vec<_> = later.records().collect();
            if fetched.code != 0 || (later.batches.is_empty() && later.error.is_none()) {
                self.fail(no_progress(place, fetched.code));
            } else if came.is_empty()
                || later.error.is_some()
                || !due.take(came.len()).eq(came.iter().copied())
            {
                let expected = format!(
                    "a fetch from offset {place}, counted from the first, gives that record"
                );
                let actual =
                    match came.first().map(|first| first.offset.wrapping_sub(self.seen.start)) {
                        Some(first) if first != place => format!("it starts at {first}"),
                        _ => "it gives other records, or none".into(),
                    };
                self.differs(MISSES_OFFSET, expected, &actual);
            }
        }
    }
}

/// Each of these costs a wait, so cases like it are not run.
fn no_progress(offset: i64, code: i16) -> Failure {
    let expected =
        format!("a fetch from offset {offset}, counted from the first, gives a whole batch");
    let failure = match code {
        0 => Failure::new(Symptom::STALLS, expected, "it gives none that reaches that offset"),
        _ => Failure::new(Symptom::REFUSES, expected, &format!("error code {}", shown_code(code))),
    };
    failure.in_this_way(&code).costly()
}
