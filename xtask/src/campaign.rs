//! Shares a time between the fuzz targets and the cores, and sums up what they found.
//!
//! libFuzzer writes each new input and each finding to disk at once, and every campaign reads
//! them all, so stopping one loses nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use batchfuzz::ErrorId;
use batchfuzz::selftest::oracle::Target;
use batchfuzz::text::counted;

use crate::checkout::{self, table};
use crate::fuzzer::{self, Tally};
use crate::{corpus, kafka, triage};

const KAFKA: &str = "kafka";
/// A shallow bug ends every run at once, and more copies of it tell nothing.
const MAX_RESTARTS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The targets to run [default: all, with kafka if Java and Maven are there]
    targets: Vec<String>,
    /// How long to fuzz in all, such as 90s or 30m
    #[arg(long, value_parser = humantime::parse_duration, default_value = "1m")]
    time: Duration,
    /// How many targets to run at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<std::num::NonZeroUsize>,
    /// Also write the summary to this Markdown file
    #[arg(long, default_value = "target/campaign.md")]
    summary: PathBuf,
    /// Print the names of all targets as JSON, and stop
    #[arg(long)]
    list: bool,
}

#[derive(Default)]
struct Outcome {
    seconds: f64,
    runs: u64,
    edges: u64,
    errors: BTreeSet<ErrorId>,
    crashes: usize,
}

pub fn run(args: &Args) -> Result<bool> {
    let all: Vec<_> = Target::ALL.iter().map(|target| target.name).chain([KAFKA]).collect();
    if args.list {
        println!("{}", serde_json::to_string(&all)?);
        return Ok(true);
    }
    let mut targets: Vec<_> = args.targets.iter().map(String::as_str).collect();
    if let Some(unknown) = targets.iter().find(|name| !all.contains(name)) {
        bail!("there is no target {unknown:?}; there are {}", all.join(", "));
    }
    if targets.is_empty() {
        targets.extend(all.iter().filter(|&&name| name != KAFKA || kafka::has_java()));
    }
    if targets.contains(&KAFKA) {
        kafka::build()?;
        kafka::require_older_gzip_reader()?;
    }
    let programs = fuzzer::build(&checkout::path("fuzz"), &checkout::path("fuzz/target"))?;

    // With fewer targets than cores, several processes share a target's corpus.
    let jobs = args.jobs.map_or_else(checkout::cores, usize::from);
    let slots: Vec<_> = targets.iter().cycle().take(targets.len().max(jobs)).copied().collect();
    let share = args.time / slots.len().div_ceil(jobs) as u32;
    targets.iter().try_for_each(|target| add_seeds(target))?;
    let outcomes =
        checkout::in_parallel(jobs, &slots, |target| fuzz(&programs.join(target), target, share))?;
    let kept =
        checkout::in_parallel(jobs, &targets, |target| minimise(&programs.join(target), target))?;
    let findings = triage::run(&programs, &targets)?;

    let rows =
        slots.iter().zip(&outcomes).zip(kept.iter().cycle()).map(|((target, outcome), kept)| {
            let Outcome { seconds, runs, edges, errors, crashes } = outcome;
            let reached = match like(target).reachable_errors().len() {
                0 => String::new(),
                reachable => format!("{} of {reachable}", errors.len()),
            };
            let counts = [*runs, *edges, *kept as u64].map(|count| count.to_string());
            let start = [target.to_string(), format!("{seconds:.0}")];
            start.into_iter().chain(counts).chain([reached, crashes.to_string()]).collect()
        });
    let mut summary =
        table(&["Target", "Seconds", "Runs", "Edges", "Corpus", "Errors reached", "Crashes"], rows);
    let reachable: BTreeSet<_> =
        targets.iter().flat_map(|name| like(name).reachable_errors()).collect();
    let is_missed = |id: &&ErrorId| outcomes.iter().all(|outcome| !outcome.errors.contains(id));
    let missed: Vec<_> = reachable.iter().filter(is_missed).map(|id| id.name()).collect();
    summary += &format!(
        "\n\nBeyond the corpus, the search reached {} of the {} errors that these targets aim at.",
        reachable.len() - missed.len(),
        reachable.len()
    );
    if !missed.is_empty() {
        summary += &format!(" Not reached: {}.", missed.join(", "));
    }
    summary.extend(findings.iter().map(|finding| format!("\n\n{finding}")));
    summary += &format!("\n\n{}.\n", counted(findings.len(), "finding"));
    print!("{summary}");
    fs::write(checkout::path(&args.summary), summary)?;
    Ok(findings.is_empty())
}

