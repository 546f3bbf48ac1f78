//! docs/clients.md: a table for each role, and each program's worst findings in a line each.

use std::fmt::Write;

use anyhow::Result;
use batchfuzz::conform::{Finding, Level, Report, Tally};
use batchfuzz::protocol::RoleName;
use batchfuzz::verdict::Grade;

use super::manifest::Client;
use crate::checkout::table;

/// How many findings of one program are listed.
const MAX_LISTED: usize = 3;
/// How much of what was expected, or of what a program did, a line holds.
const MAX_QUOTED: usize = 70;

const ROLES: [(RoleName, &str); 3] = [
    (RoleName::Consumer, "Consumers"),
    (RoleName::Producer, "Producers"),
    (RoleName::Decoder, "Decoders"),
];

pub fn page(clients: &[Client], reports: &[Report]) -> Result<String> {
    let (mut page, mut worst) = (include_str!("introduction.md").to_owned(), String::new());
    for (role, heading) in ROLES {
        let all = clients.iter().zip(reports).filter(|(_, report)| report.decoder.role == role);
        let all: Vec<_> = all.collect();
        if all.is_empty() {
            continue;
        }
        let levels = Level::ALL.map(|level| level.to_string());
        let mut header = vec!["Program"];
        header.extend(levels.iter().map(String::as_str).chain(["Passed", "Failed", "Skipped"]));
        let rows = all.iter().map(|(_, report)| row(report));
        write!(page, "\n## {heading}\n\n{}\n", table(&header, rows).trim_end())?;
        for (client, report) in all {
            write_worst(&mut worst, client, report)?;
        }
    }
    let brokers = "[Test your broker](test-your-broker.md) grades Kafka and other brokers.";
    Ok(format!("{page}\n## Brokers\n\n{brokers}\n\n## The worst findings\n{worst}"))
}

fn row(report: &Report) -> Vec<String> {
    let at = |level| report.findings.iter().filter(|one| one.level == level).count() as u64;
    let Tally { passed, failed, skipped } = report.total;
    let counts = Level::ALL.map(at).into_iter().chain([passed, failed, skipped]);
    [report.decoder.name.clone()].into_iter().chain(counts.map(|count| count.to_string())).collect()
}

fn write_worst(page: &mut String, client: &Client, report: &Report) -> Result<()> {
    let mut findings: Vec<_> =
        report.findings.iter().filter(|finding| finding.level < Level::Difference).collect();
    // Within a level, what a healthy broker serves comes first.
    findings.sort_by_key(|finding| (finding.level, finding.grade != Grade::WellFormed));
    if !findings.is_empty() {
        write!(page, "\n### {}\n\n", client.id())?;
    }
    for finding @ Finding { name, level, grade, expected, .. } in findings.iter().take(MAX_LISTED) {
        let expected = quoted(expected.split(';').next().unwrap_or_default());
        let actual = quoted(finding.gist());
        // A reason that starts otherwise is not the one that an update writes, and says more.
        let reason = finding.known.clone().filter(|reason| !reason.starts_with("expected "));
        let reason = reason.unwrap_or(format!("{actual}, for {expected}"));
        writeln!(page, "- **{level}** `{name}` ({grade}): {reason}")?;
    }
    if findings.len() > MAX_LISTED {
        writeln!(page, "- and {} more", findings.len() - MAX_LISTED)?;
    }
    Ok(())
}

/// A program's words as code, whatever they hold.
fn quoted(text: &str) -> String {
    let short: String = text.replace('`', "'").chars().take(MAX_QUOTED).collect();
    format!("`{}{}`", short.trim_end(), if short.len() < text.len() { "..." } else { "" })
}
