//! Compares what the loopback broker serves with `UnifiedLog.read` on the same segments.

use anyhow::{Context, Result};
use batchfuzz::consume::{Assignment, Isolation, StoredBatch};
use batchfuzz::fetches::Generator;
use batchfuzz::selftest::consume::corpus::Base64;
use serde::{Deserialize, Serialize};

use crate::kafka::Plan;
use crate::kafka::judge::Judge;

/// Loading a log takes as long as hundreds of responses do, so only a sample is loaded.
const SCENARIOS_FOR_EACH_SAMPLE: u64 = 200;
const MAX_SAMPLE: u64 = 1000;
/// How many batches of a partition the fetches start at.
const MAX_STARTS: usize = 40;

/// A `.log` file.
#[derive(Clone, Serialize)]
pub struct Segment {
    pub base_offset: i64,
    pub name: String,
    pub data: Base64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Fetch {
    pub offset: i64,
    pub size: usize,
    pub isolation: Isolation,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Read {
    pub records: Base64,
    /// Producer ids and first offsets.
    aborted: Vec<(i64, i64)>,
    last_stable: i64,
    high_watermark: i64,
}

/// Kafka's log, which loads segments as a broker does after a crash.
pub struct KafkasLog(Judge);

impl KafkasLog {
    pub fn start() -> Result<Self> {
        Judge::start(&[], "batchfuzz.ReadJudge").map(Self)
    }

    /// What each fetch gets, or Kafka's exception.
    pub fn read(
        &mut self,
        segments: &[Segment],
        fetches: &[Fetch],
    ) -> Result<Result<Vec<Read>, String>> {
        let question = serde_json::json!({ "segments": segments, "fetches": fetches });
        Ok(self.0.ask_all(&[question])?.remove(0))
    }
}

pub fn run(plan: &Plan, scenarios: u64) -> Result<bool> {
    let (mut log, generator) = (KafkasLog::start()?, Generator::default());
    let sample = scenarios.div_ceil(SCENARIOS_FOR_EACH_SAMPLE).min(MAX_SAMPLE);
    let (mut reads, mut with_aborted, mut disagreements) = (0, 0, 0);
    for number in 0..sample {
        let scenario = generator.valid_from_seed(plan.seed.rotate_left(40) ^ number);
        let script = scenario.build().context("a generated scenario does not build")?.script;
        let partition = &script.partitions[0];
        // The partition as the consumer first finds it, when transactions can still be open.
        let batches = &partition.log.batches[..partition.written(false).find(i64::MAX)];
        let (fetches, ours) = our_reads(partition, batches)?;
        reads += ours.len();
        with_aborted += ours.iter().filter(|read| !read.aborted.is_empty()).count();
        let difference = match log.read(&segments(partition.log.start_offset, batches), &fetches)? {
            Ok(kafka) => (0..ours.len()).find(|&at| kafka.get(at) != Some(&ours[at])).map(|at| {
                format!("{:?} gives {:?}, not {:?}", fetches[at], kafka.get(at), ours[at])
            }),
            Err(exception) => Some(format!("Kafka throws {exception}")),
        };
        if let Some(difference) = difference {
            disagreements += 1;
            println!("{difference:.2000}, in scenario {number}, the {scenario}");
        }
    }
    println!(
        "consume: {sample} partitions gave {reads} reads, {with_aborted} with aborted \
         transactions. UnifiedLog.read disagreed on {disagreements} partitions"
    );
    Ok(disagreements == 0)
}

/// The files that hold `batches`. A log without batches has one empty file.
pub fn segments(start_offset: i64, batches: &[StoredBatch]) -> Vec<Segment> {
    let segment = |batches: &[StoredBatch]| {
        let base = batches.first().and_then(|first| first.opens_segment).unwrap_or(start_offset);
        let data = batches.iter().flat_map(|batch| &batch.data).copied().collect();
        Segment { base_offset: base, name: format!("{base:020}.log"), data: Base64(data) }
    };
    let all = batches.chunk_by(|_, next| next.opens_segment.is_none());
    all.chain(batches.is_empty().then_some(batches)).map(segment).collect()
}

/// Reads from the start, and from the last offset of each batch and the one after it.
fn our_reads(partition: &Assignment, batches: &[StoredBatch]) -> Result<(Vec<Fetch>, Vec<Read>)> {
    let (log, mut fetches, mut reads) = (partition.written(false), Vec::new(), Vec::new());
    let around = |batch: &StoredBatch| [batch.last_offset, batch.last_offset + 1];
    for offset in batches.iter().take(MAX_STARTS).flat_map(around).chain([partition.offset]) {
        for isolation in [Isolation::ReadUncommitted, Isolation::ReadCommitted] {
            let size = log.size_to_cut(offset);
            let served = log.read(offset, isolation, size).ok().context("out of range")?;
            let aborted = served.aborted.iter().map(|one| (one.producer_id, one.first_offset));
            fetches.push(Fetch { offset, size, isolation });
            reads.push(Read {
                aborted: aborted.collect(),
                records: Base64(served.records),
                last_stable: log.last_stable_offset(),
                high_watermark: log.high_watermark(),
            });
        }
    }
    Ok((fetches, reads))
}
