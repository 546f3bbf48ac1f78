//! Faults in the LZ4 frame.

use super::victim::{Stage, drop_last, flip_from_end};
use super::{Place, refused, tolerated};
use crate::cases::encode::pack::pack;
use crate::cases::model::Packing;
use crate::kafka::catalogue::{Cause, Codec, ErrorId, Quirk};

const LZ4: Place = Place::ANY.packed(&[Codec::Lz4]);
const FLAGS_AT: usize = 4;
const DESCRIPTOR_AT: usize = 5;
const CHECKSUM_AT: usize = 6;
const HEADER: usize = 7;
const END_MARK: usize = 4;

faults! {
    "lz4-header-short" on LZ4, "The LZ4 header is cut short.", |victim| {
        let (length, states_size, cause) = victim.pick(&[
            (5, false, Cause::Lz4Cut),
            (6, false, Cause::Lz4HeaderChecksumCut),
            (13, true, Cause::Lz4Cut),
            (0, false, Cause::Lz4Cut),
        ]);
        victim.payload_with(|packing| packing.states_size = states_size).truncate(length);
        victim.codec_fails(Stage::Opening, cause)
    }
    "lz4-magic-wrong" on LZ4, "The payload does not start as an LZ4 frame does.", |victim| {
        let at = victim.roll(4);
        victim.payload()[at] ^= 1;
        victim.codec_fails(Stage::Opening, Cause::Lz4Magic)
    }
    "lz4-descriptor-wrong" on LZ4, "The LZ4 frame has flags that Kafka does not read.", |victim| {
        let (at, byte, cause, number) = victim.pick(&[
            (FLAGS_AT, 0x40, Cause::Lz4LinkedBlocks, 0),
            (FLAGS_AT, 0x61, Cause::Lz4ReservedFlags, 0),
            (FLAGS_AT, 0xa0, Cause::Lz4Version, 2),
            (DESCRIPTOR_AT, 0x41, Cause::Lz4ReservedLow, 0),
            (DESCRIPTOR_AT, 0x30, Cause::Lz4BlockClass, 0),
            (DESCRIPTOR_AT, 0xc0, Cause::Lz4ReservedHigh, 0),
            (FLAGS_AT, 0x62, Cause::Lz4ReservedFlags, 0),
            (FLAGS_AT, 0x20, Cause::Lz4Version, 0),
        ]);
        let payload = victim.payload();
        payload[at] = byte;
        // A right checksum, so that a decoder has only the flags to object to.
        payload[CHECKSUM_AT] = (twox_hash::XxHash32::oneshot(0, &payload[FLAGS_AT..CHECKSUM_AT]) >> 8) as u8;
        victim.codec_fails_with(Stage::Opening, cause, [number, 0])
    }
    "lz4-header-checksum-wrong" on LZ4, "The LZ4 header checksum is wrong.", |victim| {
        let historical = if victim.magic() == 0 { 0xff } else { 0x1a };
        let checksum = victim.pick(&[historical, 0]);
        victim.payload()[CHECKSUM_AT] = checksum;
        match victim.magic() {
            0 => tolerated(Quirk::OddCodecFraming),
            _ => victim.codec_fails(Stage::Opening, Cause::Lz4HeaderChecksum),
        }
    }
    "lz4-block-huge" on LZ4, "An LZ4 block is longer than the frame's block size.", |victim| {
        let length = victim.pick(&[65_537, i32::MAX]);
        victim.payload()[HEADER..][..4].copy_from_slice(&length.to_le_bytes());
        victim.codec_fails_with(Stage::Reading, Cause::Lz4BlockTooLarge, [length.into(), 65_536])
    }
    "lz4-block-broken" on LZ4, "An LZ4 block promises literals that it lacks.", |victim| {
        victim.payload().splice(HEADER..HEADER, [2, 0, 0, 0, 0x50, 0]);
        victim.codec_fails(Stage::Reading, Cause::Lz4Block)
    }
    "lz4-block-short" on LZ4, "The last LZ4 block is cut short.", |victim| {
        drop_last(victim.payload(), END_MARK + 1);
        victim.codec_fails(Stage::Reading, Cause::Lz4Cut)
    }
    "lz4-block-checksum-wrong" on LZ4, "The checksum of an LZ4 block is wrong.", |victim| {
        flip_from_end(victim.payload_with(|packing| packing.block_checksums = true), END_MARK + 1);
        victim.codec_fails(Stage::Reading, Cause::Lz4BlockChecksum)
    }
    "lz4-checksum-short" on LZ4, "The frame ends inside a block or content checksum.", |victim| {
        match victim.roll(2) {
            0 => drop_last(victim.payload_with(|packing| packing.checksum = true), 1),
            _ => drop_last(victim.payload_with(|packing| packing.block_checksums = true), END_MARK + 1),
        }
        refused(ErrorId::Lz4ChecksumCut)
    }
    "lz4-end-mark-missing" on LZ4, "The LZ4 end mark is missing, or cut short.", |victim| {
        let dropped = victim.pick(&[END_MARK, 1]);
        drop_last(victim.payload(), dropped);
        victim.codec_fails(Stage::AfterRecords, Cause::Lz4Cut)
    }
    "lz4-end-mark-stored" on LZ4, "The LZ4 end mark has the bit of a stored block.", |victim| {
        *victim.payload().last_mut()? = 0x80;
        tolerated(Quirk::OddCodecFraming)
    }
    "lz4-content-checksum-wrong" on LZ4, "The LZ4 content checksum is wrong.", |victim| {
        flip_from_end(victim.payload_with(|packing| packing.checksum = true), 1);
        tolerated(Quirk::OddCodecFraming)
    }
    "lz4-content-size-wrong" on LZ4, "The LZ4 content size is wrong.", |victim| {
        let packing = Packing { codec: Codec::Lz4, states_size: true, ..Packing::default() };
        let of_nothing = pack(&packing, victim.magic(), Vec::new());
        victim.payload().splice(..HEADER, of_nothing.into_iter().take(HEADER + 8));
        tolerated(Quirk::OddCodecFraming)
    }
    "lz4-frame-repeated" on LZ4, "A second LZ4 frame follows, which Kafka never reads.", |victim| {
        victim.payload().extend_from_within(..);
        tolerated(Quirk::UnreadCompressedBytes)
    }
    "lz4-block-hollow" on LZ4,
    "A block that holds nothing stands for the end mark, and passes for it.", |victim| {
        let payload = victim.payload();
        drop_last(payload, END_MARK);
        payload.extend([1, 0, 0, 0, 0]);
        tolerated(Quirk::UnreadCompressedBytes)
    }
}
