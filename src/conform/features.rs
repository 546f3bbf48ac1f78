//! What is special about a log. Whatever is still special once it is shrunk names its finding.

use std::cell::RefCell;

use super::role::{Defect, Features, Format, Traits};
use crate::cases::encode::open;
use crate::cases::model::{Log, Packing};
use crate::kafka::catalogue::{self, Entry, ErrorId, Quirk};
use crate::kafka::decode::{Batch, Decoder, Record};
use crate::kafka::verdict::Verdict;

pub const SEVERAL_BATCHES: &str = "several-batches";

/// The family of a wrong checksum.
pub const CRC_FAMILY: &str = "crc";

const NONZERO_OFFSET: &str = "nonzero-offset";

/// A feature's name, its test and its rule.
type Rule<Test> = (&'static str, Test, &'static str);
type OfBatch = fn(&Batch<'_>) -> bool;
type OfRecord = fn(&Record<'_>) -> bool;
type OfPacking = fn(&Packing) -> bool;

const OF_BATCH: &[Rule<OfBatch>] = &[
    (
        "append-time",
        |b| b.header.is_log_append_time(),
        "Under LogAppendTime, attribute bit 3, every record has its batch's or wrapper's timestamp.",
    ),
    (
        "transactional",
        |b| b.header.is_transactional(),
        "Attribute bit 4 marks a transaction's records.",
    ),
    (
        "control",
        |b| b.header.is_control(),
        "Control records, attribute bit 5, are flagged or hidden, and the position moves past them.",
    ),
    (
        "delete-horizon",
        |b| b.header.delete_horizon().is_some(),
        "With attribute bit 6 the base timestamp is a delete horizon, and deltas still count from it.",
    ),
    (
        "empty-batch",
        |b| b.records().len() == 0,
        "Compaction can leave a batch without records. Reading goes on after it.",
    ),
    (
        "compacted-tail",
        |b| {
            b.header.magic == 2
                && b.records().last().is_some_and(|r| r.offset < b.header.last_offset)
        },
        "The next offset comes from the batch's last offset delta, and not from its last record.",
    ),
    (
        "offset-gap",
        |b| b.records().zip(0..).any(|(r, nth)| r.offset.wrapping_sub(b.header.base_offset) != nth),
        "Compaction leaves gaps, so offsets are as stored and need not be consecutive.",
    ),
    (
        "wrapper-offset-zero",
        |b| b.header.magic == 1 && b.header.last_offset == 0 && b.records().any(|r| r.offset > 0),
        "A v1 wrapper's offset can be 0. The inner offsets then stand as they are.",
    ),
    (
        NONZERO_OFFSET,
        |b| b.header.base_offset > 0,
        "Inner offsets are absolute under magic 0. Under magic 1 the wrapper has the last absolute offset.",
    ),
    ("high-offset", |b| b.header.last_offset > i32::MAX.into(), "Offsets have 64 bits."),
    (
        "producer",
        |b| b.header.producer_id >= 0,
        "A producer id, epoch and sequence do not change the records.",
    ),
    ("several-records", |b| b.records().len() > 1, "A batch can hold more than one record."),
    ("many-records", |b| b.records().len() > 32, "A batch can hold any number of records."),
];

const OF_RECORD: &[Rule<OfRecord>] = &[
    (
        "null",
        |r| r.key.is_none() || r.value.is_none(),
        "A length of -1 is null, which differs from empty.",
    ),
    (
        "empty",
        |r| [r.key, r.value].contains(&Some(&[])),
        "A length of 0 is empty, which differs from null.",
    ),
    (
        "large",
        |r| contents(r).any(|bytes| bytes.len() > 32),
        "Keys, values and headers can have any length.",
    ),
    ("early-timestamp", |r| r.timestamp == 0, "A timestamp can be 0."),
    (
        "late-timestamp",
        |r| r.timestamp > i32::MAX.into(),
        "Timestamps and their deltas have 64 bits.",
    ),
    ("headers", |r| r.headers.len() > 0, "A record's headers are returned in the order stored."),
    ("many-headers", |r| r.headers.len() > 8, "A record can have any number of headers."),
    (
        "null-header-value",
        |r| r.headers.clone().any(|h| h.value.is_none()),
        "A header's value can be null.",
    ),
    (
        "empty-header-value",
        |r| r.headers.clone().any(|h| h.value == Some(&[])),
        "A header's value can be empty.",
    ),
    (
        "non-ascii-header-key",
        |r| r.headers.clone().any(|h| !h.key.is_ascii()),
        "A header's key is UTF-8.",
    ),
    (
        "repeated-header-key",
        has_repeated_key,
        "A header's key can repeat, and every one is returned.",
    ),
];

const OF_PACKING: &[Rule<OfPacking>] = &[
    ("stored-blocks", |p| p.stored, "A codec's blocks can be stored without compression."),
    ("small-blocks", |p| p.block.is_some(), "A record can span a codec's blocks."),
    (
        "two-streams",
        |p| p.split.is_some(),
        "gzip members and zstd frames that follow each other are joined.",
    ),
    ("many-streams", |p| p.splits_again, "Any number of members or frames can follow each other."),
    ("level", |p| p.level.is_some(), "A producer can set its codec's level."),
    (
        "window",
        |p| p.window.is_some(),
        "A zstd frame can declare a window of 1 KiB to 128 MiB, and an LZ4 frame blocks of up to 4 MiB.",
    ),
    ("empty-last-block", |p| p.flushed, "A writer that is flushed ends with an empty block."),
    (
        "gzip-header-fields",
        |p| p.gzip_header != Default::default(),
        "A gzip header can have a time, and an extra field, a name and a comment of any length.",
    ),
    ("content-size", |p| p.states_size, "A frame may state its content size."),
    ("checksum", |p| p.checksum || p.block_checksums, "A frame may have optional checksums."),
    (
        "foreign-framing",
        |p| p.foreign,
        "Other clients write raw snappy blocks, optional gzip header fields and larger LZ4 blocks.",
    ),
];

fn contents<'a>(record: &Record<'a>) -> impl Iterator<Item = &'a [u8]> {
    let headers = record.headers.clone().flat_map(|header| [Some(header.key), header.value]);
    [record.key, record.value].into_iter().chain(headers).flatten()
}

