//! Magic 2, as `DefaultRecordBatch` reads it.

use super::batch::{Index, Slot};
use super::codec::{Codecs, Stream};
use super::cursor::{BadVarint, Cursor};
use super::head::v2::{ATTRIBUTES_AT, COUNT_AT, CRC_AT, RECORDS_AT};
use super::v2_record::RecordReader;
use super::{Batch, BatchHeader, Error, Field, Head, frame};
use crate::kafka::catalogue::{Codec, ErrorId, Quirk, Quirks};

pub(crate) const KNOWN_ATTRIBUTES: i16 = 0x7f;

#[inline(always)]
pub(super) fn decode<'a>(
    bytes: &'a [u8],
    codecs: &'a mut Codecs,
    index: &'a mut Index,
) -> Result<Batch<'a>, Error> {
    if bytes.len() < RECORDS_AT {
        let defect = ErrorId::BatchTooSmall.with(bytes.len() as i64);
        return Err(Error::new(defect, Field::Size, frame::SIZE_AT));
    }
    frame::check_crc(bytes, CRC_AT, crc(bytes))?;
    read_records(bytes, read_header(bytes)?, codecs, index, Stream::MAX_RECORD_SIZE, cut_out)
}

/// The CRC that a batch should have.
#[inline(always)]
pub(crate) fn crc(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(&bytes[ATTRIBUTES_AT..])
}

#[inline(always)]
pub(crate) fn codec(bytes: &[u8]) -> Result<Codec, Error> {
    frame::codec(Head(bytes).v2_attributes(), ATTRIBUTES_AT)
}

/// Reads the compressed record that begins at a position and claims a length, which the stream
/// has just given. The fast reader has passed it up.
pub(super) trait ReadSlowly<E>:
    Fn(&mut RecordReader<'_>, &mut Stream<'_>, usize, i32) -> Result<(Slot, Quirks), E>
{
}

impl<E, F> ReadSlowly<E> for F where
    F: Fn(&mut RecordReader<'_>, &mut Stream<'_>, usize, i32) -> Result<(Slot, Quirks), E>
{
}

#[inline(always)]
pub(super) fn read_records<'a, E: From<Error>>(
    bytes: &'a [u8],
    (header, mut quirks): (BatchHeader, Quirks),
    codecs: &'a mut Codecs,
    index: &'a mut Index,
    max_record: i32,
    slowly: impl ReadSlowly<E>,
) -> Result<Batch<'a>, E> {
    let content = if header.codec == Codec::None {
        quirks |= read_plain(bytes, read_count(bytes)?, &header, index)?;
        bytes
    } else {
        let mut stream = codecs.open(header.codec, header.magic, bytes, RECORDS_AT)?;
        let count = read_count(bytes)?;
        quirks |= read_compressed(&mut stream, count, &header, index, max_record, slowly)?;
        stream.finish(&mut quirks)
    };
    Ok(Batch { header, position: 0, bytes, quirks, content, slots: index.slots() })
}

#[inline(always)]
pub(crate) fn read_header(bytes: &[u8]) -> Result<(BatchHeader, Quirks), Error> {
    let head = Head(bytes);
    let (attributes, last_delta) = (head.v2_attributes(), head.last_offset_delta());
    let base_offset = head.offset();
    let header = BatchHeader {
        magic: head.magic(),
        codec: codec(bytes)?,
        attributes: attributes & KNOWN_ATTRIBUTES,
        crc: head.stored_crc(),
        base_offset,
        last_offset: base_offset.wrapping_add(last_delta.into()),
        base_timestamp: head.base_timestamp(),
        max_timestamp: head.max_timestamp(),
        partition_leader_epoch: head.leader_epoch(),
        producer_id: head.producer_id(),
        producer_epoch: head.producer_epoch(),
        base_sequence: head.base_sequence(),
    };
    let mut quirks = Quirks::default();
    quirks.add_if(header.attributes != attributes, Quirk::UnusedAttributeBits);
    quirks.add_if(base_offset < 0 || header.next_offset() <= 0, Quirk::NegativeOffset);
    quirks.add_if(last_delta < 0, Quirk::WrongLastOffset);
    Ok((header, quirks))
}

