//! What must hold of `check` and `repair` on a damaged partition.
//!
//! A [`Specimen`] holds the files and the truth about them, and a [`Trial`] what the two commands
//! made of it. Some promises can be judged by that truth alone. The others need Kafka's answers,
//! which `cargo xtask kafka partition` gets and the [`corpus`] keeps.

mod copy;
pub mod corpus;
mod findings;
mod promise;
mod reader;
mod served;
mod specimen;
mod trial;
mod witness;

use arbitrary::Unstructured;

pub use promise::{Broken, Promise};
pub use served::{Answer, Question, Start, Verdict};
pub use specimen::Specimen;
pub use trial::{Repaired, Trial};
pub use witness::Hidden;

use crate::cases::partition::Damaged;
use crate::selftest::oracle::Violation;

/// The `partition` fuzz target. Takes `input` as the entropy of a damaged partition.
pub fn check(input: &[u8]) -> Result<(), Violation> {
    let case = Damaged::draw(&mut Unstructured::new(input));
    check_case(&case).map_err(|broken| Violation(format!("{broken}\nin the {case}")))
}

/// Every promise that needs no answer from Kafka.
pub fn check_case(case: &Damaged) -> Result<(), Broken> {
    Trial::of(&Specimen::of(case))?.against_the_model()
}
