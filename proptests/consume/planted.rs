//! Bugs that real consumers shipped, and others like them, planted one at a time.

use std::path::Path;
use std::sync::OnceLock;

use batchfuzz::conform::consumer::ConsumerRole;
use batchfuzz::conform::role::{Patience, Probe, Role};
use batchfuzz::conform::runner::Runner;
use batchfuzz::conform::{Finding, Level, Options, Report, consumer, read_saved};
use batchfuzz::consume::Isolation;
use batchfuzz::fetches::{Reading, Scenario, Script};
use batchfuzz::model::Batch;
use batchfuzz::protocol::RoleName;
use batchfuzz::{Codec, Decoder, Entry, Verdict};

use super::client::Client;

/// The bug, a part of the default suite that shows it, and the symptom.
const BUGS: &[(&str, &str, &str)] = &[
    ("position-from-the-last-record", "v2/none/valid/compacted-tail", "stalls"),
    ("position-from-the-count", "v2/none/valid/compacted-tail", "stalls"),
    ("empty-batch-ends-the-log", "v2/none/valid/after-an-empty-batch", "stalls"),
    ("offsets-assumed-consecutive", "v1/gzip/valid/offset-gaps", "wrong-offset"),
    ("xerial-read-as-raw", "v2/snappy/valid/one-record", "refuses"),
    ("v0-lz4-checksum-refused", "v0/lz4/valid/one-record", "refuses"),
    ("zstd-needs-its-size", "v2/zstd/valid/one-record", "refuses"),
    ("zstd-into-a-fixed-buffer", "v2/zstd/valid/inflates-past-1-mib", "refuses"),
    ("v1-inner-offsets-absolute", "v1/gzip/valid/one-record", "drops"),
    ("v0-inner-offsets-relative", "v0/gzip/valid/one-record", "wrong-offset"),
    ("wrapper-offset-zero-refused", "v1/gzip/valid/wrapper-offset-zero", "refuses"),
    ("markers-handed-out", "v2/none/valid/committed-transaction", "delivers-marker"),
    ("no-progress-over-markers", "v2/none/valid/only-a-marker", "stalls"),
    ("first-header-for-all", "/committed/read_committed/whole", "delivers-marker"),
    ("first-magic", "v1/none/valid/then-v2", "refuses"),
    ("timestamp-delta-32-bits", "v2/none/valid/timestamp-delta-past", "wrong-timestamp"),
    ("append-time-ignored", "v2/none/valid/append-time-before", "wrong-timestamp"),
    ("cut-fails-the-fetch", "v2/none/valid/cut-after-61", "refuses"),
    ("null-header-value-as-size", "v2/none/valid/null-header-value", "crashes"),
    ("headers-in-a-map", "v2/none/valid/repeated-header-key", "wrong-header-count"),
    ("negative-count", "v2/none/count-negative/0", "crashes"),
    ("damage-is-silent", "v2/none/crc-wrong/0", "stalls"),
    (
        "commit-marker-ends-an-abort",
        "/commit-abort-commit/read_committed/whole",
        "delivers-aborted",
    ),
    ("empty-abort-uses-an-entry", "/empty-abort-then-abort/read_committed/", "delivers-aborted"),
    ("records-below-the-position", "v2/none/start-inside-a-batch/whole", "delivers-earlier"),
    ("started-batch-skipped", "v1/gzip/start-inside-a-batch/whole", "drops"),
    ("cut-read-on-into-next-partition", "v2/none/two-partitions/cut-after-40", "refuses"),
    ("aborted-list-shared-by-partitions", "/abort-beside-commit/swapped/", "delivers-aborted"),
    ("aborted-list-not-sorted", "/abort-inside-abort/read_committed/whole", "delivers-aborted"),
    ("earlier-aborts-ignored", "/aborted-in-several-batches/read_committed/", "delivers-aborted"),
    ("one-abort-for-each-producer", "/two-aborts/read_committed/whole", "delivers-aborted"),
    ("abort-marker-ends-all", "/overlapping-aborts/read_committed/whole", "delivers-aborted"),
    ("abort-never-ends", "/abort-then-commit/read_committed/whole", "drops"),
    ("abort-hides-everyone", "/aborted-amid-plain/read_committed/whole", "drops"),
    ("marker-must-have-the-same-epoch", "/marker-raises-epoch/read_committed/whole", "drops"),
    ("producer-id-32-bits", "/ids-equal-in-32-bits/read_committed/whole", "drops"),
    ("no-progress-over-aborted", "/aborted/read_committed/singly", "stalls"),
    ("isolation-not-sent", "/aborted/read_committed/whole", "delivers-aborted"),
    ("nothing-means-the-high-watermark", "/open-then-committed/read_committed/whole", "drops"),
];

