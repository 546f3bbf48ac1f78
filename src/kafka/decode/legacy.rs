//! Magic 0 and 1, as `AbstractLegacyRecordBatch` and `LegacyRecord` read them.

use super::batch::{Index, Slot};
use super::codec::{Codecs, Stream};
use super::cursor::{Cursor, Span, array_at};
use super::frame::{self, MAGIC_AT, PREFIX, SIZE_AT};
use super::head::legacy::{ATTRIBUTES_AT, CRC_AT};
use super::{Batch, BatchHeader, Error, Field, Head};
use crate::kafka::catalogue::{Codec, Entry, ErrorId, Quirk, Quirks};

/// Inlined, as a plain message takes less time than passing its batch around would.
#[inline(always)]
pub(super) fn decode<'a>(
    bytes: &'a [u8],
    entry: Entry,
    codecs: &'a mut Codecs,
    index: &'a mut Index,
) -> Result<Batch<'a>, Error> {
    let message = Message(bytes);
    let checks_crc = entry != Entry::Legacy;
    if checks_crc {
        message.check_crc()?;
    }
    let mut quirks = Quirks::default();
    let mut header = message.header(&mut quirks)?;
    let mut content = bytes;
    if header.codec == Codec::None {
        index.push(message.slot(0, &mut quirks)?)?;
    } else {
        let inner_quirks;
        (content, inner_quirks) = read_wrapper(message, header, checks_crc, codecs, index)?;
        quirks |= inner_quirks;
        header.base_offset = index.slots()[0].offset;
    }
    quirks.add_if(header.base_offset < 0 || header.next_offset() <= 0, Quirk::NegativeOffset);
    Ok(Batch { header, position: 0, bytes, quirks, content, slots: index.slots() })
}

/// Indexes the inner messages, and gives the decompressed bytes.
#[inline(never)]
fn read_wrapper<'a>(
    wrapper: Message<'a>,
    header: BatchHeader,
    checks_crc: bool,
    codecs: &'a mut Codecs,
    index: &mut Index,
) -> Result<(&'a [u8], Quirks), Error> {
    let mut quirks = Quirks::default();
    let mut stream = open_wrapper(wrapper, header.codec, codecs, &mut quirks)?;
    let last_inner = frame_inner(&mut stream, &mut quirks)?;
    let content = stream.finish(&mut quirks);
    let shift = offset_shift(&header, Head(&content[last_inner..]).offset())?;
    let mut start = 0;
    while start <= last_inner {
        let inner = Message(&content[start..][..PREFIX + Head(&content[start..]).size() as usize]);
        let slot = inner.inner_slot(start, &header, checks_crc, &mut quirks);
        let slot = slot.map_err(|error| error.decompressed(start))?;
        let shifted = Slot { offset: slot.offset.wrapping_add(shift), ..slot };
        index.push(shifted).map_err(|error| error.decompressed(0))?;
        start += inner.0.len();
    }
    quirks |= offset_quirks(&header, index.slots());
    Ok((content, quirks))
}

fn open_wrapper<'a>(
    wrapper: Message<'a>,
    codec: Codec,
    codecs: &'a mut Codecs,
    quirks: &mut Quirks,
) -> Result<Stream<'a>, Error> {
    let magic = wrapper.magic();
    if magic != 0 && magic != 1 {
        return Err(Error::new(ErrorId::BadWrapperMagic.with(magic), Field::Magic, MAGIC_AT));
    }
    if codec == Codec::Zstd {
        return Err(Error::new(ErrorId::LegacyZstd.with(magic), Field::Attributes, ATTRIBUTES_AT));
    }
    let mut cursor = wrapper.at_key();
    // Kafka steps over a wrapper's key, so one that overruns shows as a missing value length.
    let key = blob(&mut cursor, Field::KeyLength)
        .map_err(|error| Error { defect: ErrorId::LegacyLengthField.into(), ..error })?;
    let length_at = cursor.at;
    let value = blob(&mut cursor, Field::ValueLength)?;
    if value.length < 0 {
        let defect = ErrorId::WrapperNullValue.with(magic);
        return Err(Error::new(defect, Field::ValueLength, length_at));
    }
    *quirks |= cursor.quirks;
    quirks.add_if(key.length >= 0, Quirk::WrapperKey);
    quirks.add_if(cursor.left() > 0, Quirk::BytesAfterValue);
    codecs.open(codec, magic, &wrapper.0[..cursor.at], value.start as usize)
}

/// Decompresses every inner message before any is looked at. Gives the start of the last.
fn frame_inner(stream: &mut Stream<'_>, quirks: &mut Quirks) -> Result<usize, Error> {
    let broken = |error: Error| error.reported_as(ErrorId::LegacyDecompressFailed);
    let mut last = None;
    loop {
        let start = stream.position();
        if let Some(prefix) = stream.take(PREFIX).map_err(broken)? {
            let size = Head(&prefix.bytes[start..]).size();
            let refuse = |defect| Error::new(defect, Field::Size, SIZE_AT).decompressed(start);
            if size < frame::MIN_SIZE {
                return Err(refuse(ErrorId::InnerSizeBelowMinimum.into()));
            }
            if size > Stream::MAX_RECORD_SIZE {
                return Err(refuse(ErrorId::RecordTooLarge.with(size)));
            }
            if stream.take(size as usize).map_err(broken)?.is_some() {
                last = Some(start);
                continue;
            }
        }
        quirks.add_if(stream.position() > start, Quirk::TornInnerMessage);
        let none = || Error::new(ErrorId::NoInnerRecords, Field::Payload, stream.payload_at);
        return last.ok_or_else(none);
    }
}

