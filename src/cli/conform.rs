//! `batchfuzz conform`: runs the suite on an adapter, and writes the reports.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use batchfuzz::conform::process::{self, Launch, Process};
use batchfuzz::conform::{Finding, Halt, KnownFailures, Options, Probe, Runner};
use batchfuzz::{Decoder, Entry};
use indicatif::ProgressBar;

use crate::{Status, input, report};

static STOPPING: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Args {
    /// The command that starts the adapter. With none, batchfuzz's own decoder is tested
    #[arg(last = true)]
    command: Vec<OsString>,
    /// Then go on generating cases for this long, on all cores, such as 90s or 10m
    #[arg(long, value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// Chooses the generated cases
    #[arg(long, default_value_t = Options::default().seed)]
    seed: u64,
    /// How many generated cases follow the named suite
    #[arg(long, default_value_t = Options::default().cases)]
    cases: u64,
    /// Run only the cases whose name holds this, such as v2/gzip/ or generated/17/
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Run only this saved input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["time", "seed", "cases", "filter"])]
    replay: Option<PathBuf>,
    /// The entry to replay it through
    #[arg(long, value_enum, default_value_t, requires = "replay")]
    entry: Entry,
    /// Accept the findings in this file of `name: reason` lines. A stale one fails the run
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// Add the new findings to that file, and take the stale ones out
    #[arg(long, requires = "known_failures")]
    update_known_failures: bool,
    /// Where failing inputs are saved
    #[arg(long, value_name = "DIR", default_value = "batchfuzz-findings")]
    out: PathBuf,
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the report as one self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The longest wait for one reply
    #[arg(long, value_parser = humantime::parse_duration, default_value = DEFAULT_TIMEOUT)]
    timeout: Duration,
    /// The most resident memory of the adapter and its children
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT_MEMORY)]
    max_memory: u32,
}

const DEFAULT_TIMEOUT: &str = "5s";
const DEFAULT_MEMORY: u32 = 1024;

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let known_text = match &args.known_failures {
        Some(path) if args.update_known_failures && !path.exists() => String::new(),
        Some(path) => fs::read_to_string(path).with_context(|| input::name_of(path))?,
        None => String::new(),
    };
    let known = KnownFailures::parse(&known_text).map_err(|problem| anyhow!(problem))?;
    ctrlc::set_handler(|| {
        STOPPING.store(true, Ordering::Relaxed);
        process::interrupt();
    })?;

    let mut probe = args.start()?;
    let options = Options { seed: args.seed, cases: args.cases, filter: args.filter.clone() };
    let runner = Runner::new(probe.introduction(), options);
    let ended = match &args.replay {
        Some(path) => {
            let bytes = fs::read(path).with_context(|| input::name_of(path))?;
            runner.replay(&mut *probe, path.to_string_lossy().into(), args.entry, bytes)
        }
        None => search(args, &runner, &mut *probe),
    };
    drop(probe);
    let ended = ended.and_then(|()| match args.replay {
        Some(_) => Ok(()),
        None => runner.retry_alone(|| args.start()),
    });

    let mut report = runner.into_report();
    let narrowed =
        args.filter.is_some() || args.replay.is_some() || args.cases < Options::default().cases;
    report.apply(&known, ended.is_ok() && !narrowed);
    if let Some(path) =
        args.known_failures.as_ref().filter(|_| args.update_known_failures && ended.is_ok())
    {
        let updated = report.updated_known_failures(&known_text);
        fs::write(path, &updated).with_context(|| input::name_of(path))?;
        report.apply(&KnownFailures::parse(&updated).map_err(|problem| anyhow!(problem))?, false);
    }
    report.findings.iter_mut().for_each(|finding| finding.file = args.replay.clone());
    // The findings matter more than their files, so they are printed whatever happens here.
    let saved = report
        .save_inputs(&args.out, |finding| args.repeat(finding))
        .with_context(|| input::name_of(&args.out));
    let _ = write!(io::stdout(), "{report}");
    report::write_all(&report, args.json.as_deref(), args.junit.as_deref(), args.html.as_deref())?;
    saved?;
    ended?;
    if report.total.passed + report.total.failed == 0 {
        bail!(
            "no case was run: the filter matches none, or the adapter does not declare their format"
        );
    }
    Ok(Status::found_if(!report.passed()))
}

