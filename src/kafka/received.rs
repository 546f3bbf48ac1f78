//! Records as a consumer receives them, and how two lists of them differ.
//!
//! The encoder predicts these and the decoder reports them, so this file imports neither.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::json;
use super::text::{Shown, counted};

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
