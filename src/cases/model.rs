//! A plain description of a log that Kafka accepts.
//!
//! Offsets are stored as gaps, and a fault sits on its batch, so that any part can be deleted and
//! the rest still makes sense. Fields that a batch's magic lacks are ignored.

use std::fmt;

use crate::cases::fault::Fault;
use crate::kafka::catalogue::{Codec, ControlKind};
use crate::kafka::text::Shown;

/// Batches laid end to end, as in a fetch response or a segment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    /// Where the offsets start. It is lowered if they would not fit in 64 bits.
    pub first_offset: i64,
    /// The batches.
    pub batches: Vec<Batch>,
    /// Cuts one byte, and this many more, off the last batch. It wraps so that one byte remains.
    pub cut: Option<u32>,
}

/// A v2 batch, a legacy wrapper, or a run of plain legacy messages.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    /// 0, 1 or 2.
    pub magic: i8,
    /// The codec and its framing.
    pub packing: Packing,
    /// Offsets that compaction removed before the batch.
    pub gap: u32,
    /// Only an uncompressed v2 batch can be without.
    pub records: Vec<Record>,
    /// The broker's clock, for LogAppendTime.
    pub append_time: Option<i64>,
    /// A v1 wrapper at offset 0, as some producers send. Only the first batch of a log can be.
    pub unassigned: bool,
    /// Offsets that compaction removed from the end of a v2 batch.
    pub tail_gap: u32,
    /// The partition leader epoch of a v2 batch.
    pub leader_epoch: i32,
    /// The idempotent producer of a v2 batch.
    pub producer: Option<Producer>,
    /// Makes a v2 batch a control batch, and sets its records' keys and marker values.
    pub control: Option<ControlKind>,
    /// Stands in for the base timestamp of a v2 batch (KIP-534).
    pub delete_horizon: Option<i64>,
    /// The edit that damages this batch. [`Case::build`](crate::Case::build) applies it.
    pub fault: Option<Fault>,
}

/// The identity of an idempotent producer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
    pub sequence: i32,
    pub transactional: bool,
}

/// One record.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Offsets that compaction removed before it.
    pub gap: u32,
    /// From -1, which means none, to one under `i64::MAX`.
    pub timestamp: i64,
    /// `None` is null.
    pub key: Option<Vec<u8>>,
    /// `None` is a tombstone.
    pub value: Option<Vec<u8>>,
    /// Keys can repeat, and are not empty.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// Whether the batch's fault lands here. With none marked it lands on the last record.
    pub marked: bool,
}

/// How a payload is compressed. The defaults are what Kafka's Java producer writes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Packing {
    /// The codec.
    pub codec: Codec,
    /// Frames the bytes without compressing them, which is far quicker.
    pub stored: bool,
    /// The compression level: 1 to 9 in gzip, 1 to 17 in LZ4 and up to 22 in zstd, where it can be
    /// negative. Another number counts as the nearest of those.
    pub level: Option<i8>,
    /// A power of two, by its exponent: zstd's window, from 10 to 27, or the block size that an
    /// LZ4 frame declares, which is 16, 18, 20 or 22.
    pub window: Option<u8>,
    /// The most bytes in a block or chunk.
    pub block: Option<u32>,
    /// Starts a second gzip member or zstd frame after this many bytes.
    pub split: Option<u32>,
    /// Starts further ones after as many bytes again, up to 16 in all.
    pub splits_again: bool,
    /// Ends gzip or zstd data with an empty block, as a writer that is flushed and then closed does.
    pub flushed: bool,
    /// The optional fields of a gzip header.
    pub gzip_header: GzipHeader,
    /// Puts the content size in an LZ4 or zstd frame.
    pub states_size: bool,
    /// Adds the optional checksum: of the gzip header, or of LZ4 or zstd content.
    pub checksum: bool,
    /// Adds a checksum to each LZ4 block.
    pub block_checksums: bool,
    /// Writes as other clients do: gzip with a name, comment and extra field; snappy as one raw
    /// block; LZ4 with 4 MiB blocks and, even under magic 0, the standard header checksum; zstd
    /// with 8 bytes for its content size.
    pub foreign: bool,
}

/// The optional fields of a gzip header, each by its length.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct GzipHeader {
    pub extra: Option<u16>,
    pub name: Option<u16>,
    pub comment: Option<u16>,
    /// Fills in the text flag, the time, the level's hint and the operating system.
    pub stamped: bool,
}

