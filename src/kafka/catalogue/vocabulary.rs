//! Kafka's names for codecs and control records, and ours for its ways of reading.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Which of Kafka's code paths reads the bytes. The same bytes can fail differently in each.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Entry {
    /// A fetch response: `MemoryRecords`, with every CRC checked.
    #[default]
    Fetch,
    /// A file: `FileRecords`, which frames differently and never validates magic.
    Segment,
    /// Framed as a file, then forced through the legacy iterator with no CRC checked.
    Legacy,
    /// As `fetch`, and each control record is then parsed as a transaction marker.
    Markers,
}

impl Entry {
    /// Every entry.
    pub const ALL: &'static [Self] = &[Self::Fetch, Self::Segment, Self::Legacy, Self::Markers];

    /// The name in the adapter protocol.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fetch => "fetch",
            Self::Segment => "segment",
            Self::Legacy => "legacy",
            Self::Markers => "markers",
        }
    }

    /// Whether a sound batch of this magic decodes through this entry.
    pub fn reads(self, magic: i8) -> bool {
        self != Self::Legacy || magic < 2
    }

    /// Whether entries are framed as `FileRecords` frames them.
    pub fn reads_files(self) -> bool {
        matches!(self, Self::Segment | Self::Legacy)
    }
}

/// A compression codec. The discriminant is its id in the attribute bits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    /// Not compressed.
    #[default]
    None,
    /// RFC 1952.
    Gzip,
    /// Xerial framing, or one raw block.
    Snappy,
    /// One LZ4 frame.
    Lz4,
    /// Zstandard; magic 2 only.
    Zstd,
}

impl Codec {
    /// Every codec, in id order.
    pub const ALL: &'static [Self] = &[Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    /// The name in Kafka's `compression.type`.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }
}

/// The type of a control record, as in Kafka's `ControlRecordType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ControlKind {
    Abort,
    Commit,
    LeaderChange,
    SnapshotHeader,
    SnapshotFooter,
    KraftVersion,
    KraftVoters,
    Unknown,
}

impl ControlKind {
    /// The kind that a control record's key names.
    pub fn from_id(id: i16) -> Self {
        match id {
            0 => Self::Abort,
            1 => Self::Commit,
            2 => Self::LeaderChange,
            3 => Self::SnapshotHeader,
            4 => Self::SnapshotFooter,
            5 => Self::KraftVersion,
            6 => Self::KraftVoters,
            _ => Self::Unknown,
        }
    }

    /// Whether it is a transaction marker.
    pub fn ends_transaction(self) -> bool {
        matches!(self, Self::Abort | Self::Commit)
    }

    /// Kafka's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Abort => "ABORT",
            Self::Commit => "COMMIT",
            Self::LeaderChange => "LEADER_CHANGE",
            Self::SnapshotHeader => "SNAPSHOT_HEADER",
            Self::SnapshotFooter => "SNAPSHOT_FOOTER",
            Self::KraftVersion => "KRAFT_VERSION",
            Self::KraftVoters => "KRAFT_VOTERS",
            Self::Unknown => "UNKNOWN",
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
