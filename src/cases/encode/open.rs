//! The way back from bytes to a draft, for the mutator and the shrinker.
//!
//! It judges nothing. What it cannot parse it keeps as raw bytes, and it forgets sizes and CRCs,
//! so writing the draft repairs them.

use super::draft::{Blob, Draft, Message, Number, Record, Shape, V2Fields};
use crate::cases::model::Packing;
use crate::kafka::catalogue::Codec;

/// The size of the least legacy message, with its offset and size.
const MIN_BATCH: usize = 26;

/// Splits a log into its whole batches and whatever follows them.
pub fn split(mut log: &[u8]) -> (Vec<&[u8]>, &[u8]) {
    let mut batches = Vec::new();
    while let Some(batch) = next_batch(&mut log) {
        batches.push(batch);
    }
    (batches, log)
}

/// The format that the start of `batch` claims, if its magic is a known one.
pub fn format_of(batch: &[u8]) -> Option<(i8, Codec)> {
    let magic = *batch.get(16).filter(|&&magic| magic <= 2)? as i8;
    let attributes = batch.get(if magic == 2 { 22 } else { 17 }).unwrap_or(&0);
    Some((magic, Codec::ALL.get(usize::from(attributes & 7)).copied().unwrap_or_default()))
}

pub fn next_batch<'a>(log: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = Reader(log.get(8..)?).int::<4>()?;
    log.split_off(..usize::try_from(size + 12).ok().filter(|&size| size >= MIN_BATCH)?)
}

/// Opens one whole batch as far as its payload, which stays packed.
pub fn open(batch: &[u8]) -> Option<Draft<'_>> {
    let mut draft = if batch[16] as i8 >= 2 { v2(batch)? } else { legacy(batch)? };
    let codec = Codec::ALL.get((draft.head.attributes & 7) as usize);
    draft.packing.codec = codec.copied().unwrap_or_default();
    Some(draft)
}

impl<'a> Draft<'a> {
    /// Replaces the payload with the records or inner messages of `body`.
    pub fn fill_from(&mut self, mut body: &'a [u8]) {
        self.payload = None;
        loop {
            let mut rest = body;
            let parsed = match self.shape {
                Shape::V2 => record(&mut rest).map(|record| self.records.push(record)),
                _ => next_batch(&mut rest).and_then(message).map(|inner| self.inner.push(inner)),
            };
            if parsed.is_none() {
                break;
            }
            body = rest;
        }
        self.tail = body.into();
        self.v2.count = self.v2.count.filter(|&count| count as usize != self.records.len());
    }
}

fn v2(batch: &[u8]) -> Option<Draft<'_>> {
    let mut reader = Reader(batch);
    let offset = reader.int::<8>()?;
    reader.int::<4>()?;
    let leader_epoch = reader.int::<4>()? as i32;
    let magic = reader.int::<1>()? as i8;
    reader.int::<4>()?;
    let head =
        Message { offset, magic, attributes: reader.int::<2>()? as i16, ..Message::default() };
    let mut draft = Draft::new(Shape::V2, head, Packing::default());
    draft.v2 = V2Fields {
        leader_epoch,
        last_offset_delta: reader.int::<4>()? as i32,
        base_timestamp: reader.int::<8>()?,
        max_timestamp: reader.int::<8>()?,
        producer_id: reader.int::<8>()?,
        producer_epoch: reader.int::<2>()? as i16,
        base_sequence: reader.int::<4>()? as i32,
        count: Some(reader.int::<4>()? as i32),
    };
    draft.payload = Some(reader.0.into());
    Some(draft)
}

fn legacy(batch: &[u8]) -> Option<Draft<'_>> {
    let mut draft = Draft::new(Shape::Message, message(batch)?, Packing::default());
    if draft.head.attributes & 7 != 0 && draft.head.value.bytes.is_some() {
        draft.shape = Shape::Wrapper;
        draft.payload = draft.head.value.bytes.take();
    }
    Some(draft)
}

fn message(bytes: &[u8]) -> Option<Message<'_>> {
    let mut reader = Reader(bytes);
    let offset = reader.int::<8>()?;
    reader.int::<8>()?;
    let magic = reader.int::<1>()? as i8;
    Some(Message {
        offset,
        magic,
        attributes: reader.int::<1>()? as i16,
        timestamp: if magic == 0 { None } else { Some(reader.int::<8>()?) },
        key: reader.blob(Reader::int::<4>)?,
        value: reader.blob(Reader::int::<4>)?,
        trailing: reader.0.into(),
        ..Message::default()
    })
}

fn record<'a>(body: &mut &'a [u8]) -> Option<Record<'a>> {
    let mut outer = Reader(body);
    let length = usize::try_from(outer.varint()?).ok()?;
    let mut reader = Reader(outer.0.split_off(..length)?);
    let mut record = Record {
        attributes: reader.int::<1>()? as u8,
        timestamp_delta: Number::of(reader.varint()?),
        offset_delta: Number::of(reader.varint()?),
        key: reader.blob(Reader::varint)?,
        value: reader.blob(Reader::varint)?,
        ..Record::default()
    };
    let count = reader.varint()?;
    while !reader.0.is_empty() {
        record.headers.push((reader.blob(Reader::varint)?, reader.blob(Reader::varint)?));
    }
    record.header_count.value = (count != record.headers.len() as i64).then_some(count);
    *body = outer.0;
    Some(record)
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// A signed big-endian integer of `N` bytes.
    pub fn int<const N: usize>(&mut self) -> Option<i64> {
        let mut wide = [0; 8];
        wide[..N].copy_from_slice(self.0.split_off(..N)?);
        Some(i64::from_be_bytes(wide) >> (64 - 8 * N))
    }

    pub fn varint(&mut self) -> Option<i64> {
        let last = self.0.iter().take(10).position(|byte| byte & 0x80 == 0)?;
        let groups = self.0.split_off(..=last)?.iter().rev();
        let bits = groups.fold(0, |bits: u64, byte| bits << 7 | u64::from(byte & 0x7f));
        Some(if bits & 1 == 0 { (bits / 2) as i64 } else { !((bits / 2) as i64) })
    }

    fn blob(&mut self, length: impl FnOnce(&mut Self) -> Option<i64>) -> Option<Blob<'a>> {
        match length(self)? {
            -1 => Some(Blob::default()),
            length @ ..0 => Some(Blob { length: Number::of(length), bytes: None }),
            length => Some(Blob::borrowed(Some(self.0.split_off(..length as usize)?))),
        }
    }
}
