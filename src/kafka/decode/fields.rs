//! Two ways to read the fields of a v2 record: a quick one, and an exact one for where that stops.

use std::hint::cold_path;

use super::cursor::{Cursor, Span, unzigzag};
use super::{Error, Field};
use crate::kafka::catalogue::{ErrorId, Quirk};

/// A place in a record. Positions count from the record's start.
pub(super) trait Fields {
    /// Why reading cannot go on.
    type Stop: From<Error>;
    /// False for a stream, where there is no end of the record or batch to compare a length with.
    const HAS_END: bool = true;

    fn bytes(&self) -> &[u8];
    fn at(&self) -> usize;
    fn odd_if(&mut self, seen: bool, quirk: Quirk) -> Result<(), Self::Stop>;
    fn read_byte(&mut self, field: Field) -> Result<u8, Self::Stop>;
    fn read_varint(&mut self, field: Field) -> Result<i32, Self::Stop>;
    fn read_varlong(&mut self, field: Field) -> Result<i64, Self::Stop>;
    fn read_blob(&mut self, field: Field) -> Result<Span, Self::Stop>;

    /// Calls `read`, which is seldom needed.
    fn aside(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<(), Self::Stop>,
    ) -> Result<(), Self::Stop> {
        read(self)
    }
}

impl Fields for Cursor<'_> {
    type Stop = Error;

    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    fn at(&self) -> usize {
        self.at
    }

    fn odd_if(&mut self, seen: bool, quirk: Quirk) -> Result<(), Error> {
        self.quirks.add_if(seen, quirk);
        Ok(())
    }

    fn read_byte(&mut self, field: Field) -> Result<u8, Error> {
        read_field(self, field, Self::byte)
    }

    fn read_varint(&mut self, field: Field) -> Result<i32, Error> {
        read_field(self, field, |cursor| cursor.varint().ok())
    }

    fn read_varlong(&mut self, field: Field) -> Result<i64, Error> {
        read_field(self, field, |cursor| cursor.varlong().ok())
    }

    fn read_blob(&mut self, field: Field) -> Result<Span, Error> {
        read_field(self, field, |cursor| cursor.varint().ok().and_then(|size| cursor.span(size)))
    }
}

/// Whichever field of a record fails to read, Kafka gives the same error.
#[inline(always)]
fn read_field<'a, T>(
    cursor: &mut Cursor<'a>,
    field: Field,
    read: impl FnOnce(&mut Cursor<'a>) -> Option<T>,
) -> Result<T, Error> {
    let at = cursor.at;
    read(cursor).ok_or_else(|| Error::new(ErrorId::BadRecordStructure, field, at))
}

/// Reads shortest varints of up to three bytes, and stops at anything else, or anything odd.
///
/// It has no error to describe and no quirk to note, so that its state fits in registers.
#[derive(Clone)]
pub(super) struct FastFields<'a> {
    bytes: &'a [u8],
    at: usize,
}

/// The fast reader cannot take this record, so a [`Cursor`] reads it again.
pub(super) struct NeedsSlowPath;

impl From<Error> for NeedsSlowPath {
    #[inline(always)]
    fn from(_: Error) -> Self {
        Self
    }
}

impl<'a> FastFields<'a> {
    /// The most bytes before a key. One test for them spares a test for each.
    const BEFORE_KEY: usize = 13;

    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Result<Self, NeedsSlowPath> {
        if bytes.len() < Self::BEFORE_KEY { Err(NeedsSlowPath) } else { Ok(Self { bytes, at: 0 }) }
    }

    #[inline(always)]
    fn byte(&mut self) -> Result<u8, NeedsSlowPath> {
        let byte = *self.bytes.get(self.at).ok_or(NeedsSlowPath)?;
        self.at += 1;
        Ok(byte)
    }

    /// The bits before zigzag.
    #[inline(always)]
    fn unsigned(&mut self) -> Result<u32, NeedsSlowPath> {
        let first = self.byte()?;
        let Some(low) = u32::from(first).checked_sub(0x80) else { return Ok(first.into()) };
        let second = self.byte()?;
        if let 1..0x80 = second {
            return Ok(low + (u32::from(second) << 7));
        }
        cold_path();
        let (0x80.., third @ 1..0x80) = (second, self.byte()?) else { return Err(NeedsSlowPath) };
        Ok(low + (u32::from(second - 0x80) << 7) + (u32::from(third) << 14))
    }
}

impl Fields for FastFields<'_> {
    type Stop = NeedsSlowPath;

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    #[inline(always)]
    fn at(&self) -> usize {
        self.at
    }

    #[inline(always)]
    fn odd_if(&mut self, seen: bool, _: Quirk) -> Result<(), NeedsSlowPath> {
        if seen { Err(NeedsSlowPath) } else { Ok(()) }
    }

    #[inline(always)]
    fn read_byte(&mut self, _: Field) -> Result<u8, NeedsSlowPath> {
        self.byte()
    }

    /// No such field is negative in a sound record.
    #[inline(always)]
    fn read_varint(&mut self, _: Field) -> Result<i32, NeedsSlowPath> {
        let bits = self.unsigned()?;
        if bits.is_multiple_of(2) { Ok((bits / 2) as i32) } else { Err(NeedsSlowPath) }
    }

    #[inline(always)]
    fn read_varlong(&mut self, _: Field) -> Result<i64, NeedsSlowPath> {
        Ok(unzigzag(self.unsigned()?.into()))
    }

    #[inline(always)]
    fn read_blob(&mut self, _: Field) -> Result<Span, NeedsSlowPath> {
        const NULL: u32 = 1;
        let (bits, start) = (self.unsigned()?, self.at as u32);
        if !bits.is_multiple_of(2) {
            return if bits == NULL { Ok(Span { start, length: -1 }) } else { Err(NeedsSlowPath) };
        }
        self.at += (bits / 2) as usize;
        self.bytes.get(self.at..).ok_or(NeedsSlowPath)?;
        Ok(Span { start, length: (bits / 2) as i32 })
    }

    /// The call gets a copy, so that the caller's fields can stay in registers.
    #[inline(always)]
    fn aside(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<(), NeedsSlowPath>,
    ) -> Result<(), NeedsSlowPath> {
        #[inline(never)]
        fn on_copy<T>(
            mut copy: T,
            read: impl FnOnce(&mut T) -> Result<(), NeedsSlowPath>,
        ) -> Result<T, NeedsSlowPath> {
            read(&mut copy).map(|()| copy)
        }
        *self = on_copy(self.clone(), read)?;
        Ok(())
    }
}
