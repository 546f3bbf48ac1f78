//! Runs `check` on all that a real broker writes, and has that broker serve what `repair` wrote.

mod client;
mod damage;
mod sights;
mod workload;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::checkout;
use crate::kafka::{self, broker::Broker};
use client::{Client, Topics};
use sights::Sights;
use workload::TOPICS;

/// Fewer rounds would leave too few segments to damage.
const MIN_ROUNDS: u64 = 20;
/// Leaves the broker some of the machine.
const PAUSE_BETWEEN_CHECKS: Duration = Duration::from_millis(20);

/// Makes the broker do within a second what it otherwise does every few minutes.
const HURRIED: &[&str] = &[
    "auto.create.topics.enable=false",
    "log.initial.task.delay.ms=0",
    "log.cleaner.backoff.ms=200",
    "log.retention.check.interval.ms=500",
    "log.segment.delete.delay.ms=3000",
    "log.flush.offset.checkpoint.interval.ms=700",
    "log.flush.start.offset.checkpoint.interval.ms=900",
    "replica.high.watermark.checkpoint.interval.ms=300",
    "metadata.log.max.record.bytes.between.snapshots=4096",
];

#[derive(clap::Args)]
pub struct Args {
    /// How many times to write to each topic
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(MIN_ROUNDS..))]
    rounds: u64,
    /// The batchfuzz program to test [default: a new build of this checkout]
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
}

struct Run {
    cli: PathBuf,
    logs: PathBuf,
    sights: Sights,
    /// How often the log directory was checked, in each state of the broker.
    checks: BTreeMap<&'static str, usize>,
    failures: usize,
}

pub fn run(args: &Args) -> Result<bool> {
    kafka::build()?;
    let cli = match &args.program {
        Some(program) => std::path::absolute(program)?,
        None => checkout::built(&["build", "--workspace"], "batchfuzz")?,
    };
    let (started, mut broker, mut topics) =
        (Instant::now(), Broker::start(HURRIED)?, Topics::new());
    let (logs, sights) = (broker.log_directory(), Sights::default());
    let mut run = Run { cli, logs, sights, checks: BTreeMap::new(), failures: 0 };

    let mut client = Client::start(&broker, &mut topics)?;
    run.check_during("while it writes", || workload::fill(&mut client, args.rounds as usize))?;
    let log_ends = run.read_all(&mut client, "before any damage")?;
    drop(client);
    run.check_during("while it stops", || broker.stop())?;
    run.check("once it has stopped")?;
    for sight in run.sights.missing() {
        run.fail(format!("the broker's files never held {sight}"));
    }

    run.damage_and_repair(&mut topics)?;
    run.check("once it has stopped")?;
    run.check_during("while it starts", || broker.restart())?;
    let mut client = Client::start(&broker, &mut topics)?;
    run.read_all(&mut client, "after repair and a clean start")?;
    run.write_on(&mut client, &log_ends)?;
    let log_ends = run.read_all(&mut client, "after new writes")?;
    drop(client);

    broker.kill();
    run.check("once it was killed")?;
    // Without this checkpoint, recovery goes over every segment, and so over all that was repaired.
    fs::remove_file(run.logs.join("recovery-point-offset-checkpoint"))?;
    broker.restart()?;
    let mut client = Client::start(&broker, &mut topics)?;
    run.read_all(&mut client, "after a full recovery")?;
    run.write_on(&mut client, &log_ends)?;
    run.read_all(&mut client, "after more writes")?;
    drop(client);
    broker.stop()?;
    run.check("once it has stopped")?;

    let rows = run.checks.iter().map(|(state, count)| vec![state.to_string(), count.to_string()]);
    println!("\n{}\n", checkout::table(&["The broker's log directory", "Checks"], rows));
    println!("live: failures: {}, in {:.0?}", run.failures, started.elapsed());
    Ok(run.failures == 0)
}

impl Run {
    fn fail(&mut self, reason: String) {
        println!("FAILED: {reason}");
        self.failures += 1;
    }

