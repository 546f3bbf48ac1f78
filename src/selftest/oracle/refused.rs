//! Checks an error against the bytes that it points at, with the encoder's idea of the format.

use super::Violation;
use super::unpacked::has_sound_payload;
use crate::cases::encode::draft::Crc;
use crate::cases::encode::open::{self, Reader};
use crate::kafka::catalogue::{Codec, Entry, ErrorId};
use crate::kafka::decode::{Error, Field, Position};

/// Whether the decoder had parsed decompressed bytes by the time that it failed.
pub fn came_from_inside(error: &Error) -> bool {
    let inside = matches!(error.position, Position::Decompressed(_));
    error.id() == ErrorId::WrapperOffsetTooSmall || inside
}

pub fn check(
    entry: Entry,
    error: &Error,
    log: &[u8],
    decompressed: &[u8],
) -> Result<(), Violation> {
    let batch = &log[error.batch_position..];
    let is_v2 = entry != Entry::Legacy && batch.get(16).is_some_and(|&magic| magic as i8 >= 2);
    let (bytes, at) = match error.position {
        Position::Input(at) => {
            ensure!(at >= error.batch_position, error);
            (batch, at - error.batch_position)
        }
        Position::Decompressed(at) => (decompressed, at),
    };
    ensure!(at <= bytes.len(), error);
    if error.defect.cause.is_some() {
        ensure!(error.field == Field::Payload, error);
        let is_misread = entry == Entry::Legacy && batch[16] as i8 >= 2;
        ensure!(is_misread || !has_sound_payload(batch), error);
    }
    let field = || Reader(&bytes[at..]);
    let length = || if is_v2 { field().varint().map(as_varint) } else { field().int::<4>() };
    let [first, second] = error.defect.numbers;
    let quotes = |read: Option<i64>| read == Some(first);
    let agrees = match error.id() {
        ErrorId::SizeBelowMinimum | ErrorId::FileSizeBelowMinimum => {
            quotes(field().int::<4>()) && first < 14
        }
        ErrorId::InnerSizeBelowMinimum => field().int::<4>().is_some_and(|size| size < 14),
        ErrorId::SizeOverflow => quotes(field().int::<4>()) && first + 12 > i32::MAX.into(),
        ErrorId::BatchTooSmall => quotes(field().int::<4>().map(|size| size + 12)) && first < 61,
        ErrorId::BadMagic => quotes(field().int::<1>()) && !(0..=2).contains(&first),
        ErrorId::BadWrapperMagic => quotes(field().int::<1>()) && !(0..=1).contains(&first),
        ErrorId::CrcMismatch => {
            let start = at - if is_v2 { 17 } else { 12 };
            let whole = open::split(&bytes[start..]).0[0];
            let crc = if is_v2 { Crc::V2 } else { Crc::LEGACY };
            [crc.stored(whole), crc.compute(whole)].map(i64::from) == error.defect.numbers
                && first != second
        }
        ErrorId::UnknownCodec => {
            i64::from(bytes[at + usize::from(is_v2)] & 7) == first && first > 4
        }
        ErrorId::LegacyZstd => bytes[at] & 7 == Codec::Zstd as u8,
        ErrorId::NestedCompression => (1..=4).contains(&(bytes[at] & 7)),
        ErrorId::WrapperNullValue => length().is_some_and(|length| length < 0),
        ErrorId::WrapperOffsetTooSmall => {
            let inner = open::split(decompressed).0;
            // A false end of the stream can hide later messages, so any of them may be the last.
            let is_quoted = |message: &&[u8]| Reader(message).int::<8>() == Some(second);
            let (offset, magic) = (Reader(batch).int::<8>(), batch[16]);
            ensure!(quotes(offset) && magic == 1 && first != 0 && first < second, error);
            ensure!(inner.iter().any(is_quoted), error);
            return Ok(());
        }
        ErrorId::NegativeCount => quotes(field().int::<4>()) && first < 0,
        // After a false end of the stream, Kafka reads a length that is not in the bytes.
        _ if error.field == Field::RecordLength && is_v2 && batch[22] & 7 != 0 => true,
        ErrorId::NegativeHeaderCount | ErrorId::NegativeHeaderKey => quotes(length()) && first < 0,
        ErrorId::HeaderCountTooLarge | ErrorId::RecordTooLarge => quotes(length()) && first > 0,
        ErrorId::RecordExceedsBatch | ErrorId::LegacyDataOverrun => {
            quotes(length()) && first > second
        }
        ErrorId::RecordSizeMismatch => quotes(length()) && first != second,
        _ => true,
    };
    ensure!(agrees, error);
    Ok(())
}

/// Drops the bits that do not fit a 32-bit varint.
fn as_varint(wide: i64) -> i64 {
    let bits = crate::cases::encode::draft::zigzag(wide) as u32;
    if bits & 1 == 0 { i64::from(bits / 2) } else { !i64::from(bits / 2) }
}
