//! Memory and the number of findings stay bounded, whatever the files.

use batchfuzz::Codec;
use batchfuzz::model::{Batch, Log, Record};

use super::*;

/// One segment with a small batch at each of the offsets.
fn segment_of(offsets: impl Iterator<Item = i64>) -> InMemory {
    let batch = Log::of([Batch::new(2, Codec::None, [Record::new("k", "v")])]).encode();
    let log = offsets.flat_map(|offset| [&offset.to_be_bytes(), &batch[8..]].concat());
    InMemory { files: [(file(0, "log"), log.collect())].into(), ..InMemory::default() }
}

#[test]
fn memory_does_not_follow_the_number_of_batches_or_gaps() {
    for step in [1, 3] {
        let partition = segment_of((0..100_000).map(|nth| nth * step));
        let heap = allocation_counter::measure(|| assert!(checked(&partition).is_sound()));
        assert!(heap.bytes_max < 400_000, "{} bytes were held", heap.bytes_max);
    }
}

#[test]
fn the_gaps_of_a_compacted_segment_do_not_count_as_damage() {
    let mut partition = segment_of((0..30_000).map(|nth| nth * 3));
    (1..=5).for_each(|nth| bytes_of(&mut partition, 0, "log")[nth * 7000 + 65] ^= 3);
    assert_eq!(problems(&partition), [".log crc-mismatch"; 5]);
    assert_eq!(committed(&repaired(&partition).0.files).len(), 29_995);
}

#[test]
fn findings_past_ten_thousand_are_one_and_nothing_unread_is_dropped() {
    let mut partition = segment_of(0..30_000);
    bytes_of(&mut partition, 0, "log").chunks_mut(140).for_each(|pair| pair[65] ^= 3);
    let problems = problems(&partition);
    assert_eq!((problems.len(), &*problems[10_000]), (10_001, ".log too-much-damage"));
    assert!(matches!(
        repaired_with(&partition, &Default::default()),
        Err(repair::Error::Unread(_))
    ));
}

#[test]
fn a_batch_that_is_too_large_for_one_thread_is_still_read() {
    let record = Record::new("k", vec![0; 9 << 20]);
    let log =
        Log::of([Codec::Zstd, Codec::None].map(|codec| Batch::new(2, codec, [record.clone()])));
    let partition =
        InMemory { files: [(file(0, "log"), log.encode())].into(), ..InMemory::default() };
    let report = checked(&partition);
    assert_eq!((report.is_sound(), report.read.records), (true, 2));

    let mut options = repair::Options::default();
    options.reading.limit = 1 << 20;
    assert!(matches!(repaired_with(&partition, &options), Err(repair::Error::Unread(_))));
}
