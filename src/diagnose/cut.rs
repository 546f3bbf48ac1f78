//! Tells the start of a batch that was cut short from junk behind a plausible header.

use std::io;

use super::effort::is_likely_batch;
use super::resync::Candidate;
use super::window::{Source, Window};
use crate::kafka::catalogue::Codec;
use crate::kafka::decode::cursor::Cursor;
use crate::kafka::decode::frame::MAGIC_AT;
use crate::kafka::decode::head::v2;

/// The default of `socket.request.max.bytes`, above which a broker takes no request.
const MAX_CREDIBLE_SIZE: i32 = 100 << 20;

/// Whether the bytes from `batch` to the end of the file could begin a batch that a writer made.
pub(super) fn is_credible<S: Source + ?Sized>(
    window: &mut Window<'_, S>,
    batch: &Candidate,
) -> io::Result<bool> {
    let (head, left) = (batch.head(), window.left(batch.position));
    if left <= MAGIC_AT {
        return Ok(batch.position > 0);
    }
    if !batch.is_plausible() || head.size() > MAX_CREDIBLE_SIZE {
        return Ok(false);
    }
    if left <= v2::RECORDS_AT {
        return Ok(true);
    }
    if !head.is_v2() {
        return Ok(is_likely_batch(window.bytes(batch.position, v2::RECORDS_AT)?));
    }
    if !(1..=i64::from(head.last_offset_delta()) + 1).contains(&head.count().into()) {
        return Ok(false);
    }
    let records = batch.position + v2::RECORDS_AT as u64;
    let signature: &[u8] = match Codec::ALL[usize::from(head.codec_id())] {
        Codec::None => return records_reach_the_end(window, batch, records),
        Codec::Gzip => b"\x1f\x8b\x08",
        Codec::Lz4 => b"\x04\x22\x4d\x18",
        Codec::Zstd => b"\x28\xb5\x2f\xfd",
        // Snappy is also read without its framing.
        _ => b"",
    };
    let start = window.bytes(records, signature.len())?;
    Ok(start.iter().zip(signature).all(|(found, wanted)| found == wanted))
}

/// Whether the records' lengths lead to the end of the file before the batch is complete.
fn records_reach_the_end<S: Source + ?Sized>(
    window: &mut Window<'_, S>,
    batch: &Candidate,
    mut position: u64,
) -> io::Result<bool> {
    const LENGTH_AND_ATTRIBUTES: usize = 6;
    for _ in 0..batch.head().count() {
        if window.left(position) < LENGTH_AND_ATTRIBUTES {
            return Ok(true);
        }
        let mut cursor = Cursor::new(window.bytes(position, LENGTH_AND_ATTRIBUTES)?, 0);
        let Ok(length @ 6..) = cursor.varint() else { return Ok(false) };
        position += cursor.at as u64 + length as u64;
        if cursor.byte() != Some(0) || Some(position) > batch.declared_end() {
            return Ok(false);
        }
        if position >= window.end {
            return Ok(true);
        }
    }
    Ok(false)
}
