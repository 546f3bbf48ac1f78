//! A quicker way through the usual gzip payload: one member of one deflate block.
//!
//! libdeflate is nearly twice as fast as zlib, but accepts some codes that zlib refuses. They are
//! all declared in a block's header, so it gets only a block whose header rules them out.

use libdeflater::Decompressor;

use super::{MAX_STEP, Output};

/// Inflates `payload`, whose deflate data starts at `data_at`, if it is such a member and sound.
pub fn inflate_whole(
    payload: &[u8],
    data_at: usize,
    library: &mut Option<Decompressor>,
    output: &mut Output,
) -> Option<()> {
    let (before, [.., a, b, c, d]) = payload.split_last_chunk::<8>()?;
    let size = u32::from_le_bytes([*a, *b, *c, *d]) as usize;
    // With any output, the literals have two codewords or more.
    if !(1..=MAX_STEP).contains(&size) || !is_one_strict_block(before.get(data_at..)?)? {
        return None;
    }
    let room = output.room(size);
    let made = library.get_or_insert_with(Decompressor::new).gzip_decompress(payload, room).ok()?;
    // libdeflate checks the trailer that follows the block, but does not say where that was.
    let trailer = [libdeflater::crc32(&room[..made]), made as u32].map(u32::to_le_bytes);
    let is_last = memchr::memmem::find(payload, trailer.as_flattened()) == Some(before.len());
    is_last.then(|| output.keep(made, 0).ok().map(drop))?
}

/// Whether `data` is a final block with its own codes (RFC 1951, 3.2.7), none of which has a
/// spare symbol or a spare codeword.
fn is_one_strict_block(data: &[u8]) -> Option<bool> {
    const FINAL_AND_DYNAMIC: usize = 0b101;
    const ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
    let mut bits = Bits { data, at: 0 };
    let (kind, literals, distances) = (bits.take(3)?, 257 + bits.take(5)?, 1 + bits.take(5)?);
    if kind != FINAL_AND_DYNAMIC || literals > 286 || distances > 30 {
        return Some(false);
    }
    let mut lengths = [0; 19];
    for &symbol in &ORDER[..4 + bits.take(4)?] {
        lengths[symbol] = bits.take(3)? as u8;
    }
    let table = length_code(&lengths)?;

    // With two codewords or more, libdeflate too insists that a code is complete.
    let (mut at, mut previous, mut used_distances) = (0, 0, 0);
    while at < literals + distances {
        let symbol = table[bits.peek()? & 0x7f];
        bits.at += usize::from(lengths[usize::from(symbol)]);
        let run;
        (previous, run) = match symbol {
            16 => (previous, 3 + bits.take(2)?),
            17 => (0, 3 + bits.take(3)?),
            18 => (0, 11 + bits.take(7)?),
            length => (length, 1),
        };
        let of_literals = run.min(literals.saturating_sub(at));
        used_distances += (run - of_literals) * usize::from(previous != 0);
        at += run;
    }
    Some(at == literals + distances && used_distances > 1)
}

/// The symbol for each 7 bits of input, if the code of these lengths is complete.
fn length_code(lengths: &[u8; 19]) -> Option<[u8; 128]> {
    let (mut table, mut filled) = ([0; 128], 0);
    for length in 1..=7 {
        for symbol in (0..19).filter(|&symbol| lengths[usize::from(symbol)] == length) {
            // Codewords count up from the top bit, and arrive low bit first.
            let first = u8::try_from(2 * filled).ok()?.reverse_bits();
            table[first.into()..].iter_mut().step_by(1 << length).for_each(|slot| *slot = symbol);
            filled += 128 >> length;
        }
    }
    (filled == 128).then_some(table)
}

struct Bits<'a> {
    data: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    /// At least the next 9 bits.
    fn peek(&self) -> Option<usize> {
        let two = self.data.get(self.at / 8..)?.first_chunk()?;
        Some(usize::from(u16::from_le_bytes(*two) >> (self.at % 8)))
    }

    fn take(&mut self, count: usize) -> Option<usize> {
        let bits = self.peek()? & ((1 << count) - 1);
        self.at += count;
        Some(bits)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::super::{Codec, Codecs, Limit};

    /// Verdicts are the same either way, so only this shows that the quick way is taken.
    #[test]
    fn ordinary_batches_are_inflated_on_opening() {
        let mut rng = fastrand::Rng::with_seed(0);
        for round in 0..300 {
            let lowest = rng.u8(..200);
            let alphabet = lowest..lowest + rng.u8(2..56);
            let mut word = |length| (0..length).map(|_| rng.u8(alphabet.clone())).collect();
            let words: Vec<Vec<u8>> = (0..40).map(&mut word).collect();
            let mut body: Vec<u8> =
                (0..300 + 5 * round).flat_map(|_| words[rng.usize(..40)].clone()).collect();
            // A long run, and a far match, take the highest symbols.
            body.extend([0; 1000]);
            body.extend_from_within(..300);
            let mut encoder = flate2::write::GzEncoder::new(vec![0; 61], Default::default());
            encoder.write_all(&body).unwrap();
            let (batch, mut codecs) = (encoder.finish().unwrap(), Codecs::new(Limit(1 << 20)));
            let output = codecs.open(Codec::Gzip, 2, &batch, 61).unwrap().output;
            assert!(output.bytes[..output.filled] == body, "round {round}");
        }
    }
}