fn run(bug: &'static str, filter: Option<&str>) -> Report {
    static SUITE: OnceLock<Vec<(String, Scenario)>> = OnceLock::new();
    let (mut role, mut probe) = consumer::set_up(move || Client::with_bug(bug)).unwrap();
    let suite = SUITE.get_or_init(|| role.named()).iter();
    role.only = Some(suite.filter(|one| one.0.contains(filter.unwrap_or(""))).cloned().collect());
    let cases = if filter.is_some() { 0 } else { ConsumerRole::DEFAULT_CASES };
    let report =
        Runner::new(&role, &Options { cases, ..Options::default() }).run(&mut probe).report;
    assert_eq!(report.incomplete, None);
    report
}

/// The records and markers that it serves, with the end records.
fn record_count(finding: &Finding) -> usize {
    let script: Script = serde_json::from_value(finding.scenario.clone().unwrap()).unwrap();
    let sound = script.without_faults().unwrap_or(script);
    let batches = sound.partitions.iter().flat_map(|partition| &partition.log.batches);
    let count = |data| Verdict::of(&mut Decoder::new(), Entry::Fetch, data).records.len();
    batches.map(|batch| count(&batch.data)).sum()
}

fn assert_caught(bug: &str, symptom: &str, report: &Report) {
    let finding = report.findings.iter().find(|finding| finding.name.symptom() == symptom);
    let finding = finding.unwrap_or_else(|| panic!("{bug} gave no `{symptom}`:\n{report}"));
    assert!(record_count(finding) <= 6, "{bug} did not shrink:\n{report}");
}

#[test]
fn each_planted_bug_is_caught_in_at_most_six_records() {
    let is_missed = |(bug, filter, symptom): &&(&'static str, &str, &str)| {
        std::panic::catch_unwind(|| assert_caught(bug, symptom, &run(bug, Some(filter)))).is_err()
    };
    let missed: Vec<_> = BUGS.iter().filter(is_missed).collect();
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
#[ignore = "takes minutes"]
fn a_whole_default_run_catches_each_planted_bug_too() {
    for (bug, _, symptom) in BUGS {
        assert_caught(bug, symptom, &run(bug, None));
    }
}

#[test]
fn a_batch_that_no_broker_stores_gives_only_a_difference() {
    let report = run("wrapper-offset-zero-refused", Some("v1/gzip/valid/wrapper-offset-zero"));
    assert_eq!(report.findings[0].level, Level::Difference);
}

#[test]
fn a_client_that_takes_no_record_after_its_stall_is_still_said_to_stall() {
    let report = run("wedged-for-good", Some("v2/none/valid/empty-batch"));
    assert_caught("wedged-for-good", "stalls", &report);
}

/// It is slow, but a real broker's responses would bring it to the next record.
#[test]
fn a_client_that_creeps_over_wide_compacted_tails_is_not_said_to_stall() {
    let emptied = Batch { tail_gap: 1_000_000, ..Batch::new(2, Codec::None, []) };
    let mut reading = Reading::of(vec![emptied; 5]);
    reading.batches.iter_mut().for_each(|placed| placed.cut_after = Some(0));
    let (role, mut probe) = consumer::set_up(|| Client::with_bug("creeps")).unwrap();
    let trial = role.prepare(&Scenario::new(Isolation::ReadUncommitted, [reading])).unwrap();
    let observation = probe.observe(&role, &trial, Patience::Full).unwrap();
    let failures = role.judge(&trial, &observation).failures;
    assert!(failures.is_empty(), "{failures:?}");
}

/// Replays a finding's saved file to a client with this bug.
fn replayed(file: &Path, bug: &'static str) -> Report {
    let (role, mut probe) = consumer::set_up(move || Client::with_bug(bug)).unwrap();
    let saved = read_saved(std::fs::read(file).unwrap(), RoleName::Consumer, Entry::Fetch);
    let (trial, options) = (role.load(saved.unwrap()).unwrap(), Options::default());
    Runner::replaying(&role, &options, "saved".into(), trial).run(&mut probe).report
}

#[test]
fn a_saved_finding_fails_again_until_its_bug_is_fixed() {
    let (bug, directory) = ("aborted-list-shared-by-partitions", tempfile::tempdir().unwrap());
    let mut report = run(bug, Some("/abort-beside-commit/swapped/read_committed/whole"));
    report.save_inputs(directory.path(), |_| None).unwrap();
    let (name, file) = (&report.findings[0].name, report.findings[0].file.as_ref().unwrap());
    assert_eq!(replayed(file, bug).findings[0].name, *name);
    let fixed = replayed(file, "none");
    assert!(fixed.passed() && fixed.total.passed == 1, "{fixed}");
}

batchfuzz::consumer_test!(Client::with_bug("none"));
