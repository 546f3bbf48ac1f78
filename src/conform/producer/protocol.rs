//! What a producer program is asked, and what it answers.

use serde::{Deserialize, Serialize};

use crate::cases::model::Record;
use crate::conform::protocol::Refusal;
use crate::kafka::catalogue::Codec;

/// Records to send to one partition, in order.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// The broker, as `host:port`.
    pub bootstrap: String,
    /// The topic, which exists.
    pub topic: String,
    /// The partition's number.
    pub partition: i32,
    /// How to compress them.
    pub codec: Codec,
    /// Whether to send them as an idempotent producer.
    pub idempotent: bool,
    /// Never empty. Only their timestamps, keys, values and headers matter.
    #[serde(serialize_with = "records::serialize")]
    pub records: Vec<Record>,
}

/// What became of a request. The default says that all were acknowledged.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Reply {
    /// The client's first error.
    #[serde(default)]
    pub error: Option<Refusal>,
    /// A caught panic or the like.
    #[serde(default)]
    pub crash: Option<String>,
}

/// Spells the model's records as the protocol does.
pub mod records {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Record;
    use crate::kafka::json;
    use crate::kafka::verdict::{self, Header};

    #[derive(Serialize, Deserialize)]
    struct Spelled {
        #[serde(with = "json::decimal")]
        timestamp: i64,
        #[serde(with = "json::nullable_bytes")]
        key: Option<Vec<u8>>,
        #[serde(with = "json::nullable_bytes")]
        value: Option<Vec<u8>>,
        headers: Vec<Header>,
    }

    /// `record` as a consumer would get it, but for its offset.
    pub fn as_received(record: &Record) -> verdict::Record {
        let Record { timestamp, key, value, headers, .. } = record.clone();
        let headers = headers.into_iter().map(|(key, value)| Header(key.into(), value)).collect();
        verdict::Record { timestamp, key, value, headers, ..Default::default() }
    }

    pub fn serialize<S: Serializer>(records: &[Record], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(records.iter().map(as_received).map(|record| {
            let verdict::Record { timestamp, key, value, headers, .. } = record;
            Spelled { timestamp, key, value, headers }
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Record>, D::Error> {
        let header =
            |Header(key, value)| Ok((String::from_utf8(key).map_err(Error::custom)?, value));
        let record = |Spelled { timestamp, key, value, headers }| {
            let headers = headers.into_iter().map(header).collect::<Result<_, _>>()?;
            Ok(Record { timestamp, key, value, headers, ..Record::default() })
        };
        Vec::deserialize(from)?.into_iter().map(record).collect()
    }
}
