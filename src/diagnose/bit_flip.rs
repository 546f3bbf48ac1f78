//! Locates a single flipped bit from a CRC.
//!
//! The stored and the computed CRC differ by the CRC of the damage alone, and each bit of a batch
//! leaves another such difference.

use std::fmt;
use std::ops::Range;

use super::polynomial::Polynomial;
use crate::kafka::catalogue::ErrorId;
use crate::kafka::decode::head::v2;
use crate::kafka::decode::{Error, Position};

/// The one bit whose flipping makes a batch's CRC hold. It displays as two sentences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BitFlip {
    /// The position of its byte in the file. It can lie in the stored CRC.
    pub position: u64,
    /// 0 is the lowest bit of that byte.
    pub bit: u8,
    /// Damage to several bits passes for one bit at most about once in this many times.
    pub false_match_one_in: u64,
}

impl BitFlip {
    /// The bit that explains `error`, if that is a wrong CRC of a batch that ends at `end`.
    pub fn explaining(error: &Error, end: u64) -> Option<Self> {
        let (ErrorId::CrcMismatch, Position::Input(crc_at)) = (error.id(), error.position) else {
            return None;
        };
        let [stored, computed] = error.defect.numbers;
        let is_v2 = crc_at - error.batch_position == v2::CRC_AT;
        Self::locate(is_v2, crc_at as u64 + 4..end, (stored ^ computed) as u32)
    }

    /// The bit that makes the CRC of the `covered` bytes differ by `difference` from the one
    /// stored before them. It takes time in step with their number, and reads none of them.
    pub(crate) fn locate(is_v2: bool, covered: Range<u64>, difference: u32) -> Option<Self> {
        let polynomial = Polynomial::of(is_v2);
        let in_stored = difference.is_power_of_two().then(|| {
            let bit = difference.trailing_zeros();
            (covered.start - 1 - u64::from(bit / 8), bit % 8)
        });
        let mut earlier = difference;
        let in_covered = covered.clone().rev().filter_map(|position| {
            earlier = polynomial.remove_zero(earlier);
            (earlier < 256 && earlier.is_power_of_two()).then(|| (position, earlier.ilog2()))
        });
        let mut matches = in_stored.into_iter().chain(in_covered);
        // In a batch of 256 MiB or more, two bits can leave the same difference.
        let (position, bit) = matches.next().filter(|_| matches.next().is_none())?;
        // CRC-32C also tells odd numbers of flips from even ones, so those fall among half as many.
        let differences: u64 = if is_v2 { 1 << 31 } else { 1 << 32 };
        let bits = 8 * (covered.end.saturating_sub(covered.start) + 4);
        Some(Self { position, bit: bit as u8, false_match_one_in: (differences / bits).max(1) })
    }

    /// Flips the bit back in `bytes`, which start at `start` in the file, if it lies in them.
    pub fn mend(&self, bytes: &mut [u8], start: u64) {
        let index = self.position.checked_sub(start).and_then(|index| usize::try_from(index).ok());
        if let Some(byte) = index.and_then(|index| bytes.get_mut(index)) {
            *byte ^= 1 << self.bit;
        }
    }
}

impl fmt::Display for BitFlip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { position, bit, false_match_one_in: odds } = self;
        write!(f, "One flipped bit explains the CRC: bit {bit} of byte {position}. ")?;
        write!(f, "Other damage passes for one bit at most once in {odds} times.")
    }
}
