//! Property tests, corpus replay, and tests of the command line.

#[cfg(feature = "cli")]
mod adapters;
mod bytes;
mod check;
#[cfg(feature = "cli")]
mod cli;
mod conform;
mod corpus;
mod decoder;
mod docs;
mod faults;
mod shared;
mod support;
mod valid;
