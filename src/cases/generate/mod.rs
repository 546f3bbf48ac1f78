//! Draws valid logs, and logs with one fault, from bytes of entropy.
//!
//! Most bugs in real clients show on logs that are valid but rare, so this leans towards those.
//! Entropy that has run out gives the simplest log.
//!
//! ```
//! use batchfuzz::{Codec, generate::Generator};
//!
//! let generator = Generator::new(&Default::default(), &[2], &[Codec::None, Codec::Gzip]);
//! let built = generator.case_from_seed(7).build().unwrap();
//! println!("{} bytes, error {:?}", built.bytes.len(), built.predicted.defect);
//! ```

mod draw;
mod packing;
mod records;

use arbitrary::{Arbitrary, Unstructured};

use crate::cases::case::{Built, Case};
use crate::cases::fault::FaultKind;
use crate::cases::model::{Batch, Log};
use crate::kafka::catalogue::{Codec, Entry};

pub(crate) use draw::{Draw, SIZES};

/// How large and how costly generated logs are, and how they are read.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The entries to choose from.
    pub entries: Vec<Entry>,
    /// About the most bytes of keys, values and records in a log. Most logs are far smaller.
    pub max_bytes: usize,
    /// Whether blocks may be really compressed, and not only framed.
    pub compress: bool,
}

impl Settings {
    /// Whether logs are kept tiny, for the sake of many runs a second.
    pub(crate) fn is_small(&self) -> bool {
        self.max_bytes < 1000
    }
}

impl Default for Settings {
    /// Fetch responses, up to just past Kafka's default batch limit of 1 MiB.
    fn default() -> Self {
        Self { entries: vec![Entry::Fetch], max_bytes: 1_200_000, compress: true }
    }
}

/// A source of cases within some formats.
#[derive(Clone)]
pub struct Generator {
    pub(crate) settings: Settings,
    pub(crate) formats: Vec<(i8, Codec)>,
    /// Each fault that applies at all, with the places where it does.
    faults: Vec<(&'static FaultKind, Vec<Reading>)>,
    /// Every log may take at least so many bytes.
    least_budget: usize,
}

/// A case, and what it builds if it had to be built to see that it does.
type Vetted = (Case, Option<Built>);

/// No entry reads any of the magics and codecs that a generator was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NoFormat;

impl std::fmt::Display for NoFormat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the entries, magics and codecs leave no format to generate")
    }
}

impl std::error::Error for NoFormat {}

/// An entry, and the magic and codec of a batch that it reads.
type Reading = (Entry, i8, Codec);

impl Default for Generator {
    /// Every magic and codec, with the default settings.
    fn default() -> Self {
        Self::new(&Settings::default(), &[0, 1, 2], Codec::ALL)
    }
}

impl Generator {
    /// As [`new`](Self::new), but it is an error if no entry reads any of the formats.
    pub fn try_new(settings: &Settings, magics: &[i8], codecs: &[Codec]) -> Result<Self, NoFormat> {
        let generator = Self::new(settings, magics, codecs);
        if generator.formats.is_empty() { Err(NoFormat) } else { Ok(generator) }
    }

