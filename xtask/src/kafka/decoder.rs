//! Compares the decoder and the faults with kafka-clients.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::Result;
use batchfuzz::catalogue::Origin;
use batchfuzz::conform::suite;
use batchfuzz::generate::{Generator, Settings};
use batchfuzz::mutate::{Mutator, without_libfuzzer};
use batchfuzz::selftest::oracle::Target;
use batchfuzz::selftest::parity::{self, Agreement, Compared, Kafka};
use batchfuzz::verdict::Difference;
use batchfuzz::{Case, Codec, Decoder, Entry, ErrorId, Prediction, Verdict, shrink};

use super::{Plan, start};
use crate::checkout::{self, table};
use crate::corpus;

/// Cases are sent, and seeded, in rounds of this many.
const ROUND: u64 = 500;
/// Kafka leaks a zstd stream with each negative count, so its process is replaced now and then.
const CASES_A_JVM: usize = 2_000_000;
const MAX_INPUT: usize = 4096;
const MAX_DIFFERENCES: usize = 3;

struct Input {
    source: &'static str,
    entry: Entry,
    bytes: Vec<u8>,
    /// For a case with a model.
    predicted: Option<(Case, Prediction)>,
}

impl Input {
    fn from_case(source: &'static str, case: Case) -> Option<Self> {
        let built = case.build()?;
        Some(Self {
            source,
            entry: case.entry,
            bytes: built.bytes,
            predicted: Some((case, built.predicted)),
        })
    }
}

#[derive(Default)]
struct Totals {
    sources: BTreeMap<&'static str, u64>,
    agreements: BTreeMap<Agreement, u64>,
    errors: BTreeMap<ErrorId, u64>,
    differences: Vec<String>,
}

pub fn run(plan: &Plan) -> Result<bool> {
    super::require_older_gzip_reader()?;
    let totals = Mutex::new(Totals::default());
    let mut fixed = Vec::new();
    for (_, bytes) in corpus::every_case()? {
        let input =
            |&entry| Input { source: "corpus", entry, bytes: bytes.clone(), predicted: None };
        fixed.extend(Entry::ALL.iter().map(input));
    }
    fixed.extend(
        suite::named(Entry::ALL)
            .into_iter()
            .filter_map(|named| Input::from_case("named suite", named.case)),
    );
    let mut judge = Judge::new(&totals)?;
    fixed.chunks(ROUND as usize).try_for_each(|inputs| judge.compare(inputs))?;
    let version = judge.kafka.name().to_owned();
    drop(judge);

    let (started, next_round) = (Instant::now(), AtomicU64::new(0));
    let counts = checkout::in_parallel(checkout::cores(), &vec![(); checkout::cores()], |()| {
        let (mut judge, mut source, mut count) = (Judge::new(&totals)?, Source::new(), 0);
        loop {
            let round = next_round.fetch_add(1, Ordering::Relaxed);
            if plan.is_over(started, round * ROUND, 200_000)
                || judge.totals().differences.len() >= MAX_DIFFERENCES
            {
                return Ok(count);
            }
            let inputs = source.round(plan.seed.rotate_left(40) ^ round);
            judge.compare(&inputs)?;
            count += inputs.len();
            if count.is_multiple_of(CASES_A_JVM) {
                judge = Judge::new(&totals)?;
            }
        }
    })?;
    let rate = counts.iter().sum::<usize>() as f64 / started.elapsed().as_secs_f64();
    let totals = totals.into_inner().expect("no worker panicked");
    print_totals(&totals, &version, rate);
    if plan.record && totals.differences.is_empty() {
        return corpus::remake(&version);
    }
    Ok(totals.differences.is_empty())
}

fn print_totals(totals: &Totals, version: &str, rate: f64) {
    let all: u64 = totals.sources.values().sum();
    let row = |name: &str, count: u64| {
        vec![name.into(), count.to_string(), format!("{:.3}%", 100.0 * count as f64 / all as f64)]
    };
    let hits = |id: &ErrorId| totals.errors.get(id).copied().unwrap_or(0);
    // No adapter request can carry a file of 2 GiB.
    let raisable =
        |id: &&ErrorId| id.facts().origin != Origin::Limit && **id != ErrorId::SegmentTooLarge;
    let errors = ErrorId::ALL.iter().filter(raisable).map(|id| row(id.name(), hits(id)));
    println!("{}\n", table(&["Error", "Cases", "Share"], errors));
    let sources = totals.sources.iter().map(|(source, &count)| row(source, count));
    println!("{}\n", table(&["Source", "Cases", "Share"], sources));
    let agreements =
        totals.agreements.iter().map(|(agreement, &count)| row(agreement.name(), count));
    println!("{}\n", table(&["Agreement", "Cases", "Share"], agreements));
    totals.differences.iter().for_each(|difference| println!("{difference}\n"));
    println!(
        "{all} cases against {version}, {rate:.0} a second; differences: {}",
        totals.differences.len()
    );
}

/// Makes the cases of a round from its seed alone, so that a run repeats on any number of cores.
struct Source {
    generator: Generator,
    mutators: Vec<Mutator>,
}

impl Source {
    fn new() -> Self {
        let settings = Settings { entries: Entry::ALL.into(), max_bytes: 40_000, compress: true };
        let mutators =
            Target::ALL.iter().filter(|target| target.takes_wire_bytes()).map(Target::mutator);
        Self {
            generator: Generator::new(&settings, &[0, 1, 2], Codec::ALL),
            mutators: mutators.collect(),
        }
    }

