//! The commands that read files, run as a user runs them.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use batchfuzz::model::{Batch, Log, Record};
use batchfuzz::{Codec, ErrorId};
use serde_json::{Value, json};

use crate::support::faulted;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_batchfuzz");

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn run_in(directory: &Path, args: &[&str], input: &[u8]) -> Ran {
    let mut command = Command::new(PROGRAM);
    command
        .args(args)
        .current_dir(directory)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

fn run(args: &[&str], input: &[u8]) -> Ran {
    run_in(&std::env::temp_dir(), args, input)
}

pub fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_adapter_speaks_the_protocol() {
    let ran = run(
        &["adapter"],
        b"{\"id\":7,\"entry\":\"segment\",\"data\":\"AAAAAAAAAAAAAAAAAAAAAAAA\",\"new\":1}\r\n\n",
    );
    let [greeting, reply] = &objects(&ran.out)[..] else { panic!("{}", ran.out) };
    assert_eq!((ran.status, &greeting["protocol"], &reply["id"]), (0, &json!(1), &json!(7)));
    assert_eq!(
        reply["error"]["message"],
        "Found record size 0 smaller than minimum record overhead (14) in file FILE."
    );
    let ran = run(&["adapter"], b"{\"id\":1,\"data\":\"!\"}\n");
    assert!(
        ran.status == 2 && ran.err.contains("line 1") && ran.err.contains("base64"),
        "{}",
        ran.err
    );
}

#[test]
fn check_reads_a_log_directory_and_goes_on_past_trouble() {
    let directory = tempfile::tempdir().unwrap();
    let sound = Log::of_one_record().encode();
    fs::create_dir(directory.path().join("topic-0")).unwrap();
    for (name, bytes) in [
        (
            "topic-0/search.index.updates-0.log",
            [sound.clone(), faulted("count-negative", 2, Codec::Gzip)].concat(),
        ),
        ("topic-0/00000000000000000200.log.deleted", Vec::new()),
        ("topic-0/00000000000000000000.index.bak", vec![0; 80]),
        ("topic-0/.DS_Store", vec![0, 0, 0, 1, 66]),
        ("topic-0/00000000000000000000.snapshot.deleted", vec![0, 1, 9]),
        ("topic-0/the-00000000000000000000-0000000001.checkpoint", sound.clone()),
        ("topic-0/zeros", [sound.clone(), vec![0; 80]].concat()),
        ("server.log", b"[2027-01-01] INFO started\n".into()),
    ] {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    let ran = run_in(directory.path(), &["check", "--json", "--jobs=1", "."], b"");
    let [error, note] = &objects(&ran.out)[..] else { panic!("{}", ran.out) };
    let wanted = json!({
        "file": "./topic-0/search.index.updates-0.log", "position": 70, "id": "negative-count", "severity": "error",
        "class": "InvalidRecordException", "message": "Found invalid record count -1 in magic v2 batch",
        "field": "record count", "field_position": 127, "first_offset": "100", "last_offset": "102", "seek_to": null,
    });
    wanted.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&error[key], value));
    assert_eq!((ran.status, &note["id"]), (1, &json!("zero-tail")));
    assert!(
        ran.err.contains("Checked 3 files") && ran.err.contains("Passed over 5"),
        "{}",
        ran.err
    );

    let ran = run_in(directory.path(), &["check", "missing", "server.log", "-"], &sound);
    assert!(ran.status == 2 && ran.err.contains("cannot check missing"), "{}", ran.err);
    assert!(
        ran.out.contains("server.log: error not-a-log") && ran.out.contains("Checked 2 files"),
        "{}",
        ran.out
    );
    assert_eq!(run(&["check", "-"], &sound).status, 0);
    assert_eq!(run_in(tempfile::tempdir().unwrap().path(), &["check", "."], b"").status, 2);
}

#[test]
fn the_limit_is_named_and_can_be_raised() {
    let log = Log::of([Batch::new(2, Codec::Zstd, [Record::new("", vec![0; 5000])])]).encode();
    let ran = run(&["check", "--max-batch-bytes", "4000", "-"], &log);
    assert!(
        ran.status == 1
            && ran.out.contains("limit of 4000")
            && ran.out.contains("--max-batch-bytes"),
        "{}",
        ran.out
    );
}

