//! Installs the programs under adapters/, runs `batchfuzz conform` on each, and remakes
//! docs/clients.md.

pub mod manifest;
mod page;

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use batchfuzz::conform::Report;
use batchfuzz::protocol::RoleName;
use batchfuzz::{Decoder, Verdict};

use crate::{checkout, kafka};
use manifest::Client;

#[derive(clap::Args)]
pub struct Args {
    /// Such as kafka-python, consumers/sarama, or all decoders, consumers or producers. With none,
    /// all run and docs/clients.md is remade
    names: Vec<String>,
    /// Check the programs' formatting, lints and types instead
    #[arg(long)]
    lint: bool,
    /// Bring each program's known failures up to date
    #[arg(long)]
    update: bool,
    /// Run nothing, and remake docs/clients.md from each program's last report
    #[arg(long, conflicts_with_all = ["names", "lint", "update"])]
    page: bool,
}

pub fn run(args: &Args) -> Result<bool> {
    let mut clients = manifest::all()?;
    if args.lint {
        clients.extend(manifest::brokers()?);
    }
    for name in &args.names {
        let ids = || clients.iter().map(Client::id).collect::<Vec<_>>().join(", ");
        ensure!(
            clients.iter().any(|client| client.is_named(name)),
            "{name:?} is none of {}",
            ids()
        );
    }
    clients.retain(|one| args.names.is_empty() || args.names.iter().any(|name| one.is_named(name)));
    if args.lint {
        for client in &clients {
            eprintln!("Linting {}", client.id());
            client.lint()?;
        }
        return Ok(true);
    }
    let cli = checkout::built(&["build", "--workspace"], "batchfuzz")?;
    let mut passed = true;
    for client in clients.iter().filter(|_| !args.page) {
        passed &= client.conform(&cli, args.update)?;
    }
    if args.names.is_empty() {
        write_pages(&cli, &clients)?;
    }
    Ok(passed)
}

fn write_pages(cli: &Path, clients: &[Client]) -> Result<()> {
    let reports = clients.iter().map(Client::report).collect::<Result<Vec<_>>>()?;
    confirm_with_kafka(&reports)?;
    fs::write(checkout::path("docs/clients.md"), page::page(clients, &reports)?)?;
    for (client, report) in clients.iter().zip(&reports) {
        let text: String = report.findings.iter().map(|one| report.bug_report(one)).collect();
        fs::write(client.out().join("findings.md"), text)?;
    }
    let files = clients.iter().map(|client| client.out().join("report.json"));
    let html = ["report", "--html", "target/clients/report.html"];
    checkout::run(checkout::command([cli]).args(html).args(files))?;
    println!("Wrote docs/clients.md, target/clients/report.html and target/clients/*/findings.md");
    Ok(())
}

/// What a decoder or a consumer should make of a log was worked out by our decoder. This asks
/// Kafka about the very bytes.
fn confirm_with_kafka(reports: &[Report]) -> Result<()> {
    kafka::build()?;
    let (mut kafka, mut decoder) = (kafka::start()?, Decoder::new());
    let readers = reports.iter().filter(|report| report.decoder.role != RoleName::Producer);
    for finding in readers.flat_map(|report| &report.findings) {
        let inputs = finding.also.iter().map(|other| &other.data).chain([&finding.data]);
        let logs: Vec<_> = inputs.map(|data| (finding.entry, &data[..])).collect();
        for compared in
            kafka.compare_all(&logs, |entry, log| Verdict::of(&mut decoder, entry, log))?
        {
            let differs =
                |difference| anyhow!("Kafka does not confirm {}: {difference}", finding.name);
            compared.agreement.map_err(differs)?;
        }
    }
    Ok(())
}
