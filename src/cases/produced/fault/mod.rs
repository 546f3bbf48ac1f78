//! Named edits to the last batch of a sending, each with the broker's exact answer.
//!
//! Sizes and CRCs are repaired, so the edit is all that is wrong. Some edits go up to the edge of a
//! rule and no further, and predict that the batch is stored.

/// Declares a table of faults. Each gives what it needs, the edit in plain words, and the edit.
macro_rules! faults {
    ($($name:literal [$($need:expr),*] $edit:literal, |$victim:ident| $body:block)*) => {
        pub(super) static FAULTS: &[super::FaultKind] = &[$(super::FaultKind {
            name: $name,
            description: $edit,
            needs: &[$($need),*],
            edit: |$victim| $body,
        }),*];
    };
}

mod header;
mod need;
mod producer;
mod record;
mod request;
pub(super) mod topics;
mod victim;

use std::fmt;

use super::{Answer, Sending};
use crate::kafka::produce::{Hazard, Reason};
use need::Need;
pub(super) use victim::Victim;

/// A way to get a produced batch wrong.
pub struct FaultKind {
    /// Names the edit, as a rule's id names the defect.
    pub name: &'static str,
    /// The edit in plain words.
    pub description: &'static str,
    needs: &'static [Need],
    /// `None` if this batch does not suit the edit after all.
    edit: fn(&mut Victim<'_, '_>) -> Option<Outcome>,
}

/// A kind of fault with its choices made.
#[derive(Clone, Copy, PartialEq)]
pub struct Fault {
    /// The edit.
    pub kind: &'static FaultKind,
    /// Picks among the edit's values. Any number will do, and 0 is the plainest.
    pub variant: u32,
}

pub(super) enum Outcome {
    /// The victim's records are stored.
    Stored(Vec<Hazard>),
    Other(Answer),
}

impl FaultKind {
    /// Every kind.
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        [header::FAULTS, request::FAULTS, record::FAULTS, producer::FAULTS].into_iter().flatten()
    }

    /// The kind with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|kind| kind.name == name)
    }

    /// This edit, with the values that `variant` picks.
    pub fn variant(&'static self, variant: u32) -> Fault {
        Fault { kind: self, variant }
    }

    /// Whether it makes a batch of a megabyte.
    pub(super) fn is_bulky(&self) -> bool {
        self.needs.iter().any(|need| matches!(need, Need::Bulk))
    }
}

impl PartialEq for FaultKind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Fault {
    pub(super) fn suit(self, sending: &mut Sending) {
        self.kind.needs.iter().for_each(|need| need.meet(sending));
    }

    pub(super) fn apply(self, victim: &mut Victim<'_, '_>) -> Option<Outcome> {
        victim.dice = self.variant;
        (self.kind.edit)(victim)
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (variant {})", self.kind.name, self.variant)
    }
}

fn refused(reason: impl Into<Reason>) -> Option<Outcome> {
    Some(Outcome::Other(Answer::Refused(reason.into())))
}

fn stored(hazards: impl IntoIterator<Item = Hazard>) -> Option<Outcome> {
    Some(Outcome::Stored(hazards.into_iter().collect()))
}
