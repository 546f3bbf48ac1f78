//! Reads a v2 batch whose header has been checked, with the choice of `skipKeyValueIterator`.
//!
//! That iterator takes the fields of a compressed record straight off the stream, and never
//! compares them with the record's length. So it passes batches that a consumer fails on.

use super::batch::Slot;
use super::codec::Stream;
use super::cursor::Span;
use super::fields::Fields;
use super::v2_record::RecordReader;
use super::{Batch, BatchHeader, Decoder, Error, Field, v2};
use crate::kafka::catalogue::{ErrorId, Quirk, Quirks};

/// How closely a compressed batch is read. An uncompressed one is always read whole.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    Whole,
    Skim,
}

/// Why reading cannot go on.
pub(crate) enum Stop {
    Error(Error),
    /// The stream ended inside a key, value or header that was being skipped.
    PastEnd {
        missing: usize,
    },
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// All that skimming learns of a record. A negative length is null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outline {
    pub offset: i64,
    pub timestamp: i64,
    pub key_length: i32,
    pub value_length: i32,
}

impl Decoder {
    /// Reads the records under `header`. None that is compressed may claim over `max_record` bytes.
    #[inline]
    pub(crate) fn read_v2<'a>(
        &'a mut self,
        bytes: &'a [u8],
        header: BatchHeader,
        depth: Depth,
        max_record: i32,
    ) -> Result<Batch<'a>, Stop> {
        self.index.clear();
        let (codecs, index) = (&mut self.codecs, &mut self.index);
        let header = (header, Quirks::default());
        match depth {
            Depth::Whole => {
                Ok(v2::read_records(bytes, header, codecs, index, max_record, v2::cut_out)?)
            }
            Depth::Skim => v2::read_records(bytes, header, codecs, index, max_record, skim),
        }
    }
}

impl Batch<'_> {
    #[inline]
    pub(crate) fn outlines(&self) -> impl Iterator<Item = Outline> {
        self.slots.iter().map(|&Slot { offset, timestamp, key, value, .. }| Outline {
            offset,
            timestamp,
            key_length: key.length,
            value_length: value.length,
        })
    }
}

#[inline(never)]
fn skim(
    records: &mut RecordReader<'_>,
    stream: &mut Stream<'_>,
    start: usize,
    length: i32,
) -> Result<(Slot, Quirks), Stop> {
    let mut slot = Slot { start: start as u32, ..Slot::default() };
    match records.read(&mut StreamFields { stream, start }, length, &mut slot) {
        Ok(()) => Ok((slot, Quirks::default())),
        Err(Stop::Error(error)) if error.field != Field::Payload => {
            Err(error.decompressed(start).into())
        }
        // Java takes any buffer that runs dry in the middle of a record for the record's own.
        Err(Stop::Error(error)) if error.id() == ErrorId::Lz4ChecksumCut => {
            Err(Error { defect: ErrorId::BadRecordStructure.into(), ..error }.into())
        }
        Err(stop) => Err(stop),
    }
}

struct StreamFields<'a, 'b> {
    stream: &'b mut Stream<'a>,
    start: usize,
}

impl StreamFields<'_, '_> {
    fn read_number<T>(
        &mut self,
        field: Field,
        read: impl FnOnce(&mut Stream<'_>) -> Result<Option<T>, Error>,
    ) -> Result<T, Stop> {
        let at = self.at();
        Ok(read(self.stream)?.ok_or_else(|| Error::new(ErrorId::BadRecordStructure, field, at))?)
    }
}

impl Fields for StreamFields<'_, '_> {
    type Stop = Stop;
    const HAS_END: bool = false;

    fn bytes(&self) -> &[u8] {
        &self.stream.in_hand()[self.start..]
    }

    fn at(&self) -> usize {
        self.stream.position() - self.start
    }

    fn odd_if(&mut self, _: bool, _: Quirk) -> Result<(), Stop> {
        Ok(())
    }

    fn read_byte(&mut self, _: Field) -> Result<u8, Stop> {
        Ok(self.stream.byte_or_filler()?)
    }

    fn read_varint(&mut self, field: Field) -> Result<i32, Stop> {
        self.read_number(field, |stream| stream.varint())
    }

    fn read_varlong(&mut self, field: Field) -> Result<i64, Stop> {
        self.read_number(field, |stream| stream.varlong())
    }

    fn read_blob(&mut self, field: Field) -> Result<Span, Stop> {
        let length = self.read_varint(field)?;
        let span = Span { start: self.at() as u32, length };
        match self.stream.skip(length.max(0) as usize)? {
            0 => Ok(span),
            missing => Err(Stop::PastEnd { missing }),
        }
    }
}
