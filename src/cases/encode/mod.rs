//! Turns a model into bytes, and into the records that a reader must get from them.
//!
//! On purpose this shares no offsets, varints, framing or checksums with the decoder, so that one
//! slip cannot cancel out.

pub mod draft;
pub mod open;
pub mod pack;

use crate::cases::model::{self, Batch, Log};
use crate::kafka::catalogue::{Codec, ControlKind};
use crate::kafka::received::{self, Header};
use draft::{Blob, Draft, Message, Number, Record, Shape, V2Fields};

pub const LOG_APPEND_TIME: i16 = 0x08;
pub const TRANSACTIONAL: i16 = 0x10;
pub const CONTROL: i16 = 0x20;
pub const DELETE_HORIZON: i16 = 0x40;

/// One batch on the wire, and what reading it gives.
pub struct Piece<'a> {
    pub draft: Draft<'a>,
    pub records: Vec<received::Record>,
    pub next_offset: i64,
}

impl Log {
    /// The log's bytes, without its faults.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut last_start = 0;
        for piece in self.pieces().flat_map(|(_, pieces)| pieces) {
            last_start = out.len();
            piece.draft.write(&mut out);
        }
        if let Some(more) = self.cut {
            cut_last_batch(&mut out, last_start, more);
        }
        out
    }

    /// Each batch of the model, with the one or more that it makes on the wire.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = (&Batch, Vec<Piece<'_>>)> {
        let span = |batch: &Batch| i64::from(batch.gap) + last_delta(batch, &deltas(batch)) + 1;
        let total: i64 = self.batches.iter().map(span).sum();
        let mut next = self.first_offset.clamp(0, i64::MAX - total);
        self.batches.iter().enumerate().map(move |(index, batch)| {
            let base = next + i64::from(batch.gap);
            next += span(batch);
            let pieces = match (batch.magic, batch.packing.codec) {
                (2, _) => vec![v2(batch, base)],
                (_, Codec::None) => plain_messages(batch, base),
                _ => vec![wrapper(batch, base, batch.unassigned && index == 0)],
            };
            (batch, pieces)
        })
    }
}

/// Cuts `1 + more` bytes off the batch at `start`, wrapping so that one of them remains.
pub fn cut_last_batch(bytes: &mut Vec<u8>, start: usize, more: u32) {
    if let size @ 2.. = bytes.len() - start {
        bytes.truncate(bytes.len() - 1 - more as usize % (size - 1));
    }
}

/// Each record's distance from the batch's first offset, held to 31 bits.
fn deltas(batch: &Batch) -> Vec<i64> {
    let mut delta = -1;
    let mut room = i64::from(i32::MAX) - batch.records.len() as i64;
    let place = |record: &model::Record| {
        room += 1;
        delta = room.min(delta + 1 + i64::from(record.gap));
        delta
    };
    batch.records.iter().map(place).collect()
}

fn last_delta(batch: &Batch, deltas: &[i64]) -> i64 {
    let tail_gap = if batch.magic == 2 { batch.tail_gap } else { 0 };
    (deltas.last().unwrap_or(&0) + i64::from(tail_gap)).min(i32::MAX.into())
}

fn attributes(batch: &Batch) -> i16 {
    let appended = batch.magic > 0 && batch.append_time.is_some();
    batch.packing.codec as i16 | if appended { LOG_APPEND_TIME } else { 0 }
}

fn max_timestamp(batch: &Batch) -> i64 {
    let created = batch.records.iter().map(|record| record.timestamp).max();
    batch.append_time.or(created).unwrap_or(-1)
}

fn as_read(batch: &Batch, record: &model::Record, offset: i64) -> received::Record {
    let timestamp = batch.append_time.unwrap_or(record.timestamp);
    let headers = if batch.magic == 2 { &record.headers[..] } else { &[] };
    received::Record {
        offset,
        timestamp: if batch.magic == 0 { -1 } else { timestamp },
        key: record.key.clone(),
        value: record.value.clone(),
        headers: headers
            .iter()
            .map(|(key, value)| Header(key.clone().into(), value.clone()))
            .collect(),
        control: false,
    }
}

fn message(magic: i8, offset: i64, record: &model::Record) -> Message<'_> {
    Message {
        offset,
        magic,
        timestamp: (magic > 0).then_some(record.timestamp),
        key: Blob::borrowed(record.key.as_deref()),
        value: Blob::borrowed(record.value.as_deref()),
        ..Message::default()
    }
}

