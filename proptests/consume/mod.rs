//! The consumer's rules, the loopback broker, and the consumer role.

#[cfg(feature = "wire")]
mod broker;
#[cfg(feature = "wire")]
mod client;
#[cfg(feature = "wire")]
mod planted;
mod rules;