    fn round(&mut self, seed: u64) -> Vec<Input> {
        let mut rng = fastrand::Rng::with_seed(seed);
        self.mutators.iter_mut().for_each(Mutator::forget);
        let mut inputs = Vec::new();
        while inputs.len() < ROUND as usize / 2 {
            let case = self.generator.case_from_seed(rng.u64(..));
            inputs.extend(Input::from_case(
                if case.fault().is_some() { "faults" } else { "valid logs" },
                case,
            ));
        }
        while inputs.len() < ROUND as usize {
            let (mutator, mut buffer, mut size) =
                (rng.usize(..self.mutators.len()), [0; MAX_INPUT], 0);
            for step in 0..6 {
                size = self.mutators[mutator].mutate(
                    &mut buffer,
                    size,
                    MAX_INPUT,
                    rng.u32(..),
                    without_libfuzzer,
                );
                let entry = Entry::ALL[rng.usize(..Entry::ALL.len())];
                // The first step only generates.
                inputs.extend((step > 0).then(|| Input {
                    source: "mutator",
                    entry,
                    bytes: buffer[..size].into(),
                    predicted: None,
                }));
            }
        }
        inputs
    }
}

/// How one input agrees and its error, or which side of ours differs from Kafka and how.
type Judged = Result<(Agreement, Option<ErrorId>), (&'static str, Difference)>;

struct Judge<'a> {
    kafka: Kafka,
    decoder: Decoder,
    totals: &'a Mutex<Totals>,
}

impl<'a> Judge<'a> {
    fn new(totals: &'a Mutex<Totals>) -> Result<Self> {
        Ok(Self { kafka: start()?, decoder: Decoder::new(), totals })
    }

    fn totals(&self) -> std::sync::MutexGuard<'a, Totals> {
        self.totals.lock().expect("no worker panicked")
    }

    fn compare(&mut self, inputs: &[Input]) -> Result<()> {
        for (input, result) in inputs.iter().zip(self.judge(inputs)?) {
            let mut totals = self.totals();
            *totals.sources.entry(input.source).or_default() += 1;
            match result {
                Ok((agreement, error)) => {
                    *totals.agreements.entry(agreement).or_default() += 1;
                    if let Some(id) = error.filter(|_| agreement < Agreement::OurLimit) {
                        *totals.errors.entry(id).or_default() += 1;
                    }
                }
                Err(_) if totals.differences.len() >= MAX_DIFFERENCES => {}
                Err(_) => {
                    let described = self.shrink_and_save(input, totals.differences.len() + 1)?;
                    totals.differences.push(described);
                }
            }
        }
        Ok(())
    }

    fn judge(&mut self, inputs: &[Input]) -> Result<Vec<Judged>> {
        let logs: Vec<_> = inputs.iter().map(|input| (input.entry, &input.bytes[..])).collect();
        let ours = |entry, log: &[u8]| Verdict::of(&mut self.decoder, entry, log);
        let judged = |(input, Compared { ours, kafka, agreement }): (&Input, Compared)| {
            let agreement = agreement.map_err(|difference| ("decoder", difference))?;
            if let Some((_, predicted)) = &input.predicted {
                parity::compare_prediction(predicted, &kafka)
                    .map_err(|difference| ("prediction", difference))?;
            }
            Ok((agreement, ours.error.map(|error| error.id())))
        };
        Ok(inputs.iter().zip(self.kafka.compare_all(&logs, ours)?).map(judged).collect())
    }

    fn differs(&mut self, input: &Input) -> Option<(&'static str, Difference)> {
        self.judge(std::slice::from_ref(input)).ok()?.remove(0).err()
    }

    fn shrink_and_save(&mut self, input: &Input, number: usize) -> Result<String> {
        let of_bytes = |bytes: Vec<u8>| Input {
            source: input.source,
            entry: input.entry,
            bytes,
            predicted: None,
        };
        let shrunk = match &input.predicted {
            Some((case, _)) => {
                let fails = |case: &Case| {
                    Input::from_case(input.source, case.clone())
                        .is_some_and(|input| self.differs(&input).is_some())
                };
                Input::from_case(input.source, shrink::case(case.clone(), fails))
            }
            None => Some(of_bytes(shrink::bytes(input.bytes.clone(), |bytes| {
                self.differs(&of_bytes(bytes.into())).is_some()
            }))),
        };
        let shrunk = shrunk.as_ref().unwrap_or(input);
        let file =
            checkout::directory("fuzz/artifacts/kafka")?.join(format!("difference-{number}"));
        fs::write(&file, &shrunk.bytes)?;
        let mut text =
            format!("DIFFERENCE through {}, saved as {}", shrunk.entry, checkout::shown(&file));
        match self.differs(shrunk) {
            Some((side, Difference { field, expected, actual, .. })) => {
                text += &format!("\n  {field}\n  Kafka: {expected}\n  our {side}: {actual}");
            }
            None => text += "\n  It did not happen again.",
        }
        text.extend(shrunk.predicted.iter().map(|(case, _)| format!("\n  in the {case}")));
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::Source;

    #[test]
    fn a_round_does_not_depend_on_the_rounds_before_it() {
        let bytes = |source: &mut Source, seed| {
            source.round(seed).into_iter().map(|input| input.bytes).collect::<Vec<_>>()
        };
        let mut used = Source::new();
        bytes(&mut used, 1);
        assert!(bytes(&mut used, 2) == bytes(&mut Source::new(), 2));
    }
}
