//! Checks against material that is not ours to commit, in a `shared` folder beside the checkout.

use std::fs;

use batchfuzz::diagnose::Severity;
use batchfuzz::protocol::{Reply, Request};
use batchfuzz::selftest::parity;
use batchfuzz::{Decoder, Verdict};

use crate::support::in_checkout;

fn lines(file: &str) -> Vec<(String, Request, Reply)> {
    let text = fs::read_to_string(in_checkout("../shared").join(file)).unwrap();
    let parse = |line: &str| {
        let mut object: serde_json::Value = serde_json::from_str(line).unwrap();
        let name = object["name"].as_str().unwrap().to_owned();
        let on_disk = object["data"].is_null();
        if on_disk {
            object["data"] = "".into();
        }
        let mut request: Request = serde_json::from_value(object.clone()).unwrap();
        if on_disk {
            request.data = fs::read(in_checkout("../shared/real").join(&name)).unwrap();
        }
        (name, request, serde_json::from_value(object).unwrap())
    };
    text.lines().map(parse).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn vectors_and_real_files_get_kafkas_verdict() {
    let all = ["vectors/cases.jsonl", "vectors/reported.jsonl", "real/expected.jsonl"]
        .map(lines)
        .concat();
    for (name, request, kafka) in all.iter().cloned() {
        let ours = Verdict::of(&mut Decoder::new(), request.entry, &request.data);
        let agreement = parity::compare(&ours, &kafka);
        assert!(agreement.is_ok(), "{name} through {}: {agreement:?}", request.entry);
    }
    println!("{} agree", all.len());
}

#[test]
#[ignore = "needs ../shared"]
fn check_finds_an_error_in_a_real_file_only_where_kafka_does() {
    for (name, request, kafka) in lines("real/expected.jsonl") {
        let (_, findings) = crate::check::scanned(&request.data);
        let first = findings.iter().find(|finding| finding.severity == Severity::Error);
        let message = first.map(|finding| finding.error.map(|error| error.defect.to_string()));
        assert_eq!(message, kafka.error.map(|error| error.message), "{name}");
    }
}
