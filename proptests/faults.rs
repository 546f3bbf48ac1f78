//! Each fault gives exactly its predicted result.

use std::collections::BTreeSet;

use batchfuzz::catalogue::{Cause, Quirk};
use batchfuzz::decode::DEFAULT_LIMIT;
use batchfuzz::fault::FaultKind;
use batchfuzz::generate::Generator;
use batchfuzz::model::{Batch, Log, Record};
use batchfuzz::selftest::oracle::Oracle;
use batchfuzz::{Case, Codec, Entry, ErrorId, strategy};

use crate::support::{every_format, for_all};

pub fn places() -> impl Iterator<Item = (&'static FaultKind, (Entry, i8, Codec))> {
    FaultKind::all().flat_map(|kind| {
        let readings = Generator::readings(Entry::ALL, &[0, 1, 2], Codec::ALL).into_iter();
        readings
            .filter(|&(entry, magic, codec)| kind.place.admits(entry, magic, codec))
            .map(move |site| (kind, site))
    })
}

#[test]
fn faults_in_any_log_give_their_predicted_result() {
    let mut oracle = Oracle::with_limit(DEFAULT_LIMIT);
    for_all(30_000, strategy::faulted(every_format()), |case| oracle.check_case(&case).map(drop));
}

#[test]
fn a_long_list_of_unlike_records_shrinks() {
    let with_headers =
        |count| Record { headers: vec![("h".into(), None); count], ..Record::default() };
    let records = [5, 0, 1, 0, 0, 0, 0, 0, 0, 0].map(with_headers);
    let case = Case::fetch(Log::of([Batch::new(2, Codec::None, records)]));
    let fails = |case: &Case| {
        let records = case.log.batches.first().map_or(&[][..], |batch| &batch.records);
        records.len() == 10 && !records[0].headers.is_empty()
    };
    assert_eq!(batchfuzz::shrink::case(case, fails).log.batches[0].records[0].headers.len(), 1);
}

#[test]
fn every_fault_is_exercised_in_every_format_that_it_applies_to() {
    let (generator, mut oracle) = (every_format(), Oracle::with_limit(DEFAULT_LIMIT));
    for (kind, site) in places() {
        let mut exercised = false;
        let cases = strategy::drawn_by(|entropy| generator.faulted_at(entropy, kind, site));
        for_all(8, cases, |case| {
            exercised |= case.fault().is_some_and(|(fault, batch)| {
                fault.kind.name == kind.name
                    && (case.entry, batch.magic, batch.packing.codec) == site
            });
            oracle.check_case(&case).map(drop)
        });
        assert!(exercised, "{} never landed on {site:?}", kind.name);
    }
}

#[test]
fn faults_reach_every_error_cause_and_quirk() {
    let mut oracle = Oracle::with_limit(DEFAULT_LIMIT);
    // `decoder` has a test for each of these, which no small log can raise.
    let mut errors = BTreeSet::from([ErrorId::BatchLimit, ErrorId::SegmentTooLarge]);
    let (mut causes, mut quirks) = (BTreeSet::new(), BTreeSet::new());
    for (kind, (entry, magic, codec)) in places() {
        for variant in 0..16 {
            let case = kind.variant(variant).on_plain_batch(entry, magic, codec);
            oracle.check_case(&case).unwrap_or_else(|broken| {
                let shrunk =
                    batchfuzz::shrink::case(case.clone(), |case| oracle.check_case(case).is_err());
                panic!("{}\nin the {shrunk}", oracle.check_case(&shrunk).err().unwrap_or(broken))
            });
            let verdict = oracle.verdict(entry, &case.build().unwrap().bytes);
            errors.extend(verdict.defect().map(|defect| defect.id));
            causes.extend(verdict.defect().and_then(|defect| defect.cause));
            quirks.extend(verdict.quirks.iter());
        }
    }
    assert_eq!(errors, ErrorId::ALL.iter().copied().collect());
    assert_eq!(causes, Cause::ALL.iter().copied().collect());
    assert_eq!(quirks, Quirk::ALL.iter().copied().collect());
}

#[test]
fn each_fault_has_its_own_name_and_a_place() {
    let placed: BTreeSet<_> = places().map(|(kind, _)| kind.name).collect();
    assert_eq!(placed.len(), FaultKind::all().count());
}
