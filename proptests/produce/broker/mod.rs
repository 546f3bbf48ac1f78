//! `conform --broker` passes a right broker, and finds each planted flaw.

mod guards;
mod partition;
mod server;

use std::time::Duration;

use batchfuzz::conform::broker::{BrokerRole, Target};
use batchfuzz::conform::role::Role;
use batchfuzz::conform::runner::run_one;
use batchfuzz::conform::{Finding, Level, Options, Report};
use batchfuzz::produce::Rule;
use partition::{Change, Flaw, Moment};
use server::{Listener, Server};

/// The named cases whose name holds `filter`, and `cases` generated ones. A default run has them all.
fn run(flaw: Flaw, filter: &str, cases: u64) -> Report {
    let server = Server::start(Listener::Plain, flaw);
    let mut target = Target::new(server.address.into());
    (target.pause, target.timeout) = (Duration::ZERO, Duration::from_secs(60));
    let (role, mut broker) = BrokerRole::connect(&target).unwrap();
    run_one(
        &role,
        &mut broker,
        &Options { filter: Some(filter.into()), cases, ..Options::default() },
    )
}

/// The level and the symptom of each finding.
fn findings(report: &Report) -> Vec<String> {
    let shown = |finding: &Finding| format!("{} {}", finding.level, finding.name.symptom());
    report.findings.iter().map(shown).collect()
}

/// Each flaw, the cases that show it, and its finding. The first seven are bugs that were shipped.
const PLANTED: &[(Flaw, &str, &str)] = &[
    (Flaw::Skips(&[Rule::BaseOffsetNonzero]), "none/base-offset-set", "difference accepts"),
    (
        Flaw::Skips(&[Rule::CountNotPositive, Rule::OffsetRange]),
        "none/records-removed",
        "difference accepts",
    ),
    (Flaw::Skips(&[Rule::CountMismatch]), "none/last-delta-high", "difference accepts"),
    (
        Flaw::Skips(&[Rule::CountMismatch]),
        "none/last-delta-zero",
        "loss wrong-offset, difference accepts",
    ),
    (Flaw::Skips(&[Rule::NegativeSequence]), "none/sequence-negative", "difference accepts"),
    (Flaw::KeepsMaxTimestamp, "none/max-timestamp-wrong", "difference wrong-max-timestamp"),
    (Flaw::MergesBatches, "none/idempotent", "loss merges-batches"),
    (Flaw::StoresUnreadable, "lz4/record-length", "loss stores-unreadable"),
    (
        Flaw::Skips(&[Rule::AppendCrc]),
        "none/crc-wrong",
        "loss stores-unreadable, difference accepts",
    ),
    (Flaw::Skips(&[Rule::KeyRequired]), "none/key-null/", "difference accepts"),
    (Flaw::Skips(&[Rule::SequenceGap]), "none/sequence-skips", "difference accepts"),
    (Flaw::Miscodes(Rule::ClientControl), "none/control-bit", "difference wrong-code"),
    (Flaw::RefusesCount(3), "none/three-records", "refusal refuses"),
    (Flaw::RefusesDeleteHorizon, "none/delete-horizon-bit", "difference refuses"),
    (Flaw::StoresRetries, "none/batch-retried/", "loss repeats"),
    (Flaw::RoundsOffsetUp, "none/three-records", "loss misses-offset"),
    (Flaw::Rewrites(Change::NullToEmpty), "none/null-and-empty", "loss wrong-value"),
    (Flaw::Rewrites(Change::HeadersInAMap), "none/headers", "loss wrong-header-count"),
];

#[test]
fn a_right_broker_passes() {
    for (filter, cases) in [("lz4/", 0), ("generated/", 100)] {
        let report = run(Flaw::None, filter, cases);
        assert!(report.passed() && report.total.passed > 80, "{report}");
    }
}

#[test]
fn a_producer_that_expires_in_the_middle_of_a_case_is_no_finding() {
    let report = run(Flaw::ForgetsOnce, "none/sequence-skips", 0);
    assert!(report.passed() && report.total.passed > 0, "{report}");
}

#[test]
fn each_planted_flaw_has_its_finding() {
    let found = PLANTED.iter().map(|&(flaw, filter, _)| findings(&run(flaw, filter, 0)).join(", "));
    let planted: Vec<_> = PLANTED.iter().map(|row| row.2).collect();
    assert_eq!(found.collect::<Vec<_>>(), planted);
}

#[test]
#[ignore = "makes a whole default run for each flaw"]
fn a_default_run_passes_right_brokers_and_finds_each_planted_flaw() {
    let whole = |flaw| run(flaw, "", BrokerRole::DEFAULT_CASES);
    for flaw in [Flaw::None, Flaw::Rewrites(Change::Nothing)] {
        let report = whole(flaw);
        assert!(report.passed(), "{flaw:?}: {report}");
    }
    for &(flaw, _, planted) in PLANTED {
        let found = findings(&whole(flaw));
        assert!(planted.split(", ").all(|one| found.contains(&one.into())), "{flaw:?}: {found:?}");
    }
}

#[test]
fn a_broker_that_dies_is_blamed_on_the_case_that_killed_it() {
    for moment in [Moment::AtOnce, Moment::OnFetch, Moment::AfterTheCase] {
        let report = run(Flaw::Dies(Rule::OffsetRange, moment), "none/last-delta-", 0);
        let [finding] = &report.findings[..] else { panic!("{moment:?}: {report}") };
        assert_eq!(
            (finding.level, &*finding.first_case),
            (Level::Crash, "none/last-delta-negative/0")
        );
        assert!(report.total.passed > 0 && report.incomplete.is_some(), "{report}");
    }
}
