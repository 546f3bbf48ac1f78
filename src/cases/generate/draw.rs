//! Draws the parts of a log. In each choice, entropy of 0 gives the plainest.

use arbitrary::Unstructured;

use super::{Reading, Settings};
use crate::cases::fault::{Fault, Place};
use crate::cases::model::{Batch, Packing, Producer, Record};
use crate::kafka::catalogue::{Codec, ControlKind, Entry};

/// Sizes and counts at which a varint or an integer gets wider, a codec starts a new block, or
/// a reader is likely to refill its buffer.
pub const SIZES: &[usize] =
    &[64, 128, 256, 1024, 2048, 4096, 8192, 16_384, 32_768, 65_536, 131_072, 1_048_576];
/// About what a record or header takes besides its contents.
const OVERHEAD: usize = 8;
const A_RECENT_TIME: i64 = 1_700_000_000_000;

pub struct Draw<'a, 'b> {
    entropy: &'b mut Unstructured<'a>,
    compress: bool,
    /// How many more bytes the log may take.
    budget: usize,
}

impl<'a, 'b> Draw<'a, 'b> {
    pub fn new(entropy: &'b mut Unstructured<'a>, settings: &Settings) -> Self {
        let mut draw = Self { entropy, compress: settings.compress, budget: 0 };
        // A large log costs as much as a thousand small ones.
        let budget = match draw.below(256) {
            0..224 => 400,
            224..248 => 5000,
            248..255 => 80_000,
            _ => usize::MAX,
        };
        draw.budget = settings.max_bytes.min(budget);
        draw
    }

