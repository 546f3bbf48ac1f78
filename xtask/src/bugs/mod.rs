//! The planted-bug benchmark: how soon each way of searching finds each bug.

mod plant;
mod results;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use batchfuzz::selftest::oracle::Target;

use crate::fuzzer::{self, Tally};
use crate::{checkout, corpus};

#[derive(clap::Args)]
pub struct Args {
    /// One trial of batchfuzz's fuzzer and of its property tests. Exits with 1 if either misses a bug
    #[arg(long)]
    quick: bool,
    /// Plant the bugs of this file, in the format of xtask/planted/bugs.toml. They need no witnesses
    #[arg(long, value_name = "FILE")]
    list: Vec<PathBuf>,
    /// One trial of the shipped fuzz targets, which have no unpatched copy to compare with
    #[arg(long, conflicts_with = "quick")]
    own_oracle: bool,
    /// Only check that every patch applies and shows on its witness
    #[arg(long)]
    check: bool,
    /// Only compare how often legacy_deep and a plain target get inside a compressed batch
    #[arg(long)]
    depth: bool,
    /// The most time for one trial
    #[arg(long, value_parser = humantime::parse_duration, default_value = "60s")]
    limit: Duration,
    /// The same for the baseline with no seeds, which mostly times out and is in no ratio. 0s leaves it out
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
    OwnOracle,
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
            Self::OwnOracle => "Shipped targets",
        }
    }
}

impl Args {
    fn limit_of(&self, search: Search) -> Duration {
        if search == Search::PlainFromNothing { self.no_seeds_limit } else { self.limit }
    }
}

/// One search with one target, and the index of the bug that is switched on.
#[derive(Clone, Copy)]
struct Run<'a> {
    search: Search,
    target: &'a str,
    bug: Option<usize>,
}

struct Bench<'a> {
    bugs: Vec<(String, plant::Bug)>,
    programs: PathBuf,
    args: &'a Args,
    /// What Kafka's own writer made, in every format.
    golden: Vec<(String, Vec<u8>)>,
}

pub fn run(args: &Args) -> Result<bool> {
    let lists = if args.list.is_empty() { &[plant::usual_list()][..] } else { &args.list };
    let bugs = plant::list(lists)?;
    // The libraries are those of the fuzz targets, so they are built once.
    let programs = fuzzer::build(&plant::copy(&bugs)?, &checkout::path("fuzz/target"))?;
    let bench = Bench { bugs, programs, args, golden: corpus::golden_files()? };
    if args.depth {
        return bench.depth();
    }
    let names = bench.bugs.iter().map(|bug| bug.0.as_str());
    let chosen: Vec<_> = names.enumerate().filter(|bug| bug.1.contains(&args.filter)).collect();
    ensure!(!chosen.is_empty(), "no bug has {:?} in its name", args.filter);
    if args.list.is_empty() {
        checkout::in_parallel(checkout::cores(), &chosen, |&(index, name)| {
            bench.check_witness(index, name)
        })?;
        println!("{} patches apply, and each shows on its witness.", chosen.len());
    }
    if args.check {
        return Ok(true);
    }
    let (mut searches, trials) = match (args.quick, args.own_oracle) {
        (true, _) => (vec![Search::Structured, Search::Properties], 1),
        (_, true) => (vec![Search::OwnOracle], 1),
        _ => (Search::ALL.into(), args.trials),
    };
    searches.retain(|&search| search != Search::PlainFromNothing || !args.no_seeds_limit.is_zero());
    let searches = &searches[..];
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
    if searches.contains(&Search::PlainWithSeeds) {
        fs::write(checkout::path("target/bugs.svg"), results.plot()?)?;
        println!("The plot is target/bugs.svg");
    }
    let ours = [Search::Structured, Search::Properties, Search::OwnOracle];
    Ok(ours.into_iter().flat_map(|search| results.of(search)).all(|median| median.is_some()))
}

