//! One release of a client under target/history, behind the project's usual consumer program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use batchfuzz::conform::Report;
use serde::Deserialize;

use crate::checkout;

/// How to set up any release of a client. In a command, `{version}` stands for the release.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// What is copied from the checkout.
    files: Vec<PathBuf>,
    install: Vec<Vec<String>>,
    run: Vec<String>,
}

pub struct Release<'a> {
    version: &'a str,
    recipe: &'a Recipe,
    directory: PathBuf,
    /// With none, the run is a default one.
    filter: Option<&'a str>,
}

impl<'a> Release<'a> {
    pub fn new(
        client: &str,
        version: &'a str,
        recipe: &'a Recipe,
        filter: Option<&'a str>,
    ) -> Result<Self> {
        let directory = checkout::directory(format!("target/history/{client}-{version}"))?;
        Ok(Self { version, recipe, directory, filter })
    }

    pub fn install(&self) -> Result<()> {
        for file in &self.recipe.files {
            let name = file.file_name().context("a recipe's file has no name")?;
            fs::copy(checkout::path(file), self.directory.join(name))?;
        }
        let mut commands = self.recipe.install.iter();
        commands.try_for_each(|words| checkout::output(&mut self.command(words)).map(drop))
    }

    fn command(&self, words: &[String]) -> Command {
        let words = words.iter().map(|word| word.replace("{version}", self.version));
        let mut command = checkout::command(words);
        command.current_dir(&self.directory);
        command
    }

    /// The report and the findings stay in the release's directory.
    pub fn conform(&self, cli: &Path, jobs: Option<usize>) -> Result<()> {
        let mut conform = self.command(&[cli.display().to_string(), "conform".into()]);
        conform.args(jobs.map(|jobs| format!("--jobs={jobs}")));
        conform.args(self.filter.map(|filter| format!("--filter={filter}")));
        conform.arg("--json").arg(self.report_file()).arg("--");
        let output = conform.args(&self.recipe.run).output()?;
        let (place, complaint) = (checkout::shown(&self.directory), &output.stderr);
        let has_run = matches!(output.status.code(), Some(0 | 1));
        ensure!(has_run, "{place} could not be tested: {}", String::from_utf8_lossy(complaint));
        Ok(())
    }

    fn report_file(&self) -> PathBuf {
        self.directory.join(self.filter.unwrap_or("default").replace('/', "-") + ".json")
    }

    /// The report of its last run.
    pub fn report(&self) -> Result<Report> {
        let report = Report::from_json(&fs::read(self.report_file())?)?;
        let (place, name) = (checkout::shown(&self.directory), &report.decoder.name);
        // A run that stops early, reads nothing or loads another release would prove nothing.
        ensure!(report.incomplete.is_none(), "the run in {place} was cut short");
        ensure!(report.total.passed + report.total.failed > 0, "no case was run in {place}");
        ensure!(report.broken.is_none(), "{place} fails on the simplest log");
        ensure!(name.ends_with(self.version), "{place} greets as {name}");
        Ok(report)
    }
}
