//! Times the broker's rules beside Kafka's `LogValidator`, on one core.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{KAFKA_WARM_UP, LOG_BYTES, SECONDS, Shape, on_cores, timing};
use crate::checkout::{self, geometric_mean, table};
use crate::kafka;

const HEADER: [&str; 6] = [
    "Produced (MB/s)",
    "Kafka's checks",
    "`LogValidator` alone",
    "batchfuzz",
    "x Kafka's checks",
    "x `LogValidator`",
];

#[derive(Deserialize)]
struct KafkaTiming {
    /// With the request's checks and the CRC, which Kafka does outside `LogValidator`.
    whole: f64,
    validator: f64,
    records: i64,
}

/// A table of the shapes that a broker takes, with its means.
pub fn report(shapes: &[&Shape]) -> Result<String> {
    let program = checkout::built(&["build", "--release", "--bench", "produce"], "produce")?;
    let v2 = shapes.iter().filter(|shape| shape.0 == 2);
    let (rows, ratios): (Vec<_>, Vec<_>) =
        v2.map(|shape| measure(shape, &program)).collect::<Result<_>>()?;
    if rows.is_empty() {
        return Ok("No v2 row is left to produce".into());
    }
    let [whole, validator] = [0, 1].map(|side| geometric_mean(ratios.iter().map(|it| it[side])));
    Ok(format!(
        "{}\n\nGeometric mean: {whole:.2}x Kafka's checks, and {validator:.2}x `LogValidator` \
         alone, which takes no CRC",
        table(&HEADER, rows),
    ))
}

/// The row, and how batchfuzz compares with all of Kafka's checks and with `LogValidator` alone.
fn measure(shape: &Shape, program: &Path) -> Result<(Vec<String>, [f64; 2])> {
    eprintln!("Producing {}", shape.name());
    let (log, java) = (shape.log(LOG_BYTES)?, kafka::java(&[], "batchfuzz.ProduceBench"));
    let kafka: KafkaTiming = serde_json::from_str(&checkout::output(
        on_cores("0", "java").args(java.get_args()).arg(&log).args([KAFKA_WARM_UP, SECONDS]),
    )?)?;
    let ours = timing(on_cores("0", program).arg(&log).arg(SECONDS))?;
    ensure!(
        ours.checksum == kafka.records.to_string(),
        "the two count other records in {}",
        checkout::shown(&log)
    );
    let speed = |seconds: f64| format!("{:.0}", LOG_BYTES as f64 / 1e6 / seconds);
    let ratios = [kafka.whole, kafka.validator].map(|seconds| seconds / ours.seconds);
    let mut row = vec![shape.name()];
    row.extend([kafka.whole, kafka.validator, ours.seconds].map(speed));
    row.extend(ratios.map(|ratio| format!("{ratio:.2}")));
    Ok((row, ratios))
}
