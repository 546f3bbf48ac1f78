//! Faults in the LZ4 frame.

use super::site::{Stage, drop_last, flip_from_end};
use super::{Place, refused, tolerated};
use crate::catalogue::{Cause, Codec, ErrorId, Quirk};
use crate::encode::pack::pack;
use crate::model::Packing;

const LZ4: Place = Place::ANY.packed(&[Codec::Lz4]);
const FLAGS_AT: usize = 4;
const DESCRIPTOR_AT: usize = 5;
const CHECKSUM_AT: usize = 6;
const HEADER: usize = 7;
const END_MARK: usize = 4;

faults! {
    "lz4-header-short" on LZ4, "The LZ4 header is cut short.", |site| {
        let (length, states_size, cause) = site.pick(&[
            (5, false, Cause::Lz4Cut),
            (6, false, Cause::Lz4HeaderChecksumCut),
            (13, true, Cause::Lz4Cut),
            (0, false, Cause::Lz4Cut),
        ]);
        site.payload_with(|packing| packing.states_size = states_size).truncate(length);
        site.codec_fails(Stage::Opening, cause)
    }
    "lz4-magic-wrong" on LZ4, "The payload does not start as an LZ4 frame does.", |site| {
        let at = site.roll(4);
        site.payload()[at] ^= 1;
        site.codec_fails(Stage::Opening, Cause::Lz4Magic)
    }
    "lz4-descriptor-wrong" on LZ4, "The LZ4 frame has flags that Kafka does not read.", |site| {
        let (at, byte, cause, number) = site.pick(&[
            (FLAGS_AT, 0x40, Cause::Lz4LinkedBlocks, 0),
            (FLAGS_AT, 0x61, Cause::Lz4ReservedFlags, 0),
            (FLAGS_AT, 0xa0, Cause::Lz4Version, 2),
            (DESCRIPTOR_AT, 0x41, Cause::Lz4ReservedLow, 0),
            (DESCRIPTOR_AT, 0x30, Cause::Lz4BlockClass, 0),
            (DESCRIPTOR_AT, 0xc0, Cause::Lz4ReservedHigh, 0),
            (FLAGS_AT, 0x62, Cause::Lz4ReservedFlags, 0),
            (FLAGS_AT, 0x20, Cause::Lz4Version, 0),
        ]);
        let payload = site.payload();
        payload[at] = byte;
        // A right checksum, so that a decoder has only the flags to object to.
        payload[CHECKSUM_AT] = (twox_hash::XxHash32::oneshot(0, &payload[FLAGS_AT..CHECKSUM_AT]) >> 8) as u8;
        site.codec_fails_with(Stage::Opening, cause, [number, 0])
    }
    "lz4-header-checksum-wrong" on LZ4, "The LZ4 header checksum is wrong.", |site| {
        let historical = if site.magic() == 0 { 0xff } else { 0x1a };
        let checksum = site.pick(&[historical, 0]);
        site.payload()[CHECKSUM_AT] = checksum;
        match site.magic() {
            0 => tolerated(Quirk::OddCodecFraming),
            _ => site.codec_fails(Stage::Opening, Cause::Lz4HeaderChecksum),
        }
    }
    "lz4-block-huge" on LZ4, "An LZ4 block is longer than the frame's block size.", |site| {
        let length = site.pick(&[65_537, i32::MAX]);
        site.payload()[HEADER..][..4].copy_from_slice(&length.to_le_bytes());
        site.codec_fails_with(Stage::Reading, Cause::Lz4BlockTooLarge, [length.into(), 65_536])
    }
    "lz4-block-broken" on LZ4, "An LZ4 block promises literals that it lacks.", |site| {
        site.payload().splice(HEADER..HEADER, [2, 0, 0, 0, 0x50, 0]);
        site.codec_fails(Stage::Reading, Cause::Lz4Block)
    }
    "lz4-block-short" on LZ4, "The last LZ4 block is cut short.", |site| {
        drop_last(site.payload(), END_MARK + 1);
        site.codec_fails(Stage::Reading, Cause::Lz4Cut)
    }
    "lz4-block-checksum-wrong" on LZ4, "The checksum of an LZ4 block is wrong.", |site| {
        flip_from_end(site.payload_with(|packing| packing.block_checksums = true), END_MARK + 1);
        site.codec_fails(Stage::Reading, Cause::Lz4BlockChecksum)
    }
    "lz4-checksum-short" on LZ4, "The frame ends inside a block or content checksum.", |site| {
        match site.roll(2) {
            0 => drop_last(site.payload_with(|packing| packing.checksum = true), 1),
            _ => drop_last(site.payload_with(|packing| packing.block_checksums = true), END_MARK + 1),
        }
        refused(ErrorId::Lz4ChecksumCut)
    }
    "lz4-end-mark-missing" on LZ4, "The LZ4 end mark is missing, or cut short.", |site| {
        let dropped = site.pick(&[END_MARK, 1]);
        drop_last(site.payload(), dropped);
        site.codec_fails(Stage::AfterRecords, Cause::Lz4Cut)
    }
    "lz4-end-mark-stored" on LZ4, "The LZ4 end mark has the bit of a stored block.", |site| {
        *site.payload().last_mut()? = 0x80;
        tolerated(Quirk::OddCodecFraming)
    }
    "lz4-content-checksum-wrong" on LZ4, "The LZ4 content checksum is wrong.", |site| {
        flip_from_end(site.payload_with(|packing| packing.checksum = true), 1);
        tolerated(Quirk::OddCodecFraming)
    }
    "lz4-content-size-wrong" on LZ4, "The LZ4 content size is wrong.", |site| {
        let packing = Packing { codec: Codec::Lz4, states_size: true, ..Packing::default() };
        let of_nothing = pack(&packing, site.magic(), Vec::new());
        site.payload().splice(..HEADER, of_nothing.into_iter().take(HEADER + 8));
        tolerated(Quirk::OddCodecFraming)
    }
    "lz4-frame-repeated" on LZ4, "A second LZ4 frame follows, which Kafka never reads.", |site| {
        site.payload().extend_from_within(..);
        tolerated(Quirk::UnreadCompressedBytes)
    }
    "lz4-block-hollow" on LZ4,
    "A block that holds nothing stands for the end mark, and passes for it.", |site| {
        let payload = site.payload();
        drop_last(payload, END_MARK);
        payload.extend([1, 0, 0, 0, 0]);
        tolerated(Quirk::UnreadCompressedBytes)
    }
}
