//! A structure-aware mutator for libFuzzer.
//!
//! It opens a batch, changes a field, the records or the decompressed bytes, and then repairs
//! sizes and CRCs, most of the time. So the fuzzer gets behind checksums and codecs with neither
//! switched off, and every input is wire bytes that any Kafka tool reads.
//!
//! ```
//! use batchfuzz::{generate::Generator, mutate::{self, Mutator}};
//!
//! let mut mutator = Mutator::new(Generator::default());
//! let mut buffer = [0; 4096];
//! let mut size = 0;
//! for seed in 0..100 {
//!     // In a fuzz target, pass `libfuzzer_sys::fuzzer_mutate`.
//!     size = mutator.mutate(&mut buffer, size, 4096, seed, mutate::without_libfuzzer);
//! }
//! ```

mod batch;
mod fresh;
pub(crate) mod sources;
mod values;

use std::collections::HashMap;

use crate::cases::encode::draft::{Crc, Draft};
use crate::cases::encode::open;
use crate::cases::generate::Generator;
use crate::kafka::catalogue::Codec;
use crate::kafka::decode::Decoder;
use fresh::Fresh;
use values::Dice;

/// Mutates the first `size` bytes of a buffer, up to a maximum, and gives the new size.
pub type ByteMutator = fn(&mut [u8], usize, usize) -> usize;

/// A log grows no further than this many batches, as more add time and no coverage.
const MAX_BATCHES: usize = 4;
/// A log that decompresses to ten times this many bytes is chosen for editing a tenth as often.
const CHEAP: usize = 512;
const MAX_WEIGHED: usize = 1 << 16;

/// Mutates logs, and keeps them within the formats of its generator most of the time.
pub struct Mutator {
    generator: Generator,
    fresh: Fresh,
    /// Only decompresses. Parsing is the encoder's.
    decoder: Decoder,
    /// What recent batches decompress to, by their hash. The same few are weighed over and over.
    unpacked_sizes: HashMap<u64, usize>,
    /// One in how many edits of a compressed batch goes to its packed bytes.
    payload_odds: u8,
    /// Whether half of the edits are left unrepaired.
    damages: bool,
}

impl Mutator {
    /// A mutator that mostly edits fields and records.
    pub fn new(generator: Generator) -> Self {
        let (fresh, decoder) = (Fresh::new(&generator), Decoder::with_limit(2 << 20));
        let unpacked_sizes = HashMap::new();
        Self { generator, fresh, decoder, unpacked_sizes, payload_odds: 12, damages: false }
    }

    /// Spends half of its edits on the compressed bytes, to test a codec's framing.
    pub fn aimed_at_codecs(self) -> Self {
        Self { payload_odds: 2, ..self }
    }

    /// Leaves half of its edits unrepaired, as a failing disk would.
    pub fn aimed_at_framing(self) -> Self {
        Self { damages: true, ..self }
    }

    /// Puts several faults in one log, for a target that reads on after an error.
    pub fn reading_past_errors(mut self) -> Self {
        self.fresh.joined = MAX_BATCHES;
        self
    }

    /// Starts half of its fresh logs from `source`.
    pub(crate) fn also_from(mut self, source: sources::Source) -> Self {
        self.fresh.source = Some(source);
        self
    }

    /// Forgets earlier calls, and goes on as it does once a fuzz run has warmed up.
    #[doc(hidden)]
    pub fn forget(&mut self) {
        self.fresh.forget();
    }

    /// Mutates `data[..size]` in place and gives the new size, as `fuzz_mutator!` expects.
    ///
    /// The same calls in the same order give the same results. From nothing it makes a log.
    pub fn mutate(
        &mut self,
        data: &mut [u8],
        size: usize,
        max_size: usize,
        seed: u32,
        bytes: ByteMutator,
    ) -> usize {
        let mut dice = Dice::new(seed, bytes, self.generator.settings.max_bytes);
        // libFuzzer would cut a longer result, and undo the repairs.
        let fitting = (0..4).find_map(|_| {
            let log = self.mutated(&data[..size], &mut dice)?;
            let log = if log.len() > max_size { self.squeezed(&log, &mut dice)? } else { log };
            (1..=max_size).contains(&log.len()).then_some(log)
        });
        match fitting {
            Some(log) => fill(data, &log),
            None => bytes(data, size.min(max_size), max_size),
        }
    }

