//! A broker's answer to a batch that it does not store.

use std::fmt::{self, Display, Write};

use super::records::Rejected;
use super::{Reason, Rule};
use crate::kafka::decode;

/// Why a broker refuses a batch. It displays as Kafka's exception.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Refusal {
    /// What Kafka throws.
    pub reason: Reason,
    /// Kafka's message.
    pub message: String,
    /// Where reading failed, if that is the reason.
    pub error: Option<decode::Error>,
    pub(super) rejected: Option<Box<Rejected>>,
}

/// One entry of the `record_errors` in a response.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordError {
    /// Which record of the batch, from 0.
    pub index: usize,
    /// The rule that it breaks.
    pub rule: Rule,
    /// Kafka's message.
    pub message: String,
}

impl Refusal {
    /// The error code in the response.
    pub fn code(&self) -> i16 {
        self.reason.code()
    }

    /// The reason, or where that only sums up the records' errors, the first that gave its code.
    pub fn cause(&self) -> Reason {
        let rules = self.rejected.iter().flat_map(|rejected| rejected.rules());
        rules.map(Reason::Rule).find(|rule| rule.code() == self.code()).unwrap_or(self.reason)
    }

    /// The records that are at fault, in order.
    pub fn record_errors(&self) -> impl ExactSizeIterator<Item = RecordError> {
        static NONE: Rejected = Rejected::NONE;
        self.rejected.as_deref().unwrap_or(&NONE).errors()
    }
}

impl Rule {
    /// Kafka's message, with `parts` in the order of its braces.
    #[cold]
    pub(super) fn message(self, parts: &[&dyn Display]) -> String {
        let (mut message, mut parts) = (String::new(), parts.iter());
        for (index, text) in self.facts().message.split(['{', '}']).enumerate() {
            match if index % 2 == 1 { parts.next() } else { None } {
                Some(part) => write!(message, "{part}").expect("a string takes any text"),
                None => message += text,
            }
        }
        message
    }

    #[cold]
    pub(super) fn refusal(self, parts: &[&dyn Display]) -> Refusal {
        Refusal { reason: self.into(), message: self.message(parts), error: None, rejected: None }
    }
}

/// Returns the refusal of a rule if it is broken. Only then are the parts of its message made.
macro_rules! refuse_if {
    ($broken:expr, $rule:ident $(, $part:expr)*) => {
        if $broken {
            return Err($crate::kafka::produce::Rule::$rule.refusal(&[$(&{ $part }),*]));
        }
    };
}

pub(super) use refuse_if;

impl From<decode::Error> for Refusal {
    #[cold]
    fn from(error: decode::Error) -> Self {
        let (reason, message) = (error.id().into(), error.defect.to_string());
        Self { reason, message, error: Some(error), rejected: None }
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason.class(), self.message)
    }
}

impl std::error::Error for Refusal {}
