//! Faults in the fields that every format has: offset, size, magic, CRC and attributes.

use super::victim::{Victim, drop_last};
use super::{Outcome, Place, refused, tolerated};
use crate::cases::encode::draft::{Crc, set_size};
use crate::kafka::catalogue::{Codec, Entry, ErrorId, Quirk};

faults! {
    "size-too-small" on Place::ANY, "The size field is under 14.", |victim| {
        let size = victim.pick(&[13, 0, -1, 1, i32::MIN]);
        victim.head().size = Some(size);
        size_refused(victim, size)
    }
    "batch-zeroed" on Place::ANY, "A batch is overwritten with zeros.", |victim| {
        victim.wire().fill(0);
        size_refused(victim, 0)
    }
    "size-past-end" on Place::ANY, "The size field reaches far past the end of the log.", |victim| {
        victim.head().size = Some(victim.pick(&[1 << 30, i32::MAX - 12]));
        Some(Outcome::EndsSilently)
    }
    "size-wraps" on Place::ANY, "The size field is within 12 of 2^31.", |victim| {
        let size = victim.pick(&[i32::MAX, i32::MAX - 11]);
        victim.head().size = Some(size);
        match victim.entry {
            Entry::Fetch => refused(ErrorId::SizeOverflow.with(size)),
            _ => Some(Outcome::EndsSilently),
        }
    }
    "size-one-short" on Place::CHECKED, "The size field leaves out the last byte.", |victim| {
        let bytes = victim.wire();
        let size = Some(bytes.len() as i32 - 13).filter(|&size| size >= 14)?;
        set_size(bytes, size);
        fails_validation(&bytes[..bytes.len() - 1])
    }
    "log-truncated" on Place::ANY, "The log ends inside a batch.", |victim| {
        Some(Outcome::Cut(victim.dice))
    }
    "header-cut" on Place::V2, "A v2 batch ends inside its header, as its size says.", |victim| {
        let length = victim.pick(&[60, 26, 57, 43]);
        let bytes = victim.wire();
        drop_last(bytes, bytes.len() - length);
        set_size(bytes, length as i32 - 12);
        Crc::V2.store(bytes, 0);
        fails_validation(bytes)
    }
    "crc-wrong" on Place::ANY, "One bit of the CRC is flipped.", |victim| {
        victim.head().crc_error = 1 << victim.pick(&[0, 31, 8, 16]);
        match victim.entry {
            Entry::Legacy => Some(Outcome::Read),
            _ => fails_validation(victim.wire()),
        }
    }
    "bit-flipped" on Place::CHECKED, "One bit that the CRC covers is flipped.", |victim| {
        let covered = victim.wire().len() - 21;
        let (back, bit) = (victim.roll(covered), victim.roll(8));
        let bytes = victim.wire();
        bytes[20 + covered - back] ^= 1 << bit;
        fails_validation(bytes)
    }
    "magic-unknown" on Place::ANY.through(&[Entry::Fetch]), "The magic is not 0, 1 or 2.", |victim| {
        let magic = victim.pick(&[3, -1, 127, -128]);
        victim.head().magic = magic;
        refused(ErrorId::BadMagic.with(magic))
    }
    "magic-swapped" on Place::CHECKED, "A v2 batch has a legacy magic, or the reverse.", |victim| {
        let magic = if victim.magic() == 2 { victim.pick(&[1, 0]) } else { 2 };
        victim.wire()[16] = magic;
        fails_validation(victim.wire())
    }
    "magic-high-in-file" on Place::V2.through(&[Entry::Segment]),
    "A v2 batch in a file has a magic over 2.", |victim| {
        victim.head().magic = victim.pick(&[3, 127]);
        tolerated(Quirk::UnknownMagic)
    }
    "magic-negative-in-file" on PLAIN_V1_IN_FILE,
    "A plain v1 message in a file has a negative magic.", |victim| {
        victim.head().magic = victim.pick(&[-1, -128]);
        tolerated(Quirk::UnknownMagic)
    }
    "codec-unknown" on Place::ANY, "The codec bits are 5, 6 or 7.", |victim| {
        let codec = victim.pick(&[5, 6, 7]);
        victim.head().attributes = victim.head().attributes & !7 | codec;
        refused(ErrorId::UnknownCodec.with(codec))
    }
    "attribute-unused" on Place::ANY, "An attribute bit that means nothing is set.", |victim| {
        let bits = [3..8, 4..8, 7..16][victim.magic() as usize].clone();
        victim.head().attributes |= 1 << (bits.start + victim.roll(bits.len()));
        tolerated(Quirk::UnusedAttributeBits)
    }
    "batch-repeated" on Place::ANY, "A batch comes twice.", |victim| {
        victim.wire().extend_from_within(..);
        victim.piece.records.extend_from_within(..);
        let goes_back = victim.piece.next_offset > victim.piece.records[0].offset;
        goes_back.then_some(Outcome::Tolerated(Quirk::BatchOutOfOrder))
    }
    "offset-negative" on Place::ANY.packed(&[Codec::None]),
    "The offset of a batch is negative, or so high that its records' wrap.", |victim| {
        let offset = victim.pick(&[-1, i64::MAX, i64::MIN]);
        let shift = offset.wrapping_sub(victim.head().offset);
        victim.head().offset = offset;
        for record in &mut victim.piece.records {
            record.offset = record.offset.wrapping_add(shift);
        }
        victim.piece.next_offset = victim.piece.next_offset.wrapping_add(shift);
        tolerated(Quirk::NegativeOffset)
    }
}

const PLAIN_V1_IN_FILE: Place =
    Place::ANY.under(&[1]).packed(&[Codec::None]).through(&[Entry::Segment, Entry::Legacy]);

fn size_refused(victim: &Victim<'_, '_>, size: i32) -> Option<Outcome> {
    match victim.entry {
        Entry::Fetch => refused(ErrorId::SizeBelowMinimum.with(size)),
        _ => refused(ErrorId::FileSizeBelowMinimum.with(size)),
    }
}

/// What `ensureValid()` says of `batch`, in the format that its magic names.
pub fn fails_validation(batch: &[u8]) -> Option<Outcome> {
    if batch[16] == 2 && batch.len() < 61 {
        return refused(ErrorId::BatchTooSmall.with(batch.len() as i64));
    }
    let (stored, computed) = (Crc::of(batch).stored(batch), Crc::of(batch).compute(batch));
    refused(ErrorId::CrcMismatch.with_both(stored, computed)).filter(|_| stored != computed)
}
