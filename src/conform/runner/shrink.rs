//! Finds the smallest scenario that shows a failure, and confirms it in a fresh program.

use std::sync::Arc;

use super::lane::{Checkup, Lane, SMALL};
use super::sample::{Sample, Shrunk};
use crate::conform::failure::{Failure, Symptom};
use crate::conform::interrupt;
use crate::conform::role::{Halt, Patience, Role};

/// The most [cost](Role::cost) spent on one failure. Unlike time, it repeats exactly.
const BUDGET: usize = 100 << 20;
/// The most restarts spent on one.
const MAX_RESTARTS: usize = 30;

/// Which program each candidate meets.
#[derive(Clone, Copy, PartialEq)]
enum Company {
    /// The one that met the candidates before it.
    Used,
    Fresh,
}

type Failing<R> = (Arc<Sample<R>>, Failure);

impl<R: Role> Lane<'_, '_, R> {
    pub fn shrink(&mut self, sample: &Arc<Sample<R>>, failure: Failure) -> Result<Shrunk, Halt> {
        let role = self.runner.role;
        let original = (sample.clone(), failure);
        let shrunk = |(sample, failure): &Failing<R>| {
            let example = sample.example(role, failure.clone());
            Shrunk { pattern: Some(example.traits.clone()), example }
        };
        let best = self.search(&original, Company::Used)?;
        let small = shrunk(&best);
        let is_hang = best.1.symptom == Symptom::HANGS;
        let is_confirmed = match is_hang {
            // With little patience, it may only have been slow.
            true => role.cost(&best.0.trial) < SMALL && self.is_entered(&small),
            false => self.is_entered(&small) || Arc::ptr_eq(&best.0, sample) && best.1.costly,
        };
        if is_confirmed || self.fails_afresh(&best)? {
            return Ok(small);
        }
        if !self.fails_afresh(&original)? {
            return Ok(Shrunk::unrepeatable(shrunk(&original).example, small.pattern));
        }
        Ok(shrunk(&if is_hang { original } else { self.search(&original, Company::Fresh)? }))
    }

    fn is_entered(&self, shrunk: &Shrunk) -> bool {
        self.runner.queue().ledger.has_shape(&shrunk.example)
    }

    /// True also where no fresh program can be had.
    fn fails_afresh(&mut self, (sample, failure): &Failing<R>) -> Result<bool, Halt> {
        if !self.restart() {
            return Ok(true);
        }
        let again = self.once(sample, Patience::Full, checkup_for(failure))?;
        Ok(again.failures.iter().any(|again| again.symptom == failure.symptom))
    }

    fn search(&mut self, original: &Failing<R>, company: Company) -> Result<Failing<R>, Halt> {
        let (role, mut best) = (self.runner.role, original.clone());
        let Some(scenario) = original.0.scenario.clone() else { return Ok(best) };
        let (symptom, checkup) = (original.1.symptom, checkup_for(&original.1));
        let patience = if symptom == Symptom::HANGS { Patience::Brief } else { Patience::Full };
        let (mut spent, mut restarts, mut halted) = (0, 0, None);
        role.shrink(scenario, &mut |candidate| {
            if interrupt::requested() {
                halted = Some(Halt::Interrupted);
            }
            if spent >= BUDGET || restarts >= MAX_RESTARTS || halted.is_some() {
                return None;
            }
            let Some(sample) = Sample::of(role, original.0.id.clone(), candidate.clone()) else {
                return Some(false);
            };
            let sample = Arc::new(sample);
            spent += role.cost(&sample.trial);
            if company == Company::Fresh {
                restarts += usize::from(self.restart());
            }
            let judgement = match checkup {
                // A checkup after every candidate leaves no earlier one to suspect.
                Checkup::Always => self.once(&sample, patience, checkup),
                _ => self.attempt(&sample, patience, checkup).map(|attempt| attempt.judgement),
            };
            let failures = judgement.map_err(|halt| halted = Some(halt)).ok()?.failures;
            restarts += usize::from(failures.iter().any(|failure| failure.costly));
            let same = failures.into_iter().find(|failure| failure.symptom == symptom);
            Some(same.map(|failure| best = (sample, failure)).is_some())
        });
        halted.map_or(Ok(best), Err)
    }
}

/// What cost a restart may show only after the reply.
fn checkup_for(failure: &Failure) -> Checkup {
    if failure.costly { Checkup::Always } else { Checkup::AfterFailure }
}
