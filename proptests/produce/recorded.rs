//! The rules against answers that Kafka gave.

use base64::prelude::{BASE64_STANDARD, Engine};
use batchfuzz::conform::broker::vectors::{Vector, answers};
use batchfuzz::produce::{Appended, Leader, Refusal, Settings};
use batchfuzz::selftest::produce::parity::{Agreement, compare};
use batchfuzz::{Decoder, selftest};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::in_checkout;

/// A broker's clock for which the recorded codes hold.
const RECORDED_AT: i64 = 1_798_000_000_000;

fn lines<T: DeserializeOwned>(file: &str) -> Vec<T> {
    let text = std::fs::read_to_string(in_checkout(file)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Calls `judge` with the answer to a line that has `data` and `compacted`.
fn produce(line: &Value, judge: impl FnOnce(Result<Appended<'_>, Refusal>)) {
    let data = BASE64_STANDARD.decode(line["data"].as_str().unwrap()).unwrap();
    let mut settings = Settings::default();
    settings.compacted = line["compacted"].as_bool().unwrap();
    selftest::produce::check(&data).unwrap();
    judge(Leader::new(settings).append(&mut Decoder::new(), &data, RECORDED_AT));
}

#[test]
fn every_answer_of_kafkas_append_is_ours() {
    let (corpus, mut decoder) = (lines::<Vector>("corpus/produce-answers.jsonl"), Decoder::new());
    assert!(corpus.len() > 100);
    for Vector { name, requests, responses } in corpus {
        assert_eq!(responses.len(), requests.records.len(), "{name} is not recorded yet");
        for (answer, kafka) in answers(&mut decoder, &requests, 0).iter().zip(&responses) {
            match compare(&mut decoder, &requests.settings, answer, kafka) {
                Ok(agreement) => assert!(agreement <= Agreement::Repacked, "{name}"),
                Err(difference) => panic!("{name}: {difference}"),
            }
        }
    }
}

#[test]
fn every_code_of_a_real_broker_is_ours() {
    let corpus = lines::<Value>("corpus/produce-broker.jsonl");
    assert_eq!(corpus.len(), 294);
    for line in corpus {
        produce(&line, |answer| {
            assert_eq!(line["code"], answer.err().map_or(0, |it| it.code()), "{}", line["name"])
        });
    }
}

mod shared {
    use super::*;

    #[test]
    #[ignore = "needs ../shared"]
    fn the_bugs_of_real_producers_get_kafkas_answers() {
        let mut reports = lines::<Value>("../shared/vectors/beyond-bytes.jsonl");
        reports.retain(|line| line["kind"] == "produce");
        assert_eq!(reports.len(), 6);
        for line in reports {
            produce(&line, |answer| match answer {
                Ok(appended) => {
                    assert_eq!(line["right"]["stored_max_timestamp"], appended.max_timestamp())
                }
                Err(refusal) => assert_eq!(line["right"]["error"], refusal.to_string()),
            });
        }
    }
}
