//! Produce requests with Kafka's answers, as data for tests that run neither Rust nor a JVM.

use serde::{Deserialize, Serialize};

use crate::cases::produced::{self, Records, Requests};
use crate::kafka::decode::Decoder;
use crate::kafka::json;
use crate::kafka::produce::{Appended, Leader, Refusal};

/// Requests to the empty partition `t-0` at leader epoch 0, and the answer to each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vector {
    /// Says what is special about it.
    pub name: String,
    /// What is sent.
    #[serde(flatten)]
    pub requests: Requests,
    /// What a broker does with each request.
    pub responses: Vec<Response>,
}

/// What a broker does with one request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Response {
    /// The error code, or 0.
    pub code: i16,
    /// The offset of the first record, if the batch is acknowledged.
    #[serde(with = "json::nullable_decimal", skip_serializing_if = "Option::is_none")]
    pub base_offset: Option<i64>,
    /// The bytes that are added to the log. A retry adds none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<Records>,
    /// The simple name of the class that Kafka throws.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// Its message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The index and the message of each record that is at fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub record_errors: Vec<(usize, String)>,
}

impl From<&Result<Appended<'_>, Refusal>> for Response {
    fn from(answer: &Result<Appended<'_>, Refusal>) -> Self {
        match answer {
            Ok(appended) => Self {
                base_offset: Some(appended.base_offset),
                stored: (!appended.duplicate).then(|| Records(appended.stored())),
                ..Self::default()
            },
            Err(refusal) => Self {
                code: refusal.code(),
                class: Some(refusal.reason.class().into()),
                message: Some(refusal.message.clone()),
                record_errors: refusal
                    .record_errors()
                    .map(|one| (one.index, one.message))
                    .collect(),
                ..Self::default()
            },
        }
    }
}

/// What a partition that ends at `end_offset`, and knows no producer, answers to each request.
pub fn answers<'a>(
    decoder: &mut Decoder,
    requests: &'a Requests,
    end_offset: i64,
) -> Vec<Result<Appended<'a>, Refusal>> {
    let mut leader = Leader::new(requests.settings);
    leader.end_offset = end_offset;
    requests
        .records
        .iter()
        .map(|records| leader.append(decoder, &records.0, requests.now))
        .collect()
}

/// The [named suite](produced::named) with its answers.
pub fn all() -> Vec<Vector> {
    let mut decoder = Decoder::new();
    let vector = |(name, sending): (String, produced::Sending)| {
        let requests = sending.build()?.requests;
        let responses = answers(&mut decoder, &requests, 0).iter().map(Response::from).collect();
        Some(Vector { name, requests, responses })
    };
    produced::named().into_iter().filter_map(vector).collect()
}
