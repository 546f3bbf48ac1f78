//! A case on its way through a run, and the forms in which its failures are kept.

use std::sync::{Arc, OnceLock};

use crate::conform::failure::{Failure, Response};
use crate::conform::known::CaseId;
use crate::conform::name::FindingName;
use crate::conform::role::{Exhibit, Format, Role, Traits};

pub struct Sample<R: Role> {
    pub id: CaseId,
    /// Absent for a replayed file.
    pub scenario: Option<R::Scenario>,
    pub trial: R::Trial,
    /// Worked out when first needed, as most cases pass.
    traits: OnceLock<Traits>,
}

impl<R: Role> Sample<R> {
    pub fn new(id: CaseId, scenario: Option<R::Scenario>, trial: R::Trial) -> Self {
        Self { id, scenario, trial, traits: OnceLock::new() }
    }

    /// `None` for a scenario that the program does not declare.
    pub fn of(role: &R, id: CaseId, scenario: R::Scenario) -> Option<Self> {
        role.prepare(&scenario).map(|trial| Self::new(id, Some(scenario), trial))
    }

    pub fn traits(&self, role: &R) -> &Traits {
        self.traits.get_or_init(|| role.traits(&self.trial))
    }

    pub fn example(&self, role: &R, failure: Failure) -> Example {
        let (mut traits, exhibit) = (self.traits(role).clone(), role.exhibit(&self.trial));
        crate::conform::features::drop_implied(&mut traits.features);
        let name = FindingName::new(failure.symptom, &traits);
        Example { name, failure, traits, exhibit, case: self.id.clone() }
    }
}

/// A failure with the input that shows it.
#[derive(Clone)]
pub struct Example {
    pub name: FindingName,
    pub failure: Failure,
    pub traits: Traits,
    pub exhibit: Exhibit,
    /// The case that it was shrunk from.
    pub case: CaseId,
}

/// The result of shrinking a failure.
pub struct Shrunk {
    pub example: Example,
    /// What a later failure must have to be taken for the same, if any may be.
    pub pattern: Option<Traits>,
}

impl Shrunk {
    /// A failure that its input does not show in a fresh program.
    pub fn unrepeatable(mut example: Example, pattern: Option<Traits>) -> Self {
        example.name = FindingName::unrepeatable(example.failure.symptom);
        Self { example, pattern }
    }
}

/// What came of one case.
pub struct Tried<R: Role> {
    pub format: Option<Format>,
    /// Absent if the program does not declare it.
    pub sample: Option<Arc<Sample<R>>>,
    pub failed: bool,
    pub allowed: Option<(&'static str, Response)>,
    /// Its failures, and any that came to light with it and belong to an earlier case.
    pub wrongs: Vec<Wrong<R>>,
}

pub struct Wrong<R: Role> {
    pub sample: Arc<Sample<R>>,
    pub failure: Failure,
    pub stage: Stage,
}

/// How far a failure has come towards its finding.
pub enum Stage {
    Waiting,
    /// An earlier failure is like it, so it needs no shrinking.
    Precedented,
    Shrinking,
    Shrunk(Box<Shrunk>),
}