/// The `kafka` target does what `segment` does, and then asks Kafka.
fn like(target: &str) -> &'static Target {
    Target::named(target).or(Target::named("segment")).expect("segment is a target")
}

fn scratch(target: &str) -> Result<PathBuf> {
    checkout::directory(Path::new("fuzz/corpus").join(target))
}

/// Copies the committed cases, as minimising deletes from the scratch corpus.
fn add_seeds(target: &str) -> Result<()> {
    let scratch = scratch(target)?;
    corpus::every_case()?
        .into_iter()
        .try_for_each(|(name, log)| Ok(fs::write(scratch.join(name), log)?))
}

fn fuzz(program: &Path, target: &str, time: Duration) -> Result<Outcome> {
    eprintln!("Fuzzing {target} for {}s", time.as_secs().max(1));
    let (scratch, artifacts) = (scratch(target)?, triage::artifacts(target)?);
    let (started, mut outcome) = (Instant::now(), Outcome::default());
    loop {
        let tally_file = tempfile::NamedTempFile::new()?;
        // libFuzzer runs for up to a second more than it is told, and takes 0 for no limit.
        let seconds = time.saturating_sub(started.elapsed()).as_secs().saturating_sub(1).max(1);
        let mut command = fuzzer::command(program, &artifacts);
        command.arg(format!("-max_total_time={seconds}")).arg("-print_final_stats=1").arg(&scratch);
        // libFuzzer runs the empty input first.
        let replayed = checkout::files(&scratch)?.len() as u64 + 1;
        command.env("BATCHFUZZ_REPLAYED", replayed.to_string());
        let output = command.env("BATCHFUZZ_TALLY", tally_file.path()).output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        let last_number =
            |label: &str| log.rsplit_once(label)?.1.split_whitespace().next()?.parse::<u64>().ok();
        outcome.runs += last_number("number_of_executed_units:").unwrap_or(0);
        outcome.edges = outcome.edges.max(last_number(" cov: ").unwrap_or(0));
        let tally = Tally::read(tally_file.path()).unwrap_or_default();
        let reachable = like(target).reachable_errors();
        outcome
            .errors
            .extend(reachable.into_iter().filter(|id| tally.first_raised.contains_key(id.name())));
        outcome.seconds = started.elapsed().as_secs_f64();
        if output.status.success() {
            // A short run can end while libFuzzer still replays the corpus.
            ensure!(
                tally.mutator_ran || !like(target).has_mutator() || tally.runs <= 2 * replayed,
                "{target} ran without its mutator, and so got no further than the CRCs; the linker \
                 may have stripped LLVMFuzzerCustomMutator"
            );
            return Ok(outcome);
        }
        let saved =
            log.rsplit_once("Test unit written to ").and_then(|(_, rest)| rest.lines().next());
        let Some(saved) = saved else {
            bail!("{target} ended with {} and no finding:\n{log}", output.status)
        };
        // If it came from the corpus, it would end the next run too.
        let input = fs::read(saved)?;
        for file in checkout::files(&scratch)?
            .into_iter()
            .filter(|file| fs::read(file).is_ok_and(|bytes| bytes == input))
        {
            let _ = fs::remove_file(file);
        }
        outcome.crashes += 1;
        if outcome.crashes >= MAX_RESTARTS || started.elapsed() >= time {
            return Ok(outcome);
        }
    }
}

/// Keeps the fewest inputs with the same coverage, and gives their number.
fn minimise(program: &Path, target: &str) -> Result<usize> {
    let (scratch, least) = (scratch(target)?, tempfile::tempdir_in(checkout::path("fuzz/target"))?);
    checkout::output(
        fuzzer::command(program, &triage::artifacts(target)?)
            .arg("-merge=1")
            .arg(least.path())
            .arg(&scratch),
    )?;
    // The new files go in before the old ones go out.
    let mut kept = BTreeSet::new();
    for file in checkout::files(least.path())? {
        let new = scratch.join(file.file_name().unwrap_or_default());
        fs::copy(&file, &new)?;
        kept.insert(new);
    }
    if !kept.is_empty() {
        checkout::files(&scratch)?
            .iter()
            .filter(|file| !kept.contains(*file))
            .try_for_each(fs::remove_file)?;
    }
    Ok(kept.len())
}
