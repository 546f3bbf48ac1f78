//! Tells with other readers whether a payload is sound, so that a false codec error shows.
//!
//! Each reader is stricter than Kafka. What one of them refuses may still be sound for Kafka.

use std::io::{self, Read};

use super::FUZZING_LIMIT;
use crate::cases::encode::open::{self, Reader};
use crate::cases::encode::pack::{XERIAL_HEADER, ZSTD_MAGIC};
use crate::kafka::catalogue::Codec;

/// Whether the batch at the start of `log` has a payload that Kafka's codec must read.
pub fn has_sound_payload(mut log: &[u8]) -> bool {
    let Some(draft) = open::next_batch(&mut log).and_then(open::open) else { return false };
    let Some(payload) = draft.payload.as_deref() else { return false };
    match draft.packing.codec {
        Codec::None => false,
        Codec::Gzip => ends_well(flate2::bufread::MultiGzDecoder::new(payload)),
        Codec::Snappy => is_snappy(payload),
        Codec::Lz4 => is_lz4(payload),
        Codec::Zstd => is_zstd(payload),
    }
}

fn ends_well(reader: impl Read) -> bool {
    let limit = FUZZING_LIMIT as u64;
    io::copy(&mut reader.take(limit), &mut io::sink()).is_ok_and(|size| 0 < size && size < limit)
}

fn is_snappy(payload: &[u8]) -> bool {
    let is_block = |block: &[u8]| {
        snap::raw::decompress_len(block).is_ok_and(|size| (1..FUZZING_LIMIT).contains(&size))
            && snap::raw::Decoder::new().decompress_vec(block).is_ok()
    };
    let Some(chunks) = payload.strip_prefix(XERIAL_HEADER) else {
        return !payload.starts_with(&XERIAL_HEADER[..8]) && is_block(payload);
    };
    let mut chunks = Reader(chunks);
    while !chunks.0.is_empty() {
        let size = chunks.int::<4>().and_then(|size| usize::try_from(size).ok());
        if !size.and_then(|size| chunks.0.split_off(..size)).is_some_and(is_block) {
            return false;
        }
    }
    true
}

fn is_lz4(payload: &[u8]) -> bool {
    const INDEPENDENT_BLOCKS: u8 = 0x20;
    const DICTIONARY: u8 = 0x01;
    let &[0x04, 0x22, 0x4d, 0x18, flags, ..] = payload else { return false };
    flags & (INDEPENDENT_BLOCKS | DICTIONARY) == INDEPENDENT_BLOCKS
        && lz4::Decoder::new(payload)
            .is_ok_and(|mut frame| ends_well(&mut frame) && frame.finish().1.is_ok())
}

/// libzstd checks a frame in other ways when it has room for all of it, so both ways must pass.
fn is_zstd(payload: &[u8]) -> bool {
    payload.starts_with(ZSTD_MAGIC)
        && zstd::Decoder::with_buffer(payload).is_ok_and(ends_well)
        && zstd::bulk::decompress(payload, FUZZING_LIMIT).is_ok()
}
