//! Reads varints and runs of bytes, and notes the odd spellings that Kafka lets pass.

use crate::kafka::catalogue::{Quirk, Quirks};

/// The `N` bytes at `at`, which the caller has shown to be there.
#[inline]
pub(crate) fn array_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(&bytes[at..at + N]);
    array
}

/// A key or value, by its place in a buffer that may still grow.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: u32,
    /// Negative for null.
    pub length: i32,
}

impl Span {
    #[inline]
    pub fn of(self, bytes: &[u8]) -> Option<&[u8]> {
        let start = self.start as usize;
        (self.length >= 0).then(|| &bytes[start..start + self.length as usize])
    }
}

pub(crate) enum BadVarint {
    Cut,
    /// The bits gathered, before zigzag.
    TooLong(u64),
}

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
    pub quirks: Quirks,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at, quirks: Quirks::default() }
    }

    #[inline]
    pub fn left(&self) -> usize {
        self.bytes.len() - self.at
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.rest().get(..length)?;
        self.at += length;
        Some(taken)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N).map(|taken| array_at(taken, 0))
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    /// Passes over the `length` bytes of a key or value.
    #[inline(always)]
    pub fn span(&mut self, length: i32) -> Option<Span> {
        let span = Span { start: self.at as u32, length };
        match usize::try_from(length) {
            Ok(length) if length > self.left() => return None,
            Ok(length) => self.at += length,
            Err(_) => self.quirks.add_if(length != -1, Quirk::NullBelowMinusOne),
        }
        Some(span)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<i32, BadVarint> {
        Ok(unzigzag(self.unsigned::<32>()? & u64::from(u32::MAX)) as i32)
    }

    #[inline(always)]
    pub fn varlong(&mut self) -> Result<i64, BadVarint> {
        Ok(unzigzag(self.unsigned::<64>()?))
    }

    /// Nearly every varint has one or two bytes.
    #[inline(always)]
    fn unsigned<const BITS: u32>(&mut self) -> Result<u64, BadVarint> {
        let first = *self.bytes.get(self.at).ok_or(BadVarint::Cut)?;
        if first < 0x80 {
            self.at += 1;
            return Ok(first.into());
        }
        if let Some(&second @ 1..0x80) = self.bytes.get(self.at + 1) {
            self.at += 2;
            return Ok(u64::from(first - 0x80) + (u64::from(second) << 7));
        }
        let (bits, length, quirks) = long_varint::<BITS>(self.rest())?;
        self.at += usize::from(length);
        self.quirks |= quirks;
        Ok(bits)
    }
}

/// The bits of a varint of several bytes, its length, and what is odd about it.
#[cold]
#[inline(never)]
fn long_varint<const BITS: u32>(bytes: &[u8]) -> Result<(u64, u8, Quirks), BadVarint> {
    let mut bits = 0;
    for group in 0..BITS.div_ceil(7) {
        let (byte, shift) = (*bytes.get(group as usize).ok_or(BadVarint::Cut)?, 7 * group);
        bits += u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            let mut quirks = Quirks::default();
            quirks.add_if(byte == 0, Quirk::OverlongVarint);
            quirks.add_if(byte.leading_zeros() + BITS < shift + u8::BITS, Quirk::SpilledVarint);
            return Ok((bits, group as u8 + 1, quirks));
        }
    }
    Err(BadVarint::TooLong(bits))
}

#[inline(always)]
pub(super) fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}
