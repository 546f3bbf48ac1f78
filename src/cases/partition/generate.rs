//! Draws partitions from entropy. Entropy that has run out gives one batch of one record.

use arbitrary::{Arbitrary, Unstructured};

use super::model::{Partition, Step, Writer, WriterKind};
use crate::cases::generate::{self, Draw};
use crate::cases::model::{Batch, Record};
use crate::kafka::catalogue::{Codec, Entry};

const A_RECENT_TIME: i64 = 1_700_000_000_000;
/// Keeps the end of a partition well below `i64::MAX`, whatever its gaps.
const MAX_FIRST_OFFSET: i64 = 1 << 62;

/// What generated partitions may hold.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The formats. Legacy batches come first, as on a topic that was upgraded.
    pub magics: Vec<i8>,
    /// The codecs of the records. Markers and empty batches are never compressed.
    pub codecs: Vec<Codec>,
    /// About the most steps.
    pub max_steps: usize,
    /// About the most bytes in a value.
    pub max_value: usize,
    /// Whether producers may use transactions.
    pub transactions: bool,
    /// Whether batches may arrive with gaps, as on a replica that copied a compacted log.
    /// Otherwise only the cleaner makes gaps.
    pub gaps: bool,
    /// Whether blocks may be really compressed, and not only framed.
    pub compress: bool,
}

impl Default for Settings {
    /// Small partitions with everything in them.
    fn default() -> Self {
        Self {
            magics: vec![0, 1, 2],
            codecs: Codec::ALL.to_vec(),
            max_steps: 16,
            max_value: 12,
            transactions: true,
            gaps: true,
            compress: true,
        }
    }
}

impl Partition {
    /// A partition within the settings. It is empty if they allow no format.
    pub fn draw(entropy: &mut Unstructured<'_>, settings: &Settings) -> Self {
        let limits = generate::Settings {
            max_bytes: 400,
            compress: settings.compress,
            ..Default::default()
        };
        Drawing::new(Draw::new(entropy, &limits), settings).partition()
    }

    /// The same partition for the same seed and settings.
    pub fn from_seed(seed: u64, settings: &Settings) -> Self {
        Self::draw(&mut Unstructured::new(&settings.entropy(seed)), settings)
    }
}

impl Settings {
    /// Enough entropy for any partition within these settings.
    pub fn entropy(&self, seed: u64) -> Vec<u8> {
        let mut entropy = vec![0; 256 + 64 * self.max_steps];
        fastrand::Rng::with_seed(seed).fill(&mut entropy);
        entropy
    }

    fn formats(&self, legacy: bool) -> Vec<(i8, Codec)> {
        let magics = self.magics.iter().filter(|&&magic| (magic < 2) == legacy);
        let all = magics.flat_map(|&magic| self.codecs.iter().map(move |&codec| (magic, codec)));
        all.filter(|&(magic, codec)| Batch::exists(magic, codec)).collect()
    }
}

/// A small partition of any format.
impl Arbitrary<'_> for Partition {
    fn arbitrary(entropy: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(Self::draw(entropy, &Settings::default()))
    }
}

struct Drawing<'a, 'b, 's> {
    draw: Draw<'a, 'b>,
    settings: &'s Settings,
    partition: Partition,
    /// Whether the topic is compacted, and whether batches arrive with gaps.
    compacted: bool,
    gaps: bool,
    /// The writers with an open transaction.
    open: Vec<usize>,
    now: i64,
    written: usize,
}

impl<'a, 'b, 's> Drawing<'a, 'b, 's> {
    fn new(mut draw: Draw<'a, 'b>, settings: &'s Settings) -> Self {
        let (compacted, gaps) = (draw.below(4) == 3, settings.gaps && draw.below(3) == 2);
        let (partition, open) = (Partition::default(), Vec::new());
        Self { draw, settings, partition, compacted, gaps, open, now: A_RECENT_TIME, written: 0 }
    }

    fn partition(mut self) -> Partition {
        self.partition.first_offset = self.draw.offset().min(MAX_FIRST_OFFSET);
        self.partition.index_interval = self.draw.pick(&[4096, 4096, 1024, 300, 300, 100, 100, 0]);
        let most = self.settings.max_steps.max(1);
        let count = 1 + self.draw.below(most).max(self.draw.below(most));
        let (legacy, current) = (self.settings.formats(true), self.settings.formats(false));
        let legacy_steps = match (&legacy[..], &current[..]) {
            ([], []) => return self.partition,
            ([], _) => 0,
            (_, []) => count,
            _ => self.draw.rarely(6, |draw| 1 + draw.below(count)).unwrap_or(0),
        };
        if legacy_steps < count {
            self.writers();
        }
        let usual = self.draw.small() as usize;
        for index in 0..count {
            let formats = if index < legacy_steps { &legacy } else { &current };
            let pick = self.draw.rarely(3, Draw::small).map_or(usual, |other| other as usize);
            self.step(formats[pick % formats.len()]);
        }
        self.finish();
        self.partition
    }