fn search(args: &Args, runner: &Runner, probe: &mut dyn Probe) -> Result<(), Halt> {
    let progress = crate::progress_bar(runner.planned(), "{wide_bar} {pos}/{len} cases");
    let planned = runner.run_planned(probe, &|| progress.inc(1));
    progress.finish_and_clear();
    planned?;
    let Some(time) = args.time else { return Ok(()) };

    let progress =
        crate::progress_bar(time.as_millis() as u64, "{wide_bar} {msg} cases, {eta} left");
    let (started, next) = (Instant::now(), AtomicU64::new(args.cases));
    let numbers = || std::iter::from_fn(|| next_number(&next, started, time, &progress));
    let result = std::thread::scope(|scope| {
        let work = || runner.run_generated(&mut *args.start()?, &mut numbers());
        let others: Vec<_> = (1..crate::cores()).map(|_| scope.spawn(work)).collect();
        let own = runner.run_generated(probe, &mut numbers());
        others.into_iter().try_for_each(|other| other.join().expect("no worker panicked")).and(own)
    });
    progress.finish_and_clear();
    if STOPPING.load(Ordering::Relaxed) { Err(Halt::Interrupted) } else { result }
}

fn next_number(
    next: &AtomicU64,
    started: Instant,
    time: Duration,
    progress: &ProgressBar,
) -> Option<u64> {
    let number = next.fetch_add(1, Ordering::Relaxed);
    if number.is_multiple_of(256) {
        progress.set_message(number.to_string());
        progress.set_position(started.elapsed().as_millis() as u64);
    }
    (started.elapsed() < time && !STOPPING.load(Ordering::Relaxed)).then_some(number)
}

impl Args {
    fn start(&self) -> Result<Box<dyn Probe>, Halt> {
        if self.command.is_empty() {
            return Ok(Box::new(Decoder::new()));
        }
        let (timeout, max_memory) = (self.timeout, u64::from(self.max_memory) << 20);
        Ok(Box::new(Process::start(Launch { timeout, max_memory, ..Launch::new(&self.command) })?))
    }

    /// A shell command that runs this finding's input alone, or all cases if it needs earlier ones.
    fn repeat(&self, finding: &Finding) -> Option<String> {
        let timeout = humantime::format_duration(self.timeout).to_string();
        let memory = self.max_memory.to_string();
        let (seed, cases) = (self.seed.to_string(), self.cases.to_string());
        let (alone, usual) = (!finding.needs_earlier_cases, Options::default());
        let mut words = vec![OsStr::new("batchfuzz"), "conform".as_ref()];
        let options = [
            ("--replay", finding.file.as_ref()?.to_str()?, alone),
            ("--entry", finding.entry.name(), alone && finding.entry != Entry::default()),
            ("--seed", &seed, !alone && self.seed != usual.seed),
            ("--cases", &cases, !alone && self.cases != usual.cases),
            (
                "--filter",
                self.filter.as_deref().unwrap_or_default(),
                !alone && self.filter.is_some(),
            ),
            ("--timeout", &timeout, timeout != DEFAULT_TIMEOUT),
            ("--max-memory", &memory, self.max_memory != DEFAULT_MEMORY),
        ];
        words.extend(
            options
                .into_iter()
                .filter(|option| option.2)
                .flat_map(|option| [option.0, option.1].map(OsStr::new)),
        );
        words.push("--".as_ref());
        words.extend(self.command.iter().map(OsString::as_os_str));
        shlex::try_join(words.into_iter().map(OsStr::to_str).collect::<Option<Vec<_>>>()?).ok()
    }
}
