//! The logical model keeps the books that a broker keeps.

use batchfuzz::partition::{Fate, Partition, Settings, Step, Stored};
use batchfuzz::{Decoder, Entry, Verdict};

fn samples() -> impl Iterator<Item = (Partition, Stored)> {
    let partitions = (0..400).map(|seed| Partition::from_seed(seed, &Settings::default()));
    partitions.map(|partition| (partition.clone(), partition.build()))
}

#[test]
fn segments_decode_to_the_records_of_the_model_in_rising_order() {
    let mut decoder = Decoder::new();
    for (partition, stored) in samples() {
        let mut next = 0;
        for segment in &stored.segments {
            let verdict = Verdict::of(&mut decoder, Entry::Fetch, &segment.bytes());
            let records = segment.batches.iter().flat_map(|batch| batch.records.clone());
            assert_eq!(verdict.defect(), None, "{partition}");
            assert_eq!(verdict.records, records.collect::<Vec<_>>(), "{partition}");
            for batch in &segment.batches {
                assert!(batch.base_offset >= next.max(segment.base_offset), "{partition}");
                next = batch.last_offset + 1;
            }
        }
        assert!(next <= stored.log_end && stored.log_start <= stored.last_stable, "{partition}");
    }
}

#[test]
fn the_aborted_list_of_a_fetch_covers_each_aborted_batch_in_it() {
    for (partition, stored) in samples() {
        let stable = stored.log_start..stored.last_stable;
        for batch in stored.batches().filter(|batch| stable.contains(&batch.last_offset)) {
            let fetched = stored.read_committed(batch.last_offset, 0).unwrap();
            assert_eq!(fetched.bytes, batch.bytes, "{partition}");
            let listed = |first| fetched.aborted.iter().any(|entry| entry.first_offset == first);
            if batch.marker().is_none() {
                let aborted = batch.fate == Fate::Aborted;
                assert_eq!(batch.transaction.is_some_and(listed), aborted, "{partition}");
            }
        }
    }
}

#[test]
fn every_feature_of_a_partition_is_drawn() {
    type Feature = (&'static str, fn(&Stored) -> bool);
    let features: [Feature; 8] = [
        ("an open transaction", |stored| stored.last_stable < stored.log_end),
        ("several segments", |stored| stored.segments.len() > 2),
        ("a raised log start", |stored| stored.log_start > stored.segments[0].base_offset),
        ("a legacy batch", |stored| stored.batches().any(|batch| batch.model.magic < 2)),
        ("an empty batch", |stored| stored.batches().any(|batch| batch.records.is_empty())),
        ("a compacted tail", |stored| {
            stored.cleaned_to.is_some() && stored.batches().any(|batch| batch.model.tail_gap > 0)
        }),
        ("an empty transaction", |stored| {
            stored.batches().any(|batch| batch.marker().is_some() && batch.transaction.is_none())
        }),
        ("interleaved transactions", |stored| {
            let aborted = stored.aborted_between(0, i64::MAX);
            aborted.iter().any(|entry| entry.last_stable < entry.last_offset)
        }),
    ];
    let all: Vec<_> = samples().map(|(_, stored)| stored).collect();
    for (name, has) in features {
        assert!(all.iter().filter(|stored| has(stored)).count() >= 5, "{name} is rare");
    }
}

#[test]
fn a_partition_shrinks_to_the_steps_that_matter() {
    let has_aborted = |partition: &Partition| !partition.build().segments[0].aborted.is_empty();
    let (found, _) = samples().find(|(partition, _)| has_aborted(partition)).unwrap();
    let small = found.shrink(has_aborted);
    assert!(matches!(small.steps[..], [Step::Write(..), _]), "{small}");
    assert!(small.record_count() <= 1, "{small}");
}
