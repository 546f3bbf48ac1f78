//! Makes a failing case smaller while it still fails.
//!
//! It works on the model, and not on the entropy behind it: it drops batches and records, drops
//! compression, and makes fields ordinary.
//!
//! ```
//! use batchfuzz::{generate::Generator, shrink};
//!
//! let has_header = |case: &batchfuzz::Case| {
//!     case.build().unwrap().predicted.records.iter().any(|record| !record.headers.is_empty())
//! };
//! let generator = Generator::default();
//! let found = (0..).map(|seed| generator.case_from_seed(seed)).find(has_header).unwrap();
//! assert_eq!(shrink::case(found, has_header).log.record_count(), 1);
//! ```

pub(crate) mod steps;
mod wire;

pub use wire::bytes;

use crate::cases::case::Case;
use steps::Step;

/// The smallest case found that `fails` holds for. It must hold for `case`.
pub fn case(case: Case, mut fails: impl FnMut(&Case) -> bool) -> Case {
    let mut shrinker = Shrinker::new(case);
    while let Some(candidate) = shrinker.next_candidate() {
        if fails(&candidate) {
            shrinker.accept(candidate);
        }
    }
    shrinker.best
}

/// A search for a smaller case, one candidate at a time.
pub struct Shrinker {
    best: Case,
    /// Listed when first needed, as most cases pass and are never shrunk.
    steps: Option<Vec<Step>>,
    next: usize,
    progressed: bool,
}

impl Shrinker {
    /// Starts from a case that fails.
    pub fn new(best: Case) -> Self {
        Self { best, steps: None, next: 0, progressed: false }
    }

    /// The smallest case that is known to fail.
    pub fn best(&self) -> &Case {
        &self.best
    }

    /// A case that builds and is simpler than the best, or `None` when none is left to try.
    pub fn next_candidate(&mut self) -> Option<Case> {
        let steps = self.steps.get_or_insert_with(|| steps::for_case(&self.best));
        loop {
            if self.next >= steps.len() {
                if !std::mem::take(&mut self.progressed) {
                    return None;
                }
                self.next = 0;
            }
            let mut candidate = self.best.clone();
            steps[self.next](&mut candidate);
            self.next += 1;
            if candidate != self.best && candidate.build().is_some() {
                return Some(candidate);
            }
        }
    }

    /// Notes that the last candidate fails too.
    pub fn accept(&mut self, candidate: Case) {
        *self = Self { best: candidate, steps: None, next: self.next - 1, progressed: true };
    }
}

/// Runs of a list of `length` to try without: halves, then quarters and so on. Of a long list
/// only the ends are tried in short runs.
pub(crate) fn removals(length: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let runs = std::iter::successors(Some(length), |&run| (run > 1).then(|| run.div_ceil(2)));
    runs.filter(|&run| run > 0).flat_map(move |run| {
        let starts =
            (0..length).step_by(run).take(8).chain((length > 8 * run).then(|| length - run));
        starts.map(move |start| start..length.min(start + run))
    })
}
