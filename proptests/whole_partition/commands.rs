//! The two commands, run on a log directory as a user runs them.

use std::io::Write;
use std::process::Command;

use batchfuzz::Codec;
use batchfuzz::model::{Batch, Log};
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::cli::{PROGRAM, Ran, objects, run_in};

/// A directory with the named case in `logs/t-0`.
fn on_disk(name: &str) -> TempDir {
    let place = tempfile::tempdir().unwrap();
    directories(name).1.write(&place.path().join("logs")).unwrap();
    place
}

fn run(place: &TempDir, line: &str) -> Ran {
    run_in(place.path(), &Vec::from_iter(line.split(' ')), b"")
}

/// For globs, redirections and limits.
#[cfg(unix)]
fn run_in_shell(place: &TempDir, line: &str) -> (Option<i32>, String) {
    let mut shell = Command::new("sh");
    shell.args(["-c", &line.replace("batchfuzz", "\"$0\""), PROGRAM]).current_dir(place);
    let output = shell.output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[cfg(unix)]
#[test]
fn healthy_data_gives_one_line_however_it_is_named() {
    let place = on_disk("transactional-and-healthy");
    let logs = place.path().join("logs");
    fs::create_dir(logs.join("old-0.0123abcd-delete")).unwrap();
    fs::create_dir(logs.join("new-0.0123abcd-future")).unwrap();
    for (name, bytes) in [
        ("t-0/.DS_Store", &b"\0\0\0\x01Bud1"[..]),
        ("t-0/00000000000000000100.log.deleted", b""),
        ("t-0/00000000000000000100.index.deleted", b"\0\0\0\0"),
        ("new-0.0123abcd-future/00000000000000000000.log", b""),
        ("old-0.0123abcd-delete/00000000000000000000.log", b"\0half deleted"),
    ] {
        fs::write(logs.join(name), bytes).unwrap();
    }
    for paths in
        ["logs", "logs/*", "logs/t-0/", "logs/t-0/*", "logs/t-0/*286.log", "logs/t-0/*286.index"]
    {
        let (status, out) = run_in_shell(&place, &format!("batchfuzz check {paths}"));
        assert_eq!((status, out.lines().count()), (Some(0), 1), "{paths}: {out}");
    }
}

#[cfg(unix)]
#[test]
fn a_partitions_files_are_checked_with_the_checkpoints_above() {
    let place = on_disk("active-segment-ends-in-zeros");
    for line in [
        "batchfuzz check logs/t-0/*.log",
        "cd logs/t-0 && batchfuzz check *",
        "cd logs/t-0 && batchfuzz check .",
    ] {
        let (status, out) = run_in_shell(&place, line);
        assert!(status == Some(1) && out.contains("clean    Loading the partition fails"), "{out}");
    }
}

#[test]
fn a_finding_in_json_has_the_bit_and_what_a_restart_does() {
    let ran = run(&on_disk("wrong-crc-and-no-recovery-point"), "check --json logs");
    let [finding] = &objects(&ran.out)[..] else { panic!("{}", ran.out) };
    assert_eq!((ran.status, &finding["file"]), (1, &json!("logs/t-0/00000000000000000270.log")));
    assert_eq!((&finding["seek_to"], &finding["bit_flip"]["bit"]), (&json!("310"), &json!(0)));
    let unclean = &finding["restart"]["unclean"];
    assert_eq!((&unclean["log_end"], &unclean["deleted_segments"]), (&json!("300"), &json!(2)));
}

#[test]
fn a_packed_segment_is_named_and_not_repaired_away() {
    let place = on_disk("plain-and-healthy");
    let path = place.path().join("logs/t-0").join(file(270, "log"));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&fs::read(&path).unwrap()).unwrap();
    fs::write(path, gzip.finish().unwrap()).unwrap();
    let ran = run(&place, "check logs");
    assert!(ran.status == 1 && ran.out.contains("This is a gzip file"), "{}", ran.out);
    let ran = run(&place, "repair logs/t-0 --out new");
    assert!(ran.status == 2 && ran.err.contains("gzip -dc"), "{}", ran.err);
}

#[test]
fn a_raft_snapshot_must_end_in_its_footer() {
    let control = |kind| {
        let mut batch = Batch::new(2, Codec::None, []);
        batch.make_marker(kind);
        batch
    };
    let place = tempfile::tempdir().unwrap();
    let batches = [ControlKind::SnapshotHeader, ControlKind::SnapshotFooter].map(control);
    for (count, status) in [(2, 0), (1, 1)] {
        let name = "00000000000000000100-0000000002.checkpoint";
        fs::write(place.path().join(name), Log::of(&batches[..count]).encode()).unwrap();
        let ran = run(&place, "check .");
        assert_eq!(
            (ran.status, ran.out.contains("snapshot-without-footer")),
            (status, status == 1)
        );
    }
}

