//! Writes a batch anew in the topic's codec, as `MemoryRecordsBuilder` does.
//!
//! The framing and the levels are Kafka's. Its gzip and snappy libraries are not the ones here,
//! so in those two codecs the size is near to Kafka's and not the same.

use std::io::Write;

use super::Refusal;
use super::refusal::refuse_if;
use super::request::TRANSACTIONAL;
use crate::kafka::catalogue::Codec;
use crate::kafka::decode::head::v2::{ATTRIBUTES_AT, BASE_TIMESTAMP_AT, RECORDS_AT};
use crate::kafka::decode::head::{PREFIX, SIZE_AT};
use crate::kafka::decode::{Batch, Record, java_text};

/// The new batch. Its offset, leader epoch, max timestamp and CRC are still to be set.
#[inline(never)]
pub(super) fn in_codec(batch: &Batch<'_>, codec: Codec) -> Result<Vec<u8>, Refusal> {
    let base_timestamp = batch.records().next().map_or(-1, |record| record.timestamp);
    let (mut body, mut fields) = (Vec::new(), Vec::new());
    for (record, index) in batch.records().zip(0..) {
        refuse_if!(record.timestamp < -1, RebuildTimestamp, record.timestamp);
        fields.clear();
        write_fields(record, index, base_timestamp, &mut fields);
        write_blob(Some(&fields), &mut body);
    }
    let header = &batch.header;
    let has_producer = header.producer_id != -1;
    refuse_if!(header.is_transactional() && !has_producer, RebuildTransaction);
    refuse_if!(has_producer && header.producer_epoch == -1, RebuildEpoch);
    refuse_if!(has_producer && header.base_sequence < 0, RebuildSequence);

    let mut rebuilt = batch.bytes[..RECORDS_AT].to_vec();
    compress(codec, &body, &mut rebuilt).expect("any bytes can be compressed into memory");
    let size = (rebuilt.len() - PREFIX) as i32;
    put(&mut rebuilt, SIZE_AT, size.to_be_bytes());
    let attributes = header.attributes & TRANSACTIONAL | codec as i16;
    put(&mut rebuilt, ATTRIBUTES_AT, attributes.to_be_bytes());
    put(&mut rebuilt, BASE_TIMESTAMP_AT, base_timestamp.to_be_bytes());
    Ok(rebuilt)
}

pub(super) fn put<const N: usize>(batch: &mut [u8], at: usize, field: [u8; N]) {
    batch[at..at + N].copy_from_slice(&field);
}

fn write_fields(record: Record<'_>, index: i64, base_timestamp: i64, out: &mut Vec<u8>) {
    out.push(0);
    write_varint(record.timestamp.wrapping_sub(base_timestamp), out);
    write_varint(index, out);
    write_blob(record.key, out);
    write_blob(record.value, out);
    write_varint(record.headers.len() as i64, out);
    for header in record.headers {
        write_blob(Some(java_text(header.key).as_bytes()), out);
        write_blob(header.value, out);
    }
}

fn write_blob(bytes: Option<&[u8]>, out: &mut Vec<u8>) {
    write_varint(bytes.map_or(-1, |bytes| bytes.len() as i64), out);
    out.extend_from_slice(bytes.unwrap_or_default());
}

fn write_varint(value: i64, out: &mut Vec<u8>) {
    let mut bits = (value << 1 ^ value >> 63) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

fn compress(codec: Codec, body: &[u8], out: &mut Vec<u8>) -> std::io::Result<()> {
    match codec {
        Codec::None => out.extend_from_slice(body),
        Codec::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::default());
            encoder.write_all(body)?;
            encoder.finish()?;
        }
        Codec::Snappy => {
            out.extend_from_slice(b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01");
            let mut encoder = snap::raw::Encoder::new();
            for chunk in body.chunks(32 << 10) {
                let block = encoder.compress_vec(chunk)?;
                out.extend_from_slice(&(block.len() as u32).to_be_bytes());
                out.extend_from_slice(&block);
            }
        }
        Codec::Lz4 => {
            out.extend_from_slice(&[0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82]);
            for chunk in body.chunks(64 << 10) {
                let packed = lz4::block::compress(chunk, None, false)?;
                let (block, stored_bit) =
                    if packed.len() < chunk.len() { (&packed[..], 0) } else { (chunk, 1 << 31) };
                out.extend_from_slice(&(block.len() as u32 | stored_bit).to_le_bytes());
                out.extend_from_slice(block);
            }
            out.extend_from_slice(&[0; 4]);
        }
        Codec::Zstd => {
            let mut encoder = zstd::Encoder::new(out, 3)?;
            encoder.write_all(body)?;
            // Java flushes a stream before it closes it, which ends a block.
            encoder.flush()?;
            encoder.finish()?;
        }
    }
    Ok(())
}
