//! Times the kafka-protocol crate on one file, for `cargo xtask bench`: `bench-peer FILE SECONDS`.

use std::time::Instant;

use bytes::Bytes;
use kafka_protocol::records::RecordBatchDecoder;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().collect();
    let (log, seconds): (_, f64) = (Bytes::from(std::fs::read(&args[1])?), args[2].parse()?);
    let weigh = |bytes: &Option<Bytes>| {
        bytes
            .as_ref()
            .map_or(-1, |bytes| bytes.len() as i64 + bytes.last().map_or(0, |&last| last.into()))
    };
    let (started, mut best, mut sum) = (Instant::now(), f64::MAX, 0_i64);
    while started.elapsed().as_secs_f64() < seconds {
        let (pass, mut rest) = (Instant::now(), log.clone());
        sum = 0;
        while !rest.is_empty() {
            for record in RecordBatchDecoder::decode(&mut rest)?.records {
                let headers: i64 = record.headers.values().map(|value| 1 + weigh(value)).sum();
                sum = sum.wrapping_add(
                    record.offset
                        + record.timestamp
                        + weigh(&record.key)
                        + weigh(&record.value)
                        + headers,
                );
            }
        }
        best = best.min(pass.elapsed().as_secs_f64());
    }
    println!(r#"{{"seconds":{best},"checksum":"{sum}"}}"#);
    Ok(())
}
