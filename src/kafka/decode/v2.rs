//! Magic 2, as `DefaultRecordBatch` reads it.

use super::batch::Index;
use super::codec::{Codecs, Stream};
use super::cursor::{BadVarint, Cursor};
use super::head::v2::{ATTRIBUTES_AT, COUNT_AT, CRC_AT, RECORDS_AT};
use super::v2_record::RecordReader;
use super::{Batch, BatchHeader, Error, Field, Head, frame};
use crate::kafka::catalogue::{Codec, ErrorId, Quirk, Quirks};

const KNOWN_ATTRIBUTES: i16 = 0x7f;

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
    Ok(Batch { header, position: 0, bytes, quirks, content, slots: index.slots() })
}

#[inline(always)]
fn read_header(bytes: &[u8]) -> Result<(BatchHeader, Quirks), Error> {
    let head = Head(bytes);
    let (attributes, last_delta) = (head.v2_attributes(), head.last_offset_delta());
    let base_offset = head.offset();
    let header = BatchHeader {
        magic: head.magic(),
        codec: frame::codec(attributes, ATTRIBUTES_AT)?,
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

/// Here a record is first cut out by its length, and its fields must fit within that.
#[inline(never)]
fn read_compressed(
    stream: &mut Stream<'_>,
    count: usize,
    header: &BatchHeader,
    index: &mut Index,
) -> Result<Quirks, Error> {
    let mut records = RecordReader::new(header, count);
    let mut quirks = Quirks::default();
    loop {
        stream.read_in_hand(|bytes, at| records.read_fast(bytes, at, index));
        if index.len() == count {
            break;
        }
        let start = stream.position();
        let refuse = |defect| Error::new(defect, Field::RecordLength, start).decompressed(0);
        let length = stream.varint()?.ok_or_else(|| refuse(ErrorId::PrematureEof.into()))?;
        if length < 0 {
            return Err(refuse(ErrorId::NegativeRecordSize.with(length)));
        }
        if length > Stream::MAX_RECORD_SIZE {
            return Err(refuse(ErrorId::RecordTooLarge.with(length)));
        }
        let Some(mut cursor) = stream.take(length as usize)? else {
            return Err(refuse(ErrorId::RecordTruncated.with(length)));
        };
        let slot = records.read_any(&mut cursor, start, length);
        slot.and_then(|slot| index.push(slot)).map_err(|error| error.decompressed(0))?;
        quirks |= cursor.quirks;
    }
    match stream.byte() {
        Ok(None) => quirks.add_if(count == 0, Quirk::CompressedEmptyBatch),
        _ if count == 0 => quirks.add(Quirk::UncountedBytes),
        Ok(Some(_)) => return Err(Error::new(ErrorId::TrailingBytes, Field::Count, COUNT_AT)),
        Err(error) => return Err(error.reported_as(ErrorId::TrailingCheckFailed)),
    }
    Ok(records.finish(quirks))
}
