//! Times `check` and `repair` on whole partitions, and measures each command's memory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use batchfuzz::decode::{DEFAULT_LIMIT, frame};
use batchfuzz::model::{Batch, Record};
use batchfuzz::partition::{Directory, Partition, Step, Stop, Writer, WriterKind};
use batchfuzz::{Codec, Entry};
use tempfile::TempDir;

use super::{LOG_BYTES, SHAPES, Shape, hostile, on_cores};
use crate::checkout::{self, table};
use crate::kafka;

/// Places in [`SHAPES`]: uncompressed, lz4, zstd, and one record in a batch.
const TIMED_SHAPES: [usize; 4] = [0, 3, 4, 11];
const TIMED_SEGMENTS: usize = 4;
/// Kafka's default is 1 GiB.
const LARGE_SEGMENT_BYTES: usize = 1_000_000_000;
const LARGE_SEGMENTS: usize = 10;
const HOSTILE_BYTES: usize = 50_000_000;
const MANY_JOBS: &str = "--jobs=1000";
const MEMORY_HEADER: [&str; 5] = ["Most memory (MB)", "`check`", "`repair`", "`dump`", "`explain`"];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Time only check and repair on whole partitions, and measure their memory. This needs 22 GB
    /// of disk and GNU time
    #[arg(long)]
    pub partition: bool,
    /// An older batchfuzz to compare check with
    #[arg(long, value_name = "PROGRAM", requires = "partition")]
    older: Option<PathBuf>,
    /// The batchfuzz to measure [default: a release build of this checkout]
    #[arg(long, value_name = "PROGRAM", requires = "partition")]
    program: Option<PathBuf>,
    /// Make every input this many times smaller, for a quick try
    #[arg(long, value_name = "TIMES", default_value = "1", requires = "partition")]
    smaller: std::num::NonZeroUsize,
}

struct Bench {
    program: PathBuf,
    older: Option<PathBuf>,
    smaller: usize,
    scratch: TempDir,
}

/// What one run of a program took.
struct Usage {
    seconds: f64,
    cpu_seconds: f64,
    megabytes: f64,
}

pub fn run(args: &Args) -> Result<bool> {
    ensure!(checkout::works(&["time", "--version"]), "this needs GNU time, to measure memory");
    let found = |path: &PathBuf| path.canonicalize().with_context(|| path.display().to_string());
    let bench = Bench {
        older: args.older.as_ref().map(found).transpose()?,
        program: match &args.program {
            Some(program) => found(program)?,
            None => checkout::built(&["build", "--release"], "batchfuzz")?,
        },
        smaller: args.smaller.get(),
        scratch: tempfile::tempdir_in(checkout::directory("target/bench")?)?,
    };
    // The large partition comes last, as the disk stays busy with it.
    for part in [Bench::sound_logs, Bench::slow_bytes, Bench::large_batches, Bench::large_partition]
    {
        println!("{}\n", part(&bench)?);
    }
    Ok(true)
}

impl Bench {
    fn sound_logs(&self) -> Result<String> {
        let (mut checks, mut repairs) = (Vec::new(), Vec::new());
        let shapes = TIMED_SHAPES.map(|place| Some(&SHAPES[place]));
        for shape in shapes.into_iter().chain([None]) {
            let name = shape.map_or("Transactions of ten records".into(), Shape::name);
            eprintln!("{name}");
            let partition = match shape {
                Some(shape) => self.partition_of(shape, LOG_BYTES, TIMED_SEGMENTS)?,
                None => self.transactions()?,
            };
            checks.push([vec![name.clone()], self.time_check(&partition)?].concat());
            repairs.push([vec![name], self.time_repair(&partition)?].concat());
        }
        let of_checks =
            ["One core (ms)", "`check`", "Older", "x older", "Kafka's CPU", "x `check`"];
        let of_repairs = [
            "All cores (ms)",
            "`repair`",
            "`cp -r` and `check`",
            "x that",
            "With `sync`",
            "x that",
        ];
        Ok(format!("{}\n\n{}", table(&of_checks, checks), table(&of_repairs, repairs)))
    }

    fn time_check(&self, partition: &Path) -> Result<Vec<String>> {
        let check = |program| seconds(on_cores("0", program).arg("check").arg(partition));
        // They take turns, so that both meet the same noise.
        let (mut ours, mut older) = (f64::MAX, f64::NAN);
        for _ in 0..9 {
            ours = ours.min(check(&self.program)?);
            older = older.min(self.older.as_ref().map_or(Ok(f64::NAN), check)?);
        }
        let mut logs =
            Vec::from_iter(checkout::files(partition)?.iter().map(|it| checkout::shown(it)));
        logs.retain(|name| name.ends_with(".log"));
        let mut dump_log = kafka::java(&[], "org.apache.kafka.tools.DumpLogSegments");
        dump_log.args(["--deep-iteration", "--files", &logs.join(",")]);
        let kafka = self.usage(&dump_log, 0)?.cpu_seconds;
        Ok(vec![
            milliseconds(ours),
            milliseconds(older),
            figure(ours / older, 2),
            milliseconds(kafka),
            figure(kafka / ours, 0),
        ])
    }

