//! Names what a log is wrapped in.