    fn writers(&mut self) {
        use WriterKind::{Idempotent, Transactional, TransactionalV2};
        let kinds = [Idempotent, Transactional, Transactional, TransactionalV2, TransactionalV2];
        let kinds = if self.settings.transactions { &kinds[..] } else { &kinds[..1] };
        let first_id = self.draw.pick(&[0, 1000, 1000, (1 << 32) - 1, i64::MAX - 4]);
        for place in 0..self.draw.pick(&[0, 1, 1, 2, 2, 3, 3, 4]) {
            let writer = Writer {
                id: first_id + place,
                epoch: self.draw.pick(&[0, 0, 1, 300]),
                sequence: self.draw.pick(&[0, 0, 42, i32::MAX - 2]),
                kind: self.draw.pick(kinds),
            };
            self.partition.writers.push(writer);
        }
    }

    fn step(&mut self, format: (i8, Codec)) {
        let writers = if format.0 == 2 { self.partition.writers.len() } else { 0 };
        let writer = (writers > 0).then(|| self.draw.below(writers));
        let step = match (self.draw.below(32), writer) {
            (14..21, _) if !self.open.is_empty() => {
                let writer = self.draw.pick(&self.open);
                self.marker(writer)
            }
            (21, Some(writer)) => self.marker(writer),
            (22, Some(writer)) => Step::NewEpoch(writer),
            (23..27, _) => Step::Roll,
            (27, _) if format.0 == 2 => Step::NewLeader,
            (28, _) => self.draw.pick(&[None, Some(1), Some(7)]).map_or(Step::Restart, |most| {
                Step::DeleteRecords(1 + self.draw.small() % (2 * most))
            }),
            (29.., _) if self.compacted => Step::Compact { merge: self.draw.below(2) == 1 },
            (choice, _) => Step::Write(writer.filter(|_| choice % 5 != 4), self.batch(format)),
        };
        if let Some(writer) = step.writer() {
            self.open.retain(|&open| open != writer);
            let writes = matches!(step, Step::Write(..));
            if writes && self.partition.writers[writer].is_transactional() {
                self.open.push(writer);
            }
        }
        self.partition.steps.push(step);
    }

    fn marker(&mut self, writer: usize) -> Step {
        if self.draw.below(5) < 3 { Step::Commit(writer) } else { Step::Abort(writer) }
    }

    /// Ends most open transactions, and gives the cleaner something to clean.
    fn finish(&mut self) {
        for writer in std::mem::take(&mut self.open) {
            if self.draw.below(5) < 4 {
                let marker = self.marker(writer);
                self.partition.steps.push(marker);
            }
        }
        if self.compacted {
            if self.draw.below(2) == 1 {
                self.partition.steps.push(Step::Roll);
            }
            for _ in 0..self.draw.pick(&[1, 1, 2, 3]) {
                self.partition.steps.push(Step::Compact { merge: self.draw.below(4) == 3 });
            }
        }
    }

    fn batch(&mut self, (magic, codec): (i8, Codec)) -> Batch {
        if self.gaps && self.draw.below(2) == 1 {
            // Anything that a log can hold: odd timestamps, headers, gaps, and no records at all.
            return self.draw.batch(magic, codec, Entry::Markers, None);
        }
        let count = self.draw.pick(&[1, 1, 2, 2, 3, 3, 5, 10]);
        let records: Vec<_> = (0..count).map(|_| self.record()).collect();
        let mut batch = Batch::new(magic, codec, records);
        batch.packing = self.draw.packing(codec);
        if magic > 0 && self.draw.below(12) == 11 {
            batch.append_time = Some(self.now);
        }
        batch
    }

    fn record(&mut self) -> Record {
        self.written += 1;
        let choices = self.draw.bits(2) as usize;
        self.now += [1, 0, 7, 250][choices & 3];
        let late = if choices >> 2 & 15 == 15 { 1000 } else { 0 };
        let key = if self.compacted { choices >> 6 & 15 } else { self.written };
        let mut value = format!("v{}", self.written).into_bytes();
        let size = self.settings.max_value * [0, 1, 3, 8][choices >> 10 & 3] / 8;
        let mut letters = fastrand::Rng::with_seed(choices as u64);
        value.resize_with(size.max(value.len()), || letters.u8(b'a'..=b'p'));
        Record {
            timestamp: self.now - late,
            key: Some(format!("k{key}").into_bytes()),
            value: (choices >> 12 != 15).then_some(value),
            ..Record::default()
        }
    }
}