fn plain_messages(batch: &Batch, base: i64) -> Vec<Piece<'_>> {
    let piece = |(record, delta)| {
        let read = as_read(batch, record, base + delta);
        let mut head = message(batch.magic, read.offset, record);
        head.attributes = attributes(batch);
        head.timestamp = head.timestamp.and(Some(read.timestamp));
        let draft = Draft::new(Shape::Message, head, batch.packing);
        Piece { draft, next_offset: read.offset + 1, records: vec![read] }
    };
    batch.records.iter().zip(deltas(batch)).map(piece).collect()
}

fn wrapper(batch: &Batch, base: i64, unassigned: bool) -> Piece<'_> {
    let deltas = deltas(batch);
    let (base, offset) = match batch.magic {
        1 if unassigned => (0, 0),
        _ => (base, base + last_delta(batch, &deltas)),
    };
    let head = Message {
        offset,
        magic: batch.magic,
        attributes: attributes(batch),
        timestamp: (batch.magic > 0).then(|| max_timestamp(batch)),
        ..Message::default()
    };
    let mut draft = Draft::new(Shape::Wrapper, head, batch.packing);
    let mut records = Vec::with_capacity(deltas.len());
    for (record, delta) in batch.records.iter().zip(deltas) {
        let stored_offset = if batch.magic == 0 { base + delta } else { delta };
        draft.inner.push(message(batch.magic, stored_offset, record));
        records.push(as_read(batch, record, base + delta));
    }
    Piece { draft, records, next_offset: offset + 1 }
}

fn v2(batch: &Batch, base: i64) -> Piece<'_> {
    let deltas = deltas(batch);
    let flag = |set: bool, bit: i16| if set { bit } else { 0 };
    let attributes = attributes(batch)
        | flag(batch.producer.is_some_and(|producer| producer.transactional), TRANSACTIONAL)
        | flag(batch.control.is_some(), CONTROL)
        | flag(batch.delete_horizon.is_some(), DELETE_HORIZON);
    let head = Message { offset: base, magic: 2, attributes, ..Message::default() };
    let first_timestamp = batch.records.first().map_or(-1, |record| record.timestamp);
    let data_producer = batch.producer.filter(|_| batch.control.is_none());
    let mut draft = Draft::new(Shape::V2, head, batch.packing);
    draft.v2 = V2Fields {
        leader_epoch: batch.leader_epoch,
        last_offset_delta: last_delta(batch, &deltas) as i32,
        base_timestamp: batch.delete_horizon.unwrap_or(first_timestamp),
        max_timestamp: max_timestamp(batch),
        producer_id: batch.producer.map_or(-1, |producer| producer.id),
        producer_epoch: batch.producer.map_or(-1, |producer| producer.epoch),
        base_sequence: data_producer.map_or(-1, |producer| producer.sequence),
        count: None,
    };
    let mut records = Vec::with_capacity(deltas.len());
    for (record, delta) in batch.records.iter().zip(deltas) {
        let mut read = as_read(batch, record, base + delta);
        let mut written = v2_record(record, delta, draft.v2.base_timestamp);
        if let Some(kind) = batch.control {
            make_control(kind, batch.leader_epoch, &mut written, &mut read);
        }
        draft.records.push(written);
        records.push(read);
    }
    Piece { next_offset: base + i64::from(draft.v2.last_offset_delta) + 1, draft, records }
}

fn v2_record(record: &model::Record, delta: i64, base_timestamp: i64) -> Record<'_> {
    let headers = record.headers.iter().map(|(key, value)| {
        (Blob::borrowed(Some(key.as_bytes())), Blob::borrowed(value.as_deref()))
    });
    Record {
        timestamp_delta: Number::of(record.timestamp.wrapping_sub(base_timestamp)),
        offset_delta: Number::of(delta),
        key: Blob::borrowed(record.key.as_deref()),
        value: Blob::borrowed(record.value.as_deref()),
        headers: headers.collect(),
        ..Record::default()
    }
}

/// The leader epoch doubles as a marker's coordinator epoch.
fn make_control(
    kind: ControlKind,
    epoch: i32,
    written: &mut Record<'_>,
    read: &mut received::Record,
) {
    written.key = Blob::owned([0, 0, 0, kind as u8]);
    if kind.ends_transaction() {
        written.value = Blob::owned([&[0, 0][..], &epoch.to_be_bytes()].concat());
    }
    read.key = written.key.bytes.as_deref().map(Vec::from);
    read.value = written.value.bytes.as_deref().map(Vec::from);
    read.control = true;
}
