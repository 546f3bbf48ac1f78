//! An LZ4 frame of independent blocks.

use lz4::block::CompressionMode;
use twox_hash::XxHash32;

use super::block_size;
use crate::cases::model::Packing;

pub fn frame(packing: &Packing, magic: i8, body: &[u8], out: &mut Vec<u8>) {
    let flags = 0x60
        | u8::from(packing.block_checksums) << 4
        | u8::from(packing.states_size) << 3
        | u8::from(packing.checksum) << 2;
    let window = packing.window.unwrap_or(if packing.foreign { 22 } else { 16 });
    let size_class = (window.clamp(16, 22) - 8) / 2;
    let most = 1 << (8 + 2 * size_class);
    let start = out.len();
    out.extend_from_slice(&[0x04, 0x22, 0x4d, 0x18, flags, size_class << 4]);
    if packing.states_size {
        out.extend_from_slice(&(body.len() as u64).to_le_bytes());
    }
    // Under magic 0, Kafka's writer still hashes the frame's magic too (KIP-57).
    let hashed_from = if magic == 0 && !packing.foreign { start } else { start + 4 };
    out.push(XxHash32::oneshot(0, &out[hashed_from..]).to_le_bytes()[1]);

    for block in body.chunks(block_size(packing, most, most)) {
        let compressed = (!packing.stored).then(|| compress(packing.level, block));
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

/// Only liblz4 has levels. It sets up 256 KiB for each block, which a short one does not repay.
fn compress(level: Option<i8>, block: &[u8]) -> Vec<u8> {
    let Some(level) = level.filter(|_| block.len() > 100) else {
        return lz4_flex::block::compress(block);
    };
    let mode = CompressionMode::HIGHCOMPRESSION(level.clamp(1, 17).into());
    lz4::block::compress(block, Some(mode), false).expect("a block has at most 4 MiB")
}
