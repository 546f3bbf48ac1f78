//! A decoder in this process.

use super::{DecoderRole, Reading, Trial};
use crate::conform::protocol::{Greeting, Reply};
use crate::conform::role::{Halt, Patience, Probe};
use crate::conform::transport::in_process::catching_message;
use crate::kafka::catalogue::Entry;
use crate::kafka::decode::Decoder;
use crate::kafka::verdict::Verdict;

/// A decoder under test, in this process.
///
/// A panic is caught and reported. A hang or an abort cannot be: to have those blamed on the right
/// case, put the decoder behind the protocol.
pub trait Subject {
    /// Decodes `log`, the records of one partition in a fetch response.
    ///
    /// `entry` is always [`Entry::Fetch`], unless the greeting declares others.
    fn decode(&mut self, entry: Entry, log: &[u8]) -> Reply;

    /// What the decoder can be asked. Cases outside that are skipped.
    fn greeting(&self) -> Greeting {
        Greeting::new(std::any::type_name::<Self>())
    }
}

impl Subject for Decoder {
    fn decode(&mut self, entry: Entry, log: &[u8]) -> Reply {
        Verdict::of(self, entry, log).into()
    }

    fn greeting(&self) -> Greeting {
        Greeting::ours()
    }
}

impl<S: Subject> Subject for &mut S {
    fn decode(&mut self, entry: Entry, log: &[u8]) -> Reply {
        S::decode(self, entry, log)
    }

    fn greeting(&self) -> Greeting {
        S::greeting(self)
    }
}

/// A [`Subject`] as a probe.
pub struct InProcess<S, F> {
    /// The decoder.
    pub subject: S,
    /// Gives a fresh one, if that can be done.
    pub renew: F,
}

impl<S: Subject, F: FnMut() -> Option<S>> Probe<DecoderRole> for InProcess<S, F> {
    fn observe(&mut self, role: &DecoderRole, trial: &Trial, _: Patience) -> Result<Reading, Halt> {
        Ok(read(&mut self.subject, role, trial))
    }

    fn restart(&mut self) -> bool {
        (self.renew)().map(|fresh| self.subject = fresh).is_some()
    }
}

pub fn read(subject: &mut impl Subject, role: &DecoderRole, trial: &Trial) -> Reading {
    let Ok(reading) = Reading::of(&role.greeting, trial, |log| {
        let crashed = |message| Reply { crash: Some(message), ..Reply::default() };
        let reply = catching_message(|| subject.decode(trial.entry, log)).unwrap_or_else(crashed);
        Ok::<_, std::convert::Infallible>(reply)
    });
    reading
}
