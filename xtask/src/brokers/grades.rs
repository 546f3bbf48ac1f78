//! Writes the brokers' last reports into docs/test-your-broker.md.

use std::fs;

use anyhow::{Context, Result};
use batchfuzz::conform::{Level, Report};

use super::report_file;
use crate::checkout::{self, table};

const PAGE: &str = "docs/test-your-broker.md";
const MARK: &str = "<!-- cargo xtask brokers writes the rest of this page. -->\n";

pub fn write(names: &[&str]) -> Result<()> {
    let reports: Vec<_> = names.iter().map(|name| last_report(name)).collect::<Result<_>>()?;
    let page = fs::read_to_string(checkout::path(PAGE))?;
    let (kept, _) = page.split_once(MARK).with_context(|| format!("{PAGE} has lost its mark"))?;

    let levels = Level::ALL.map(|level| format!("`{level}`"));
    let mut header = vec!["Broker", "Passed", "Failed", "Skipped"];
    header.extend(levels.iter().map(String::as_str));
    let summary = names.iter().zip(&reports).map(|(name, Report { total, findings, .. })| {
        let at = |level| findings.iter().filter(|finding| finding.level == level).count() as u64;
        let counts =
            [total.passed, total.failed, total.skipped].into_iter().chain(Level::ALL.map(at));
        [name.to_string()].into_iter().chain(counts.map(|count| count.to_string())).collect()
    });
    let mut text = format!("{kept}{MARK}\n{}\n", table(&header, summary));
    for (name, report) in names.iter().zip(&reports) {
        text += &format!("\n### {name}\n\n| Finding | Level | What it does |\n|---|---|---|\n");
        for finding in &report.findings {
            let reason = finding.known.as_ref().unwrap_or(&finding.actual).replace('|', "\\|");
            text += &format!("| `{}` | {} | {reason} |\n", finding.name, finding.level);
        }
    }
    fs::write(checkout::path(PAGE), text)?;
    println!("Wrote the grades in {PAGE}");
    Ok(())
}

fn last_report(name: &str) -> Result<Report> {
    let read = || anyhow::Ok(Report::from_json(&fs::read(report_file(name))?)?);
    read().with_context(|| format!("{name} has no report; run it first"))
}
