//! No bytes cause a panic, an outsized allocation, or an error that the bytes do not bear out.

use batchfuzz::mutate::without_libfuzzer;
use batchfuzz::oracle::{Oracle, Target, Violation, allocation_budget};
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
    let log = batchfuzz::model::Log::of_one_record().encode();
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

struct Hex(Vec<u8>);

impl std::fmt::Debug for Hex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("bytes ")?;
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
