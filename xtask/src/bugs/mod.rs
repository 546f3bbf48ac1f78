//! The planted-bug benchmark: how soon each way of searching finds each bug.

mod plant;
mod results;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::fuzzer::{self, Tally};
use crate::{checkout, corpus};

#[derive(clap::Args)]
pub struct Args {
    /// One trial of batchfuzz's fuzzer alone. Exits with 1 if it misses a bug
    #[arg(long)]
    quick: bool,
    /// Only check that every patch applies and shows on its witness
    #[arg(long)]
    check: bool,
    /// Only compare how often legacy_deep and a plain target get inside a compressed batch
    #[arg(long)]
    depth: bool,
    /// The most time for one trial
    #[arg(long, value_parser = humantime::parse_duration, default_value = "60s")]
    limit: Duration,
    /// The same for the baseline with no seeds, which mostly times out and is in no ratio
    #[arg(long, value_parser = humantime::parse_duration, default_value = "5s")]
    no_seeds_limit: Duration,
    #[arg(long, default_value_t = 5)]
    trials: u32,
    /// Only the bugs whose name holds this
    #[arg(long, default_value = "")]
    filter: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    PlainFromNothing,
    PlainWithSeeds,
    Structured,
    Properties,
}

impl Search {
    const ALL: [Self; 4] =
        [Self::PlainFromNothing, Self::PlainWithSeeds, Self::Structured, Self::Properties];

    fn name(self) -> &'static str {
        match self {
            Self::PlainFromNothing => "Plain, no seeds",
            Self::PlainWithSeeds => "Plain, seeds, CRCs off",
            Self::Structured => "batchfuzz fuzzer",
            Self::Properties => "batchfuzz properties",
        }
    }
}

impl Args {
    fn limit_of(&self, search: Search) -> Duration {
        if search == Search::PlainFromNothing { self.no_seeds_limit } else { self.limit }
    }
}

struct Bench<'a> {
    programs: PathBuf,
    args: &'a Args,
    /// What Kafka's own writer made, in every format.
    golden: Vec<(String, Vec<u8>)>,
}

pub fn run(args: &Args) -> Result<bool> {
    let bugs = plant::list()?;
    // The libraries are those of the fuzz targets, so they are built once.
    let programs = fuzzer::build(&plant::copy(&bugs)?, &checkout::path("fuzz/target"))?;
    let bench = Bench { programs, args, golden: corpus::golden_files()? };
    if args.depth {
        return bench.depth();
    }
    let chosen: Vec<_> = bugs
        .iter()
        .map(|bug| bug.0.as_str())
        .enumerate()
        .filter(|bug| bug.1.contains(&args.filter))
        .collect();
    checkout::in_parallel(checkout::cores(), &chosen, |&(index, name)| {
        bench.check_witness(index, name)
    })?;
    println!("{} patches apply, and each shows on its witness.", chosen.len());
    if args.check {
        return Ok(true);
    }
    let (searches, trials) =
        if args.quick { (&[Search::Structured][..], 1) } else { (&Search::ALL[..], args.trials) };
    let medians = checkout::in_parallel(checkout::cores(), &chosen, |&(index, name)| {
        eprintln!("{name}");
        searches.iter().map(|&search| bench.median(search, index, trials)).collect()
    })?;
    let names: Vec<_> = chosen.iter().map(|bug| bug.1).collect();
    let results = results::Results {
        names: &names,
        searches,
        medians,
        limit: &|search| args.limit_of(search).as_secs_f64(),
    };
    println!("{}", results.text());
    if !args.quick {
        fs::write(checkout::path("target/bugs.svg"), results.plot()?)?;
        println!("The plot is target/bugs.svg");
    }
    Ok(results.of(Search::Structured).all(|median| median.is_some()))
}

