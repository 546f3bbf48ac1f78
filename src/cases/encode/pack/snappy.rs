//! Snappy blocks, in xerial framing or raw.

use std::cell::RefCell;

use super::{XERIAL_HEADER, block_size};
use crate::cases::encode::draft::write_unsigned;
use crate::cases::model::Packing;

pub fn stream(packing: &Packing, body: &[u8], out: &mut Vec<u8>) {
    if packing.foreign {
        return block(packing, body, out);
    }
    out.extend_from_slice(XERIAL_HEADER);
    for chunk in body.chunks(block_size(packing, 32 << 10, 1 << 24)) {
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        block(packing, chunk, out);
        let length = (out.len() - start - 4) as u32;
        out[start..][..4].copy_from_slice(&length.to_be_bytes());
    }
}

fn block(packing: &Packing, bytes: &[u8], out: &mut Vec<u8>) {
    thread_local!(static ENCODER: RefCell<snap::raw::Encoder> = snap::raw::Encoder::new().into());
    if !packing.stored {
        let compressed = ENCODER.with_borrow_mut(|encoder| encoder.compress_vec(bytes));
        return out.extend(compressed.expect("a batch is under snappy's 4 GiB"));
    }
    write_unsigned(bytes.len() as u64, 0, out);
    let Some(less_one) = (bytes.len() as u32).checked_sub(1) else { return };
    // One literal. Its tag says how many bytes its length takes, which here is at least 2.
    let width = (less_one.max(1 << 8).ilog2() / 8 + 1) as usize;
    out.push((59 + width as u8) << 2);
    out.extend_from_slice(&less_one.to_le_bytes()[..width]);
    out.extend_from_slice(bytes);
}
