//! Arithmetic on the remainders of Kafka's two CRCs, which no CRC library offers cheaply.
//!
//! A remainder is bit-reversed, as both CRCs are: its highest bit is the constant term.

use std::sync::LazyLock;

const ONE: u32 = 1 << 31;

pub(super) struct Polynomial {
    /// What the low byte of a remainder turns into when a zero byte is appended.
    forward: [u32; 256],
    /// The same for the high byte, when a zero byte is taken off.
    backward: [u32; 256],
    /// `powers[k][d]` multiplies a remainder as appending `d << 8 * k` zero bytes does.
    powers: [[u32; 256]; 8],
}

impl Polynomial {
    /// CRC-32C for a v2 batch, and CRC-32 for a legacy message.
    pub fn of(is_v2: bool) -> &'static Self {
        static V2: LazyLock<Polynomial> = LazyLock::new(|| Polynomial::new(0x82f6_3b78));
        static LEGACY: LazyLock<Polynomial> = LazyLock::new(|| Polynomial::new(0xedb8_8320));
        if is_v2 { &V2 } else { &LEGACY }
    }

    fn new(terms: u32) -> Self {
        let append_bit = |crc: u32, _| (crc >> 1) ^ (terms * (crc & 1));
        let remove_bit = |crc: u32, _| (crc ^ (terms * (crc >> 31))) << 1 | crc >> 31;
        let mut this = Self {
            forward: std::array::from_fn(|byte| (0..8).fold(byte as u32, append_bit)),
            backward: std::array::from_fn(|byte| (0..8).fold((byte as u32) << 24, remove_bit)),
            powers: [[ONE; 256]; 8],
        };
        let mut step = this.append_zero(ONE);
        for place in 0..this.powers.len() {
            for digit in 1..256 {
                this.powers[place][digit] = this.product(this.powers[place][digit - 1], step);
            }
            step = this.product(this.powers[place][255], step);
        }
        this
    }

    /// The remainder after `count` more zero bytes.
    pub fn append_zeros(&self, crc: u32, count: u64) -> u32 {
        let digits = count.to_le_bytes().into_iter().zip(&self.powers);
        let factors = digits.filter(|digit| digit.0 != 0).map(|(digit, row)| row[digit as usize]);
        factors.fold(crc, |crc, factor| self.product(crc, factor))
    }

    /// The remainder one zero byte earlier.
    pub fn remove_zero(&self, crc: u32) -> u32 {
        (crc << 8) ^ self.backward[(crc >> 24) as usize]
    }

    fn append_zero(&self, crc: u32) -> u32 {
        (crc >> 8) ^ self.forward[crc as u8 as usize]
    }

    fn product(&self, one: u32, other: u32) -> u32 {
        // With three of every four bits masked out, no carry of a plain product reaches a kept bit.
        const EVERY_FOURTH: u64 = 0x1111_1111_1111_1111;
        let part = |value: u32, phase: usize| u64::from(value) & EVERY_FOURTH << (phase % 4);
        let wide = (0..4).fold(0, |wide, phase| {
            let terms = (0..4).map(|own| part(one, own) * part(other, 4 + phase - own));
            wide | terms.fold(0, |sum, term| sum ^ term) & EVERY_FOURTH << phase
        }) << 1;
        (wide >> 32) as u32 ^ (0..4).fold(wide as u32, |high, _| self.append_zero(high))
    }
}