    pub fn bits(&mut self, bytes: usize) -> u64 {
        let taken = self.entropy.bytes(bytes.min(self.entropy.len())).unwrap_or_default();
        taken.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.bits(if bound <= 32 || bound == 256 { 1 } else { 3 }) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn rarely<T>(&mut self, odds: usize, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(odds).then(|| draw(self))
    }

    pub fn small(&mut self) -> u32 {
        self.bits(1) as u32
    }

    /// Within two of a power of two under `2^bits`.
    fn near_power(&mut self, bits: usize) -> i64 {
        ((1 << self.below(bits)) + self.pick(&[0, -1, 1, -2])).max(0)
    }

    pub fn offset(&mut self) -> i64 {
        match self.below(8) {
            0..3 => 0,
            3..6 => self.bits(2) as i64,
            6 => self.near_power(63),
            _ => self.pick(&[i64::from(i32::MAX), u32::MAX.into(), 1 << 53, i64::MAX]),
        }
    }

    fn gap(&mut self) -> u32 {
        match self.below(16) {
            0..12 => 0,
            12..15 => 1 + self.below(4) as u32,
            _ => self.near_power(32) as u32,
        }
    }

    fn timestamp_after(&mut self, previous: i64) -> i64 {
        let timestamp = match self.below(16) {
            0..4 => previous,
            4..11 => previous.saturating_add(self.small().into()),
            11 => previous - i64::from(self.small()),
            12 => previous.saturating_add(self.near_power(63)),
            13 => previous - self.near_power(42),
            14 => A_RECENT_TIME,
            _ => self.pick(&[-1, 0, 1 << 31, 1 << 53, i64::MAX]),
        };
        timestamp.clamp(-1, i64::MAX - 1)
    }

    /// A number of things of `cost` bytes each: mostly one of `usual`, else beside a boundary.
    fn amount(&mut self, usual: &[usize], cost: usize) -> usize {
        let affordable = SIZES.partition_point(|size| size * cost <= self.budget);
        let odds = if self.budget > 400 { 3 } else { 8 };
        let amount = if affordable > 0 && self.one_in(odds) {
            let size = SIZES[self.below(affordable).max(self.below(affordable))];
            // Further below, it is the record or the payload that ends at the boundary.
            let further = self.below(32);
            size + 1 - self.pick(&[1, 2, 0, further + 2])
        } else {
            self.pick(usual)
        };
        self.budget = self.budget.saturating_sub(amount * cost);
        amount
    }

    fn bytes(&mut self) -> Vec<u8> {
        let mut bytes = vec![0; self.amount(&[1, 0, 2, 3, 4, 6, 9, 20], 1)];
        match self.below(4) {
            0 => bytes
                .iter_mut()
                .zip((b'a'..=b'z').cycle())
                .for_each(|(byte, letter)| *byte = letter),
            1 => bytes.fill(self.pick(&[0, 0xff, 0x80, b' '])),
            _ => fastrand::Rng::with_seed(self.bits(1)).fill(&mut bytes),
        }
        bytes
    }

    fn nullable_bytes(&mut self) -> Option<Vec<u8>> {
        (self.below(4) != 0).then(|| self.bytes())
    }

    fn header_key(&mut self) -> String {
        match self.below(8) {
            7 => "k".repeat(self.amount(&[3], 1)),
            _ => self
                .pick(&[
                    "h",
                    "trace-id",
                    "H",
                    "10",
                    "2",
                    "cl\u{e9}",
                    "\u{1f511}",
                    "a\0b",
                    "__proto__",
                ])
                .into(),
        }
    }

    fn headers(&mut self) -> Vec<(String, Option<Vec<u8>>)> {
        let count = self.amount(&[1, 2, 2, 3, 5], OVERHEAD);
        let mut headers: Vec<_> =
            (0..count.min(5)).map(|_| (self.header_key(), self.nullable_bytes())).collect();
        headers.extend(
            (headers.len()..count).map(|index| (format!("h{index}"), Some(vec![index as u8]))),
        );
        headers
    }

    fn records(&mut self, magic: i8, least: usize) -> Vec<Record> {
        let cost = if magic == 2 { OVERHEAD } else { 4 * OVERHEAD };
        let count = self.amount(&[1, 1, 2, 2, 3, 3, 4, 6], cost).max(least);
        let mut timestamp = self.pick(&[0, A_RECENT_TIME, A_RECENT_TIME, 1000]);
        let mut records = Vec::with_capacity(count);
        for _ in 0..count.min(6) {
            timestamp = self.timestamp_after(timestamp);
            records.push(Record {
                gap: self.gap(),
                timestamp,
                key: self.nullable_bytes(),
                value: self.nullable_bytes(),
                headers: if magic == 2 && self.one_in(3) { self.headers() } else { Vec::new() },
                marked: false,
            });
        }
        let filler =
            |index| Record { timestamp, value: Some(vec![index as u8]), ..Record::default() };
        records.extend((records.len()..count).map(filler));
        records
    }

    pub fn packing(&mut self, codec: Codec) -> Packing {
        let mut packing = Packing { codec, ..Packing::default() };
        if codec == Codec::None {
            return packing;
        }
        let flags = self.bits(1);
        packing.stored = !self.compress || flags & 1 != 0;
        if flags & 2 != 0 {
            let has = |codecs: &[Codec], bit: u64| codecs.contains(&codec) && flags & bit != 0;
            packing.states_size = has(&[Codec::Lz4, Codec::Zstd], 4);
            packing.checksum = has(&[Codec::Gzip, Codec::Lz4, Codec::Zstd], 8);
            packing.block_checksums = has(&[Codec::Lz4], 16);
            packing.foreign = has(&[Codec::Gzip, Codec::Snappy, Codec::Lz4], 32);
            packing.block = has(Codec::ALL, 64).then(|| self.pick(&[32, 7, 100, 1024]));
            let splits = has(&[Codec::Gzip, Codec::Zstd], 128) && self.one_in(2);
            packing.split = splits.then(|| self.small() / 4);
        }
        packing
    }

    /// A valid batch, which suits the fault that needs `place`.
    pub fn batch(&mut self, magic: i8, codec: Codec, entry: Entry, place: Option<Place>) -> Batch {
        let least = place.map_or(1, |place| place.min_records);
        let mut batch = Batch::new(magic, codec, self.records(magic, least));
        batch.packing = self.packing(codec);
        batch.gap = self.gap();
        if magic > 0 {
            batch.append_time = self.rarely(5, |draw| draw.timestamp_after(A_RECENT_TIME));
        }
        batch.unassigned = magic == 1 && codec != Codec::None && self.one_in(6);
        if magic == 2 {
            self.v2_fields(&mut batch);
        }
        let marker = [ControlKind::Commit, ControlKind::Abort];
        match place {
            Some(Place { marker: true, .. }) => batch.make_marker(self.pick(&marker)),
            None if magic == 2 && codec == Codec::None => match self.below(8) {
                4 => batch.make_marker(self.pick(&marker)),
                5 if entry != Entry::Markers => {
                    batch.control = Some(ControlKind::from_id(2 + self.below(5) as i16));
                    batch.producer = None;
                }
                6 => {
                    if self.one_in(4) {
                        batch.make_marker(ControlKind::Commit);
                    }
                    batch.records.clear();
                }
                _ => {}
            },
            _ => {}
        }
        batch
    }

    pub fn faulted_batch(&mut self, fault: Fault, (entry, magic, codec): Reading) -> Batch {
        let mut batch = self.batch(magic, codec, entry, Some(fault.kind.place));
        let marked = self.below(batch.records.len());
        batch.records[marked].marked = true;
        batch.fault = Some(fault);
        batch
    }

    fn v2_fields(&mut self, batch: &mut Batch) {
        batch.tail_gap = self.gap();
        batch.leader_epoch = self.pick(&[0, -1, 7, i32::MAX]);
        batch.delete_horizon = self.rarely(6, |draw| draw.timestamp_after(A_RECENT_TIME).max(0));
        batch.producer = self.rarely(3, |draw| Producer {
            id: draw.pick(&[0, 1000, 1 << 32, i64::MAX]),
            epoch: draw.pick(&[0, 1, i16::MAX]),
            sequence: draw.pick(&[0, 42, i32::MAX - 1, i32::MAX]),
            transactional: draw.one_in(2),
        });
    }
}
