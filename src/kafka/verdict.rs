//! What a decoder made of a log, in a form that outlives its buffers and can be compared.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kafka::catalogue::{Cause, Defect, Effect, Entry, ErrorId, Quirks};
use crate::kafka::decode::{self, Decoder, Head};
pub use crate::kafka::received::{Difference, Header, Record};

/// The records of every batch that decoded whole, the next offset, and the first error.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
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
    /// Why no broker would serve a consumer this log, though Kafka reads it.
    pub unserved: Option<Unserved>,
    /// Whether the error is only Kafka tripping over bytes that have a right reading.
    pub only_trips: bool,
}

/// What Kafka's consumer reads, but no broker serves it. The oddest sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Unserved {
    /// One v1 wrapper as an old producer sent it, before the broker gave it an offset.
    LoneUnassignedWrapper,
    /// A producer writes outside the transaction that it has open.
    WriteBesideTransaction,
    /// A wrapper at offset 0 among other batches, so that offsets may repeat.
    UnassignedWrapper,
    /// A control batch that is no transaction's marker: it has no producer, or another type.
    StrayControlBatch,
}

impl Unserved {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::LoneUnassignedWrapper | Self::UnassignedWrapper => "wrapper-offset-zero",
            Self::StrayControlBatch => "stray-control-batch",
            Self::WriteBesideTransaction => "write-beside-transaction",
        }
    }

    /// `open` holds the producers whose transactions are open.
    fn of(batch: &decode::Batch<'_>, log: &[u8], open: &mut BTreeSet<i64>) -> Option<Self> {
        let header = &batch.header;
        match (header.is_control(), header.is_transactional()) {
            (true, _) if batch.records().len() > 0 => drop(open.remove(&header.producer_id)),
            (false, true) => drop(open.insert(header.producer_id)),
            (false, false) if open.contains(&header.producer_id) => {
                return Some(Self::WriteBesideTransaction);
            }
            _ => {}
        }
        if header.magic == 1 && header.last_offset == 0 && batch.records().any(|r| r.offset > 0) {
            let is_alone = batch.bytes.len() == log.len();
            return Some(if is_alone {
                Self::LoneUnassignedWrapper
            } else {
                Self::UnassignedWrapper
            });
        }
        let is_marker = |record: decode::Record<'_>| {
            record.control().is_ok_and(|control| control.kind.ends_transaction())
        };
        let ends_transaction = || {
            header.producer_id >= 0 && header.is_transactional() && batch.records().all(is_marker)
        };
        (header.is_control() && !ends_transaction()).then_some(Self::StrayControlBatch)
    }
}

/// What an input asks of another decoder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    /// A broker can serve it. A decoder must return the same records.
    #[default]
    WellFormed,
    /// It is damaged or never served, but Kafka reads it or only trips. A decoder may refuse it.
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
        let (mut batches, mut open) = (decoder.batches(entry, log), BTreeSet::new());
        while let Some(batch) = batches.next_batch() {
            let Ok(batch) = batch.inspect_err(|&error| verdict.error = Some(error)) else { break };
            let (header, control) = (batch.header, batch.header.is_control());
            verdict.records.extend(batch.records().map(|record| Record::copy_of(record, control)));
            verdict.next_offset = Some(header.next_offset());
            verdict.next_offset_is_usable =
                header.magic != 1 || header.last_offset != 0 || batch.decompressed().is_none();
            verdict.unserved = verdict.unserved.max(Unserved::of(&batch, log, &mut open));
        }
        verdict.only_trips = verdict.error.is_some_and(|error| only_trips(&error, log));
        verdict.quirks = batches.quirks();
        // A broker always sends the first batch whole, and Kafka's consumer throws if it does not.
        let only_cut = !entry.reads_files() && verdict.next_offset.is_none() && !log.is_empty();
        verdict.grade = match verdict.error {
            Some(error) if !verdict.only_trips && !is_wrapper_crc(&error, log) => Grade::Malformed,
            None if verdict.quirks.is_empty() && verdict.unserved.is_none() && !only_cut => {
                Grade::WellFormed
            }
            _ => Grade::Tolerated,
        };
        verdict
    }

    /// The error without its position.
    pub fn defect(&self) -> Option<Defect> {
        self.error.map(|error| error.defect)
    }

    /// Whether something odd in the log leaves room for decoders to disagree on the records.
    pub fn is_open_to_reading(&self) -> bool {
        self.quirks.iter().any(|quirk| quirk.facts().effect != Effect::Harmless)
            || self.unserved >= Some(Unserved::UnassignedWrapper)
    }
}

/// Kafka's consumer checks the messages inside a legacy wrapper, and never the wrapper.
fn is_wrapper_crc(error: &decode::Error, log: &[u8]) -> bool {
    let head = Head(&log[error.batch_position..]);
    error.id() == ErrorId::CrcMismatch
        && matches!(error.position, decode::Position::Input(_))
        && head.is_wrapper()
        && head.magic() >= 0
}

/// Whether the error comes of a limit of Java or of Kafka's codec libraries, and not of damage.
fn only_trips(error: &decode::Error, log: &[u8]) -> bool {
    /// The exponent in a zstd frame's window descriptor that stands for 128 MiB.
    const MAX_ZSTD_WINDOW: u8 = 17 << 3;
    let head = Head(&log[error.batch_position..]);
    let payload = v2_payload(head.0);
    match (error.id(), error.defect.cause) {
        // The batch is cut short, and a reader without Java's 32-bit sums sees that.
        (ErrorId::SizeOverflow, _) => true,
        // So is the inner message, which Kafka tolerates at any size that fits an array.
        (ErrorId::RecordTooLarge, _) => !head.is_v2(),
        (_, Some(Cause::Lz4LinkedBlocks)) => true,
        (_, Some(Cause::ZstdInvalid)) => matches!(payload,
            Some([0x28, 0xb5, 0x2f, 0xfd, flags, window, ..])
                if flags & 0x2b == 0 && *window > MAX_ZSTD_WINDOW),
        // Kafka opens the codec even where there is nothing to decompress.
        (ErrorId::CodecOpenFailed, _) => payload == Some(&[]) && head.count() == 0,
        _ => false,
    }
}

/// What follows the header of the v2 batch that `bytes` start with.
pub(crate) fn v2_payload(bytes: &[u8]) -> Option<&[u8]> {
    let size = decode::frame::next_size(Entry::Fetch, bytes, bytes.len()).ok()??;
    bytes[..size].get(Head(bytes).least_size()..).filter(|_| Head(bytes).is_v2())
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