fn has_repeated_key(record: &Record<'_>) -> bool {
    let mut keys = std::collections::BTreeSet::new();
    !record.headers.clone().all(|header| keys.insert(header.key))
}

/// Calls `read` with this thread's decoder, whose buffers are worth keeping.
pub fn with_decoder<T>(read: impl FnOnce(&mut Decoder) -> T) -> T {
    thread_local!(static DECODER: RefCell<Decoder> = RefCell::new(Decoder::new()));
    DECODER.with_borrow_mut(read)
}

/// The traits of a log. With its model, they include those of the codecs' framing.
pub fn of_log(entry: Entry, log: &[u8], model: Option<&Log>) -> Traits {
    of_verdict(entry, log, &with_decoder(|decoder| Verdict::of(decoder, entry, log)), model)
}

/// The same, where Kafka's verdict is at hand.
pub fn of_verdict(entry: Entry, log: &[u8], kafka: &Verdict, model: Option<&Log>) -> Traits {
    let features = with_decoder(|decoder| of_batches(decoder, entry, log, kafka, model));
    let formats = model.map_or_else(|| formats(log), formats_of);
    Traits { grade: kafka.grade, formats, defect: kafka.defect().map(defect), features }
}

/// An error, or the codec's failure behind it.
fn defect(defect: catalogue::Defect) -> Defect {
    use ErrorId::*;
    let family = match defect.id {
        _ if defect.cause.is_some() => "codec",
        Lz4ChecksumCut | SnappyChunkSize | SnappyBlockSize | UnknownCodec | LegacyZstd => "codec",
        SizeBelowMinimum | BadMagic | SizeOverflow | FileSizeBelowMinimum | BatchTooSmall => {
            "frame"
        }
        CrcMismatch => CRC_FAMILY,
        BadWrapperMagic
        | LegacyLengthField
        | WrapperNullValue
        | LegacyDataOverrun
        | InnerSizeBelowMinimum
        | NoInnerRecords
        | WrapperOffsetTooSmall
        | NestedCompression => "legacy message",
        ControlKeyShort | ControlKeyVersion | MarkerType | MarkerVersion | MarkerNull
        | MarkerShort => "control record",
        _ => "v2 record",
    };
    match defect.cause {
        Some(cause) => Defect { name: cause.name(), meaning: cause.facts().meaning, family },
        None => Defect { name: defect.id.name(), meaning: defect.id.facts().meaning, family },
    }
}

