//! What decides a produce request besides its bytes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kafka::catalogue::Codec;
use crate::kafka::json;

/// Whose clock stamps the records of a topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TimestampType {
    /// The producer's.
    #[default]
    CreateTime,
    /// The broker's.
    LogAppendTime,
}

/// The settings of a topic and of a request. The defaults are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// Whether `cleanup.policy` includes `compact`.
    pub compacted: bool,
    /// `max.message.bytes`: the largest batch, as compressed.
    pub max_message_bytes: u32,
    /// `max.decompressed.message.bytes`: the largest record in a compressed batch.
    pub max_decompressed_bytes: u32,
    /// `segment.bytes`.
    pub segment_bytes: u32,
    /// `message.timestamp.type`.
    pub timestamp_type: TimestampType,
    /// `message.timestamp.before.max.ms`: how far a timestamp may lie behind the broker's clock.
    #[serde(with = "json::decimal")]
    pub before_max_ms: i64,
    /// `message.timestamp.after.max.ms`: how far a timestamp may lie ahead of the broker's clock.
    #[serde(with = "json::decimal")]
    pub after_max_ms: i64,
    /// `compression.type`. `None` is `producer`, which keeps the codec of each batch.
    pub codec: Option<Codec>,
    /// The version of the request. Kafka takes those in [`Settings::VERSIONS`].
    pub version: i16,
    /// Whether the request names a transactional id. If so, its coordinator is taken to have
    /// verified the transaction. This matters only to a transactional batch.
    pub names_transaction: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            compacted: false,
            max_message_bytes: (1 << 20) + 12,
            max_decompressed_bytes: i32::MAX as u32 - 8,
            segment_bytes: 1 << 30,
            timestamp_type: TimestampType::CreateTime,
            before_max_ms: i64::MAX,
            after_max_ms: 3_600_000,
            codec: None,
            version: *Self::VERSIONS.end(),
            names_transaction: true,
        }
    }
}

impl Settings {
    /// The versions of a produce request that Kafka takes.
    pub const VERSIONS: std::ops::RangeInclusive<i16> = 3..=13;

    /// The topic's settings that differ from the defaults, as Kafka spells them.
    pub fn topic_configs(&self) -> Vec<(&'static str, String)> {
        let defaults = Self::default().every_topic_config();
        self.every_topic_config().into_iter().filter(|config| !defaults.contains(config)).collect()
    }

    /// Each of the topic's settings, as Kafka spells it.
    pub fn every_topic_config(&self) -> [(&'static str, String); 8] {
        let codec = match self.codec {
            None => "producer",
            Some(Codec::None) => "uncompressed",
            Some(codec) => codec.name(),
        };
        [
            ("cleanup.policy", if self.compacted { "compact" } else { "delete" }.into()),
            ("max.message.bytes", self.max_message_bytes.to_string()),
            ("max.decompressed.message.bytes", self.max_decompressed_bytes.to_string()),
            ("segment.bytes", self.segment_bytes.to_string()),
            ("message.timestamp.type", format!("{:?}", self.timestamp_type)),
            ("message.timestamp.before.max.ms", self.before_max_ms.to_string()),
            ("message.timestamp.after.max.ms", self.after_max_ms.to_string()),
            ("compression.type", codec.into()),
        ]
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "produce v{}", self.version)?;
        if !self.names_transaction {
            f.write_str(" with no transactional id")?;
        }
        self.topic_configs().iter().try_for_each(|(name, value)| write!(f, ", {name}={value}"))
    }
}
