use std::fmt::Debug;

use batchfuzz::generate::{Generator, Settings};
use batchfuzz::selftest::oracle::Violation;
use batchfuzz::{Codec, Entry};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

pub fn in_checkout(relative: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn every_format() -> Generator {
    let settings = Settings { entries: Entry::ALL.into(), ..Settings::default() };
    Generator::new(&settings, &[0, 1, 2], Codec::ALL)
}

/// Runs `property` on `cases` values for each 256 that `PROPTEST_CASES` asks for.
///
/// The seed is fixed unless `PROPTEST_RNG_SEED` gives another.
pub fn for_all<S: Strategy<Value: Debug>>(
    cases: u32,
    strategy: S,
    property: impl FnMut(S::Value) -> Result<(), Violation>,
) {
    let asked = Config::default();
    let seed = match asked.rng_seed {
        RngSeed::Fixed(seed) => seed,
        RngSeed::Random => 0,
    };
    let config = Config {
        cases: (u64::from(cases) * u64::from(asked.cases) / 256).max(1) as u32,
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: 100_000,
        failure_persistence: None,
        ..asked
    };
    let property = std::cell::RefCell::new(property);
    let result = TestRunner::new(config).run(&strategy, |value| {
        property.borrow_mut()(value).map_err(|broken| TestCaseError::fail(broken.0))
    });
    match result {
        Ok(()) => {}
        Err(TestError::Fail(reason, shrunk)) => panic!(
            "{reason}\nin the {shrunk:?}\nrepeat with: PROPTEST_RNG_SEED={seed} PROPTEST_CASES={} \
             cargo test --test proptests {}",
            asked.cases,
            std::thread::current().name().unwrap_or_default(),
        ),
        Err(aborted) => panic!("{aborted}"),
    }
}

/// A v2 batch around any payload, with the right size and CRC.
pub fn v2_batch(codec: Codec, count: i32, payload: &[u8]) -> Vec<u8> {
    let mut batch = batchfuzz::model::Log::of_one_record().encode();
    batch.truncate(57);
    batch.extend(count.to_be_bytes().iter().chain(payload));
    batch[8..12].copy_from_slice(&(49 + payload.len() as i32).to_be_bytes());
    batch[22] = codec as u8;
    let crc = crc32c::crc32c(&batch[21..]);
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch
}

/// The bytes of one small batch with the plainest variant of a fault.
pub fn faulted(name: &str, magic: i8, codec: Codec) -> Vec<u8> {
    batchfuzz::fault::FaultKind::named(name)
        .unwrap()
        .variant(0)
        .on_plain_batch(Entry::Fetch, magic, codec)
        .build()
        .unwrap()
        .bytes
}
