//! Faults in gzip framing.

use super::victim::{Stage, drop_last, flip_from_end};
use super::{Place, tolerated};
use crate::kafka::catalogue::{Cause, Codec, Quirk};

const GZIP: Place = Place::ANY.packed(&[Codec::Gzip]);
const HEADER: usize = 10;
const TRAILER: usize = 8;
/// The start of a deflate block of the type that does not exist.
pub const RESERVED_BLOCK: u8 = 0x07;

faults! {
    "gzip-header-short" on GZIP, "The gzip header is cut short.", |victim| {
        let (length, foreign) = victim.pick(&[(9, false), (0, false), (2, false), (11, true), (13, true), (18, true)]);
        victim.payload_with(|packing| packing.foreign = foreign).truncate(length);
        victim.codec_fails(Stage::Opening, Cause::GzipHeaderCut)
    }
    "gzip-magic-wrong" on GZIP, "The payload does not start as gzip does.", |victim| {
        let at = victim.roll(2);
        victim.payload()[at] ^= 1;
        victim.codec_fails(Stage::Opening, Cause::GzipMagic)
    }
    "gzip-method-wrong" on GZIP, "The gzip method is not deflate.", |victim| {
        victim.payload()[2] = 7;
        victim.codec_fails(Stage::Opening, Cause::GzipMethod)
    }
    "gzip-header-crc-wrong" on GZIP, "The CRC of the gzip header is wrong.", |victim| {
        victim.payload_with(|packing| packing.checksum = true)[HEADER] ^= 1;
        victim.codec_fails(Stage::Opening, Cause::GzipHeaderCrc)
    }
    "gzip-flags-reserved" on GZIP, "A reserved gzip flag is set.", |victim| {
        let flag = victim.pick(&[0x20, 0x40, 0x80]);
        victim.payload()[3] = flag;
        tolerated(Quirk::OddCodecFraming)
    }
    "gzip-block-broken" on GZIP, "The first deflate block has no valid type.", |victim| {
        victim.payload()[HEADER] = RESERVED_BLOCK;
        victim.codec_fails(Stage::Reading, Cause::DeflateInvalid)
    }
    "gzip-data-short" on GZIP, "The deflate data is cut short.", |victim| {
        drop_last(victim.payload_with(|packing| packing.stored = true), TRAILER + 1);
        victim.codec_fails(Stage::Reading, Cause::DeflateCut)
    }
    "gzip-trailer-wrong" on GZIP, "The CRC or length in the gzip trailer is wrong.", |victim| {
        let back = victim.pick(&[TRAILER, 4, 1]);
        flip_from_end(victim.payload(), back);
        victim.codec_fails(Stage::AfterRecords, Cause::GzipTrailer)
    }
    "gzip-trailer-short" on GZIP, "The gzip trailer is cut short.", |victim| {
        let dropped = victim.pick(&[1, TRAILER, 4]);
        drop_last(victim.payload(), dropped);
        victim.codec_fails(Stage::AfterRecords, Cause::GzipTrailerCut)
    }
    "gzip-junk-after" on GZIP, "Bytes that are no gzip member follow the trailer.", |victim| {
        let junk = vec![0x55; victim.pick(&[1, 18, 40])];
        victim.payload().extend(junk);
        tolerated(Quirk::UnreadCompressedBytes)
    }
}
