//! The failures of a run so far, each filed under the smallest input that shows it.

use std::collections::BTreeSet;

use super::Options;
use super::sample::{Example, Sample, Shrunk};
use crate::conform::failure::{Failure, Symptom};
use crate::conform::known::{CaseId, KnownFailures, Mark, Seen, Standing};
use crate::conform::name::FindingName;
use crate::conform::protocol::Greeting;
use crate::conform::report::Report;
use crate::conform::role::{Format, Role, Traits};
use crate::kafka::verdict::Grade;

/// After this many kinds of damage that leave a program broken, all damage is taken to.
const MAX_STICKY_ERRORS: usize = 3;
/// Of a timed run's failures past the planned ones, a shape keeps this many.
const MAX_EXTRA_SEEN: usize = 10_000;

/// The failures that shrink to one input. One finding is one or more of these.
pub struct Shape {
    pub example: Example,
    pub seen: Vec<Seen>,
    pub cases: u64,
    /// How many cases were skipped for being like it.
    pub not_run: u64,
    /// The entries that accept any of its failures.
    pub entries: BTreeSet<usize>,
    /// Entries without pins that name one of its cases as found, and so hand on their reasons.
    pub kin: BTreeSet<usize>,
    /// The smallest failure that none accepts, as it was found, with its cost.
    pub unaccepted: Option<(usize, Example)>,
    pub unaccepted_cases: u64,
}

/// Failures like this one belong to a shape, and need no shrinking of their own.
struct Precedent {
    shape: usize,
    symptom: Symptom,
    /// The name that the shrunk input would have.
    shrunk: FindingName,
    /// Its features, with the error that it had before it was shrunk.
    features: Vec<&'static str>,
    /// The formats that it was seen in.
    formats: Vec<Format>,
    /// Whether it cost a restart, so that such cases are not worth running again.
    costly: bool,
    /// A failure that the pins do not accept is never filed under one that they do.
    is_changed: bool,
}

impl Precedent {
    fn has_features(&self, traits: &Traits) -> bool {
        self.features.iter().all(|name| traits.has(name))
    }

    fn is_in_format(&self, traits: &Traits) -> bool {
        self.formats.iter().any(|format| traits.formats.contains(format))
    }

    fn stands_for(&self, traits: &Traits) -> bool {
        // A quirk can tie a log to its format, and then shrinking would not lead to the precedent.
        let is_tied = traits.grade == Grade::Tolerated && !self.features.is_empty();
        self.shrunk.fits(traits)
            || (self.has_features(traits) && (is_tied || self.is_in_format(traits)))
    }
}

pub struct Ledger<'a> {
    pub options: &'a Options,
    pub known: KnownFailures,
    /// Holds the counts until the findings are known.
    pub report: Report,
    pub shapes: Vec<Shape>,
    /// The entries that a skipped case might have shown to fail still.
    pub untried_entries: BTreeSet<usize>,
    /// The entries that are some shape's kin.
    kin_seen: BTreeSet<usize>,
    precedents: Vec<Precedent>,
}

impl<'a> Ledger<'a> {
    pub fn new(greeting: &Greeting, options: &'a Options, known: KnownFailures) -> Self {
        let (shapes, untried_entries, kin_seen, precedents) = Default::default();
        let report = Report::new(greeting.clone(), options);
        Self { options, known, report, shapes, untried_entries, kin_seen, precedents }
    }

    fn costly(&self) -> impl Iterator<Item = &Precedent> {
        self.precedents.iter().filter(|precedent| precedent.costly)
    }

    pub fn has_costly_findings(&self) -> bool {
        self.costly().next().is_some()
    }

    /// The shape of an earlier case like this one, that cost a restart.
    pub fn would_break_down(&self, traits: &Traits) -> Option<usize> {
        let same = self.costly().find(|one| one.is_in_format(traits) && one.has_features(traits));
        let sticky = || {
            let mut sticky = self.costly().filter(|one| one.symptom == Symptom::STAYS_BROKEN);
            sticky.nth(MAX_STICKY_ERRORS - 1).filter(|_| traits.grade != Grade::WellFormed)
        };
        same.or_else(sticky).map(|precedent| precedent.shape)
    }

    pub fn may_hang(&self, traits: &Traits) -> bool {
        self.costly().any(|one| one.symptom == Symptom::HANGS && one.has_features(traits))
    }

