//! Conformance reports as JSON, JUnit XML and HTML. The templates escape every value.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use batchfuzz::conform::Report;
use batchfuzz::diagnose::layout;
use batchfuzz::{Decoder, Verdict};
use serde_json::{Value, json};

use crate::{Status, input};

/// How many batches of a failing input are laid out.
const MAX_BATCHES: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Files written by `batchfuzz conform --json`
    #[arg(required = true)]
    reports: Vec<PathBuf>,
    /// The page to write
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
}

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let read = |path: &PathBuf| {
        let report: Report =
            serde_json::from_slice(&fs::read(path)?).context("it is no conformance report")?;
        ensure!(
            report.version == 1,
            "it is a report of version {}, and this program reads 1",
            report.version
        );
        Ok(report)
    };
    let reports = args.reports.iter().map(|path| read(path).with_context(|| input::name_of(path)));
    save(&args.html, html(&reports.collect::<anyhow::Result<Vec<_>>>()?)?)?;
    Ok(Status::Clean)
}

pub fn write_all(
    report: &Report,
    json: Option<&Path>,
    junit: Option<&Path>,
    page: Option<&Path>,
) -> anyhow::Result<()> {
    if let Some(path) = json {
        save(path, serde_json::to_string_pretty(report)?)?;
    }
    if let Some(path) = junit {
        save(path, render("junit.xml", include_str!("templates/junit.xml"), &json!(report))?)?;
    }
    page.map_or(Ok(()), |path| save(path, html(std::slice::from_ref(report))?))
}

fn save(path: &Path, text: String) -> anyhow::Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, text + "\n")).with_context(|| input::name_of(path))
}

fn render(name: &str, template: &str, context: &Value) -> anyhow::Result<String> {
    Ok(minijinja::Environment::new().render_named_str(
        name,
        template,
        minijinja::value::Serde(context),
    )?)
}

fn html(reports: &[Report]) -> anyhow::Result<String> {
    let formats: BTreeSet<_> = reports.iter().flat_map(|report| report.formats.keys()).collect();
    let quirks: BTreeSet<_> = reports.iter().flat_map(|report| report.tolerated.keys()).collect();
    let mut shown = json!(reports);
    for (index, report) in reports.iter().enumerate() {
        for (nth, finding) in report.findings.iter().enumerate() {
            shown[index]["findings"][nth]["batches"] = json!(batches(finding));
            shown[index]["findings"][nth]["size"] = json!(finding.data.len());
        }
    }
    let context = json!({ "reports": shown, "formats": formats, "quirks": quirks, "version": env!("CARGO_PKG_VERSION") });
    render("report.html", include_str!("templates/report.html"), &context)
}

fn batches(finding: &batchfuzz::conform::Finding) -> Vec<Vec<layout::Row>> {
    let (log, mut decoder) = (&finding.data[..], Decoder::new());
    let error = Verdict::of(&mut decoder, finding.entry, log).error;
    let next = |&start: &usize| {
        let size = batchfuzz::decode::frame::next_size(
            batchfuzz::Entry::Segment,
            &log[start..],
            log.len() - start,
        );
        Some(start + size.ok()??).filter(|&next| next < log.len())
    };
    let starts = std::iter::successors(Some(0), next).take(MAX_BATCHES);
    let rows = |start: usize| {
        layout::rows(
            &mut decoder,
            &log[start..],
            start,
            error.filter(|error| error.batch_position == start),
        )
    };
    starts.map(rows).collect()
}
