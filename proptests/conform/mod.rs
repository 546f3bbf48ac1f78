//! The conformance suite passes a right decoder, and reads each planted bug as one small finding.

mod fairness;
mod known;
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

fn run(subject: &mut Planted) -> Report {
    conform::run(subject, &Options { cases: 1000, ..Options::default() })
}

fn names(report: &Report) -> Vec<String> {
    report.findings.iter().map(|finding| finding.name.to_string()).collect()
}

#[test]
fn each_planted_bug_is_one_small_finding() {
    let mut wrong = Vec::new();
    for &(bug, name, most_records) in BUGS {
        let report = run(&mut planted(bug));
        let records =
            |data| batchfuzz::Verdict::of(&mut Decoder::new(), Entry::Fetch, data).records.len();
        if names(&report).join(" ") != name || records(&report.findings[0].data) > most_records {
            wrong.push(format!("{name}: {:?}", names(&report)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_missing_check_and_a_refused_cut_are_one_finding_each() {
    let forgiving = |forgives| Planted { forgives, ..planted(|_| {}) };
    assert_eq!(
        names(&run(&mut forgiving(|error| error.id() == ErrorId::NegativeCount))),
        ["accepts/v2-none/negative-count"]
    );
    assert_eq!(
        names(&run(&mut forgiving(|error| error.id() == ErrorId::WrapperOffsetTooSmall))),
        ["accepts/v1-gzip/wrapper-offset-too-small"]
    );
    assert_eq!(
        names(&run(&mut Planted { refuses_cut: true, ..planted(|_| {}) })),
        ["refuses/v2-none/cut+several-batches"]
    );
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
    let report = run(&mut subject);
    assert!(report.passed(), "{report}");
    assert_eq!(report.formats["v2-zstd"].passed, 0);
    assert!(report.formats["v2-zstd"].skipped > 100 && report.formats["v2-gzip"].passed > 100);
}

#[test]
fn a_greeting_with_no_format_is_an_error_and_no_panic() {
    let greeting = Greeting { magics: vec![], ..Greeting::new("none") };
    let mut subject = Planted { greeting, ..planted(|_| {}) };
    let report = run(&mut subject);
    assert!(!report.passed() && report.incomplete.unwrap().contains("nothing to test"));
    assert_eq!(conform::Differential::new(subject, "").err(), Some(conform::SetupError::NoFormat));
}
