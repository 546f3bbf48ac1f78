//! Small partitions whose files contradict each other, so that one witness must outweigh another.

use batchfuzz::Codec;
use batchfuzz::model::{Batch, Record};
use batchfuzz::partition::Step::{self, Abort, Commit, Roll};
use batchfuzz::partition::{Damage, DamageKind, Partition, Stop, Writer, WriterKind};
use batchfuzz::selftest::partition::check_case;

use super::*;

const COMPACT: Step = Step::Compact { merge: false };
const KILLED: Stop =
    Stop::Crash { preallocated: false, unrecorded_batches: 3, unrecorded_segments: 1 };

fn batch(magic: i8, codec: Codec, keys: &[u8]) -> Batch {
    let record = |&key: &u8| Record {
        timestamp: 1_700_000_000_000 + i64::from(key),
        ..Record::new([key], "value")
    };
    let mut batch = Batch::new(magic, codec, Vec::from_iter(keys.iter().map(record)));
    batch.packing.stored = true;
    batch
}

fn plain(key: u8) -> Step {
    Step::Write(None, batch(2, Codec::None, &[key]))
}

fn by(writer: usize, key: u8) -> Step {
    Step::Write(Some(writer), batch(2, Codec::None, &[key]))
}

/// Holds every promise of the two commands against damage of each kind, in each of its places.
fn survives(steps: &[Step], stop: Stop, kinds: &[&str]) {
    let writers = [(7, WriterKind::Transactional), (8, WriterKind::TransactionalV2)];
    let partition = Partition::of(writers.map(|(id, kind)| Writer::new(id, kind)), steps);
    let stored = partition.build();
    for kind in kinds.iter().map(|name| DamageKind::named(name).unwrap()) {
        let places = kind.places(&stored, &stored.directory(stop));
        assert!(places > 0, "{} has no place", kind.name);
        for (nth, amount) in (0..places).flat_map(|nth| (0..8).map(move |amount| (nth, amount))) {
            let damage = vec![Damage { kind, nth, at: 0, amount }];
            let case = Damaged { partition: partition.clone(), stop, damage };
            check_case(&case).unwrap_or_else(|broken| panic!("{broken}\nin the {case}"));
        }
    }
}

#[test]
fn a_batch_of_another_segment_or_one_written_twice_gets_no_offset_of_its_own() {
    survives(&[plain(1), Roll, plain(2), Roll, by(0, 3)], Stop::Clean, &["swapped-segment"]);
    survives(&[plain(1)], KILLED, &["repeated-batch"]);
    survives(&[plain(1), by(0, 2), Roll, Abort(0), COMPACT], Stop::Clean, &["repeated-batch"]);
}

#[test]
fn a_sound_batch_among_the_cleaners_gaps_keeps_its_offset() {
    let steps = [plain(1), plain(3), plain(2), plain(3), plain(4), Roll, COMPACT];
    survives(&steps, Stop::Clean, &["flipped-crc", "junk-offset", "removed-batch"]);
}

#[test]
fn a_marker_that_was_cut_out_of_a_compacted_segment_is_missed() {
    let steps = [by(0, 1), Commit(0), plain(2), Roll, by(0, 3), Abort(0), plain(4), Roll, COMPACT];
    survives(&steps, Stop::Clean, &["removed-marker", "stale-snapshot"]);
}

#[test]
fn a_transaction_index_tells_of_a_marker_that_a_crash_took() {
    let steps = [by(0, 1), by(1, 2), Roll, Abort(0), Commit(1)];
    survives(&steps, KILLED, &["missing-log"]);
    survives(&[by(0, 1), by(1, 2), Abort(1)], KILLED, &["zeroed-marker"]);
}

#[test]
fn a_wrong_index_or_checkpoint_does_not_move_the_log_end() {
    survives(&[plain(1), Roll], Stop::Clean, &["swapped-time-index"]);
    survives(&[plain(1), plain(2), Step::DeleteRecords(1)], KILLED, &["flipped-checkpoint"]);
}

#[test]
fn the_magic_of_a_legacy_wrapper_is_mended() {
    for magic in [0, 1] {
        let wrapper = Step::Write(None, batch(magic, Codec::Gzip, &[1, 2, 3]));
        survives(&[wrapper.clone(), wrapper], Stop::Clean, &["flipped-magic"]);
    }
}

