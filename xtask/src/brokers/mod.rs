//! Starts real brokers on loopback, runs `batchfuzz conform --broker` on each, and remakes the
//! grades in docs/test-your-broker.md.

mod grades;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::checkout::{self, command};
use crate::clients::manifest::{self, Client};
use crate::kafka;

const KAFKA: &str = "kafka";

#[derive(clap::Args)]
pub struct Args {
    /// Such as kafka or kfake. With none, all run and the grades are remade
    names: Vec<String>,
    /// Bring each broker's known failures up to date
    #[arg(long)]
    update: bool,
    /// Run nothing, and remake the grades from each broker's last report
    #[arg(long, conflicts_with_all = ["names", "update"])]
    page: bool,
}

pub fn run(args: &Args) -> Result<bool> {
    let others = manifest::brokers()?;
    let all: Vec<_> = [KAFKA].into_iter().chain(others.iter().map(|one| &*one.name)).collect();
    for name in &args.names {
        ensure!(all.contains(&&**name), "{name:?} is none of {}", all.join(", "));
    }
    let is_wanted = |name: &str| args.names.is_empty() || args.names.iter().any(|it| it == name);
    let mut passed = true;
    for &name in all.iter().filter(|name| !args.page && is_wanted(name)) {
        let cli = checkout::built(&["build", "--workspace"], "batchfuzz")?;
        let test = |address: &str| conform(&cli, name, address, args.update);
        passed &= match others.iter().find(|one| one.name == name) {
            Some(program) => test(&Server::start(program)?.address)?,
            None => {
                kafka::build()?;
                test(&kafka::broker::Broker::start(&[])?.address().to_string())?
            }
        };
    }
    if args.names.is_empty() {
        grades::write(&all)?;
    }
    Ok(passed)
}

fn report_file(name: &str) -> PathBuf {
    checkout::path("target/brokers").join(name).join("report.json")
}

fn conform(cli: &Path, name: &str, address: &str, update: bool) -> Result<bool> {
    let out = checkout::directory(format!("target/brokers/{name}"))?;
    let known = format!("adapters/brokers/known-failures/{name}.txt");
    let mut conform = command([cli]);
    conform.args(["conform", "--broker", address, "--known-failures", &known]);
    conform.arg("--out").arg(out).arg("--json").arg(report_file(name));
    conform.args(update.then_some("--update-known-failures"));
    let started = Instant::now();
    let status = conform.status()?;
    ensure!(matches!(status.code(), Some(0 | 1)), "{name} could not be tested: {status}");
    println!("{name} took {:.0} s\n", started.elapsed().as_secs_f64());
    Ok(status.success())
}

/// A program that prints its loopback address, and serves until it is dropped.
struct Server {
    child: Child,
    address: String,
}

impl Server {
    fn start(program: &Client) -> Result<Self> {
        let child = program.installed()?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut server = Self { child, address: String::new() };
        let output = server.child.stdout.take().context("the server has no output")?;
        let line = BufReader::new(output).lines().next();
        server.address = line.with_context(|| format!("{} printed no address", program.id()))??;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
