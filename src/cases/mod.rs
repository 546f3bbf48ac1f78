//! What we make: models, their bytes, named faults, and ways to draw, mutate and shrink them.

pub(crate) mod case;
mod compare;
pub(crate) mod encode;
pub mod fault;
pub mod fetches;
pub mod generate;
pub mod model;
pub mod mutate;
pub mod partition;
pub mod produced;
pub mod shrink;
#[cfg(feature = "proptest")]
pub mod strategy;
