//! The programs that the manifests under adapters/ list, and how each is installed and run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use batchfuzz::conform::Report;
use batchfuzz::conform::transport::child::Launch;
use serde::Deserialize;

use crate::checkout;

/// The folder of each role's manifest, under adapters/.
const FOLDERS: [&str; 3] = ["consumers", "producers", ""];
/// Well under what a client takes when it believes a declared size, so that this always shows.
const MAX_MEMORY_MIB: u64 = 600;

#[derive(Deserialize)]
struct Manifest {
    client: Vec<Client>,
}

#[derive(Deserialize)]
pub struct Client {
    pub name: String,
    dir: PathBuf,
    install: Vec<Vec<String>>,
    run: Vec<String>,
    /// More options for `batchfuzz conform`.
    #[serde(default)]
    options: Vec<String>,
    /// The ids of the cases that kill a broker.
    #[serde(default)]
    pub dies_of: Vec<String>,
    #[serde(default)]
    lint: Vec<Vec<String>>,
    #[serde(skip)]
    folder: &'static str,
}

/// Every role's programs.
pub fn all() -> Result<Vec<Client>> {
    listed_in(&FOLDERS)
}

/// The programs that `cargo xtask brokers` starts. They speak no protocol of ours.
pub fn brokers() -> Result<Vec<Client>> {
    listed_in(&["brokers"])
}

fn listed_in(folders: &[&'static str]) -> Result<Vec<Client>> {
    let mut clients = Vec::new();
    for &folder in folders {
        let path = checkout::path("adapters").join(folder).join("clients.toml");
        if path.exists() {
            let manifest: Manifest = toml::from_str(&fs::read_to_string(&path)?)
                .with_context(|| checkout::shown(&path))?;
            clients.extend(manifest.client.into_iter().map(|client| Client { folder, ..client }));
        }
    }
    Ok(clients)
}

impl Client {
    /// Such as `franz-go` for a decoder, and `consumers/franz-go`.
    pub fn id(&self) -> String {
        Path::new(self.folder).join(&self.name).display().to_string()
    }

    /// Whether `name` is its id, or the folder of its role.
    pub fn is_named(&self, name: &str) -> bool {
        let role = if self.folder.is_empty() { "decoders" } else { self.folder };
        self.id() == name || name.trim_end_matches('/') == role
    }

    /// Where its report and findings go.
    pub fn out(&self) -> PathBuf {
        checkout::path("target/clients").join(self.id())
    }

    fn home(&self) -> PathBuf {
        checkout::path("adapters").join(self.folder)
    }

    fn command(&self, words: &[String]) -> Command {
        let directory = self.home().join(&self.dir);
        let program = if words[0].contains('/') {
            directory.join(&words[0])
        } else {
            words[0].clone().into()
        };
        let mut command = Command::new(program);
        command.args(&words[1..]).current_dir(directory);
        command
    }

    fn run_each(&self, commands: &[Vec<String>]) -> Result<()> {
        commands.iter().try_for_each(|words| checkout::output(&mut self.command(words)).map(drop))
    }

    pub fn lint(&self) -> Result<()> {
        self.run_each(&self.lint)
    }

    /// How to start it behind the protocol, once it is installed.
    pub fn launch(&self) -> Launch {
        let (directory, max_memory) = (Some(self.home().join(&self.dir)), MAX_MEMORY_MIB << 20);
        Launch { directory, max_memory, ..Launch::new(&self.run) }
    }

    /// Installs it, and gives the command that starts it.
    pub fn installed(&self) -> Result<Command> {
        self.run_each(&self.install)?;
        Ok(self.command(&self.run))
    }

    /// Installs and tests it. True if the run passed.
    pub fn conform(&self, cli: &Path, update: bool) -> Result<bool> {
        self.run_each(&self.install)?;
        let out = checkout::directory(self.out())?;
        let known = self.home().join("known-failures").join(format!("{}.txt", self.name));
        let mut conform = self.command(&[cli.display().to_string(), "conform".into()]);
        if !self.options.iter().any(|option| option == "--max-memory") {
            conform.args(["--max-memory", &MAX_MEMORY_MIB.to_string()]);
        }
        conform
            .args(&self.options)
            .arg("--out")
            .arg(&out)
            .arg("--json")
            .arg(out.join("report.json"));
        if update || known.exists() {
            conform.arg("--known-failures").arg(known);
            conform.args(update.then_some("--update-known-failures"));
        }
        let status = conform.arg("--").args(&self.run).status()?;
        ensure!(matches!(status.code(), Some(0 | 1)), "{} could not be tested", self.id());
        Ok(status.success())
    }

    /// The report of its last run.
    pub fn report(&self) -> Result<Report> {
        let read = || anyhow::Ok(Report::from_json(&fs::read(self.out().join("report.json"))?)?);
        let report =
            read().with_context(|| format!("{} has no report; run it first", self.id()))?;
        ensure!(report.incomplete.is_none(), "the last run of {} was cut short", self.id());
        Ok(report)
    }
}
