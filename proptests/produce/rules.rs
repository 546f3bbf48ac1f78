//! The rules against the model, and against what must hold on any bytes.

use std::collections::BTreeSet;

use batchfuzz::generate::Settings as Sizes;
use batchfuzz::model::{Batch, Log, Record};
use batchfuzz::mutate::{Mutator, without_libfuzzer};
use batchfuzz::produce::{Hazard, Leader, Reason, Rule, Settings};
use batchfuzz::produced::{self, Answer, FaultKind, Generator, NOW, Sending};
use batchfuzz::selftest::oracle::Violation;
use batchfuzz::selftest::produce::{check, check_prediction};
use batchfuzz::{Codec, Decoder, ErrorId};
use proptest::prelude::any;

use crate::support::for_all;

#[test]
fn the_named_suite_gets_its_answers_and_meets_every_rule_and_hazard() {
    let (mut decoder, mut seen) = (Decoder::new(), BTreeSet::new());
    for (name, sending) in produced::named() {
        let built = sending.build().unwrap_or_else(|| panic!("{name} does not build"));
        check_prediction(&mut decoder, &built).unwrap_or_else(|broken| panic!("{name}: {broken}"));
        seen.extend(sending.fault.map(|fault| fault.kind.name));
        match built.predicted.last().unwrap() {
            Answer::Refused(reason) => seen.extend([reason.name()]),
            Answer::Stored { hazards, .. } => seen.extend(hazards.iter().map(|it| it.name())),
            Answer::Duplicate(_) => {}
        }
    }
    // These two only sum up the errors of records.
    seen.extend([Rule::RejectedRecords.name(), Rule::RejectedTimestamps.name()]);
    let rules = Rule::ALL.iter().map(|rule| rule.name());
    let hazards = Hazard::ALL.iter().map(|hazard| hazard.name());
    let all = rules.chain(hazards).chain(FaultKind::all().map(|kind| kind.name));
    assert_eq!(Vec::from_iter(all.filter(|name| !seen.contains(name))), [""; 0]);
}

#[test]
fn generated_sendings_get_their_answers() {
    let (generator, mut decoder) = (Generator::up_to(40_000), Decoder::new());
    let mut holds = |sending: &Sending| check_prediction(&mut decoder, &sending.build().unwrap());
    for_all(2000, any::<u64>(), |seed| {
        let sending = generator.sending_from_seed(seed);
        holds(&sending).map_err(|_| {
            let small = sending.shrunk(|sending| Some(holds(sending).is_err()));
            Violation(format!("{}\nin {small}", holds(&small).unwrap_err()))
        })
    });
}

#[test]
fn mutated_logs_keep_the_properties_of_the_fuzz_target() {
    let sizes = Sizes { max_bytes: 3000, ..Sizes::default() };
    let mut mutator = Mutator::new(batchfuzz::generate::Generator::new(&sizes, &[2], Codec::ALL));
    for_all(400, any::<u32>(), |seed| {
        let (mut buffer, mut size) = ([0; 4096], 0);
        (0..4).try_for_each(|step| {
            size = mutator.mutate(&mut buffer, size, 4096, seed ^ step, without_libfuzzer);
            check(&buffer[..size])
        })
    });
}

#[test]
fn a_sending_shrinks_to_what_matters() {
    let has_gap = |sending: &Sending| {
        sending.build().unwrap().predicted.last()
            == Some(&Answer::Refused(Rule::SequenceGap.into()))
    };
    let generator = Generator::default();
    let is_large = |sending: &Sending| Log::of(sending.batches.clone()).record_count() > 5;
    let mut drawn = (0..).map(|seed| generator.sending_from_seed(seed));
    let found = drawn.find(|sending| is_large(sending) && has_gap(sending)).unwrap();
    let small = found.shrunk(|sending| Some(has_gap(sending)));
    assert!(has_gap(&small));
    assert_eq!((Log::of(small.batches).record_count(), small.settings), (1, Settings::default()));
}

#[test]
fn a_batch_past_the_decoders_limit_is_not_blamed_on_kafka() {
    let batch =
        Log::of([Batch::new(2, Codec::Zstd, [Record::new("k", vec![0; 100_000])])]).encode();
    let mut leader = Leader::new(Settings::default());
    let refusal = leader.append(&mut Decoder::with_limit(50_000), &batch, NOW).unwrap_err();
    assert_eq!(refusal.reason, Reason::Read(ErrorId::BatchLimit));
    assert!(leader.append(&mut Decoder::new(), &batch, NOW).is_ok());
}
