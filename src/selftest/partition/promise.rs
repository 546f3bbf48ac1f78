//! The promises of `check` and `repair`, by name.

use std::fmt;

/// One thing that must hold. `docs/partition-damage.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Promise {
    NoFalseAlarm,
    HarmIsFound,
    BlameIsRight,
    SeekWorks,
    RestartIsForetold,
    RefusalIsNeeded,
    CopyPassesCheck,
    CopyIsServed,
    SparedRecordsStay,
    NoWrongRecord,
    LogEndStays,
    HeadersAreMended,
    LossesAreListed,
    OneBitIsMended,
}

/// A promise that was not kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Broken {
    /// Which one.
    pub promise: Promise,
    /// What happened.
    pub detail: String,
}

impl Promise {
    pub(super) fn broken(self, detail: impl ToString) -> Broken {
        Broken { promise: self, detail: detail.to_string() }
    }

    pub(super) fn require(
        self,
        holds: bool,
        detail: impl FnOnce() -> String,
    ) -> Result<(), Broken> {
        if holds { Ok(()) } else { Err(self.broken(detail())) }
    }

    /// Fails if there is a counterexample.
    pub(super) fn forbid(self, detail: Option<String>) -> Result<(), Broken> {
        detail.map_or(Ok(()), |detail| Err(self.broken(detail)))
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.promise, self.detail)
    }
}

impl std::error::Error for Broken {}
