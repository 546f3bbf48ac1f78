//! `batchfuzz check`: scans files in parallel, and reports each damaged range.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use batchfuzz::Decoder;
use batchfuzz::diagnose::{Event, Finding, Severity};
use batchfuzz::text::{counted, printable};
use indicatif::{HumanBytes, ProgressBar};

use crate::{Status, finding, input, is_closed_pipe};

/// A file's findings stay together in the output, up to this many bytes of them.
const MAX_HELD: usize = 256 << 10;
const PROGRESS_STEP: u64 = 8 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    paths: input::Paths,
    /// Print each finding as a JSON object on a line, and the summary to standard error
    #[arg(long)]
    json: bool,
    /// How many files to check at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    produce: crate::produce::Args,
}

#[derive(Default)]
struct Totals {
    files: u64,
    unreadable: u64,
    bytes: u64,
    batches: u64,
    records: u64,
    /// By severity.
    findings: [u64; 3],
}

struct Checker<'a> {
    args: &'a Args,
    progress: ProgressBar,
    totals: Mutex<Totals>,
}

pub fn run(args: &Args, limit: usize) -> anyhow::Result<Status> {
    if args.produce.produce {
        return crate::produce::run(&args.produce, &args.paths.paths, args.json, limit);
    }
    let listing = input::list(&args.paths);
    let total = listing.logs.iter().map(|log| log.1).sum();
    let progress = crate::progress_bar(total, "{wide_bar} {bytes}/{total_bytes} {eta}");
    let checker = Checker { args, progress, totals: Mutex::default() };
    listing.problems.iter().for_each(|(path, problem)| checker.cannot_check(path, problem));

    let next = AtomicUsize::new(0);
    let work = || {
        let mut decoder = Decoder::with_limit(limit);
        while let Some((path, _)) = listing.logs.get(next.fetch_add(1, Ordering::Relaxed)) {
            match checker.check(path, &mut decoder) {
                Err(error) if is_closed_pipe(&error) => return,
                Err(error) => checker.cannot_check(path, &error.to_string()),
                Ok(()) => {}
            }
        }
    };
    let jobs = args.jobs.map_or_else(crate::cores, usize::from);
    std::thread::scope(|scope| {
        for _ in 1..jobs.min(listing.logs.len()) {
            scope.spawn(work);
        }
        work();
    });
    checker.progress.finish_and_clear();

    let totals = checker.totals();
    let summary = totals.summary(listing.passed_over);
    // The status stands even if nobody reads the summary.
    let _ = if args.json {
        writeln!(io::stderr(), "{summary}")
    } else {
        writeln!(io::stdout(), "{summary}")
    };
    let [_, warnings, errors] = totals.findings;
    Ok(if totals.unreadable > 0 {
        Status::CouldNotRun
    } else {
        Status::found_if(warnings + errors > 0)
    })
}

impl Checker<'_> {
    fn totals(&self) -> std::sync::MutexGuard<'_, Totals> {
        self.totals.lock().expect("no worker panicked")
    }

    fn check(&self, path: &Path, decoder: &mut Decoder) -> io::Result<()> {
        let file = input::open(path)?;
        let size = file.metadata()?.len();
        let (mut held, mut batches, mut records, mut shown) = (Vec::new(), 0, 0, 0);
        let result = input::scan(&file, decoder, &mut |event| {
            let position = match event {
                Event::Batch(batch) => {
                    batches += 1;
                    records += batch.records().len() as u64;
                    batch.position as u64
                }
                Event::Finding(finding) => {
                    self.report(path, &finding, &mut held)?;
                    finding.position
                }
            };
            if (shown + PROGRESS_STEP..size).contains(&position) {
                self.progress.inc(position - std::mem::replace(&mut shown, position));
            }
            Ok(())
        });
        self.progress.inc(size - shown);
        self.print(&mut held).and(result)?;
        let mut totals = self.totals();
        totals.files += 1;
        totals.bytes += size;
        totals.batches += batches;
        totals.records += records;
        Ok(())
    }

    #[cold]
    fn report(&self, path: &Path, finding: &Finding, held: &mut Vec<u8>) -> io::Result<()> {
        self.totals().findings[finding.severity as usize] += 1;
        if self.args.json {
            finding::write_json(held, &path.to_string_lossy(), finding)?;
        } else {
            finding::write_text(held, &input::name_of(path), finding)?;
            writeln!(held)?;
        }
        if held.len() > MAX_HELD { self.print(held) } else { Ok(()) }
    }

    fn print(&self, held: &mut Vec<u8>) -> io::Result<()> {
        if held.is_empty() {
            return Ok(());
        }
        self.progress.suspend(|| io::stdout().write_all(&std::mem::take(held)))
    }

    fn cannot_check(&self, path: &Path, problem: &str) {
        self.totals().unreadable += 1;
        self.progress.suspend(|| {
            eprintln!("batchfuzz: cannot check {}: {}", input::name_of(path), printable(problem))
        });
    }
}

impl Totals {
    fn summary(&self, passed_over: usize) -> String {
        let severities = [Severity::Error, Severity::Warning, Severity::Note];
        let counts =
            severities.map(|severity| counted(self.findings[severity as usize], severity.name()));
        let (files, bytes) = (counted(self.files, "file"), HumanBytes(self.bytes));
        let (batches, records) =
            (counted(self.batches, "readable batch"), counted(self.records, "record"));
        let mut summary =
            format!("Checked {files} ({bytes}, {batches}, {records}): {}.", counts.join(", "));
        if passed_over > 0 {
            summary += &format!(
                " Passed over {} such as indexes and checkpoints.",
                counted(passed_over, "other file")
            );
        }
        if self.unreadable > 0 {
            summary += &format!(" Could not check {}.", counted(self.unreadable, "path"));
        }
        summary
    }
}
