//! A partition, the moment at which its files are seen, and the damage done to them.

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};

use super::damage::{Damage, DamageKind};
use super::files::{Directory, Stop};
use super::generate::Settings;
use super::model::{Partition, Step};
use super::shrink::descend;
use super::stored::Stored;
use crate::cases::generate::Draw;
use crate::cases::model::{Batch, Log, Record};
use crate::kafka::catalogue::Codec;

const MAX_STEPS: usize = 40;

/// A damaged partition.
#[derive(Clone, PartialEq)]
pub struct Damaged {
    /// What was written.
    pub partition: Partition,
    /// Whether the broker had stopped.
    pub stop: Stop,
    /// The damage, in the order done. With none, the partition is healthy.
    pub damage: Vec<Damage>,
}

impl Damaged {
    /// A partition with up to three kinds of damage, and mostly with one. Each kind that the
    /// partition has a place for is as likely as any other.
    pub fn draw(entropy: &mut Unstructured<'_>) -> Self {
        // The damage is drawn first, so that short entropy can reach every kind.
        let mut draw = Draw::new(entropy, &Default::default());
        let count = draw.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3]);
        let mut number = || draw.bits(2) as usize;
        let choices: Vec<_> = (0..count).map(|_| [(); 4].map(|()| number())).collect();
        let stop = draw.rarely(4, |draw| Stop::Crash {
            preallocated: draw.below(4) == 3,
            unrecorded_batches: draw.pick(&[0, 0, 1, 3]),
            unrecorded_segments: draw.pick(&[0, 0, 1, MAX_STEPS]),
        });
        let nests = draw.rarely(8, Draw::small);
        let settings = Self::settings(draw.pick(&[12, 100, 300, 1000]));
        let mut partition = Partition::draw(entropy, &settings);
        if let Some(ahead) = nests {
            nest_batches(&mut partition, ahead);
        }
        let (stop, stored) = (stop.unwrap_or_default(), partition.build());
        let sound = stored.directory(stop);
        let pick = |[seed, nth, at, amount]: [usize; 4]| {
            let mut kinds = fastrand::Rng::with_seed(seed as u64);
            let tries = (0..64).filter_map(|_| kinds.choice(DamageKind::ALL));
            let mut tries = tries.map(|kind| Damage { kind, nth, at, amount });
            let found = tries.find(|it| it.apply(&stored, &sound, &mut sound.clone()).is_some())?;
            Some(Damage { nth: nth % found.kind.places(&stored, &sound), ..found })
        };
        Self { partition, stop, damage: choices.into_iter().filter_map(pick).collect() }
    }

    /// The same case for the same seed.
    pub fn from_seed(seed: u64) -> Self {
        Self::draw(&mut Unstructured::new(&Self::settings(0).entropy(seed)))
    }

    /// Only the cleaner makes gaps here, as it does on a leader.
    fn settings(max_value: usize) -> Settings {
        Settings { max_steps: MAX_STEPS, max_value, gaps: false, ..Settings::default() }
    }

    /// The damaged files, and a line about each damage that found its place.
    pub fn apply(&self, stored: &Stored, sound: &Directory) -> (Directory, Vec<String>) {
        let mut damaged = sound.clone();
        let done = self.damage.iter().filter_map(|it| it.apply(stored, sound, &mut damaged));
        let done = done.collect();
        (damaged, done)
    }

    /// The smallest case found that `fails` holds for. It must hold for `self`.
    pub fn shrink(self, fails: impl FnMut(&Self) -> bool) -> Self {
        descend(self, Self::simpler, fails)
    }

    fn simpler(&self) -> Vec<Self> {
        let mut all = Vec::new();
        for place in 0..self.damage.len() {
            let mut fewer = self.clone();
            fewer.damage.remove(place);
            all.push(fewer);
        }
        all.push(Self { stop: Stop::Clean, ..self.clone() });
        for partition in self.partition.simpler() {
            let lost = self.partition.steps.len() - partition.steps.len();
            // With steps gone before it, the same batch or file comes earlier.
            for earlier in [0, lost].into_iter().take(1 + usize::from(lost > 0)) {
                let moved = |it: &Damage| Damage { nth: it.nth.saturating_sub(earlier), ..*it };
                let damage = self.damage.iter().map(moved).collect();
                all.push(Self { partition: partition.clone(), stop: self.stop, damage });
            }
        }
        all.dedup();
        all.retain(|candidate| candidate != self);
        all
    }
}

/// Makes some values whole batches with nearby offsets, as on a topic that carries Kafka's own
/// data. A search for the next sound batch must not take them for the log's own.
fn nest_batches(partition: &mut Partition, ahead: u32) {
    let mut offset = partition.first_offset;
    for step in &mut partition.steps {
        let Step::Write(_, batch) = step else {
            offset += i64::from(matches!(step, Step::Commit(_) | Step::Abort(_)));
            continue;
        };
        offset += batch.records.len() as i64;
        if batch.packing.codec == Codec::None && offset % 2 == 0 {
            let inner = Batch::new(2, Codec::None, [Record::new("inner", "record")]);
            let first_offset = offset - 1 + i64::from(ahead % 4);
            batch.records[0].value = Some(Log { first_offset, ..Log::of([inner]) }.encode());
        }
    }
}

impl Arbitrary<'_> for Damaged {
    fn arbitrary(entropy: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(Self::draw(entropy))
    }
}

impl fmt::Display for Damaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nseen at {:?}", self.partition, self.stop)?;
        let stored = self.partition.build();
        let (_, done) = self.apply(&stored, &stored.directory(self.stop));
        done.iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}

/// proptest and cargo-fuzz print failures with `Debug`, so this is the readable form too.
impl fmt::Debug for Damaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
