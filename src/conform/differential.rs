//! The body of a fuzz target that compares a decoder with Kafka's verdicts.

use super::trial::{can_grade, format_name};
use super::{KnownFailures, Subject, features, grade};
use crate::cases::generate::{Generator, Settings};
use crate::cases::mutate::Mutator;
use crate::conform::protocol::Greeting;
use crate::kafka::decode::Decoder;
use crate::kafka::verdict::Verdict;

/// Grades a decoder on any bytes. [`differential_target!`](crate::differential_target) wraps it.
pub struct Differential<S> {
    subject: S,
    greeting: Greeting,
    known: KnownFailures,
    decoder: Decoder,
}

impl<S: Subject> Differential<S> {
    /// Grades `subject`, and passes over wrong answers that the known-failures text `known` would explain.
    ///
    /// # Panics
    ///
    /// If `known` does not parse.
    pub fn new(subject: S, known: &str) -> Self {
        let known = KnownFailures::parse(known).unwrap_or_else(|problem| panic!("{problem}"));
        Self { greeting: subject.greeting(), subject, known, decoder: Decoder::with_limit(4 << 20) }
    }

    /// A mutator that keeps to what the decoder declares.
    pub fn mutator(&self) -> Mutator {
        let Greeting { entries, magics, codecs, .. } = &self.greeting;
        let settings = Settings { entries: entries.clone(), max_bytes: 70_000, compress: true };
        Mutator::new(Generator::new(&settings, magics, codecs))
    }

    /// Describes the first way in which the decoder fails on `log`. A panic is not caught.
    pub fn check(&mut self, log: &[u8]) -> Result<(), String> {
        let formats = features::formats(log);
        for &entry in &self.greeting.entries {
            let kafka = Verdict::of(&mut self.decoder, entry, log);
            if !can_grade(&self.greeting, entry, &formats, &kafka) {
                continue;
            }
            let Err(failure) =
                grade::judge(&self.greeting, &kafka, &self.subject.decode(entry, log))
            else {
                continue;
            };
            let has = features::of(&mut self.decoder, entry, log, &kafka, None);
            let formats: Vec<_> = formats.iter().copied().map(format_name).collect();
            if !self.known.could_explain(failure.symptom, &has, &formats) {
                let (name, has) = (failure.symptom.name(), has.keys().collect::<Vec<_>>());
                return Err(format!(
                    "{name}, on a {} log of {formats:?} with {has:?}\nexpected: {}\nactual: {}",
                    kafka.grade, failure.expected, failure.actual,
                ));
            }
        }
        Ok(())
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
        type BatchfuzzCheck = Box<dyn FnMut(&[u8]) -> Result<(), String>>;

        thread_local! {
            static BATCHFUZZ_CHECK: ::std::cell::RefCell<BatchfuzzCheck> = {
                let mut differential = $crate::conform::Differential::new($subject, $known);
                ::std::cell::RefCell::new(Box::new(move |log| differential.check(log)))
            };
        }

        ::libfuzzer_sys::fuzz_target!(|log: &[u8]| {
            if let Err(finding) = BATCHFUZZ_CHECK.with_borrow_mut(|check| check(log)) {
                $crate::mutate::fail(finding);
            }
        });

        $crate::use_mutator!($crate::conform::Differential::new($subject, $known).mutator());
    };
}