    /// Writes a log with parts of both `one` and `other` to `out`, as `fuzz_crossover!` expects.
    pub fn cross(&mut self, one: &[u8], other: &[u8], out: &mut [u8], seed: u32) -> usize {
        let mut dice = Dice::new(seed, without_libfuzzer, 0);
        let (mut batches, (donors, _)) = (open::split(one).0, open::split(other));
        // libFuzzer crosses as often as it mutates, and most crossings teach it nothing.
        if batches.is_empty() || donors.is_empty() || !dice.one_in(8) {
            return 0;
        }
        let (index, donor) = (dice.below(batches.len()), dice.pick(&donors));
        if !self.is_worth_running(batches.iter().chain([&donor]), &mut dice) {
            return 0;
        }
        let merged =
            dice.one_in(2).then(|| self.merged(batches[index], donor, &mut dice)).flatten();
        match &merged {
            Some(merged) => batches[index] = merged,
            None if batches.len() < MAX_BATCHES => batches.insert(index + dice.below(2), donor),
            None => batches[index] = donor,
        }
        let log = batches.concat();
        if log.len() <= out.len() { fill(out, &log) } else { 0 }
    }

    fn mutated(&mut self, log: &[u8], dice: &mut Dice) -> Option<Vec<u8>> {
        if self.damages && !log.is_empty() && dice.one_in(2) {
            let mut log = log.to_vec();
            if dice.one_in(4) {
                log.extend(self.fresh.log(dice)?)
            } else {
                dice.edit_bytes(&mut log)
            }
            return Some(log);
        }
        let (mut batches, mut rest) = open::split(log);
        if self.fresh.is_due(dice) || batches.is_empty() || !self.is_worth_running(&batches, dice) {
            return self.fresh.log(dice);
        }
        let index = dice.below(batches.len());
        // What an edit led astray was tried, and more edits seldom lead it back.
        let format = open::format_of(batches[index]);
        if format.is_none_or(|format| !self.generator.formats.contains(&format)) && !dice.one_in(4)
        {
            return self.fresh.log(dice);
        }
        let made;
        match dice.below(32) {
            0 => return Some(scrambled(log, dice)),
            1 => return Some(log[..dice.below(log.len())].into()),
            2 | 3 if batches.len() > 1 => drop(batches.remove(index)),
            2 | 3 if !rest.is_empty() => rest = &[],
            4 if batches.len() < MAX_BATCHES => {
                made = self.fresh.log(dice)?;
                batches.insert(index + dice.below(2), &made);
            }
            _ => {
                made = self.edited(batches[index], dice)?;
                batches[index] = &made;
            }
        }
        batches.push(rest);
        Some(batches.concat())
    }

    /// The log really compressed, so that large records and long lists fit in a small input.
    fn squeezed(&mut self, log: &[u8], dice: &mut Dice) -> Option<Vec<u8>> {
        let (batches, rest) = open::split(log);
        let mut out = Vec::new();
        for batch in batches {
            let mut draft = open::open(batch)?;
            if let Some(payload) = draft.payload.take() {
                let body = self.decoder.decompress(draft.packing.codec, draft.head.magic, &payload);
                draft.tail = body.to_vec().into();
                batch::compress(&mut draft, &self.generator, dice);
            }
            draft.write(&mut out);
        }
        out.extend(rest);
        Some(out)
    }

    /// libFuzzer picks a slow input as often as a quick one, and would spend its time on the slow.
    fn is_worth_running<'a>(
        &mut self,
        batches: impl IntoIterator<Item = &'a &'a [u8]>,
        dice: &mut Dice,
    ) -> bool {
        self.generator.settings.is_small()
            || dice.below(batches.into_iter().map(|batch| self.unpacked_size(batch)).sum()) < CHEAP
    }

    fn unpacked_size(&mut self, batch: &[u8]) -> usize {
        let Some(Draft { payload: Some(payload), packing, head, .. }) = open::open(batch) else {
            return batch.len();
        };
        if self.unpacked_sizes.len() == MAX_WEIGHED {
            self.unpacked_sizes.clear();
        }
        let known = self.unpacked_sizes.entry(twox_hash::XxHash64::oneshot(0, batch));
        *known.or_insert_with(|| self.decoder.decompress(packing.codec, head.magic, &payload).len())
    }

    fn edited(&mut self, batch: &[u8], dice: &mut Dice) -> Option<Vec<u8>> {
        let mut draft = open::open(batch)?;
        let Some(payload) = draft.payload.clone() else {
            batch::edit_plain_message(&mut draft, dice);
            return Some(draft.to_bytes());
        };
        if draft.packing.codec != Codec::None && dice.one_in(self.payload_odds) {
            dice.edit_payload(draft.payload.get_or_insert_default().to_mut());
        } else if dice.one_in(5) {
            batch::edit_head(&mut draft, dice);
        } else {
            let body = self.decoder.decompress(draft.packing.codec, draft.head.magic, &payload);
            if body.is_empty() && !dice.one_in(4) {
                return self.fresh.log(dice);
            }
            draft.fill_from(body);
            if dice.one_in(8) {
                batch::push_to_limits(&mut draft, &self.generator, dice)?;
            } else {
                batch::edit_contents(&mut draft, dice)?;
            }
            batch::repack(&mut draft, &self.generator, dice);
        }
        Some(draft.to_bytes())
    }

    /// `batch` with the records of `donor` after its own.
    fn merged(&mut self, batch: &[u8], donor: &[u8], dice: &mut Dice) -> Option<Vec<u8>> {
        let (mut draft, donor) = (open::open(batch)?, open::open(donor)?);
        if draft.shape != donor.shape {
            return None;
        }
        let mut body = Vec::new();
        for part in [&draft, &donor] {
            body.extend(self.decoder.decompress(
                part.packing.codec,
                part.head.magic,
                part.payload.as_ref()?,
            ));
        }
        draft.fill_from(&body);
        batch::renumber(&mut draft);
        batch::repack(&mut draft, &self.generator, dice);
        Some(draft.to_bytes())
    }
}