    /// Counts a case that is not worth a restart, if it is one.
    pub fn skips<'t>(&mut self, traits: &dyn Fn() -> Option<&'t Traits>) -> bool {
        let Some(traits) = self.has_costly_findings().then(traits).flatten() else { return false };
        let Some(shape) = self.would_break_down(traits) else { return false };
        self.shapes[shape].not_run += 1;
        let entries = self.known.entries.iter().enumerate();
        self.untried_entries
            .extend(entries.filter(|one| one.1.could_show_in(traits)).map(|one| one.0));
        true
    }

    pub fn has_shape(&self, example: &Example) -> bool {
        self.shape_of(example).is_some()
    }

    fn shape_of(&self, new: &Example) -> Option<usize> {
        let is_same =
            |old: &Example| old.name == new.name && old.failure.symptom == new.failure.symptom;
        self.shapes.iter().position(|shape| is_same(&shape.example))
    }

    /// The index of the precedent for a failure.
    pub fn precedent(&self, case: &CaseId, traits: &Traits, failure: &Failure) -> Option<usize> {
        let is_changed = self.known.standing(case, failure) == Standing::Changed;
        self.precedents.iter().position(|one| {
            // A bug that does harm elsewhere is the same bug where it does none.
            let has_symptom = [one.symptom, one.symptom.harmless()].contains(&failure.symptom);
            has_symptom && one.is_changed == is_changed && one.stands_for(traits)
        })
    }

    /// Files a failure. False if it has no precedent, and so must be shrunk first.
    pub fn enter<R: Role>(
        &mut self,
        role: &R,
        sample: &Sample<R>,
        failure: &Failure,
        shrunk: Option<&Shrunk>,
    ) -> bool {
        let traits = sample.traits(role);
        let mut standing = self.known.standing(&sample.id, failure);
        let is_changed = standing == Standing::Changed;
        let stands_alone = shrunk.is_some_and(|shrunk| shrunk.pattern.is_none());
        let shape = match (self.precedent(&sample.id, traits, failure), shrunk) {
            (Some(index), _) if !stands_alone => {
                let old = &self.precedents[index];
                let shape = old.shape;
                if failure.costly {
                    let pattern = self.shapes[shape].example.traits.clone();
                    self.add_precedent(shape, failure, traits, &pattern, is_changed);
                }
                shape
            }
            (_, Some(Shrunk { example, pattern })) => {
                let shape = self.add_shape(example);
                if let Some(pattern) = pattern {
                    self.add_precedent(shape, failure, traits, pattern, is_changed);
                }
                shape
            }
            (_, None) => return false,
        };
        let (known, shape) = (&self.known, &mut self.shapes[shape]);
        let Example { name, traits: small, .. } = &shape.example;
        if name.is_unrepeatable() {
            // Which case a leak or a reused buffer shows in is a matter of chance.
            standing = Standing::Unseen;
        }
        let fits = |one: &FindingName| one == name || (!name.is_unrepeatable() && one.fits(small));
        match known.accepting(standing, failure, &fits) {
            Some(entry) if self.report.broken.is_none() => drop(shape.entries.insert(entry)),
            _ => {
                shape.unaccepted_cases += 1;
                let cost = role.cost(&sample.trial);
                if shape.unaccepted.as_ref().is_none_or(|(least, _)| cost < *least) {
                    shape.unaccepted = Some((cost, sample.example(role, failure.clone())));
                }
            }
        }
        // An entry without pins may name another of the inputs that this one could shrink to.
        let unpinned = known.entries.iter().enumerate().filter(|(_, entry)| !entry.is_pinned());
        let live = unpinned.filter(|(_, entry)| entry.explains(failure, &|one| one.fits(traits)));
        for (index, _) in live {
            if self.kin_seen.insert(index) {
                shape.kin.insert(index);
            }
        }
        shape.cases += 1;
        let is_extra =
            matches!(sample.id, CaseId::Generated { number, .. } if number >= self.options.cases);
        if !is_extra || shape.seen.len() < MAX_EXTRA_SEEN {
            let (mark, words) = (Mark::of(&sample.id, failure), failure.words.clone());
            shape.seen.push(Seen { case: sample.id.clone(), mark, words });
        }
        true
    }

    fn add_shape(&mut self, example: &Example) -> usize {
        self.shape_of(example).unwrap_or_else(|| {
            let (seen, cases, not_run, entries, kin, unaccepted, unaccepted_cases) =
                Default::default();
            let example = example.clone();
            self.shapes.push(Shape {
                example,
                seen,
                cases,
                not_run,
                entries,
                kin,
                unaccepted,
                unaccepted_cases,
            });
            self.shapes.len() - 1
        })
    }

    fn add_precedent(
        &mut self,
        shape: usize,
        failure: &Failure,
        found: &Traits,
        shrunk: &Traits,
        is_changed: bool,
    ) {
        // Dropping compression can turn one error into another, and the precedent is for this one.
        let defect = shrunk.defect.map(|defect| found.defect.unwrap_or(defect).name);
        // Of several formats, only those that the shrunk case kept are known to matter.
        let formats = if found.formats.len() > 1 { &shrunk.formats } else { &found.formats };
        let new = Precedent {
            shape,
            symptom: failure.symptom,
            shrunk: FindingName::new(failure.symptom, shrunk),
            features: shrunk.features.keys().copied().chain(defect).collect(),
            formats: formats.clone(),
            costly: failure.costly && !self.shapes[shape].example.name.is_unrepeatable(),
            is_changed,
        };
        self.precedents.push(new);
    }
}
