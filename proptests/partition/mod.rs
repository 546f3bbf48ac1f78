//! The partition model, its damage, and what `check` and `repair` must make of them.

mod corpus;
mod damage;
mod judging;
mod model;
