//! Damage to a partition of offsets 0 to 999, in the segments 0, 270, 540 and 810. Each batch has
//! ten records in 1,204 bytes.

use base64::prelude::{BASE64_STANDARD, Engine};
use batchfuzz::Codec;
use batchfuzz::model::{Batch, Log, Record};

use super::*;

/// A case, its one finding with its position and offsets, and whether a repair saves those.
type Row = (&'static str, &'static str, u64, RangeInclusive<i64>, bool);

#[rustfmt::skip]
const IN_SEGMENTS: &[Row] = &[
    ("active-segment-ends-in-zeros", "810.log segment-zeroed", 20_468, 980..=999, false),
    ("closed-segment-ends-in-zeros", "270.log segment-zeroed", 24_080, 470..=539, false),
    ("closed-segment-is-zeros", "270.log segment-zeroed", 0, 270..=539, false),
    ("closed-segment-cut-at-a-page", "270.log segment-cut", 15_652, 400..=539, false),
    ("closed-segment-cut-at-a-batch", "270.log offsets-missing", 15_652, 400..=539, false),
    ("closed-segment-emptied", "270.log offsets-missing", 0, 270..=539, false),
    ("closed-segment-missing", ".log offsets-missing", 32_508, 270..=539, false),
    ("closed-segment-with-a-zeroed-page", "270.log crc-mismatch", 12_040, 370..=409, false),
    ("active-segment-500-bytes-short", "810.log segment-cut", 21_672, 990..=999, false),
    ("active-segment-cut-at-a-batch", "810.log offsets-missing", 10_836, 900..=999, false),
    ("junk-behind-a-plausible-header", "810.log size-past-end", 1204, 820..=999, false),
    ("wrong-crc-in-the-first-batch", "270.log crc-mismatch", 0, 270..=279, false),
    ("wrong-crc-in-the-last-batch", "810.log crc-mismatch", 21_672, 990..=999, false),
    ("offset-530-becomes-4626", "270.log wrong-offset", 31_304, 530..=539, true),
    ("offset-270-becomes-14", "270.log wrong-offset", 0, 270..=279, true),
    ("offset-370-becomes-1394", "270.log wrong-offset", 12_040, 370..=379, true),
    ("last-offset-raised-by-2-to-the-40", "810.log wrong-offset", 21_672, 990..=999, true),
    ("size-raised-by-64-kib", "270.log size-past-end", 12_040, 370..=379, true),
    ("size-raised-in-the-active-segment", "810.log size-past-end", 4816, 850..=859, true),
    ("unknown-magic", "270.log unknown-magic", 12_040, 370..=379, true),
    ("leader-epoch-flipped", "270.log wrong-leader-epoch", 12_040, 370..=379, true),
];

#[test]
fn damage_to_a_segment_is_blamed_on_its_batch_and_repaired() {
    for (name, problem, position, offsets, is_saved) in IN_SEGMENTS {
        let partition = named(name);
        assert_eq!(problems(&partition), [*problem], "{name}");
        let finding = checked(&partition).findings.remove(0).finding;
        assert_eq!(
            (finding.position, finding.offsets),
            (*position, Some(offsets.clone())),
            "{name}"
        );
        let is_harmless = *name == "leader-epoch-flipped";
        assert_eq!(finding.severity == Severity::Error, !is_harmless, "{name}");

        let (copy, report) = repaired(&partition);
        assert_eq!((report.log_end, report.lost_nothing()), (1000, *is_saved), "{name}");
        if *is_saved {
            assert!(copy.files == directories(name).0.files, "{name} is not as it was");
        } else {
            assert_eq!(lost_offsets(&report), std::slice::from_ref(offsets), "{name}");
            assert_lacks_only_its_losses(name, &copy, &report);
        }
    }
}

#[test]
fn a_wrong_index_is_named_and_made_again() {
    for (name, problem) in [
        ("active-index-of-junk", "810.index wrong-offset-index"),
        ("closed-index-with-a-flipped-bit", "270.index wrong-offset-index"),
        ("time-index-zeroed", "270.timeindex wrong-time-index"),
        ("transaction-index-of-junk", "286.txnindex wrong-transaction-index"),
        ("transaction-index-missing", "286.txnindex wrong-transaction-index"),
    ] {
        let partition = named(name);
        assert_eq!(problems(&partition), [problem]);
        let (copy, report) = repaired(&partition);
        assert!(report.lost_nothing() && copy.files == directories(name).0.files, "{name}");
    }
}