impl Bench<'_> {
    /// A run in the empty directory `scratch`, which then has `corpus` and `findings` in it.
    fn command(&self, search: Search, bug: Option<usize>, scratch: &Path) -> Result<Command> {
        let program = match search {
            Search::Structured => "structured",
            Search::Properties => "properties",
            _ => "plain",
        };
        let (corpus, findings) = (scratch.join("corpus"), scratch.join("findings"));
        [&corpus, &findings].into_iter().try_for_each(fs::create_dir)?;
        let mut command = fuzzer::command(&self.programs.join(program), &findings);
        // Above the 128 MiB window that libzstd may reserve with no bug at all.
        command.arg("-malloc_limit_mb=256").envs(bug.map(|bug| ("BUG", bug.to_string())));
        if search == Search::PlainWithSeeds {
            command.env("CRC_OFF", "1");
            self.golden.iter().try_for_each(|(name, log)| fs::write(corpus.join(name), log))?;
        }
        Ok(command)
    }

    fn check_witness(&self, bug: usize, name: &str) -> Result<()> {
        let witness = plant::witness(name);
        let fails = |bug| -> Result<bool> {
            let scratch = tempfile::tempdir()?;
            Ok(!self
                .command(Search::PlainFromNothing, bug, scratch.path())?
                .arg(&witness)
                .output()?
                .status
                .success())
        };
        ensure!(witness.exists(), "{name} needs a witness, {}", checkout::shown(&witness));
        ensure!(fails(Some(bug))? && !fails(None)?, "{name} does not show on its witness");
        Ok(())
    }

    /// `None` is a time-out.
    fn median(&self, search: Search, bug: usize, trials: u32) -> Result<Option<f64>> {
        let (mut times, mut timeouts) = (Vec::new(), 0);
        for seed in 1..=trials {
            match self.trial(search, bug, seed)? {
                Some(seconds) => times.push(seconds),
                None => timeouts += 1,
            }
            // The other trials cannot change the median.
            if 2 * timeouts >= trials {
                return Ok(None);
            }
        }
        times.sort_by(f64::total_cmp);
        Ok(times.get(trials as usize / 2).copied())
    }

    /// The CPU time of the whole process up to its finding, start-up included.
    fn trial(&self, search: Search, bug: usize, seed: u32) -> Result<Option<f64>> {
        let (scratch, limit) = (tempfile::tempdir()?, self.args.limit_of(search).as_secs());
        let mut fuzzer = self.command(search, Some(bug), scratch.path())?;
        fuzzer
            .args([format!("-seed={seed}"), "-timeout=0".into(), "-verbosity=0".into()])
            .arg(scratch.path().join("corpus"));
        // The kernel counts the CPU time, so a busy machine neither shortens nor flatters a trial.
        let script = r#"TIMEFORMAT='%3U %3S'; ulimit -t "$0"; { time "$@" >/dev/null 2>&1; } 2>&1"#;
        let mut timed = checkout::command(["bash", "-c", script, &limit.to_string()]);
        timed
            .arg(fuzzer.get_program())
            .args(fuzzer.get_args())
            .env("SEED", seed.to_string())
            .env("LC_ALL", "C");
        let output = timed
            .envs(fuzzer.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let seconds: f64 = text
            .lines()
            .last()
            .unwrap_or_default()
            .split(' ')
            .map(str::parse::<f64>)
            .sum::<Result<_, _>>()
            .context("bash gave no time")?;
        let finding = checkout::files(&scratch.path().join("findings"))?.pop();
        let found = finding.is_some();
        if let Some(file) = finding.filter(|_| search != Search::Properties) {
            let control = tempfile::tempdir()?;
            let unpatched = self.command(search, None, control.path())?.arg(file).output()?;
            ensure!(unpatched.status.success(), "a finding for bug {bug} fails with no bug too");
        }
        ensure!(
            found || seconds > 0.9 * limit as f64,
            "a trial ended early with no finding: {timed:?}"
        );
        Ok(found.then_some(seconds))
    }

    fn depth(&self) -> Result<bool> {
        let rate = |command: &mut Command, scratch: &Path| -> Result<f64> {
            let file = scratch.join("tally");
            checkout::output(
                command
                    .arg("-max_total_time=10")
                    .arg(scratch.join("corpus"))
                    .env("BATCHFUZZ_TALLY", &file),
            )?;
            let Tally { seconds, runs, inside_compressed: inside, .. } = Tally::read(&file)?;
            println!(
                "{:>8.0} runs a second, {:>6.0} inside a compressed batch",
                runs as f64 / seconds,
                inside as f64 / seconds
            );
            Ok(inside as f64 / seconds)
        };
        let (ours, theirs) = (tempfile::tempdir()?, tempfile::tempdir()?);
        fs::create_dir(ours.path().join("corpus"))?;
        print!("plain bytes, seeds, CRCs off:  ");
        let plain =
            rate(&mut self.command(Search::PlainWithSeeds, None, theirs.path())?, theirs.path())?;
        let program = fuzzer::build(&checkout::path("fuzz"), &checkout::path("fuzz/target"))?
            .join("legacy_deep");
        print!("legacy_deep, from nothing:     ");
        let structured = rate(&mut fuzzer::command(&program, ours.path()), ours.path())?;
        println!("{:.1} times as often", structured / plain);
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_patch_applies_and_has_a_witness() {
        let bugs = super::plant::list().unwrap();
        super::plant::patched(&bugs).unwrap();
        assert!(bugs.iter().all(|bug| super::plant::witness(&bug.0).exists()));
    }
}
