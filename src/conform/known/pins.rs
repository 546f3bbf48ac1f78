//! The lines of a known-failures file that batchfuzz writes for itself. To a reader that does not
//! know them they are comments.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash32;

use crate::conform::failure::Failure;
use crate::conform::name::FindingName;
use crate::conform::role::Role;

const PREFIX: &str = "#= ";
const HEADING: &str = "Written by batchfuzz: the cases that were run, and how each of them failed.";

/// Which case a trial is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CaseId {
    Named(String),
    /// A named case that only a timed run has.
    Slow(String),
    Generated {
        seed: u64,
        number: u64,
    },
    /// A file, by its path.
    Replayed(String),
}

impl CaseId {
    /// The name that a filter is matched against.
    pub fn name(&self) -> String {
        match self {
            Self::Named(name) | Self::Slow(name) | Self::Replayed(name) => name.clone(),
            Self::Generated { number, .. } => format!("generated/{number}/"),
        }
    }

    pub fn seed(&self) -> Option<u64> {
        match self {
            Self::Generated { seed, .. } => Some(*seed),
            _ => None,
        }
    }

    pub fn passes(&self, filter: Option<&str>) -> bool {
        filter.is_none_or(|filter| self.name().contains(&filter.to_ascii_lowercase()))
    }
}

/// The named suite, or the first generated cases of one seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// `None` for the named suite.
    pub seed: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cases: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub filter: Option<String>,
    /// Which cases bore those names or numbers then. See [`Editions`].
    #[serde(default)]
    pub edition: u32,
}

/// Digests of a role's cases. Pins of another edition say nothing of which cases passed.
///
/// A release may change any case under its old name or number, so each has editions of its own.
/// Between releases they change with the suite's names, and with a sample of the generator.
#[derive(Clone, Copy)]
pub struct Editions {
    named: u32,
    generated: u32,
}

impl Editions {
    /// How many generated cases stand for the generator.
    const SAMPLE: u64 = 48;

    pub fn new<R: Role>(role: &R, named: &[(String, R::Scenario)]) -> Self {
        let add = |digest, text: &str| XxHash32::oneshot(digest, text.as_bytes());
        let release = add(0, env!("CARGO_PKG_VERSION"));
        let sample = (0..Self::SAMPLE).filter_map(|seed| role.prepare(&role.generated(seed)));
        Self {
            named: named.iter().map(|one| one.0.as_str()).fold(release, add),
            generated: sample
                .fold(release, |digest, one| add(digest, &role.exhibit(&one).description)),
        }
    }

    /// That of a seed's cases, or of the named suite.
    pub fn of(self, seed: Option<u64>) -> u32 {
        if seed.is_some() { self.generated } else { self.named }
    }
}

impl Scope {
    pub fn covers(&self, case: &CaseId) -> bool {
        let in_range = match case {
            CaseId::Named(_) => self.seed.is_none(),
            CaseId::Generated { seed, number } => self.seed == Some(*seed) && *number < self.cases,
            CaseId::Slow(_) | CaseId::Replayed(_) => false,
        };
        in_range && case.passes(self.filter.as_deref())
    }

    pub fn includes(&self, other: &Self) -> bool {
        let is_as_wide = self.filter.is_none() || self.filter == other.filter;
        self.seed == other.seed && self.cases >= other.cases && is_as_wide
    }
}

/// A digest of one case and of the way in which it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mark([u8; 4]);

impl Mark {
    pub fn of(case: &CaseId, failure: &Failure) -> Self {
        let symptom = failure.symptom;
        let seed = case.seed().map(|seed| seed.to_string()).unwrap_or_default();
        let text = format!("{seed} {} {} {}", case.name(), symptom.name, symptom.level);
        Self(XxHash32::oneshot(failure.way, text.as_bytes()).to_be_bytes())
    }
}

/// What one entry stands for in the named suite, or among the cases of one seed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    pub finding: FindingName,
    pub seed: Option<u64>,
    /// The numbers of a few generated cases that show it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first: Vec<u64>,
    /// Whether it was seen in a replayed file or only in slow cases, which a default run lacks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replayed: bool,
    /// The names of its other smallest inputs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shapes: Vec<FindingName>,
    /// The program's messages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub words: BTreeSet<Box<str>>,
    #[serde(with = "marks")]
    pub marks: BTreeSet<Mark>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

mod marks {
    use serde::{Deserializer, Serializer};

    use super::{BTreeSet, Mark};
    use crate::kafka::json::bytes;

    pub fn serialize<S: Serializer>(marks: &BTreeSet<Mark>, to: S) -> Result<S::Ok, S::Error> {
        bytes::serialize(&marks.iter().flat_map(|mark| mark.0).collect::<Vec<_>>(), to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeSet<Mark>, D::Error> {
        Ok(bytes::deserialize(from)?.as_chunks().0.iter().copied().map(Mark).collect())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PinLine {
    Heading,
    Ran(Scope),
    Pin(Pin),
}

impl PinLine {
    /// `None` for a line of the user's.
    pub fn parse(line: &str) -> Result<Option<Self>, &'static str> {
        match line.strip_prefix(PREFIX) {
            Some(HEADING) => Ok(Some(Self::Heading)),
            Some(json) if json.starts_with('{') => serde_json::from_str(json)
                .map(Some)
                .map_err(|_| "was written by batchfuzz and is damaged; delete it, and update"),
            _ => Ok(None),
        }
    }
}

impl fmt::Display for PinLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Heading => write!(f, "{PREFIX}{HEADING}"),
            _ => write!(f, "{PREFIX}{}", serde_json::to_string(self).map_err(|_| fmt::Error)?),
        }
    }
}
