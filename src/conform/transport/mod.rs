//! The ways to reach the code under test.

#[cfg(feature = "wire")]
pub mod live;
#[cfg(feature = "wire")]
pub mod loopback;
