//! What a decoder made of a log, in a form that outlives its buffers and can be compared.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::catalogue::{Defect, Effect, Entry, ErrorId, Quirks};
use crate::decode::{self, Decoder};
use crate::protocol::json;
use crate::text::{Shown, counted};

/// A record as a consumer sees it. It serialises as in the adapter protocol.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The absolute offset.
    #[serde(with = "json::decimal")]
    pub offset: i64,
    /// Milliseconds since the epoch, or -1.
    #[serde(with = "json::decimal")]
    pub timestamp: i64,
    /// `None` is null.
    #[serde(with = "json::nullable_bytes")]
    pub key: Option<Vec<u8>>,
    /// `None` is null.
    #[serde(with = "json::nullable_bytes")]
    pub value: Option<Vec<u8>>,
    /// In the order stored.
    #[serde(default)]
    pub headers: Vec<Header>,
    /// Whether it comes from a control batch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub control: bool,
}

/// A header's key and value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header(
    #[serde(with = "json::bytes")] pub Vec<u8>,
    #[serde(with = "json::nullable_bytes")] pub Option<Vec<u8>>,
);

/// The records of every batch that decoded whole, the next offset, and the first error.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The records before the error, if there is one.
    pub records: Vec<Record>,
    /// One past the last whole batch.
    pub next_offset: Option<i64>,
    /// Why reading stopped early.
    pub error: Option<decode::Error>,
    /// What was tolerated on the way.
    pub quirks: Quirks,
    /// What the input asks of another decoder.
    pub grade: Grade,
    /// False if the last batch is a v1 wrapper at offset 0, after which Kafka's is of no use.
    pub next_offset_is_usable: bool,
}

/// What an input asks of another decoder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    /// A broker or a real producer could write it. A decoder must return the same records.
    #[default]
    WellFormed,
    /// It is damaged or unheard of, but Kafka reads it. A decoder may refuse it.
    Tolerated,
    /// Kafka refuses it, and so must a decoder.
    Malformed,
}

impl Record {
    /// A copy of `record`, with header keys as Kafka hands them out.
    pub fn copy_of(record: decode::Record<'_>, control: bool) -> Self {
        let owned = |header: decode::Header<'_>| {
            Header(decode::java_text(header.key).into_bytes(), header.value.map(Vec::from))
        };
        Self {
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
            headers: record.headers.map(owned).collect(),
            control,
        }
    }
}

impl Verdict {
    /// Decodes `log` up to its first error.
    pub fn of(decoder: &mut Decoder, entry: Entry, log: &[u8]) -> Self {
        let mut verdict = Self { next_offset_is_usable: true, ..Self::default() };
        let mut batches = decoder.batches(entry, log);
        while let Some(batch) = batches.next_batch() {
            let Ok(batch) = batch.inspect_err(|&error| verdict.error = Some(error)) else { break };
            let (header, control) = (batch.header, batch.header.is_control());
            verdict.records.extend(batch.records().map(|record| Record::copy_of(record, control)));
            verdict.next_offset = Some(header.next_offset());
            verdict.next_offset_is_usable =
                header.magic != 1 || header.last_offset != 0 || batch.decompressed().is_none();
        }
        verdict.quirks = batches.quirks();
        // A broker always sends the first batch whole, and Kafka's consumer throws if it does not.
        let only_cut = !entry.reads_files() && verdict.next_offset.is_none() && !log.is_empty();
        verdict.grade = match verdict.error {
            Some(error) if !is_wrapper_crc(&error, log) => Grade::Malformed,
            None if verdict.quirks.is_empty() && !only_cut => Grade::WellFormed,
            _ => Grade::Tolerated,
        };
        verdict
    }

    /// The error without its position.
    pub fn defect(&self) -> Option<Defect> {
        self.error.map(|error| error.defect)
    }

    /// Whether a quirk leaves room for decoders to disagree on the records.
    pub fn is_open_to_reading(&self) -> bool {
        self.quirks.iter().any(|quirk| quirk.facts().effect != Effect::Harmless)
    }
}

