//! Installs the client adapters, runs `batchfuzz conform` on each, and remakes docs/clients.md.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use batchfuzz::conform::{Finding, Report, Tally};
use batchfuzz::selftest::parity;
use batchfuzz::{Decoder, Verdict};
use serde::Deserialize;

use crate::checkout::{self, table};
use crate::kafka;

/// A larger input is described, and left to `conform` to make again.
const MAX_PRINTED: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Names from adapters/clients.toml. With none, all run and docs/clients.md is remade
    names: Vec<String>,
    /// Check the adapters' formatting, lints and types instead
    #[arg(long)]
    lint: bool,
    /// Bring each adapter's known failures up to date
    #[arg(long)]
    update: bool,
}

#[derive(Deserialize)]
struct Manifest {
    client: Vec<Client>,
}

#[derive(Deserialize)]
struct Client {
    name: String,
    dir: PathBuf,
    install: Vec<Vec<String>>,
    run: Vec<String>,
    #[serde(default)]
    lint: Vec<Vec<String>>,
}

impl Client {
    fn command(&self, words: &[String]) -> Command {
        let directory = checkout::path("adapters").join(&self.dir);
        let program = if words[0].contains('/') {
            directory.join(&words[0])
        } else {
            words[0].clone().into()
        };
        let mut command = Command::new(program);
        command.args(&words[1..]).current_dir(directory);
        command
    }

    /// The report, and whether the run passed.
    fn conform(&self, cli: &Path, update: bool) -> Result<(Report, bool)> {
        self.install
            .iter()
            .try_for_each(|words| checkout::output(&mut self.command(words)).map(drop))?;
        let out = checkout::directory(Path::new("target/clients").join(&self.name))?;
        let known = checkout::path("adapters/known-failures").join(format!("{}.txt", self.name));
        let mut conform = self.command(&[cli.display().to_string(), "conform".into()]);
        // Well under what a decoder takes when it believes a declared size, so that it shows every time.
        conform
            .args(["--max-memory", "600"])
            .arg("--out")
            .arg(&out)
            .arg("--json")
            .arg(out.join("report.json"));
        if update || known.exists() {
            conform
                .arg("--known-failures")
                .arg(known)
                .args(update.then_some("--update-known-failures"));
        }
        let status = conform.arg("--").args(&self.run).status()?;
        ensure!(matches!(status.code(), Some(0 | 1)), "{} could not be tested", self.name);
        Ok((serde_json::from_slice(&fs::read(out.join("report.json"))?)?, status.success()))
    }
}

pub fn run(args: &Args) -> Result<bool> {
    let Manifest { client: mut clients } =
        toml::from_str(&fs::read_to_string(checkout::path("adapters/clients.toml"))?)?;
    for name in &args.names {
        clients
            .iter()
            .find(|client| client.name == *name)
            .with_context(|| format!("adapters/clients.toml has no {name:?}"))?;
    }
    clients.retain(|client| args.names.is_empty() || args.names.contains(&client.name));
    if args.lint {
        for client in &clients {
            eprintln!("Linting {}", client.name);
            client
                .lint
                .iter()
                .try_for_each(|words| checkout::output(&mut client.command(words)).map(drop))?;
        }
        return Ok(true);
    }
    let cli = checkout::built(&["build"], "batchfuzz")?;
    let runs = clients
        .iter()
        .map(|client| client.conform(&cli, args.update))
        .collect::<Result<Vec<_>>>()?;
    if args.names.is_empty() {
        let reports: Vec<_> =
            clients.iter().zip(&runs).map(|(client, run)| (client.name.as_str(), &run.0)).collect();
        confirm_with_kafka(&reports)?;
        fs::write(checkout::path("docs/clients.md"), page(&reports)?)?;
        let files =
            clients.iter().map(|client| format!("target/clients/{}/report.json", client.name));
        checkout::run(
            checkout::command([&cli])
                .args(["report", "--html", "target/clients/report.html"])
                .args(files),
        )?;
        println!("Wrote docs/clients.md and target/clients/report.html");
    }
    Ok(runs.iter().all(|run| run.1))
}

/// Each finding was graded by our decoder. This asks Kafka about the very input.
fn confirm_with_kafka(reports: &[(&str, &Report)]) -> Result<()> {
    let (mut kafka, mut decoder) = (kafka::start()?, Decoder::new());
    for finding in reports.iter().flat_map(|report| &report.1.findings) {
        let reply = kafka.ask_all(&[(finding.entry, &finding.data)])?.remove(0);
        let ours = Verdict::of(&mut decoder, finding.entry, &finding.data);
        parity::compare(&ours, &reply).map_err(|difference| {
            anyhow::anyhow!("Kafka does not confirm {}: {difference}", finding.name)
        })?;
    }
    Ok(())
}

fn page(reports: &[(&str, &Report)]) -> Result<String> {
    let rows = reports.iter().map(|&(name, report)| {
        let Tally { passed, failed, skipped } = report.total;
        let magics: Vec<_> = report.decoder.magics.iter().map(i8::to_string).collect();
        let on_valid = report.findings.iter().filter(|finding| is_on_valid_input(finding)).count();
        let counts =
            [passed, failed, skipped, on_valid as u64, (report.findings.len() - on_valid) as u64];
        let about = [
            format!("[{}](#{name})", report.decoder.name),
            magics.join(", "),
            if report.decoder.checks_crc { "yes" } else { "no" }.into(),
        ];
        about.into_iter().chain(counts.map(|count| count.to_string())).collect()
    });
    let header = [
        "Decoder",
        "Magic",
        "CRC",
        "Passed",
        "Failed",
        "Skipped",
        "Findings on well-formed logs",
        "On others",
    ];
    let mut page = format!("{}\n{}\n", include_str!("clients.md"), table(&header, rows));
    for (name, report) in reports {
        write!(page, "\n## {name}\n\n")?;
        let mut findings: Vec<_> = report.findings.iter().collect();
        findings.sort_by_key(|finding| !is_on_valid_input(finding));
        if findings.is_empty() {
            page += "No findings.\n";
        }
        for finding @ Finding { name, grade, expected, description, data, .. } in findings {
            let actual = finding.gist();
            let hex: String = data.iter().map(|byte| format!("{byte:02x}")).collect();
            let input =
                if data.len() <= MAX_PRINTED { hex } else { description.replace('\n', ";") };
            let when = if finding.needs_earlier_cases { "; only after earlier cases" } else { "" };
            // Indented, a client's words are a block of code whatever they hold.
            write!(
                page,
                "`{name}` ({grade}{when})\n\n    right  {expected}\n    got    {actual}\n    input  {input}\n\n"
            )?;
        }
        page.truncate(page.trim_end().len() + 1);
    }
    Ok(page)
}

fn is_on_valid_input(finding: &Finding) -> bool {
    finding.grade == batchfuzz::verdict::Grade::WellFormed
}
