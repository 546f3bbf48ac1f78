//! Tests anyone's decoder against Kafka's verdicts.
//!
//! A Rust decoder implements [`Subject`]. It then gets the whole suite as a test from
//! [`conformance_test!`](crate::conformance_test), and a differential fuzz target from
//! [`differential_target!`](crate::differential_target). Any other decoder speaks the
//! [protocol](crate::protocol) to `batchfuzz conform`.
//!
//! ```
//! use batchfuzz::conform::{self, Subject};
//! use batchfuzz::protocol::Reply;
//! use batchfuzz::Entry;
//!
//! struct ReadsNothing;
//!
//! impl Subject for ReadsNothing {
//!     fn decode(&mut self, _: Entry, _log: &[u8]) -> Reply {
//!         Reply::accepted(Vec::new())
//!     }
//! }
//!
//! let options = conform::Options { filter: Some("v2/none/count-negative/".into()), ..Default::default() };
//! let report = conform::run(&mut ReadsNothing, &options);
//! assert_eq!(report.findings[0].name, "accepts/v2-none/negative-count");
//! ```

mod differential;
mod features;
mod grade;
mod known;
mod probe;
#[cfg(feature = "process")]
pub mod process;
// Its public path is `batchfuzz::protocol`.
#[doc(hidden)]
pub mod protocol;
mod report;
mod runner;
pub mod suite;
#[doc(hidden)]
pub mod transport;
mod trial;
mod valid_logs;
mod worker;

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub use differential::Differential;
pub use grade::{Failure, Symptom};
pub use known::KnownFailures;
#[doc(hidden)]
pub use probe::{Halt, Patience, Probe};
pub use report::{Finding, Report, Tally};
pub use runner::Options;
#[doc(hidden)]
pub use runner::Runner;

use crate::conform::protocol::{Greeting, Reply};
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

impl<S: Subject> Probe for S {
    fn introduction(&self) -> Greeting {
        self.greeting()
    }

    fn ask(&mut self, entry: Entry, log: &[u8], _: Patience) -> Result<Reply, Halt> {
        Ok(catch_unwind(AssertUnwindSafe(|| self.decode(entry, log))).unwrap_or_else(|panic| {
            let literal = panic.downcast_ref::<&str>().map(|text| text.to_string());
            let text = literal.or_else(|| panic.downcast_ref::<String>().cloned());
            Reply { crash: Some(text.unwrap_or_else(|| "a panic".into())), ..Reply::default() }
        }))
    }
}

/// Runs the named suite and then the generated cases on `subject`.
pub fn run(subject: &mut impl Subject, options: &Options) -> Report {
    let runner = Runner::new(subject.greeting(), options.clone());
    runner.run_planned(subject, &|| ()).expect("only a child process can halt a run");
    runner.into_report()
}

/// Runs the default suite, and panics with the report unless every finding is in `known`, the text
/// of a known-failures file. The failing inputs are saved under `directory`, with an updated file.
pub fn assert_conforms(mut subject: impl Subject, known: &str, directory: &Path) {
    let accepted = KnownFailures::parse(known).unwrap_or_else(|problem| panic!("{problem}"));
    let mut report = run(&mut subject, &Options::default());
    report.apply(&accepted, true);
    if report.passed() {
        return;
    }
    let updated = directory.join("known.txt");
    fs::create_dir_all(directory)
        .and_then(|()| fs::write(&updated, report.updated_known_failures(known)))
        .and_then(|()| report.save_inputs(directory, |_| None))
        .expect("the directory for failing inputs is writable");
    panic!(
        "\n{report}To accept all this for now, take your known failures from {}",
        updated.display()
    );
}

/// Declares a `#[test]` that runs the whole suite on a [`Subject`].
///
/// A second argument is the text of a known-failures file.
///
/// ```
/// batchfuzz::conformance_test!(batchfuzz::Decoder::new());
/// ```
#[macro_export]
macro_rules! conformance_test {
    ($subject:expr) => {
        $crate::conformance_test!($subject, "");
    };
    ($subject:expr, $known:expr) => {
        #[test]
        fn decodes_as_kafka_does() {
            let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/target/batchfuzz-findings");
            $crate::conform::assert_conforms($subject, $known, directory.as_ref());
        }
    };
}
