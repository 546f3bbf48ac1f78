//! Kafka's rules and `diagnose`, compiled a second time with coverage counters, to guide libFuzzer.
//!
//! Counters go on whole crates. With this copy, the oracle and the mutator can do without them.

#[path = "../../../src/diagnose/mod.rs"]
pub mod diagnose;
#[path = "../../../src/kafka/mod.rs"]
pub mod kafka;
pub mod layers;

pub use kafka::{catalogue, decode};

use catalogue::Entry;
use decode::Decoder;

/// Reads `log` through the entry of this index in `Entry::ALL`, and on past any error.
#[inline(never)]
pub fn walk(decoder: &mut Decoder, entry: usize, log: &[u8]) {
    let mut batches = decoder.batches(Entry::ALL[entry], log);
    while let Some(batch) = batches.next_batch() {
        std::hint::black_box(batch.is_ok());
    }
}

/// Scans `log` as `batchfuzz check` does.
#[inline(never)]
pub fn scan(decoder: &mut Decoder, log: &[u8]) {
    std::hint::black_box(diagnose::scan(log, decoder, &mut |_| Ok(())).is_ok());
}

/// Checks a whole partition as `batchfuzz check` does.
#[inline(never)]
pub fn check(directory: &diagnose::partition::InMemory) {
    std::hint::black_box(diagnose::partition::check(directory, &Default::default()).is_ok());
}
