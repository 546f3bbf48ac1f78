//! The CRC of any range of a file, at a cost that does not grow with the range.
//!
//! Damaged sizes can each claim most of a file, and reading every claim would take quadratic
//! time. This reads the file once, keeps the CRC of the prefix at each block, and works out a
//! range's from the prefixes at its two ends.

use std::io;

use crc_fast::{CrcAlgorithm, Digest};

use super::polynomial::Polynomial;
use super::window::{Source, Window};

const BLOCK: usize = 1024;
const BLOCKS_A_READ: usize = 64;

pub(super) struct RangeCrc {
    is_v2: bool,
    /// Where the prefixes start. It follows the scan, so that sound bytes are not read twice.
    origin: u64,
    /// The CRC of each whole number of blocks from the origin.
    prefixes: Vec<u32>,
}

impl RangeCrc {
    pub fn new(is_v2: bool) -> Self {
        Self { is_v2, origin: 0, prefixes: vec![0] }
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
            window.held(start, length as usize).filter(|bytes| bytes.len() <= 8 * BLOCK)
        {
            return Ok(self.extended(0, bytes));
        }
        let before = self.prefix(window, start)?;
        Ok(self.prefix(window, end)? ^ Polynomial::of(self.is_v2).append_zeros(before, length))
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
        let (start, length) = (self.position_of(block), (end - self.position_of(block)) as usize);
        if let Some(held) = window.held(start, length) {
            return Ok(self.extended(self.prefixes[block], held));
        }
        let rest = &mut [0; BLOCK][..length];
        window.peek(start, rest)?;
        Ok(self.extended(self.prefixes[block], rest))
    }

    fn extended(&self, crc: u32, bytes: &[u8]) -> u32 {
        let algorithm =
            if self.is_v2 { CrcAlgorithm::Crc32Iscsi } else { CrcAlgorithm::Crc32IsoHdlc };
        let mut digest = Digest::new_with_init_state(algorithm, (!crc).into());
        digest.update(bytes);
        digest.finalize() as u32
    }
}
