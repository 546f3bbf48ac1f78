//! Keeps corpus/: adds cases, and records verdicts that Kafka has confirmed.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use batchfuzz::conform::suite;
use batchfuzz::selftest::corpus::{Expected, Shelf, verdicts};
use batchfuzz::selftest::oracle::{Oracle, Target};
use batchfuzz::selftest::parity::Kafka;
use batchfuzz::{Codec, Decoder, Entry, Verdict};

use crate::{checkout, kafka};

const GOLDEN_PREFIX: &str = "kafka-wrote-";
const MAX_SEED_BYTES: usize = 400;

#[derive(clap::Args)]
pub struct RegressArgs {
    /// A crash file, such as fuzz/artifacts/legacy_deep/crash-0a1b
    file: PathBuf,
    /// A name that says what is special about it, such as torn-inner-at-block-end
    name: String,
    /// The target that found it, unless the file's directory has its name
    #[arg(long)]
    target: Option<String>,
}

pub fn shelf(target: &str) -> Shelf {
    Shelf::new(&checkout::path("corpus"), target)
}

fn shelved() -> impl Iterator<Item = &'static Target> {
    Target::ALL.iter().filter(|target| shelf(target.name).directory.exists())
}

pub fn every_case() -> Result<Vec<(String, Vec<u8>)>> {
    let shelves = shelved().map(|target| shelf(target.name).cases());
    Ok(shelves.collect::<Result<Vec<_>, _>>()?.concat())
}

pub fn regress(args: &RegressArgs) -> Result<bool> {
    let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    ensure!(
        !args.name.is_empty() && args.name.bytes().all(plain),
        "a name has only a-z, 0-9 and dashes"
    );
    let input = fs::read(&args.file).with_context(|| args.file.display().to_string())?;
    let named =
        |name: &String| Target::named(name).with_context(|| format!("there is no target {name:?}"));
    let by_directory = || Target::named(args.file.parent()?.file_name()?.to_str()?);
    let finder = args.target.as_ref().map(named).transpose()?.or_else(by_directory);
    let log = finder.map_or_else(|| Some(input.clone()), |finder| finder.failing_log(&input));
    let log = log.context(
        "that input draws a partition, which is no log; write the shrunk case that the target \
         prints as a test under proptests/partition",
    )?;
    let target =
        finder.filter(|finder| finder.takes_wire_bytes()).map_or("segment", |finder| finder.name);

    let (shelf, name) = (shelf(target), args.name.as_str());
    let file = shelf.path_of(name);
    ensure!(
        fs::read(&file).ok().is_none_or(|old| old == log),
        "{} holds another case",
        checkout::shown(&file)
    );
    let mut lines = if shelf.directory.exists() { shelf.expected()? } else { Vec::new() };
    lines.retain(|line| line.name != name);
    fs::create_dir_all(&shelf.directory)?;
    fs::write(&file, &log)?;
    println!("Saved {}", checkout::shown(&file));

    let mut kafka =
        kafka::has_java().then(|| kafka::build().and_then(|()| kafka::start())).transpose()?;
    let judged = std::panic::AssertUnwindSafe(|| confirmed(kafka.as_mut(), name, &log));
    let result = std::panic::catch_unwind(judged)
        .unwrap_or_else(|_| Err(anyhow::anyhow!("the decoder panics")));
    let passed = result.is_ok();
    match result {
        Ok(new) => lines.extend(new),
        Err(error) => println!(
            "It still fails: {error}\n`cargo test` fails until you fix that and run this again."
        ),
    }
    lines.sort_by(|one, other| one.name.cmp(&other.name));
    shelf.record(&lines)?;
    if passed && kafka.is_none() {
        println!("Without Java, Kafka has not confirmed its verdict. `cargo xtask kafka` will.");
    }
    Ok(passed)
}

