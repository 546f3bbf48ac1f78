//! Draws a codec's settings, over the range that the libraries behind Kafka's clients have.

use super::draw::{Draw, SMALL_BUDGET};
use crate::cases::model::{GzipHeader, Packing};
use crate::kafka::catalogue::Codec::{self, Gzip, Lz4, Snappy, Zstd};

impl Draw<'_, '_> {
    pub fn packing(&mut self, codec: Codec) -> Packing {
        let mut packing = Packing { codec, ..Packing::default() };
        if codec == Codec::None {
            return packing;
        }
        let flags = self.bits(2);
        let has = |codecs: &[Codec], bits: u64| codecs.contains(&codec) && flags & bits == bits;
        packing.stored = !self.compress || flags & 1 != 0;
        // A quarter keep to Kafka's own framing.
        if flags & 0x0102 == 0 {
            return packing;
        }
        packing.states_size = has(&[Lz4, Zstd], 0x04);
        packing.checksum = has(&[Gzip, Lz4, Zstd], 0x08);
        packing.block_checksums = has(&[Lz4], 0x10);
        packing.foreign = has(&[Snappy], 0x20) || has(&[Gzip, Lz4, Zstd], 0x0220);
        packing.block = has(Codec::ALL, 0x40).then(|| self.stretch(&[32, 7, 100, 1024]));
        packing.split = has(&[Gzip, Zstd], 0x0480).then(|| self.stretch(&[20, 0, 1, 7, 64]));
        packing.splits_again = packing.split.is_some() && self.one_in(2);
        packing.flushed = has(&[Gzip, Zstd], 0x0800);
        packing.level = (has(&[Gzip, Lz4, Zstd], 0x1000) && !packing.stored).then(|| match codec {
            Gzip => 1 + self.below(9) as i8,
            Lz4 => 1 + self.below(17) as i8,
            _ => self.below(30) as i8 - 7,
        });
        packing.window = has(&[Lz4, Zstd], 0x2000).then(|| match codec {
            Lz4 => self.pick(&[18, 20, 22, 16]),
            _ => 10 + self.below(18) as u8,
        });
        if has(&[Gzip], 0x2000) {
            let [extra, name, comment] = [(); 3].map(|()| self.rarely(2, Self::field_length));
            packing.gzip_header = GzipHeader { extra, name, comment, stamped: self.one_in(2) };
        }
        packing
    }

    /// The bytes of a block or a stream: one of `short`, or in a large batch mostly a part of it.
    fn stretch(&mut self, short: &[u32]) -> u32 {
        let spent = self.spent;
        if spent <= SMALL_BUDGET || self.one_in(4) {
            // Each block or stream takes time, and bytes of its own.
            return self.pick(short).max((spent >> 12) as u32);
        }
        let most = spent >> self.below(4);
        let beside_power = (1 << most.ilog2()) + self.pick(&[0, -1, 1]);
        let any = 1 + self.below(most) as i64;
        self.pick(&[beside_power, any]) as u32
    }

    fn field_length(&mut self) -> u16 {
        let long = self.near_power(10) as usize + 256;
        self.amount(&[4, 0, 1, 20, 255, long], 1).min(u16::MAX.into()) as u16
    }
}
