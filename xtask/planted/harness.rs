//! The one comparison that every fuzzer in the benchmark makes: the patched rules, which have
//! coverage counters, against the same rules with no bug switched on.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use batchfuzz::decode::planted as sound;
use batchfuzz::generate::{Generator, Settings};
use batchfuzz::partition::Damaged;
use batchfuzz::selftest::oracle::{FUZZING_LIMIT, Layer, Oracle, Reached, Target};
use batchfuzz::selftest::{consume, partition, produce};
use batchfuzz::{fetches, produced};
use batchfuzz_guide::decode::planted as patched;

/// The shipped target for the layer that has the bug.
pub static TARGET: LazyLock<&Target> =
    LazyLock::new(|| batchfuzz_fuzz::target(&std::env::var("TARGET").unwrap_or("segment".into())));
/// Whether the target's own oracle or the properties judge, with no second copy to compare with.
static OWN_ORACLE: LazyLock<bool> = LazyLock::new(|| number("OWN_ORACLE").is_some());

/// A hash of all that a consumer gets from `$log`, and whether decompressed bytes were parsed.
macro_rules! outcome {
    ($side:ident, $decoder:expr, $log:expr) => {{
        use $side::catalogue::{Entry, ErrorId};
        let (mut hash, mut inside) = (DefaultHasher::new(), false);
        let is_old = $log.get(16).is_some_and(|&magic| magic < 2);
        for entry in
            [Entry::Fetch, Entry::Segment].into_iter().chain(is_old.then_some(Entry::Legacy))
        {
            let mut batches = $decoder.batches(entry, $log);
            while let Some(batch) = batches.next_batch() {
                match batch {
                    Ok(batch) => {
                        inside |= batch.decompressed().is_some_and(|body| !body.is_empty());
                        let header = batch.header;
                        (header.next_offset(), header.is_control(), header.attributes)
                            .hash(&mut hash);
                        (header.producer_id, header.producer_epoch, header.max_timestamp)
                            .hash(&mut hash);
                        for record in batch.records() {
                            (record.offset, record.timestamp, record.sequence).hash(&mut hash);
                            let sum = |bytes: Option<&[u8]>| {
                                bytes.map(|bytes| (bytes.len(), crc32c::crc32c(bytes)))
                            };
                            (sum(record.key), sum(record.value)).hash(&mut hash);
                            if header.is_control() {
                                format!("{:?}", record.control()).hash(&mut hash);
                            }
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
    let (bug, crc_off) = (number("BUG").unwrap_or(u32::MAX), number("CRC_OFF").is_some());
    sound::select(if *OWN_ORACLE { bug } else { u32::MAX }, crc_off);
    patched::select(bug, crc_off);
}

pub fn judge(input: &[u8]) {
    if *OWN_ORACLE {
        return batchfuzz_fuzz::run(&TARGET, input);
    }
    macro_rules! hash_of {
        ($side:ident, $decoder:ident) => {
            $decoder.with_borrow_mut(|decoder| match TARGET.layer {
                Layer::Consume => ($side::decode::planted::layers::consume(decoder, input), false),
                Layer::Produce => ($side::decode::planted::layers::produce(decoder, input), false),
                Layer::Partition => ($side::decode::planted::layers::store(decoder, input), false),
                Layer::Decode | Layer::Scan => outcome!($side, decoder, input),
            })
        };
    }
    let ((sound, inside), (patched, _)) =
        (hash_of!(batchfuzz, SOUND), hash_of!(batchfuzz_guide, PATCHED));
    assert_eq!(sound, patched, "the two copies differ");
    let mut reached = Reached::default();
    reached.inside_compressed = inside;
    batchfuzz_fuzz::tally::note(reached);
}

/// The main properties of the layer in `cargo test`, on the case of this seed. They need no second copy.
pub fn check_properties(seed: u64) {
    static LOGS: LazyLock<Generator> = LazyLock::new(|| {
        let settings = Settings { entries: batchfuzz::Entry::ALL.into(), ..Settings::default() };
        Generator::new(&settings, &[0, 1, 2], batchfuzz::Codec::ALL)
    });
    static SCENARIOS: LazyLock<fetches::Generator> = LazyLock::new(Default::default);
    static SENDINGS: LazyLock<produced::Generator> = LazyLock::new(Default::default);
    thread_local! {
        static ORACLE: RefCell<Oracle> = Oracle::with_limit(batchfuzz::decode::DEFAULT_LIMIT).into();
        static DECODER: RefCell<batchfuzz::Decoder> = RefCell::default();
    }
    DECODER.with_borrow_mut(|decoder| match TARGET.layer {
        Layer::Decode | Layer::Scan => {
            ORACLE.with_borrow_mut(|oracle| oracle.check_case(&LOGS.case_from_seed(seed))).unwrap();
        }
        Layer::Consume => consume::check_scenario(decoder, &SCENARIOS.from_seed(seed)).unwrap(),
        Layer::Produce => {
            let built = SENDINGS.sending_from_seed(seed).build();
            built.into_iter().for_each(|built| produce::check_prediction(decoder, &built).unwrap())
        }
        Layer::Partition => partition::check_case(&Damaged::from_seed(seed)).unwrap(),
    })
}