#[test]
fn dump_decodes_markers_and_keeps_control_codes_from_the_terminal() {
    let hostile = "\x1b]0;x\x07\r\u{9b}\u{202e}\u{e9}";
    let record = Record {
        headers: vec![(hostile.into(), Some(vec![0xff]))],
        ..Record::new(hostile, hostile)
    };
    let mut marker = Batch { leader_epoch: 5, ..Batch::new(2, Codec::None, []) };
    marker.make_marker(batchfuzz::catalogue::ControlKind::Commit);
    let log = Log::of([Batch::new(2, Codec::Lz4, [record]), marker]).encode();
    let text = run(&["dump", "-"], &log).out;
    assert!(
        text.contains("control COMMIT coordinator epoch 5")
            && text.contains(r#"\x07\r\u{9b}\u{202e}é"#),
        "{text}"
    );
    assert!(text.chars().all(|character| character == '\n' || !character.is_control()));

    let lines = objects(&run(&["dump", "--json", "-"], &log).out);
    assert_eq!(
        (&lines[0]["codec"], &lines[3]["control"], &lines[3]["coordinator_epoch"]),
        (&json!("lz4"), &json!("COMMIT"), &json!(5))
    );
    let read: batchfuzz::verdict::Record = serde_json::from_value(lines[1].clone()).unwrap();
    assert_eq!(
        (read.value.unwrap(), read.headers[0].1.clone()),
        (hostile.into(), Some(vec![0xff]))
    );
}

/// Starts `dump` on a large file, and waits until it is held up by its output.
fn held_up_dump(file: &Path) -> std::process::Child {
    fs::write(
        file,
        Log::of(vec![Batch::new(2, Codec::None, [Record::new("k", [b'v'; 1000])]); 2000]).encode(),
    )
    .unwrap();
    let mut child = Command::new(PROGRAM)
        .arg("dump")
        .arg(file)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 10]).unwrap();
    child
}

#[test]
fn a_closed_pipe_ends_dump_quietly() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut child = held_up_dump(file.path());
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn a_file_that_changes_meanwhile_is_told() {
    for (size, status, said) in
        [(500_000, 2, "truncated while it was read"), (5_000_000, 0, "note file-changed")]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        let child = held_up_dump(file.path());
        file.as_file().set_len(size).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert!(String::from_utf8_lossy(&output.stderr).contains(said));
    }
}

#[test]
fn explain_marks_the_field_inside_compression() {
    let ran = run(&["explain", "-"], &faulted("header-count-negative", 2, Codec::Zstd));
    let marked: Vec<_> = ran.out.lines().filter(|line| line.starts_with(">>")).collect();
    assert!(
        ran.status == 1 && marked.len() == 1 && marked[0].contains("header count"),
        "{}",
        ran.out
    );
    let ran = run(&["explain", "-"], &faulted("wrapper-magic", 1, Codec::Gzip));
    assert!(
        ran.out.contains("legacy deep record iterator -1")
            && ran.out.contains("Invalid magic found"),
        "{}",
        ran.out
    );
}

#[test]
fn explain_finds_every_error_by_id_and_by_pasted_message() {
    for id in ErrorId::ALL {
        let defect = batchfuzz::catalogue::Defect {
            cause: Some(batchfuzz::catalogue::Cause::Lz4Magic),
            ..id.with_both(-17, 4096)
        };
        let message = defect.to_string().replace("FILE", "/var/kafka/t-0/00.log");
        let pasted = format!(
            "[2027-01-01 10:00:00,000] ERROR\r\norg.apache.kafka.common.{}: {message}\n\tat a.b",
            defect.class()
        );
        let wanted = if id.facts().message == "{cause}" { "lz4-magic" } else { id.name() };
        assert!(run(&["explain", &pasted], b"").out.lines().any(|line| line == wanted), "{pasted}");
        assert!(run(&["explain", &id.name().to_uppercase()], b"").out.starts_with(id.name()));
    }
    let from_broker = "Record is corrupt (stored crc = 1) in topic partition t-0.";
    assert!(run(&["explain", from_broker], b"").out.starts_with("crc-mismatch"));
    assert_eq!(run(&["explain", "no/such/file.log"], b"").status, 2);
}

#[test]
fn exported_vectors_are_requests_with_their_replies() {
    let directory = tempfile::tempdir().unwrap();
    assert_eq!(run_in(directory.path(), &["vectors", "out"], b"").status, 0);
    let vectors =
        objects(&fs::read_to_string(directory.path().join("out/fetch-v1.jsonl")).unwrap());
    for vector in vectors.iter().step_by(50) {
        let reply = &objects(&run(&["adapter"], vector.to_string().as_bytes()).out)[1];
        assert!(
            ["records", "next_offset", "error"].iter().all(|key| reply[key] == vector[key]),
            "{vector}"
        );
    }
    let grade = |name: &str| {
        &vectors.iter().find(|vector| vector["name"] == format!("fetch/v1/gzip/{name}")).unwrap()["grade"]
    };
    let grades =
        ["valid/one-record", "valid/wrapper-offset-zero", "crc-wrong/0", "inner-crc-wrong/0"];
    assert_eq!(grades.map(grade), ["well-formed", "tolerated", "tolerated", "malformed"]);
}
