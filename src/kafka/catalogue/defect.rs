//! An error together with the numbers that its message quotes.

use std::fmt;

use super::{Cause, ControlKind, ErrorId, Origin};

/// What is wrong, without where. The decoder reports one, and a fault predicts one.
///
/// It displays as Kafka's message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Defect {
    /// Which error.
    pub id: ErrorId,
    /// The numbers in the message, in order; 0 where it has fewer.
    pub numbers: [i64; 2],
    /// What the codec found, if the error comes from one.
    pub cause: Option<Cause>,
}

impl Defect {
    /// The simple name of the exception class that Kafka throws.
    pub fn class(&self) -> &'static str {
        self.id.facts().class
    }

    /// Whether the message is Kafka's to the letter, and not the JVM's or a codec library's.
    pub fn has_kafkas_words(&self) -> bool {
        let facts = self.id.facts();
        let quoted = self.cause.filter(|_| facts.message == "{cause}");
        facts.origin == Origin::Designed && quoted.is_none_or(|cause| cause.facts().exact)
    }

    fn fill_in(&self, template: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = self.numbers;
        for (index, part) in template.split(['{', '}']).enumerate() {
            match (index % 2, part, self.cause) {
                (1, "0", _) => write!(f, "{first}")?,
                (1, "1", _) => write!(f, "{second}")?,
                (1, "hex", _) => write!(f, "{first:x}")?,
                (1, "type", _) => f.write_str(ControlKind::from_id(first as i16).name())?,
                (1, "cause", Some(cause)) => self.fill_in(cause.facts().message, f)?,
                _ => f.write_str(part)?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fill_in(self.id.facts().message, f)
    }
}

impl std::error::Error for Defect {}

impl From<ErrorId> for Defect {
    fn from(id: ErrorId) -> Self {
        id.with_both(0, 0)
    }
}

impl ErrorId {
    /// This error, quoting one number.
    pub fn with(self, number: impl Into<i64>) -> Defect {
        self.with_both(number, 0)
    }

    /// This error, quoting two numbers.
    pub fn with_both(self, first: impl Into<i64>, second: impl Into<i64>) -> Defect {
        Defect { id: self, numbers: [first.into(), second.into()], cause: None }
    }

    /// This error, as the result of a codec's failure.
    pub fn because(self, cause: Cause) -> Defect {
        Defect { cause: Some(cause), ..self.into() }
    }
}
