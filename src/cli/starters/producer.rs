//! A producer program for batchfuzz, on rskafka. Put your own client in `produce`.
//!
//! As `src/main.rs` of a new crate:
//!
//! ```sh
//! cargo add base64 rskafka serde_json tokio --features tokio/macros,tokio/rt
//! cargo build --release
//! batchfuzz conform -- target/release/producer
//! ```

use std::error::Error;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rskafka::client::partition::{Compression, UnknownTopicHandling};
use rskafka::{BackoffConfig, chrono::DateTime, client::ClientBuilder, record::Record};
use serde_json::{Value, json};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn record(asked: &Value) -> Result<Record, Box<dyn Error>> {
    let bytes = |value: &Value| value.as_str().map(|text| BASE64_STANDARD.decode(text)).transpose();
    let timestamp = DateTime::from_timestamp_millis(text(&asked["timestamp"]).parse()?);
    let mut record = Record {
        key: bytes(&asked["key"])?,
        value: bytes(&asked["value"])?,
        headers: Default::default(),
        timestamp: timestamp.ok_or("the timestamp is out of range")?,
    };
    for header in items(&asked["headers"]) {
        let key = String::from_utf8(BASE64_STANDARD.decode(text(&header[0]))?)?;
        let value = bytes(&header[1])?.ok_or("rskafka has no null header values")?;
        record.headers.insert(key, value);
    }
    Ok(record)
}

/// Returns once every record is acknowledged.
async fn produce(request: &Value) -> Result<(), Box<dyn Error>> {
    let compression = match text(&request["codec"]) {
        "gzip" => Compression::Gzip,
        "snappy" => Compression::Snappy,
        "lz4" => Compression::Lz4,
        "zstd" => Compression::Zstd,
        _ => Compression::NoCompression,
    };
    let records = items(&request["records"]).map(record).collect::<Result<_, _>>()?;
    // Shorter waits only make the run quicker.
    let wait = Duration::from_millis(2);
    let backoff = BackoffConfig { init_backoff: wait / 2, max_backoff: wait, ..Default::default() };
    let builder = ClientBuilder::new(vec![text(&request["bootstrap"]).into()]);
    let client = builder.backoff_config(backoff).build().await?;
    let (topic, partition) = (text(&request["topic"]), request["partition"].to_string().parse()?);
    let sink = client.partition_client(topic, partition, UnknownTopicHandling::Error).await?;
    sink.produce(records, compression).await?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let name = "rskafka 0.6.0";
    println!("{}", json!({"protocol": 1, "name": name, "role": "producer", "idempotent": false}));
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let error = produce(&request).await.err().map(|it| json!({"message": it.to_string()}));
        println!("{}", json!({"id": request["id"], "error": error}));
    }
    Ok(())
}
