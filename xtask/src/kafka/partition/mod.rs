//! Has Kafka's own log judge the partition model, `check` and `repair`.

mod hearing;
mod totals;
mod written;

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
use batchfuzz::partition::Damaged;
use batchfuzz::selftest::partition::corpus::{self, Recorded};
use batchfuzz::selftest::partition::{Broken, Specimen, Trial, check_case};

use super::Plan;
use crate::checkout;
use hearing::{Kafka, Seeks};
use totals::Totals;

const DEFAULT_CASES: u64 = 1000;
/// For each this many damaged partitions, Kafka also plays the life of a sound one.
const CASES_PER_LIFE: u64 = 10;
/// Shrinking is ten times slower where only Kafka can tell that a case fails.
const MAX_TRIES_WITH_KAFKA: usize = 120;
const SAVED: &str = "fuzz/artifacts/kafka";
/// Each core gets a judge, up to this many, as each one is a JVM.
const MAX_JUDGES: usize = 4;

pub fn run(plan: &Plan) -> Result<bool> {
    let (started, mut kafka) = (Instant::now(), Kafka::start()?);
    let corpus_agrees = judge_corpus(&mut kafka, plan.record)?;
    let (totals, begun) = (Mutex::new(Totals::default()), AtomicU64::new(0));
    let first_judge = Mutex::new(Some(kafka));
    let judges = checkout::cores().min(MAX_JUDGES);
    let ended = checkout::in_parallel(judges, &vec![(); judges], |()| {
        let warm = first_judge.lock().expect("no judge panicked").take();
        let mut kafka = warm.map_or_else(Kafka::start, Ok)?;
        let numbers = std::iter::repeat_with(|| begun.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|&done| !plan.is_over(started, done, DEFAULT_CASES)) {
            let seed = plan.seed.rotate_left(40) ^ number;
            judge_seed(&mut kafka, seed, &totals).with_context(|| format!("at case {seed}"))?;
        }
        Ok(())
    });
    let totals = totals.into_inner().expect("no judge panicked");
    totals.print(started.elapsed());
    ended?;
    Ok(corpus_agrees && totals.are_right())
}

fn judge_seed(kafka: &mut Kafka, seed: u64, totals: &Mutex<Totals>) -> Result<()> {
    let totals = || totals.lock().expect("no judge panicked");
    if seed.is_multiple_of(CASES_PER_LIFE) && !totals().is_model_wrong() {
        let agrees = written::agrees(kafka.judge(), seed)?;
        totals().add_life(agrees);
    }
    let case = Damaged::from_seed(seed);
    let specimen = Specimen::of(&case);
    let hearing = kafka.hear(&specimen, Seeks::Advised)?;
    let new = totals().add(&specimen, &hearing);
    new.into_iter().try_for_each(|broken| shrink_and_save(kafka, case.clone(), broken, seed))
}

/// Also compares Kafka's verdicts with the recorded ones, or records them.
fn judge_corpus(kafka: &mut Kafka, record: bool) -> Result<bool> {
    let folder = checkout::path("corpus");
    let old = if record { Vec::new() } else { corpus::recorded(&folder)? };
    let (mut lines, mut agreed) = (Vec::new(), true);
    for (name, specimen) in corpus::cases(&folder)? {
        let hearing = kafka.hear(&specimen, if record { Seeks::Likely } else { Seeks::Advised })?;
        hearing.broken.iter().for_each(|broken| println!("{name} breaks {broken}\n"));
        let files = corpus::fingerprint(&specimen.damaged);
        let line = Recorded { name, files, verdicts: hearing.verdicts };
        let is_recorded = record || old.iter().any(|old| is_same_but_for_seeks(old, &line));
        if !is_recorded {
            println!("{} is not as recorded; see --record: {:?}\n", line.name, line.verdicts);
        }
        agreed &= is_recorded && hearing.broken.is_empty();
        lines.push(line);
    }
    // These are Kafka's alone, so they hold whatever batchfuzz made of the cases.
    if record {
        corpus::record(&folder, &lines)?;
    }
    println!("partition: {} corpus cases", lines.len());
    Ok(agreed)
}

fn is_same_but_for_seeks(one: &Recorded, other: &Recorded) -> bool {
    let without_seeks = |line: &Recorded| {
        let mut line = line.clone();
        line.verdicts.iter_mut().for_each(|verdict| verdict.working_seeks.clear());
        line
    };
    one.name == other.name && without_seeks(one) == without_seeks(other)
}

/// Prints a small case that breaks the same promise, and saves it as JSON and as files.
fn shrink_and_save(kafka: &mut Kafka, case: Damaged, broken: &Broken, seed: u64) -> Result<()> {
    let is_same = |other: &Broken| other.promise == broken.promise;
    let needs_kafka = !check_case(&case).is_err_and(|other| is_same(&other));
    let mut again = |case: &Damaged| match needs_kafka {
        true => {
            kafka.hear(&Specimen::of(case), Seeks::Advised).ok()?.broken.into_iter().find(is_same)
        }
        false => check_case(case).err().filter(is_same),
    };
    let mut tries = 0..if needs_kafka { MAX_TRIES_WITH_KAFKA } else { usize::MAX };
    let small = case.shrink(|case| tries.next().is_some() && again(case).is_some());
    let text = format!("{}\nin the {small}\n", again(&small).as_ref().unwrap_or(broken));
    let folder = checkout::directory(SAVED)?.join(format!("partition-{:?}-{seed}", broken.promise));
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let specimen = Specimen::of(&small);
    specimen.damaged.write(&folder)?;
    fs::write(folder.join("case.txt"), &text)?;
    fs::write(folder.join("case.json"), serde_json::to_string(&specimen)? + "\n")?;
    println!(
        "{text}repeat with: cargo xtask kafka --replay {}/case.json\n",
        checkout::shown(&folder)
    );
    Ok(())
}

/// Judges one saved case, and shows all that was said about it.
pub fn replay(file: &Path) -> Result<bool> {
    let read = || anyhow::Ok(serde_json::from_slice::<Specimen>(&fs::read(file)?)?);
    let specimen =
        read().with_context(|| format!("cannot read a partition from {}", file.display()))?;
    println!("{}\n", specimen.damage.join("\n"));
    if let Ok(Trial { report, repaired, .. }) = Trial::of(&specimen) {
        println!(
            "check: {report:?}\n\nrepair: {:?}\n",
            repaired.map(|it| (it.report, it.undecided))
        );
    }
    let hearing = Kafka::start()?.hear(&specimen, Seeks::Likely)?;
    hearing.verdicts.iter().for_each(|verdict| println!("Kafka: {verdict:?}\n"));
    hearing.broken.iter().for_each(|broken| println!("It breaks {broken}\n"));
    Ok(hearing.broken.is_empty())
}
