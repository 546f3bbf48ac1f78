//! No bytes cause a panic, an outsized allocation, or an error that the bytes do not bear out.

use std::collections::BTreeSet;

use batchfuzz::model::{Batch, Log, Record};
use batchfuzz::mutate::{Mutator, without_libfuzzer};
use batchfuzz::selftest::oracle::{Oracle, Target, Violation, allocation_budget};
use batchfuzz::{Codec, Entry, ErrorId, verdict};
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};

use crate::support::for_all;

/// What a fuzz target does with one input.
pub fn run_target(target: &Target, oracle: &mut Oracle, input: &[u8]) -> Result<(), Violation> {
    let mut result = Ok(());
    let heap = allocation_counter::measure(|| result = target.check(oracle, input).map(drop));
    assert!(
        heap.bytes_max <= allocation_budget(input.len()),
        "{} bytes were allocated",
        heap.bytes_max
    );
    result
}

#[test]
fn random_bytes_pass_every_target() {
    let mut oracle = Oracle::default();
    for target in Target::ALL {
        for_all(300, vec(any::<u8>(), 0..200), |input| run_target(target, &mut oracle, &input));
    }
}

#[test]
fn chains_of_mutations_pass_every_target() {
    let mut oracle = Oracle::default();
    for target in Target::ALL.iter().filter(|target| target.takes_wire_bytes()) {
        let mutator = std::cell::RefCell::new(target.mutator());
        let mutated = vec(any::<u32>(), 1..8).prop_map(|seeds| {
            let mut buffer = vec![0; 4096];
            let mutate = |size, seed| {
                mutator.borrow_mut().mutate(&mut buffer, size, 4096, seed, without_libfuzzer)
            };
            let size = seeds.into_iter().fold(0, mutate);
            Hex(buffer[..size].into())
        });
        for_all(6000, mutated, |Hex(input)| run_target(target, &mut oracle, &input));
    }
}

#[test]
fn the_mutator_keeps_within_a_limit_below_the_current_size() {
    let mut mutator = Target::named("segment").unwrap().mutator();
    let log = Log::of_one_record().encode();
    for (seed, max_size) in (0..2000).zip((0..100).cycle()) {
        let mut buffer = log.clone();
        buffer.resize(log.len().max(max_size), 0);
        assert!(
            mutator.mutate(&mut buffer, log.len(), max_size, seed, without_libfuzzer) <= max_size
        );
        let mut crossed = vec![0; max_size * 2];
        assert!(mutator.cross(&log, &buffer, &mut crossed, seed) <= crossed.len());
    }
}

/// What `mutator` makes of `start`, in chains of five as under libFuzzer.
fn mutations(mut mutator: Mutator, start: &[u8], count: u32) -> Vec<Vec<u8>> {
    let (mut buffer, mut size) = (vec![0; 4096], 0);
    let mutate = |seed: u32| {
        if seed.is_multiple_of(5) {
            size = start.len();
            buffer[..size].copy_from_slice(start);
        }
        size = mutator.mutate(&mut buffer, size, 4096, seed, without_libfuzzer);
        buffer[..size].to_vec()
    };
    (0..count).map(mutate).collect()
}

fn records_of(logs: &[Vec<u8>]) -> impl Iterator<Item = Vec<verdict::Record>> {
    let mut oracle = Oracle::default();
    logs.iter().map(move |log| oracle.verdict(Entry::Fetch, log).records)
}

#[test]
fn from_nothing_the_mutator_soon_reaches_every_error() {
    let (target, mut oracle) = (Target::named("segment").unwrap(), Oracle::default());
    let mut unreached = BTreeSet::from_iter(ErrorId::ALL.iter().copied());
    for log in mutations(target.mutator(), &[], 2000) {
        target.check(&mut oracle, &log).unwrap().errors().for_each(|id| _ = unreached.remove(&id));
    }
    unreached.remove(&ErrorId::BatchLimit);
    assert_eq!(Vec::from_iter(unreached), [ErrorId::SegmentTooLarge]);
}

#[test]
fn the_mutator_fits_long_values_and_lists_into_small_inputs() {
    let start = Log::of_one_record().encode();
    let logs = mutations(Target::named("segment").unwrap().mutator(), &start, 2000);
    let count = |test: fn(&[verdict::Record]) -> bool| {
        records_of(&logs).filter(|records| test(records)).count()
    };
    assert!(count(|all| all.len() > 255) >= 3);
    assert!(count(|all| all.iter().any(|one| one.headers.len() > 255)) >= 3);
    assert!(count(|all| all.iter().any(|one| one.value.iter().flatten().count() > 65_535)) >= 3);
}

#[test]
fn the_mutator_seldom_builds_on_a_slow_input() {
    let record = Record { headers: vec![("slow".into(), None); 4000], ..Record::default() };
    let start = Log::of([Batch::new(2, Codec::Zstd, [record])]).encode();
    let logs = mutations(Target::named("segment").unwrap().mutator(), &start, 2000);
    let is_slow =
        |records: &Vec<verdict::Record>| records.iter().any(|one| one.headers.len() == 4000);
    assert!((1..20).contains(&records_of(&logs).filter(is_slow).count()));
}

struct Hex(Vec<u8>);

impl std::fmt::Debug for Hex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("bytes ")?;
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
