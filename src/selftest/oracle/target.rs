//! The fuzz targets: what each one mutates within, and what it asserts.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use arbitrary::Unstructured;

use super::{Oracle, Reached, Violation};
use crate::cases::case::Case;
use crate::cases::encode::open;
use crate::cases::fault::FaultKind;
use crate::cases::generate::{Generator, Settings};
use crate::cases::mutate::{Mutator, sources};
use crate::kafka::catalogue::{Codec, Entry, ErrorId};
use crate::selftest::{consume, partition, produce};

/// The rules that a target tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// The decoder.
    Decode,
    /// The search for sound batches after damage.
    Scan,
    /// `check` and `repair` on a whole partition.
    Partition,
    /// The consumer's rules.
    Consume,
    /// The broker's rules on produce.
    Produce,
}

/// One of the targets under `fuzz/`.
#[derive(Debug)]
pub struct Target {
    /// Its name, for `cargo fuzz run` and under `corpus/`.
    pub name: &'static str,
    /// What it tests.
    pub layer: Layer,
    /// The entries that read each input.
    pub entries: &'static [Entry],
    magics: &'static [i8],
    codecs: &'static [Codec],
    input: Input,
}

#[derive(Debug, PartialEq)]
enum Input {
    /// Wire bytes, with blocks stored, as real compression would take most of the time.
    Fields,
    /// The same, with large records and long lists now and then.
    AnySize,
    /// Wire bytes, really compressed.
    Compressed,
    /// Wire bytes that are often left unrepaired, for a scan as `check` does it.
    Damaged,
    /// Entropy for the generator.
    Entropy,
}

const OLD: &[Entry] = &[Entry::Fetch, Entry::Segment, Entry::Legacy];
const NEW: &[Entry] = &[Entry::Segment, Entry::Markers];
const FILES: &[Entry] = &[Entry::Segment, Entry::Fetch];
const EVERY_MAGIC: &[i8] = &[0, 1, 2];
const LEGACY_CODECS: &[Codec] = &[Codec::Gzip, Codec::Snappy, Codec::Lz4];

