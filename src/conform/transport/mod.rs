//! The ways to reach the code under test.

#[cfg(feature = "process")]
pub mod child;
pub mod client;
pub mod in_process;
#[cfg(feature = "wire")]
pub mod live;
#[cfg(feature = "wire")]
pub mod loopback;
