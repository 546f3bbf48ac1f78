//! Conformance reports as JSON, JUnit XML and HTML. The templates escape every value.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use batchfuzz::conform::{Level, Report};
use serde_json::{Value, json};

use crate::{Status, input};

/// What the start of each kind of report holds, in every version.
const JSON: &str = "\"decoder\"";
const JUNIT: &str = "<testsuite";
const HTML: &str = "<title>Kafka record batch conformance</title>";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("form").required(true).multiple(true))]
pub struct Args {
    /// Files written by `batchfuzz conform --json`
    #[arg(required = true)]
    reports: Vec<PathBuf>,
    /// The page to write
    #[arg(long, value_name = "FILE", group = "form")]
    html: Option<PathBuf>,
    /// Print each finding as Markdown for a bug report, with its bytes inline
    #[arg(long, group = "form")]
    text: bool,
}

/// The reports that a run writes.
#[derive(clap::Args)]
pub struct Files {
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the report as one self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<Status> {
    check_replaceable("--html", args.html.as_deref(), HTML)?;
    let read =
        |path: &PathBuf| Report::from_json(&fs::read(path)?).context("it is no conformance report");
    let reports = args.reports.iter().map(|path| read(path).with_context(|| input::name_of(path)));
    let reports = reports.collect::<anyhow::Result<Vec<_>>>()?;
    if let Some(path) = &args.html {
        save(path, html(&reports)?)?;
    }
    for report in reports.iter().filter(|_| args.text) {
        for finding in &report.findings {
            io::stdout().write_all(report.bug_report(finding).as_bytes())?;
        }
    }
    Ok(Status::Clean)
}

impl Files {
    /// Refuses, before the run, to write over anything but an earlier report of the same kind.
    pub fn check(&self) -> anyhow::Result<()> {
        let paths: Vec<_> = [&self.json, &self.junit, &self.html].into_iter().flatten().collect();
        let distinct: BTreeSet<_> = paths.iter().collect();
        ensure!(distinct.len() == paths.len(), "each report needs a file of its own");
        check_replaceable("--json", self.json.as_deref(), JSON)?;
        check_replaceable("--junit", self.junit.as_deref(), JUNIT)?;
        check_replaceable("--html", self.html.as_deref(), HTML)
    }

    pub fn write(&self, report: &Report) -> anyhow::Result<()> {
        if let Some(path) = &self.json {
            save(path, serde_json::to_string_pretty(report)?)?;
        }
        if let Some(path) = &self.junit {
            save(path, render("junit.xml", include_str!("templates/junit.xml"), &shown(report))?)?;
        }
        self.html.as_ref().map_or(Ok(()), |path| save(path, html(std::slice::from_ref(report))?))
    }
}

fn check_replaceable(option: &str, path: Option<&Path>, sign: &str) -> anyhow::Result<()> {
    // Standard output may be a file, with anything in it.
    let Some(path) = path.filter(|path| path.is_file() && !path.starts_with("/dev")) else {
        return Ok(());
    };
    let mut start = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(512).read_to_end(&mut start));
    read.with_context(|| input::name_of(path))?;
    ensure!(
        start.is_empty() || String::from_utf8_lossy(&start).contains(sign),
        "{option} would write over {}, which is no such report; give it another name",
        input::name_of(path)
    );
    Ok(())
}

/// Gives a file new content, or leaves it as it was. It keeps its mode, and links to it hold.
pub fn replace(path: &Path, text: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) || path.starts_with("/dev/stdout") {
        return fs::OpenOptions::new().append(true).open(path)?.write_all(text);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().unwrap_or(&path);
    fs::create_dir_all(directory)?;
    let usual = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(usual).tempfile_in(directory)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}

fn save(path: &Path, text: String) -> anyhow::Result<()> {
    replace(path, (text + "\n").as_bytes()).with_context(|| input::name_of(path))
}

fn render(name: &str, template: &str, context: &Value) -> anyhow::Result<String> {
    let context = minijinja::value::Serde(context);
    Ok(minijinja::Environment::new().render_named_str(name, template, context)?)
}

/// A report with all that the templates say of each finding.
fn shown(report: &Report) -> Value {
    let mut shown = json!(report);
    for (nth, finding) in report.findings.iter().enumerate() {
        let one = &mut shown["findings"][nth];
        one["fails"] = json!(report.is_failed_by(finding));
        one["batches"] = json!(finding.layout());
        one["size"] = json!(finding.data.len());
        one["bug_report"] = json!(report.bug_report(finding));
    }
    shown
}

fn html(reports: &[Report]) -> anyhow::Result<String> {
    let formats: BTreeSet<_> = reports.iter().flat_map(|report| report.formats.keys()).collect();
    let quirks: BTreeSet<_> = reports.iter().flat_map(|report| report.tolerated.keys()).collect();
    let context = json!({
        "reports": reports.iter().map(shown).collect::<Vec<_>>(),
        "levels": Level::ALL,
        "formats": formats,
        "quirks": quirks,
        "version": env!("CARGO_PKG_VERSION"),
    });
    render("report.html", include_str!("templates/report.html"), &context)
}