    /// The exit status and the output of `batchfuzz check`.
    fn run_check(&self, path: &Path) -> Result<(Option<i32>, String)> {
        let output = checkout::command([&self.cli]).arg("check").arg(path).output()?;
        Ok((output.status.code(), String::from_utf8([output.stdout, output.stderr].concat())?))
    }

    /// The whole log directory is healthy, and `check` must say so.
    fn check(&mut self, state: &'static str) -> Result<()> {
        self.sights.look(&self.logs);
        *self.checks.entry(state).or_default() += 1;
        let (status, text) = self.run_check(&self.logs)?;
        if status != Some(0) {
            self.fail(format!("{state}, check gives a false alarm:\n{text}"));
        }
        Ok(())
    }

    fn check_during(
        &mut self,
        state: &'static str,
        work: impl FnOnce() -> Result<()> + Send,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                self.check(state)?;
                std::thread::sleep(PAUSE_BETWEEN_CHECKS);
            }
            worker.join().expect("the work does not panic")
        })
    }

    /// Gives each topic's log end.
    fn read_all(&mut self, client: &mut Client<'_>, when: &str) -> Result<Vec<i64>> {
        let (mut log_ends, mut records) = (Vec::new(), 0);
        for topic in TOPICS {
            let (reading, wrong) = client.read(topic.name)?;
            if let Some(wrong) = wrong {
                self.fail(format!("{when}, on {}, {wrong}", topic.name));
            }
            log_ends.push(reading.end);
            records += reading.record_count();
        }
        println!("A consumer got {records} records {when}.");
        Ok(log_ends)
    }

    /// New records must start at the old log end.
    fn write_on(&mut self, client: &mut Client<'_>, log_ends: &[i64]) -> Result<()> {
        for (topic, &log_end) in TOPICS.iter().zip(log_ends) {
            let offset = topic.write(client, 1)?;
            if offset != log_end {
                self.fail(format!("{} goes on at {offset}, not at {log_end}", topic.name));
            }
        }
        Ok(())
    }

    /// Takes the steps that `repair` prints, for each topic.
    fn damage_and_repair(&mut self, topics: &mut Topics) -> Result<()> {
        let (aside, mut rows) = (tempfile::tempdir()?, Vec::new());
        for topic in TOPICS.iter().map(|topic| topic.name) {
            let (partition, copy) =
                (self.logs.join(format!("{topic}-0")), aside.path().join(topic));
            let damage = damage::strike(topic, &partition)?;
            let (status, text) = self.run_check(&partition)?;
            if status != Some(1) {
                self.fail(format!("check misses {} in {topic}:\n{text}", damage.description));
            }
            let mut repair = checkout::command([&self.cli]);
            repair
                .args(["repair", "--json", "--mend-bits"])
                .arg(&partition)
                .arg("--out")
                .arg(&copy);
            let output = repair.output()?;
            let report: Value = serde_json::from_slice(&output.stdout)?;
            ensure!(report["written"] == true, "repair refuses {topic}: {report}");
            let lost = lost_offsets(&report);
            let is_listed = |offset| lost.iter().any(|range| range.contains(offset));
            if !damage.destroyed.iter().all(is_listed)
                || output.status.success() != damage.destroyed.is_empty()
            {
                self.fail(format!("{topic} lost {:?}, but repair says {report}", damage.destroyed));
            }
            fs::rename(&partition, aside.path().join(format!("{topic}.damaged")))?;
            fs::rename(&copy, &partition)?;
            rows.push(vec![
                topic.into(),
                damage.description.into(),
                damage.destroyed.len().to_string(),
            ]);
            topics.entry(topic.into()).or_default().destroyed = damage.destroyed;
        }
        println!("\n{}\n", checkout::table(&["Topic", "Damage", "Offsets past saving"], rows));
        Ok(())
    }
}

fn lost_offsets(report: &Value) -> Vec<std::ops::RangeInclusive<i64>> {
    let offset = |value: &Value| value.as_str()?.parse().ok();
    let losses = report["losses"].as_array().into_iter().flatten();
    losses
        .filter_map(|it| Some(offset(&it["first_offset"])?..=offset(&it["last_offset"])?))
        .collect()
}
