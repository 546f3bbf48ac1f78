//! The decoder, compiled a second time with coverage counters, to guide libFuzzer.
//!
//! Counters go on whole crates. With this copy, the oracle and the mutator can do without them.

#[path = "../../../src/catalogue/mod.rs"]
pub mod catalogue;
#[path = "../../../src/decode/mod.rs"]
pub mod decode;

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
