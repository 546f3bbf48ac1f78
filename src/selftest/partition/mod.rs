//! What must hold of `check` and `repair` on a damaged partition.

mod served;
mod specimen;
mod witness;

pub use served::{Answer, Question, Start, Verdict};
pub use specimen::Specimen;
pub use witness::Hidden;
