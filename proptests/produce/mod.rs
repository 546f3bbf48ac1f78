//! A broker's rules, and the commands that are built on them.

#[cfg(feature = "cli")]
mod broker;
#[cfg(feature = "cli")]
mod cli;
mod docs;
mod recorded;
mod rules;
