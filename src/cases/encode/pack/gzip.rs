//! A gzip member, as in RFC 1952.

use std::cell::RefCell;

use flate2::{Compress, Compression, FlushCompress};

use super::{block_size, blocks, crc32};
use crate::cases::model::Packing;

const USUAL_LEVEL: i8 = 3;

pub fn member(packing: &Packing, body: &[u8], out: &mut Vec<u8>) {
    header(packing, out);
    if packing.stored {
        for (block, last) in blocks(packing, body, block_size(packing, 0xffff, 0xffff)) {
            let [low, high] = (block.len() as u16).to_le_bytes();
            out.extend_from_slice(&[last.into(), low, high, !low, !high]);
            out.extend_from_slice(block);
        }
    } else {
        deflate(packing, body, out);
    }
    out.extend_from_slice(&crc32(body).to_le_bytes());
    out.extend_from_slice(&(body.len() as u32).to_le_bytes());
}

fn header(packing: &Packing, out: &mut Vec<u8>) {
    let (start, fields) = (out.len(), packing.gzip_header);
    let or_foreign = |field: Option<u16>, length| field.or(packing.foreign.then_some(length));
    let extra = or_foreign(fields.extra, 4);
    let (name, comment) = (or_foreign(fields.name, 4), or_foreign(fields.comment, 7));
    let flags =
        [fields.stamped, packing.checksum, extra.is_some(), name.is_some(), comment.is_some()];
    let flags = flags.iter().rfold(0, |flags, &set| flags << 1 | u8::from(set));
    out.extend_from_slice(&[0x1f, 0x8b, 8, flags]);
    // The time, a hint of the best compression, and Unix; or none of them.
    out.extend(if fields.stamped { [0x80, 0xf1, 0x53, 0x65, 2, 3] } else { [0, 0, 0, 0, 0, 0xff] });
    match extra {
        None => {}
        Some(0) => out.extend([0, 0]),
        // One subfield, which has an id and a length of its own.
        Some(length) => {
            let data = length.saturating_sub(4);
            out.extend([(data + 4).to_le_bytes(), *b"BF", data.to_le_bytes()].as_flattened());
            out.extend((0..data).map(|nth| nth as u8));
        }
    }
    for (length, word) in [(name, "name"), (comment, "comment")] {
        if let Some(length) = length {
            out.extend(word.bytes().cycle().take(length.into()).chain([0]));
        }
    }
    if packing.checksum {
        let crc = crc32(&out[start..]) as u16;
        out.extend_from_slice(&crc.to_le_bytes());
    }
}

fn deflate(packing: &Packing, body: &[u8], out: &mut Vec<u8>) {
    // Making a context costs far more than compressing a small batch with it.
    thread_local!(static BY_LEVEL: RefCell<[Option<Compress>; 10]> = RefCell::default());
    let level = packing.level.unwrap_or(USUAL_LEVEL).clamp(1, 9);
    BY_LEVEL.with_borrow_mut(|by_level| {
        let new = || Compress::new(Compression::new(level as u32), false);
        let deflater = by_level[level as usize].get_or_insert_with(new);
        deflater.reset();
        for (block, last) in blocks(packing, body, block_size(packing, 1 << 30, 1 << 30)) {
            let flush = if last { FlushCompress::Finish } else { FlushCompress::Sync };
            // At level 1, a byte can take 9 bits.
            out.reserve(block.len() + block.len() / 4 + 64);
            deflater.compress_vec(block, out, flush).expect("the deflater was just reset");
        }
    });
}