/// Leaves out of a shrunk input's features what follows from the others.
pub fn drop_implied(features: &mut Features) {
    if features.contains_key(SEVERAL_BATCHES) {
        // A second batch cannot help starting above 0.
        features.remove(NONZERO_OFFSET);
    }
    if features.contains_key("control") {
        // Nor can a marker help ending a producer's transaction.
        features.retain(|name, _| !["producer", "transactional"].contains(name));
    }
}

/// The features that may point to a cause, leaving out those that only let it show.
pub fn topics(features: &Features) -> Vec<&'static str> {
    const INCIDENTAL: &[&str] =
        &[SEVERAL_BATCHES, NONZERO_OFFSET, "several-records", "mixed-magic", "headers", "producer"];
    let topic = |&name: &&'static str| match name {
        "empty-header-value" => Some("empty"),
        "compressed-empty-batch" | "timestamps-out-of-order" => None,
        _ => (!INCIDENTAL.contains(&name)).then_some(name),
    };
    features.keys().filter_map(topic).collect()
}

fn of_batches(
    decoder: &mut Decoder,
    entry: Entry,
    log: &[u8],
    kafka: &Verdict,
    model: Option<&Log>,
) -> Features {
    let mut features = Features::new();
    features.extend(kafka.quirks.iter().map(|quirk: Quirk| (quirk.name(), quirk.facts().meaning)));
    let mut note = |present: bool, name, rule| features.extend(present.then_some((name, rule)));
    let mut batches = decoder.batches(entry, log);
    let mut magics = Vec::new();
    while let Some(Ok(batch)) = batches.next_batch() {
        magics.push(batch.header.magic);
        for &(name, test, rule) in OF_BATCH {
            note(test(&batch), name, rule);
        }
        for &(name, test, rule) in OF_RECORD {
            note(batch.records().any(|record| test(&record)), name, rule);
        }
        let untimed =
            batch.header.magic > 0 && batch.records().any(|record| record.timestamp == -1);
        note(untimed, "no-timestamp", "A timestamp of -1 means that there is none.");
    }
    let cut = kafka.error.is_none() && batches.position() < log.len();
    note(cut, "cut", "A fetch can end inside a batch. That batch is dropped without an error.");
    let count = magics.len() + usize::from(cut || kafka.error.is_some());
    note(count > 1, SEVERAL_BATCHES, "A log can hold more than one batch.");
    let mixed = magics.iter().any(|&magic| magic != magics[0]);
    note(mixed, "mixed-magic", "Each batch has its own magic.");
    for batch in model.iter().flat_map(|log| &log.batches) {
        for &(name, test, rule) in OF_PACKING {
            note(test(&batch.packing), name, rule);
        }
    }
    features
}

/// Whether a feature belongs to a model's framing, and so cannot be told from bytes alone.
pub fn needs_model(name: &str) -> bool {
    OF_PACKING.iter().any(|rule| rule.0 == name)
}

/// The formats that the batches of `log` claim, as far as they can be told apart.
pub fn formats(log: &[u8]) -> Vec<Format> {
    let (batches, rest) = open::split(log);
    distinct(batches.into_iter().chain([rest]).filter_map(open::format_of))
}

/// The formats of a model, that of its faulted batch first.
pub fn formats_of(log: &Log) -> Vec<Format> {
    let faulted = log.batches.iter().filter(|batch| batch.fault.is_some());
    distinct(faulted.chain(&log.batches).map(|batch| (batch.magic, batch.packing.codec)))
}

/// Each of these formats once, in their order.
pub fn distinct(formats: impl Iterator<Item = Format>) -> Vec<Format> {
    let mut seen = Vec::new();
    for format in formats {
        if !seen.contains(&format) {
            seen.push(format);
        }
    }
    seen
}
