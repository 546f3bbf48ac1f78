//! The properties of the consumer's rules, for the `consume` fuzz target and the property tests.

pub mod corpus;

use std::cell::RefCell;
use std::sync::LazyLock;

use twox_hash::XxHash64;

use crate::cases::fetches::{Generator, Scenario};
use crate::kafka::catalogue::Entry;
use crate::kafka::consume::{AbortedTransaction, Ending, Fetched, Isolation};
use crate::kafka::decode::Decoder;
use crate::kafka::verdict::{Difference, Grade, Record, Verdict};
use crate::selftest::oracle::{FUZZING_LIMIT, Violation};

/// Takes `input` as the bytes of a response, and its hash as the seed of a scenario.
pub fn check(input: &[u8]) -> Result<(), Violation> {
    static GENERATOR: LazyLock<Generator> = LazyLock::new(|| Generator::default().quick(400));
    thread_local!(static DECODER: RefCell<Decoder> = Decoder::with_limit(FUZZING_LIMIT).into());
    DECODER.with_borrow_mut(|decoder| {
        let scenario = GENERATOR.from_seed(XxHash64::oneshot(0, input));
        let in_scenario = |Violation(broken)| Violation(format!("{broken}\nin the {scenario}"));
        check_scenario(decoder, &scenario).map_err(in_scenario)?;
        check_response(decoder, input)
    })
}

fn same(what: &str, expected: &[Record], actual: &[Record]) -> Result<(), Violation> {
    let difference = Difference::in_records(expected, actual);
    difference.map_or(Ok(()), |difference| Err(Violation(format!("{what}: {difference}"))))
}

fn require(holds: bool, otherwise: &str) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation(otherwise.into())) }
}

/// Fetch after fetch, the rules give exactly what the model predicts. A fault costs no record that
/// lies before its batch.
pub fn check_scenario(decoder: &mut Decoder, scenario: &Scenario) -> Result<(), Violation> {
    let built = scenario.build().ok_or(Violation("the scenario does not build".into()))?;
    let sound = built.script.without_faults().unwrap_or(built.script.clone());
    let partitions = sound.partitions.iter().zip(&built.script.partitions);
    for ((sound, damaged), predicted) in partitions.zip(&built.predicted) {
        let played = sound.play(scenario.isolation, decoder, |_, _| {});
        same("against the model", predicted, &played.records)?;
        require(played.ending == Ending::CaughtUp, &format!("it ends as {:?}", played.ending))?;
        let batches = sound.log.batches.iter().zip(&damaged.log.batches);
        let last_sound = batches.take_while(|(one, other)| one == other).last();
        let Some((last_sound, _)) = last_sound.filter(|_| sound != damaged) else { continue };
        let count = predicted.partition_point(|record| record.offset <= last_sound.last_offset);
        let records = damaged.play(scenario.isolation, decoder, |_, _| {}).records;
        same("before the fault", &predicted[..count], &records[..count.min(records.len())])?;
    }
    Ok(())
}

/// On any bytes the rules agree with the decoder, and isolation only ever hides records.
pub fn check_response(decoder: &mut Decoder, bytes: &[u8]) -> Result<(), Violation> {
    let verdict = Verdict::of(decoder, Entry::Fetch, bytes);
    let middle = verdict.records.get(verdict.records.len() / 2).map_or(0, |record| record.offset);
    let mut producers = Vec::new();
    let mut batches = decoder.batches(Entry::Fetch, bytes);
    while let Some(Ok(batch)) = batches.next_batch() {
        producers.push(batch.header.producer_id);
    }
    let aborted_from = |producer_id| AbortedTransaction { producer_id, first_offset: middle };
    let aborted: Vec<_> = producers.into_iter().take(2).map(aborted_from).collect();
    for offset in [0, middle] {
        let [all, committed] = [Isolation::ReadUncommitted, Isolation::ReadCommitted]
            .map(|isolation| Fetched::new(offset, isolation, bytes, &aborted).consume(decoder));
        if verdict.grade != Grade::WellFormed || !verdict.next_offset_is_usable {
            continue;
        }
        let is_due = |record: &&Record| !record.control && record.offset >= offset;
        let due: Vec<_> = verdict.records.iter().filter(is_due).cloned().collect();
        same("against the decoder", &due, &all.records)?;
        require(all.error.is_none() && committed.error.is_none(), "a sound log gave an error")?;
        let next = verdict.next_offset.unwrap_or(offset);
        require(all.position == next && committed.position == next, "the position is wrong")?;
        let mut unread = all.records.iter();
        let is_subset = committed.records.iter().all(|record| unread.any(|other| other == record));
        require(is_subset, "read_committed gave a record that read_uncommitted did not")?;
    }
    Ok(())
}
