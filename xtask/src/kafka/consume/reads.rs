//! Compares what the loopback broker serves with `UnifiedLog.read` on the same segments.

use anyhow::{Context, Result};
use batchfuzz::consume::{Assignment, Isolation, StoredBatch};
use batchfuzz::fetches::Generator;
use serde::{Deserialize, Serialize};

use crate::kafka::Plan;
use crate::kafka::judge::Judge;

/// Loading a log takes as long as hundreds of responses do, so only a sample is loaded.
const SCENARIOS_FOR_EACH_SAMPLE: u64 = 200;
const MAX_SAMPLE: u64 = 1000;

#[derive(Serialize)]
pub struct Base64(#[serde(with = "batchfuzz::protocol::bytes")] pub Vec<u8>);

#[derive(Serialize)]
struct Question {
    segments: Vec<(String, Base64)>,
    /// The offset, the size limit, and whether it is read_committed.
    reads: Vec<(i64, usize, bool)>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Read {
    #[serde(with = "batchfuzz::protocol::bytes")]
    records: Vec<u8>,
    aborted: Vec<(i64, i64)>,
    last_stable: i64,
    high_watermark: i64,
}

pub fn run(plan: &Plan, scenarios: u64) -> Result<bool> {
    let mut judge = Judge::start(&[], "batchfuzz.ReadJudge")?;
    let generator = Generator::default();
    let sample = scenarios.div_ceil(SCENARIOS_FOR_EACH_SAMPLE).min(MAX_SAMPLE);
    let (mut reads, mut with_aborted, mut disagreements) = (0, 0, 0);
    for number in 0..sample {
        let scenario = generator.valid_from_seed(plan.seed.rotate_left(40) ^ number);
        let script = scenario.build().context("a generated scenario does not build")?.script;
        let (question, ours) = question(&script.partitions[0])?;
        let kafka: Vec<Read> = judge.ask_all(&[&question])?.remove(0);
        reads += ours.len();
        with_aborted += kafka.iter().filter(|read| !read.aborted.is_empty()).count();
        if let Some(at) = (0..ours.len()).find(|&at| kafka.get(at) != Some(&ours[at])) {
            disagreements += 1;
            let (read, kafka, ours) = (question.reads[at], kafka.get(at), &ours[at]);
            println!("The read {read:?} gives {kafka:?}, not {ours:?}, in the {scenario}");
        }
    }
    println!(
        "consume: {sample} partitions gave {reads} reads, {with_aborted} with aborted \
         transactions. UnifiedLog.read disagreed on {disagreements} partitions"
    );
    Ok(disagreements == 0)
}

/// The `.log` files that hold `batches`, each with its name.
pub fn segments(start_offset: i64, batches: &[StoredBatch]) -> Vec<(String, Vec<u8>)> {
    let segment = |batches: &[StoredBatch]| {
        let base = batches.first().and_then(|first| first.opens_segment).unwrap_or(start_offset);
        (format!("{base:020}.log"), batches.iter().flat_map(|batch| batch.data.clone()).collect())
    };
    let all = batches.chunk_by(|_, next| next.opens_segment.is_none());
    all.chain(batches.is_empty().then_some(batches)).map(segment).collect()
}

/// Reads from the start and from each batch, in the partition as the consumer first finds it.
fn question(partition: &Assignment) -> Result<(Question, Vec<Read>)> {
    let log = partition.written(false);
    let batches = &partition.log.batches[..log.find(i64::MAX)];
    let files = segments(partition.log.start_offset, batches).into_iter();
    let segments = files.map(|(name, bytes)| (name, Base64(bytes))).collect();
    let (mut question, mut ours) = (Question { segments, reads: Vec::new() }, Vec::new());
    let around = |batch: &StoredBatch| [batch.last_offset, batch.last_offset + 1];
    for offset in batches.iter().take(40).flat_map(around).chain([partition.offset]) {
        for isolation in [Isolation::ReadUncommitted, Isolation::ReadCommitted] {
            let size = log.size_to_cut(offset);
            let served = log.read(offset, isolation, size).ok().context("out of range")?;
            question.reads.push((offset, size, isolation == Isolation::ReadCommitted));
            ours.push(Read {
                records: served.records,
                aborted: served.aborted.iter().map(|one| (one.producer_id, one.first_offset)).collect(),
                last_stable: log.last_stable_offset(),
                high_watermark: log.high_watermark(),
            });
        }
    }
    Ok((question, ours))
}
