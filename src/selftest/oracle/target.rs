//! The fuzz targets: what each one mutates within, and what it asserts.

use std::borrow::Cow;
use std::collections::BTreeSet;

use arbitrary::Unstructured;

use super::{Oracle, Reached, Violation};
use crate::cases::case::Case;
use crate::cases::encode::open;
use crate::cases::fault::FaultKind;
use crate::cases::generate::{Generator, Settings};
use crate::cases::mutate::Mutator;
use crate::kafka::catalogue::{Codec, Entry, ErrorId};

/// One of the targets under `fuzz/`.
#[derive(Debug)]
pub struct Target {
    /// Its name, for `cargo fuzz run` and under `corpus/`.
    pub name: &'static str,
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
    /// The targets that judge the decoder on their own.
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
        Self::new("resync", &[Entry::Segment], EVERY_MAGIC, Codec::ALL, Input::Damaged),
        Self::new("faults", Entry::ALL, EVERY_MAGIC, Codec::ALL, Input::Entropy),
    ];

    const fn new(
        name: &'static str,
        entries: &'static [Entry],
        magics: &'static [i8],
        codecs: &'static [Codec],
        input: Input,
    ) -> Self {
        Self { name, entries, magics, codecs, input }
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

    /// The errors that a fault leads to within its entries and formats.
    pub fn reachable_errors(&self) -> BTreeSet<ErrorId> {
        let mut errors = BTreeSet::new();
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

    /// Whether it tests the search for sound batches after damage.
    pub fn scans(&self) -> bool {
        self.input == Input::Damaged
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
        match self.input {
            Input::Compressed => mutator.aimed_at_codecs(),
            Input::Damaged => mutator.aimed_at_framing(),
            Input::AnySize => mutator.reading_past_errors(),
            _ => mutator,
        }
    }

    /// The part of `input`, as a log, whose coverage is worth keeping it for.
    ///
    /// A target for one format is guided by its first batch, if that has the format. Further
    /// batches would only multiply counts, and fill the corpus with slow inputs.
    pub fn guiding_log<'a>(&self, input: &'a [u8]) -> Cow<'a, [u8]> {
        if !self.takes_wire_bytes() {
            return Self::case(input).build().map(|built| built.bytes).unwrap_or_default().into();
        }
        if (self.magics, self.codecs) == (EVERY_MAGIC, Codec::ALL) {
            return input.into();
        }
        let first = open::next_batch(&mut &*input).unwrap_or(input);
        let elsewhere = open::format_of(first).is_some_and(|(magic, codec)| {
            !self.magics.contains(&magic) || !self.codecs.contains(&codec)
        });
        if elsewhere { Cow::default() } else { first.into() }
    }

    fn case(input: &[u8]) -> Case {
        static GENERATOR: std::sync::LazyLock<Generator> = std::sync::LazyLock::new(|| {
            let takes_entropy = Target::ALL.iter().find(|target| !target.takes_wire_bytes());
            takes_entropy.map(Target::generator).unwrap_or_default()
        });
        GENERATOR.case(&mut Unstructured::new(input))
    }

    /// Everything that the target asserts of one input, apart from its allocations.
    pub fn check(&self, oracle: &mut Oracle, input: &[u8]) -> Result<Reached, Violation> {
        if self.scans() {
            return oracle.check_scan(input);
        }
        if self.codecs == [Codec::Gzip] {
            super::inflated::check(input, &mut oracle.decoder)?;
        }
        if self.takes_wire_bytes() {
            return oracle.check_bytes(self.entries, input);
        }
        oracle.check_case(&Self::case(input)).map_err(|broken| {
            let shrunk = Self::shrunk_case(input);
            let broken = oracle.check_case(&shrunk).err().unwrap_or(broken);
            Violation(format!("{broken}\nin the {shrunk}"))
        })
    }

    /// A failing input as a log, which outlives any change to the generator.
    pub fn failing_log(&self, input: &[u8]) -> Vec<u8> {
        match self.input {
            Input::Entropy => {
                Self::shrunk_case(input).build().map(|built| built.bytes).unwrap_or_default()
            }
            _ => input.into(),
        }
    }

    fn shrunk_case(input: &[u8]) -> Case {
        let passes = |case: &Case| Oracle::default().check_case(case).is_ok();
        crate::cases::shrink::case(Self::case(input), |case| {
            !matches!(std::panic::catch_unwind(|| passes(case)), Ok(true))
        })
    }
}