#[test]
fn the_status_of_a_repair_tells_whether_records_are_lost() {
    for (name, status) in [("plain-and-healthy", 0), ("unknown-magic", 0), ("wrong-crc", 1)] {
        let place = on_disk(name);
        let ran = run(&place, "repair logs/t-0 --out new/t-0 --json");
        let [report] = &objects(&ran.out)[..] else { panic!("{}", ran.out) };
        assert_eq!((ran.status, &report["log_end"]), (status, &json!("1000")), "{name}");
        assert_eq!(report["losses"][0]["first_offset"], json!((status == 1).then_some("300")));
        assert_eq!(run(&place, "check new/t-0").status, 0);
        assert!(files_in(&place.path().join("logs/t-0")) == named(name).files, "the input changed");
        assert_eq!(names_in(&place.path().join("new")), ["t-0"]);
    }
}

#[test]
fn the_steps_after_a_repair_begin_with_a_sound_replica() {
    let out = run(&on_disk("wrong-crc"), "repair logs/t-0 --out new").out;
    let places =
        ["Offsets 300 to 309", "step 1   If an in-sync replica is sound"].map(|it| out.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{out}");
}

#[test]
fn a_refusal_names_the_option_that_decides() {
    let place = on_disk("abort-marker-and-its-index-lost");
    let ran = run(&place, "repair logs/t-0 --out new");
    assert!(
        ran.status == 2 && ran.out.contains("1000:352=OUTCOME") && ran.err.contains("--decide")
    );
    assert_eq!(names_in(place.path()), ["logs"]);
    let refusal = objects(&run(&place, "repair logs/t-0 --out new --json").out).remove(0);
    assert_eq!(refusal["undecided"][0]["first_offset"], "352");
    assert_eq!(run(&place, "repair logs/t-0 --out new --decide 1000:352=open").status, 2);
    let slip = run(&place, "repair logs/t-0 --out new --decide 1000:353=abort --decide-all commit");
    assert!(slip.status == 2 && slip.err.contains("1000:353 names no transaction"), "{}", slip.err);
    assert_eq!(run(&place, "repair logs/t-0 --out new --decide 1000:352=ABORT").status, 0);
}

#[test]
fn a_repair_writes_neither_over_a_path_nor_into_its_input() {
    let place = on_disk("wrong-crc");
    fs::create_dir(place.path().join("empty")).unwrap();
    for (line, reason) in [
        ("repair logs/t-0 --out empty", "exists already"),
        ("repair logs/t-0 --out logs/t-0", "exists already"),
        ("repair logs/t-0 --out logs/t-0/new", "lies inside it"),
        ("repair logs/t-0 --out empty/../logs/t-0/a/b", "lies inside it"),
        ("repair logs/t-0 --out none/../logs/t-0/new", "none"),
        ("repair logs --out new", "holds no segment"),
        ("repair logs/t-0/partition.metadata --out new", "name the partition's directory"),
        ("repair missing --out new", "(os error 2)"),
    ] {
        let ran = run(&place, line);
        assert!(ran.status == 2 && ran.err.contains(reason), "{line}: {}", ran.err);
    }
    assert!(files_in(&place.path().join("logs/t-0")) == named("wrong-crc").files);
    assert_eq!(names_in(place.path()).len(), 2);
}

#[cfg(unix)]
#[test]
fn a_repair_that_runs_out_of_room_or_is_killed_leaves_nothing_that_looks_finished() {
    let place = on_disk("wrong-crc");
    let repair = "ulimit -c 0; ulimit -f 8; exec batchfuzz repair logs/t-0 --out new";
    let (status, out) = run_in_shell(&place, &format!("trap '' XFSZ; {repair}"));
    assert!(status == Some(2) && out.contains("File too large"), "{out}");
    assert_eq!(names_in(place.path()), ["logs"]);

    assert_eq!(run_in_shell(&place, repair).0, None, "the limit's signal kills it");
    let draft = names_in(place.path()).into_iter().find(|name| name != "logs").unwrap();
    let mut left = names_in(&place.path().join(&draft)).into_iter().chain([draft]);
    assert!(left.all(|name| name.ends_with(".unfinished")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_output_or_an_unreadable_file_gives_the_systems_reason() {
    let place = on_disk("wrong-crc");
    for command in ["check logs", "check --json logs", "dump logs", "explain crc-mismatch"] {
        let (status, out) = run_in_shell(&place, &format!("batchfuzz {command} > /dev/full"));
        assert!(status == Some(2) && out.contains("No space left"), "{command}: {out}");
        assert_eq!(
            run_in_shell(&place, &format!("batchfuzz {command} > /dev/full 2>&1")).0,
            Some(2)
        );
    }
    let repair = "batchfuzz repair logs/t-0 --out new > /dev/full 2>&1";
    assert_eq!(run_in_shell(&place, repair).0, Some(1), "the copy is written");

    let looped = place.path().join("logs/t-0").join(file(540, "log"));
    fs::remove_file(&looped).unwrap();
    std::os::unix::fs::symlink(&looped, &looped).unwrap();
    let ran = run(&place, "check logs");
    assert!(
        ran.status == 2 && ran.err.contains("Too many levels of symbolic links"),
        "{}",
        ran.err
    );
    assert!(ran.out.contains("crc-mismatch"), "the other segments are checked");
}

#[cfg(unix)]
#[test]
fn a_copy_is_as_private_as_its_original() {
    use std::os::unix::fs::PermissionsExt;
    let place = on_disk("wrong-crc");
    fs::set_permissions(place.path().join("logs/t-0"), PermissionsExt::from_mode(0o700)).unwrap();
    run(&place, "repair logs/t-0 --out new");
    assert_eq!(place.path().join("new").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn no_seek_is_advised_that_runs_into_later_damage() {
    let (mut partition, place) = (named("wrong-crc"), tempfile::tempdir().unwrap());
    let log = bytes_of(&mut partition, 270, "log");
    log[20_000] ^= 1;
    fs::write(place.path().join("copy"), log).unwrap();
    let findings = objects(&run(&place, "check --json copy").out);
    assert_eq!(
        Vec::from_iter(findings.iter().map(|it| it["seek_to"].as_str())),
        [None, Some("440")]
    );
    let (explained, dumped) = (run(&place, "explain copy").out, run(&place, "dump copy").err);
    for text in [explained, dumped] {
        assert!(text.contains("300 to 309") && !text.contains("seek to 310"), "{text}");
    }
}

#[test]
fn explain_sends_a_directory_or_an_index_to_check() {
    let place = on_disk("plain-and-healthy");
    for path in ["logs/t-0", "logs/t-0/00000000000000000270.index"] {
        let ran = run(&place, &format!("explain {path}"));
        assert!(ran.status == 2 && ran.err.contains("`batchfuzz check` reads"), "{}", ran.err);
    }
}

#[test]
fn each_partition_is_held_against_its_own_log_directory() {
    let place = on_disk("plain-and-healthy");
    for (log_dir, points) in [("a", "t 0 1000\nu 0 2000"), ("b", "t 0 3000\nu 0 1000")] {
        let logs = place.path().join(log_dir);
        for partition in ["t-0", "u-0"].map(|name| logs.join(name)) {
            fs::create_dir_all(&partition).unwrap();
            for (name, bytes) in named("plain-and-healthy").files {
                fs::write(partition.join(name), bytes).unwrap();
            }
        }
        fs::write(logs.join("recovery-point-offset-checkpoint"), format!("0\n2\n{points}\n"))
            .unwrap();
    }
    let findings = objects(&run(&place, "check --json --jobs=1 a b").out);
    let ends =
        findings.iter().map(|it| (&it["file"].as_str().unwrap()[..5], it["last_offset"].as_str()));
    assert_eq!(Vec::from_iter(ends), [("a/u-0", Some("1999")), ("b/t-0", Some("2999"))]);
}

#[test]
fn a_checkpoint_is_not_called_a_lost_segment() {
    let ran = run(&on_disk("plain-and-healthy"), "check logs/recovery-point-offset-checkpoint");
    assert!(ran.status == 2 && ran.err.contains("name the log directory"), "{}", ran.err);
}

#[test]
fn dump_and_explain_stop_listing_damage_where_check_does() {
    let (mut batch, place) = (Log::of_one_record().encode(), tempfile::tempdir().unwrap());
    batch[65] ^= 3;
    fs::write(place.path().join("log"), batch.repeat(10_050)).unwrap();
    let ran = run(&place, "dump log");
    assert_eq!((ran.status, ran.err.matches("error crc-mismatch").count()), (1, 10_000));
    assert!(ran.err.ends_with("log: and 50 more findings\n"));
    assert!(run(&place, "explain log").out.contains("has more than 10000 findings"));
}
