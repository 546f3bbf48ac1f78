//! The known-failures file: findings that a project accepts for now, each with its reason.
//!
//! An update also pins each entry to the cases that fail, and to how each fails. Where the pins
//! cover a case they alone decide. Any other case is matched against the entries' names.

mod pins;
mod update;

use std::collections::HashMap;
use std::fmt;

use super::failure::{Failure, Symptom};
use super::name::FindingName;
use super::role::Traits;
use crate::kafka::text::printable;
pub(super) use pins::{CaseId, Editions, Mark, Scope};
use pins::{Pin, PinLine};
pub use update::Update;
pub(super) use update::{Evidence, Seen};

/// Lines of `finding-name: reason`. Blank lines, and lines that start with `#`, are passed over.
#[derive(Clone, Debug, Default)]
pub struct KnownFailures {
    /// Every line but those of the pins.
    lines: Vec<String>,
    line_end: &'static str,
    pub(super) entries: Vec<Entry>,
    /// The cases that were run when the pins were written.
    scopes: Vec<Scope>,
    /// The entry that each pinned failure belongs to.
    marks: HashMap<Mark, usize>,
    /// Whether some pins were written when the role had other cases.
    pub(super) has_old_pins: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub name: FindingName,
    pub reason: String,
    line: usize,
    pins: Vec<Pin>,
    /// Whether only generated cases showed it, and the generator has changed since.
    has_lost_its_cases: bool,
}

/// What the pins say of one failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    /// It failed just so when the entry with this index was written.
    Pinned(usize),
    /// It passed then, or failed in another way.
    Changed,
    /// It was not run then.
    Unseen,
}

/// A line of a known-failures file that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownFailuresError {
    number: usize,
    problem: &'static str,
    line: String,
}

impl fmt::Display for KnownFailuresError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, problem, line } = self;
        write!(f, "line {number} of the known failures {problem}: {line}")
    }
}

impl std::error::Error for KnownFailuresError {}

impl KnownFailures {
    /// Reads the text of a file, with any kind of line end.
    pub fn parse(text: &str) -> Result<Self, KnownFailuresError> {
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let mut known = Self { line_end, ..Self::default() };
        let mut pins = Vec::new();
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        for (line, number) in text.lines().zip(1..) {
            let bare = line.trim_start_matches('\u{feff}').trim();
            known.read_line(line, bare, &mut pins).map_err(|problem| {
                let line = printable(&bare.chars().take(200).collect::<String>());
                KnownFailuresError { number, problem, line }
            })?;
        }
        // The pins of an entry that the user has deleted accept nothing.
        for pin in pins {
            if let Some(index) = known.index_of(&pin.finding) {
                known.marks.extend(pin.marks.iter().map(|&mark| (mark, index)));
                known.entries[index].pins.push(pin);
            }
        }
        Ok(known)
    }

    fn read_line(
        &mut self,
        line: &str,
        bare: &str,
        pins: &mut Vec<Pin>,
    ) -> Result<(), &'static str> {
        match PinLine::parse(bare)? {
            Some(PinLine::Heading) => {}
            Some(PinLine::Ran(scope)) => self.scopes.push(scope),
            Some(PinLine::Pin(pin)) => pins.push(pin),
            None if bare.is_empty() || bare.starts_with('#') => self.lines.push(line.into()),
            None => {
                let (name, reason) = bare.split_once(':').unwrap_or((bare, ""));
                let name = FindingName::parse(name.trim())
                    .ok_or("does not start with a finding's name and a colon")?;
                if reason.trim().is_empty() {
                    return Err("gives no reason; write `NAME: why it is accepted`");
                }
                if self.index_of(&name).is_some() {
                    return Err("repeats an earlier name");
                }
                let (reason, index) = (reason.trim().into(), self.lines.len());
                let (pins, has_lost_its_cases) = Default::default();
                self.entries.push(Entry { name, reason, line: index, pins, has_lost_its_cases });
                self.lines.push(line.into());
            }
        }
        Ok(())
    }

    fn index_of(&self, name: &FindingName) -> Option<usize> {
        self.entries.iter().position(|entry| entry.name == *name)
    }

    pub(super) fn standing(&self, case: &CaseId, failure: &Failure) -> Standing {
        match self.marks.get(&Mark::of(case, failure)) {
            Some(&index) => Standing::Pinned(index),
            None if self.scopes.iter().any(|scope| scope.covers(case)) => Standing::Changed,
            None => Standing::Unseen,
        }
    }

    /// Forgets which cases were run where they are no longer the same cases.
    pub(super) fn for_editions(mut self, editions: Editions) -> Self {
        let is_old = |scope: &mut Scope| scope.edition != editions.of(scope.seed);
        let old: Vec<_> = self.scopes.extract_if(.., is_old).map(|scope| scope.seed).collect();
        self.has_old_pins = !old.is_empty();
        for entry in &mut self.entries {
            let is_lost = |pin: &Pin| pin.seed.is_some() && old.contains(&pin.seed);
            entry.has_lost_its_cases = entry.is_pinned() && entry.pins.iter().all(is_lost);
        }
        self
    }

    /// The entry that accepts a failure. `fits` says whether a name stands for its input.
    pub(super) fn accepting(
        &self,
        standing: Standing,
        failure: &Failure,
        fits: &dyn Fn(&FindingName) -> bool,
    ) -> Option<usize> {
        let may_accept = |entry: &Entry| standing == Standing::Unseen || !entry.is_pinned();
        match standing {
            Standing::Pinned(index) => Some(index),
            _ => self.entries.iter().position(|one| may_accept(one) && one.explains(failure, fits)),
        }
    }

    /// The seeds and numbers of generated cases that show entries which no named case shows.
    pub(super) fn witnesses(&self) -> impl Iterator<Item = (u64, u64)> {
        let only_generated = |entry: &&Entry| entry.pins.iter().all(|pin| pin.seed.is_some());
        let pins = self.entries.iter().filter(only_generated).flat_map(|entry| &entry.pins);
        pins.flat_map(|pin| pin.first.iter().filter_map(|&number| Some((pin.seed?, number))))
    }
}

