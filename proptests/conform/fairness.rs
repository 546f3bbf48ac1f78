//! What is no finding, which level a finding has, and which failures are one finding.

use batchfuzz::conform::{self, Level, Options, Report};
use batchfuzz::model::{self, Batch, Log};
use batchfuzz::prelude::*;
use batchfuzz::verdict::Grade;
use batchfuzz::{ErrorId, catalogue::ControlKind};

use super::planted::{BUGS, Planted, planted};
use super::{Reads, kafka, names, only};

fn levels(report: &Report) -> Vec<Level> {
    report.findings.iter().map(|finding| finding.level).collect()
}

/// Kafka's reply without its error.
fn silent(log: &[u8]) -> Reply {
    Reply { error: None, ..kafka(log).into() }
}

#[test]
fn a_cut_batch_whose_size_overflows_javas_int_may_be_read_as_cut() {
    let report = conform::run(&mut Reads(silent), &only("/size-wraps/"));
    assert!(report.passed() && report.total.passed > 10, "{report}");
}

#[test]
fn linked_lz4_blocks_may_be_read_but_only_rightly() {
    let linked = |log: &[u8]| kafka(log).only_trips;
    let options = only("fetch/v2/lz4/lz4-");
    let suite = conform::suite::named(&[Entry::Fetch]);
    let mut case = suite
        .into_iter()
        .find(|one| {
            one.name.starts_with("fetch/v2/lz4/lz4-") && linked(&one.case.build().unwrap().bytes)
        })
        .unwrap()
        .case;
    case.log.batches[0].fault = None;
    let meant: Reply = kafka(&case.build().unwrap().bytes).into();
    let reading = |reply: Reply| {
        let read = |log: &[u8]| if linked(log) { reply.clone() } else { kafka(log).into() };
        conform::run(&mut Reads(read), &options)
    };
    assert!(reading(meant.clone()).passed());
    assert_eq!(levels(&reading(Reply::default())), [Level::Stall]);
    let mut wrong = meant;
    wrong.records[0].value = None;
    assert_eq!(reading(wrong).findings[0].name.symptom(), "wrong-value");
}

#[test]
fn only_what_a_broker_serves_is_well_formed() {
    let records = || [model::Record::new("a", "a"), model::Record::new("b", "b")];
    let wrapper = Batch { unassigned: true, ..Batch::new(1, Codec::Gzip, records()) };
    let plain = Batch::new(2, Codec::None, records());
    let mut marker = plain.clone();
    marker.make_marker(ControlKind::Commit);
    let grade = |batches: &[Batch]| kafka(&Log::of(batches).encode()).grade;
    assert_eq!(grade(&[plain.clone(), marker.clone()]), Grade::WellFormed);
    assert_eq!(grade(&[wrapper, plain]), Grade::Tolerated);
    assert_eq!(grade(&[Batch { producer: None, ..marker.clone() }]), Grade::Tolerated);
    let other_type = Some(ControlKind::LeaderChange);
    assert_eq!(grade(&[Batch { control: other_type, ..marker }]), Grade::Tolerated);
}

#[test]
fn a_wrapper_at_offset_zero_is_a_difference_alone_and_nothing_among_other_batches() {
    let drops_repeats = |log: &[u8]| {
        let verdict = kafka(log);
        let mut reply = Reply::from(verdict.clone());
        let is_at_zero = verdict.unserved.is_some_and(|one| one.name() == "wrapper-offset-zero");
        if is_at_zero && verdict.quirks.is_empty() {
            reply.records.pop();
        }
        reply
    };
    let report =
        conform::run(&mut Reads(drops_repeats), &Options { cases: 1500, ..only("generated/") });
    assert_eq!(levels(&report), [Level::Difference], "{report}");
    assert_eq!(kafka(&report.findings[0].data).records.len(), 1);
}

#[test]
fn the_error_may_wait_for_the_next_fetch() {
    let mut waited = 0;
    let read = |log: &[u8]| match kafka(log) {
        verdict if verdict.error.is_some() && verdict.next_offset.is_some() => {
            waited += 1;
            silent(log)
        }
        verdict => verdict.into(),
    };
    let report = conform::run(&mut Reads(read), &Options { cases: 600, ..only("generated/") });
    assert!(report.passed() && waited > 20, "{report}");
}

#[test]
fn a_swallowed_error_is_a_stall_a_loss_or_a_difference_by_what_comes_of_it() {
    let level = |with: fn(Reply) -> Reply| {
        let sound = |log: &[u8]| {
            let mut log = log.to_vec();
            log[16] = 2;
            Reply::from(kafka(&log))
        };
        let read = |log: &[u8]| match kafka(log).error {
            Some(_) => with(sound(log)),
            None => kafka(log).into(),
        };
        levels(&conform::run(&mut Reads(read), &only("v2/none/magic-unknown/")))
    };
    assert_eq!(level(|_| Reply::default()), [Level::Stall]);
    assert_eq!(level(|reply| Reply { records: vec![], ..reply }), [Level::Loss]);
    assert_eq!(level(|reply| reply), [Level::Difference]);
}

#[test]
fn one_swallowing_of_record_errors_and_one_panic_are_one_finding_each() {
    let report = conform::run(&mut Reads(silent), &only("v2/none/count-"));
    let stalls: Vec<_> = report.findings.iter().filter(|one| one.level == Level::Stall).collect();
    assert!(stalls.len() == 1 && !stalls[0].also.is_empty(), "{report}");
    let panics = |log: &[u8]| match kafka(log).error {
        Some(_) => panic!("index {} is out of range", log.len()),
        None => kafka(log).into(),
    };
    let report = conform::run(&mut Reads(panics), &only("v2/none/count-"));
    assert!(levels(&report) == [Level::Crash] && report.findings[0].also.len() > 1, "{report}");
}

#[test]
fn findings_come_worst_first_and_only_those_of_the_chosen_level_fail() {
    let forgives = |error: &batchfuzz::decode::Error| error.id() == ErrorId::NegativeCount;
    let mut subject =
        Planted { bugs: vec![BUGS[19].0, BUGS[5].0, BUGS[13].0], forgives, ..planted(|_| {}) };
    let mut run = |fail_on| conform::run(&mut subject, &Options { fail_on, ..only("v2/none/") });
    assert_eq!(levels(&run(Level::Loss)), [Level::Loss, Level::Stall, Level::Refusal]);
    assert!(!run(Level::Loss).passed());
    let report = run(Level::Crash);
    assert!(report.passed() && names(&report).len() == 3);
    assert!(report.to_string().starts_with("planted: 3 new findings (1 loss, 1 stall, 1 refusal)"));
}
