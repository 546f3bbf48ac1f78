//! What a consumer program is asked, and what it answers.

use serde::{Deserialize, Serialize};

use crate::conform::protocol::Refusal;
use crate::kafka::consume::Isolation;
use crate::kafka::json;
use crate::kafka::verdict::Record;

/// Partitions to read, each up to its record with the key [`END_KEY`](super::END_KEY).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// The broker, as `host:port`.
    pub bootstrap: String,
    /// The topic of all the partitions.
    pub topic: String,
    /// Which partitions, and from where.
    pub partitions: Vec<Start>,
    /// The isolation level to read with.
    pub isolation: Isolation,
}

/// Where to start in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The partition's number.
    pub partition: i32,
    /// The first offset that is wanted.
    #[serde(with = "json::decimal")]
    pub offset: i64,
}

/// A record that the client handed to the application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    /// The partition that the client says it came from.
    pub partition: i32,
    /// The record.
    #[serde(flatten)]
    pub record: Record,
}

/// What the client made of a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// In the order delivered, without the end records. Beside an error they are not graded.
    #[serde(default)]
    pub records: Vec<Delivered>,
    /// The client's first error.
    #[serde(default)]
    pub error: Option<Refusal>,
    /// A caught panic or the like.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crash: Option<String>,
}
