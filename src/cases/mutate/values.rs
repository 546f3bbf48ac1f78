//! Random choices, and new values for numbers and runs of bytes.

use super::ByteMutator;
use crate::cases::encode::draft::{Blob, Number};
use crate::cases::generate::SIZES;

pub struct Dice {
    rng: fastrand::Rng,
    bytes: ByteMutator,
    /// The most bytes to grow a key or value to.
    max_bytes: usize,
}

impl Dice {
    pub fn new(seed: u32, bytes: ByteMutator, max_bytes: usize) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed.into()), bytes, max_bytes }
    }

    pub fn seed(&mut self) -> u64 {
        self.rng.u64(..)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u64::from(self.rng.u32(..)) * bound as u64) >> 32) as usize
    }

    pub fn one_in(&mut self, odds: u8) -> bool {
        self.below(odds.into()) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// The boundaries that so many things of `size` bytes can reach, and at least the first.
    fn boundaries(&self, size: usize) -> &'static [usize] {
        &SIZES[..SIZES.partition_point(|count| count * size <= self.max_bytes).max(1)]
    }

    fn beside(&mut self, boundary: usize) -> usize {
        boundary + self.below(3) - 1
    }

    /// Repeats the last item. Each is slow to run, so past 256 a list twice as long is half as likely.
    pub fn stretch_list<T: Clone>(&mut self, list: &mut Vec<T>) {
        const ITEM_SIZE: usize = 8;
        let far = 256 * 256 / (1 + self.below(256));
        let reach = self.pick(&[64, 128, 256, far]);
        let boundaries = self.boundaries(ITEM_SIZE);
        let boundary = boundaries[boundaries.partition_point(|&count| count <= reach) - 1];
        if let Some(item) = list.last().cloned() {
            list.resize(self.beside(boundary), item);
        }
    }

    /// Bytes are quick to run, and the highest boundary is past all the others, so that is likeliest.
    pub fn stretch_blobs<'a, 'b: 'a>(&mut self, blobs: impl Iterator<Item = &'a mut Blob<'b>>) {
        let boundaries = self.boundaries(1);
        let index = self.below(2 * boundaries.len()).min(boundaries.len() - 1);
        for blob in blobs {
            if self.one_in(2) {
                *blob = Blob::owned(vec![self.pick(b"a\0"); self.beside(boundaries[index])]);
            }
        }
    }

    /// `old`, or as often an end of the range of a signed field of `bits` bits.
    pub fn maybe_extreme(&mut self, old: i64, bits: usize) -> i64 {
        let most = i64::MAX >> (64 - bits);
        self.pick(&[old, old, old, most, most - 1, !most])
    }

    /// Another value for a signed field of `bits` bits.
    pub fn number(&mut self, old: i64, bits: usize) -> i64 {
        let (most, near) = (i64::MAX >> (64 - bits), self.pick(&[1, -1, 1, -1, 2, -2]));
        let new = match self.below(8) {
            0 | 1 => old.wrapping_add(near),
            2 => self.pick(&[0, -1, 1, -2, 2, 13, 14]),
            3 => self.pick(&[most, !most, most - 1, most - 7, most - 11, old.wrapping_neg()]),
            4 => (1_i64 << self.below(bits)).wrapping_sub(self.below(2) as i64),
            5 => old ^ 1 << self.below(bits),
            6 => self.below(64) as i64,
            // libFuzzer knows which values the target compared this one with.
            _ => {
                let mut bytes = old.to_be_bytes();
                (self.bytes)(&mut bytes[8 - bits / 8..], bits / 8, bits / 8);
                i64::from_be_bytes(bytes)
            }
        };
        new << (64 - bits) >> (64 - bits)
    }

    pub fn edit_i64(&mut self, field: &mut i64) {
        *field = self.number(*field, 64);
    }

    pub fn edit_i32(&mut self, field: &mut i32) {
        *field = self.number((*field).into(), 32) as i32;
    }

    /// Changes the value of a varint that is truly `true_value`, or now and then its width.
    pub fn edit_number(&mut self, number: &mut Number, true_value: usize, bits: usize) {
        if self.one_in(6) {
            let most = bits.div_ceil(7) as u8;
            number.width = self.pick(&[2, most, most + 1]);
        } else {
            number.value = Some(self.number(number.value.unwrap_or(true_value as i64), bits));
        }
    }

    pub fn edit_bytes(&mut self, bytes: &mut Vec<u8>) {
        // The spare bytes vary, so that a stand-in for libFuzzer has something to go by.
        let size = bytes.len();
        bytes.extend(self.seed().to_le_bytes());
        let max_size = bytes.len();
        let size = (self.bytes)(bytes, size, max_size);
        bytes.truncate(size);
    }

    /// Codecs keep their checks at the two ends of a stream.
    pub fn edit_payload(&mut self, payload: &mut Vec<u8>) {
        let length = payload.len();
        let near_end = length.saturating_sub(self.below(12));
        match self.below(8) {
            0 => payload.truncate(near_end),
            1 => payload.truncate(self.below(length)),
            2 if length < 512 => {
                payload.extend_from_within(..self.pick(&[length, length.min(20), near_end]))
            }
            3 | 4 if length > 0 => {
                let near_start = self.below(length.min(24));
                payload[self.pick(&[near_start, near_end.min(length - 1)])] ^= 1 << self.below(8);
            }
            _ => self.edit_bytes(payload),
        }
    }

    pub fn edit_blob(&mut self, blob: &mut Blob<'_>) {
        match self.below(8) {
            0 => *blob = Blob::default(),
            1 => *blob = Blob::owned([]),
            2 | 3 => {
                let true_length = blob.content().len();
                self.edit_number(&mut blob.length, true_length, 32);
            }
            4 if self.one_in(2) => {
                *blob = Blob::owned(vec![self.pick(b"a\0\xff"); self.beside(SIZES[0])])
            }
            _ => {
                blob.length = Number::default();
                self.edit_bytes(blob.bytes.get_or_insert_default().to_mut());
            }
        }
    }

    /// Repeats, drops or swaps items.
    pub fn edit_list<T: Clone>(&mut self, list: &mut Vec<T>) {
        let (one, other) = (self.below(list.len()), self.below(list.len()));
        match self.below(16) {
            _ if list.is_empty() => {}
            0..3 => list.truncate(one),
            3..8 => drop(list.remove(one)),
            8..10 => list.swap(one, other),
            _ => list.insert(other, list[one].clone()),
        }
    }
}
