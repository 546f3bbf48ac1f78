//! Draws the numbers and the batches of a log. In each choice, entropy of 0 gives the plainest.

use arbitrary::Unstructured;

use super::{Reading, Settings};
use crate::cases::fault::{Fault, Place};
use crate::cases::model::{Batch, Producer};
use crate::kafka::catalogue::{Codec, ControlKind, Entry};

/// Sizes and counts at which a varint or an integer gets wider, a codec starts a new block, or
/// a reader is likely to refill its buffer.
pub const SIZES: &[usize] =
    &[64, 128, 256, 1024, 2048, 4096, 8192, 16_384, 32_768, 65_536, 131_072, 1_048_576];
/// What most logs stay within, in bytes.
pub const SMALL_BUDGET: usize = 400;
pub const A_RECENT_TIME: i64 = 1_700_000_000_000;

pub struct Draw<'a, 'b> {
    entropy: &'b mut Unstructured<'a>,
    pub(super) compress: bool,
    /// How many more bytes the log may take.
    pub(super) budget: usize,
    /// About how many bytes the records of the current batch take.
    pub(super) spent: usize,
}

impl<'a, 'b> Draw<'a, 'b> {
    pub fn new(entropy: &'b mut Unstructured<'a>, settings: &Settings) -> Self {
        let mut draw = Self { entropy, compress: settings.compress, budget: 0, spent: 0 };
        // A large log costs as much as a thousand small ones.
        let budget = match draw.below(256) {
            0..224 => SMALL_BUDGET,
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

    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn rarely<T>(&mut self, odds: usize, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(odds).then(|| draw(self))
    }

    pub fn small(&mut self) -> u32 {
        self.bits(1) as u32
    }

    /// Within two of a power of two under `2^bits`.
    pub(super) fn near_power(&mut self, bits: usize) -> i64 {
        ((1 << self.below(bits)) + self.pick(&[0, -1, 1, -2])).max(0)
    }

    pub fn offset(&mut self) -> i64 {
        match self.below(8) {
            0..3 => 0,
            3..5 => self.bits(2) as i64,
            // The log's offsets then cross the boundary.
            5 => (1 << self.pick(&[32, 31, 16, 53])) - self.near_power(10),
            6 => self.near_power(63),
            _ => self.pick(&[i64::from(i32::MAX), u32::MAX.into(), 1 << 53, i64::MAX]),
        }
    }

    pub(super) fn gap(&mut self) -> u32 {
        match self.below(16) {
            0..12 => 0,
            12..15 => 1 + self.below(4) as u32,
            _ => self.near_power(32) as u32,
        }
    }

    pub(super) fn timestamp_after(&mut self, previous: i64) -> i64 {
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
    pub(super) fn amount(&mut self, usual: &[usize], cost: usize) -> usize {
        let affordable = SIZES.partition_point(|size| size * cost <= self.budget);
        let odds = if self.budget > SMALL_BUDGET { 3 } else { 8 };
        let amount = if affordable > 0 && self.one_in(odds) {
            let size = SIZES[self.below(affordable).max(self.below(affordable))];
            // Further below, it is the record or the payload that ends at the boundary.
            let further = self.below(32);
            size + 1 - self.pick(&[1, 2, 0, further + 2])
        } else {
            self.pick(usual)
        };
        self.budget = self.budget.saturating_sub(amount * cost);
        self.spent += amount * cost;
        amount
    }

    /// A valid batch, which suits the fault that needs `place`.
    pub fn batch(&mut self, magic: i8, codec: Codec, entry: Entry, place: Option<Place>) -> Batch {
        let least = place.map_or(1, |place| place.min_records);
        self.spent = 0;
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
        let any_epoch = self.near_power(31) as i32;
        batch.leader_epoch = self.pick(&[0, -1, any_epoch, i32::MAX]);
        batch.delete_horizon = self.rarely(6, |draw| draw.timestamp_after(A_RECENT_TIME).max(0));
        batch.producer = self.rarely(3, |draw| Producer {
            id: draw.pick(&[0, 1000, 1 << 32, i64::MAX]),
            epoch: draw.pick(&[0, 1, i16::MAX, 256]),
            sequence: match draw.below(4) {
                0 => 0,
                1 => draw.near_power(31) as i32,
                // The batch's sequences then wrap, at its first records or far into it.
                2 => i32::MAX - draw.pick(&[0, 1]),
                _ => i32::MAX - draw.near_power(12) as i32,
            },
            transactional: draw.one_in(2),
        });
    }
}
