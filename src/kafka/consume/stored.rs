//! What a broker knows of a partition.
//!
//! The models fill these in and the rules read them, so this file imports neither.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kafka::json;

/// Which records of transactions a consumer asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// All of them.
    #[default]
    ReadUncommitted,
    /// Only those of committed transactions.
    ReadCommitted,
}

/// An entry of a fetch response's list of aborted transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AbortedTransaction {
    /// Whose transaction it was.
    #[serde(with = "json::decimal")]
    pub producer_id: i64,
    /// Where it began. That can be before the response does.
    #[serde(with = "json::decimal")]
    pub first_offset: i64,
}

/// A partition, and the offset at which a consumer starts in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Assignment {
    #[serde(with = "json::decimal")]
    pub offset: i64,
    #[serde(flatten)]
    pub log: PartitionLog,
    /// Only so many batches are there at first. The rest are written once a fetch finds nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written_at_first: Option<usize>,
}

/// A partition's batches and transactions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct PartitionLog {
    /// The log start offset, and the base offset of the first segment.
    #[serde(with = "json::decimal")]
    pub start_offset: i64,
    pub batches: Vec<StoredBatch>,
    /// In the order of their markers. One without records is not listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transactions: Vec<Transaction>,
}

/// One batch, or one plain legacy message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct StoredBatch {
    /// The offset that the broker finds it by, even if `data` is damaged.
    #[serde(with = "json::decimal")]
    pub last_offset: i64,
    #[serde(with = "json::bytes")]
    pub data: Vec<u8>,
    /// The base offset of the segment that it opens, if that is not the first segment.
    #[serde(default, with = "json::nullable_decimal", skip_serializing_if = "Option::is_none")]
    pub opens_segment: Option<i64>,
    /// A response that reaches the end of this batch stops so many bytes later, as if its size
    /// limit lay there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_after: Option<usize>,
}

/// A transaction that has records.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Transaction {
    #[serde(with = "json::decimal")]
    pub producer_id: i64,
    #[serde(with = "json::decimal")]
    pub first_offset: i64,
    /// The offset of its marker.
    #[serde(with = "json::decimal")]
    pub last_offset: i64,
    pub aborted: bool,
}

impl fmt::Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ReadUncommitted => "read_uncommitted",
            Self::ReadCommitted => "read_committed",
        })
    }
}