/// Makes `$mutator` the mutator and crossover of the fuzz target in this file.
///
/// The calling crate must depend on `libfuzzer-sys`.
#[macro_export]
macro_rules! use_mutator {
    ($mutator:expr) => {
        thread_local! {
            static BATCHFUZZ_MUTATOR: ::std::cell::RefCell<$crate::mutate::Mutator> =
                ::std::cell::RefCell::new($mutator);
        }

        ::libfuzzer_sys::fuzz_mutator!(|data: &mut [u8],
                                        size: usize,
                                        max_size: usize,
                                        seed: u32| {
            BATCHFUZZ_MUTATOR.with_borrow_mut(|mutator| {
                mutator.mutate(data, size, max_size, seed, ::libfuzzer_sys::fuzzer_mutate)
            })
        });

        ::libfuzzer_sys::fuzz_crossover!(|one: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
            BATCHFUZZ_MUTATOR.with_borrow_mut(|mutator| mutator.cross(one, other, out, seed))
        });

        // On macOS, libFuzzer looks these two up by name, so the linker would strip them as unused.
        #[used]
        static BATCHFUZZ_KEPT_MUTATOR: unsafe fn(*mut u8, usize, usize, u32) -> usize =
            rust_fuzzer_custom_mutator;
        #[used]
        static BATCHFUZZ_KEPT_CROSSOVER: unsafe fn(
            *const u8,
            usize,
            *const u8,
            usize,
            *mut u8,
            usize,
            u32,
        ) -> usize = rust_fuzzer_custom_crossover;
    };
}

/// The last line of a finding's message, which tells it from any other panic.
#[doc(hidden)]
pub const FINDING_HINT: &str = "For a saved log, `batchfuzz explain FILE` shows it field by field.";

/// Ends a fuzz run on a finding, and says how to look into it.
pub fn fail(finding: impl std::fmt::Display) -> ! {
    panic!("{finding}\n{FINDING_HINT}")
}

/// Mutates the log as plain bytes, and mostly repairs the CRCs that can still be found.
fn scrambled(log: &[u8], dice: &mut Dice) -> Vec<u8> {
    let mut log = log.to_vec();
    dice.edit_bytes(&mut log);
    if !dice.one_in(4) {
        let sizes: Vec<_> = open::split(&log).0.iter().map(|batch| batch.len()).collect();
        let mut rest = &mut log[..];
        for batch in sizes.into_iter().filter_map(|size| rest.split_off_mut(..size)) {
            Crc::of(batch).store(batch, 0);
        }
    }
    log
}

fn fill(buffer: &mut [u8], log: &[u8]) -> usize {
    buffer[..log.len()].copy_from_slice(log);
    log.len()
}

/// Stands in for `fuzzer_mutate` outside a fuzz target. Its choices follow from the bytes.
pub fn without_libfuzzer(data: &mut [u8], size: usize, max_size: usize) -> usize {
    let mut rng = fastrand::Rng::with_seed(twox_hash::XxHash64::oneshot(0, data));
    if size == 0 || (size < max_size && rng.u8(..6) == 0) {
        let grown = max_size.min(size + 1);
        data[..grown][rng.usize(..=size)..].rotate_right(grown - size);
        return grown;
    }
    let at = rng.usize(..size);
    match rng.u8(..5) {
        0 => {
            data[at..size].rotate_left(1);
            return size - 1;
        }
        1 => data[at] = rng.u8(..),
        2 => data[at] = data[at].wrapping_add(if rng.bool() { 1 } else { 0xff }),
        _ => data[at] ^= 1 << rng.u8(..8),
    }
    size
}
