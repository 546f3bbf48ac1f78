//! Property tests, corpus replay, and tests of the command line.

mod bytes;
mod corpus;
mod docs;
mod faults;
mod support;
mod valid;
