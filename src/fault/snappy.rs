//! Faults in xerial framing and raw snappy blocks.

use super::site::{Site, Stage, drop_last};
use super::{Place, refused, tolerated};
use crate::catalogue::{Cause, Codec, ErrorId, Quirk};
use crate::encode::pack::XERIAL_HEADER;

const SNAPPY: Place = Place::ANY.packed(&[Codec::Snappy]);
const HEADER: usize = XERIAL_HEADER.len();
const CLAIMS_2_GIB: &[u8] = &[0x80, 0x80, 0x80, 0x80, 0x08, 0, 0];
const CLAIMS_UNDER_2_GIB: &[u8] = &[0xff, 0xff, 0xff, 0xff, 0x07, 0, 0];
pub const BROKEN_CHUNK: &[u8] = &[0, 0, 0, 2, 5, 1];
/// Starts as the header of a further stream does.
pub const FALSE_HEADER: &[u8; 16] = b"\x82SNAppy\0\0\0\0\x01\0\0\0\x01";

faults! {
    "snappy-emptied" on SNAPPY, "The snappy payload has no bytes.", |site| {
        site.payload().clear();
        site.codec_fails(Stage::Opening, Cause::SnappyEmpty)
    }
    "snappy-official-framing" on SNAPPY,
    "The payload is in snappy's official frame format, which Kafka does not read.", |site| {
        site.payload().splice(..HEADER, *b"\xff\x06\0\0sNaPpY");
        site.codec_fails(Stage::Opening, Cause::SnappyBlock)
    }
    "snappy-raw-short" on SNAPPY, "A raw snappy block is cut short.", |site| {
        drop_last(site.payload_with(|packing| packing.foreign = true), 1);
        site.codec_fails(Stage::Opening, Cause::SnappyBlock)
    }
    "snappy-raw-length-wrong" on SNAPPY, "A raw snappy block has an impossible length.", |site| {
        let (block, cause) =
            site.pick(&[(CLAIMS_2_GIB, Cause::SnappyRawSize), (&[0xff; 6], Cause::SnappyLength)]);
        *site.payload() = block.into();
        site.codec_fails(Stage::Opening, cause)
    }
    "snappy-versions-odd" on SNAPPY, "The xerial header has other versions than 1.", |site| {
        let at = site.pick(&[11, 15, 8]);
        site.payload()[at] ^= 0x81;
        tolerated(Quirk::OddCodecFraming)
    }
    "snappy-chunk-short" on SNAPPY, "The last xerial chunk is cut short.", |site| {
        drop_last(site.payload(), 1);
        site.codec_fails(Stage::Reading, Cause::SnappyChunkCut)
    }
    "snappy-chunk-length-wrong" on SNAPPY, "A xerial chunk has an impossible length.", |site| {
        let length = site.pick(&[-1, (512 << 20) + 1, i32::MIN]);
        site.payload()[HEADER..][..4].copy_from_slice(&length.to_be_bytes());
        refused(ErrorId::SnappyChunkSize.with(length))
    }
    "snappy-chunk-broken" on SNAPPY, "The first xerial chunk is no snappy block.", |site| {
        let (block, cause) = site.pick::<(&[u8], _)>(&[
            (&[5, 1], Cause::SnappyBlock),
            (&[], Cause::SnappyLength),
            (CLAIMS_UNDER_2_GIB, Cause::SnappyBlock),
        ]);
        insert_first(site, &chunk(block));
        site.codec_fails(Stage::Reading, cause)
    }
    "snappy-chunk-huge" on SNAPPY, "A xerial chunk claims to hold 2 GiB.", |site| {
        insert_first(site, &chunk(CLAIMS_2_GIB));
        refused(ErrorId::SnappyBlockSize.with(1_i64 << 31))
    }
    "snappy-junk-after" on SNAPPY, "Too few bytes for a chunk follow the last.", |site| {
        let junk = site.pick::<&[u8]>(&[&[0], &[0xff; 3], FALSE_HEADER]);
        site.payload().extend(junk);
        tolerated(Quirk::UnreadCompressedBytes)
    }
    "snappy-header-repeated" on SNAPPY, "A second xerial stream is joined on.", |site| {
        insert_first(site, XERIAL_HEADER);
        tolerated(Quirk::OddCodecFraming)
    }
    "snappy-second-header-short" on SNAPPY, "A second xerial header is cut short.", |site| {
        *site.payload() = [XERIAL_HEADER, &XERIAL_HEADER[..HEADER - 1]].concat();
        site.codec_fails(Stage::Reading, Cause::SnappyHeaderCut)
    }
    "snappy-second-header-old" on SNAPPY, "A second xerial header has a version under 1.", |site| {
        let version = site.pick(&[0_i32, -1]);
        insert_first(site, &[&XERIAL_HEADER[..8], &version.to_be_bytes(), &[0, 0, 0, 1]].concat());
        site.codec_fails_with(Stage::Reading, Cause::SnappyVersion, [version.into(), 0])
    }
}

fn chunk(block: &[u8]) -> Vec<u8> {
    [&(block.len() as u32).to_be_bytes(), block].concat()
}

fn insert_first(site: &mut Site<'_, '_>, bytes: &[u8]) {
    site.payload().splice(HEADER..HEADER, bytes.iter().copied());
}
