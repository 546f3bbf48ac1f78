//! The conformance suite passes a right decoder, and reads each planted bug as one small finding.

mod fairness;
mod known;
mod pairs;
mod planted;
#[cfg(feature = "wire")]
mod producer;

use batchfuzz::conform::{self, Options, Report};
use batchfuzz::model::Log;
use batchfuzz::prelude::*;
use batchfuzz::verdict::{Grade, Verdict};
use batchfuzz::{Decoder, ErrorId};
use planted::{BUGS, Planted, planted};

batchfuzz::conformance_test!(Decoder::new());

/// The named cases whose name holds `filter`.
fn only(filter: &str) -> Options {
    Options { filter: Some(filter.into()), cases: 0, ..Options::default() }
}

/// A decoder that is one function, and reports its next offset.
struct Reads<F>(F);

impl<F: FnMut(&[u8]) -> Reply> Subject for Reads<F> {
    fn greeting(&self) -> Greeting {
        Greeting { reports_next_offset: true, ..Greeting::new("reads") }
    }

    fn decode(&mut self, _: Entry, log: &[u8]) -> Reply {
        self.0(log)
    }
}

fn kafka(log: &[u8]) -> Verdict {
    Verdict::of(&mut Decoder::new(), Entry::Fetch, log)
}

fn names(report: &Report) -> Vec<String> {
    report.findings.iter().map(|finding| finding.name.to_string()).collect()
}

/// `options` gives those for a bug from its finding, or `None` to pass over it.
fn assert_each_planted_bug_is_one_small_finding(options: fn(&str) -> Option<Options>) {
    let mut wrong = Vec::new();
    for &(bug, name, most_records) in BUGS {
        let Some(options) = options(name) else { continue };
        let report = conform::run(&mut planted(bug), &options);
        let is_small = || kafka(&report.findings[0].data).records.len() <= most_records;
        if names(&report).join(" ") != name || !is_small() {
            wrong.push(format!("{name}: {:?}", names(&report)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_planted_bug_is_one_small_finding_among_the_valid_logs_of_its_format() {
    assert_each_planted_bug_is_one_small_finding(|name| {
        let format = name.split(['/', '+']).nth(1).unwrap();
        // To shrink 65,536 records takes seconds, so only the test below does.
        let is_quick = !name.contains("many-records");
        is_quick.then(|| only(&format!("{}/valid/", format.replace('-', "/"))))
    });
}

#[test]
#[ignore = "takes a minute"]
fn each_planted_bug_is_one_small_finding_in_a_default_run() {
    assert_each_planted_bug_is_one_small_finding(|_| Some(Options::default()));
}

#[test]
fn a_missing_check_and_a_refused_cut_are_one_finding_each() {
    let found = |mut subject: Planted, filter| names(&conform::run(&mut subject, &only(filter)));
    let forgiving = |forgives| Planted { forgives, ..planted(|_| {}) };
    assert_eq!(
        found(forgiving(|error| error.id() == ErrorId::NegativeCount), "/count-"),
        ["stalls/v2-none/negative-count"]
    );
    assert_eq!(
        found(forgiving(|error| error.id() == ErrorId::WrapperOffsetTooSmall), "/wrapper-"),
        ["stalls/v1-gzip/wrapper-offset-too-small"]
    );
    assert_eq!(
        found(Planted { refuses_cut: true, ..planted(|_| {}) }, "/cut-"),
        ["refuses/v2-none/cut+several-batches"]
    );
}

#[test]
fn only_a_timed_run_has_the_slow_cases() {
    let passed = |time| {
        let options = Options { time, ..only("lz4/valid/inflates-past-64-mib") };
        conform::run(&mut Decoder::new(), &options).total.passed
    };
    assert_eq!([None, Some(std::time::Duration::ZERO)].map(passed), [0, 1]);
}

#[test]
fn a_fetch_of_only_a_cut_batch_may_be_refused_as_kafkas_consumer_does() {
    let log = Log::of_one_record().encode();
    let grade = |entry, log: &[u8]| Verdict::of(&mut Decoder::new(), entry, log).grade;
    assert_eq!(grade(Entry::Fetch, &log[..30]), Grade::Tolerated);
    assert_eq!(grade(Entry::Fetch, &[&log[..], &log[..30]].concat()), Grade::WellFormed);
    assert_eq!(grade(Entry::Fetch, &[]), Grade::WellFormed);
    assert_eq!(grade(Entry::Segment, &log[..30]), Grade::WellFormed);
}

#[test]
fn what_a_decoder_does_not_declare_is_skipped_and_counted() {
    let mut subject = planted(|read| {
        assert!(read.header.codec <= Codec::Gzip || read.records.is_empty());
        read.records.retain(|record| !record.control);
        read.next_offset = 0;
    });
    subject.forgives = |error| error.id() == ErrorId::CrcMismatch;
    subject.greeting = Greeting {
        codecs: vec![Codec::None, Codec::Gzip],
        checks_crc: false,
        control_records: ControlRecords::Hidden,
        ..Greeting::new("modest")
    };
    let report = conform::run(&mut subject, &Options { cases: 1000, ..Options::default() });
    assert!(report.passed(), "{report}");
    assert_eq!(report.formats["v2-zstd"].passed, 0);
    assert!(report.formats["v2-zstd"].skipped > 100 && report.formats["v2-gzip"].passed > 100);
}

#[test]
fn a_greeting_with_no_format_is_an_error_and_no_panic() {
    let greeting = Greeting { magics: vec![], ..Greeting::new("none") };
    let mut subject = Planted { greeting, ..planted(|_| {}) };
    let report = conform::run(&mut subject, &Options::default());
    assert!(!report.passed() && report.incomplete.unwrap().contains("nothing to test"));
    assert_eq!(conform::Differential::new(subject, "").err(), Some(conform::SetupError::NoFormat));
}
