//! A batch as it will lie on the wire, with every field open to editing.
//!
//! Sizes, lengths, counts and CRCs are worked out on writing unless they are set, so one edit
//! leaves one thing wrong.

use std::borrow::Cow;

use super::pack;
use crate::cases::model::Packing;

pub type Bytes<'a> = Cow<'a, [u8]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Message,
    Wrapper,
    V2,
}

#[derive(Clone)]
pub struct Draft<'a> {
    pub shape: Shape,
    /// A v2 batch uses the fields up to `attributes`. A wrapper's value is its payload.
    pub head: Message<'a>,
    pub v2: V2Fields,
    pub inner: Vec<Message<'a>>,
    pub records: Vec<Record<'a>>,
    /// Follows the last record or inner message, inside the compression.
    pub tail: Bytes<'a>,
    pub packing: Packing,
    /// Stands in for the packed records.
    pub payload: Option<Bytes<'a>>,
}

#[derive(Clone, Default)]
pub struct Message<'a> {
    pub offset: i64,
    pub size: Option<i32>,
    /// Bits to flip in the right CRC.
    pub crc_error: u32,
    pub magic: i8,
    pub attributes: i16,
    /// Absent in the v0 layout, whatever the magic says.
    pub timestamp: Option<i64>,
    pub key: Blob<'a>,
    pub value: Blob<'a>,
    pub trailing: Bytes<'a>,
}

#[derive(Clone, Copy, Default)]
pub struct V2Fields {
    pub leader_epoch: i32,
    pub last_offset_delta: i32,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    pub count: Option<i32>,
}

#[derive(Clone, Default)]
pub struct Record<'a> {
    pub length: Number,
    pub attributes: u8,
    pub timestamp_delta: Number,
    pub offset_delta: Number,
    pub key: Blob<'a>,
    pub value: Blob<'a>,
    pub header_count: Number,
    pub headers: Vec<(Blob<'a>, Blob<'a>)>,
}

#[derive(Clone, Default)]
pub struct Blob<'a> {
    pub length: Number,
    pub bytes: Option<Bytes<'a>>,
}

#[derive(Clone, Copy, Default)]
pub struct Number {
    /// `None` is whatever is true.
    pub value: Option<i64>,
    /// The least number of bytes, if it is written as a varint.
    pub width: u8,
}

impl Number {
    pub fn of(value: impl Into<i64>) -> Self {
        Self { value: Some(value.into()), width: 0 }
    }

    fn write_varint(self, true_value: i64, out: &mut Vec<u8>) {
        write_unsigned(zigzag(self.value.unwrap_or(true_value)), self.width, out);
    }
}

pub fn zigzag(value: i64) -> u64 {
    if value < 0 { !((value as u64) << 1) } else { (value as u64) << 1 }
}

pub fn write_unsigned(mut bits: u64, mut width: u8, out: &mut Vec<u8>) {
    while bits > 0x7f || width > 1 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
        width = width.saturating_sub(1);
    }
    out.push(bits as u8);
}

impl<'a> Blob<'a> {
    pub fn borrowed(bytes: Option<&'a [u8]>) -> Self {
        Self { length: Number::default(), bytes: bytes.map(Cow::Borrowed) }
    }

    pub fn owned(bytes: impl Into<Vec<u8>>) -> Self {
        Self { length: Number::default(), bytes: Some(Cow::Owned(bytes.into())) }
    }

    pub fn content(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    fn true_length(&self) -> i64 {
        self.bytes.as_ref().map_or(-1, |bytes| bytes.len() as i64)
    }

    fn write_v2(&self, out: &mut Vec<u8>) {
        self.length.write_varint(self.true_length(), out);
        out.extend_from_slice(self.content());
    }

    fn write_legacy(&self, out: &mut Vec<u8>) {
        let length = self.length.value.unwrap_or(self.true_length()) as i32;
        out.extend_from_slice(&length.to_be_bytes());
        out.extend_from_slice(self.content());
    }
}

impl Record<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        self.write_fields(out);
        let length = out.len() - start;
        self.length.write_varint(length as i64, out);
        let prefix = out.len() - start - length;
        out[start..].rotate_right(prefix);
    }

    /// Everything that the record's length counts.
    pub fn write_fields(&self, out: &mut Vec<u8>) {
        out.push(self.attributes);
        self.timestamp_delta.write_varint(0, out);
        self.offset_delta.write_varint(0, out);
        self.key.write_v2(out);
        self.value.write_v2(out);
        self.header_count.write_varint(self.headers.len() as i64, out);
        self.write_headers(out);
    }

    pub fn write_headers(&self, out: &mut Vec<u8>) {
        for (key, value) in &self.headers {
            key.write_v2(out);
            value.write_v2(out);
        }
    }
}

