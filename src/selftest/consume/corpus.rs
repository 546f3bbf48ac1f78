//! Fetch responses with what Kafka's consumer makes of them, as in `corpus/consume.jsonl`.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::kafka::consume::{AbortedTransaction, Consumed, Fetched, Isolation};
use crate::kafka::json;
use crate::kafka::received::Record;

/// One partition's part of a fetch response, and what was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Response {
    #[serde(with = "json::decimal")]
    pub offset: i64,
    pub isolation: Isolation,
    pub aborted: Vec<AbortedTransaction>,
    #[serde(with = "json::bytes")]
    pub data: Vec<u8>,
}

/// Bytes as the judges spell them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Base64(#[serde(with = "json::bytes")] pub Vec<u8>);

/// What the application gets, in few bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The offsets of the records.
    pub offsets: Vec<i64>,
    /// The [digest] of the records.
    pub digest: u32,
    /// The offset of the next fetch.
    pub position: i64,
    /// The exception's class and message.
    pub error: Option<String>,
}

/// One line of the corpus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Line {
    pub name: String,
    #[serde(flatten)]
    pub response: Response,
    pub outcome: Outcome,
}

impl Response {
    /// The response as the rules take it.
    pub fn fetched(&self) -> Fetched<'_> {
        Fetched::new(self.offset, self.isolation, &self.data, &self.aborted)
    }
}

impl From<&Fetched<'_>> for Response {
    fn from(fetched: &Fetched<'_>) -> Self {
        let Fetched { offset, isolation, records, aborted } = *fetched;
        Self { offset, isolation, aborted: aborted.into(), data: records.into() }
    }
}

impl From<&Consumed> for Outcome {
    fn from(consumed: &Consumed) -> Self {
        Self {
            offsets: consumed.records.iter().map(|record| record.offset).collect(),
            digest: digest(&consumed.records),
            position: consumed.position,
            error: consumed.error.map(|error| error.to_string()),
        }
    }
}

/// The CRC-32C of each record's timestamp, key, value, header count and headers. A number takes
/// 8 bytes, and bytes follow their length, which is -1 for null.
pub fn digest(records: &[Record]) -> u32 {
    let number = |crc, number: i64| crc32c::crc32c_append(crc, &number.to_be_bytes());
    let bytes = |crc, bytes: Option<&[u8]>| match bytes {
        Some(bytes) => crc32c::crc32c_append(number(crc, bytes.len() as i64), bytes),
        None => number(crc, -1),
    };
    records.iter().fold(0, |crc, record| {
        let crc = bytes(number(crc, record.timestamp), record.key.as_deref());
        let crc = number(bytes(crc, record.value.as_deref()), record.headers.len() as i64);
        let headers = record.headers.iter();
        headers.fold(crc, |crc, header| bytes(bytes(crc, Some(&header.0)), header.1.as_deref()))
    })
}

/// The lines of a corpus file.
pub fn read(file: &Path) -> io::Result<Vec<Line>> {
    let text = fs::read_to_string(file)?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
}
