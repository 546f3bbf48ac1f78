//! Compares the partition layer with Kafka.

mod written;

use super::judge::Judge;

pub fn run(plan: &super::Plan) -> anyhow::Result<bool> {
    let mut judge = Judge::start(&["-XX:TieredStopAtLevel=1"], "batchfuzz.LogJudge")?;
    written::agree(&mut judge, plan.seed..plan.seed + plan.cases.unwrap_or(100))
}
