//! Kafka's own clients on a running broker, and a record of all that they wrote.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::kafka::broker::Broker;
use crate::kafka::judge::Judge;

/// Small segments, so that a few batches fill one, with several index entries in each.
const TOPIC_SETTINGS: [(&str, &str); 3] = [
    ("internal.segment.bytes", "16384"),
    ("index.interval.bytes", "2048"),
    ("file.delete.delay.ms", "3000"),
];
/// A compacted topic has this many keys.
const KEYS: usize = 400;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Record {
    pub offset: i64,
    key: String,
    value: Option<String>,
}

/// What a read_committed consumer got from the log start to the log end.
#[derive(Deserialize)]
pub struct Reading {
    pub start: i64,
    pub end: i64,
    records: Vec<Record>,
    error: Option<String>,
}

/// What a topic must serve.
#[derive(Default)]
pub struct Truth {
    is_compacted: bool,
    log_start: i64,
    committed: BTreeMap<i64, Record>,
    /// By transactional id.
    open: BTreeMap<String, Vec<Record>>,
    /// The offsets of the batches that damage put past saving.
    pub destroyed: BTreeSet<i64>,
}

pub type Topics = BTreeMap<String, Truth>;

/// One producer of one topic.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub topic: &'a str,
    pub codec: &'a str,
    pub transactional_id: Option<&'a str>,
}

/// Drop it before its broker stops, or it would go on calling that port.
pub struct Client<'a> {
    java: Judge,
    topics: &'a mut Topics,
    random: fastrand::Rng,
}

impl<'a> Client<'a> {
    pub fn start(broker: &Broker, topics: &'a mut Topics) -> Result<Self> {
        let address = format!("-Dbroker={}", broker.address());
        let java = Judge::start(&[&address, "-XX:TieredStopAtLevel=1"], "batchfuzz.LiveClient")?;
        let written = topics.values().map(|truth| truth.committed.len() as u64).sum();
        Ok(Self { java, topics, random: fastrand::Rng::with_seed(written) })
    }

    fn ask<A: DeserializeOwned>(&mut self, request: Value) -> Result<A> {
        Ok(self.java.ask_all(&[request])?.remove(0))
    }

    fn truth(&mut self, topic: &str) -> &mut Truth {
        self.topics.get_mut(topic).expect("a topic is made before it is used")
    }

    pub fn create(&mut self, topic: &str, settings: &[(&str, &str)]) -> Result<()> {
        let settings: BTreeMap<_, _> = TOPIC_SETTINGS.iter().chain(settings).copied().collect();
        let is_compacted = settings.get("cleanup.policy") == Some(&"compact");
        self.topics.insert(topic.into(), Truth { is_compacted, ..Truth::default() });
        self.ask(json!({"do": "create", "topic": topic, "settings": settings}))
    }

    pub fn delete(&mut self, topic: &str) -> Result<()> {
        self.topics.remove(topic);
        self.ask(json!({"do": "delete", "topic": topic}))
    }

    pub fn delete_records(&mut self, topic: &str, before: i64) -> Result<()> {
        self.truth(topic).log_start = before;
        self.ask(json!({"do": "delete-records", "topic": topic, "before": before}))
    }

    /// Writes one batch, and gives its first offset. A transaction begins if none is open.
    pub fn send(&mut self, writer: Writer<'_>) -> Result<i64> {
        let Writer { topic, codec, transactional_id } = writer;
        let random = &mut self.random;
        let records = Vec::from_iter((0..random.usize(4..16)).map(|_| {
            let value = String::from_iter((0..random.usize(..200)).map(|_| random.lowercase()));
            (format!("k{}", random.usize(..KEYS)), (random.usize(..20) > 0).then_some(value))
        }));
        let begins = transactional_id.is_some_and(|id| !self.truth(topic).open.contains_key(id));
        let offsets: Vec<i64> = self.ask(json!({
            "do": "send", "topic": topic, "codec": codec, "transactional_id": transactional_id,
            "begins": begins, "records": records,
        }))?;
        let written = offsets.iter().zip(records);
        let written = written.map(|(&offset, (key, value))| Record { offset, key, value });
        let truth = self.truth(topic);
        match transactional_id {
            Some(id) => truth.open.entry(id.into()).or_default().extend(written),
            None => truth.commit(written),
        }
        Ok(offsets[0])
    }

    pub fn end(&mut self, writer: Writer<'_>, commits: bool) -> Result<()> {
        let Writer { topic, codec, transactional_id } = writer;
        let truth = self.truth(topic);
        let records = transactional_id.and_then(|id| truth.open.remove(id));
        truth.commit(records.into_iter().flatten().filter(|_| commits));
        let action = if commits { "commit" } else { "abort" };
        self.ask(json!({
            "do": action, "topic": topic, "codec": codec, "transactional_id": transactional_id,
        }))
    }

    /// Reads the topic, and says in what way that is wrong.
    pub fn read(&mut self, topic: &str) -> Result<(Reading, Option<String>)> {
        let reading = self.ask(json!({"do": "read", "topic": topic}))?;
        let wrong = self.truth(topic).fault_in(&reading);
        Ok((reading, wrong))
    }
}

impl Reading {
    pub fn record_count(&self) -> usize {
        self.records.len()
    }
}

impl Truth {
    fn commit(&mut self, records: impl Iterator<Item = Record>) {
        self.committed.extend(records.map(|record| (record.offset, record)));
    }

    /// The records that neither the cleaner nor the damage may have taken.
    fn due(&self) -> impl Iterator<Item = &Record> {
        let latest = BTreeMap::from_iter(self.committed.values().map(|it| (&it.key, it.offset)));
        let outlives_cleaner =
            move |it: &Record| latest[&it.key] == it.offset && it.value.is_some();
        let live = self.committed.range(self.log_start..).map(|(_, record)| record);
        live.filter(move |record| !self.is_compacted || outlives_cleaner(record))
            .filter(|record| !self.destroyed.contains(&record.offset))
    }

    fn fault_in(&self, reading: &Reading) -> Option<String> {
        let served = &reading.records;
        if let Some(error) = &reading.error {
            return Some(format!("a consumer fails: {error}"));
        }
        if reading.start != self.log_start {
            return Some(format!("the log start is {}, not {}", reading.start, self.log_start));
        }
        if !served.is_sorted_by(|one, next| one.offset < next.offset) {
            return Some("the records are out of order".into());
        }
        if let Some(wrong) = served.iter().find(|it| self.committed.get(&it.offset) != Some(it)) {
            return Some(format!("{wrong:?} is served, but was not committed"));
        }
        let is_missed =
            |due: &&Record| served.binary_search_by_key(&due.offset, |it| it.offset).is_err();
        self.due().find(is_missed).map(|missed| format!("{missed:?} is not served"))
    }
}
