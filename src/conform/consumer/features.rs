//! What is special about a script, beyond the bytes of its batches.

use std::collections::BTreeSet;

use crate::cases::fetches::Script;
use crate::conform::role::Features;
use crate::kafka::catalogue::Entry;
use crate::kafka::consume::{Assignment, Isolation, StoredBatch};
use crate::kafka::decode::{BatchHeader, Decoder};

/// A partition with the header of each batch that is served and sound.
struct Partition<'a> {
    assignment: &'a Assignment,
    batches: &'a [StoredBatch],
    headers: Vec<BatchHeader>,
}

type Test = fn(&Partition<'_>) -> bool;

const OF_PARTITION: &[(&str, Test, &str)] = &[
    (
        "start-inside-batch",
        |p| p.headers.first().is_some_and(|first| first.base_offset < p.assignment.offset),
        "A broker serves whole batches, so the consumer must drop the records below its position.",
    ),
    (
        "gap-between-batches",
        |p| {
            let ends = p.headers.iter().map(BatchHeader::next_offset);
            let positions = [p.assignment.offset].into_iter().chain(ends);
            positions.zip(&p.headers).any(|(position, next)| position < next.base_offset)
        },
        "Compaction can remove whole batches, and a fetch then gets the next one.",
    ),
    (
        "cut",
        |p| p.batches.iter().any(|batch| batch.cut_after > Some(0)),
        "A response can end inside a batch. That batch is dropped without an error, and fetched again.",
    ),
    (
        "several-responses",
        |p| {
            let is_split = |pair: &[StoredBatch]| {
                pair[0].cut_after.is_some() || pair[1].opens_segment.is_some()
            };
            p.batches.windows(2).any(is_split)
        },
        "A response can end after any batch, and the next fetch starts after that batch.",
    ),
    (
        "growing-log",
        |p| p.assignment.written_at_first.is_some(),
        "A fetch at the log end or at an open transaction gets nothing, and the position stays.",
    ),
    (
        "aborted-transaction",
        |p| p.assignment.log.transactions.iter().any(|one| one.aborted),
        "Under read_committed, a producer's transactional batches are hidden from the first offset in the aborted list up to its abort marker.",
    ),
    (
        "several-transactions",
        |p| p.assignment.log.transactions.len() > 1,
        "The aborted list is in the order of the markers, and can name one producer several times.",
    ),
    (
        "earlier-transaction",
        |p| p.assignment.log.transactions.iter().any(|one| one.first_offset < p.assignment.offset),
        "A transaction in the aborted list can have begun before the fetch offset.",
    ),
    (
        "empty-transaction",
        |p| {
            let listed = &p.assignment.log.transactions;
            let ends_none = |marker: &BatchHeader| {
                listed.iter().all(|one| one.last_offset != marker.last_offset)
            };
            !listed.is_empty() && p.headers.iter().filter(|one| one.is_control()).any(ends_none)
        },
        "A transaction can have no records in a partition. Its marker is then in no aborted list.",
    ),
    (
        "several-producers",
        |p| p.producers().map(|header| header.producer_id).collect::<BTreeSet<_>>().len() > 1,
        "Transactions of different producers interleave, and each ends at its own marker.",
    ),
    (
        "large-producer-id",
        |p| p.producers().any(|header| header.producer_id > i32::MAX.into()),
        "A producer id has 64 bits.",
    ),
    (
        "producer-epoch",
        |p| p.producers().any(|header| header.producer_epoch > 0),
        "A marker can have a higher epoch than its transaction. A consumer goes by the id alone.",
    ),
];

impl Partition<'_> {
    fn producers(&self) -> impl Iterator<Item = &BatchHeader> {
        self.headers.iter().filter(|header| header.producer_id >= 0)
    }
}

pub fn of(script: &Script, decoder: &mut Decoder) -> Features {
    let mut features = Features::new();
    for assignment in &script.partitions {
        let all = &assignment.log.batches;
        let batches = all.get(assignment.log.whole().find(assignment.offset)..all.len() - 1);
        let batches = batches.unwrap_or_default();
        let mut header = |batch: &StoredBatch| {
            Some(decoder.batches(Entry::Fetch, &batch.data).next_batch()?.ok()?.header)
        };
        let partition = Partition {
            assignment,
            batches,
            headers: batches.iter().map_while(&mut header).collect(),
        };
        let present = OF_PARTITION.iter().filter(|(_, test, _)| test(&partition));
        features.extend(present.map(|&(name, _, rule)| (name, rule)));
    }
    if script.isolation == Isolation::ReadCommitted {
        features.insert("read-committed", "Under read_committed, only aborted records are hidden.");
    }
    if script.partitions.len() > 1 {
        let rule = "Each partition of a response has its own bytes, position and aborted list.";
        features.insert("several-partitions", rule);
    }
    features
}
