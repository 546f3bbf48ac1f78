//! Draws scenarios from entropy: partitions with a history, and logs of odd or damaged batches.

use arbitrary::Unstructured;

use super::model::{Reading, Scenario};
use crate::cases::fault::FaultKind;
use crate::cases::generate::{self, Draw};
use crate::cases::model::Batch;
use crate::cases::partition::{self, Partition};
use crate::kafka::catalogue::{Codec, ControlKind, Entry};
use crate::kafka::consume::stored::Isolation;

/// Sizes at which a cut falls between two fields of a batch's header.
const FIELD_ENDS: &[u32] = &[8, 12, 16, 17, 21, 26, 57, 60, 61];

/// A source of scenarios within some formats.
#[derive(Clone)]
pub struct Generator {
    logs: generate::Generator,
    partitions: partition::Settings,
    end_format: (i8, Codec),
    /// Whether scenarios may be read under `read_committed`.
    pub read_committed: bool,
}

impl Generator {
    /// Generates within `magics` and `codecs`. `None` if Kafka has no such format.
    pub fn new(magics: &[i8], codecs: &[Codec]) -> Option<Self> {
        let formats = generate::Generator::readings(&[Entry::Fetch], magics, codecs);
        let (_, magic, codec) =
            formats.into_iter().min_by_key(|&(_, magic, codec)| (codec, -magic))?;
        let settings = generate::Settings { max_bytes: 20_000, ..Default::default() };
        let partitions = partition::Settings {
            magics: magics.into(),
            codecs: codecs.into(),
            ..Default::default()
        };
        let logs = generate::Generator::new(&settings, magics, codecs);
        Some(Self { logs, partitions, end_format: (magic, codec), read_committed: true })
    }

    /// The same generator with logs of about `max_bytes` at most, framed but never compressed.
    pub fn quick(mut self, max_bytes: usize) -> Self {
        self.logs = self.logs.up_to(max_bytes);
        (self.logs.settings.compress, self.partitions.compress) = (false, false);
        self
    }

    /// The plainest of its formats, in which partitions end.
    pub fn end_format(&self) -> (i8, Codec) {
        self.end_format
    }

    /// The same scenario for the same seed.
    pub fn from_seed(&self, seed: u64) -> Scenario {
        self.scenario(&mut Unstructured::new(&entropy(seed)))
    }

    /// The same scenario without faults for the same seed.
    pub fn valid_from_seed(&self, seed: u64) -> Scenario {
        self.draw(&mut Unstructured::new(&entropy(seed)), false)
    }

    /// A scenario that is valid, or has one fault.
    pub fn scenario(&self, entropy: &mut Unstructured<'_>) -> Scenario {
        let faulted = self.dice(entropy).below(6) == 5;
        self.draw(entropy, faulted)
    }

    fn dice<'a, 'b>(&self, entropy: &'b mut Unstructured<'a>) -> Draw<'a, 'b> {
        Draw::new(entropy, &self.logs.settings)
    }

    fn draw(&self, entropy: &mut Unstructured<'_>, faulted: bool) -> Scenario {
        let mut dice = self.dice(entropy);
        let committed = dice.below(4) > 0 && self.read_committed;
        let isolation =
            if committed { Isolation::ReadCommitted } else { Isolation::ReadUncommitted };
        let count = dice.pick(&[1, 1, 1, 1, 1, 2, 2, 3]);
        let mut scenario =
            Scenario { isolation, readings: Vec::new(), end_format: self.end_format };
        for index in 0..count {
            let mut reading = self.reading(entropy, faulted && index == 0);
            vary(&mut reading, &mut self.dice(entropy));
            // Two producers of a drawn log can share an id, and then it may break a broker's rules.
            if !builds(&reading) {
                reading = Reading::of([Batch::with_key(self.end_format, b"k")]);
            }
            scenario.readings.push(reading);
        }
        scenario
    }

    fn reading(&self, entropy: &mut Unstructured<'_>, faulted: bool) -> Reading {
        let (source, outcome) = (self.dice(entropy).below(4), self.dice(entropy).below(2));
        if source == 3 || (faulted && source > 0) {
            let mut case =
                if faulted { self.logs.faulted(entropy) } else { self.logs.valid(entropy) };
            // A broker gives such a wrapper its offset before it stores it.
            case.log.batches.iter_mut().for_each(|batch| batch.unassigned = false);
            return Reading::of_log(&case.log);
        }
        let stored = Partition::draw(entropy, &self.partitions).build();
        let outcome = [ControlKind::Commit, ControlKind::Abort][outcome];
        let mut reading = Reading::of_stored(&stored, outcome);
        if faulted {
            damage(&mut reading, &mut self.dice(entropy));
        }
        reading
    }
}

impl Default for Generator {
    /// Every magic and codec.
    fn default() -> Self {
        Self::new(&[0, 1, 2], Codec::ALL).expect("Kafka has these formats")
    }
}

fn entropy(seed: u64) -> [u8; 3072] {
    let mut entropy = [0; 3072];
    fastrand::Rng::with_seed(seed).fill(&mut entropy);
    entropy
}

fn builds(reading: &Reading) -> bool {
    Scenario::new(Isolation::default(), [reading.clone()]).build().is_some()
}

/// Puts a fault on one batch, which may well be aborted or lie below the start.
fn damage(reading: &mut Reading, dice: &mut Draw<'_, '_>) {
    let place = dice.below(reading.batches.len().max(1));
    let Some(batch) = reading.batches.get_mut(place).map(|placed| &mut placed.batch) else {
        return;
    };
    let suits = |kind: &&FaultKind| {
        kind.place.admits(Entry::Fetch, batch.magic, batch.packing.codec)
            && kind.place.marker == batch.control.is_some()
            && !kind.place.bulky
    };
    let kinds: Vec<_> = FaultKind::all().filter(suits).collect();
    batch.fault = (!kinds.is_empty()).then(|| dice.pick(&kinds).variant(dice.small()));
    if !builds(reading) {
        reading.batches[place].batch.fault = None;
    }
}

/// Chooses where the consumer starts, where responses stop, and what is written late.
fn vary(reading: &mut Reading, dice: &mut Draw<'_, '_>) {
    let count = reading.batches.len().max(1);
    let late = dice.rarely(8, |dice| dice.below(count));
    let start = dice.rarely(2, |dice| dice.below(count));
    let odds_of_a_cut = dice.pick(&[None, Some(1), Some(3), Some(3)]);
    let mut is_written = true;
    for (index, placed) in reading.batches.iter_mut().enumerate() {
        placed.late |= late == Some(index);
        is_written &= !placed.late;
        if start == Some(index) && is_written {
            placed.start = Some(dice.pick(&[0, 0, 1, 1, 2, 3, 5, u32::MAX]));
        }
        let cut = |dice: &mut Draw<'_, '_>| match dice.below(4) {
            0 | 1 => 0,
            2 => dice.pick(FIELD_ENDS),
            _ => dice.bits(2) as u32,
        };
        placed.cut_after =
            odds_of_a_cut.and_then(|odds| dice.rarely(odds, cut)).or(placed.cut_after);
    }
}
