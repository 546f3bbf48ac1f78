//! The cases of a run, in order.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use super::Options;
use super::sample::Sample;
use crate::conform::known::{CaseId, Editions, KnownFailures, Scope};
use crate::conform::role::Role;

/// A case that is yet to be built.
pub enum Planned<R: Role> {
    Named(CaseId, R::Scenario),
    Generated { seed: u64, number: u64 },
    Replayed(Sample<R>),
}

pub struct Plan<'a, R: Role> {
    options: &'a Options,
    /// These come before the generated cases.
    fixed: VecDeque<Planned<R>>,
    next_number: u64,
    /// Generated cases go on at least up to this number.
    cases: u64,
    /// When the planned cases ran out.
    overtime_since: Option<Instant>,
    /// What the run covers, if it comes to its end.
    pub scopes: Vec<Scope>,
    /// The known failures, as far as their pins speak of these cases.
    pub known: KnownFailures,
    /// Whether it runs enough to tell that a known failure is gone.
    pub is_full: bool,
    pub length: u64,
}

impl<'a, R: Role> Plan<'a, R> {
    pub fn new(role: &R, options: &'a Options) -> Self {
        let Options { seed, cases, filter, .. } = options;
        let named = role.named();
        let editions = Editions::new(role, &named);
        let named = named.into_iter().map(|(name, one)| (CaseId::Named(name), one));
        let slow = options.time.iter().flat_map(|_| role.slow());
        let mut fixed: VecDeque<_> = named
            .chain(slow.map(|(name, one)| (CaseId::Slow(name), one)))
            .filter(|(id, _)| id.passes(filter.as_deref()))
            .map(|(id, scenario)| Planned::Named(id, scenario))
            .collect();
        let is_full = filter.is_none() && *cases >= R::DEFAULT_CASES;
        let is_extra =
            |witness: &(u64, u64)| is_full && (witness.0 != *seed || witness.1 >= *cases);
        let witnesses: BTreeSet<_> = options.known.witnesses().filter(is_extra).collect();
        fixed.extend(
            witnesses.into_iter().map(|(seed, number)| Planned::Generated { seed, number }),
        );
        let scope =
            |seed, cases| Scope { seed, cases, filter: filter.clone(), edition: editions.of(seed) };
        let scopes = vec![scope(None, 0), scope(Some(*seed), *cases)];
        let known = options.known.clone().for_editions(editions);
        let length = cases.saturating_add(fixed.len() as u64);
        Self { fixed, cases: *cases, scopes, known, is_full, length, ..Self::empty(options) }
    }

    pub fn only(sample: Sample<R>, options: &'a Options) -> Self {
        Self { fixed: [Planned::Replayed(sample)].into(), length: 1, ..Self::empty(options) }
    }

    fn empty(options: &'a Options) -> Self {
        let (fixed, next_number, cases, overtime_since, scopes, is_full, length) =
            Default::default();
        let known = options.known.clone();
        Self { options, fixed, next_number, cases, overtime_since, scopes, known, is_full, length }
    }

    fn has_time(&mut self) -> bool {
        let Some(time) = self.options.time else { return false };
        let started = *self.overtime_since.get_or_insert_with(Instant::now);
        started.elapsed() < time && !crate::conform::interrupt::requested()
    }
}

impl<R: Role> Iterator for Plan<'_, R> {
    type Item = Planned<R>;

    fn next(&mut self) -> Option<Planned<R>> {
        if let Some(case) = self.fixed.pop_front() {
            return Some(case);
        }
        while self.next_number < self.cases || self.has_time() {
            let (seed, number) = (self.options.seed, self.next_number);
            self.next_number += 1;
            if (CaseId::Generated { seed, number }).passes(self.options.filter.as_deref()) {
                return Some(Planned::Generated { seed, number });
            }
        }
        None
    }
}
