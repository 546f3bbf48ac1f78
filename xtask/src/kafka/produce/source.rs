//! Makes the cases that Kafka judges: half from the model, and half by mutating those.

use batchfuzz::generate::{self, Settings as Sizes};
use batchfuzz::mutate::{Mutator, without_libfuzzer};
use batchfuzz::produce::{Settings, TimestampType};
use batchfuzz::produced::{Built, Generator, NOW, Records, Requests, Sending, as_produced};
use batchfuzz::{Codec, Entry};
use fastrand::Rng;

const MAX_BYTES: usize = 20_000;
const MAX_MUTATED: usize = 6000;

pub struct Case {
    pub source: &'static str,
    pub built: Built,
    pub model: Option<Sending>,
}

impl Case {
    pub fn of_model(source: &'static str, model: Sending) -> Option<Self> {
        Some(Self { source, built: model.build()?, model: Some(model) })
    }

    pub fn of_requests(source: &'static str, requests: Requests) -> Self {
        Self { source, built: Built { requests, predicted: Vec::new() }, model: None }
    }
}

pub struct Source {
    generator: Generator,
    mutators: [Mutator; 2],
    /// Whether settings are mutated too. A live broker would need a topic for each.
    mutates_settings: bool,
}

impl Source {
    pub fn new(mutates_settings: bool) -> Self {
        let sizes = Sizes { entries: vec![Entry::Fetch], max_bytes: MAX_MUTATED, compress: true };
        let mutator = || Mutator::new(generate::Generator::new(&sizes, &[2], Codec::ALL));
        let mutators = [mutator(), mutator().aimed_at_codecs()];
        Self { generator: Generator::up_to(MAX_BYTES), mutators, mutates_settings }
    }

    /// `count` cases that follow from `seed`.
    pub fn round(&mut self, seed: u64, count: usize) -> Vec<Case> {
        let (mut rng, mut cases) = (Rng::with_seed(seed), Vec::new());
        while cases.len() < count {
            let model = self.generator.sending_from_seed(rng.u64(..));
            let source =
                match (model.fault, model.batches.iter().any(|batch| batch.fault.is_some())) {
                    (Some(_), _) => "faults of producing",
                    (None, true) => "faults of reading",
                    (None, false) => "sound batches",
                };
            let Some(case) = Case::of_model(source, model) else { continue };
            let mutant = self.mutated(case.built.requests.clone(), &mut rng);
            cases.extend([case, Case::of_requests("mutator", mutant)]);
        }
        cases
    }

    fn mutated(&mut self, mut requests: Requests, rng: &mut Rng) -> Requests {
        let index = rng.usize(..requests.records.len());
        let mut buffer = std::mem::take(&mut requests.records[index].0);
        let (mut size, room) = (buffer.len(), buffer.len().max(MAX_MUTATED));
        buffer.resize(room, 0);
        let mutator = &mut self.mutators[usize::from(rng.u8(..4) == 0)];
        for _ in 0..rng.usize(1..4) {
            size = mutator.mutate(&mut buffer, size, room, rng.u32(..), without_libfuzzer);
        }
        buffer.truncate(size);
        // Most mutants would otherwise be refused for their header.
        let mended = as_produced(&buffer).filter(|_| rng.u8(..4) != 0);
        requests.records[index] = Records(mended.unwrap_or(buffer));
        if rng.u8(..8) == 0 {
            let again = requests.records[rng.usize(..requests.records.len())].clone();
            requests.records.push(again);
        }
        if self.mutates_settings && rng.u8(..3) == 0 {
            mutate_settings(&mut requests.settings, rng);
            requests.now = pick(rng, &[NOW, NOW, NOW, 0, 1000, i64::MAX]);
        }
        requests
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// The values are few, as Kafka takes long to parse a topic's settings.
fn mutate_settings(settings: &mut Settings, rng: &mut Rng) {
    for _ in 0..rng.usize(1..4) {
        match rng.u8(..9) {
            0 => settings.compacted = true,
            1 => settings.max_message_bytes = pick(rng, &[100, 150]),
            2 => settings.max_decompressed_bytes = pick(rng, &[10, 30]),
            3 => settings.timestamp_type = TimestampType::LogAppendTime,
            4 => settings.before_max_ms = pick(rng, &[0, 100]),
            5 => settings.after_max_ms = pick(rng, &[0, i64::MAX]),
            6 => settings.codec = Some(pick(rng, Codec::ALL)),
            7 => settings.version = rng.i16(Settings::VERSIONS),
            _ => settings.names_transaction = false,
        }
    }
}