#[inline]
fn read_count(bytes: &[u8]) -> Result<usize, Error> {
    let count = Head(bytes).count();
    if count < 0 {
        let defect = ErrorId::NegativeCount.with_both(count, Head(bytes).magic());
        return Err(Error::new(defect, Field::Count, COUNT_AT));
    }
    Ok(count as usize)
}

/// Here the fields of a record may run on to the end of the batch, whatever its length says.
#[inline(never)]
fn read_plain(
    bytes: &[u8],
    count: usize,
    header: &BatchHeader,
    index: &mut Index,
) -> Result<Quirks, Error> {
    let mut records = RecordReader::new(header, count);
    let mut cursor = Cursor::new(bytes, RECORDS_AT);
    loop {
        cursor.at = records.read_fast(bytes, cursor.at, index);
        if index.len() == count {
            break;
        }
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
        index.push(records.read_any(&mut cursor, start, length)?)?;
    }
    if cursor.left() > 0 {
        // The check belongs to the last record, so a count of 0 escapes it.
        if count > 0 {
            return Err(Error::new(ErrorId::TrailingBytes, Field::Count, COUNT_AT));
        }
        cursor.quirks.add(Quirk::UncountedBytes);
    }
    Ok(records.finish(cursor.quirks))
}

#[inline(never)]
fn read_compressed<E: From<Error>>(
    stream: &mut Stream<'_>,
    count: usize,
    header: &BatchHeader,
    index: &mut Index,
    max_record: i32,
    slowly: impl ReadSlowly<E>,
) -> Result<Quirks, E> {
    let mut records = RecordReader::new(header, count);
    let mut quirks = Quirks::default();
    loop {
        stream.read_in_hand(max_record as usize, |bytes, at| records.read_fast(bytes, at, index));
        if index.len() == count {
            break;
        }
        let start = stream.position();
        let refuse = |defect| Error::new(defect, Field::RecordLength, start).decompressed(0);
        let length = stream.varint()?.ok_or_else(|| refuse(ErrorId::PrematureEof.into()))?;
        if length < 0 {
            return Err(refuse(ErrorId::NegativeRecordSize.with(length)).into());
        }
        if length > max_record {
            return Err(refuse(ErrorId::RecordTooLarge.with(length)).into());
        }
        let (slot, seen) = slowly(&mut records, stream, start, length)?;
        index.push(slot).map_err(|error| error.decompressed(0))?;
        quirks |= seen;
    }
    match stream.byte() {
        Ok(None) => quirks.add_if(count == 0, Quirk::CompressedEmptyBatch),
        _ if count == 0 => quirks.add(Quirk::UncountedBytes),
        Ok(Some(_)) => {
            return Err(Error::new(ErrorId::TrailingBytes, Field::Count, COUNT_AT).into());
        }
        Err(error) => return Err(error.reported_as(ErrorId::TrailingCheckFailed).into()),
    }
    Ok(records.finish(quirks))
}

/// A compressed record is first cut out by its length, and its fields must fit within that.
#[inline(always)]
pub(super) fn cut_out(
    records: &mut RecordReader<'_>,
    stream: &mut Stream<'_>,
    start: usize,
    length: i32,
) -> Result<(Slot, Quirks), Error> {
    let Some(mut cursor) = stream.take(length as usize)? else {
        let defect = ErrorId::RecordTruncated.with(length);
        return Err(Error::new(defect, Field::RecordLength, start).decompressed(0));
    };
    let slot = records.read_any(&mut cursor, start, length);
    Ok((slot.map_err(|error| error.decompressed(0))?, cursor.quirks))
}
