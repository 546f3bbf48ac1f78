//! A decoder in another process, behind the protocol.

use serde::Serialize;

use super::{DecoderRole, Reading, Trial};
use crate::conform::protocol::Reply;
use crate::conform::role::{Halt, Patience, Probe};
use crate::conform::transport::child::Program;
use crate::kafka::catalogue::Entry;
use crate::kafka::json;

/// A request to a decoder, but for its id.
#[derive(Serialize)]
pub struct Question<'a> {
    /// How to read the log.
    pub entry: Entry,
    /// The log.
    #[serde(serialize_with = "json::bytes::serialize")]
    pub data: &'a [u8],
}

impl Probe<DecoderRole> for Program {
    fn observe(
        &mut self,
        role: &DecoderRole,
        trial: &Trial,
        patience: Patience,
    ) -> Result<Reading, Halt> {
        let is_cold = !self.is_running();
        let mut ask = |data: &[u8], patience| -> Result<Reply, Halt> {
            self.send(&Question { entry: trial.entry, data })?;
            self.wait(self.timeout(patience))
        };
        // A runtime that is still warming up must not pass for one that hangs.
        if is_cold && patience == Patience::Brief {
            ask(&[], Patience::Full)?;
        }
        Reading::of(&role.greeting, trial, |log| ask(log, patience))
    }

    fn restart(&mut self) -> bool {
        self.stop();
        true
    }
}
