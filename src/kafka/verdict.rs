//! What a decoder made of a log, in a form that outlives its buffers and can be compared.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kafka::catalogue::{Defect, Effect, Entry, ErrorId, Quirks};
use crate::kafka::decode::{self, Decoder};
pub use crate::kafka::received::{Difference, Header, Record};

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
    let head = decode::Head(&log[error.batch_position..]);
    error.id() == ErrorId::CrcMismatch
        && matches!(error.position, decode::Position::Input(_))
        && head.is_wrapper()
        && head.magic() >= 0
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
