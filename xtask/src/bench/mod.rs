//! Times the decoder beside kafka-clients, the kafka-protocol crate and the floor, on one core.

mod hostile;
mod partition;
mod produce;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::checkout::{self, table};
use crate::kafka;

/// Uncompressed, and twice the size of a large L3 cache.
const LOG_BYTES: usize = 64_000_000;
const KAFKA_WARM_UP: &str = "2";
const SECONDS: &str = "1";

#[derive(clap::Args)]
pub struct Args {
    /// Use a second set of logs, which the decoder was not tuned on
    #[arg(long)]
    other_shapes: bool,
    /// Run only the rows whose name holds this, and skip the whole-process table
    #[arg(long)]
    filter: Option<String>,
    /// Time only the checks on produce, beside Kafka's LogValidator
    #[arg(long)]
    produce: bool,
    #[command(flatten)]
    partition: partition::Args,
}

/// Magic, codec, bytes in a value, bytes in a batch (0 for one record), headers in a record.
struct Shape(u8, &'static str, usize, usize, usize);

/// The first 11 make the geometric mean.
const SHAPES: &[Shape] = &[
    Shape(2, "none", 100, 16_384, 0),
    Shape(2, "gzip", 100, 16_384, 0),
    Shape(2, "snappy", 100, 16_384, 0),
    Shape(2, "lz4", 100, 16_384, 0),
    Shape(2, "zstd", 100, 16_384, 0),
    Shape(2, "none", 1024, 16_384, 0),
    Shape(2, "lz4", 1024, 16_384, 0),
    Shape(1, "none", 100, 16_384, 0),
    Shape(1, "gzip", 100, 16_384, 0),
    Shape(1, "snappy", 100, 16_384, 0),
    Shape(1, "lz4", 100, 16_384, 0),
    Shape(2, "none", 100, 0, 0),
    Shape(2, "none", 100, 16_384, 8),
];
const IN_THE_MEAN: usize = 11;

const OTHER_SHAPES: &[Shape] = &[
    Shape(2, "none", 40, 4096, 0),
    Shape(2, "none", 300, 200_000, 2),
    Shape(2, "none", 5000, 65_536, 0),
    Shape(2, "gzip", 250, 100_000, 1),
    Shape(2, "snappy", 60, 8192, 3),
    Shape(2, "lz4", 200, 500_000, 0),
    Shape(2, "lz4", 150, 0, 1),
    Shape(2, "zstd", 400, 2048, 0),
    Shape(2, "zstd", 80, 250_000, 2),
    Shape(0, "gzip", 200, 4096, 0),
    Shape(1, "snappy", 500, 65_536, 0),
];

impl Shape {
    fn name(&self) -> String {
        let Self(magic, codec, value, batch, headers) = self;
        let batch = if *batch == 0 { "one record".into() } else { format!("{} KB", batch / 1000) };
        let headers = if *headers == 0 { String::new() } else { format!(", {headers} headers") };
        format!("v{magic} {codec}, {value} B in {batch}{headers}")
    }

    /// Has Kafka write the log, unless it is there from an earlier run.
    fn log(&self, bytes: usize) -> Result<PathBuf> {
        let Self(magic, codec, value, batch, headers) = self;
        let words = format!("{magic} {codec} {value} {batch} {headers} {bytes} 1");
        let file = checkout::directory("target/bench")?.join(words.replace(' ', "-") + ".log");
        if !file.exists() {
            let unfinished = file.with_extension("part");
            checkout::run(
                kafka::tool().arg("bench-write").arg(&unfinished).args(words.split(' ')),
            )?;
            fs::rename(unfinished, &file)?;
        }
        Ok(file)
    }
}

#[derive(Deserialize)]
struct Timing {
    seconds: f64,
    checksum: String,
}

struct Programs {
    cli: PathBuf,
    decode: PathBuf,
    peer: PathBuf,
}

pub fn run(args: &Args) -> Result<bool> {
    ensure!(
        checkout::works(&["taskset", "-c", "0", "true"]),
        "this needs Linux's taskset, to keep to one core"
    );
    kafka::build()?;
    if args.partition.partition {
        return partition::run(&args.partition);
    }
    let shapes = if args.other_shapes { OTHER_SHAPES } else { SHAPES };
    let is_wanted =
        |shape: &&Shape| args.filter.as_ref().is_none_or(|filter| shape.name().contains(filter));
    let shapes: Vec<_> = shapes.iter().filter(is_wanted).collect();
    println!("{}\n", produce::report(&shapes)?);
    if args.produce {
        return Ok(true);
    }
    let programs = Programs {
        cli: checkout::built(&["build", "--release"], "batchfuzz")?,
        decode: checkout::built(&["build", "--release", "--bench", "decode"], "decode")?,
        peer: checkout::built(
            &["build", "--release", "--manifest-path", "xtask/peer/Cargo.toml"],
            "bench-peer",
        )?,
    };
    let (mut rows, mut ratios) = (Vec::new(), Vec::new());
    for shape in shapes {
        eprintln!("{}", shape.name());
        let (row, ratio) = measure(shape, &programs)?;
        rows.push(row);
        ratios.push(ratio);
    }
    let header = [
        "Log (MB/s)",
        "Kafka",
        "kafka-protocol",
        "Floor",
        "batchfuzz",
        "x Kafka",
        "Of floor",
        "`check`",
        "x Kafka",
    ];
    println!("{}\n", table(&header, rows));
    let mean = |side: usize| {
        checkout::geometric_mean(ratios.iter().take(IN_THE_MEAN).map(|ratio| ratio[side]))
    };
    println!(
        "Geometric mean of the first {}: library {:.2}x Kafka, `check` {:.2}x",
        ratios.len().min(IN_THE_MEAN),
        mean(0),
        mean(1)
    );
    if args.filter.is_none() && !args.other_shapes {
        println!("\n{}", whole_processes(&programs.cli)?);
    }
    Ok(true)
}

fn on_cores(cores: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = checkout::command(["taskset", "-c", cores]);
    command.arg(program);
    command
}

fn timing(command: &mut Command) -> Result<Timing> {
    serde_json::from_str(&checkout::output(command)?).with_context(|| format!("{command:?}"))
}

/// The row, and how the library and `check` compare with Kafka.
fn measure(shape: &Shape, programs: &Programs) -> Result<(Vec<String>, [f64; 2])> {
    let log = shape.log(LOG_BYTES)?;
    let java = kafka::tool();
    let kafka = timing(
        on_cores("0", "java")
            .args(java.get_args())
            .arg("bench-read")
            .arg(&log)
            .args([KAFKA_WARM_UP, SECONDS]),
    )?;
    let rust =
        |reader: &str| timing(on_cores("0", &programs.decode).arg(reader).arg(&log).arg(SECONDS));
    let (ours, floor) = (rust("batchfuzz")?, rust("floor")?);
    let peer = (shape.0 == 2)
        .then(|| timing(on_cores("0", &programs.peer).arg(&log).arg(SECONDS)))
        .transpose()?;
    for reader in [&ours].into_iter().chain(&peer) {
        ensure!(
            reader.checksum == kafka.checksum,
            "the readers disagree on {}",
            checkout::shown(&log)
        );
    }
    let check = best_time(on_cores("0", &programs.cli).arg("check").arg(&log))?;
    let speed = |seconds: f64| format!("{:.0}", LOG_BYTES as f64 / 1e6 / seconds);
    let ratios = [kafka.seconds / ours.seconds, kafka.seconds / check];
    let row = vec![
        shape.name(),
        speed(kafka.seconds),
        peer.map(|peer| speed(peer.seconds)).unwrap_or_default(),
        speed(floor.seconds),
        speed(ours.seconds),
        format!("{:.2}", ratios[0]),
        format!("{:.0}%", 100.0 * floor.seconds / ours.seconds),
        speed(check),
        format!("{:.2}", ratios[1]),
    ];
    Ok((row, ratios))
}

/// The best of at least three runs, in about a second.
fn best_time(command: &mut Command) -> Result<f64> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || started.elapsed().as_secs() < 1 {
        let run = Instant::now();
        checkout::run(command.stdout(Stdio::null()))?;
        times.push(run.elapsed().as_secs_f64());
    }
    Ok(times.into_iter().fold(f64::MAX, f64::min))
}

