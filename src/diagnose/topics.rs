//! Every catalogue in one list, from which `explain` answers and `docs/errors.md` is made.

use super::{Condition, Notice};
use crate::kafka::catalogue::{Cause, ErrorId, Quirk, Topic};
use crate::kafka::produce::{Hazard, Rule};

/// One catalogue.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Catalogue {
    /// What its entries are.
    pub title: &'static str,
    /// Where a user meets them, in Markdown.
    pub introduction: &'static str,
    /// Its entries.
    pub topics: Vec<Topic>,
}

/// Every id that batchfuzz can report or explain.
pub fn catalogues() -> Vec<Catalogue> {
    vec![
        catalogue(
            "Errors on reading",
            "Kafka refuses a batch with one of these. Ids that start with `x-` are its accidents: \
            the class is what the JVM throws, and the message is batchfuzz's.",
            ErrorId::ALL,
        ),
        catalogue(
            "Codec failures",
            "These are the `{cause}` of `codec-open-failed` and `legacy-decompress-failed`, and \
            lie behind `decompress-failed` and `trailing-check-failed`.",
            Cause::ALL,
        ),
        catalogue(
            "Quirks",
            "Kafka accepts these. Any of them makes a log *tolerated* for `conform`, and `check` \
            reports the misleading ones.",
            Quirk::ALL,
        ),
        catalogue(
            "Refusals on produce",
            "A broker answers a produced batch with one of these, or with an error on reading. \
            They are in the order in which Kafka checks. Ids that start with `x-` are its \
            accidents, and have the error code -1.",
            Rule::ALL,
        ),
        catalogue(
            "Hazards on produce",
            "A broker acknowledges these batches, and `check --produce` reports them.",
            Hazard::ALL,
        ),
        catalogue(
            "Conditions of a file or a partition",
            "`check` reports these where Kafka has no error, or none that tells.",
            Condition::ALL,
        ),
        catalogue(
            "Messages of brokers and clients",
            "`explain` also knows these, with their variants and the wordings of older releases.",
            Notice::ALL,
        ),
    ]
}

fn catalogue(
    title: &'static str,
    introduction: &'static str,
    all: &[impl Copy + Into<Topic>],
) -> Catalogue {
    Catalogue { title, introduction, topics: all.iter().map(|&one| one.into()).collect() }
}