    /// `repair` waits until its copy is on the disk, and `cp` does so only with `sync`.
    fn time_repair(&self, partition: &Path) -> Result<Vec<String>> {
        let [mut repair, mut unflushed, mut flushed] = [f64::MAX; 3];
        for _ in 0..3 {
            checkout::run(checkout::command(["sync", "--file-system"]).arg(partition))?;
            repair = repair.min(seconds(&mut self.command("repair", partition)?)?);
            let (check, copy) =
                (seconds(&mut self.command("check", partition)?)?, self.fresh("copy")?);
            let both = check + seconds(checkout::command(["cp", "-r"]).args([partition, &copy]))?;
            let sync = seconds(checkout::command(["sync"]).args(checkout::files(&copy)?))?;
            (unflushed, flushed) = (unflushed.min(both), flushed.min(both + sync));
        }
        let beside = |other: f64| [milliseconds(other), figure(repair / other, 2)];
        Ok([&[milliseconds(repair)][..], &beside(unflushed), &beside(flushed)].concat())
    }

    fn slow_bytes(&self) -> Result<String> {
        let mut rows = Vec::new();
        for (name, make) in hostile::SLOW {
            eprintln!("{name}");
            let size = HOSTILE_BYTES / self.smaller;
            let mut best = [f64::MAX; 2];
            let partitions =
                [self.bare("tenth", &make(size / 10), 1)?, self.bare("whole", &make(size), 1)?];
            for side in [0, 1, 0, 1, 0] {
                let check = self.command("check", &partitions[side])?;
                best[side] = best[side].min(self.usage(&check, 1)?.seconds);
            }
            let [_, others @ ..] = self.each_command(&partitions[1], 2)?;
            let speed = |seconds: f64| figure(size as f64 / 1e6 / seconds, 0);
            let mut row = vec![name.to_string(), speed(best[1]), figure(best[1] / best[0], 1)];
            row.extend(others.iter().map(|usage| speed(usage.seconds)));
            row.push(figure(others.iter().map(|usage| usage.megabytes).fold(0.0, f64::max), 0));
            rows.push(row);
        }
        let header =
            ["Bytes (MB/s)", "`check`", "x a tenth", "`repair`", "`dump`", "`explain`", "Most MB"];
        Ok(table(&header, rows))
    }

    fn large_batches(&self) -> Result<String> {
        let mut rows = Vec::new();
        for (name, make) in hostile::LARGE {
            eprintln!("{name}");
            let batch = make((DEFAULT_LIMIT - 4096) / self.smaller);
            let segments = if batch.len() < 1 << 20 { 8 } else { 2 };
            rows.push(self.memory_row(name, &self.bare("whole", &batch, segments)?)?);
        }
        Ok(table(&MEMORY_HEADER, rows))
    }

    fn large_partition(&self) -> Result<String> {
        let gigabytes = (LARGE_SEGMENTS * LARGE_SEGMENT_BYTES / self.smaller) as f64 / 1e9;
        let name = format!("A sound partition of {gigabytes} GB");
        eprintln!("{name}");
        let partition = self.partition_of(&SHAPES[0], LARGE_SEGMENT_BYTES, LARGE_SEGMENTS)?;
        Ok(table(&MEMORY_HEADER, [self.memory_row(&name, &partition)?]))
    }

    fn memory_row(&self, name: &str, sound: &Path) -> Result<Vec<String>> {
        let peaks = self.each_command(sound, 0)?.map(|usage| figure(usage.megabytes, 0));
        Ok([&[name.into()], &peaks[..]].concat())
    }

    fn each_command(&self, partition: &Path, worst_status: i32) -> Result<[Usage; 4]> {
        let run = |name| {
            let mut command = self.command(name, partition)?;
            command.args(matches!(name, "check" | "repair").then_some(MANY_JOBS));
            self.usage(&command, worst_status)
        };
        Ok([run("check")?, run("repair")?, run("dump")?, run("explain")?])
    }

    fn command(&self, name: &str, partition: &Path) -> Result<Command> {
        let mut command = checkout::command([self.program.as_os_str(), name.as_ref()]);
        match name {
            "explain" => command.arg(partition.join(segment_name(0, "log"))),
            "dump" => command.arg("--json").arg(partition),
            "repair" => command
                .arg(partition)
                .arg("--decide-all=abort")
                .arg("--out")
                .arg(self.fresh("copy")?),
            _ => command.arg(partition),
        };
        Ok(command)
    }