impl Target {
    /// The targets that need no running Kafka.
    pub const ALL: &'static [Self] = &[
        Self::new("legacy_deep", OLD, &[0, 1], LEGACY_CODECS, Input::Fields),
        Self::new("legacy_plain", OLD, &[0, 1], &[Codec::None], Input::Fields),
        Self::new("v2_batch", NEW, &[2], Codec::ALL, Input::Fields),
        Self::new("segment", Entry::ALL, EVERY_MAGIC, Codec::ALL, Input::AnySize),
        Self::new("gzip", FILES, EVERY_MAGIC, &[Codec::Gzip], Input::Compressed),
        Self::new("snappy", FILES, EVERY_MAGIC, &[Codec::Snappy], Input::Compressed),
        Self::new("lz4", FILES, EVERY_MAGIC, &[Codec::Lz4], Input::Compressed),
        Self::new("zstd", FILES, EVERY_MAGIC, &[Codec::Zstd], Input::Compressed),
        Self::new("raw", Entry::ALL, EVERY_MAGIC, Codec::ALL, Input::Fields),
        Self::new("faults", Entry::ALL, EVERY_MAGIC, Codec::ALL, Input::Entropy),
        Self::of(Layer::Scan, "resync", &[Entry::Segment], EVERY_MAGIC, Input::Damaged),
        Self::of(Layer::Partition, "partition", &[Entry::Segment], EVERY_MAGIC, Input::Entropy),
        Self::of(Layer::Consume, "consume", &[Entry::Fetch], EVERY_MAGIC, Input::AnySize),
        Self::of(Layer::Produce, "produce", &[Entry::Fetch], &[2], Input::AnySize),
    ];

    const fn new(
        name: &'static str,
        entries: &'static [Entry],
        magics: &'static [i8],
        codecs: &'static [Codec],
        input: Input,
    ) -> Self {
        Self { name, layer: Layer::Decode, entries, magics, codecs, input }
    }

    const fn of(
        layer: Layer,
        name: &'static str,
        entries: &'static [Entry],
        magics: &'static [i8],
        input: Input,
    ) -> Self {
        Self { name, layer, entries, magics, codecs: Codec::ALL, input }
    }

    /// The target with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|target| target.name == name)
    }

    /// Whether an input is a log, and not entropy for the generator.
    pub fn takes_wire_bytes(&self) -> bool {
        self.input != Input::Entropy
    }

    /// Whether its file under `fuzz/` installs the structure-aware mutator.
    pub fn has_mutator(&self) -> bool {
        self.takes_wire_bytes() && self.name != "raw"
    }

    /// The decoder's errors that a fault leads to within its entries and formats, if it counts them.
    pub fn reachable_errors(&self) -> BTreeSet<ErrorId> {
        let mut errors = BTreeSet::new();
        if !matches!(self.layer, Layer::Decode | Layer::Scan) {
            return errors;
        }
        for (entry, magic, codec) in Generator::readings(self.entries, self.magics, self.codecs) {
            let kinds = FaultKind::all()
                .filter(|kind| !kind.place.bulky && kind.place.admits(entry, magic, codec));
            let faults = kinds.flat_map(|kind| (0..8).map(|variant| kind.variant(variant)));
            let built =
                faults.filter_map(|fault| fault.on_plain_batch(entry, magic, codec).build());
            errors.extend(built.filter_map(|built| Some(built.predicted.defect?.id)));
        }
        errors
    }

    /// The source of the logs that the target starts from.
    pub fn generator(&self) -> Generator {
        let (compress, max_bytes) = match self.input {
            Input::Fields | Input::Damaged => (false, 300),
            Input::Compressed => (true, 20_000),
            Input::AnySize => (false, 70_000),
            Input::Entropy => (false, 1000),
        };
        let settings = Settings { entries: self.entries.into(), max_bytes, compress };
        Generator::new(&settings, self.magics, self.codecs)
    }

    /// The mutator that suits the target.
    pub fn mutator(&self) -> Mutator {
        let mutator = Mutator::new(self.generator());
        match (self.layer, &self.input) {
            (Layer::Consume | Layer::Partition, _) => mutator.also_from(sources::partition),
            (Layer::Produce, _) => mutator.also_from(sources::requests),
            (_, Input::Compressed) => mutator.aimed_at_codecs(),
            (_, Input::Damaged) => mutator.aimed_at_framing(),
            (_, Input::AnySize) => mutator.reading_past_errors(),
            _ => mutator,
        }
    }

    /// The part of `input`, as a log, whose coverage is worth keeping it for. `oracle` has just
    /// checked that input.
    ///
    /// A target for one format is guided by its first batch, if that has the format. Further
    /// batches would only multiply counts, and fill the corpus with slow inputs.
    pub fn guiding_log<'a>(&self, oracle: &'a Oracle, input: &'a [u8]) -> &'a [u8] {
        if self.draws_cases() {
            return &oracle.last_built;
        }
        if self.layer != Layer::Decode || (self.magics, self.codecs) == (EVERY_MAGIC, Codec::ALL) {
            return input;
        }
        let first = open::next_batch(&mut &*input).unwrap_or(input);
        let elsewhere = open::format_of(first).is_some_and(|(magic, codec)| {
            !self.magics.contains(&magic) || !self.codecs.contains(&codec)
        });
        if elsewhere { &[] } else { first }
    }

    /// Everything that the target asserts of one input, apart from its allocations.
    pub fn check(&self, oracle: &mut Oracle, input: &[u8]) -> Result<Reached, Violation> {
        match self.layer {
            Layer::Decode if self.draws_cases() => return check_drawn_case(oracle, input),
            Layer::Decode => return self.check_log(oracle, input),
            Layer::Scan => return oracle.check_scan(input),
            Layer::Partition => partition::check(input)?,
            Layer::Consume => consume::check(input)?,
            Layer::Produce => produce::check(input)?,
        }
        Ok(Reached::default())
    }

    fn check_log(&self, oracle: &mut Oracle, log: &[u8]) -> Result<Reached, Violation> {
        if self.codecs == [Codec::Gzip] {
            super::inflated::check(log, &mut oracle.decoder)?;
        }
        oracle.check_bytes(self.entries, log)
    }

    /// A failing input as a log, which outlives any change to the generator. A partition is no log.
    pub fn failing_log(&self, input: &[u8]) -> Option<Vec<u8>> {
        match self.draws_cases() {
            true => shrunk_case(input).build().map(|built| built.bytes),
            false => self.takes_wire_bytes().then(|| input.into()),
        }
    }

    fn draws_cases(&self) -> bool {
        (self.layer, &self.input) == (Layer::Decode, &Input::Entropy)
    }
}

static CASES: LazyLock<Generator> = LazyLock::new(|| {
    Target::ALL
        .iter()
        .find(|target| target.draws_cases())
        .map(Target::generator)
        .unwrap_or_default()
});

fn check_drawn_case(oracle: &mut Oracle, input: &[u8]) -> Result<Reached, Violation> {
    let checked = match CASES.built_case(&mut Unstructured::new(input)) {
        (case, Some(built)) => oracle.check_built(&case, built),
        (case, None) => oracle.check_case(&case),
    };
    checked.map_err(|broken| {
        let shrunk = shrunk_case(input);
        let broken = oracle.check_case(&shrunk).err().unwrap_or(broken);
        Violation(format!("{broken}\nin the {shrunk}"))
    })
}

fn shrunk_case(input: &[u8]) -> Case {
    let passes = |case: &Case| Oracle::default().check_case(case).is_ok();
    crate::cases::shrink::case(CASES.case(&mut Unstructured::new(input)), |case| {
        !matches!(std::panic::catch_unwind(|| passes(case)), Ok(true))
    })
}
