//! Judges the model itself: Kafka's own log and cleaner play each partition, and must leave the
//! same files and answer fetches with the same bytes and aborted lists.

use std::collections::BTreeSet;

use anyhow::Result;
use batchfuzz::model::Packing;
use batchfuzz::partition::{
    DELETE_HORIZON, Directory, Files, Partition, Settings, Step, Stop, Stored,
};
use batchfuzz::produced::Records;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::kafka::judge::Judge;

const FETCHES: usize = 12;
const RUNNING: Stop =
    Stop::Crash { preallocated: false, unrecorded_batches: 0, unrecorded_segments: 0 };

#[derive(Serialize)]
struct Fetch {
    offset: i64,
    max_bytes: usize,
    committed: bool,
}

#[derive(Deserialize)]
struct Written {
    fetched: Vec<Fetched>,
    running: Directory,
    stopped: Directory,
}

#[derive(Deserialize)]
struct Fetched {
    bytes: Records,
    aborted: Vec<(i64, i64)>,
}

/// Whether Kafka agrees on the partition of that seed. If not, it prints a small one.
pub fn agrees(judge: &mut Judge, seed: u64) -> Result<bool> {
    let partition = draw(seed);
    if difference(judge, &partition)?.is_none() {
        return Ok(true);
    }
    let small = partition.shrink(|it| difference(judge, it).is_ok_and(|it| it.is_some()));
    println!("The model is wrong: {}\n{small}", difference(judge, &small)?.unwrap_or_default());
    Ok(false)
}

fn draw(seed: u64) -> Partition {
    let mut settings = Settings::default();
    (settings.max_steps, settings.max_value, settings.gaps) = (40, 200, false);
    if !seed.is_multiple_of(3) {
        settings.magics = vec![2];
    }
    let mut partition = Partition::from_seed(seed, &settings);
    if partition.steps.iter().any(|step| matches!(step, Step::Write(_, batch) if batch.magic < 2)) {
        // The model keeps legacy batches, as cleaners did before 4.0. This one converts them.
        partition.steps.retain(|step| !matches!(step, Step::Compact { .. }));
    }
    if partition.steps.iter().any(|step| matches!(step, Step::Compact { .. })) {
        // The cleaner compresses anew, and no two compressors give the same bytes.
        for step in &mut partition.steps {
            if let Step::Write(_, batch) = step {
                batch.packing = Packing::default();
            }
        }
    }
    partition
}

fn difference(judge: &mut Judge, partition: &Partition) -> Result<Option<String>> {
    let stored = partition.build();
    let fetches = fetches(&stored);
    let question = json!({
        "index_interval": partition.index_interval,
        "first_offset": partition.first_offset,
        "script": script(partition),
        "fetches": fetches,
    });
    let written: Written = judge.ask_all(&[question])?.remove(0);
    for (stop, kafkas) in [(RUNNING, &written.running), (Stop::Clean, &written.stopped)] {
        if let Some(difference) = differing_file(&stored.directory(stop).files, &kafkas.files) {
            return Ok(Some(format!("at {stop:?}, {difference}")));
        }
    }
    Ok(fetches.iter().zip(written.fetched).find_map(|(fetch, kafkas)| {
        let read = if fetch.committed { Stored::read_committed } else { Stored::read };
        let ours = read(&stored, fetch.offset, fetch.max_bytes).unwrap_or_default();
        let aborted = ours.aborted.iter().map(|entry| (entry.producer_id, entry.first_offset));
        let aborted: Vec<_> = aborted.collect();
        (ours.bytes != kafkas.bytes.0 || aborted != kafkas.aborted).then(|| {
            let (ours, kafkas) =
                ((ours.bytes.len(), aborted), (kafkas.bytes.0.len(), kafkas.aborted));
            format!("{} gives the size and aborted list {kafkas:?}, not {ours:?}", json!(fetch))
        })
    }))
}

fn differing_file(ours: &Files, kafkas: &Files) -> Option<String> {
    let mut names = ours.keys().chain(kafkas.keys());
    let name = names.find(|name| match (contents(ours, name), contents(kafkas, name)) {
        (Some(one), Some(other)) if name.ends_with(".snapshot") => {
            one != other && !is_reordered_snapshot(one, other)
        }
        (one, other) => one != other,
    })?;
    let shown = |files| contents(files, name).map(|bytes| bytes.escape_ascii().to_string());
    Some(format!("{name} holds {:?}, not {:?}", shown(kafkas), shown(ours)))
}

/// Kafka writes the producers in the order of a hash map.
fn is_reordered_snapshot(one: &[u8], other: &[u8]) -> bool {
    let [one, other] = [one, other].map(|file| &file[10..]);
    one != other && BTreeSet::from_iter(one.chunks(46)) == BTreeSet::from_iter(other.chunks(46))
}

/// Leaves out what depends on whether Kafka has yet touched a file with no entries.
fn contents<'a>(files: &'a Files, name: &str) -> Option<&'a [u8]> {
    let bytes = files.get(name)?;
    let is_unused_index = !bytes.is_empty() && bytes.iter().all(|&byte| byte == 0);
    (!is_unused_index).then(|| bytes.strip_prefix(b"0\n0\n").unwrap_or(bytes))
}

fn fetches(stored: &Stored) -> Vec<Fetch> {
    let mut random = fastrand::Rng::with_seed(stored.log_end as u64);
    let fetch = |_| Fetch {
        offset: random.i64(stored.log_start..=stored.log_end),
        max_bytes: 1 << random.usize(..14),
        committed: random.usize(..4) > 0,
    };
    (0..FETCHES).map(fetch).collect()
}

/// The steps as calls on a log. What a step appends is what it adds to the steps before it.
fn script(partition: &Partition) -> Vec<serde_json::Value> {
    let mut so_far = Partition { steps: Vec::new(), ..partition.clone() };
    let (mut script, mut log_end, mut epoch) = (Vec::new(), partition.first_offset, 0);
    for step in &partition.steps {
        so_far.steps.push(step.clone());
        let stored = so_far.build();
        for batch in stored.batches().filter(|batch| batch.base_offset >= log_end) {
            script.push(json!({"do": "append", "bytes": Records(batch.bytes.clone())}));
        }
        log_end = stored.log_end;
        script.push(match step {
            Step::Roll => json!({"do": "roll"}),
            Step::Restart => json!({"do": "restart"}),
            Step::NewLeader => {
                epoch += 1;
                json!({"do": "lead", "epoch": epoch})
            }
            Step::Compact { merge } => {
                json!({"do": "compact", "merge": merge, "now": DELETE_HORIZON})
            }
            Step::DeleteRecords(_) => json!({"do": "delete", "before": stored.log_start}),
            _ => continue,
        });
    }
    script
}
