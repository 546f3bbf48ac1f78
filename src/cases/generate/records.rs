//! Draws records. In a long list, a few items are drawn in full and lie anywhere among plain ones.

use super::draw::{A_RECENT_TIME, Draw};
use crate::cases::encode::pack::{XERIAL_HEADER, ZSTD_MAGIC};
use crate::cases::model::Record;

/// About what a record or header takes besides its contents.
const OVERHEAD: usize = 8;
/// The most items of a list that are drawn in full.
const DRAWN: usize = 6;
/// Contents that a reader could take for framing.
const LOOKALIKES: &[&[u8]] =
    &[XERIAL_HEADER, ZSTD_MAGIC, b"\x1f\x8b\x08\0", b"\x04\x22\x4d\x18", &[0, 0, 0, 1], b"null"];
const HEADER_KEYS: &[&str] =
    &["h", "trace-id", "H", "10", "2", "cl\u{e9}", "\u{1f511}", "a\0b", "__proto__"];

type Header = (String, Option<Vec<u8>>);

impl Draw<'_, '_> {
    pub(super) fn records(&mut self, magic: i8, least: usize) -> Vec<Record> {
        let cost = if magic == 2 { OVERHEAD } else { 4 * OVERHEAD };
        let count = self.amount(&[1, 1, 2, 2, 3, 3, 4, 6], cost).max(least);
        let mut timestamp = self.pick(&[0, A_RECENT_TIME, A_RECENT_TIME, 1000]);
        let style = if count > DRAWN { self.small() } else { 0 };
        let mut places = self.places(count).peekable();
        let record = |index: usize| match places.next_if_eq(&index) {
            Some(_) => {
                timestamp = self.timestamp_after(timestamp);
                self.record(magic, timestamp)
            }
            None => {
                timestamp = (timestamp + i64::from(style & 1)).min(i64::MAX - 1);
                plain_record(magic, style, index, timestamp)
            }
        };
        (0..count).map(record).collect()
    }

    /// Where the items that are drawn in full lie in a list of `count`, in rising order.
    fn places(&mut self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let mut places: [usize; DRAWN] = std::array::from_fn(|nth| nth);
        if count > DRAWN {
            places = places.map(|nth| match self.below(4) {
                0 => nth,
                1 => self.below(count),
                _ => count - DRAWN + nth,
            });
            places.sort_unstable();
        }
        (0..DRAWN)
            .filter(move |&nth| nth == 0 || places[nth - 1] < places[nth])
            .map(move |nth| places[nth])
    }

    fn record(&mut self, magic: i8, timestamp: i64) -> Record {
        Record {
            gap: self.gap(),
            timestamp,
            key: self.nullable_bytes(),
            value: self.nullable_bytes(),
            headers: if magic == 2 && self.one_in(3) { self.headers() } else { Vec::new() },
            marked: false,
        }
    }

    fn headers(&mut self) -> Vec<Header> {
        let count = self.amount(&[1, 2, 2, 3, 5], OVERHEAD);
        let mut places = self.places(count).peekable();
        let header = |index: usize| match places.next_if_eq(&index) {
            Some(_) => (self.header_key(), self.nullable_bytes()),
            None => (format!("h{index}"), Some(vec![index as u8])),
        };
        (0..count).map(header).collect()
    }

    fn header_key(&mut self) -> String {
        if !self.one_in(8) {
            return self.pick(HEADER_KEYS).into();
        }
        let (size, letter) = (self.amount(&[3], 1), self.pick(&["k", "k", "\u{e9}", "\u{20ac}"]));
        "k".repeat(size % letter.len()) + &letter.repeat(size / letter.len())
    }

    fn nullable_bytes(&mut self) -> Option<Vec<u8>> {
        (self.below(4) != 0).then(|| self.bytes())
    }

    /// Each kind makes a codec write another kind of block.
    fn bytes(&mut self) -> Vec<u8> {
        let size = self.amount(&[1, 0, 2, 3, 4, 6, 9, 20], 1);
        let mut bytes = match self.below(16) {
            0..4 => b"abcdefghijklmnopqrstuvwxyz".to_vec(),
            4..8 => vec![self.pick(&[0, 0xff, 0x80, b' '])],
            8 if size < 32 => return self.pick(LOOKALIKES).into(),
            // Noise that repeats from as far back as a codec's window reaches.
            8..10 => {
                let period = (size >> self.below(4)).saturating_sub(self.pick(&[300, 2, 0]));
                self.noise(period.max(1))
            }
            // Few letters, which entropy coding shrinks and matching does not.
            10 => self.noise(size).into_iter().map(|byte| b'a' + (byte & byte >> 4)).collect(),
            _ => self.noise(size),
        };
        while bytes.len() < size {
            bytes.extend_from_within(..bytes.len().min(size - bytes.len()));
        }
        bytes.truncate(size);
        bytes
    }

    fn noise(&mut self, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        fastrand::Rng::with_seed(self.bits(1)).fill(&mut bytes);
        bytes
    }
}

/// The bits of `style` say what all the plain records of a batch have.
fn plain_record(magic: i8, style: u32, index: usize, timestamp: i64) -> Record {
    let has = |bits: u32| style & bits == bits;
    let header = (magic == 2 && has(0xc0)).then(|| ("h".into(), None));
    Record {
        gap: has(0x06).into(),
        timestamp,
        key: has(0x08).then(|| vec![b'k']),
        value: (!has(0x30)).then(|| vec![index as u8]),
        headers: header.into_iter().collect(),
        marked: false,
    }
}
