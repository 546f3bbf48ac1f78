//! Writes each codec's framing, around stored or really compressed blocks.

use std::cell::RefCell;

use flate2::{Compress, Compression, FlushCompress};
use twox_hash::{XxHash32, XxHash64};

use super::draft::write_unsigned;
use crate::cases::model::Packing;
use crate::kafka::catalogue::Codec;

pub const XERIAL_HEADER: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
pub const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

thread_local! {
    // Making a context costs far more than compressing a small batch with it.
    static DEFLATER: RefCell<Compress> = RefCell::new(Compress::new(Compression::new(3), false));
    static SNAPPY: RefCell<snap::raw::Encoder> = RefCell::new(snap::raw::Encoder::new());
    static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
}

pub fn pack(packing: &Packing, magic: i8, body: Vec<u8>) -> Vec<u8> {
    if packing.codec == Codec::None {
        return body;
    }
    let mut out = Vec::with_capacity(body.len() + 64);
    let split = packing.split.map(|split| body.split_at(body.len().min(split as usize)));
    let (first, second) = split.map_or((&body[..], None), |(first, second)| (first, Some(second)));
    let parts = [first].into_iter().chain(second);
    match packing.codec {
        Codec::Gzip => parts.for_each(|part| gzip_member(packing, part, &mut out)),
        Codec::Snappy => snappy(packing, &body, &mut out),
        Codec::Lz4 => lz4_frame(packing, magic, &body, &mut out),
        _ => parts.for_each(|part| zstd_frame(packing, part, &mut out)),
    }
    out
}

pub fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

fn block_size(packing: &Packing, usual: usize, most: usize) -> usize {
    packing.block.map_or(usual, |block| (block as usize).clamp(1, most))
}

/// Each block with whether it is the last. An empty body makes one empty block.
fn blocks(body: &[u8], size: usize) -> impl Iterator<Item = (&[u8], bool)> {
    let count = body.len().div_ceil(size).max(1);
    (1..=count).map(move |nth| (&body[(nth - 1) * size..body.len().min(nth * size)], nth == count))
}

fn gzip_member(packing: &Packing, body: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    let flags = if packing.foreign { 0x1c } else { 0 } | if packing.checksum { 0x02 } else { 0 };
    out.extend_from_slice(&[0x1f, 0x8b, 8, flags, 0, 0, 0, 0, 0, 0xff]);
    if packing.foreign {
        out.extend_from_slice(b"\x04\0BF\0\0name\0comment\0");
    }
    if packing.checksum {
        let crc = crc32(&out[start..]) as u16;
        out.extend_from_slice(&crc.to_le_bytes());
    }
    if packing.stored {
        for (block, last) in blocks(body, block_size(packing, 0xffff, 0xffff)) {
            let [low, high] = (block.len() as u16).to_le_bytes();
            out.extend_from_slice(&[last.into(), low, high, !low, !high]);
            out.extend_from_slice(block);
        }
    } else {
        deflate(body, block_size(packing, 1 << 30, 1 << 30), out);
    }
    out.extend_from_slice(&crc32(body).to_le_bytes());
    out.extend_from_slice(&(body.len() as u32).to_le_bytes());
}

fn deflate(body: &[u8], block_size: usize, out: &mut Vec<u8>) {
    DEFLATER.with_borrow_mut(|deflater| {
        deflater.reset();
        for (block, last) in blocks(body, block_size) {
            let flush = if last { FlushCompress::Finish } else { FlushCompress::Sync };
            out.reserve(block.len() + block.len() / 8 + 64);
            deflater.compress_vec(block, out, flush).expect("the deflater was just reset");
        }
    });
}

fn snappy(packing: &Packing, body: &[u8], out: &mut Vec<u8>) {
    if packing.foreign {
        return snappy_block(packing, body, out);
    }
    out.extend_from_slice(XERIAL_HEADER);
    for block in body.chunks(block_size(packing, 32 << 10, 1 << 24)) {
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        snappy_block(packing, block, out);
        let length = (out.len() - start - 4) as u32;
        out[start..][..4].copy_from_slice(&length.to_be_bytes());
    }
}

fn snappy_block(packing: &Packing, block: &[u8], out: &mut Vec<u8>) {
    if !packing.stored {
        let compressed = SNAPPY.with_borrow_mut(|encoder| encoder.compress_vec(block));
        return out.extend(compressed.expect("a batch is under snappy's 4 GiB"));
    }
    write_unsigned(block.len() as u64, 0, out);
    for literal in block.chunks(1 << 16) {
        let [low, high] = ((literal.len() - 1) as u16).to_le_bytes();
        out.extend_from_slice(&[61 << 2, low, high]);
        out.extend_from_slice(literal);
    }
}

fn lz4_frame(packing: &Packing, magic: i8, body: &[u8], out: &mut Vec<u8>) {
    let flags = 0x60
        | u8::from(packing.block_checksums) << 4
        | u8::from(packing.states_size) << 3
        | u8::from(packing.checksum) << 2;
    let (descriptor, most) = if packing.foreign { (0x70, 4 << 20) } else { (0x40, 64 << 10) };
    let start = out.len();
    out.extend_from_slice(&[0x04, 0x22, 0x4d, 0x18, flags, descriptor]);
    if packing.states_size {
        out.extend_from_slice(&(body.len() as u64).to_le_bytes());
    }
    // Under magic 0, Kafka's writer still hashes the frame's magic too (KIP-57).
    let hashed_from = if magic == 0 && !packing.foreign { start } else { start + 4 };
    out.push(XxHash32::oneshot(0, &out[hashed_from..]).to_le_bytes()[1]);

    for block in body.chunks(block_size(packing, most, most)) {
        let compressed = (!packing.stored).then(|| lz4_flex::block::compress(block));
        let (bytes, stored_bit) = match &compressed {
            Some(compressed) if compressed.len() <= most => (&compressed[..], 0),
            _ => (block, 1 << 31),
        };
        out.extend_from_slice(&(bytes.len() as u32 | stored_bit).to_le_bytes());
        out.extend_from_slice(bytes);
        if packing.block_checksums {
            out.extend_from_slice(&XxHash32::oneshot(0, bytes).to_le_bytes());
        }
    }
    out.extend_from_slice(&[0; 4]);
    if packing.checksum {
        out.extend_from_slice(&XxHash32::oneshot(0, body).to_le_bytes());
    }
}

fn zstd_frame(packing: &Packing, body: &[u8], out: &mut Vec<u8>) {
    if !packing.stored {
        let compressed = ZSTD.with_borrow_mut(|compressor| {
            compressor.include_contentsize(packing.states_size)?;
            compressor.include_checksum(packing.checksum)?;
            compressor.compress(body)
        });
        return out.extend(compressed.expect("zstd compresses any bytes"));
    }
    const TWO_MIB_WINDOW: u8 = 0x58;
    let descriptor = u8::from(packing.states_size) << 7 | u8::from(packing.checksum) << 2;
    out.extend_from_slice(ZSTD_MAGIC);
    out.extend_from_slice(&[descriptor, TWO_MIB_WINDOW]);
    if packing.states_size {
        out.extend_from_slice(&(body.len() as u32).to_le_bytes());
    }
    for (block, last) in blocks(body, block_size(packing, 128 << 10, 128 << 10)) {
        out.extend_from_slice(&((block.len() as u32) << 3 | u32::from(last)).to_le_bytes()[..3]);
        out.extend_from_slice(block);
    }
    if packing.checksum {
        out.extend_from_slice(&XxHash64::oneshot(0, body).to_le_bytes()[..4]);
    }
}