/// Kafka's consumer checks the messages inside a legacy wrapper, and never the wrapper.
fn is_wrapper_crc(error: &decode::Error, log: &[u8]) -> bool {
    error.id() == ErrorId::CrcMismatch
        && matches!(error.position, decode::Position::Input(_))
        && matches!(log[error.batch_position + decode::frame::MAGIC_AT..], [0 | 1, attributes, ..]
            if attributes & 7 != 0)
}

/// The first place where two lists of records part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// What differs, such as `timestamp` or `record count`.
    pub field: &'static str,
    /// The index of the record, if the difference lies in one.
    pub record: Option<usize>,
    /// The right value.
    pub expected: String,
    /// The value found.
    pub actual: String,
}

impl Difference {
    /// A difference that lies in no one record.
    pub fn new(
        field: &'static str,
        expected: impl fmt::Display,
        actual: impl fmt::Display,
    ) -> Self {
        Self { field, record: None, expected: expected.to_string(), actual: actual.to_string() }
    }

    /// The first difference between two lists of records.
    pub fn in_records(expected: &[Record], actual: &[Record]) -> Option<Self> {
        if expected.len() != actual.len() {
            let records = |list: &[Record]| counted(list.len(), "record");
            return Some(Self::new("record count", records(expected), records(actual)));
        }
        let index = expected.iter().zip(actual).position(|(one, other)| one != other)?;
        Some(Self { record: Some(index), ..Self::in_record(&expected[index], &actual[index]) })
    }

    /// The difference between two next offsets.
    pub fn in_next_offset(expected: Option<i64>, actual: Option<i64>) -> Option<Self> {
        let shown = |offset: Option<i64>| offset.map_or("none".into(), |offset| offset.to_string());
        (expected != actual).then(|| Self::new("next offset", shown(expected), shown(actual)))
    }

    fn in_record(expected: &Record, actual: &Record) -> Self {
        let in_headers = || {
            let (one, other) =
                expected.headers.iter().zip(&actual.headers).find(|(a, b)| a != b)?;
            Self::in_bytes("header key", Some(&one.0), Some(&other.0))
                .or_else(|| Self::in_bytes("header value", one.1.as_deref(), other.1.as_deref()))
        };
        let in_number =
            |field, one: i64, other: i64| (one != other).then(|| Self::new(field, one, other));
        let header_count = |record: &Record| record.headers.len() as i64;
        in_number("offset", expected.offset, actual.offset)
            .or_else(|| in_number("timestamp", expected.timestamp, actual.timestamp))
            .or_else(|| Self::in_bytes("key", expected.key.as_deref(), actual.key.as_deref()))
            .or_else(|| Self::in_bytes("value", expected.value.as_deref(), actual.value.as_deref()))
            .or_else(|| in_number("header count", header_count(expected), header_count(actual)))
            .or_else(in_headers)
            .unwrap_or_else(|| Self::new("control flag", expected.control, actual.control))
    }

    fn in_bytes(field: &'static str, one: Option<&[u8]>, other: Option<&[u8]>) -> Option<Self> {
        (one != other).then(|| {
            let mut difference = Self::new(field, Shown(one), Shown(other));
            if let (true, Some(one), Some(other)) =
                (difference.expected == difference.actual, one, other)
            {
                let at = one.iter().zip(other).take_while(|(a, b)| a == b).count();
                let from = |bytes: &[u8]| format!("{} from byte {at}", Shown(Some(&bytes[at..])));
                difference = Self::new(field, from(one), from(other));
            }
            difference
        })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.field)?;
        if let Some(index) = self.record {
            write!(f, " of record {index}")?;
        }
        write!(f, ": expected {}, got {}", self.expected, self.actual)
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::WellFormed => "well-formed",
            Self::Tolerated => "tolerated",
            Self::Malformed => "malformed",
        })
    }
}
