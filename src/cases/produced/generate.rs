//! Draws what a producer sends from bytes of entropy. Entropy of 0 gives the plainest.

use arbitrary::Unstructured;

use super::fault::topics;
use super::{FaultKind, Sending};
use crate::cases::fault as reading;
use crate::cases::generate::{self, Draw, with_entropy};
use crate::cases::model::{Batch, Producer};
use crate::kafka::catalogue::{Codec, Entry};

/// A source of sound and faulted sendings.
#[derive(Clone)]
pub struct Generator {
    settings: generate::Settings,
    faults: Vec<&'static FaultKind>,
    reading_faults: Vec<&'static reading::FaultKind>,
}

impl Default for Generator {
    /// Batches of up to 200 KB.
    fn default() -> Self {
        Self::up_to(200_000)
    }
}

impl Generator {
    /// A generator whose batches hold about `max_bytes` at most. Most are far smaller.
    pub fn up_to(max_bytes: usize) -> Self {
        let settings = generate::Settings { max_bytes, ..generate::Settings::default() };
        let suits = |kind: &&reading::FaultKind| {
            let place = kind.place;
            let admitted = Codec::ALL.iter().any(|&codec| place.admits(Entry::Fetch, 2, codec));
            admitted && !place.marker && !(place.bulky && settings.is_small())
        };
        let reading_faults = reading::FaultKind::all().filter(suits).collect();
        let faults = FaultKind::all().filter(|kind| !kind.is_bulky()).collect();
        Self { settings, faults, reading_faults }
    }

    /// A sending that is sound, has a fault of producing, or has a fault of reading.
    pub fn sending(&self, entropy: &mut Unstructured<'_>) -> Sending {
        let mut draw = Draw::new(entropy, &self.settings);
        let choice = draw.below(8);
        let mut sending = sound(&mut draw);
        match choice {
            0..2 => {}
            2..6 => sending.fault = Some(draw.pick(&self.faults).variant(draw.bits(3) as u32)),
            _ => {
                let kind = draw.pick(&self.reading_faults);
                let reading = (Entry::Fetch, 2, draw.pick(kind.place.codecs));
                let fault = kind.variant(draw.bits(3) as u32);
                sending.batches.pop();
                sending.batches.push(draw.faulted_batch(fault, reading));
            }
        }
        // A few faults have an exact result only on some batches.
        match sending.build() {
            Some(_) => sending,
            None => Sending { fault: sending.fault, ..Sending::plain(Codec::None) },
        }
    }

    /// The same sending for the same seed.
    pub fn sending_from_seed(&self, seed: u64) -> Sending {
        with_entropy(seed, |entropy| self.sending(entropy))
    }
}

fn sound(draw: &mut Draw<'_, '_>) -> Sending {
    let mut settings = draw.rarely(3, |draw| draw.pick(&topics::usual())).unwrap_or_default();
    settings.version = draw.rarely(4, |draw| 3 + draw.below(11) as i16).unwrap_or(settings.version);
    let producer = draw.rarely(3, |draw| Producer {
        id: draw.bits(5) as i64,
        epoch: draw.pick(&[0, 0, 1, i16::MAX]),
        sequence: draw.pick(&[0, 0, 0, 42, i32::MAX - 2, i32::MAX]),
        transactional: draw.below(4) == 3,
    });
    let count = draw.pick(if producer.is_some() { &[1, 2, 2, 3] } else { &[1, 1, 1, 2] });
    let batches = (0..count).map(|_| batch(draw)).collect();
    Sending { settings, producer, batches, fault: None }
}

fn batch(draw: &mut Draw<'_, '_>) -> Batch {
    let codec = draw.pick(Codec::ALL);
    let mut batch = draw.batch(2, codec, Entry::Fetch, None);
    let marked = draw.below(batch.records.len().max(1));
    batch.records.iter_mut().skip(marked).take(1).for_each(|record| record.marked = true);
    batch
}
