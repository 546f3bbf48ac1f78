//! What the clients do to the broker: all that makes healthy files look odd.

use anyhow::Result;

use super::client::{Client, Writer};

const COMPACTED: &[(&str, &str)] = &[
    ("cleanup.policy", "compact"),
    ("min.cleanable.dirty.ratio", "0.01"),
    ("delete.retention.ms", "500"),
];

pub struct Topic {
    pub name: &'static str,
    codec: &'static str,
    has_transactions: bool,
    settings: &'static [(&'static str, &'static str)],
}

const fn plain(name: &'static str, codec: &'static str) -> Topic {
    Topic { name, codec, has_transactions: false, settings: &[] }
}

const fn transactional(name: &'static str, codec: &'static str) -> Topic {
    Topic { has_transactions: true, ..plain(name, codec) }
}

/// The topics that last to the end, and are then damaged.
pub const TOPICS: &[Topic] = &[
    plain("none", "none"),
    plain("gzip", "gzip"),
    plain("snappy", "snappy"),
    plain("lz4", "lz4"),
    plain("zstd", "zstd"),
    transactional("markers", "none"),
    transactional("aborts", "lz4"),
    Topic { settings: COMPACTED, ..plain("compacted", "zstd") },
    Topic { settings: COMPACTED, ..transactional("compacted-markers", "none") },
    Topic { settings: &[("preallocate", "true")], ..plain("preallocated", "none") },
    Topic { settings: &[("message.timestamp.type", "LogAppendTime")], ..plain("trimmed", "none") },
];

/// The topics that are only checked.
const OTHERS: &[Topic] = &[
    Topic { settings: &[("retention.bytes", "32768")], ..plain("expiring", "none") },
    Topic { settings: &[("compression.type", "gzip")], ..plain("recompressed", "snappy") },
];

impl Topic {
    pub fn writer(&self) -> Writer<'static> {
        Writer { topic: self.name, codec: self.codec, transactional_id: None }
    }

    /// Three batches. If the topic has transactions, two of them interleave around a plain batch,
    /// and every third one aborts. Gives the first offset.
    pub fn write(&self, client: &mut Client<'_>, round: usize) -> Result<i64> {
        let ids = ["a", "b"].map(|letter| format!("{}-{letter}", self.name));
        let [one, other] = ids.each_ref().map(|id| Writer {
            transactional_id: self.has_transactions.then_some(id),
            ..self.writer()
        });
        let first_offset = client.send(one)?;
        client.send(self.writer())?;
        client.send(other)?;
        if self.has_transactions {
            client.end(one, round % 3 != 1)?;
            client.end(other, round % 3 != 2)?;
        }
        Ok(first_offset)
    }
}

pub fn fill(client: &mut Client<'_>, rounds: usize) -> Result<()> {
    let lasting = || TOPICS.iter().chain(OTHERS);
    lasting().try_for_each(|topic| client.create(topic.name, topic.settings))?;
    client.create("empty", &[])?;
    for round in 0..rounds {
        for topic in lasting() {
            let first_offset = topic.write(client, round)?;
            if topic.name == "trimmed" && round % 5 == 4 {
                client.delete_records(topic.name, first_offset / 3)?;
            }
        }
        if round % 5 == 0 {
            // The same name comes back while the old directory still waits to be deleted.
            let passing = plain("passing", "none");
            client.create(passing.name, &[])?;
            passing.write(client, round)?;
            client.delete(passing.name)?;
        }
    }
    client.create("emptied", &[])?;
    plain("emptied", "none").write(client, 0)?;
    let (reading, _) = client.read("emptied")?;
    client.delete_records("emptied", reading.end)?;
    client.create("left-open", &[])?;
    client.send(Writer { topic: "left-open", codec: "none", transactional_id: Some("open") })?;
    Ok(())
}
