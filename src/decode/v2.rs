//! Magic 2, as `DefaultRecordBatch` and `DefaultRecord` read it.

use super::batch::{Index, Slot};
use super::codec::{Codecs, Stream};
use super::cursor::{BadVarint, Cursor, Span, array_at};
use super::{Batch, BatchHeader, Error, Field, frame};
use crate::catalogue::{Codec, ErrorId, Quirk, Quirks};

const CRC_AT: usize = 17;
const ATTRIBUTES_AT: usize = 21;
const COUNT_AT: usize = 57;
const RECORDS_AT: usize = 61;
const KNOWN_ATTRIBUTES: i16 = 0x7f;

pub(super) fn decode<'a>(
    bytes: &'a [u8],
    codecs: &'a mut Codecs,
    index: &'a mut Index,
) -> Result<Batch<'a>, Error> {
    if bytes.len() < RECORDS_AT {
        let defect = ErrorId::BatchTooSmall.with(bytes.len() as i64);
        return Err(Error::new(defect, Field::Size, frame::SIZE_AT));
    }
    frame::check_crc(bytes, CRC_AT, crc_fast::crc32_iscsi(&bytes[ATTRIBUTES_AT..]))?;
    let (header, mut quirks) = read_header(bytes)?;
    let content = if header.codec == Codec::None {
        quirks |= read_plain(bytes, read_count(bytes)?, &header, index)?;
        bytes
    } else {
        let mut stream = codecs.open(header.codec, header.magic, bytes, RECORDS_AT)?;
        quirks |= read_compressed(&mut stream, read_count(bytes)?, &header, index)?;
        stream.finish(&mut quirks)
    };
    Ok(Batch { header, position: 0, bytes, quirks, content, slots: &index.slots })
}

fn read_header(bytes: &[u8]) -> Result<(BatchHeader, Quirks), Error> {
    let attributes = i16::from_be_bytes(array_at(bytes, ATTRIBUTES_AT));
    let base_offset = frame::offset(bytes);
    let last_delta = i32::from_be_bytes(array_at(bytes, 23));
    let header = BatchHeader {
        magic: frame::magic(bytes),
        codec: frame::codec(attributes, ATTRIBUTES_AT)?,
        attributes: attributes & KNOWN_ATTRIBUTES,
        crc: u32::from_be_bytes(array_at(bytes, CRC_AT)),
        base_offset,
        last_offset: base_offset.wrapping_add(last_delta.into()),
        base_timestamp: i64::from_be_bytes(array_at(bytes, 27)),
        max_timestamp: i64::from_be_bytes(array_at(bytes, 35)),
        partition_leader_epoch: i32::from_be_bytes(array_at(bytes, 12)),
        producer_id: i64::from_be_bytes(array_at(bytes, 43)),
        producer_epoch: i16::from_be_bytes(array_at(bytes, 51)),
        base_sequence: i32::from_be_bytes(array_at(bytes, 53)),
    };
    let mut quirks = Quirks::default();
    quirks.add_if(header.attributes != attributes, Quirk::UnusedAttributeBits);
    quirks.add_if(base_offset < 0 || header.next_offset() <= 0, Quirk::NegativeOffset);
    quirks.add_if(last_delta < 0, Quirk::WrongLastOffset);
    Ok((header, quirks))
}

fn read_count(bytes: &[u8]) -> Result<i32, Error> {
    let count = i32::from_be_bytes(array_at(bytes, COUNT_AT));
    if count < 0 {
        let defect = ErrorId::NegativeCount.with_both(count, frame::magic(bytes));
        return Err(Error::new(defect, Field::Count, COUNT_AT));
    }
    Ok(count)
}

