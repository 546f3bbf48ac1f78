//! `batchfuzz check`: reads partitions and single files in parallel, and reports what is wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::Context;
use batchfuzz::diagnose::partition::{self, Directory, OnDisk, Report};
use batchfuzz::diagnose::{FileRole, Finding, Reader, Readers, Severity, Tally, check_file};
use batchfuzz::text::{counted, printable};
use indicatif::{HumanBytes, ProgressBar};
use serde_json::Value;

use crate::listing::{self, Found};
use crate::{Status, finding, input, is_closed_pipe, restart};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    paths: listing::Paths,
    /// Print each finding as a JSON object on a line, and the summary to standard error
    #[arg(long)]
    json: bool,
    /// How many files to check at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
    /// The topic's cleanup.policy includes compact, so gaps between offsets are no loss
    #[arg(long)]
    compacted: bool,
    #[command(flatten)]
    produce: crate::produce::Args,
}

#[derive(Default)]
struct Totals {
    read: Tally,
    partitions: u64,
    unreadable: u64,
    /// By severity.
    findings: [u64; 3],
    /// Why the output took no more, which ends the run.
    output_failure: Option<io::Error>,
}

struct Checker {
    json: bool,
    progress: ProgressBar,
    totals: Mutex<Totals>,
}

pub fn run(args: &Args, limit: usize) -> anyhow::Result<Status> {
    if args.produce.produce {
        return crate::produce::run(
            &args.produce,
            args.compacted,
            &args.paths.paths,
            args.json,
            limit,
        );
    }
    let listing = listing::list(&args.paths);
    let logs = listing.files.iter().filter(|file| file.role != FileRole::SideFile);
    let progress = byte_progress(logs.map(|log| log.size).sum());
    let checker = Checker { json: args.json, progress, totals: Mutex::default() };
    listing.problems.iter().for_each(|(path, problem)| checker.cannot_check(path, problem));

    let options = reading_options(limit, args.jobs, args.compacted);
    let is_partitions = |file: &&Found| matches!(file.role, FileRole::Segment | FileRole::SideFile);
    let (of_partitions, single): (Vec<_>, Vec<_>) = listing.files.iter().partition(is_partitions);
    checker.check_partitions(&of_partitions, &options);
    checker.check_files(&single, &options);
    checker.progress.finish_and_clear();

    let mut totals = checker.totals();
    let summary = totals.summary(listing.passed_over);
    let printed = match totals.output_failure.take() {
        Some(failure) => Err(failure),
        None if args.json => writeln!(io::stderr(), "{summary}"),
        None => writeln!(io::stdout(), "{summary}"),
    };
    // The status stands even if nobody reads on.
    if !printed.as_ref().is_err_and(is_closed_pipe) {
        printed.context("cannot write the output")?;
    }
    let [_, warnings, errors] = totals.findings;
    Ok(if totals.unreadable > 0 {
        Status::CouldNotRun
    } else {
        Status::found_if(warnings + errors > 0)
    })
}

pub fn reading_options(
    limit: usize,
    jobs: Option<NonZeroUsize>,
    compacted: bool,
) -> partition::Options {
    let mut options = partition::Options::default();
    options.jobs = jobs.or(NonZeroUsize::new(crate::cores())).unwrap_or(options.jobs);
    (options.limit, options.compacted) = (limit, compacted);
    options
}

pub fn byte_progress(total: u64) -> ProgressBar {
    crate::progress_bar(total, "{wide_bar} {bytes}/{total_bytes} {eta}")
}

/// The directory of each partition that has some of `files`, and the partition.
fn partitions_of<'a>(files: &[&'a Found]) -> Vec<(&'a Path, OnDisk)> {
    // The names that were given, or `None` if the directory was.
    let mut selections: BTreeMap<&Path, Option<BTreeSet<String>>> = BTreeMap::new();
    for file in files {
        let directory = file.path.parent().unwrap_or(&file.path);
        match selections.entry(directory).or_insert_with(|| Some(BTreeSet::new())) {
            Some(names) if file.is_named => names.extend([listing::file_name(&file.path)]),
            selection => *selection = None,
        }
    }
    let open = |(path, selection): (&'a Path, Option<_>)| {
        let partition = OnDisk::new(or_here(path));
        match selection {
            Some(names) => (path, partition.only(names)),
            None => (path, partition),
        }
    };
    selections.into_iter().map(open).collect()
}

/// The directory of a file that was named without one is an empty path.
fn or_here(directory: &Path) -> &Path {
    if directory.as_os_str().is_empty() { Path::new(".") } else { directory }
}