impl Bench<'_> {
    /// A run in the empty directory `scratch`, which then has `corpus` and `findings` in it.
    fn command(&self, run: Run<'_>, scratch: &Path) -> Result<Command> {
        let Run { search, target, bug } = run;
        let program = match search {
            Search::Structured => "structured",
            Search::OwnOracle if Target::named(target).is_some_and(Target::has_mutator) => {
                "structured"
            }
            Search::Properties => "properties",
            _ => "plain",
        };
        let (corpus, findings) = (scratch.join("corpus"), scratch.join("findings"));
        [&corpus, &findings].into_iter().try_for_each(fs::create_dir)?;
        let mut command = fuzzer::command(&self.programs.join(program), &findings);
        // Above the 128 MiB window that libzstd may reserve with no bug at all.
        command.arg("-malloc_limit_mb=256").envs(bug.map(|bug| ("BUG", bug.to_string())));
        command.env("TARGET", target).envs(
            matches!(search, Search::OwnOracle | Search::Properties).then_some(("OWN_ORACLE", "1")),
        );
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
                .command(
                    Run { search: Search::PlainFromNothing, target: "segment", bug },
                    scratch.path(),
                )?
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
        let targets = self.bugs[bug].1.targets();
        let tried = if search == Search::OwnOracle { targets } else { &targets[..1] };
        let medians = tried
            .iter()
            .map(|target| self.median_of(Run { search, target, bug: Some(bug) }, trials));
        medians.filter_map(Result::transpose).next().transpose()
    }

    fn median_of(&self, run: Run<'_>, trials: u32) -> Result<Option<f64>> {
        let (mut times, mut timeouts) = (Vec::new(), 0);
        for seed in 1..=trials {
            match self.trial(run, seed)? {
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
    fn trial(&self, run: Run<'_>, seed: u32) -> Result<Option<f64>> {
        let (scratch, limit) = (tempfile::tempdir()?, self.args.limit_of(run.search).as_secs());
        let mut fuzzer = self.command(run, scratch.path())?;
        fuzzer
            .args([format!("-seed={seed}"), "-timeout=0".into(), "-verbosity=0".into()])
            .arg(scratch.path().join("corpus"));
        // The kernel counts the CPU time, so a busy machine neither shortens nor flatters a trial.
        let script = r#"TIMEFORMAT='%3U %3S'; ulimit -t "$0"; { time "$@" >/dev/null 2>&1; } 2>&1"#;
        let mut timed = checkout::command(["bash", "-c", script, &limit.to_string()]);
        timed.arg(fuzzer.get_program()).args(fuzzer.get_args()).env("LC_ALL", "C");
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
        if let Some(file) = finding {
            let control = tempfile::tempdir()?;
            let mut unpatched = self.command(Run { bug: None, ..run }, control.path())?;
            checkout::output(unpatched.arg(file)).context("a finding fails with no bug too")?;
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
        let baseline = Run { search: Search::PlainWithSeeds, target: "segment", bug: None };
        let plain = rate(&mut self.command(baseline, theirs.path())?, theirs.path())?;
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
    use super::plant;

    #[test]
    fn every_patch_applies_and_has_a_witness() {
        let bugs = plant::list(&[plant::usual_list()]).unwrap();
        plant::patched(&bugs).unwrap();
        assert!(bugs.iter().all(|bug| plant::witness(&bug.0).exists()));
    }

    #[test]
    fn the_deep_and_the_blind_bugs_apply_and_lie_in_every_layer() {
        for name in ["deep.toml", "blind.toml"] {
            let bugs = plant::list(&[plant::usual_list().with_file_name(name)]).unwrap();
            plant::patched(&bugs).unwrap();
            let targets =
                std::collections::BTreeSet::from_iter(bugs.iter().map(|bug| bug.1.targets()[0]));
            assert_eq!(Vec::from_iter(targets), ["consume", "partition", "produce", "segment"]);
        }
    }
}
