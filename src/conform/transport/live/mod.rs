//! A client for a running broker or proxy, which sends record bytes exactly as they are given.
//!
//! What it sends can be malformed, so it has two guards. It connects only where its [`Reach`]
//! allows, and it writes only to topics that it has made itself, which it deletes when dropped.

mod address;
mod cluster;
mod connection;
mod error;
mod topics;

pub use address::{Address, BadAddress, Reach};
pub use cluster::{Cluster, Fetched, Produced};
pub use error::Error;
pub(crate) use error::shown_code;
pub use topics::Topic;
