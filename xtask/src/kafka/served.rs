//! Has Kafka's own log confirm that a broker can serve what `conform` calls well-formed.

use anyhow::Result;
use batchfuzz::conform::suite;
use batchfuzz::generate::{Generator, Settings};
use batchfuzz::selftest::consume::corpus::Base64;
use batchfuzz::verdict::Grade;
use batchfuzz::{Case, Codec, Decoder, Entry, Verdict};
use serde::Deserialize;

use super::Plan;
use super::judge::Judge;

/// Each log takes a directory of its own, so far fewer are tried than for the decoder.
const CASES_FOR_EACH_LOG: u64 = 200;
const MAX_SHOWN: usize = 5;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Served(Base64),
    Error(String),
}

pub fn run(plan: &Plan) -> Result<bool> {
    let settings = Settings { entries: vec![Entry::Fetch], max_bytes: 4000, compress: true };
    let generator = Generator::new(&settings, &[0, 1, 2], Codec::ALL);
    let seeds = 0..plan.cases.unwrap_or(200_000) / CASES_FOR_EACH_LOG;
    let generated = seeds.map(|seed| generator.case_from_seed(plan.seed.rotate_left(40) ^ seed));
    let named = suite::named(&[Entry::Fetch]).into_iter().map(|named| named.case);
    let mut decoder = Decoder::new();
    let (cases, logs): (Vec<_>, Vec<_>) =
        named.chain(generated).filter_map(|case| if_well_formed(case, &mut decoder)).unzip();

    let answers = Judge::start(&[], "batchfuzz.ServeJudge")?.ask_all(&logs)?;
    let problem = |((case, log), answer): ((&Case, &Base64), Answer)| match answer {
        Answer::Served(served) if served.0 == log.0 => None,
        Answer::Served(_) => Some(format!("Kafka's log serves other batches than the {case}")),
        Answer::Error(error) => Some(format!("Kafka's log says {error}\nof the {case}")),
    };
    let problems: Vec<_> = cases.iter().zip(&logs).zip(answers).filter_map(problem).collect();
    problems.iter().take(MAX_SHOWN).for_each(|problem| println!("NOT WELL-FORMED: {problem}\n"));
    let count = logs.len();
    println!(
        "Kafka's log stores and serves {} of {count} well-formed logs\n",
        count - problems.len()
    );
    Ok(problems.is_empty())
}

/// The case with its whole batches.
fn if_well_formed(case: Case, decoder: &mut Decoder) -> Option<(Case, Base64)> {
    let log = case.build()?.bytes;
    if Verdict::of(decoder, Entry::Fetch, &log).grade != Grade::WellFormed {
        return None;
    }
    let mut batches = decoder.batches(Entry::Fetch, &log);
    while batches.next_batch().is_some() {}
    Some((case, Base64(log[..batches.position()].into())))
}
