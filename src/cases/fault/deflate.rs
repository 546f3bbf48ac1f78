//! Deflate blocks that hold the right bytes, in codes that zlib may refuse.
//!
//! Faster inflaters let these pass, so they tell which library a decoder's verdict comes from.

use super::victim::{Stage, Victim};
use super::{Outcome, Place, refused, tolerated};
use crate::cases::encode::pack::crc32;
use crate::kafka::catalogue::{Cause, Codec, ErrorId, Quirk};

const GZIP: Place = Place::ANY.packed(&[Codec::Gzip]);
const RUN: &[u8] = b"aaaa";
/// The code in which the header gives the lengths of the others. Each symbol takes 3 bits.
const LENGTH_SYMBOLS: [usize; 8] = [0, 1, 2, 8, 9, 16, 17, 18];
const END_OF_BLOCK: usize = 256;
const MATCH_OF_THREE: usize = 257;

faults! {
    "deflate-symbols-many" on GZIP,
    "A deflate block declares the most symbols that zlib allows, or more.", |victim| {
        let (literals, distances) = victim.pick(&[(287, 2), (258, 31), (286, 30), (288, 32)]);
        let code = Code { literals, distances, used_distances: 2, distance_bit: 0 };
        rewrite(victim, &code, literals <= 286 && distances <= 30)
    }
    "deflate-distances-few" on GZIP,
    "A deflate block has under two distance codes, and may use one that it lacks.", |victim| {
        let (used_distances, distance_bit) = victim.pick(&[(1, 1), (0, 0), (1, 0)]);
        let code = Code { literals: 286, distances: 2, used_distances, distance_bit };
        rewrite(victim, &code, distance_bit < used_distances)
    }
    "deflate-trailer-repeated" on GZIP, "A second copy of the gzip trailer follows.", |victim| {
        rewrite(victim, &ORDINARY, true);
        let payload = victim.draft().payload.as_mut()?.to_mut();
        payload.extend_from_within(payload.len() - 8..);
        tolerated(Quirk::UnreadCompressedBytes)
    }
    "deflate-member-repeated" on Place::V2.packed(&[Codec::Gzip]), "The gzip member comes twice.", |victim| {
        rewrite(victim, &ORDINARY, true);
        victim.draft().payload.as_mut()?.to_mut().extend_from_within(..);
        refused(ErrorId::TrailingBytes)
    }
}

const ORDINARY: Code = Code { literals: 258, distances: 2, used_distances: 2, distance_bit: 0 };

struct Code {
    /// 258, or at least 278.
    literals: usize,
    distances: usize,
    used_distances: usize,
    /// The codeword of each match's distance, which is always 1.
    distance_bit: usize,
}

fn rewrite(victim: &mut Victim<'_, '_>, code: &Code, valid: bool) -> Option<Outcome> {
    // The value is a run, so that there is a match to write.
    victim.set_value(RUN.into());
    let body = victim.draft().body();
    let payload = victim.payload();
    payload.truncate(10);
    payload.extend(block(&body, code));
    payload.extend([crc32(&body), body.len() as u32].map(u32::to_le_bytes).concat());
    if valid {
        Some(Outcome::Read)
    } else {
        victim.codec_fails(Stage::Reading, Cause::DeflateInvalid)
    }
}

/// One final block in which bytes up to 253 take 8 bits, and the four symbols after them 9.
fn block(mut body: &[u8], code: &Code) -> Vec<u8> {
    let mut bits = Bits::default();
    for (value, width) in
        [(0b101, 3), (code.literals - 257, 5), (code.distances - 1, 5), (18 - 4, 4)]
    {
        bits.number(value, width);
    }
    for symbol in [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1] {
        bits.number(if LENGTH_SYMBOLS.contains(&symbol) { 3 } else { 0 }, 3);
    }
    // Symbol 16 repeats the last length 3 to 6 times; 17 and 18 are runs of 3 and 11 zeros or more.
    bits.length(8);
    for run in [[6; 41].as_slice(), &[4, 3]].concat() {
        bits.length(16);
        bits.number(run - 3, 2);
    }
    (254..=MATCH_OF_THREE).for_each(|_| bits.length(9));
    if let Some(unused) = code.literals.checked_sub(MATCH_OF_THREE + 1 + 9 + 11) {
        bits.length(17);
        bits.number(9 - 3, 3);
        bits.length(18);
        bits.number(unused, 7);
    }
    (0..code.distances).for_each(|symbol| bits.length(usize::from(symbol < code.used_distances)));
    while let Some(&byte) = body.first() {
        bits.symbol(byte.into());
        let is_run = body.starts_with(RUN);
        if is_run {
            bits.symbol(MATCH_OF_THREE);
            bits.codeword(code.distance_bit, 1);
        }
        body = &body[if is_run { RUN.len() } else { 1 }..];
    }
    bits.symbol(END_OF_BLOCK);
    bits.0.chunks(8).map(|byte| byte.iter().rfold(0, |packed, &bit| packed << 1 | bit)).collect()
}

#[derive(Default)]
struct Bits(Vec<u8>);

impl Bits {
    fn number(&mut self, value: usize, width: usize) {
        self.0.extend((0..width).map(|bit| (value >> bit & 1) as u8));
    }

    fn codeword(&mut self, value: usize, width: usize) {
        self.0.extend((0..width).rev().map(|bit| (value >> bit & 1) as u8));
    }

    fn length(&mut self, symbol: usize) {
        self.codeword(LENGTH_SYMBOLS.partition_point(|&lower| lower < symbol), 3);
    }

    fn symbol(&mut self, symbol: usize) {
        if symbol < 254 { self.codeword(symbol, 8) } else { self.codeword(254 + symbol, 9) }
    }
}
