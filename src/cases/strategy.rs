//! proptest strategies. They shrink the model, so a failure comes down to a record or two.
//!
//! ```
//! use batchfuzz::{Decoder, Verdict, generate::Generator, strategy};
//! use proptest::prelude::*;
//!
//! proptest!(|(case in strategy::faulted(Generator::default()))| {
//!     let built = case.build().unwrap();
//!     let verdict = Verdict::of(&mut Decoder::new(), case.entry, &built.bytes);
//!     prop_assert_eq!(verdict.defect(), built.predicted.defect);
//! });
//! ```

use std::fmt;

use arbitrary::Unstructured;
use proptest::prelude::any;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::cases::case::Case;
use crate::cases::generate::{Generator, with_entropy};
use crate::cases::shrink::Shrinker;

/// Logs that Kafka reads without an error or a quirk.
pub fn valid(generator: Generator) -> impl Strategy<Value = Case> {
    drawn_by(move |entropy| generator.valid(entropy))
}

/// Logs with one fault.
pub fn faulted(generator: Generator) -> impl Strategy<Value = Case> {
    drawn_by(move |entropy| generator.faulted(entropy))
}

/// Whatever `draw` makes, such as [`Generator::faulted_at`] with one fault.
pub fn drawn_by(draw: impl Fn(&mut Unstructured<'_>) -> Case) -> impl Strategy<Value = Case> {
    Cases(draw)
}

struct Cases<F>(F);

impl<F> fmt::Debug for Cases<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cases")
    }
}

impl<F: Fn(&mut Unstructured<'_>) -> Case> Strategy for Cases<F> {
    type Tree = Tree;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let seed = any::<u64>().new_tree(runner)?.current();
        Ok(Tree { shrinker: Shrinker::new(with_entropy(seed, &self.0)), candidate: None })
    }
}

struct Tree {
    shrinker: Shrinker,
    candidate: Option<Case>,
}

impl ValueTree for Tree {
    type Value = Case;

    fn current(&self) -> Case {
        self.candidate.as_ref().unwrap_or(self.shrinker.best()).clone()
    }

    /// proptest calls this when the current case failed.
    fn simplify(&mut self) -> bool {
        if let Some(failed) = self.candidate.take() {
            self.shrinker.accept(failed);
        }
        self.complicate()
    }

    /// proptest calls this when the current case passed.
    fn complicate(&mut self) -> bool {
        self.candidate = self.shrinker.next_candidate();
        self.candidate.is_some()
    }
}
