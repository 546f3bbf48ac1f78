//! What a producer sends to one partition, perhaps with a named fault, and how a broker must answer.
//!
//! The answers are worked out from the model, and never by the rules that they predict.
//!
//! ```
//! use batchfuzz::produced::{Answer, FaultKind, Sending};
//! use batchfuzz::{Codec, produce::Rule};
//!
//! let fault = FaultKind::named("last-delta-zero").unwrap().variant(0);
//! let built = Sending { fault: Some(fault), ..Sending::plain(Codec::Lz4) }.build().unwrap();
//! assert_eq!(built.predicted, [Answer::Refused(Rule::CountMismatch.into())]);
//! ```

mod build;
mod fault;
mod generate;
mod shrink;
mod suite;
mod wire;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use fault::{Fault, FaultKind};
pub use generate::Generator;
pub use suite::{named, topics};
pub use wire::{Records, as_produced};

use crate::cases::model::{Batch, Producer, Record};
use crate::kafka::catalogue::Codec;
use crate::kafka::produce::{Hazard, Reason, Settings};
use crate::kafka::{json, received};

/// The broker's clock in every model.
pub const NOW: i64 = 1_700_000_000_000;

/// Batches that go to an empty partition, each in a request of its own.
///
/// Building makes each batch what a producer would send under the settings: it drops gaps and
/// what only a broker writes, brings timestamps within the limits, and gives keys where needed.
#[derive(Clone, PartialEq)]
pub struct Sending {
    /// The settings of the topic and the requests. A fault can change them to suit itself.
    pub settings: Settings,
    /// The idempotent producer of all the batches, with the sequence of the first.
    pub producer: Option<Producer>,
    /// The batches. The last may carry a [fault of reading](crate::fault) in place of `fault`.
    pub batches: Vec<Batch>,
    /// The edit to the last batch.
    pub fault: Option<Fault>,
}

/// The requests of a [`Sending`] as they go on the wire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requests {
    /// The settings of the topic and the requests.
    pub settings: Settings,
    /// The broker's clock.
    #[serde(with = "json::decimal")]
    pub now: i64,
    /// The partition's records in each request, in order.
    pub records: Vec<Records>,
}

/// The requests of a [`Sending`], and what Kafka makes of them.
#[derive(Clone, Debug)]
pub struct Built {
    /// What is sent.
    pub requests: Requests,
    /// The answer to each request, but for one with a fault of reading.
    pub predicted: Vec<Answer>,
}

/// What a broker does with one request.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// It stores the batch.
    Stored {
        /// The offset in the response.
        base_offset: i64,
        /// The records as they are stored. There are none if a consumer fails on them.
        records: Vec<received::Record>,
        /// What is wrong with the batch all the same.
        hazards: Vec<Hazard>,
    },
    /// It answers with the offset at which the batch is stored already.
    Duplicate(i64),
    /// It refuses the batch, for this [cause](crate::produce::Refusal::cause).
    Refused(Reason),
}

impl Sending {
    /// One small batch, under the default settings.
    pub fn plain(codec: Codec) -> Self {
        let record = |index| Record { timestamp: NOW + index, ..Record::new("key", "value") };
        Self::of(Batch::new(2, codec, [0, 1, 2].map(record)))
    }

    /// This batch, under the default settings.
    pub fn of(batch: Batch) -> Self {
        Self { settings: Settings::default(), producer: None, batches: vec![batch], fault: None }
    }
}

/// It shows the batches as they are sent.
impl fmt::Display for Sending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sent = self.suited();
        let Self { settings, batches, fault, .. } = sent.as_ref().unwrap_or(self);
        write!(f, "{settings}")?;
        batches.iter().try_for_each(|batch| write!(f, "\n  {batch}"))?;
        match fault {
            Some(fault) => write!(f, "\n  with the fault {fault:?}: {}", fault.kind.description),
            None => Ok(()),
        }
    }
}

/// proptest and cargo-fuzz print failures with `Debug`, so this is the readable form too.
impl fmt::Debug for Sending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
