//! Faults in gzip framing.

use super::site::{Stage, drop_last, flip_from_end};
use super::{Place, tolerated};
use crate::catalogue::{Cause, Codec, Quirk};

const GZIP: Place = Place::ANY.packed(&[Codec::Gzip]);
const HEADER: usize = 10;
const TRAILER: usize = 8;
/// The start of a deflate block of the type that does not exist.
pub const RESERVED_BLOCK: u8 = 0x07;

faults! {
    "gzip-header-short" on GZIP, "The gzip header is cut short.", |site| {
        let (length, foreign) = site.pick(&[(9, false), (0, false), (2, false), (11, true), (13, true), (18, true)]);
        site.payload_with(|packing| packing.foreign = foreign).truncate(length);
        site.codec_fails(Stage::Opening, Cause::GzipHeaderCut)
    }
    "gzip-magic-wrong" on GZIP, "The payload does not start as gzip does.", |site| {
        let at = site.roll(2);
        site.payload()[at] ^= 1;
        site.codec_fails(Stage::Opening, Cause::GzipMagic)
    }
    "gzip-method-wrong" on GZIP, "The gzip method is not deflate.", |site| {
        site.payload()[2] = 7;
        site.codec_fails(Stage::Opening, Cause::GzipMethod)
    }
    "gzip-header-crc-wrong" on GZIP, "The CRC of the gzip header is wrong.", |site| {
        site.payload_with(|packing| packing.checksum = true)[HEADER] ^= 1;
        site.codec_fails(Stage::Opening, Cause::GzipHeaderCrc)
    }
    "gzip-flags-reserved" on GZIP, "A reserved gzip flag is set.", |site| {
        let flag = site.pick(&[0x20, 0x40, 0x80]);
        site.payload()[3] = flag;
        tolerated(Quirk::OddCodecFraming)
    }
    "gzip-block-broken" on GZIP, "The first deflate block has no valid type.", |site| {
        site.payload()[HEADER] = RESERVED_BLOCK;
        site.codec_fails(Stage::Reading, Cause::DeflateInvalid)
    }
    "gzip-data-short" on GZIP, "The deflate data is cut short.", |site| {
        drop_last(site.payload_with(|packing| packing.stored = true), TRAILER + 1);
        site.codec_fails(Stage::Reading, Cause::DeflateCut)
    }
    "gzip-trailer-wrong" on GZIP, "The CRC or length in the gzip trailer is wrong.", |site| {
        let back = site.pick(&[TRAILER, 4, 1]);
        flip_from_end(site.payload(), back);
        site.codec_fails(Stage::AfterRecords, Cause::GzipTrailer)
    }
    "gzip-trailer-short" on GZIP, "The gzip trailer is cut short.", |site| {
        let dropped = site.pick(&[1, TRAILER, 4]);
        drop_last(site.payload(), dropped);
        site.codec_fails(Stage::AfterRecords, Cause::GzipTrailerCut)
    }
    "gzip-junk-after" on GZIP, "Bytes that are no gzip member follow the trailer.", |site| {
        let junk = vec![0x55; site.pick(&[1, 18, 40])];
        site.payload().extend(junk);
        tolerated(Quirk::UnreadCompressedBytes)
    }
}
