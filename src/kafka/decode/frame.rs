//! Finds where a batch ends, as `ByteBufferLogInputStream` and `FileLogInputStream` do.

use super::cursor::array_at;
pub use super::head::{MAGIC_AT, PREFIX, SIZE_AT};
use super::{Error, Field, Head, MAX_SIZE};
use crate::kafka::catalogue::{Codec, Entry, ErrorId};

/// The size of a v0 message with a null key and a null value.
pub(super) const MIN_SIZE: i32 = 14;

/// The whole size of the batch that `head` starts, or `None` where Kafka stops without an error.
///
/// `left` counts the bytes from there to the end of the log, of which `head` needs the first 17.
#[inline]
pub fn next_size(entry: Entry, head: &[u8], left: usize) -> Result<Option<usize>, Error> {
    let from_file = entry.reads_files();
    let least = if from_file { MAGIC_AT + 2 } else { PREFIX };
    if left < least || head.len() < PREFIX {
        return Ok(None);
    }
    let size = Head(head).size();
    if size < MIN_SIZE {
        let id = if from_file { ErrorId::FileSizeBelowMinimum } else { ErrorId::SizeBelowMinimum };
        return Err(Error::new(id.with(size), Field::Size, SIZE_AT));
    }
    let whole = PREFIX + size as usize;
    if !from_file && head.len() > MAGIC_AT {
        let magic = Head(head).magic();
        if !(0..=2).contains(&magic) {
            return Err(Error::new(ErrorId::BadMagic.with(magic), Field::Magic, MAGIC_AT));
        }
        if whole > MAX_SIZE {
            return Err(Error::new(ErrorId::SizeOverflow.with(size), Field::Size, SIZE_AT));
        }
    }
    Ok((whole <= left).then_some(whole))
}

/// Refuses a file that Kafka would not open.
#[inline]
pub fn check_log_size(entry: Entry, size: usize) -> Result<(), Error> {
    if entry == Entry::Segment && size > MAX_SIZE {
        return Err(Error::new(ErrorId::SegmentTooLarge.with(size as i64), Field::File, 0));
    }
    Ok(())
}

/// The codec that the attribute bits at `at` name.
#[inline]
pub(super) fn codec(attributes: i16, at: usize) -> Result<Codec, Error> {
    let id = attributes & 7;
    let codec = Codec::ALL.get(id as usize).copied();
    codec.ok_or_else(|| Error::new(ErrorId::UnknownCodec.with(id), Field::Attributes, at))
}

/// Compares the CRC stored at `at` with the one computed.
#[inline]
pub(crate) fn check_crc(bytes: &[u8], at: usize, computed: u32) -> Result<(), Error> {
    let stored = u32::from_be_bytes(array_at(bytes, at));
    if stored != computed {
        return Err(Error::new(ErrorId::CrcMismatch.with_both(stored, computed), Field::Crc, at));
    }
    Ok(())
}
