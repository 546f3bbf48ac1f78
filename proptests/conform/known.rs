//! An accepted failure hides no other, in a run, in a test or in a fuzz target.

use batchfuzz::conform::decoder::{DecoderRole, InProcess};
use batchfuzz::conform::runner::{Outcome, Runner};
use batchfuzz::conform::{self, Differential, KnownFailures, Options};
use batchfuzz::mutate::without_libfuzzer;
use batchfuzz::prelude::*;

use super::planted::{BUGS, Bug, Planted, each, planted, refuse_if};
use super::{Reads, kafka, names, only};

const APPEND_TIME: Bug = BUGS[13].0;
const PLAIN: &str = "v2/none/valid/";

fn with(bugs: &[Bug]) -> Planted {
    Planted { bugs: bugs.into(), ..planted(|_| {}) }
}

fn outcome<S: Subject>(mut make: impl FnMut() -> S, known: &str, options: &Options) -> Outcome {
    let options = Options { known: KnownFailures::parse(known).unwrap(), ..options.clone() };
    let (subject, role) = (make(), DecoderRole::new(make().greeting()).unwrap());
    Runner::new(&role, &options).run(&mut InProcess { subject, renew: || Some(make()) })
}

/// The known failures that an update writes for these bugs.
fn accepting(bugs: &[Bug], known: &str, options: &Options) -> String {
    outcome(|| with(bugs), known, options).accepted.unwrap().0.text
}

fn passes(bugs: &[Bug], known: &str, options: &Options) -> bool {
    outcome(|| with(bugs), known, options).report.passed()
}

/// Whether 20,000 mutations get a complaint from the fuzz target.
fn fuzzer_finds(bugs: &[Bug], known: &str) -> bool {
    let mut differential = Differential::new(with(bugs), known).unwrap();
    let (mut mutator, mut buffer, mut size) = (differential.mutator(), [0; 4096], 0);
    (0..20_000).any(|seed| {
        size = mutator.mutate(&mut buffer, size, 4096, seed, without_libfuzzer);
        differential.check(&buffer[..size]).is_err()
    })
}

#[test]
fn a_wrong_timestamp_does_not_hide_a_wrong_value() {
    let late: Bug = |read| each(read, |record, _, _| record.timestamp ^= 1);
    let emptied: Bug = |read| each(read, |record, _, _| record.value = None);
    let options = only("v2/none/valid/t");
    for known in [&accepting(&[late], "", &options), "wrong-timestamp/v2-none: by name"] {
        assert!(passes(&[late], known, &options) && !passes(&[late, emptied], known, &options));
        assert!(!fuzzer_finds(&[late], known) && fuzzer_finds(&[late, emptied], known));
    }
}

#[test]
fn a_case_that_passed_or_failed_otherwise_fails_under_the_same_name() {
    let options = only("v2/none/valid/append-time");
    let before_creation: Bug = |read| {
        if read.header.max_timestamp < read.header.base_timestamp {
            APPEND_TIME(read);
        }
    };
    let otherwise: Bug = |read| {
        if read.header.is_log_append_time() {
            each(read, |record, _, _| record.timestamp = 7);
        }
    };
    for (old, new) in [(before_creation, APPEND_TIME), (APPEND_TIME, otherwise)] {
        let known = accepting(&[old], "", &options);
        assert!(passes(&[old], &known, &options));
        let report = outcome(|| with(&[new]), &known, &options).report;
        assert!(!report.passed() && report.findings.iter().any(|one| one.changed), "{report}");
        assert!(fuzzer_finds(&[new], &known));
    }
}

#[test]
fn pins_of_a_release_with_other_cases_give_way_to_names_and_say_so() {
    let (fewer, all) = (only("v2/none/valid/append-time-"), only("v2/none/valid/append-time"));
    // As if the other case had not been in the suite yet.
    let known = accepting(&[APPEND_TIME], "", &fewer).replace("append-time-\"", "append-time\"");
    assert!(!passes(&[APPEND_TIME], &known, &all));
    let of_another_release = known.replace("\"edition\":", "\"edition\":7,\"was\":");
    let Outcome { report, accepted, .. } =
        outcome(|| with(&[APPEND_TIME]), &of_another_release, &all);
    assert!(report.passed() && report.to_string().contains("The cases have changed"), "{report}");
    assert_eq!(accepted.unwrap().0.text, accepting(&[APPEND_TIME], "", &all));
}

#[test]
fn the_old_name_for_any_error_after_a_sound_batch_hides_no_skipped_crc() {
    let read = |log: &[u8]| {
        let verdict = kafka(log);
        let is_skipped = verdict.error.is_some_and(|error| {
            error.id() == batchfuzz::ErrorId::CrcMismatch && error.batch_position > 0
        });
        let mut reply = Reply::from(verdict);
        if is_skipped {
            let offset = reply.next_offset.unwrap();
            reply.records.push(Record { offset, ..Record::default() });
            reply.error = None;
        }
        reply
    };
    let options = Options { cases: 1500, ..only("generated/") };
    let report = outcome(|| Reads(read), "accepts/any/several-batches: old", &options).report;
    assert!(!report.passed() && names(&report)[0].contains("crc-mismatch"), "{report}");
}