/// Here the fields of a record may run on to the end of the batch, whatever its length says.
#[inline(never)]
fn read_plain(
    bytes: &[u8],
    count: i32,
    header: &BatchHeader,
    index: &mut Index,
) -> Result<Quirks, Error> {
    let mut records = RecordReader::new(header);
    let mut cursor = Cursor::new(bytes, RECORDS_AT);
    for _ in 0..count {
        let start = cursor.at;
        let refuse = |defect| Error::new(defect, Field::RecordLength, start);
        let length = cursor.varint().map_err(|bad| match bad {
            BadVarint::Cut => refuse(ErrorId::PrematureEof.into()),
            BadVarint::TooLong(bits) => refuse(ErrorId::LengthVarintTooLong.with(bits as u32)),
        })?;
        let left = cursor.left() as i64;
        if i64::from(length) > left {
            return Err(refuse(ErrorId::RecordExceedsBatch.with_both(length, left)));
        }
        index.push(records.read(Cursor::new(bytes, cursor.at), start, length)?)?;
        cursor.at += length as usize;
    }
    if cursor.left() > 0 {
        // The check belongs to the last record, so a count of 0 escapes it.
        if count > 0 {
            return Err(Error::new(ErrorId::TrailingBytes, Field::Count, COUNT_AT));
        }
        cursor.quirks.add(Quirk::UncountedBytes);
    }
    Ok(records.finish(count, cursor.quirks))
}

/// Here a record is first cut out by its length, and its fields must fit within that.
#[inline(never)]
fn read_compressed(
    stream: &mut Stream<'_>,
    count: i32,
    header: &BatchHeader,
    index: &mut Index,
) -> Result<Quirks, Error> {
    let mut records = RecordReader::new(header);
    let mut quirks = Quirks::default();
    for _ in 0..count {
        let start = stream.position();
        let refuse = |defect| Error::new(defect, Field::RecordLength, start).decompressed(0);
        let length = stream.varint()?.ok_or_else(|| refuse(ErrorId::PrematureEof.into()))?;
        if length < 0 {
            return Err(refuse(ErrorId::NegativeRecordSize.with(length)));
        }
        if length > Stream::MAX_RECORD_SIZE {
            return Err(refuse(ErrorId::RecordTooLarge.with(length)));
        }
        let Some(cursor) = stream.take(length as usize)? else {
            return Err(refuse(ErrorId::RecordTruncated.with(length)));
        };
        let slot = records.read(cursor, start, length);
        slot.and_then(|slot| index.push(slot)).map_err(|error| error.decompressed(0))?;
    }
    match stream.byte() {
        Ok(None) => quirks.add_if(count == 0, Quirk::CompressedEmptyBatch),
        _ if count == 0 => quirks.add(Quirk::UncountedBytes),
        Ok(Some(_)) => return Err(Error::new(ErrorId::TrailingBytes, Field::Count, COUNT_AT)),
        Err(error) => return Err(error.reported_as(ErrorId::TrailingCheckFailed)),
    }
    Ok(records.finish(count, quirks))
}

/// Reads the records of one batch, and compares them with its header.
struct RecordReader<'a> {
    header: &'a BatchHeader,
    last_delta: i32,
    latest: i64,
    quirks: Quirks,
}

impl<'a> RecordReader<'a> {
    fn new(header: &'a BatchHeader) -> Self {
        Self { header, last_delta: -1, latest: i64::MIN, quirks: Quirks::default() }
    }

