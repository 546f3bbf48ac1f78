//! Writes each codec's framing, around stored or really compressed blocks.

mod gzip;
mod lz4;
mod snappy;
mod zstd;

use crate::cases::model::Packing;
use crate::kafka::catalogue::Codec;

pub const XERIAL_HEADER: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
pub const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

const MAX_STREAMS: usize = 16;

pub fn pack(packing: &Packing, magic: i8, body: Vec<u8>) -> Vec<u8> {
    if packing.codec == Codec::None {
        return body;
    }
    let mut out = Vec::with_capacity(if packing.stored { body.len() } else { 0 } + 256);
    match packing.codec {
        Codec::Gzip => {
            streams(packing, &body).for_each(|part| gzip::member(packing, part, &mut out))
        }
        Codec::Snappy => snappy::stream(packing, &body, &mut out),
        Codec::Lz4 => lz4::frame(packing, magic, &body, &mut out),
        _ => streams(packing, &body).for_each(|part| zstd::frame(packing, part, &mut out)),
    }
    out
}

pub fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// The part of `body` that goes into each gzip member or zstd frame. Some can be empty.
fn streams<'a>(packing: &Packing, mut body: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let size = packing.split.unwrap_or_default() as usize;
    let count = match packing.split {
        None => 1,
        Some(_) if packing.splits_again => (body.len() / size.max(1) + 1).clamp(3, MAX_STREAMS),
        Some(_) => 2,
    };
    (1..=count).map(move |nth| {
        let part;
        (part, body) = body.split_at(if nth == count { body.len() } else { size.min(body.len()) });
        part
    })
}

fn block_size(packing: &Packing, usual: usize, most: usize) -> usize {
    packing.block.map_or(usual, |block| block as usize).clamp(1, most)
}

/// Each block with whether it is the last. An empty body makes one empty block.
fn blocks<'a>(
    packing: &Packing,
    body: &'a [u8],
    size: usize,
) -> impl Iterator<Item = (&'a [u8], bool)> {
    let count = (body.len().div_ceil(size) + usize::from(packing.flushed)).max(1);
    let edge = move |nth: usize| body.len().min(nth * size);
    (1..=count).map(move |nth| (&body[edge(nth - 1)..edge(nth)], nth == count))
}
