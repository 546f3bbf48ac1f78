//! Has Apache Kafka's own code judge each layer.

pub mod broker;
pub mod consume;
mod decoder;
pub mod judge;
mod partition;
mod produce;
mod served;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use batchfuzz::selftest::parity::Kafka;

use crate::checkout;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Layer {
    Decode,
    Partition,
    Consume,
    Produce,
}

#[derive(clap::Args)]
pub struct Args {
    /// The layers to judge [default: all]
    #[arg(value_enum)]
    layers: Vec<Layer>,
    /// Judge only this saved partition, and show all that is said about it
    #[arg(long, value_name = "FILE", conflicts_with = "layers")]
    replay: Option<std::path::PathBuf>,
    #[command(flatten)]
    plan: Plan,
}

#[derive(clap::Args)]
pub struct Plan {
    /// How many generated cases follow each layer's corpus and named cases [default: about ten
    /// seconds' worth]
    #[arg(long, conflicts_with = "time")]
    pub cases: Option<u64>,
    /// Give each layer this long instead, such as 10m
    #[arg(long, value_parser = humantime::parse_duration)]
    pub time: Option<Duration>,
    /// Chooses the generated cases
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// If all agree, record Kafka's verdicts in corpus/ and remake the docs that quote them
    #[arg(long)]
    pub record: bool,
    /// Also put this many cases to a real broker on loopback, in the layers that can
    #[arg(long, value_name = "CASES", default_value_t = 0)]
    pub on_broker: u64,
}

impl Plan {
    /// Whether a layer that runs `by_default` cases has done enough.
    pub fn is_over(&self, started: Instant, done: u64, by_default: u64) -> bool {
        let enough = done >= self.cases.unwrap_or(by_default);
        self.time.map_or(enough, |time| started.elapsed() > time)
    }
}

pub fn run(args: &Args) -> Result<bool> {
    build()?;
    if let Some(file) = &args.replay {
        return partition::replay(file);
    }
    let all = <Layer as clap::ValueEnum>::value_variants();
    let mut agreed = true;
    for layer in if args.layers.is_empty() { all } else { &args.layers } {
        agreed &= match layer {
            Layer::Decode => served::run(&args.plan)? & decoder::run(&args.plan)?,
            Layer::Partition => partition::run(&args.plan)?,
            Layer::Consume => consume::run(&args.plan)?,
            Layer::Produce => produce::run(&args.plan)?,
        };
    }
    Ok(agreed)
}

pub fn has_java() -> bool {
    checkout::works(&["javac", "-version"]) && checkout::works(&["mvn", "--version"])
}

pub fn build() -> Result<()> {
    ensure!(
        has_java(),
        "Kafka's adapter needs a JDK 17 and Maven on PATH. Install them with \
         `apt-get install openjdk-17-jdk-headless maven` or `brew install openjdk@17 maven`"
    );
    if is_built()? {
        return Ok(());
    }
    checkout::output(&mut checkout::command([
        "mvn",
        "-q",
        "-B",
        "-f",
        "adapters/kafka/pom.xml",
        "package",
    ]))?;
    Ok(())
}

/// The decoder reads gzip as the older of Java's two readers does, and builds of Java 17 have either.
pub fn require_older_gzip_reader() -> Result<()> {
    ensure!(
        checkout::output(tool().arg("gzip-reader"))?.trim() == "older",
        "this Java looks for a further gzip member however few bytes follow the first, so it would \
         differ from batchfuzz on such payloads. Use one that does not, such as OpenJDK 17.0.15"
    );
    Ok(())
}

pub fn start() -> Result<Kafka> {
    Ok(Kafka::start(&checkout::path("adapters/kafka"))?)
}

/// The adapter's jar, for its commands other than the protocol.
pub fn tool() -> std::process::Command {
    checkout::command([
        "java",
        "@adapters/kafka/jvm.options",
        "-jar",
        "adapters/kafka/target/kafka-adapter.jar",
    ])
}

/// Runs a class of the adapter's jar, or of Kafka's.
pub fn java(options: &[&str], class: &str) -> std::process::Command {
    let mut java = checkout::command(["java", "@adapters/kafka/jvm.options"]);
    java.args(options).args(["-cp", JAR, class]);
    java
}

const JAR: &str = "adapters/kafka/target/kafka-adapter.jar";

/// Maven takes seconds to find that it has nothing to do.
fn is_built() -> Result<bool> {
    let Ok(jar) = checkout::path(JAR).metadata() else { return Ok(false) };
    for source in ["adapters/kafka/pom.xml", "adapters/kafka/src"] {
        for entry in walkdir::WalkDir::new(checkout::path(source)) {
            if entry?.metadata()?.modified()? > jar.modified()? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
