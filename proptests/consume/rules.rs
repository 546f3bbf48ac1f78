//! The rules against the models, and against what Kafka's consumer was seen to do.

use std::collections::BTreeSet;

use batchfuzz::consume::{Ending, Isolation};
use batchfuzz::fetches::{self, Generator, Reading, Scenario};
use batchfuzz::model::Batch;
use batchfuzz::partition::{Partition, Settings, Step};
use batchfuzz::selftest::consume::corpus::{self, Outcome};
use batchfuzz::selftest::consume::{check, check_response, check_scenario};
use batchfuzz::{Decoder, catalogue::ControlKind};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{for_all, in_checkout};

#[test]
fn any_input_passes_the_fuzz_target() {
    for_all(600, prop::collection::vec(any::<u8>(), 0..1500), |input| check(&input));
}

#[test]
fn every_named_scenario_gives_what_its_model_predicts() {
    let (mut decoder, mut names) = (Decoder::new(), BTreeSet::new());
    for (name, scenario) in fetches::named() {
        assert_eq!(check_scenario(&mut decoder, &scenario), Ok(()), "{name}: {scenario}");
        assert!(names.insert(name.clone()), "{name} is there twice");
    }
}

#[test]
fn the_rules_agree_with_the_decoder_on_its_corpus() {
    let mut decoder = Decoder::with_limit(1 << 20);
    for (name, log) in crate::corpus::every_case() {
        assert_eq!(check_response(&mut decoder, &log), Ok(()), "{name}");
    }
}

#[test]
fn every_corpus_case_has_its_recorded_outcome() {
    let lines = corpus::read(&in_checkout("corpus/consume.jsonl")).unwrap();
    assert!(!lines.is_empty());
    for line in lines {
        let consumed = line.response.fetched().consume(&mut Decoder::new());
        assert_eq!(Outcome::from(&consumed), line.outcome, "{}", line.name);
    }
}

mod shared {
    use super::*;

    #[test]
    #[ignore = "needs ../shared"]
    fn the_corpus_has_kafkas_result_for_each_reported_case() {
        let lines = corpus::read(&in_checkout("corpus/consume.jsonl")).unwrap();
        let vectors = std::fs::read_to_string(in_checkout("../shared/vectors/beyond-bytes.jsonl"));
        for vector in vectors.unwrap().lines().map(|line| line.parse::<Value>().unwrap()) {
            let right = &vector["right"];
            let parts = [
                ("", "data", right.get("from_data").unwrap_or(right)),
                ("/original", "original", &right["from_original"]),
                ("/next-partition", "next_partition_data", &right["next_partition"]),
            ];
            let is_there = |part: &(_, _, &Value)| vector["kind"] == "consume" && !part.2.is_null();
            for (suffix, data, right) in parts.into_iter().filter(is_there) {
                let name = format!("{}{suffix}", vector["name"].as_str().unwrap());
                let line = lines.iter().find(|line| line.name == name).expect(&name);
                assert_eq!(json!(line.response)["data"], vector[data], "{name}");
                let Outcome { offsets, position, error, .. } = &line.outcome;
                assert_eq!(
                    json!([offsets, position]),
                    json!([right["offsets"], right["next_offset"]])
                );
                let message = error.as_ref().map(|error| error.split_once(": ").unwrap().1);
                match (message, right["error"].as_str()) {
                    (Some(ours), Some(kafkas)) => assert!(kafkas.ends_with(ours), "{name}: {ours}"),
                    (ours, kafkas) => assert_eq!(ours, kafkas, "{name}"),
                }
            }
        }
    }
}

/// The partition model keeps its own books, as a broker does while it appends.
#[test]
fn a_reading_is_served_as_the_partition_that_it_was_made_of() {
    let mut settings = Settings::default();
    (settings.max_value, settings.compress) = (1500, false);
    let mut with_aborted = 0;
    for seed in 0..300 {
        let mut partition = Partition::from_seed(seed, &settings);
        partition.index_interval = 4096;
        // These leave indexes that the batches alone do not tell.
        let forgets = |step: &Step| {
            matches!(step, Step::Compact { .. } | Step::Restart | Step::DeleteRecords(_))
        };
        // A partition gives a batch without records a timestamp, which a reading cannot state.
        let is_empty = |step: &Step| matches!(step, Step::Write(_, one) if one.records.is_empty());
        partition.steps.retain(|step| !forgets(step) && !is_empty(step));
        // Nor can it state at which number a v1 wrapper's relative offsets begin.
        for step in &mut partition.steps {
            if let Step::Write(_, batch @ Batch { magic: 1, .. }) = step {
                batch.records[0].gap = 0;
            }
        }
        let stored = partition.build();
        let reading = Reading::of_stored(&stored, ControlKind::Commit);
        let script = Scenario::new(Isolation::ReadCommitted, [reading]).build().unwrap().script;
        let log = script.partitions[0].log.up_to(stored.batches().count());
        for (offset, size) in
            stored.batches().flat_map(|one| [1, 5000].map(|size| (one.last_offset, size)))
        {
            let expected = stored.read_committed(offset, size).unwrap();
            let served = log.read(offset, Isolation::ReadCommitted, size).unwrap();
            assert_eq!(served.records, expected.bytes, "from {offset} in the {partition}");
            let ours = served.aborted.iter().map(|one| (one.producer_id, one.first_offset));
            let theirs = expected.aborted.iter().map(|one| (one.producer_id, one.first_offset));
            assert!(ours.eq(theirs), "from {offset} in the {partition}");
            with_aborted += usize::from(!served.aborted.is_empty());
        }
    }
    assert!(with_aborted > 100, "{with_aborted}");
}

#[test]
fn generated_scenarios_have_every_kind_of_thing() {
    let (generator, mut seen) = (Generator::default().quick(400), BTreeSet::new());
    for seed in 0..400 {
        let script = generator.from_seed(seed).build().unwrap().script;
        let partition = &script.partitions[0];
        let mut note = |present: bool, name| seen.extend(present.then_some(name));
        let played = partition.play(script.isolation, &mut Decoder::new(), |fetched, _| {
            let starts = || fetched.aborted.iter().map(|one| one.first_offset);
            note(starts().any(|first| first < fetched.offset), "an abort that began earlier");
            note(!starts().is_sorted(), "an unsorted aborted list");
        });
        note(matches!(played.ending, Ending::Fails(_)), "an error");
        note(partition.written_at_first.is_some(), "a log that grows");
        note(partition.log.batches.iter().any(|batch| batch.cut_after > Some(0)), "a cut");
        note(script.partitions.len() > 1, "several partitions");
    }
    assert_eq!(seen.len(), 6, "{seen:?}");
}

#[test]
fn a_scenario_shrinks_to_what_matters() {
    let hides_a_record = |scenario: &Scenario| {
        let mut uncommitted = scenario.clone();
        uncommitted.isolation = Isolation::ReadUncommitted;
        scenario.build().unwrap().predicted != uncommitted.build().unwrap().predicted
    };
    let generator = Generator::default().quick(400);
    let found = (0..).map(|seed| generator.valid_from_seed(seed)).filter(hides_a_record);
    for scenario in found.take(10) {
        let small = scenario.shrink(|candidate| Some(hides_a_record(candidate)));
        assert_eq!((small.readings.len(), small.record_count()), (1, 2), "{small}");
    }
}