/// The verdicts on one case, if the oracle passes it and Kafka agrees.
fn confirmed(kafka: Option<&mut Kafka>, name: &str, log: &[u8]) -> Result<Vec<Expected>> {
    Oracle::default().check_bytes(Entry::ALL, log)?;
    let mut decoder = Decoder::new();
    let requests: Vec<_> = Entry::ALL.iter().map(|&entry| (entry, log)).collect();
    if let Some(kafka) = kafka {
        let all =
            kafka.compare_all(&requests, |entry, log| Verdict::of(&mut decoder, entry, log))?;
        for (entry, compared) in Entry::ALL.iter().zip(all) {
            let differs = |difference| anyhow::anyhow!("{name} through {entry}: {difference}");
            compared.agreement.map_err(differs)?;
        }
    }
    Ok(verdicts(&mut decoder, name, Entry::ALL, log))
}

/// Has Kafka write the golden files again, adds cases for new faults, and records every verdict.
pub fn remake(kafka_version: &str) -> Result<bool> {
    let written = tempfile::tempdir()?;
    checkout::run(kafka::tool().arg("golden").arg(written.path()))?;
    let golden = checkout::directory("corpus/segment")?;
    for file in checkout::files(written.path())? {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        fs::copy(&file, golden.join(format!("{GOLDEN_PREFIX}{name}")))?;
    }
    add_seeds()?;
    let mut kafka = kafka::start()?;
    for target in shelved() {
        let shelf = shelf(target.name);
        let cases =
            shelf.cases()?.into_iter().map(|(name, log)| confirmed(Some(&mut kafka), &name, &log));
        shelf.record(&cases.collect::<Result<Vec<_>>>()?.concat())?;
    }
    fs::write(checkout::path("corpus/confirmed-by.txt"), format!("{kafka_version}\n"))?;
    let mut remake_docs =
        checkout::command(["cargo", "test", "--quiet", "--test", "proptests", "docs::"]);
    checkout::run(remake_docs.env("BATCHFUZZ_REMAKE_DOCS", "1"))?;
    Ok(true)
}

/// The files that Kafka's own writer made.
pub fn golden_files() -> Result<Vec<(String, Vec<u8>)>> {
    Ok(every_case()?.into_iter().filter(|case| case.0.starts_with(GOLDEN_PREFIX)).collect())
}

/// One small case for each outcome of each fault, and for each valid shape. Old ones stay.
fn add_seeds() -> Result<()> {
    let (mut decoder, mut seen) = (Decoder::new(), BTreeSet::new());
    for named in suite::named(Entry::ALL) {
        let log = named.case.build().context("the suite builds")?.bytes;
        let [_, magic, codec, what, detail] = named.name.split('/').collect::<Vec<_>>()[..] else {
            continue;
        };
        let (what, is_fault) = if what == "valid" { (detail, false) } else { (what, true) };
        let of_framing = named.case.log.batches.first().is_some_and(|batch| {
            batch.packing
                != batchfuzz::model::Packing { codec: batch.packing.codec, ..Default::default() }
        });
        let target = match (magic, codec) {
            _ if of_framing || (what.starts_with(codec) && codec != Codec::None.name()) => codec,
            ("v2", _) => "v2_batch",
            (_, "none") => "legacy_plain",
            _ => "legacy_deep",
        };
        let verdict = Verdict::of(&mut decoder, named.case.entry, &log);
        let outcome = verdict.defect().map(|defect| (defect.id, defect.cause));
        // What holds for every format needs a case in one of them.
        let in_every_format = named
            .case
            .fault()
            .is_none_or(|(fault, _)| fault.kind.place.codecs.len() == Codec::ALL.len());
        let format = if in_every_format && !of_framing { "" } else { target };
        // Compressed records are read by other code, and a tolerated fault's variants share no outcome.
        let compressed_records = is_fault
            && named.case.fault().is_some_and(|(fault, _)| fault.kind.place.magics == [2])
            && codec != "none";
        let variant = (is_fault && outcome.is_none()).then_some(detail);
        let novelty = (format, compressed_records, what, outcome, variant);
        let name = if is_fault {
            format!("{magic}-{codec}-{what}-{detail}")
        } else {
            format!("{magic}-{codec}-{what}")
        };
        let file = shelf(target).path_of(&name);
        if log.len() <= MAX_SEED_BYTES && seen.insert(format!("{novelty:?}")) && !file.exists() {
            fs::create_dir_all(shelf(target).directory)?;
            fs::write(file, log)?;
        }
    }
    Ok(())
}