impl Entry {
    pub fn is_pinned(&self) -> bool {
        !self.pins.is_empty()
    }

    /// The names of all the smallest inputs that it stands for.
    pub fn shapes(&self) -> impl Iterator<Item = &FindingName> {
        std::iter::once(&self.name).chain(self.pins.iter().flat_map(|pin| &pin.shapes))
    }

    pub fn explains(&self, failure: &Failure, fits: &dyn Fn(&FindingName) -> bool) -> bool {
        let has_symptom = |name: &FindingName| match self.is_pinned() {
            true => name.symptom() == failure.symptom.name,
            false => is_written_as(failure.symptom, name.symptom()),
        };
        let has_words = |words: &str| {
            !self.is_pinned() || self.pins.iter().any(|pin| pin.words.contains(words))
        };
        failure.words.as_deref().is_none_or(has_words)
            && !is_catch_all(&self.name)
            && self.shapes().any(|name| has_symptom(name) && fits(name))
    }

    /// Whether a default run can tell that it no longer fails.
    pub fn can_go_stale(&self) -> bool {
        !self.name.is_unrepeatable() && self.pins.iter().all(|pin| !pin.replayed)
    }

    /// Whether a change of batchfuzz, and not of the program, may be why it no longer fails.
    pub fn is_outdated(&self) -> bool {
        /// batchfuzz 0.1 reported these.
        const NOW_ALLOWED: &[&str] = &[
            "x-size-overflow",
            "lz4-linked-blocks",
            "record-too-large",
            "zstd-invalid",
            "snappy-empty",
            "gzip-header-cut",
            "lz4-cut",
            "wrapper-offset-zero",
        ];
        let is_allowed = self.name.features().any(|name| NOW_ALLOWED.contains(&name));
        let came_later = self.name.features().any(|name| name == super::features::SEVERAL_BATCHES)
            && matches!(
                self.name.symptom(),
                "accepts" | "wrong-record-count" | "wrong-next-offset"
            );
        self.has_lost_its_cases || (!self.is_pinned() && (is_allowed || came_later))
    }

    /// Whether a case that was skipped might have shown it.
    pub fn could_show_in(&self, traits: &Traits) -> bool {
        !is_catch_all(&self.name) && self.shapes().any(|name| name.fits(traits))
    }
}

/// batchfuzz 0.1 wrote `accepts` for every missing error, whatever came of it.
fn is_written_as(symptom: Symptom, written: &str) -> bool {
    let was_accepts = [Symptom::STALLS, Symptom::DROPS].contains(&symptom);
    written == symptom.name || (written == Symptom::ACCEPTS.name && was_accepts)
}

/// batchfuzz 0.1 had one name for every error that was missed after a sound batch.
fn is_catch_all(name: &FindingName) -> bool {
    name.is_for_any_format() && name.features().eq([super::features::SEVERAL_BATCHES])
}
