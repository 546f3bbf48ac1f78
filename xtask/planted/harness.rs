//! The one comparison that every fuzzer in the benchmark makes: the patched decoder, which has
//! coverage counters, against the same decoder with no bug switched on.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};

use batchfuzz::selftest::oracle::FUZZING_LIMIT;

#[path = "../../fuzz/src/tally.rs"]
#[allow(dead_code)]
mod tally;

#[path = "../../fuzz/src/sanitizer.rs"]
mod sanitizer;

/// A hash of all that a consumer gets from `$log`, and whether decompressed bytes were parsed.
macro_rules! outcome {
    ($side:ident, $decoder:expr, $log:expr) => {{
        use $side::catalogue::{Entry, ErrorId};
        let (mut hash, mut inside) = (DefaultHasher::new(), false);
        for entry in [Entry::Fetch, Entry::Segment] {
            let mut batches = $decoder.batches(entry, $log);
            while let Some(batch) = batches.next_batch() {
                match batch {
                    Ok(batch) => {
                        inside |= batch.decompressed().is_some_and(|body| !body.is_empty());
                        (batch.header.next_offset(), batch.header.is_control()).hash(&mut hash);
                        for record in batch.records() {
                            (record.offset, record.timestamp, record.sequence).hash(&mut hash);
                            let sum = |bytes: Option<&[u8]>| {
                                bytes.map(|bytes| (bytes.len(), bytes.last().copied()))
                            };
                            (sum(record.key), sum(record.value)).hash(&mut hash);
                            record
                                .headers
                                .for_each(|one| (one.key, sum(one.value)).hash(&mut hash));
                        }
                    }
                    Err(error) => {
                        inside |=
                            matches!(error.position, $side::decode::Position::Decompressed(_))
                                || error.id() == ErrorId::WrapperOffsetTooSmall;
                        (error.id() as u8, error.defect.numbers).hash(&mut hash);
                    }
                }
            }
        }
        (hash.finish(), inside)
    }};
}

thread_local! {
    static SOUND: RefCell<batchfuzz::Decoder> = RefCell::new(batchfuzz::Decoder::with_limit(FUZZING_LIMIT));
    static PATCHED: RefCell<batchfuzz_guide::decode::Decoder> =
        RefCell::new(batchfuzz_guide::decode::Decoder::with_limit(FUZZING_LIMIT));
}

fn number(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}

/// Switches on the bug and the CRC setting that the environment names.
pub fn set_up() {
    let crc_off = number("CRC_OFF").is_some();
    batchfuzz::decode::planted::select(u32::MAX, crc_off);
    batchfuzz_guide::decode::planted::select(number("BUG").unwrap_or(u32::MAX), crc_off);
}

pub fn compare(log: &[u8]) {
    let (sound, inside) = SOUND.with_borrow_mut(|decoder| outcome!(batchfuzz, decoder, log));
    let (patched, _) = PATCHED.with_borrow_mut(|decoder| outcome!(batchfuzz_guide, decoder, log));
    assert_eq!(sound, patched, "the decoders differ");
    let mut reached = batchfuzz::selftest::oracle::Reached::default();
    reached.inside_compressed = inside;
    tally::note(reached);
}

/// The two main properties of `cargo test`, in turn and without end. They need no second decoder.
pub fn property_tests() {
    use batchfuzz::generate::{Generator, Settings};
    batchfuzz::decode::planted::select(number("BUG").unwrap_or(u32::MAX), false);
    let settings = Settings { entries: batchfuzz::Entry::ALL.into(), ..Settings::default() };
    let generator = Generator::new(&settings, &[0, 1, 2], batchfuzz::Codec::ALL);
    let mut oracle = batchfuzz::selftest::oracle::Oracle::with_limit(batchfuzz::decode::DEFAULT_LIMIT);
    for seed in u64::from(number("SEED").unwrap_or(0)) << 32.. {
        oracle.check_case(&generator.case_from_seed(seed)).unwrap();
    }
}
