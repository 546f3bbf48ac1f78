//! Asks Apache Kafka about each input. `cargo xtask kafka` builds the adapter that this starts.

#![no_main]

use batchfuzz::generate::Generator;
use batchfuzz::mutate::Mutator;

libfuzzer_sys::fuzz_target!(|log: &[u8]| batchfuzz_fuzz::kafka::run(log));

batchfuzz::use_mutator!(batchfuzz_fuzz::tally::note_mutator(Mutator::new(
    Generator::default().up_to(5000)
)));