    fn usage(&self, command: &Command, worst_status: i32) -> Result<Usage> {
        let (report, started) = (self.scratch.path().join("usage"), Instant::now());
        let mut timed = checkout::command(["time", "--quiet", "--format=%U %S %M", "--output"]);
        timed.arg(&report).arg(command.get_program()).args(command.get_args());
        let status = timed.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        let seconds = started.elapsed().as_secs_f64();
        ensure!(status.code().is_some_and(|code| code <= worst_status), "{command:?}: {status}");
        let report = fs::read_to_string(report)?;
        let numbers = report.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        let [user, system, kibibytes] = numbers[..] else { anyhow::bail!("time gave {report}") };
        Ok(Usage { seconds, cpu_seconds: user + system, megabytes: kibibytes * 1024.0 / 1e6 })
    }

    /// A path in the scratch directory at which nothing lies any more.
    fn fresh(&self, name: &str) -> Result<PathBuf> {
        let path = self.scratch.path().join(name);
        if path.exists() {
            fs::remove_dir_all(&path)?;
        }
        Ok(path)
    }

    /// Segments without indexes. With more than one, `log` must be a batch of one record.
    fn bare(&self, name: &str, log: &[u8], segments: i64) -> Result<PathBuf> {
        let (partition, mut log) = (self.fresh(name)?, log.to_vec());
        fs::create_dir(&partition)?;
        for base in 0..segments {
            if base > 0 {
                raise_offsets(&mut log, 1)?;
            }
            fs::write(partition.join(segment_name(base, "log")), &log)?;
        }
        Ok(partition)
    }

    /// A log that Kafka wrote, repeated with rising offsets. `repair` makes its indexes, whose
    /// entries count from a segment's start.
    fn partition_of(&self, shape: &Shape, bytes: usize, segments: usize) -> Result<PathBuf> {
        let mut log = fs::read(shape.log(bytes / self.smaller)?)?;
        let (bare, partition) = (self.bare("whole", &log, 1)?, self.fresh("sound")?);
        let mut repair = checkout::command([self.program.as_os_str(), "repair".as_ref()]);
        let report = checkout::output(repair.arg(bare).arg("--json").arg("--out").arg(&partition))?;
        let report: serde_json::Value = serde_json::from_str(&report)?;
        let span: i64 = report["log_end"].as_str().context("repair gave no log end")?.parse()?;
        for base in (1..segments as i64).map(|nth| nth * span) {
            raise_offsets(&mut log, span)?;
            fs::write(partition.join(segment_name(base, "log")), &log)?;
            for ending in ["index", "timeindex"] {
                let [from, to] = [0, base].map(|base| partition.join(segment_name(base, ending)));
                fs::copy(from, to)?;
            }
        }
        Ok(partition)
    }

    /// Four producers in turn, of whose transactions every third aborts.
    fn transactions(&self) -> Result<PathBuf> {
        let count = LOG_BYTES / self.smaller / 1250;
        let steps = (0..count).flat_map(|nth| {
            let timestamp = 1_700_000_000_000 + nth as i64;
            let record = Record { timestamp, ..Record::new("key", [b'v'; 100]) };
            let write = Step::Write(Some(nth % 4), Batch::new(2, Codec::None, vec![record; 10]));
            let end = if nth % 3 == 2 { Step::Abort(nth % 4) } else { Step::Commit(nth % 4) };
            let rolls = (nth + 1) % count.div_ceil(TIMED_SEGMENTS) == 0;
            [write, end].into_iter().chain(rolls.then_some(Step::Roll))
        });
        let writers = [1, 2, 3, 4].map(|id| Writer::new(id, WriterKind::TransactionalV2));
        let log_directory = self.fresh("sound")?;
        let stored = Partition::of(writers, Vec::from_iter(steps)).build();
        stored.directory(Stop::Clean).write(&log_directory)?;
        Ok(log_directory.join(Directory::NAME))
    }
}

fn segment_name(base: i64, ending: &str) -> String {
    format!("{base:020}.{ending}")
}

fn raise_offsets(mut log: &mut [u8], by: i64) -> Result<()> {
    while let Some(size) = frame::next_size(Entry::Segment, log, log.len())? {
        let offset = log.first_chunk_mut().context("a batch starts with its offset")?;
        *offset = (i64::from_be_bytes(*offset) + by).to_be_bytes();
        log = &mut log[size..];
    }
    Ok(())
}

fn seconds(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    checkout::run(command.stdout(Stdio::null()))?;
    Ok(started.elapsed().as_secs_f64())
}

fn milliseconds(seconds: f64) -> String {
    figure(seconds * 1e3, 0)
}

/// Nothing, for what was not measured.
fn figure(value: f64, decimals: usize) -> String {
    if value.is_nan() { String::new() } else { format!("{value:.decimals$}") }
}
