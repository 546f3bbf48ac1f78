//! Faults in xerial framing and raw snappy blocks.

use super::victim::{Stage, Victim, drop_last};
use super::{Place, refused, tolerated};
use crate::cases::encode::pack::XERIAL_HEADER;
use crate::kafka::catalogue::{Cause, Codec, ErrorId, Quirk};

const SNAPPY: Place = Place::ANY.packed(&[Codec::Snappy]);
const HEADER: usize = XERIAL_HEADER.len();
const CLAIMS_2_GIB: &[u8] = &[0x80, 0x80, 0x80, 0x80, 0x08, 0, 0];
const CLAIMS_UNDER_2_GIB: &[u8] = &[0xff, 0xff, 0xff, 0xff, 0x07, 0, 0];
pub const BROKEN_CHUNK: &[u8] = &[0, 0, 0, 2, 5, 1];
/// Starts as the header of a further stream does.
pub const FALSE_HEADER: &[u8; 16] = b"\x82SNAppy\0\0\0\0\x01\0\0\0\x01";

faults! {
    "snappy-emptied" on SNAPPY, "The snappy payload has no bytes.", |victim| {
        victim.payload().clear();
        victim.codec_fails(Stage::Opening, Cause::SnappyEmpty)
    }
    "snappy-official-framing" on SNAPPY,
    "The payload is in snappy's official frame format, which Kafka does not read.", |victim| {
        victim.payload().splice(..HEADER, *b"\xff\x06\0\0sNaPpY");
        victim.codec_fails(Stage::Opening, Cause::SnappyBlock)
    }
    "snappy-raw-short" on SNAPPY, "A raw snappy block is cut short.", |victim| {
        drop_last(victim.payload_with(|packing| packing.foreign = true), 1);
        victim.codec_fails(Stage::Opening, Cause::SnappyBlock)
    }
    "snappy-raw-length-wrong" on SNAPPY, "A raw snappy block has an impossible length.", |victim| {
        let (block, cause) =
            victim.pick(&[(CLAIMS_2_GIB, Cause::SnappyRawSize), (&[0xff; 6], Cause::SnappyLength)]);
        *victim.payload() = block.into();
        victim.codec_fails(Stage::Opening, cause)
    }
    "snappy-versions-odd" on SNAPPY, "The xerial header has other versions than 1.", |victim| {
        let at = victim.pick(&[11, 15, 8]);
        victim.payload()[at] ^= 0x81;
        tolerated(Quirk::OddCodecFraming)
    }
    "snappy-chunk-short" on SNAPPY, "The last xerial chunk is cut short.", |victim| {
        drop_last(victim.payload(), 1);
        victim.codec_fails(Stage::Reading, Cause::SnappyChunkCut)
    }
    "snappy-chunk-length-wrong" on SNAPPY, "A xerial chunk has an impossible length.", |victim| {
        let length = victim.pick(&[-1, (512 << 20) + 1, i32::MIN]);
        victim.payload()[HEADER..][..4].copy_from_slice(&length.to_be_bytes());
        refused(ErrorId::SnappyChunkSize.with(length))
    }
    "snappy-chunk-broken" on SNAPPY, "The first xerial chunk is no snappy block.", |victim| {
        let (block, cause) = victim.pick::<(&[u8], _)>(&[
            (&[5, 1], Cause::SnappyBlock),
            (&[], Cause::SnappyLength),
            (CLAIMS_UNDER_2_GIB, Cause::SnappyBlock),
        ]);
        insert_first(victim, &chunk(block));
        victim.codec_fails(Stage::Reading, cause)
    }
    "snappy-chunk-huge" on SNAPPY, "A xerial chunk claims to hold 2 GiB.", |victim| {
        insert_first(victim, &chunk(CLAIMS_2_GIB));
        refused(ErrorId::SnappyBlockSize.with(1_i64 << 31))
    }
    "snappy-junk-after" on SNAPPY, "Too few bytes for a chunk follow the last.", |victim| {
        let junk = victim.pick::<&[u8]>(&[&[0], &[0xff; 3], FALSE_HEADER]);
        victim.payload().extend(junk);
        tolerated(Quirk::UnreadCompressedBytes)
    }
    "snappy-header-repeated" on SNAPPY, "A second xerial stream is joined on.", |victim| {
        insert_first(victim, XERIAL_HEADER);
        tolerated(Quirk::OddCodecFraming)
    }
    "snappy-second-header-short" on SNAPPY, "A second xerial header is cut short.", |victim| {
        *victim.payload() = [XERIAL_HEADER, &XERIAL_HEADER[..HEADER - 1]].concat();
        victim.codec_fails(Stage::Reading, Cause::SnappyHeaderCut)
    }
    "snappy-second-header-old" on SNAPPY, "A second xerial header has a version under 1.", |victim| {
        let version = victim.pick(&[0_i32, -1]);
        insert_first(victim, &[&XERIAL_HEADER[..8], &version.to_be_bytes(), &[0, 0, 0, 1]].concat());
        victim.codec_fails_with(Stage::Reading, Cause::SnappyVersion, [version.into(), 0])
    }
}

fn chunk(block: &[u8]) -> Vec<u8> {
    [&(block.len() as u32).to_be_bytes(), block].concat()
}

fn insert_first(victim: &mut Victim<'_, '_>, bytes: &[u8]) {
    victim.payload().splice(HEADER..HEADER, bytes.iter().copied());
}
