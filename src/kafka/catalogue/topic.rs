//! An entry of any catalogue, in the one form in which it is looked up and documented.

use super::{Cause, Effect, ErrorId, Quirk};

/// What batchfuzz can say about an id.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Topic {
    /// The one spelling used in documentation, corpus and reports.
    pub id: &'static str,
    /// The simple name of the exception class that Kafka throws, if it throws one.
    pub class: Option<&'static str>,
    /// Kafka's message, with its variable parts in braces.
    pub message: Option<&'static str>,
    /// What is wrong.
    pub meaning: &'static str,
    /// What to do about it.
    pub remedy: &'static str,
    /// What only this catalogue has, such as a severity or an error code.
    pub remark: Option<String>,
}

impl Topic {
    pub(crate) fn new(id: &'static str, meaning: &'static str, remedy: &'static str) -> Self {
        Self { id, meaning, remedy, ..Self::default() }
    }
}

impl From<ErrorId> for Topic {
    fn from(id: ErrorId) -> Self {
        let facts = id.facts();
        let (class, message) = (Some(facts.class), Some(facts.message));
        Self { class, message, ..Self::new(id.name(), facts.meaning, facts.remedy) }
    }
}

impl From<Cause> for Topic {
    fn from(cause: Cause) -> Self {
        let (facts, remedy) = (cause.facts(), ErrorId::DecompressFailed.facts().remedy);
        let remark = (!facts.exact).then(|| "The codec library's text varies.".into());
        let message = Some(facts.message);
        Self { message, remark, ..Self::new(cause.name(), facts.meaning, remedy) }
    }
}

impl From<Quirk> for Topic {
    fn from(quirk: Quirk) -> Self {
        let facts = quirk.facts();
        let (effect, remedy) = match facts.effect {
            Effect::Harmless => ("harmless", "None: no record is lost."),
            Effect::Ambiguous => ("ambiguous", "Fix the writer. No record is lost."),
            Effect::Misleading => ("misleading", Quirk::REMEDY),
        };
        let remark = Some(format!("It is {effect}."));
        Self { remark, ..Self::new(quirk.name(), facts.meaning, remedy) }
    }
}
