//! Starts real brokers on loopback, runs `batchfuzz conform --broker` on each, and remakes the
//! grades in docs/test-your-broker.md.

mod grades;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use batchfuzz::conform::{Finding, Level, Report};

use crate::checkout::{self, command};
use crate::clients::manifest::{self, Client};
use crate::kafka;

const KAFKA: &str = "kafka";
const WHOLE: &str = "report";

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
        let cli = checkout::built(&["build", "--workspace", "--bin", "batchfuzz"], "batchfuzz")?;
        // An old report must not pass for that of a run which could not be made.
        fs::remove_dir_all(checkout::directory(out(name))?)?;
        checkout::directory(out(name))?;
        let run = Run { cli, name, update: args.update };
        passed &= match others.iter().find(|one| one.name == name) {
            Some(program) => run.on_program(program)?,
            None => {
                kafka::build()?;
                run.whole(&kafka::broker::Broker::start(&[])?.address().to_string(), &[])?
            }
        };
    }
    if args.names.is_empty() {
        grades::write(&others)?;
    }
    Ok(passed)
}

/// Where a broker's findings go, with the reports of its runs.
fn out(name: &str) -> PathBuf {
    checkout::path("target/brokers").join(name)
}

/// The report of the whole run, or of the run that a broker dies in.
fn report(name: &str, run: &str) -> Result<Report> {
    let file = out(name).join(format!("{run}.json"));
    let read = || anyhow::Ok(Report::from_json(&fs::read(&file)?)?);
    read().with_context(|| format!("{name} has no report; run it first"))
}

/// What killed a broker in its last run on `id`, if that did.
fn death(name: &str, id: &str) -> Result<Option<Finding>> {
    let is_it = |one: &Finding| one.level == Level::Crash && one.name.features().any(|it| it == id);
    Ok(report(name, id)?.findings.into_iter().find(is_it))
}

struct Run<'a> {
    cli: PathBuf,
    name: &'a str,
    update: bool,
}

impl Run<'_> {
    /// A death ends a run, so the whole run avoids each known one after showing that it stands.
    fn on_program(&self, program: &Client) -> Result<bool> {
        let mut passed = true;
        for (index, id) in program.dies_of.iter().enumerate() {
            let server = Server::start(program)?;
            self.conform(&server.address, id, &program.dies_of[..index]).output()?;
            let died = death(self.name, id)?.is_some();
            println!("{} {} of {id}", self.name, if died { "dies" } else { "NO LONGER dies" });
            passed &= died;
        }
        Ok(self.whole(&Server::start(program)?.address, &program.dies_of)? && passed)
    }

    fn whole(&self, address: &str, avoid: &[String]) -> Result<bool> {
        let (name, mut conform) = (self.name, self.conform(address, WHOLE, avoid));
        conform.args(["--known-failures", &format!("adapters/brokers/known-failures/{name}.txt")]);
        conform.args(self.update.then_some("--update-known-failures"));
        let started = Instant::now();
        let status = conform.status()?;
        ensure!(matches!(status.code(), Some(0 | 1)), "{name} could not be tested: {status}");
        println!("{name} took {:.0} s\n", started.elapsed().as_secs_f64());
        Ok(status.success())
    }

    fn conform(&self, address: &str, run: &str, avoid: &[String]) -> Command {
        let (out, mut conform) = (out(self.name), command([&self.cli]));
        // A broker that has just started is slow with its first answers.
        conform.args(["conform", "--timeout", "30s", "--broker", address]);
        conform.arg("--json").arg(out.join(format!("{run}.json"))).arg("--out").arg(out);
        conform.args(avoid.iter().flat_map(|id| ["--avoid", id]));
        conform
    }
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
