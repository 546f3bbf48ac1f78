//! Property tests, corpus replay, and tests of the command line.

#[cfg(feature = "cli")]
mod adapters;
mod bytes;
mod check;
#[cfg(feature = "cli")]
mod cli;
mod conform;
mod consume;
mod corpus;
mod decoder;
mod docs;
#[cfg(feature = "cli")]
mod explain;
mod faults;
mod features;
mod layers;
mod partition;
mod produce;
mod salvage;
mod shared;
mod support;
mod valid;
mod whole_partition;
