//! Faults in zstd framing.

use super::victim::{Stage, drop_last, flip_from_end};
use super::{Place, refused, tolerated};
use crate::cases::encode::pack::ZSTD_MAGIC;
use crate::kafka::catalogue::{Cause, Codec, ErrorId, Quirk};

const ZSTD: Place = Place::V2.packed(&[Codec::Zstd]);

faults! {
    "zstd-emptied" on ZSTD, "The zstd payload has no bytes, which is an empty stream.", |victim| {
        victim.payload().clear();
        refused(ErrorId::PrematureEof)
    }
    "zstd-header-wrong" on ZSTD,
    "The zstd frame has a wrong magic, a reserved bit or a window over 128 MiB.", |victim| {
        let (at, byte) = victim.pick(&[(3, 0), (4, 0x08), (5, 0x90)]);
        victim.payload_with(|packing| packing.stored = true)[at] = byte;
        victim.codec_fails(Stage::Reading, Cause::ZstdInvalid)
    }
    "zstd-frame-short" on ZSTD, "The zstd frame is cut inside its last block.", |victim| {
        drop_last(victim.payload_with(|packing| packing.stored = true), 1);
        victim.codec_fails(Stage::Reading, Cause::ZstdCut)
    }
    "zstd-checksum-short" on ZSTD, "The zstd frame is cut inside its checksum.", |victim| {
        drop_last(victim.payload_with(|packing| packing.checksum = true), 1);
        victim.codec_fails(Stage::AfterRecords, Cause::ZstdCut)
    }
    "zstd-checksum-wrong" on ZSTD, "The zstd content checksum is wrong.", |victim| {
        flip_from_end(victim.payload_with(|packing| packing.checksum = true), 1);
        // Within one pull, the failure takes the records with it.
        victim.codec_fails(Stage::Reading, Cause::ZstdInvalid).filter(|_| victim.draft().body().len() < 16_384)
    }
    "zstd-junk-after" on ZSTD, "Bytes that are no frame follow the zstd frame.", |victim| {
        let junk = vec![0xaa; victim.pick(&[1, 20])];
        victim.payload().extend(junk);
        victim.codec_fails(Stage::AfterRecords, Cause::ZstdInvalid)
    }
    "zstd-second-frame-short" on ZSTD,
    "A second zstd frame is cut short, which passes for the end.", |victim| {
        let length = victim.pick(&[4, 1]);
        let payload = victim.payload();
        payload.extend(&ZSTD_MAGIC[..length]);
        // It passes only within the slice of input in which the first frame ended.
        tolerated(Quirk::UnreadCompressedBytes).filter(|_| payload.len() <= 131_075)
    }
    "zstd-skippable-frame" on ZSTD, "A skippable frame comes before the zstd frame.", |victim| {
        victim.payload().splice(..0, [0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 0xaa, 0xbb]);
        tolerated(Quirk::OddCodecFraming)
    }
}
