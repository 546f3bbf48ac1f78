//! What a broker leaves in a sound partition is no finding, and a repair copies it.

use super::*;

#[test]
fn a_generated_partition_has_no_finding_and_is_copied_as_it_is() {
    for seed in 0..300 {
        let case = Damaged::from_seed(seed);
        let sound = case.partition.build().directory(case.stop);
        let (is_stopped, partition) = (sound.is_stopped(), in_memory(sound));
        assert_eq!(checked(&partition).findings, [], "seed {seed}");
        let (copy, report) = repaired(&partition);
        assert!(report.changed_nothing(), "seed {seed}");
        assert!(!is_stopped || copy.files == partition.files, "seed {seed}");
    }
}

#[test]
fn a_partition_that_was_brought_without_its_log_directory_is_as_sound() {
    let mut doubted = 0;
    for seed in 0..300 {
        let case = Damaged::from_seed(seed);
        let mut partition = in_memory(case.partition.build().directory(case.stop));
        partition.log_dir.clear();
        // If the cleaner has taken only the end of a segment, nothing left tells that from a cut.
        let mut options = partition::Options::default();
        options.compacted = case.partition.build().cleaned_to.is_some();
        assert!(partition::check(&partition, &options).unwrap().is_sound(), "seed {seed}");
        doubted += usize::from(!checked(&partition).is_sound());
    }
    assert!(doubted <= 3, "{doubted} partitions need to be called compacted");
}

#[test]
fn the_files_of_a_cleaner_at_work_are_no_finding() {
    let sound = named("plain-and-healthy");
    for (ending, keeps_old) in
        [("cleaned", true), ("swap", true), ("swap", false), ("deleted", true)]
    {
        let mut partition = sound.clone();
        for kind in ["log", "index", "timeindex"] {
            let bytes = partition.files.remove(&file(270, kind)).unwrap();
            partition.files.insert(file(270, &format!("{kind}.{ending}")), bytes.clone());
            partition.files.extend(keeps_old.then_some((file(270, kind), bytes)));
        }
        assert_eq!(checked(&partition).findings, [], "{ending}");
        assert!(repaired(&partition).0.files == sound.files, "{ending}");
    }
}

#[test]
fn a_torn_write_is_a_note_only_while_nothing_says_that_it_was_whole() {
    let mut partition = named("plain-and-healthy");
    let log = bytes_of(&mut partition, 810, "log");
    log.extend_from_within(..700);
    log[22_876..][..8].copy_from_slice(&1000_i64.to_be_bytes());
    assert_eq!(problems(&partition), ["810.log segment-cut"]);
    partition.log_dir.remove(Directory::CLEAN_STOP);
    let findings = checked(&partition).findings;
    assert_eq!(Vec::from_iter(findings.iter().map(|it| it.finding.id)), ["cut-last-batch"]);
}

#[test]
fn checkpoints_that_an_editor_saved_with_crlf_read_the_same() {
    let mut partition = named("active-segment-cut-at-a-batch");
    let before = checked(&partition).findings;
    let texts = partition.log_dir.iter_mut().chain(&mut partition.files);
    for (_, text) in texts.filter(|(name, _)| !name.starts_with('0')) {
        *text = String::from_utf8_lossy(text).replace('\n', "\r\n").into();
    }
    assert_eq!(checked(&partition).findings, before);
}
