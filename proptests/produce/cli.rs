//! `batchfuzz check --produce`, as a user runs it.

use std::process::Command;

use batchfuzz::Codec;
use batchfuzz::produced::{FaultKind, NOW, Sending};
use serde_json::{Value, json};

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Run {
    fn findings(&self, field: &str) -> Vec<Value> {
        let field_of = |line| serde_json::from_str::<Value>(line).unwrap()[field].clone();
        self.out.lines().map(field_of).collect()
    }
}

/// Checks each request of a small sending with this fault, as a file of its own.
fn check(fault: &str, codec: Codec, options: &str) -> Run {
    let fault = (!fault.is_empty()).then(|| FaultKind::named(fault).unwrap().variant(0));
    let requests = Sending { fault, ..Sending::plain(codec) }.build().unwrap().requests;
    let directory = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_batchfuzz"));
    command.current_dir(&directory).args(["check", "--produce"]).args(options.split_whitespace());
    for (index, records) in requests.records.iter().enumerate() {
        std::fs::write(directory.path().join(format!("{index}.bin")), &records.0).unwrap();
        command.arg(format!("{index}.bin"));
    }
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

#[test]
fn a_sound_batch_has_no_finding() {
    let run = check("", Codec::Zstd, "--json");
    assert_eq!((run.status, &*run.out), (0, ""));
    assert!(run.err.contains("would store 1 and refuse 0"), "{}", run.err);
}

#[test]
fn a_refusal_gives_the_code_the_message_and_each_record() {
    let run = check("key-null", Codec::Lz4, "--compacted --json");
    assert_eq!((run.status, run.findings("code")), (1, vec![json!(87)]));
    assert_eq!(run.findings("id"), ["key-required"]);
    assert_eq!(run.findings("record_errors")[0][0]["index"], 2);
    let text = check("key-null", Codec::Lz4, "--compacted").out;
    assert!(text.contains("87, INVALID_RECORD") && text.contains("2: Compacted topic"), "{text}");
    assert_eq!(check("key-null", Codec::Lz4, "").status, 0);
}

#[test]
fn what_a_broker_stores_has_a_null_code_and_fails_if_records_suffer() {
    for (fault, severity, status) in [
        ("record-length-long", "error", 1),
        ("tail-cut", "warning", 1),
        ("max-timestamp-wrong", "note", 0),
    ] {
        let run = check(fault, Codec::Gzip, "--json");
        assert_eq!((run.status, run.findings("code")), (status, vec![Value::Null]), "{fault}");
        assert_eq!(run.findings("severity"), [severity]);
    }
}

#[test]
fn each_setting_reaches_its_rule() {
    let at = |now: i64, more| format!("--now {now} {more}");
    for (fault, options, id) in [
        ("", "--max-message-bytes 80".into(), "append-too-large"),
        ("", "--max-decompressed-message-bytes 5".into(), "record-over-limit"),
        ("", "--request-version 6".into(), "produce-zstd"),
        ("", at(NOW, "--timestamp-after-max-ms 1"), "timestamp-range"),
        ("", at(NOW + 2, "--timestamp-before-max-ms 1"), "timestamp-range"),
        ("append-time-bit", "--timestamp-type logappendtime".into(), "timestamp-type"),
        ("record-length-long", "--compression-type LZ4".into(), "record-truncated"),
        ("transactional-id-missing", "--no-transactional-id".into(), "transaction-unnamed"),
        ("sequence-skips", "--in-order".into(), "sequence-gap"),
    ] {
        let ids =
            |options: &str| check(fault, Codec::Zstd, &format!("--json {options}")).findings("id");
        assert_eq!(ids(&options), [id]);
        assert_ne!(ids(""), [id]);
    }
}

#[test]
fn what_cannot_be_judged_is_no_verdict() {
    for (options, cause) in [
        ("missing.bin", "cannot check missing.bin"),
        (".", "is a directory"),
        ("--max-batch-bytes 10", "--max-batch-bytes"),
        ("--request-version 2", "from 3 to 13"),
    ] {
        let run = check("", Codec::Gzip, options);
        assert_eq!(run.status, 2, "{options}");
        assert!(run.err.contains(cause), "{}", run.err);
    }
}
