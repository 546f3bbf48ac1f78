//! An adapter that is asked about many logs at once.

use super::decoder::Question;
use super::protocol::{Greeting, Reply};
use super::role::{Halt, Patience};
use super::transport::child::Program;
use crate::kafka::catalogue::Entry;

/// An adapter's process.
pub struct Process(pub(crate) Program);

/// Something that has greeted.
pub trait Probe {
    /// Its greeting.
    fn introduction(&self) -> Greeting;
}

impl Probe for Process {
    fn introduction(&self) -> Greeting {
        self.0.greeting().clone()
    }
}

impl Process {
    /// The replies to several logs, sent without waiting.
    pub fn ask_all(&mut self, logs: &[(Entry, &[u8])]) -> Result<Vec<Reply>, Halt> {
        logs.iter().try_for_each(|&(entry, data)| self.0.send(&Question { entry, data }))?;
        let timeout = self.0.timeout(Patience::Full);
        logs.iter().map(|_| self.0.wait(timeout)).collect()
    }
}
