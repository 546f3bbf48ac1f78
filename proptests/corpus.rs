//! Replays corpus/ through the functions that the fuzz targets call.

use batchfuzz::selftest::corpus::{Shelf, verdicts};
use batchfuzz::selftest::oracle::{Oracle, Target};
use batchfuzz::{Decoder, Entry, ErrorId, Verdict};

use crate::bytes::run_target;
use crate::support::in_checkout;

fn shelves() -> impl Iterator<Item = Shelf> {
    let shelves = Target::ALL.iter().map(|target| Shelf::new(&in_checkout("corpus"), target.name));
    shelves.filter(|shelf| shelf.directory.exists())
}

pub fn every_case() -> Vec<(String, Vec<u8>)> {
    let cases: Vec<_> = shelves().flat_map(|shelf| shelf.cases().unwrap()).collect();
    assert!(!cases.is_empty(), "corpus/ is missing");
    cases
}

#[test]
fn every_case_has_its_recorded_verdicts() {
    let mut decoder = Decoder::new();
    for shelf in shelves() {
        let mut expected = shelf.expected().unwrap();
        for (name, log) in shelf.cases().unwrap() {
            let recorded: Vec<_> = expected.extract_if(.., |line| line.name == name).collect();
            let file = shelf.path_of(&name);
            assert!(
                !recorded.is_empty(),
                "no verdict yet: cargo xtask regress {} {name}",
                file.display()
            );
            assert_eq!(
                verdicts(&mut decoder, &name, Entry::ALL, &log),
                recorded,
                "{}",
                file.display()
            );
        }
        assert_eq!(expected, [], "these verdicts have no file");
    }
}

#[test]
fn under_a_tiny_limit_a_case_is_refused_or_read_as_before() {
    for (name, log) in every_case() {
        let [roomy, tight] = [Decoder::default(), Decoder::with_limit(64)]
            .map(|mut decoder| Verdict::of(&mut decoder, Entry::Fetch, &log));
        let past_limit = tight.error.is_some_and(|error| error.id() == ErrorId::BatchLimit);
        assert!(roomy.records.starts_with(&tight.records), "{name}");
        assert!(past_limit || tight.error == roomy.error, "{name}");
    }
}

#[test]
fn every_case_passes_every_target() {
    let mut oracle = Oracle::default();
    for (name, log) in every_case() {
        for target in Target::ALL {
            if let Err(broken) = run_target(target, &mut oracle, &log) {
                panic!("{name} fails {}: {broken}", target.name);
            }
        }
    }
}
