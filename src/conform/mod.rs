//! Tests anyone's decoder against Kafka's verdicts.
//!
//! A Rust decoder implements [`Subject`]. It then gets the whole suite as a test from
//! [`conformance_test!`](crate::conformance_test), and a differential fuzz target from
//! [`differential_target!`](crate::differential_target). Any other decoder speaks the
//! [protocol] to `batchfuzz conform`.
//!
//! ```
//! use batchfuzz::{conform, prelude::*};
//!
//! struct ReadsNothing;
//!
//! impl Subject for ReadsNothing {
//!     fn decode(&mut self, _: Entry, _log: &[u8]) -> Reply {
//!         Reply::accepted(Vec::new())
//!     }
//! }
//!
//! let options = conform::Options { filter: Some("v2/none/valid/one-record".into()), ..Default::default() };
//! let report = conform::run(&mut ReadsNothing, &options);
//! assert_eq!(report.findings[0].name, "wrong-record-count/v2-none");
//! ```

#[cfg(feature = "wire")]
pub mod consumer;
#[cfg(feature = "wire")]
pub mod producer;

// What is hidden is public only for the program and for the project's own tools.
#[doc(hidden)]
pub mod broker;
#[doc(hidden)]
pub mod decoder;
#[doc(hidden)]
pub mod failure;
#[doc(hidden)]
pub mod features;
#[doc(hidden)]
pub mod interrupt;
mod known;
mod name;
// Its public path is `batchfuzz::protocol`.
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod records;
mod report;
#[doc(hidden)]
pub mod role;
#[doc(hidden)]
pub mod runner;
pub mod suite;
#[doc(hidden)]
pub mod transport;
mod valid_logs;

use std::path::Path;
use std::{fmt, fs};

#[doc(inline)]
pub use decoder::{Differential, Mismatch, Subject};
#[doc(inline)]
pub use failure::{Level, Response};
#[doc(hidden)]
pub use known::Update;
pub use known::{KnownFailures, KnownFailuresError};
pub use name::FindingName;
#[doc(hidden)]
pub use report::read_saved;
pub use report::{Finding, Report, Tally, Variant};
#[doc(inline)]
pub use runner::Options;

use decoder::{DecoderRole, InProcess};
use role::{Halt, Role};
use runner::Runner;

/// Why a test cannot be set up.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupError {
    /// The greeting declares no format that exists.
    NoFormat,
    /// The known failures cannot be read.
    KnownFailures(KnownFailuresError),
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFormat => {
                f.write_str("the greeting's entries, magics and codecs leave nothing to test")
            }
            Self::KnownFailures(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for SetupError {}

impl From<KnownFailuresError> for SetupError {
    fn from(error: KnownFailuresError) -> Self {
        Self::KnownFailures(error)
    }
}

impl From<SetupError> for Halt {
    fn from(error: SetupError) -> Self {
        Self::CannotRun(error.to_string())
    }
}

/// Runs the named suite and then the generated cases on `subject`.
///
/// If its greeting declares no format, the report is [incomplete](Report::incomplete).
pub fn run(subject: &mut impl Subject, options: &Options) -> Report {
    match DecoderRole::new(subject.greeting()) {
        Ok(role) => runner::run_one(&role, &mut InProcess { subject, renew: || None }, options),
        Err(error) => Report::of_no_run(subject.greeting(), options, &error),
    }
}

/// The body of [`conformance_test!`](crate::conformance_test), for a decoder that `make` gives.
#[doc(hidden)]
pub fn assert_conforms<S: Subject>(mut make: impl FnMut() -> S, known: &str, directory: &Path) {
    let subject = make();
    let role = DecoderRole::new(subject.greeting()).unwrap_or_else(|error| panic!("{error}"));
    assert_role(&role, &mut InProcess { subject, renew: || Some(make()) }, known, directory);
}

/// Makes a default run, and fails the calling test unless `known`, the text of a known-failures
/// file, accepts all of it. The failing inputs are saved under `directory`, with an updated file.
#[doc(hidden)]
pub fn assert_role<R: Role>(
    role: &R,
    probe: &mut dyn role::Probe<R>,
    known: &str,
    directory: &Path,
) {
    let known = KnownFailures::parse(known).unwrap_or_else(|error| panic!("{error}"));
    let options = Options { known, cases: R::DEFAULT_CASES, ..Options::default() };
    let runner::Outcome { mut report, accepted, .. } = Runner::new(role, &options).run(probe);
    let updated = directory.join("known.txt");
    // Even a passing run offers the file, so that entries without pins can get them.
    let written = fs::create_dir_all(directory).and_then(|()| match &accepted {
        Some((update, _)) => fs::write(&updated, &update.text),
        None => fs::remove_file(&updated).or(Ok(())),
    });
    if report.passed() {
        return;
    }
    let advice = match (written.and_then(|()| report.save_inputs(directory, |_| None)), accepted) {
        (Err(error), _) => format!("Nothing was saved in {}: {error}", directory.display()),
        (_, None) => String::new(),
        (_, Some((update, _))) => format!(
            "\nTo accept all this for now, take your known failures from {}\n{update}",
            updated.display()
        ),
    };
    panic!("\n{report}{advice}");
}

/// Declares a `#[test]` that runs the whole suite on a [`Subject`].
///
/// The first argument is evaluated again whenever a fresh decoder is needed. A second is the text of a known-failures file.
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
            $crate::conform::assert_conforms(|| $subject, $known, directory.as_ref());
        }
    };
}