#[test]
fn the_messages_in_a_damaged_wrapper_are_not_served_at_their_relative_offsets() {
    let wrapper = |keys| Step::Write(None, batch(1, Codec::Gzip, keys));
    let partition = Partition::of([], [wrapper(&[1]), wrapper(&[2, 3, 4, 5]), wrapper(&[6])]);
    let mut partition = in_memory(partition.build().directory(Stop::Clean));
    bytes_of(&mut partition, 0, "log")[..180].fill(0xff);
    let (copy, report) = repaired(&partition);
    assert_eq!(lost_offsets(&report), [0..=4]);
    assert_eq!(Vec::from_iter(committed(&copy.files).into_keys()), [5]);
}

#[test]
fn an_open_transaction_whose_batches_are_zeros_can_fail_the_start() {
    let writers = [Writer::new(7, WriterKind::Transactional)];
    let stored = Partition::of(writers, [by(0, 1), Roll]).build();
    let mut partition = in_memory(stored.directory(Stop::Clean));
    bytes_of(&mut partition, 0, "log").fill(0);
    let report = checked(&partition);
    assert_eq!(
        (report.findings[0].finding.seek_to, report.restart.unwrap().clean.fails),
        (None, None)
    );
}

#[test]
fn a_directory_that_a_running_broker_is_just_making_is_no_finding() {
    let mut partition = InMemory { name: "new-0".into(), ..named("plain-and-healthy") };
    partition.files.retain(|name, _| name == "partition.metadata");
    assert!(partition::check(&partition, &Default::default()).is_err(), "a stopped one makes none");
    partition.log_dir.remove(Directory::CLEAN_STOP);
    assert_eq!(checked(&partition).findings, []);
}

#[test]
fn an_empty_segment_without_its_index_endangers_an_open_transaction() {
    let writers = [Writer::new(7, WriterKind::Transactional)];
    let stored = Partition::of(writers, [by(0, 1), Roll, Abort(0), by(0, 2), COMPACT]).build();
    let mut partition = in_memory(stored.directory(Stop::Clean));
    partition.files.remove(&file(0, "index"));
    assert_eq!(problems(&partition), [".index offset-index-missing"]);
    assert!(repaired(&partition).1.lost_nothing());
}

#[test]
fn the_only_segment_is_missed_at_any_offset() {
    for first_offset in [0, i32::MAX.into(), 1 << 60] {
        let partition = Partition { first_offset, ..Partition::of([], [plain(1)]) };
        let mut partition = in_memory(partition.build().directory(Stop::Clean));
        partition.files.retain(|name, _| !name.starts_with(char::is_numeric));
        partition.files.insert("leader-epoch-checkpoint".into(), Vec::new());
        assert!(!checked(&partition).is_sound());
        assert_eq!(repaired(&partition).1.log_end, first_offset + 1);
    }
}

#[test]
fn a_batch_between_a_damaged_one_and_a_gap_keeps_its_offset() {
    let stored = Partition::of([], [1, 2, 3, 4, 5].map(plain)).build();
    let mut partition = in_memory(stored.directory(Stop::Clean));
    let log = bytes_of(&mut partition, 0, "log");
    let size = log.len() / 5;
    log[size - 2] ^= 1;
    log.drain(2 * size..3 * size);
    assert_eq!(lost_offsets(&repaired(&partition).1), [0..=0, 2..=2]);
}

#[test]
fn an_offset_that_zeros_ran_into_is_not_believed() {
    let stored = Partition::of([], [1, 2, 3, 4].map(plain)).build();
    for reach in [8, 16] {
        let mut partition = in_memory(stored.directory(Stop::Clean));
        let log = bytes_of(&mut partition, 0, "log");
        let last = log.len() / 4 * 3;
        log[..last + reach].fill(0);
        // Without a time index, only the log end tells where the batch belongs.
        partition.files.remove(&file(0, "timeindex"));
        assert_eq!(lost_offsets(&repaired(&partition).1), [0..=2]);
    }
}

#[test]
fn indexes_without_entries_still_tell_that_a_segment_is_gone() {
    let mut partition = in_memory(Partition::of([], [plain(1)]).build().directory(KILLED));
    partition.files.remove(&file(0, "log"));
    assert_eq!(problems(&partition), [".log segment-missing"]);
    assert!(!repaired(&partition).1.lost_nothing());
}
