//! Times the broker's rules beside Kafka's `LogValidator`, on one core.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use batchfuzz::decode::frame;
use batchfuzz::produce::{self, Leader, Settings};
use batchfuzz::{Decoder, Entry};
use serde::Deserialize;

use crate::checkout::{self, geometric_mean, table};

const KAFKA_WARM_UP: &str = "2";
const SECONDS: f64 = 1.0;

#[derive(Deserialize)]
struct KafkaSeconds {
    /// With the request's checks and the CRC, which Kafka does outside `LogValidator`.
    whole: f64,
    validator: f64,
    records: i64,
}

/// A table and its means, for named v2 logs that each hold `log_bytes` when uncompressed.
pub fn bench(logs: &[(String, PathBuf)], log_bytes: usize) -> Result<String> {
    let (mut rows, mut ratios) = (Vec::new(), Vec::new());
    for (name, log) in logs {
        let java = crate::kafka::java(&[], "batchfuzz.ProduceBench");
        let mut pinned = checkout::command(["taskset", "-c", "0", "java"]);
        pinned.args(java.get_args()).arg(log).arg(KAFKA_WARM_UP).arg(SECONDS.to_string());
        let kafka: KafkaSeconds = serde_json::from_str(&checkout::output(&mut pinned)?)?;
        let (ours, records) = time_ours(log)?;
        ensure!(records == kafka.records, "the two disagree on {}", checkout::shown(log));
        let speed = |seconds: f64| format!("{:.0}", log_bytes as f64 / 1e6 / seconds);
        let ratio = [kafka.whole / ours, kafka.validator / ours];
        let mut row = vec![name.clone(), speed(kafka.whole), speed(kafka.validator), speed(ours)];
        row.extend(ratio.map(|ratio| format!("{ratio:.2}")));
        rows.push(row);
        ratios.push(ratio);
    }
    let header = [
        "Produced (MB/s)",
        "Kafka's checks",
        "`LogValidator` alone",
        "batchfuzz",
        "x Kafka's checks",
        "x `LogValidator`",
    ];
    let mean = |side: usize| geometric_mean(ratios.iter().map(|ratio| ratio[side]));
    Ok(format!(
        "{}\n\nGeometric mean: {:.2}x Kafka's checks, and {:.2}x `LogValidator` alone, which takes \
         no CRC",
        table(&header, rows),
        mean(0),
        mean(1)
    ))
}

/// The seconds of the best pass, and the records in it.
fn time_ours(log: &Path) -> Result<(f64, i64)> {
    let (mut log, mut requests) = (std::fs::read(log)?, Vec::new());
    let mut rest = &mut log[..];
    while let Some(size) = frame::next_size(Entry::Fetch, rest, rest.len())? {
        let batch;
        (batch, rest) = rest.split_at_mut(size);
        batch[..frame::SIZE_AT].fill(0);
        requests.push(&*batch);
    }
    let (mut decoder, now) = (Decoder::new(), produce::now());
    let (started, mut best, mut records) = (Instant::now(), f64::MAX, 0);
    while started.elapsed().as_secs_f64() < SECONDS {
        let (pass, mut leader) = (Instant::now(), Leader::new(Settings::default()));
        for request in &requests {
            black_box(leader.append(&mut decoder, black_box(request), now)?);
        }
        (best, records) = (best.min(pass.elapsed().as_secs_f64()), leader.end_offset);
    }
    Ok((best, records))
}
