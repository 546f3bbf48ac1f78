//! Judges one reply against Kafka's verdict on the same bytes.

use serde::{Deserialize, Serialize};

use crate::conform::protocol::{ControlRecords, Greeting, Reply};
use crate::kafka::catalogue::ErrorId;
use crate::kafka::text::{counted, printable};
use crate::kafka::verdict::{Difference, Grade, Verdict};

/// How a decoder went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// It refused a well-formed log.
    Refuses,
    /// It accepted a malformed log.
    Accepts,
    /// It returned other records. This names the field.
    Wrong(&'static str),
    /// It panicked, or its process ended.
    Crashes,
    /// It did not answer in time.
    Hangs,
    /// It took more memory than allowed.
    EatsMemory,
    /// It wrote something that is not a reply, or far too much.
    Babbles,
}

impl Symptom {
    /// The first part of a finding's name.
    pub fn name(self) -> String {
        match self {
            Self::Refuses => "refuses".into(),
            Self::Accepts => "accepts".into(),
            Self::Wrong(field) => format!("wrong-{}", field.replace(' ', "-")),
            Self::Crashes => "crashes".into(),
            Self::Hangs => "hangs".into(),
            Self::EatsMemory => "eats-memory".into(),
            Self::Babbles => "babbles".into(),
        }
    }

    /// Whether it is wrong at every grade.
    pub fn is_breakdown(self) -> bool {
        !matches!(self, Self::Refuses | Self::Accepts | Self::Wrong(_))
    }
}

/// A wrong answer, or the lack of one.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The kind of wrong.
    pub symptom: Symptom,
    /// What Kafka does.
    pub expected: String,
    /// What the decoder did, safe to print.
    pub actual: String,
}

impl Failure {
    /// The most of a decoder's own text that is kept.
    const MAX_TEXT: usize = 600;

    pub(super) fn new(symptom: Symptom, expected: impl Into<String>, actual: &str) -> Self {
        let mut kept: String = actual.trim().chars().take(Self::MAX_TEXT).collect();
        if kept.len() < actual.trim().len() {
            kept.push_str("...");
        }
        Self { symptom, expected: expected.into(), actual: printable(&kept) }
    }

    pub(super) fn breakdown(symptom: Symptom, actual: &str) -> Self {
        Self::new(symptom, "records or an error", actual)
    }
}

/// What a decoder did with a tolerated log. Each of these passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Response {
    Accepts,
    Refuses,
    ReadsOtherwise,
}

/// Whether the right answer hangs on a CRC that the decoder does not claim to check.
pub fn needs_crc(greeting: &Greeting, kafka: &Verdict) -> bool {
    !greeting.checks_crc && kafka.error.is_some_and(|error| error.id() == ErrorId::CrcMismatch)
}

/// Passes with a response where the log is tolerated.
pub fn judge(
    greeting: &Greeting,
    kafka: &Verdict,
    reply: &Reply,
) -> Result<Option<Response>, Failure> {
    if let Some(crash) = &reply.crash {
        return Err(Failure::breakdown(Symptom::Crashes, crash));
    }
    let records = |count: usize| counted(count, "record");
    match (kafka.grade, &reply.error, kafka.defect()) {
        (Grade::Malformed, None, Some(defect)) => {
            let expected = format!("an error; Kafka throws {}: {defect}", defect.class());
            let actual = format!("no error, and {}", records(reply.records.len()));
            Err(Failure::new(Symptom::Accepts, expected, &actual))
        }
        (Grade::Malformed, ..) => Ok(None),
        (Grade::WellFormed, Some(error), _) => {
            let expected = format!("no error, and {}", records(visible(greeting, kafka).len()));
            Err(Failure::new(Symptom::Refuses, expected, &error.to_string()))
        }
        (Grade::WellFormed, None, _) => compare(greeting, kafka, reply).map(|()| None),
        (Grade::Tolerated, Some(_), _) => Ok(Some(Response::Refuses)),
        (Grade::Tolerated, None, Some(_)) => Ok(Some(Response::Accepts)),
        (Grade::Tolerated, None, None) => match compare(greeting, kafka, reply) {
            Err(_) if kafka.is_open_to_reading() => Ok(Some(Response::ReadsOtherwise)),
            same => same.map(|()| Some(Response::Accepts)),
        },
    }
}

fn visible<'a>(
    greeting: &Greeting,
    kafka: &'a Verdict,
) -> std::borrow::Cow<'a, [crate::kafka::verdict::Record]> {
    let hides = greeting.control_records == ControlRecords::Hidden;
    if hides && kafka.records.iter().any(|record| record.control) {
        return kafka.records.iter().filter(|record| !record.control).cloned().collect();
    }
    kafka.records.as_slice().into()
}

fn compare(greeting: &Greeting, kafka: &Verdict, reply: &Reply) -> Result<(), Failure> {
    let in_next_offset = || {
        let graded = greeting.reports_next_offset && kafka.next_offset_is_usable;
        Difference::in_next_offset(kafka.next_offset, reply.next_offset).filter(|_| graded)
    };
    let difference = Difference::in_records(&visible(greeting, kafka), &reply.records);
    let Some(Difference { field, record, expected, actual }) = difference.or_else(in_next_offset)
    else {
        return Ok(());
    };
    let place = match (field, record) {
        ("record count", _) => String::new(),
        (_, Some(index)) => format!("record {index} with {field} "),
        (_, None) => format!("{field} "),
    };
    Err(Failure::new(Symptom::Wrong(field), place.clone() + &expected, &(place + &actual)))
}