#[test]
fn indexes_that_were_kept_after_a_cut_are_wrong() {
    let name = "batch-cut-out-and-indexes-kept";
    assert_eq!(problems(&named(name)), ["270.log offsets-missing", "270.index wrong-offset-index"]);
    let (copy, report) = repaired(&named(name));
    assert_eq!(lost_offsets(&report), [370..=379]);
    assert_lacks_only_its_losses(name, &copy, &report);
}

#[test]
fn what_did_a_broker_no_harm_is_repaired_without_loss() {
    for name in ["batch-written-twice", "producer-snapshot-corrupt"] {
        assert_eq!(problems(&named(name)).len(), 1, "{name}");
        let (copy, report) = repaired(&named(name));
        assert!(report.lost_nothing(), "{name}");
        assert_lacks_only_its_losses(name, &copy, &report);
    }
}

#[test]
fn a_seek_is_advised_only_to_where_a_brokers_walk_arrives() {
    let seeks = |name| {
        Vec::from_iter(checked(&named(name)).findings.iter().filter_map(|it| it.finding.seek_to))
    };
    assert_eq!(seeks("wrong-crc"), [310], "the framing is intact");
    // The index has entries for the offsets 399, 439 and 889.
    assert_eq!(seeks("size-raised-by-64-kib"), [399]);
    assert_eq!(seeks("closed-segment-with-a-zeroed-page"), [439]);
    assert_eq!(seeks("junk-ends-in-the-next-offset"), [390, 390]);
    assert_eq!(seeks("closed-segment-ends-in-zeros"), [540]);
    assert_eq!(seeks("active-segment-ends-in-zeros"), [0; 0]);
}

#[test]
fn what_a_restart_would_do_is_told() {
    let restart = |name| checked(&named(name)).restart.unwrap();
    let zeros = restart("active-segment-ends-in-zeros");
    assert_eq!((zeros.clean.fails, zeros.unclean.fails), (Some(true), Some(false)));
    let short = restart("active-segment-500-bytes-short");
    assert!(short.clean.appends_behind_damage && short.clean.cut_segments.is_empty());
    assert_eq!(
        (short.unclean.cut_segments, short.unclean.log_end),
        (vec![(810, 21_672)], Some(990))
    );
    assert_eq!(restart("active-segment-cut-at-a-batch").clean.log_end, Some(810));
    assert_eq!(restart("last-offset-raised-by-2-to-the-40").clean.log_end, Some(1000 + (1 << 40)));
    assert_eq!(restart("transaction-index-of-junk").clean.fails, Some(true));
    assert_eq!(restart("closed-segment-ends-in-zeros").unclean.cut_segments, []);

    let unflushed = restart("wrong-crc-and-no-recovery-point");
    assert_eq!((unflushed.clean.log_end, unflushed.unclean.log_end), (Some(1000), Some(300)));
    assert_eq!(unflushed.unclean.deleted_segments, Some(vec![540, 810]));
    let unindexed = restart("wrong-crc-and-no-index").clean;
    assert_eq!((unindexed.cut_segments, unindexed.log_end), (vec![(270, 3612)], Some(1000)));
}

#[test]
fn dropped_bytes_are_kept_and_a_flipped_bit_is_mended_only_on_request() {
    let partition = named("wrong-crc");
    let (copy, report) = repaired(&partition);
    let loss = &report.losses[0];
    let kept = &copy.set_aside[loss.kept_in.as_ref().unwrap()];
    assert!(loss.has_bit_flip && kept[..] == partition.files[&file(270, "log")][3612..4816]);

    let mut options = repair::Options::default();
    options.mend_bits = true;
    let (copy, report) = repaired_with(&partition, &options).unwrap();
    assert!(report.lost_nothing() && copy.files == directories("wrong-crc").0.files);
    assert!(report.mends[0].description.contains("at most once in 226146 times"));
}

#[test]
fn a_batch_in_a_value_of_a_damaged_one_is_not_served() {
    let mut partition = named("plain-and-healthy");
    let inner = Log { first_offset: 372, ..Log::of_one_record() }.encode();
    let length = [(2 * inner.len()) as u8, 1];
    let value = [&length, &inner[..]].concat();
    bytes_of(&mut partition, 270, "log")[12_500..][..value.len()].copy_from_slice(&value);
    bytes_of(&mut partition, 270, "log")[12_040..][..61].fill(0);
    let (copy, report) = repaired(&partition);
    assert_eq!(lost_offsets(&report), [370..=379]);
    assert_lacks_only_its_losses("plain-and-healthy", &copy, &report);
}

