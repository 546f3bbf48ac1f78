//! Joins libFuzzer to the oracle and the mutator. What each target asserts is in
//! `batchfuzz::selftest::oracle`, where corpus replay finds it too.

pub mod kafka;
mod sanitizer;
pub mod tally;

use std::cell::RefCell;

use batchfuzz::mutate::fail;
use batchfuzz::selftest::oracle::{FUZZING_LIMIT, Oracle, Target, allocation_budget};
use batchfuzz_guide::decode::Decoder;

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
    let log = target.guiding_log(input);
    // The entries differ in a few branches, so one of them for each input is guidance enough.
    let entry = target.entries[log.len() % target.entries.len()];
    GUIDE.with_borrow_mut(|decoder| match target.scans() {
        true => batchfuzz_guide::scan(decoder, &log),
        false => batchfuzz_guide::walk(decoder, entry as usize, &log),
    });
}