impl Checker {
    fn totals(&self) -> MutexGuard<'_, Totals> {
        self.totals.lock().expect("no worker panicked")
    }

    fn check_partitions(&self, files: &[&Found], options: &partition::Options) {
        let partitions = partitions_of(files);
        let directories = Vec::from_iter(partitions.iter().map(|it| &it.1 as &dyn Directory));
        let progress = |size| self.progress.inc(size);
        partition::check_all(&directories, options, &progress, &|place, report| {
            self.add_partition(partitions[place].0, report)
        });
    }

    fn add_partition(&self, path: &Path, report: Report) -> ControlFlow<()> {
        // A running broker renames a partition when its topic is deleted.
        if !report.is_sound() && listing::is_gone(or_here(path)) {
            return ControlFlow::Continue(());
        }
        for error in &report.unreadable {
            self.cannot_check(or_here(path), &error.to_string());
        }
        self.totals().partitions += u64::from(report.unreadable.is_empty());
        let findings = report.findings.iter().map(|found| (path.join(&found.file), &found.finding));
        self.add(report.read, Vec::from_iter(findings), Some((or_here(path), &report)))
    }

    fn check_files(&self, files: &[&Found], options: &partition::Options) {
        let next = AtomicUsize::new(0);
        Readers::new(options.limit, options.jobs).in_parallel(files.len(), |reader| {
            while self.totals().output_failure.is_none()
                && let Some(file) = files.get(next.fetch_add(1, Ordering::Relaxed))
            {
                match self.check_file(file, reader) {
                    Err(_) if !file.is_named && listing::is_gone(&file.path) => {}
                    Err(error) => self.cannot_check(&file.path, &error.to_string()),
                    Ok(()) => {}
                }
                self.progress.inc(file.size);
            }
        });
    }

    fn check_file(&self, found: &Found, reader: &mut Reader<'_>) -> io::Result<()> {
        let file = input::open(&found.path)?;
        let ((read, findings), note) =
            input::watching(&file, || check_file(&file, found.role, reader))?;
        let findings = findings.iter().chain(&note).map(|finding| (found.path.clone(), finding));
        let _ = self.add(read, findings.collect(), None);
        Ok(())
    }

    /// Counts and prints the findings of one file or partition, which stay together.
    fn add(
        &self,
        read: Tally,
        findings: Vec<(PathBuf, &Finding)>,
        partition: Option<(&Path, &Report)>,
    ) -> ControlFlow<()> {
        let mut totals = self.totals();
        totals.read += read;
        findings.iter().for_each(|(_, finding)| totals.findings[finding.severity as usize] += 1);
        if !findings.is_empty() && totals.output_failure.is_none() {
            totals.output_failure =
                self.progress.suspend(|| self.print(&findings, partition)).err();
        }
        if totals.output_failure.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn print(
        &self,
        findings: &[(PathBuf, &Finding)],
        partition: Option<(&Path, &Report)>,
    ) -> io::Result<()> {
        let out = &mut BufWriter::with_capacity(64 << 10, io::stdout().lock());
        let restarts = partition.and_then(|(_, report)| report.restart.as_ref());
        if self.json {
            let restart = restarts.map_or(Value::Null, restart::to_json);
            for (path, finding) in findings {
                finding::write_json(out, &path.to_string_lossy(), finding, &restart)?;
            }
            return out.flush();
        }
        let mut advised = BTreeSet::new();
        for (path, finding) in findings {
            let name = input::name_of(path);
            finding::write_facts(out, &name, finding)?;
            if advised.insert((finding.meaning, finding.remedy)) || finding.container.is_some() {
                finding::write_advice(out, &name, finding)?;
            }
            writeln!(out)?;
        }
        if let (Some((path, report)), Some(restarts)) = (partition, restarts) {
            restart::write_text(out, &input::name_of(path), restarts, report.log_end)?;
            writeln!(out)?;
        }
        out.flush()
    }

    fn cannot_check(&self, path: &Path, problem: &str) {
        self.totals().unreadable += 1;
        let (name, problem) = (input::name_of(path), printable(problem));
        // The status tells of it even if standard error is full.
        let _ = self
            .progress
            .suspend(|| writeln!(io::stderr(), "batchfuzz: cannot check {name}: {problem}"));
    }
}

impl Totals {
    fn summary(&self, passed_over: usize) -> String {
        let severities = [Severity::Error, Severity::Warning, Severity::Note];
        let counts =
            severities.map(|severity| counted(self.findings[severity as usize], severity.name()));
        let (files, bytes) = (counted(self.read.files, "file"), HumanBytes(self.read.bytes));
        let (batches, records) =
            (counted(self.read.batches, "readable batch"), counted(self.read.records, "record"));
        let mut summary = format!("Checked {files} ({bytes}, {batches}, {records})");
        if self.partitions > 0 {
            summary += &format!(" and the indexes of {}", counted(self.partitions, "partition"));
        }
        summary += &format!(": {}.", counts.join(", "));
        if passed_over > 0 {
            summary += &format!(" Passed over {}.", counted(passed_over, "other file"));
        }
        if self.unreadable > 0 {
            summary += &format!(" Could not check {}.", counted(self.unreadable, "path"));
        }
        summary
    }
}
