//! The CRC of any range of a file, at a cost that does not grow with the range.
//!
//! Damaged sizes can each claim most of a file, and reading every claim would take quadratic
//! time. This reads the file once, keeps the CRC of the prefix at each block, and works out a
//! range's from the prefixes at its two ends.

use std::io;

use crc_fast::{CrcAlgorithm, Digest};

use super::window::{Source, Window};

const BLOCK: usize = 2048;
const BLOCKS_A_READ: usize = 32;

pub(super) struct RangeCrc {
    algorithm: CrcAlgorithm,
    /// Bit-reversed, as both of Kafka's CRCs are.
    polynomial: u32,
    /// For each k, x^(8 * 2^k): what appending 2^k zero bytes multiplies a CRC by.
    shifts: Vec<u32>,
    /// Where the prefixes start. It follows the scan, so that sound bytes are not read twice.
    origin: u64,
    /// The CRC of each whole number of blocks from the origin.
    prefixes: Vec<u32>,
}

impl RangeCrc {
    pub fn legacy() -> Self {
        Self::new(CrcAlgorithm::Crc32IsoHdlc, 0xedb8_8320)
    }

    pub fn v2() -> Self {
        Self::new(CrcAlgorithm::Crc32Iscsi, 0x82f6_3b78)
    }

    fn new(algorithm: CrcAlgorithm, polynomial: u32) -> Self {
        Self { algorithm, polynomial, shifts: Vec::new(), origin: 0, prefixes: vec![0] }
    }

    /// Promises that no later range starts before `position`.
    #[inline]
    pub fn forget_before(&mut self, position: u64) {
        if position >= self.position_of(self.prefixes.len() - 1) {
            self.origin = position;
            self.prefixes.truncate(1);
        }
    }

    pub fn of<S: Source + ?Sized>(
        &mut self,
        window: &Window<'_, S>,
        start: u64,
        end: u64,
    ) -> io::Result<u32> {
        let length = end - start;
        if let Some(bytes) =
            window.held(start, length as usize).filter(|bytes| bytes.len() <= 16 * BLOCK)
        {
            return Ok(self.extended(0, bytes));
        }
        let before = self.prefix(window, start)?;
        Ok(self.prefix(window, end)? ^ self.shifted(before, length))
    }

    fn position_of(&self, block: usize) -> u64 {
        self.origin + block as u64 * BLOCK as u64
    }

    fn prefix<S: Source + ?Sized>(&mut self, window: &Window<'_, S>, end: u64) -> io::Result<u32> {
        let block = ((end - self.origin) / BLOCK as u64) as usize;
        while self.prefixes.len() <= block {
            let known = self.prefixes.len() - 1;
            let mut bytes = vec![0; BLOCK * BLOCKS_A_READ.min(block - known)];
            window.peek(self.position_of(known), &mut bytes)?;
            for (index, bytes) in (known..).zip(bytes.chunks(BLOCK)) {
                self.prefixes.push(self.extended(self.prefixes[index], bytes));
            }
        }
        let rest = &mut [0; BLOCK][..(end - self.position_of(block)) as usize];
        window.peek(self.position_of(block), rest)?;
        Ok(self.extended(self.prefixes[block], rest))
    }

    fn extended(&self, crc: u32, bytes: &[u8]) -> u32 {
        let mut digest = Digest::new_with_init_state(self.algorithm, (!crc).into());
        digest.update(bytes);
        digest.finalize() as u32
    }

    /// The library's own way to combine CRCs builds a matrix each time, at 100 times the cost.
    fn shifted(&mut self, mut crc: u32, length: u64) -> u32 {
        const X_TO_THE_8: u32 = 1 << 23;
        for power in 0..(u64::BITS - length.leading_zeros()) as usize {
            if power == self.shifts.len() {
                self.shifts
                    .push(self.shifts.last().map_or(X_TO_THE_8, |&last| self.product(last, last)));
            }
            if length >> power & 1 == 1 {
                crc = self.product(crc, self.shifts[power]);
            }
        }
        crc
    }

    fn product(&self, one: u32, mut other: u32) -> u32 {
        (0..32).rev().fold(0, |product, bit| {
            let term = other * (one >> bit & 1);
            other = (other >> 1) ^ (self.polynomial * (other & 1));
            product ^ term
        })
    }
}
