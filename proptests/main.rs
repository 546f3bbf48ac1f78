//! Property tests, corpus replay, and tests of the command line.

mod bytes;
mod faults;
mod support;
mod valid;
