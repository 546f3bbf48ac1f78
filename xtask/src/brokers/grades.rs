//! Writes the brokers' last reports into docs/test-your-broker.md.

use std::fs;

use anyhow::{Context, Result, ensure};
use batchfuzz::conform::{Level, Report};

use super::{KAFKA, WHOLE, death, report};
use crate::checkout::{self, table};
use crate::clients::manifest::Client;

const PAGE: &str = "docs/test-your-broker.md";
const MARK: &str = "<!-- cargo xtask brokers writes the rest of this page. -->\n";

pub fn write(others: &[Client]) -> Result<()> {
    let mut reports = vec![(KAFKA, graded(KAFKA, &[])?)];
    for Client { name, dies_of, .. } in others {
        reports.push((name, graded(name, dies_of)?));
    }
    let page = fs::read_to_string(checkout::path(PAGE))?;
    let (kept, _) = page.split_once(MARK).with_context(|| format!("{PAGE} has lost its mark"))?;

    let levels = Level::ALL.map(|level| format!("`{level}`"));
    let mut header = vec!["Broker", "Passed", "Failed", "Skipped"];
    header.extend(levels.iter().map(String::as_str));
    let summary = reports.iter().map(|(name, Report { total, findings, .. })| {
        let at = |level| findings.iter().filter(|finding| finding.level == level).count() as u64;
        let counts =
            [total.passed, total.failed, total.skipped].into_iter().chain(Level::ALL.map(at));
        [name.to_string()].into_iter().chain(counts.map(|count| count.to_string())).collect()
    });
    let mut text = format!("{kept}{MARK}\n{}\n", table(&header, summary));
    for (name, report) in &reports {
        text += &format!(
            "\n### {name}\n\n| Finding | Level | Expected | Actual |\n|---|---|---|---|\n"
        );
        for finding in &report.findings {
            // After a colon comes an exception, which the finding's name stands for.
            let [expected, actual] = [&finding.expected, &finding.actual]
                .map(|text| text.split(": ").next().unwrap_or_default().replace('|', "\\|"));
            text +=
                &format!("| `{}` | {} | {expected} | {actual} |\n", finding.name, finding.level);
        }
    }
    fs::write(checkout::path(PAGE), text)?;
    println!("Wrote the grades in {PAGE}");
    Ok(())
}

/// The report of the whole run, with the deaths that it avoided.
fn graded(name: &str, dies_of: &[String]) -> Result<Report> {
    let mut whole = report(name, WHOLE)?;
    ensure!(whole.incomplete.is_none(), "the last run of {name} was cut short");
    for id in dies_of {
        whole.findings.splice(..0, death(name, id)?);
    }
    Ok(whole)
}
