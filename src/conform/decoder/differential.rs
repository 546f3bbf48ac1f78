//! The body of a fuzz target that compares a decoder with Kafka's verdicts.

use std::fmt;

use super::{DecoderRole, Subject, Trial, subject};
use crate::cases::generate::{Generator, Settings};
use crate::cases::mutate::Mutator;
use crate::conform::SetupError;
use crate::conform::failure::Failure;
use crate::conform::features;
use crate::conform::known::{CaseId, Editions, KnownFailures, Standing};
use crate::conform::name::FindingName;
use crate::conform::protocol::Greeting;
use crate::conform::role::{Role, Traits};
use crate::kafka::decode::Decoder;
use crate::kafka::verdict::Verdict;

/// The named cases up to this cost are tried when fuzzing starts.
const MAX_PINNED_COST: usize = 2000;

/// Grades a decoder on any bytes. [`differential_target!`](crate::differential_target) wraps it.
pub struct Differential<S> {
    subject: S,
    role: DecoderRole,
    known: KnownFailures,
    decoder: Decoder,
    has_tried_pins: bool,
}

/// A wrong answer that no known failure explains.
#[derive(Clone, Debug)]
pub struct Mismatch(String);

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Mismatch {}

impl Mismatch {
    fn new(failure: &Failure, traits: &Traits, note: &str) -> Self {
        let Failure { symptom, expected, actual, .. } = failure;
        let (name, level) = (FindingName::new(*symptom, traits), symptom.level);
        Self(format!("{level}: {name}\nexpected: {expected}\nactual: {actual}{note}"))
    }
}

impl<S: Subject> Differential<S> {
    /// Grades `subject`, and passes over the wrong answers and panics that the known-failures text
    /// `known` explains.
    pub fn new(subject: S, known: &str) -> Result<Self, SetupError> {
        let (known, role) = (KnownFailures::parse(known)?, DecoderRole::new(subject.greeting())?);
        let decoder = Decoder::with_limit(4 << 20);
        Ok(Self { subject, role, known, decoder, has_tried_pins: false })
    }

    /// As [`new`](Self::new), but an error ends the process. libFuzzer would save a panic as a
    /// finding.
    #[doc(hidden)]
    pub fn or_exit(subject: S, known: &str) -> Self {
        Self::new(subject, known).unwrap_or_else(|error| {
            eprintln!("batchfuzz: {error}");
            std::process::exit(2)
        })
    }

    /// A mutator that keeps to what the decoder declares.
    pub fn mutator(&self) -> Mutator {
        let Greeting { entries, magics, codecs, .. } = &self.role.greeting;
        let settings = Settings { entries: entries.clone(), max_bytes: 70_000, compress: true };
        Mutator::new(Generator::new(&settings, magics, codecs))
    }

    /// Describes the first way in which the decoder fails on `log`, and that is not known.
    pub fn check(&mut self, log: &[u8]) -> Result<(), Mismatch> {
        if !std::mem::replace(&mut self.has_tried_pins, true) {
            self.check_pins()?;
        }
        if !self.role.greeting.declares(&features::formats(log)) {
            return Ok(());
        }
        for entry in self.role.greeting.entries.clone() {
            let kafka = Verdict::of(&mut self.decoder, entry, log);
            let trial = Trial { entry, case: None, bytes: log.into(), kafka };
            if !self.role.can_grade(&trial) {
                continue;
            }
            for failure in self.failures(&trial) {
                let traits = self.role.traits(&trial);
                if !self.is_accepted(Standing::Unseen, &failure, &traits) {
                    return Err(Mismatch::new(&failure, &traits, ""));
                }
            }
        }
        Ok(())
    }

    /// Only names can match a fuzzer's logs, and a new bug may fit the name of an old one. The
    /// pinned cases tell the two apart.
    fn check_pins(&mut self) -> Result<(), Mismatch> {
        if !self.known.entries.iter().any(|entry| entry.is_pinned()) {
            return Ok(());
        }
        let named = self.role.named();
        self.known = self.known.clone().for_editions(Editions::new(&self.role, &named));
        for (name, case) in named {
            // A malformed log may make an accepted bug allocate more than libFuzzer allows.
            let is_safe = |trial: &Trial| {
                trial.kafka.error.is_none() && self.role.cost(trial) <= MAX_PINNED_COST
            };
            let Some(trial) = self.role.prepare(&case).filter(is_safe) else { continue };
            for failure in self.failures(&trial) {
                let standing = self.known.standing(&CaseId::Named(name.clone()), &failure);
                let traits = self.role.traits(&trial);
                // The fuzzer finds the others by itself, and then has a file to show for them.
                let is_hidden = self.is_accepted(Standing::Unseen, &failure, &traits);
                if is_hidden && !self.is_accepted(standing, &failure, &traits) {
                    let note = format!(
                        "\nThis is not the fuzzer's input but the case {name}, which did not fail \
                         so when the known failures were written. `cargo test` shows it."
                    );
                    return Err(Mismatch::new(&failure, &traits, &note));
                }
            }
        }
        Ok(())
    }

    fn failures(&mut self, trial: &Trial) -> Vec<Failure> {
        self.role.judge(trial, &subject::read(&mut self.subject, &self.role, trial)).failures
    }

    fn is_accepted(&self, standing: Standing, failure: &Failure, traits: &Traits) -> bool {
        let fits = |name: &FindingName| {
            name.is_reached_from(&traits.formats)
                && name.features().all(|name| traits.has(name) || features::needs_model(name))
        };
        self.known.accepting(standing, failure, &fits).is_some()
    }
}

/// Declares a structure-aware cargo-fuzz target that compares a [`Subject`] with Kafka.
///
/// A second argument is the text of a known-failures file. The calling crate must depend on
/// `libfuzzer-sys`, and the file must start with `#![no_main]`.
#[macro_export]
macro_rules! differential_target {
    ($subject:expr) => {
        $crate::differential_target!($subject, "");
    };
    ($subject:expr, $known:expr) => {
        type BatchfuzzCheck = Box<dyn FnMut(&[u8]) -> Result<(), $crate::conform::Mismatch>>;

        thread_local! {
            static BATCHFUZZ_CHECK: ::std::cell::RefCell<BatchfuzzCheck> = {
                let mut differential = $crate::conform::Differential::or_exit($subject, $known);
                ::std::cell::RefCell::new(Box::new(move |log| differential.check(log)))
            };
        }

        ::libfuzzer_sys::fuzz_target!(|log: &[u8]| {
            if let Err(finding) = BATCHFUZZ_CHECK.with_borrow_mut(|check| check(log)) {
                $crate::mutate::fail(finding);
            }
        });

        $crate::use_mutator!($crate::conform::Differential::or_exit($subject, $known).mutator());
    };
}
