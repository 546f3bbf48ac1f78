//! What must hold of the decoder. Fuzz targets, property tests and corpus replay all ask here.

/// Fails with the condition's text, and whatever else is given.
macro_rules! ensure {
    ($condition:expr $(, $detail:expr)*) => {
        if !$condition {
            return Err(crate::selftest::oracle::Violation(format!(
                concat!("{} does not hold" $(, "; ", stringify!($detail), " = {:?}")*),
                stringify!($condition) $(, $detail)*
            )));
        }
    };
}

mod accepted;
mod inflated;
mod refused;
mod scanned;
mod target;
mod unpacked;

use std::fmt;

pub use target::{Layer, Target};

use crate::cases::case::{Built, Case};
use crate::kafka::catalogue::{Defect, Entry, ErrorId};
use crate::kafka::decode::{Batch, Decoder, Field};
use crate::kafka::verdict::Verdict;

/// The decoder's limit in a fuzz target. It keeps runs quick, and is above anything that a target generates.
pub const FUZZING_LIMIT: usize = 512 << 10;

/// The most heap that a target may take at once for an input of `input_size` bytes.
///
/// It covers a batch at the limit that is all headers, encoded again, and is far below what an
/// allocation from a declared size can take.
pub fn allocation_budget(input_size: usize) -> u64 {
    64 * (FUZZING_LIMIT + input_size) as u64
}

/// A property that the decoder broke.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation(pub String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Violation {}

/// How far an input got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reached {
    errors: u64,
    /// Whether the decoder parsed decompressed bytes.
    pub inside_compressed: bool,
}

const _: () = assert!(ErrorId::ALL.len() <= u64::BITS as usize, "widen `Reached::errors`");

impl Reached {
    /// The errors that the input raised, through any entry and in any batch.
    pub fn errors(self) -> impl Iterator<Item = ErrorId> {
        let mut bits = self.errors;
        std::iter::from_fn(move || {
            let id = ErrorId::ALL.get(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(*id)
        })
    }

    fn note(&mut self, id: ErrorId) {
        self.errors |= 1 << id as u32;
    }
}

/// Judges the decoder. Keep one for many inputs, as it holds the buffers.
pub struct Oracle {
    decoder: Decoder,
    /// For a second look while a batch still borrows the first.
    second: Decoder,
    /// What `segment` made of each batch. That entry reads furthest.
    baseline: Vec<Result<Digest, Defect>>,
    /// The bytes of the case that was checked last.
    last_built: Vec<u8>,
}

/// Enough of a batch to tell that two entries read it alike.
type Digest = (usize, i64, i64);

impl Default for Oracle {
    /// The oracle of the fuzz targets.
    fn default() -> Self {
        Self::with_limit(FUZZING_LIMIT)
    }
}

impl Oracle {
    /// Judges a decoder that has this [limit](Decoder::with_limit).
    pub fn with_limit(limit: usize) -> Self {
        let (decoder, second) = (Decoder::with_limit(limit), Decoder::with_limit(limit));
        Self { decoder, second, baseline: Vec::new(), last_built: Vec::new() }
    }

    /// The decoder's verdict, within the oracle's limit.
    pub fn verdict(&mut self, entry: Entry, log: &[u8]) -> Verdict {
        Verdict::of(&mut self.decoder, entry, log)
    }

    /// The case gives exactly its predicted result, and without a fault it shows no quirk.
    pub fn check_case(&mut self, case: &Case) -> Result<Reached, Violation> {
        let built = case.build().ok_or_else(|| Violation("the case does not build".into()))?;
        self.check_built(case, built)
    }

    fn check_built(&mut self, case: &Case, built: Built) -> Result<Reached, Violation> {
        let verdict = self.verdict(case.entry, &built.bytes);
        if let Some(difference) = built.predicted.compare(&verdict) {
            return Err(Violation(difference.to_string()));
        }
        ensure!(case.fault().is_some() || verdict.quirks.is_empty(), verdict.quirks);
        let reached = self.check_bytes(&[case.entry], &built.bytes);
        self.last_built = built.bytes;
        reached
    }

    /// For any bytes: each error agrees with the bytes that it points at, each accepted batch
    /// keeps Kafka's rules and survives encoding, and `entries` agree with `segment` where they
    /// should.
    pub fn check_bytes(&mut self, entries: &[Entry], log: &[u8]) -> Result<Reached, Violation> {
        let mut reached = Reached::default();
        self.baseline.clear();
        let others = entries.iter().copied().filter(|&entry| entry != Entry::Segment);
        for entry in [Entry::Segment].into_iter().chain(others) {
            self.check_entry(entry, log, &mut reached)
                .map_err(|Violation(broken)| Violation(format!("through {entry}: {broken}")))?;
        }
        Ok(reached)
    }

    /// For any bytes: a scan accounts for every byte, starts with Kafka's error, and passes over no
    /// sound batch that could be the log's own.
    pub fn check_scan(&mut self, log: &[u8]) -> Result<Reached, Violation> {
        scanned::check(log, &mut self.decoder)
    }

    fn check_entry(
        &mut self,
        entry: Entry,
        log: &[u8],
        reached: &mut Reached,
    ) -> Result<(), Violation> {
        let mut batches = self.decoder.batches(entry, log);
        let mut stopped_by_framing = false;
        for index in 0.. {
            let start = batches.position();
            let Some(batch) = batches.next_batch() else {
                ensure!(stopped_by_framing || index == self.baseline.len(), index);
                break;
            };
            let outcome = batch.as_ref().map(digest).map_err(|error| error.defect);
            let baseline = self.baseline.get(index).copied();
            if baseline == Some(outcome) {
                continue;
            }
            let failed_in = match batch {
                Ok(batch) => {
                    reached.inside_compressed |=
                        batch.decompressed().is_some_and(|body| !body.is_empty());
                    accepted::check(entry, &batch, &mut self.second)?;
                    None
                }
                Err(error) => {
                    reached.note(error.id());
                    reached.inside_compressed |= refused::came_from_inside(&error);
                    ensure!(error.batch_position == start, error);
                    refused::check(entry, &error, log, batches.decompressed())?;
                    Some(error.field)
                }
            };
            stopped_by_framing = batches.position() == start;
            let may_differ = match entry {
                Entry::Segment => {
                    self.baseline.push(outcome);
                    true
                }
                Entry::Legacy => {
                    let bad_crc =
                        matches!(baseline, Some(Err(defect)) if defect.id == ErrorId::CrcMismatch);
                    bad_crc || log[start + 16] as i8 >= 2
                }
                Entry::Fetch => stopped_by_framing,
                Entry::Markers => stopped_by_framing || failed_in == Some(Field::ControlRecord),
            };
            ensure!(may_differ, outcome, baseline);
        }
        Ok(())
    }
}

fn digest(batch: &Batch<'_>) -> Digest {
    let sum = batch.records().fold(0_i64, |sum, record| {
        let sizes = record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len);
        sum.rotate_left(7) ^ record.offset ^ record.timestamp.rotate_left(21) ^ sizes as i64
    });
    (batch.records().len(), batch.header.next_offset(), sum)
}
