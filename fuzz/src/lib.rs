//! Joins libFuzzer to the oracle and the mutator. What each target asserts is in
//! `batchfuzz::selftest::oracle`, where corpus replay finds it too.

pub mod kafka;
mod sanitizer;
pub mod tally;

use std::cell::RefCell;

use batchfuzz::mutate::fail;
use batchfuzz::partition::{Damaged, Directory};
use batchfuzz::selftest::oracle::{FUZZING_LIMIT, Layer, Oracle, Target, allocation_budget};
use batchfuzz::selftest::partition::Specimen;
use batchfuzz_guide::decode::Decoder;
use batchfuzz_guide::diagnose::partition::InMemory;
use libfuzzer_sys::arbitrary::Unstructured;

/// The target of this name, with libFuzzer's own mutations.
#[macro_export]
macro_rules! plain_target {
    ($name:literal) => {
        libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            static TARGET: std::sync::LazyLock<&batchfuzz::selftest::oracle::Target> =
                std::sync::LazyLock::new(|| $crate::target($name));
            $crate::run(&TARGET, input);
        });
    };
}

/// The target of this name, with the structure-aware mutator.
#[macro_export]
macro_rules! structured_target {
    ($name:literal) => {
        $crate::plain_target!($name);
        batchfuzz::use_mutator!($crate::tally::note_mutator($crate::target($name).mutator()));
    };
}

thread_local! {
    static ORACLE: RefCell<Oracle> = RefCell::default();
    static GUIDE: RefCell<Decoder> = RefCell::new(Decoder::with_limit(FUZZING_LIMIT));
}

pub fn target(name: &str) -> &'static Target {
    Target::named(name).expect("every target is listed in batchfuzz::selftest::oracle::Target")
}

pub fn run(target: &Target, input: &[u8]) {
    let heap = allocation_counter::measure(|| {
        match ORACLE.with_borrow_mut(|oracle| target.check(oracle, input)) {
            Ok(reached) => tally::note(reached),
            Err(violation) => fail(violation),
        }
    });
    if heap.bytes_max > allocation_budget(input.len()) {
        fail(format!("{} bytes were allocated at once", heap.bytes_max));
    }
    ORACLE.with_borrow(|oracle| {
        GUIDE.with_borrow_mut(|decoder| guide(target, decoder, target.guiding_log(oracle, input)))
    });
}

/// Runs the copy of the rules that has coverage counters.
fn guide(target: &Target, decoder: &mut Decoder, log: &[u8]) {
    match target.layer {
        // The entries differ in a few branches, so one of them for each input is guidance enough.
        Layer::Decode => {
            let entry = target.entries[log.len() % target.entries.len()];
            batchfuzz_guide::walk(decoder, entry as usize, log)
        }
        Layer::Scan => batchfuzz_guide::scan(decoder, log),
        Layer::Partition => {
            let case = Damaged::draw(&mut Unstructured::new(log));
            let Directory { files, log_dir } = Specimen::of(&case).damaged;
            batchfuzz_guide::check(&InMemory { name: Directory::NAME.into(), files, log_dir })
        }
        Layer::Consume => _ = batchfuzz_guide::layers::consume(decoder, log),
        Layer::Produce => _ = batchfuzz_guide::layers::produce(decoder, log),
    }
}
