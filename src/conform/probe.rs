//! What the runner needs of a decoder, whether it is in this process or in another.

use super::grade::Failure;
use crate::conform::protocol::{Greeting, Reply};
use crate::kafka::catalogue::Entry;

/// A decoder as the runner sees it: a [`Subject`](super::Subject), or an adapter's process.
pub trait Probe {
    /// What it can be asked.
    fn introduction(&self) -> Greeting;

    /// Its reply to one log.
    fn ask(&mut self, entry: Entry, log: &[u8], patience: Patience) -> Result<Reply, Halt>;
}

/// How an adapter's process is waited for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// For the reply.
    Usual,
    /// Also for a sign of life after the reply, so that dying then is blamed on this case.
    Thorough,
    /// As `Thorough`, but not for long: a hang is being shrunk.
    Brief,
}

/// Why an adapter's process gave no reply.
#[derive(Debug)]
pub enum Halt {
    /// It broke down, and will be started again.
    BrokeDown(Failure),
    /// It cannot be started.
    CannotRun(String),
    /// The user asked to stop.
    Interrupted,
}

impl std::fmt::Display for Halt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::BrokeDown(failure) => write!(f, "the adapter broke down: {}", failure.actual),
            Self::CannotRun(reason) => f.write_str(reason),
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Halt {}