fn whole_processes(cli: &Path) -> Result<String> {
    let directory = tempfile::tempdir_in(checkout::path("target/bench"))?;
    for (index, shape) in SHAPES.iter().cycle().take(2 * SHAPES.len()).enumerate() {
        // Each log starts at offset 0, so each is a partition of its own.
        let partition = directory.path().join(format!("t-{index}"));
        fs::create_dir(&partition)?;
        fs::hard_link(shape.log(LOG_BYTES)?, partition.join(format!("{:020}.log", 0)))?;
    }
    let (small, large) = (SHAPES[0].log(1000)?, SHAPES[0].log(1_000_000_000)?);
    let runs = [
        ("check", "1 KB, v2 none", small.as_path(), "0"),
        ("check", "1 GB, v2 none", &large, "0"),
        ("dump --json", "1 KB, v2 none", &small, "0"),
        ("dump --json", "1 GB, v2 none", &large, "0"),
        ("check", "26 of the logs above", directory.path(), "0"),
        ("check", "26 of the logs above", directory.path(), "0,1"),
    ];
    let mut rows = Vec::new();
    for (command, input, path, cores) in runs {
        let seconds = best_time(on_cores(cores, cli).args(command.split(' ')).arg(path))?;
        let cores = cores.split(',').count().to_string();
        rows.push(vec![
            format!("`{command}`"),
            input.into(),
            cores,
            format!("{:.1}", seconds * 1e3),
        ]);
    }
    Ok(table(&["Command", "Input", "Cores", "Milliseconds"], rows))
}
