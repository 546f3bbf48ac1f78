//! `explain` knows what people paste, never guesses, and lays out a batch of any size.

use std::io::Write;
use std::process::{Command, Stdio};

use batchfuzz::diagnose::{Notice, catalogues, layout, look_up};
use batchfuzz::model::{Batch, Log, Record};
use batchfuzz::{Codec, Decoder};

fn ids(text: &str) -> Vec<&'static str> {
    look_up(text).iter().map(|topic| topic.id).collect()
}

fn explain_input(input: &[u8]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_batchfuzz"));
    command.args(["explain", "-"]).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// `template` as it would stand in a log.
fn filled(template: &str) -> String {
    let parts = template.split(['{', '}']).enumerate().map(|(index, part)| match part {
        _ if index % 2 == 0 => part,
        "0" | "1" => "-4096",
        "size" => "4096",
        _ => " orders.v2-17 ",
    });
    let message = parts.collect::<String>().replace("FILE", "/var/kafka/t-0/0000.log");
    format!("[2027-01-01 10:00:00,000] WARN {message} (kafka.log)\r\n\tat a.b.C.d(C.java:1)")
}

#[test]
fn every_id_is_unique_and_every_message_is_found_amid_a_log() {
    let topics: Vec<_> = catalogues().into_iter().flat_map(|one| one.topics).collect();
    for topic in &topics {
        assert_eq!(look_up(&topic.id.to_uppercase()), std::slice::from_ref(topic));
        let has_text = |message: &&str| message.contains(' ');
        if let Some(message) = topic.message.filter(has_text) {
            assert!(ids(&filled(message)).contains(&topic.id), "{}: {message}", topic.id);
        }
    }
    for notice in Notice::ALL {
        for wording in notice.facts().wordings {
            assert!(ids(&filled(wording)).contains(&notice.name()), "{wording}");
        }
    }
}

#[test]
fn messages_as_people_report_them_get_exactly_their_topics() {
    for (text, expected) in [
        (
            "Found a corrupted index file corresponding to log file /data/t-0/00000000000000000000.log \
             due to Corrupt time index found, time index file (/data/t-0/00000000000000000000.timeindex) \
             has non-zero size but the last timestamp is 0 which is less than the first timestamp \
             1542898185014}, recovering segment and rebuilding index files... (kafka.log.Log)",
            &["time-index-corrupt", "index-rebuilt"][..],
        ),
        (
            "kafka.common.InvalidOffsetException: Attempt to append an offset (1239742691) to position \
             35728 no larger than the last offset appended (1239742822) to \
             /data/t-0/00000000001239444214.index.",
            &["batch-out-of-order"],
        ),
        (
            "org.apache.kafka.common.KafkaException: java.io.EOFException: Failed to read `log header` \
             from file channel `sun.nio.ch.FileChannelImpl@6e6d8ddd`. Expected to read 17 bytes, but \
             reached end of file after reading 0 bytes. Started read from position 25935.",
            &["segment-shorter-than-expected"],
        ),
        ("Record size 0 is less than the minimum\nrecord overhead (14)", &["size-below-minimum"]),
        (
            "Record size is less than the minimum record overhead (14)",
            &["inner-size-below-minimum"],
        ),
        (
            "kafka.message.InvalidMessageException: Message is corrupt (stored crc = 1, computed crc = 2)",
            &["crc-mismatch"],
        ),
        (
            "Got error produce response on t-0, retrying. Error: CORRUPT_MESSAGE",
            &["code-corrupt-message"],
        ),
        ("java.util.zip.ZipException: invalid distance too far back", &["deflate-invalid"]),
        ("ERROR InvalidRecordException: Found invalid wrapper offset in compr", &[]),
        (
            "ERROR InvalidRecordException: Found invalid wrapper offset in compressed",
            &["wrapper-offset-too-small"],
        ),
        (
            "org.apache.kafka.common.InvalidRecordException: Invalid sequence number -2147483407 in \
             record batch with producerId 70000 in topic partition t-2.",
            &["negative-sequence"],
        ),
        ("premature EOF reached", &["premature-eof"]),
        (
            "java.io.EOFException\n\tat java.base/java.util.zip.GZIPInputStream.readUByte(GZIPInputStream.java:271)\n\
             \tat java.base/java.util.zip.GZIPInputStream.readHeader(GZIPInputStream.java:165)",
            &["gzip-header-cut"],
        ),
    ] {
        assert_eq!(ids(text), expected, "{text}");
    }
}

#[test]
fn what_could_come_from_anywhere_is_not_guessed_at() {
    for text in [
        "java.io.EOFException: anything",
        "java.io.EOFException",
        "java.io.EOFException: null\n\tat org.apache.kafka.common.network.NetworkReceive.readFrom",
        "java.nio.BufferUnderflowException",
        "java.lang.IllegalArgumentException: Version 3 is unsupported by the registry",
        "Found invalid credentials in record store",
        "the corrupt message was an invalid record",
        "Invalid record",
        "",
    ] {
        assert_eq!(ids(text), [""; 0], "{text}");
    }
}

#[test]
fn a_stack_trace_is_read_from_a_file_with_its_cause_first() {
    let trace = "\u{feff}org.apache.kafka.common.KafkaException: Received exception when fetching the \
        next record from orders-0. If needed, please seek past the record to continue consumption.\r\n\
        \tat org.apache.kafka.clients.consumer.internals.CompletedFetch.fetchRecords(CompletedFetch.java:1)\r\n\
        Caused by: org.apache.kafka.common.KafkaException: Record batch for partition orders-0 at \
        offset 370 is invalid, cause: Record is corrupt (stored crc = 12, computed crc = 34)\r\n";
    let (status, out) = explain_input(trace.as_bytes());
    let headings: Vec<_> =
        out.lines().filter(|line| line.starts_with(char::is_alphabetic)).collect();
    assert_eq!((status, headings), (Some(0), vec!["crc-mismatch", "consumer-stopped-at-batch"]));
    let (status, out) = explain_input(b"java.io.EOFException: anything\n");
    assert!(
        status == Some(2) && out.contains("is text, but holds no") && !out.contains("gzip"),
        "{out}"
    );
}

#[test]
fn a_long_list_is_laid_out_by_its_ends_and_costs_no_memory() {
    let record = Record { headers: vec![("h".into(), None); 300_000], ..Record::new("k", "v") };
    let log = Log::of([Batch::new(2, Codec::None, [record])]).encode();
    let mut rows = Vec::new();
    let heap =
        allocation_counter::measure(|| rows = layout::rows(&mut Decoder::new(), &log, 0, None));
    assert!(heap.bytes_total < 100_000, "{} bytes were allocated", heap.bytes_total);
    let headings = rows.iter().filter(|row| row.position.is_none()).map(|row| row.label.trim());
    let ends = ["header 299997", "header 299998", "header 299999"];
    let start = ["record 0", "header 0", "header 1", "header 2", "(299994 left out)"];
    assert_eq!(Vec::from_iter(headings), [&start[..], &ends].concat());
}

#[test]
fn a_sound_batch_of_70_megabytes_is_not_called_cut() {
    let log = Log::of([Batch::new(2, Codec::None, [Record::new("k", vec![7; 70 << 20])])]).encode();
    let (status, out) = explain_input(&log);
    assert!(
        status == Some(0) && out.contains("header count") && !out.contains("cut short"),
        "{out}"
    );
}