impl Message<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_with(&self.value, out);
    }

    fn write_with(&self, value: &Blob<'_>, out: &mut Vec<u8>) {
        let start = self.begin(out);
        out.extend_from_slice(&[0, 0, 0, 0, self.magic as u8, self.attributes as u8]);
        if let Some(timestamp) = self.timestamp {
            out.extend_from_slice(&timestamp.to_be_bytes());
        }
        self.key.write_legacy(out);
        value.write_legacy(out);
        out.extend_from_slice(&self.trailing);
        self.seal(Crc::LEGACY, &mut out[start..]);
    }

    fn begin(&self, out: &mut Vec<u8>) -> usize {
        let start = out.len();
        out.extend_from_slice(&self.offset.to_be_bytes());
        out.extend_from_slice(&[0; 4]);
        start
    }

    fn seal(&self, crc: Crc, bytes: &mut [u8]) {
        set_size(bytes, self.size.unwrap_or(bytes.len() as i32 - 12));
        crc.store(bytes, self.crc_error);
    }
}

impl<'a> Draft<'a> {
    pub fn new(shape: Shape, head: Message<'a>, packing: Packing) -> Self {
        let (inner, records) = (Vec::new(), Vec::new());
        let (v2, tail) = (V2Fields::default(), Bytes::default());
        Self { shape, head, v2, inner, records, tail, packing, payload: None }
    }

    /// The records or inner messages, before compression.
    pub fn body(&self) -> Vec<u8> {
        let mut body = Vec::with_capacity(256);
        self.records.iter().for_each(|record| record.write(&mut body));
        self.inner.iter().for_each(|message| message.write(&mut body));
        body.extend_from_slice(&self.tail);
        body
    }

    /// Replaces the records with raw bytes. The count stays as it was.
    pub fn set_body(&mut self, body: Vec<u8>) {
        self.v2.count = Some(self.count());
        self.records.clear();
        self.inner.clear();
        self.tail = body.into();
    }

    pub fn count(&self) -> i32 {
        self.v2.count.unwrap_or(self.records.len() as i32)
    }

    pub fn packed(&self) -> Bytes<'_> {
        match &self.payload {
            Some(payload) => Cow::Borrowed(payload),
            None => pack::pack(&self.packing, self.head.magic, self.body()).into(),
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self.shape {
            Shape::Message => self.head.write(out),
            Shape::Wrapper => {
                let value = Blob { length: self.head.value.length, bytes: Some(self.packed()) };
                self.head.write_with(&value, out);
            }
            Shape::V2 => self.write_v2(out),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        written(|out| self.write(out))
    }

    fn write_v2(&self, out: &mut Vec<u8>) {
        let start = self.head.begin(out);
        out.extend_from_slice(&self.v2.leader_epoch.to_be_bytes());
        out.extend_from_slice(&[self.head.magic as u8, 0, 0, 0, 0]);
        out.extend_from_slice(&self.head.attributes.to_be_bytes());
        out.extend_from_slice(&self.v2.last_offset_delta.to_be_bytes());
        out.extend_from_slice(&self.v2.base_timestamp.to_be_bytes());
        out.extend_from_slice(&self.v2.max_timestamp.to_be_bytes());
        out.extend_from_slice(&self.v2.producer_id.to_be_bytes());
        out.extend_from_slice(&self.v2.producer_epoch.to_be_bytes());
        out.extend_from_slice(&self.v2.base_sequence.to_be_bytes());
        out.extend_from_slice(&self.count().to_be_bytes());
        out.extend_from_slice(&self.packed());
        self.head.seal(Crc::V2, &mut out[start..]);
    }
}

/// What `write` puts into an empty buffer.
pub fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    // Under a sanitizer, growing it step by step costs more than writing.
    let mut out = Vec::with_capacity(512);
    write(&mut out);
    out
}

pub fn set_size(batch: &mut [u8], size: i32) {
    batch[8..12].copy_from_slice(&size.to_be_bytes());
}

/// Where a format keeps its CRC, and how to take it. It covers everything that follows it.
#[derive(Clone, Copy)]
pub struct Crc {
    at: usize,
    function: fn(&[u8]) -> u32,
}

impl Crc {
    pub const LEGACY: Self = Self { at: 12, function: pack::crc32 };
    pub const V2: Self = Self { at: 17, function: crc32c::crc32c };

    /// The CRC of the format that the magic byte of `batch` names.
    pub fn of(batch: &[u8]) -> Self {
        if batch[16] as i8 >= 2 { Self::V2 } else { Self::LEGACY }
    }

    pub fn compute(self, batch: &[u8]) -> u32 {
        (self.function)(&batch[self.at + 4..])
    }

    pub fn stored(self, batch: &[u8]) -> u32 {
        batch[self.at..][..4].iter().fold(0, |crc, &byte| crc << 8 | u32::from(byte))
    }

    /// Stores the right CRC, with the bits of `error` flipped.
    pub fn store(self, batch: &mut [u8], error: u32) {
        let crc = self.compute(batch) ^ error;
        batch[self.at..][..4].copy_from_slice(&crc.to_be_bytes());
    }
}