/// What to add to each inner offset. They are absolute under magic 0, and relative under magic 1.
fn offset_shift(wrapper: &BatchHeader, last_inner: i64) -> Result<i64, Error> {
    // Some producers leave the wrapper's offset at 0.
    if wrapper.magic == 0 || wrapper.last_offset == 0 {
        return Ok(0);
    }
    if wrapper.last_offset < last_inner {
        let defect = ErrorId::WrapperOffsetTooSmall.with_both(wrapper.last_offset, last_inner);
        return Err(Error::new(defect, Field::Offset, 0));
    }
    Ok(wrapper.last_offset.wrapping_sub(last_inner))
}

fn offset_quirks(wrapper: &BatchHeader, slots: &[Slot]) -> Quirks {
    let mut quirks = Quirks::default();
    let ordered = slots.is_sorted_by(|one, next| one.offset < next.offset);
    quirks.add_if(!ordered, Quirk::UnorderedOffsets);
    let differs = slots.last().is_some_and(|last| last.offset != wrapper.last_offset);
    quirks.add_if(wrapper.magic == 0 && differs, Quirk::WrongLastOffset);
    quirks
}

/// One message with its offset and size, so at least 26 bytes.
#[derive(Clone, Copy)]
struct Message<'a>(&'a [u8]);

impl<'a> Message<'a> {
    #[inline(always)]
    fn magic(self) -> i8 {
        Head(self.0).magic()
    }

    #[inline(always)]
    fn timestamp(self) -> i64 {
        if self.magic() == 0 { -1 } else { Head(self.0).v1_timestamp() }
    }

    #[inline(always)]
    fn at_key(self) -> Cursor<'a> {
        Cursor::new(self.0, Head(self.0).legacy_key_at())
    }

    #[inline(always)]
    fn check_crc(self) -> Result<(), Error> {
        frame::check_crc(self.0, CRC_AT, libdeflater::crc32(&self.0[MAGIC_AT..]))
    }

    #[inline(always)]
    fn header(self, quirks: &mut Quirks) -> Result<BatchHeader, Error> {
        let stored = i16::from(Head(self.0).legacy_attributes());
        let attributes = stored & if self.magic() == 0 { 0x07 } else { 0x0f };
        quirks.add_if(attributes != stored, Quirk::UnusedAttributeBits);
        quirks.add_if(self.timestamp() < -1, Quirk::OddTimestamp);
        Ok(BatchHeader {
            magic: self.magic(),
            codec: frame::codec(attributes, ATTRIBUTES_AT)?,
            attributes,
            crc: u32::from_be_bytes(array_at(self.0, CRC_AT)),
            base_offset: Head(self.0).offset(),
            last_offset: Head(self.0).offset(),
            base_timestamp: -1,
            max_timestamp: self.timestamp(),
            partition_leader_epoch: -1,
            producer_id: -1,
            producer_epoch: -1,
            base_sequence: -1,
        })
    }

    /// The message as a record, for a buffer in which it lies at `start`.
    #[inline(always)]
    fn slot(self, start: usize, quirks: &mut Quirks) -> Result<Slot, Error> {
        let start = start as u32;
        let mut cursor = self.at_key();
        let key = blob(&mut cursor, Field::KeyLength)?;
        let value = blob(&mut cursor, Field::ValueLength)?;
        *quirks |= cursor.quirks;
        quirks.add_if(cursor.left() > 0, Quirk::BytesAfterValue);
        let (offset, timestamp) = (Head(self.0).offset(), self.timestamp());
        Ok(Slot { offset, timestamp, start, key, value, headers_at: 0, header_count: 0 })
    }

    #[inline(always)]
    fn inner_slot(
        self,
        start: usize,
        wrapper: &BatchHeader,
        checks_crc: bool,
        quirks: &mut Quirks,
    ) -> Result<Slot, Error> {
        if self.header(quirks)?.codec != Codec::None {
            return Err(Error::new(ErrorId::NestedCompression, Field::Attributes, ATTRIBUTES_AT));
        }
        if checks_crc {
            self.check_crc()?;
        }
        let mut slot = self.slot(start, quirks)?;
        if self.magic() == 1 && wrapper.is_log_append_time() {
            slot.timestamp = wrapper.max_timestamp;
        }
        quirks.add_if(self.magic() != wrapper.magic, Quirk::InnerMagicDiffers);
        quirks.add_if(slot.offset < 0, Quirk::NegativeOffset);
        Ok(slot)
    }
}

#[inline(always)]
fn blob(cursor: &mut Cursor<'_>, field: Field) -> Result<Span, Error> {
    let at = cursor.at;
    let Some(length) = cursor.array().map(i32::from_be_bytes) else {
        return Err(Error::new(ErrorId::LegacyLengthField, field, at));
    };
    let overrun = ErrorId::LegacyDataOverrun.with_both(length, cursor.left() as i64);
    cursor.span(length).ok_or_else(|| Error::new(overrun, field, at))
}