#[test]
fn an_accepted_panic_does_not_end_a_fuzz_run() {
    let known = accepting(&[BUGS[14].0], "", &only(PLAIN));
    assert!(fuzzer_finds(&[BUGS[14].0], "") && !fuzzer_finds(&[BUGS[14].0], &known));
    let another: Bug = |read| {
        let mut headers = read.records.iter().flat_map(|record| &record.headers);
        assert!(headers.all(|header| header.1.is_some()), "another message");
    };
    assert!(fuzzer_finds(&[another], &known));
}

#[test]
fn a_file_reads_alike_however_it_was_typed_and_its_errors_name_the_line() {
    let (name, options) = (BUGS[13].1.to_uppercase(), only("v2/none/valid/append-time"));
    for end in ["\n", "\r\n", "\r"] {
        let typed = format!("\u{feff}# ours{end}{end}  {name} : to do{end}");
        assert!(passes(&[APPEND_TIME], &typed, &options), "{end:?}");
    }
    for (text, problem) in [
        ("a/any", "line 1 of the known failures gives no reason"),
        ("\nsome words: x", "line 2"),
        ("a/any: x\nA/ANY: y", "repeats"),
        ("#= {\"pin\":", "damaged"),
    ] {
        assert!(KnownFailures::parse(text).unwrap_err().to_string().contains(problem));
        assert!(Differential::new(with(&[]), text).is_err());
    }
}

#[test]
fn a_program_that_fails_on_one_ordinary_record_cannot_be_accepted() {
    let (refuses, crashes): (Bug, Bug) = (|read| refuse_if(read, |_| true), |_| panic!("typo"));
    for (bug, name) in [(refuses, "refuses"), (crashes, "crashes")] {
        let known = format!("{name}/v2-none: typed in");
        let outcome = outcome(|| with(&[bug]), &known, &only("v2/none/valid/one-record"));
        assert!(outcome.accepted.is_none() && !outcome.report.passed());
    }
}

#[test]
fn a_finding_of_another_seed_is_stale_only_once_it_is_fixed() {
    let seed_two = Options { seed: 2, cases: 50, ..only("generated/") };
    let mut sent = Vec::new();
    let listens = |log: &[u8]| {
        sent.push(log.to_vec());
        kafka(log).into()
    };
    conform::run(&mut Reads(listens), &seed_two);
    let is_apt = |log: &&Vec<u8>| log.len() > 300 && kafka(log).grade == Default::default();
    let rare = sent.iter().find(is_apt).unwrap();
    let read = |log: &[u8]| if log == rare { Reply::refused("rare") } else { kafka(log).into() };
    let known = outcome(|| Reads(read), "", &seed_two).accepted.unwrap().0.text;
    let report = outcome(|| Reads(read), &known, &Options::default()).report;
    assert!(report.passed() && report.findings.len() == 1, "{report}");
    let fixed = outcome(|| Reads(|log: &[u8]| kafka(log).into()), &known, &Options::default());
    assert!(!fixed.report.passed() && fixed.report.stale.len() == 1);
    let (update, _) = fixed.accepted.unwrap();
    assert!(update.text.is_empty() && update.to_string().starts_with("Removed refuses/"));
}

#[test]
fn a_file_of_the_first_release_passes_and_an_update_keeps_all_that_its_user_wrote() {
    let old = include_str!("known-failures-0.1.txt");
    let make = || {
        let forgives = |error: &batchfuzz::decode::Error| {
            use batchfuzz::ErrorId::{NegativeCount, PrematureEof, SizeOverflow};
            [NegativeCount, PrematureEof, SizeOverflow].contains(&error.id())
        };
        Planted { forgives, ..with(&[APPEND_TIME, BUGS[1].0]) }
    };
    let Outcome { report, accepted, .. } = outcome(make, old, &Options::default());
    assert!(report.passed(), "{report}");
    let new = accepted.unwrap().0.text;
    for line in old.lines() {
        let written = line.split_once(": ").map_or(line, |(_, reason)| reason);
        assert!(new.contains(written) || written.starts_with("expected "), "{written}\n{new}");
    }
    assert!(new.contains("\nstalls/v2-none/") && !new.contains("\naccepts/"), "{new}");
    let Outcome { report, accepted, .. } = outcome(make, &new, &Options::default());
    assert!(report.passed() && report.unpinned == 0, "{report}");
    assert_eq!(accepted.unwrap().0.text, new);
}

#[test]
fn the_finding_of_a_decoder_whose_first_error_sticks_is_its_own_input() {
    let sticky = |is_buggy: bool| {
        let mut failed = false;
        Reads(move |log: &[u8]| {
            let verdict = kafka(log);
            let has_headers = verdict.records.iter().any(|record| !record.headers.is_empty());
            failed |= if is_buggy { has_headers } else { verdict.error.is_some() };
            if failed { Reply::refused("failed") } else { verdict.into() }
        })
    };
    let report = outcome(|| sticky(true), "", &only(PLAIN)).report;
    assert_eq!(names(&report), ["refuses/v2-none/headers"]);
    assert!(!report.findings[0].needs_earlier_cases && !report.findings[0].data.is_empty());
    let report = outcome(|| sticky(false), "", &only("v2/none/")).report;
    let [finding] = &report.findings[..] else { panic!("{report}") };
    assert!(finding.name.symptom() == "stays-broken" && kafka(&finding.data).error.is_some());
}