#[test]
fn a_partition_that_has_lost_every_segment_keeps_its_log_end() {
    let mut partition = named("plain-and-healthy");
    partition.files.retain(|name, _| !name.ends_with("log") && !name.ends_with("index"));
    assert_eq!(problems(&partition), [".log segment-missing"]);
    let report = repaired(&partition).1;
    assert_eq!((lost_offsets(&report), report.log_end), (vec![0..=999], 1000));
}

/// Segment 0 alone, with a batch of one record at each offset, a millisecond apart.
fn reported(offsets: &[i64], indexes: &[(&str, &str)]) -> InMemory {
    let batch = |&first_offset: &i64| {
        let record =
            Record { timestamp: 1_700_000_000_000 + first_offset, ..Record::new("k", "v") };
        Log { first_offset, ..Log::of([Batch::new(2, Codec::None, [record])]) }.encode()
    };
    let log = (file(0, "log"), offsets.iter().flat_map(batch).collect());
    let index =
        |(ending, bytes): &(&str, &str)| (file(0, ending), BASE64_STANDARD.decode(bytes).unwrap());
    InMemory { files: indexes.iter().map(index).chain([log]).collect(), ..InMemory::default() }
}

#[test]
fn a_time_index_that_ends_in_zeros_is_wrong() {
    let partition = reported(
        &[0, 1, 2, 3],
        &[("index", ""), ("timeindex", "AAABi8/laAEAAAABAAAAAAAAAAAAAAAA")],
    );
    assert_eq!(problems(&partition), [".timeindex wrong-time-index"]);
    assert!(repaired(&partition).1.lost_nothing());
}

#[test]
fn offsets_that_go_back_are_an_error_and_no_record_is_dropped_for_it() {
    let partition = reported(&[0, 5, 3], &[]);
    let report = checked(&partition);
    let blamed = report.findings.iter().find(|it| it.finding.id == "wrong-offset").unwrap();
    assert_eq!((blamed.finding.position, blamed.finding.severity), (70, Severity::Error));
    assert_eq!(report.restart.unwrap().unclean.fails, None, "recovery can throw");
    assert_eq!(committed(&repaired(&partition).0.files).len(), 3);
}

#[test]
fn a_segment_that_is_shorter_than_its_index_has_lost_offsets() {
    let partition =
        reported(&[0, 1], &[("index", "AAAAAwAAANI="), ("timeindex", "AAABi8/laAMAAAAD")]);
    assert_eq!(problems(&partition), [".log offsets-missing"]);
    assert_eq!(checked(&partition).restart.unwrap().clean.log_end, Some(0));
    let report = repaired(&partition).1;
    assert_eq!((lost_offsets(&report), report.log_end), (vec![2..=3], 4));
}

#[test]
fn segments_that_overlap_are_named_and_each_record_is_kept_once() {
    let mut partition = named("plain-and-healthy");
    let repeated = bytes_of(&mut partition, 540, "log")[..2 * 1204].to_vec();
    bytes_of(&mut partition, 270, "log").extend(repeated);
    assert_eq!(problems(&partition), ["270.log batch-out-of-order"]);
    let (copy, report) = repaired(&partition);
    assert!(report.lost_nothing() && copy.files == named("plain-and-healthy").files);
}

#[test]
fn a_gap_that_could_be_the_cleaners_names_the_option() {
    let mut partition = named("closed-segment-missing");
    let hints = |partition: &InMemory| {
        let detail = checked(partition).findings.remove(0).finding.detail;
        detail.is_some_and(|detail| detail.contains("--compacted"))
    };
    partition.log_dir.insert("cleaner-offset-checkpoint".into(), "0\n0\n".into());
    assert!(!hints(&partition));
    partition.log_dir.clear();
    assert!(hints(&partition));
    let mut options = partition::Options::default();
    options.compacted = true;
    assert!(partition::check(&partition, &options).unwrap().is_sound());
}

#[test]
fn a_replica_is_advised_only_as_a_whole_partition() {
    for (name, ..) in IN_SEGMENTS.iter().filter(|row| row.0 != "unknown-magic") {
        let remedy = checked(&named(name)).findings[0].finding.remedy;
        assert!(remedy.contains("move the whole partition directory aside"), "{name}: {remedy}");
    }
}
