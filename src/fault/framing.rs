//! Faults in the fields that every format has: offset, size, magic, CRC and attributes.

use super::site::{Site, drop_last};
use super::{Outcome, Place, refused, tolerated};
use crate::catalogue::{Codec, Entry, ErrorId, Quirk};
use crate::encode::draft::{Crc, set_size};

faults! {
    "size-too-small" on Place::ANY, "The size field is under 14.", |site| {
        let size = site.pick(&[13, 0, -1, 1, i32::MIN]);
        site.head().size = Some(size);
        size_refused(site, size)
    }
    "batch-zeroed" on Place::ANY, "A batch is overwritten with zeros.", |site| {
        site.wire().fill(0);
        size_refused(site, 0)
    }
    "size-past-end" on Place::ANY, "The size field reaches far past the end of the log.", |site| {
        site.head().size = Some(site.pick(&[1 << 30, i32::MAX - 12]));
        Some(Outcome::EndsSilently)
    }
    "size-wraps" on Place::ANY, "The size field is within 12 of 2^31.", |site| {
        let size = site.pick(&[i32::MAX, i32::MAX - 11]);
        site.head().size = Some(size);
        match site.entry {
            Entry::Fetch => refused(ErrorId::SizeOverflow.with(size)),
            _ => Some(Outcome::EndsSilently),
        }
    }
    "size-one-short" on Place::CHECKED, "The size field leaves out the last byte.", |site| {
        let bytes = site.wire();
        let size = Some(bytes.len() as i32 - 13).filter(|&size| size >= 14)?;
        set_size(bytes, size);
        fails_validation(&bytes[..bytes.len() - 1])
    }
    "log-truncated" on Place::ANY, "The log ends inside a batch.", |site| {
        Some(Outcome::Cut(site.dice))
    }
    "header-cut" on Place::V2, "A v2 batch ends inside its header, as its size says.", |site| {
        let length = site.pick(&[60, 26, 57, 43]);
        let bytes = site.wire();
        drop_last(bytes, bytes.len() - length);
        set_size(bytes, length as i32 - 12);
        Crc::V2.store(bytes, 0);
        fails_validation(bytes)
    }
    "crc-wrong" on Place::ANY, "One bit of the CRC is flipped.", |site| {
        site.head().crc_error = 1 << site.pick(&[0, 31, 8, 16]);
        match site.entry {
            Entry::Legacy => Some(Outcome::Read),
            _ => fails_validation(site.wire()),
        }
    }
    "bit-flipped" on Place::CHECKED, "One bit that the CRC covers is flipped.", |site| {
        let covered = site.wire().len() - 21;
        let (back, bit) = (site.roll(covered), site.roll(8));
        let bytes = site.wire();
        bytes[20 + covered - back] ^= 1 << bit;
        fails_validation(bytes)
    }
    "magic-unknown" on Place::ANY.through(&[Entry::Fetch]), "The magic is not 0, 1 or 2.", |site| {
        let magic = site.pick(&[3, -1, 127, -128]);
        site.head().magic = magic;
        refused(ErrorId::BadMagic.with(magic))
    }
    "magic-swapped" on Place::CHECKED, "A v2 batch has a legacy magic, or the reverse.", |site| {
        let magic = if site.magic() == 2 { site.pick(&[1, 0]) } else { 2 };
        site.wire()[16] = magic;
        fails_validation(site.wire())
    }
    "magic-high-in-file" on Place::V2.through(&[Entry::Segment]),
    "A v2 batch in a file has a magic over 2.", |site| {
        site.head().magic = site.pick(&[3, 127]);
        tolerated(Quirk::UnknownMagic)
    }
    "magic-negative-in-file" on PLAIN_V1_IN_FILE,
    "A plain v1 message in a file has a negative magic.", |site| {
        site.head().magic = site.pick(&[-1, -128]);
        tolerated(Quirk::UnknownMagic)
    }
    "codec-unknown" on Place::ANY, "The codec bits are 5, 6 or 7.", |site| {
        let codec = site.pick(&[5, 6, 7]);
        site.head().attributes = site.head().attributes & !7 | codec;
        refused(ErrorId::UnknownCodec.with(codec))
    }
    "attribute-unused" on Place::ANY, "An attribute bit that means nothing is set.", |site| {
        let bits = [3..8, 4..8, 7..16][site.magic() as usize].clone();
        site.head().attributes |= 1 << (bits.start + site.roll(bits.len()));
        tolerated(Quirk::UnusedAttributeBits)
    }
    "batch-repeated" on Place::ANY, "A batch comes twice.", |site| {
        site.wire().extend_from_within(..);
        site.piece.records.extend_from_within(..);
        let goes_back = site.piece.next_offset > site.piece.records[0].offset;
        goes_back.then_some(Outcome::Tolerated(Quirk::BatchOutOfOrder))
    }
    "offset-negative" on Place::ANY.packed(&[Codec::None]),
    "The offset of a batch is negative, or so high that its records' wrap.", |site| {
        let offset = site.pick(&[-1, i64::MAX, i64::MIN]);
        let shift = offset.wrapping_sub(site.head().offset);
        site.head().offset = offset;
        for record in &mut site.piece.records {
            record.offset = record.offset.wrapping_add(shift);
        }
        site.piece.next_offset = site.piece.next_offset.wrapping_add(shift);
        tolerated(Quirk::NegativeOffset)
    }
}

const PLAIN_V1_IN_FILE: Place =
    Place::ANY.under(&[1]).packed(&[Codec::None]).through(&[Entry::Segment, Entry::Legacy]);

fn size_refused(site: &Site<'_, '_>, size: i32) -> Option<Outcome> {
    match site.entry {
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
