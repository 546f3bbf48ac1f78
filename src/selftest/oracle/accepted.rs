//! Checks a batch that the decoder accepted, with the encoder's idea of the format.

use super::Violation;
use crate::cases::encode::draft::{Blob, Crc, Draft, Message, Number, Record, Shape, V2Fields};
use crate::cases::encode::open::{self, Reader};
use crate::cases::model::Packing;
use crate::kafka::catalogue::{Codec, Entry};
use crate::kafka::decode::{Batch, Decoder, Position};

pub fn check(entry: Entry, batch: &Batch<'_>, second: &mut Decoder) -> Result<(), Violation> {
    let (bytes, header) = (batch.bytes, batch.header);
    ensure!(Reader(&bytes[8..]).int::<4>() == Some(bytes.len() as i64 - 12), header);
    ensure!(header.magic == bytes[16] as i8, header);
    ensure!(entry.reads_files() || (0..=2).contains(&header.magic), header);
    let crc = Crc::of(bytes);
    ensure!(entry == Entry::Legacy || crc.stored(bytes) == crc.compute(bytes), header);

    let again = if header.magic >= 2 && entry != Entry::Legacy {
        ensure!(Reader(&bytes[57..]).int::<4>() == Some(batch.records().len() as i64), header);
        let again = encode_v2(batch);
        // With nothing odd about it, a batch has one spelling. LogAppendTime hides the deltas.
        if batch.quirks.is_empty() && !header.is_log_append_time() {
            let same_header = again[..8] == bytes[..8]
                && again[12..17] == bytes[12..17]
                && again[23..61] == bytes[23..61];
            ensure!(
                same_header && again[61..] == *batch.decompressed().unwrap_or(&bytes[61..]),
                header
            );
            return Ok(());
        }
        again
    } else {
        if let Some(body) = batch.decompressed() {
            check_wrapper(batch, body)?;
        }
        encode_messages(batch)
    };

    let mut originals = batch.records();
    let mut batches = second.batches(Entry::Segment, &again);
    while let Some(copy) = batches.next_batch() {
        for copy in copy.map_err(|error| Violation(format!("encoded again: {error}")))?.records() {
            let original = originals.next();
            let survived = original.as_ref().is_some_and(|one| {
                (one.offset, one.timestamp, one.sequence)
                    == (copy.offset, copy.timestamp, copy.sequence)
                    && (one.key, one.value) == (copy.key, copy.value)
                    && one.headers.clone().eq(copy.headers.clone())
            });
            ensure!(survived, original, copy);
        }
    }
    ensure!(originals.len() == 0, header);
    Ok(())
}

/// The rules of KIP-31, from the offsets as stored.
fn check_wrapper(batch: &Batch<'_>, body: &[u8]) -> Result<(), Violation> {
    let header = batch.header;
    ensure!(matches!(header.magic, 0 | 1) && header.codec != Codec::Zstd, header);
    let inner = open::split(body).0;
    ensure!(!inner.is_empty() && inner.len() == batch.records().len(), header);
    let stored = |message: &[u8]| Reader(message).int::<8>().unwrap_or_default();
    let (wrapper, last) = (stored(batch.bytes), stored(inner[inner.len() - 1]));
    let relative = header.magic == 1 && wrapper != 0;
    ensure!(!relative || wrapper >= last, wrapper, last);
    for (record, message) in batch.records().zip(inner) {
        let before_last = last.wrapping_sub(stored(message));
        let offset = if relative { wrapper.wrapping_sub(before_last) } else { stored(message) };
        ensure!(record.offset == offset && message[17] & 7 == 0, record, offset);
        ensure!(
            matches!(record.position, Position::Decompressed(at) if body[at..].starts_with(message)),
            record
        );
    }
    Ok(())
}

fn encode_messages(batch: &Batch<'_>) -> Vec<u8> {
    let mut out = Vec::with_capacity(batch.decompressed().unwrap_or(batch.bytes).len() + 64);
    for record in batch.records() {
        let (key, value) = (Blob::borrowed(record.key), Blob::borrowed(record.value));
        let timestamp = Some(record.timestamp);
        Message { offset: record.offset, magic: 1, timestamp, key, value, ..Message::default() }
            .write(&mut out);
    }
    out
}

fn encode_v2(batch: &Batch<'_>) -> Vec<u8> {
    let header = batch.header;
    let (offset, attributes) = (header.base_offset, header.attributes & !7);
    let head = Message { offset, magic: 2, attributes, ..Message::default() };
    let mut draft = Draft::new(Shape::V2, head, Packing::default());
    draft.v2 = V2Fields {
        leader_epoch: header.partition_leader_epoch,
        last_offset_delta: header.last_offset.wrapping_sub(offset) as i32,
        base_timestamp: header.base_timestamp,
        max_timestamp: header.max_timestamp,
        producer_id: header.producer_id,
        producer_epoch: header.producer_epoch,
        base_sequence: header.base_sequence,
        count: Some(batch.records().len() as i32),
    };
    let mut body = Vec::with_capacity(batch.decompressed().unwrap_or(batch.bytes).len());
    for record in batch.records() {
        let headers =
            record.headers.map(|one| (Blob::borrowed(Some(one.key)), Blob::borrowed(one.value)));
        let again = Record {
            timestamp_delta: Number::of(record.timestamp.wrapping_sub(header.base_timestamp)),
            offset_delta: Number::of(record.offset.wrapping_sub(offset)),
            key: Blob::borrowed(record.key),
            value: Blob::borrowed(record.value),
            headers: headers.collect(),
            ..Record::default()
        };
        again.write(&mut body);
    }
    draft.payload = Some(body.into());
    draft.to_bytes()
}
