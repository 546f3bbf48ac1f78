//! What a broker does with a produced batch: Kafka's checks in Kafka's order, each with its error
//! code and message, and what is rewritten before the batch is stored.
//!
//! ```
//! use batchfuzz::produce::{Leader, Settings};
//! use batchfuzz::{Decoder, model::Log};
//!
//! let (mut leader, mut decoder) = (Leader::new(Settings::default()), Decoder::new());
//! let now = 1_700_000_000_000;
//!
//! let batch = Log::of_one_record().encode();
//! assert_eq!(leader.append(&mut decoder, &batch, now).unwrap().base_offset, 0);
//! assert_eq!(leader.append(&mut decoder, &batch, now).unwrap().base_offset, 1);
//!
//! let numbered = Log { first_offset: 5, ..Log::of_one_record() }.encode();
//! let refusal = leader.append(&mut decoder, &numbered, now).unwrap_err();
//! assert_eq!((refusal.code(), refusal.cause().name()), (87, "base-offset-nonzero"));
//! ```

mod appended;
mod hazards;
mod leader;
mod producers;
mod rebuild;
mod records;
mod refusal;
mod request;
mod rules;
mod settings;

pub use appended::{Appended, Review};
pub use hazards::{Hazard, HazardFacts};
pub use leader::Leader;
pub use refusal::{RecordError, Refusal};
pub use rules::{Reason, Rule, RuleFacts, code_name};
pub use settings::{Settings, TimestampType};

/// The broker's clock as it stands, in milliseconds since the epoch.
pub fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
