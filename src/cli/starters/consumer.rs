//! A consumer program for batchfuzz, on rskafka. Put your own client in `consume`.
//!
//! As `src/main.rs` of a new crate:
//!
//! ```sh
//! cargo add base64 futures rskafka serde_json tokio --features tokio/macros,tokio/rt
//! cargo build --release
//! batchfuzz conform -- target/release/consumer
//! ```

use std::error::Error;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use rskafka::client::consumer::{StartOffset, StreamConsumerBuilder};
use rskafka::client::partition::UnknownTopicHandling;
use rskafka::record::RecordAndOffset;
use rskafka::{BackoffConfig, client::ClientBuilder};
use serde_json::{Value, json};

/// The records of each partition, up to the one whose key is batchfuzz-end.
async fn consume(request: &Value) -> Result<Vec<Value>, Box<dyn Error>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_string();
    let base64 = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
    // Shorter waits only make the run quicker.
    let wait = Duration::from_millis(2);
    let backoff = BackoffConfig { init_backoff: wait / 2, max_backoff: wait, ..Default::default() };
    let builder = ClientBuilder::new(vec![text(&request["bootstrap"])]);
    let client = builder.backoff_config(backoff).build().await?;
    let mut records = Vec::new();
    for assigned in request["partitions"].as_array().into_iter().flatten() {
        let (topic, partition) = (text(&request["topic"]), assigned["partition"].to_string());
        let partition = partition.parse()?;
        let source = client.partition_client(topic, partition, UnknownTopicHandling::Error).await?;
        let start = StartOffset::At(text(&assigned["offset"]).parse()?);
        let mut stream = StreamConsumerBuilder::new(source.into(), start).build();
        while let Some((RecordAndOffset { record, offset }, _)) = stream.try_next().await? {
            if record.key.as_deref() == Some(b"batchfuzz-end") {
                break;
            }
            let headers = record.headers.iter();
            let headers = headers.map(|(key, value)| [base64(key.as_bytes()), base64(value)]);
            records.push(json!({
                "partition": partition,
                "offset": offset.to_string(),
                "timestamp": record.timestamp.timestamp_millis().to_string(),
                "key": record.key.as_deref().map(base64),
                "value": record.value.as_deref().map(base64),
                "headers": headers.collect::<Vec<_>>(),
            }));
        }
    }
    Ok(records)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let greeting = json!({
        "protocol": 1,
        "name": "rskafka 0.6.0",
        "role": "consumer",
        "magics": [2],
        "read_committed": false,
    });
    println!("{greeting}");
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let reply = match consume(&request).await {
            Ok(records) => json!({"id": request["id"], "records": records}),
            Err(error) => json!({"id": request["id"], "error": {"message": error.to_string()}}),
        };
        println!("{reply}");
    }
    Ok(())
}