impl Log {
    /// A log of these batches, from offset 0.
    pub fn of(batches: impl Into<Vec<Batch>>) -> Self {
        Self { batches: batches.into(), ..Self::default() }
    }

    /// The smallest log that has something in it.
    pub fn of_one_record() -> Self {
        Self::of([Batch::new(2, Codec::None, [Record::new("k", "v")])])
    }

    /// How many records the batches hold.
    pub fn record_count(&self) -> usize {
        self.batches.iter().map(|batch| batch.records.len()).sum()
    }
}

impl Batch {
    /// A batch with nothing special about it.
    pub fn new(magic: i8, codec: Codec, records: impl Into<Vec<Record>>) -> Self {
        Self {
            magic,
            packing: Packing { codec, ..Packing::default() },
            gap: 0,
            records: records.into(),
            append_time: None,
            unassigned: false,
            tail_gap: 0,
            leader_epoch: 0,
            producer: None,
            control: None,
            delete_horizon: None,
            fault: None,
        }
    }

    /// Turns the batch into a commit or abort marker, as a transaction coordinator writes it.
    pub fn make_marker(&mut self, kind: ControlKind) {
        let timestamp = self.records.first().map_or(0, |record| record.timestamp);
        self.records = vec![Record { timestamp, ..Record::default() }];
        self.producer.get_or_insert_default().transactional = true;
        (self.control, self.tail_gap) = (Some(kind), 0);
    }

    /// Whether Kafka has this magic, and this codec for it.
    pub fn exists(magic: i8, codec: Codec) -> bool {
        magic == 2 || (matches!(magic, 0 | 1) && codec != Codec::Zstd)
    }

    /// Whether a writer could make this batch.
    pub fn is_valid(&self) -> bool {
        let plain_v2 = self.magic == 2 && self.packing.codec == Codec::None;
        let needs_plain_v2 = self.records.is_empty() || self.control.is_some();
        Self::exists(self.magic, self.packing.codec) && (plain_v2 || !needs_plain_v2)
    }
}

impl Record {
    /// A record with a key and a value.
    pub fn new(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), value: Some(value.into()), ..Self::default() }
    }
}

/// Writes `, name value` for each field that differs from the one in `$plain`.
macro_rules! write_changed {
    ($f:ident, $value:expr, $plain:expr; $($field:ident),*) => {$(
        if $value.$field != $plain.$field {
            write!($f, ", {} {:?}", stringify!($field), $value.$field)?;
        }
    )*};
}

/// How many records or headers a description lists.
const MAX_LISTED: usize = 8;

fn write_unlisted(f: &mut fmt::Formatter<'_>, separator: &str, count: usize) -> fmt::Result {
    if count > MAX_LISTED {
        write!(f, "{separator}and {} more", count - MAX_LISTED)
    } else {
        Ok(())
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "log from offset {}", self.first_offset)?;
        write_changed!(f, self, Log::default(); cut);
        self.batches.iter().try_for_each(|batch| write!(f, "\n  {batch}"))
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = Batch::new(self.magic, self.packing.codec, []);
        write!(f, "v{} {} batch", self.magic, self.packing.codec)?;
        write_changed!(f, self.packing, plain.packing;
            stored, level, window, block, split, splits_again, flushed, gzip_header, states_size,
            checksum, block_checksums, foreign);
        write_changed!(f, self, plain;
            gap, append_time, unassigned, tail_gap, leader_epoch, producer, control, delete_horizon);
        if let Some(fault) = &self.fault {
            write!(f, ", with the fault {fault:?}")?;
        }
        self.records.iter().take(MAX_LISTED).try_for_each(|record| write!(f, "\n    {record}"))?;
        write_unlisted(f, "\n    ", self.records.len())
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, value) = (Shown(self.key.as_deref()), Shown(self.value.as_deref()));
        write!(f, "record, key {key}, value {value}")?;
        write_changed!(f, self, Record::default(); gap, timestamp, marked);
        for (key, value) in self.headers.iter().take(MAX_LISTED) {
            write!(f, ", header {}={}", Shown(Some(key.as_bytes())), Shown(value.as_deref()))?;
        }
        write_unlisted(f, ", ", self.headers.len())
    }
}