    /// Generates within `magics` and `codecs`. If no entry reads any of those, every log is empty.
    pub fn new(settings: &Settings, magics: &[i8], codecs: &[Codec]) -> Self {
        let readings = Self::readings(&settings.entries, magics, codecs);
        let read = |entry: &Entry| readings.iter().any(|reading| reading.0 == *entry);
        let entries = settings.entries.iter().copied().filter(read).collect();
        let mut formats: Vec<_> =
            readings.iter().map(|&(_, magic, codec)| (magic, codec)).collect();
        formats.sort_by_key(|&(magic, codec)| (-magic, codec));
        formats.dedup();
        let places = |kind: &'static FaultKind| {
            let admitted =
                |&(entry, magic, codec): &Reading| kind.place.admits(entry, magic, codec);
            let places: Vec<_> = readings.iter().copied().filter(admitted).collect();
            (!places.is_empty()).then_some((kind, places))
        };
        let faults = FaultKind::all().filter_map(places).collect();
        let settings = Settings { entries, ..settings.clone() };
        Self { settings, formats, faults, least_budget: 0 }.up_to(usize::MAX)
    }

    /// The same generator, with room for `bytes` in every log and not only in a few.
    pub(crate) fn roomy(self, bytes: usize) -> Self {
        Self { least_budget: bytes.min(self.settings.max_bytes), ..self }
    }

    /// The same generator, with a lower [`Settings::max_bytes`].
    pub fn up_to(mut self, max_bytes: usize) -> Self {
        self.settings.max_bytes = max_bytes.min(self.settings.max_bytes);
        self.faults.retain(|(kind, _)| !(self.settings.is_small() && kind.place.bulky));
        self
    }

    /// Each entry with each format that it reads.
    pub fn readings(entries: &[Entry], magics: &[i8], codecs: &[Codec]) -> Vec<(Entry, i8, Codec)> {
        let formats = || magics.iter().flat_map(|&m| codecs.iter().map(move |&codec| (m, codec)));
        let all = entries.iter().flat_map(|&e| formats().map(move |(m, codec)| (e, m, codec)));
        all.filter(|&(entry, magic, codec)| Batch::exists(magic, codec) && entry.reads(magic))
            .collect()
    }

    /// A valid log, or one with a fault.
    pub fn case(&self, entropy: &mut Unstructured<'_>) -> Case {
        self.vetted(entropy).0
    }

    /// The same as [`case`](Self::case), with what it builds.
    pub(crate) fn built_case(&self, entropy: &mut Unstructured<'_>) -> (Case, Option<Built>) {
        let (case, built) = self.vetted(entropy);
        let built = built.or_else(|| case.build());
        (case, built)
    }

    fn vetted(&self, entropy: &mut Unstructured<'_>) -> Vetted {
        match entropy.arbitrary() {
            Ok(true) => self.vetted_fault(entropy),
            _ => (self.valid(entropy), None),
        }
    }

    /// The same case for the same seed.
    pub fn case_from_seed(&self, seed: u64) -> Case {
        with_entropy(seed, |entropy| self.case(entropy))
    }

    /// A log that Kafka reads without an error or a quirk.
    pub fn valid(&self, entropy: &mut Unstructured<'_>) -> Case {
        if self.formats.is_empty() {
            return Case::fetch(Log::default());
        }
        let mut draw = self.draw(entropy);
        let entry = draw.pick(&self.settings.entries);
        Case { entry, log: self.log(&mut draw, entry, None) }
    }

    /// A log with one fault. The fault is drawn first, and then a log that suits it.
    pub fn faulted(&self, entropy: &mut Unstructured<'_>) -> Case {
        self.vetted_fault(entropy).0
    }

    fn vetted_fault(&self, entropy: &mut Unstructured<'_>) -> Vetted {
        if self.faults.is_empty() {
            return (self.valid(entropy), None);
        }
        let mut draw = Draw::new(entropy, &self.settings);
        let (kind, places) = &self.faults[draw.below(self.faults.len())];
        let reading = draw.pick(places);
        self.vetted_fault_at(entropy, kind, reading)
    }

    /// A log with this fault, in a batch of this format. The fault's place must admit it.
    pub fn faulted_at(
        &self,
        entropy: &mut Unstructured<'_>,
        kind: &'static FaultKind,
        reading: (Entry, i8, Codec),
    ) -> Case {
        self.vetted_fault_at(entropy, kind, reading).0
    }

    fn vetted_fault_at(
        &self,
        entropy: &mut Unstructured<'_>,
        kind: &'static FaultKind,
        (entry, magic, codec): Reading,
    ) -> Vetted {
        let mut draw = self.draw(entropy);
        let fault = kind.variant(draw.bits(3) as u32);
        let batch = draw.faulted_batch(fault, (entry, magic, codec));
        let case = Case { entry, log: self.log(&mut draw, entry, Some(batch)) };
        // A few faults have an exact result only on some batches, such as small ones.
        match case.build() {
            Some(built) => (case, Some(built)),
            None => (fault.on_plain_batch(entry, magic, codec), None),
        }
    }

    /// One batch with a fault. Successive turns go through every kind and then its next variant,
    /// which meets them all far sooner than chance does. The case may not build.
    pub(crate) fn fault_in_turn(
        &self,
        entropy: &mut Unstructured<'_>,
        first: usize,
        turn: usize,
    ) -> Case {
        // A prime above the number of kinds, so that like kinds do not come in a row.
        const STRIDE: usize = 1009;
        if self.faults.is_empty() {
            return self.valid(entropy);
        }
        let (round, nth) = (turn / self.faults.len(), turn % self.faults.len());
        let (kind, places) = &self.faults[(first + nth) * STRIDE % self.faults.len()];
        let mut draw = Draw::new(entropy, &self.settings);
        let reading = draw.pick(places);
        let batch = draw.faulted_batch(kind.variant(round as u32), reading);
        Case { entry: reading.0, log: Log { first_offset: draw.offset(), ..Log::of([batch]) } }
    }

    fn draw<'a, 'b>(&self, entropy: &'b mut Unstructured<'a>) -> Draw<'a, 'b> {
        let mut draw = Draw::new(entropy, &self.settings);
        draw.budget = draw.budget.max(self.least_budget);
        draw
    }

    fn log(&self, draw: &mut Draw<'_, '_>, entry: Entry, faulted: Option<Batch>) -> Log {
        let readable = self.formats.iter().position(|&(magic, _)| entry.reads(magic));
        let formats = &self.formats[readable.unwrap_or(0)..];
        // Only magic 2 is still written, and it has the most features, so it is drawn more often.
        let any_format = |draw: &mut Draw<'_, '_>| {
            let first = draw.pick(formats);
            if first.0 < 2 && formats[0].0 == 2 { draw.pick(formats) } else { first }
        };
        let mut format = match &faulted {
            Some(batch) => (batch.magic, batch.packing.codec),
            None => any_format(draw),
        };
        let count = draw.pick(&[1, 1, 1, 1, 2, 2, 3, 5]) - usize::from(faulted.is_some());
        let mut log = Log { first_offset: draw.offset(), cut: None, batches: Vec::new() };
        log.cut = draw.rarely(8, Draw::small);
        for _ in 0..count {
            log.batches.push(draw.batch(format.0, format.1, entry, None));
            format = draw.rarely(2, any_format).unwrap_or(format);
        }
        if let Some(batch) = faulted {
            log.batches.insert(draw.below(count + 1), batch);
        }
        log
    }
}

/// Calls `draw` with entropy that follows from `seed`.
pub fn with_entropy<T>(seed: u64, draw: impl FnOnce(&mut Unstructured<'_>) -> T) -> T {
    let mut entropy = [0; 1024];
    fastrand::Rng::with_seed(seed).fill(&mut entropy);
    draw(&mut Unstructured::new(&entropy))
}

fn default_generator() -> &'static Generator {
    static GENERATOR: std::sync::LazyLock<Generator> = std::sync::LazyLock::new(Generator::default);
    &GENERATOR
}

/// A fetch response of any format, valid or with one fault.
impl Arbitrary<'_> for Case {
    fn arbitrary(entropy: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(default_generator().case(entropy))
    }
}

/// A valid log of any format.
impl Arbitrary<'_> for Log {
    fn arbitrary(entropy: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(default_generator().valid(entropy).log)
    }
}