    /// Reads the fields that follow the `length` of the record at `start`.
    ///
    /// It has a cursor of its own, so that the next record's start hangs on the length alone and
    /// the CPU can work on several records at once.
    #[inline(always)]
    fn read(&mut self, mut cursor: Cursor<'_>, start: usize, length: i32) -> Result<Slot, Error> {
        let (body, cursor) = (cursor.at, &mut cursor);
        let attributes = field(cursor, Field::RecordAttributes, Cursor::byte)?;
        let timestamp_delta = field(cursor, Field::TimestampDelta, varlong)?;
        let offset_delta = field(cursor, Field::OffsetDelta, varint)?;
        let key = field(cursor, Field::KeyLength, blob)?;
        let value = field(cursor, Field::ValueLength, blob)?;
        let count_at = cursor.at;
        let header_count = field(cursor, Field::HeaderCount, varint)?;
        let headers_at = cursor.at as u32;
        if header_count != 0 {
            let after = check_headers(cursor.clone(), header_count, count_at)?;
            (cursor.at, cursor.quirks) = (after.at, after.quirks);
        }
        let consumed = (cursor.at - body) as i64;
        if consumed != i64::from(length) {
            let defect = ErrorId::RecordSizeMismatch.with_both(length, consumed);
            return Err(Error::new(defect, Field::RecordLength, start));
        }

        let (created, wrapped) = self.header.base_timestamp.overflowing_add(timestamp_delta);
        let timestamp =
            if self.header.is_log_append_time() { self.header.max_timestamp } else { created };
        self.quirks.add_if(attributes != 0, Quirk::UnusedAttributeBits);
        self.quirks.add_if(wrapped || timestamp < -1, Quirk::OddTimestamp);
        self.quirks.add_if(offset_delta <= self.last_delta, Quirk::UnorderedOffsets);
        self.quirks |= cursor.quirks;
        (self.last_delta, self.latest) = (offset_delta, self.latest.max(timestamp));
        Ok(Slot {
            offset: self.header.base_offset.wrapping_add(offset_delta.into()),
            timestamp,
            start: start as u32,
            key,
            value,
            headers_at,
            header_count: header_count as u32,
        })
    }

    fn finish(self, count: i32, mut quirks: Quirks) -> Quirks {
        let declared_delta = self.header.last_offset.wrapping_sub(self.header.base_offset);
        quirks |= self.quirks;
        quirks.add_if(i64::from(self.last_delta) > declared_delta, Quirk::WrongLastOffset);
        quirks.add_if(
            count > 0 && self.latest != self.header.max_timestamp,
            Quirk::WrongMaxTimestamp,
        );
        quirks
    }
}

/// Takes the cursor by value, so that the caller's can stay in registers.
#[inline(never)]
fn check_headers(mut cursor: Cursor<'_>, count: i32, at: usize) -> Result<Cursor<'_>, Error> {
    if count < 0 {
        return Err(Error::new(ErrorId::NegativeHeaderCount.with(count), Field::HeaderCount, at));
    }
    if count as usize > cursor.left() {
        return Err(Error::new(ErrorId::HeaderCountTooLarge.with(count), Field::HeaderCount, at));
    }
    for _ in 0..count {
        let key_at = cursor.at;
        let span = field(&mut cursor, Field::HeaderKeyLength, blob)?;
        let Some(key) = span.of(cursor.bytes) else {
            let defect = ErrorId::NegativeHeaderKey.with(span.length);
            return Err(Error::new(defect, Field::HeaderKeyLength, key_at));
        };
        let is_text = key.is_ascii() || str::from_utf8(key).is_ok();
        cursor.quirks.add_if(key.is_empty() || !is_text, Quirk::OddHeaderKey);
        field(&mut cursor, Field::HeaderValueLength, blob)?;
    }
    Ok(cursor)
}

/// Whichever field of a record fails to read, Kafka gives the same error.
#[inline(always)]
fn field<'a, T>(
    cursor: &mut Cursor<'a>,
    field: Field,
    read: impl FnOnce(&mut Cursor<'a>) -> Option<T>,
) -> Result<T, Error> {
    let at = cursor.at;
    read(cursor).ok_or_else(|| Error::new(ErrorId::BadRecordStructure, field, at))
}

#[inline(always)]
fn blob(cursor: &mut Cursor<'_>) -> Option<Span> {
    let length = cursor.varint().ok()?;
    cursor.span(length)
}

#[inline(always)]
fn varint(cursor: &mut Cursor<'_>) -> Option<i32> {
    cursor.varint().ok()
}

#[inline(always)]
fn varlong(cursor: &mut Cursor<'_>) -> Option<i64> {
    cursor.varlong().ok()
}
