//! A Zstandard frame, as in RFC 8878. libzstd makes only the compressed blocks.

use std::cell::RefCell;

use twox_hash::XxHash64;
use zstd::zstd_safe::zstd_sys::ZSTD_EndDirective;
use zstd::zstd_safe::{CCtx, CParameter, InBuffer, OutBuffer, ResetDirective, SafeResult};

use super::{ZSTD_MAGIC, block_size, blocks};
use crate::cases::model::Packing;

/// What libzstd's default level declares for a stream of unknown size, as Kafka's is.
const USUAL_WINDOW: u8 = 21;
const LEAST_WINDOW: u8 = 10;
const MAX_BLOCK: usize = 128 << 10;
/// From level 11, GCC's AddressSanitizer reports a use after scope in libzstd that is not one.
#[allow(unexpected_cfgs)]
const HIGHEST_LEVEL: i8 = if cfg!(fuzzing) { 10 } else { 22 };

pub fn frame(packing: &Packing, body: &[u8], out: &mut Vec<u8>) {
    let window = packing.window.map_or(USUAL_WINDOW, |window| window.clamp(LEAST_WINDOW, 27));
    header(packing, window, body.len() as u64, out);
    if packing.stored {
        let size = block_size(packing, MAX_BLOCK, MAX_BLOCK.min(1 << window));
        for (block, last) in blocks(packing, body, size) {
            out.extend_from_slice(
                &((block.len() as u32) << 3 | u32::from(last)).to_le_bytes()[..3],
            );
            out.extend_from_slice(block);
        }
    } else {
        // Making a context costs far more than compressing a small batch with it.
        thread_local!(static CONTEXT: RefCell<CCtx<'static>> = CCtx::create().into());
        let done = CONTEXT.with_borrow_mut(|context| compress(context, packing, window, body, out));
        done.expect("zstd compresses any bytes");
    }
    if packing.checksum {
        out.extend_from_slice(&XxHash64::oneshot(0, body).to_le_bytes()[..4]);
    }
}

fn header(packing: &Packing, window: u8, size: u64, out: &mut Vec<u8>) {
    // A writer that knows that the content fits its window declares the size in the window's place.
    let is_one_segment = packing.states_size && packing.window.is_none() && size <= 1 << window;
    let (size_code, width, stated) = match size {
        _ if !packing.states_size => (0, 0, 0),
        _ if packing.foreign => (3, 8, size),
        ..256 if is_one_segment => (0, 1, size),
        256..65_792 => (1, 2, size - 256),
        _ => (2, 4, size),
    };
    out.extend_from_slice(ZSTD_MAGIC);
    out.push(size_code << 6 | u8::from(is_one_segment) << 5 | u8::from(packing.checksum) << 2);
    out.extend((!is_one_segment).then_some((window - LEAST_WINDOW) << 3));
    out.extend_from_slice(&stated.to_le_bytes()[..width]);
}

fn compress(
    context: &mut CCtx<'_>,
    packing: &Packing,
    window: u8,
    body: &[u8],
    out: &mut Vec<u8>,
) -> SafeResult {
    // Above level 9, a large batch would take as long as thousands of other cases.
    let highest = if body.len() > 20_000 { 9 } else { HIGHEST_LEVEL };
    context.reset(ResetDirective::SessionOnly)?;
    context.set_parameter(CParameter::CompressionLevel(
        packing.level.unwrap_or(3).min(highest).into(),
    ))?;
    context.set_parameter(CParameter::WindowLog(window.into()))?;
    context.set_parameter(CParameter::ContentSizeFlag(false))?;
    // Told the size, libzstd sets up no more memory than that needs.
    context.set_pledged_src_size(Some(body.len() as u64))?;
    let start = out.len();
    for (block, last) in blocks(packing, body, block_size(packing, 1 << 30, 1 << 30)) {
        use ZSTD_EndDirective::{ZSTD_e_end, ZSTD_e_flush};
        let (mut input, end) =
            (InBuffer::around(block), if last { ZSTD_e_end } else { ZSTD_e_flush });
        loop {
            out.reserve(zstd::zstd_safe::compress_bound(block.len()));
            let filled = out.len();
            if context.compress_stream2(&mut OutBuffer::around_pos(out, filled), &mut input, end)?
                == 0
            {
                break;
            }
        }
    }
    // libzstd's own header is its magic, its flags and its window.
    Ok(out.drain(start..start + ZSTD_MAGIC.len() + 2).len())
}
