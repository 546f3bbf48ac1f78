//! Faults in zstd framing.

use super::site::{Stage, drop_last, flip_from_end};
use super::{Place, refused, tolerated};
use crate::catalogue::{Cause, Codec, ErrorId, Quirk};
use crate::encode::pack::ZSTD_MAGIC;

const ZSTD: Place = Place::V2.packed(&[Codec::Zstd]);

faults! {
    "zstd-emptied" on ZSTD, "The zstd payload has no bytes, which is an empty stream.", |site| {
        site.payload().clear();
        refused(ErrorId::PrematureEof)
    }
    "zstd-header-wrong" on ZSTD,
    "The zstd frame has a wrong magic, a reserved bit or a window over 128 MiB.", |site| {
        let (at, byte) = site.pick(&[(3, 0), (4, 0x08), (5, 0x90)]);
        site.payload_with(|packing| packing.stored = true)[at] = byte;
        site.codec_fails(Stage::Reading, Cause::ZstdInvalid)
    }
    "zstd-frame-short" on ZSTD, "The zstd frame is cut inside its last block.", |site| {
        drop_last(site.payload_with(|packing| packing.stored = true), 1);
        site.codec_fails(Stage::Reading, Cause::ZstdCut)
    }
    "zstd-checksum-short" on ZSTD, "The zstd frame is cut inside its checksum.", |site| {
        drop_last(site.payload_with(|packing| packing.checksum = true), 1);
        site.codec_fails(Stage::AfterRecords, Cause::ZstdCut)
    }
    "zstd-checksum-wrong" on ZSTD, "The zstd content checksum is wrong.", |site| {
        flip_from_end(site.payload_with(|packing| packing.checksum = true), 1);
        // Within one pull, the failure takes the records with it.
        site.codec_fails(Stage::Reading, Cause::ZstdInvalid).filter(|_| site.draft().body().len() < 16_384)
    }
    "zstd-junk-after" on ZSTD, "Bytes that are no frame follow the zstd frame.", |site| {
        let junk = vec![0xaa; site.pick(&[1, 20])];
        site.payload().extend(junk);
        site.codec_fails(Stage::AfterRecords, Cause::ZstdInvalid)
    }
    "zstd-second-frame-short" on ZSTD,
    "A second zstd frame is cut short, which passes for the end.", |site| {
        let length = site.pick(&[4, 1]);
        let payload = site.payload();
        payload.extend(&ZSTD_MAGIC[..length]);
        // It passes only within the slice of input in which the first frame ended.
        tolerated(Quirk::UnreadCompressedBytes).filter(|_| payload.len() <= 131_075)
    }
    "zstd-skippable-frame" on ZSTD, "A skippable frame comes before the zstd frame.", |site| {
        site.payload().splice(..0, [0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 0xaa, 0xbb]);
        tolerated(Quirk::OddCodecFraming)
    }
}
