//! Holds the rules to Apache Kafka's own append, to the letter.
//!
//! `docs/produce.md` gives the reason for each allowance.

use crate::conform::broker::vectors::Response;
use crate::kafka::catalogue::{Codec, ErrorId};
use crate::kafka::decode::head::v2::{ATTRIBUTES_AT, CRC_AT, RECORDS_AT};
use crate::kafka::decode::head::{PREFIX, SIZE_AT};
use crate::kafka::decode::{Decoder, Head};
use crate::kafka::produce::{Appended, Reason, Refusal, Rule, Settings};
use crate::kafka::received::Difference;

/// How an answer matched Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    /// The same code, class, messages, offset and stored bytes.
    Exact,
    /// The same, but for a message that a codec library or the JVM wrote.
    ForeignText,
    /// The same, but for the bytes into which gzip or snappy packed the same records.
    Repacked,
    /// Those bytes fell on the other side of a limit on size, or into a message about it.
    RepackedSize,
    /// The batch is past our limit.
    OurLimit,
    /// A declared size is past Kafka's heap.
    KafkaHeap,
}

impl Agreement {
    /// In plain words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::ForeignText => "exact but for a codec library's or the JVM's text",
            Self::Repacked => "exact but for the bytes of a rebuilt gzip or snappy payload",
            Self::RepackedSize => "the size of such a payload met a limit",
            Self::OurLimit => "past our limit",
            Self::KafkaHeap => "a declared size past Kafka's heap",
        }
    }
}

/// Compares our answer with Kafka's, which is the expected side.
pub fn compare(
    decoder: &mut Decoder,
    settings: &Settings,
    answer: &Result<Appended<'_>, Refusal>,
    kafka: &Response,
) -> Result<Agreement, Difference> {
    let ours = Response::from(answer);
    if ours == *kafka {
        return Ok(Agreement::Exact);
    }
    let repacks = matches!(settings.codec, Some(Codec::Gzip | Codec::Snappy));
    let (reason, said) = (answer.as_ref().err().map(|refusal| refusal.reason), words(kafka));
    let has_foreign_text = answer.as_ref().is_err_and(|refusal| {
        refusal.reason == Rule::HeaderCut.into()
            || refusal.error.is_some_and(|error| !error.defect.has_kafkas_words())
    });
    let rebuilt = answer.as_ref().is_ok_and(Appended::is_rebuilt);
    if reason == Some(Reason::Read(ErrorId::BatchLimit)) {
        Ok(Agreement::OurLimit)
    } else if ["OutOfMemoryError", "Java heap space", "VM limit"].iter().any(|it| said.contains(it))
    {
        Ok(Agreement::KafkaHeap)
    } else if has_foreign_text
        && (Response { message: kafka.message.clone(), ..ours.clone() }) == *kafka
    {
        Ok(Agreement::ForeignText)
    } else if repacks && rebuilt && unpacked(decoder, &ours) == unpacked(decoder, kafka) {
        Ok(Agreement::Repacked)
    } else if repacks && sizes_are_near(&ours, kafka) {
        Ok(Agreement::RepackedSize)
    } else {
        let shown = |response| serde_json::to_string(response).unwrap_or_default();
        Err(Difference::new("response", shown(kafka), shown(&ours)))
    }
}

fn words(response: &Response) -> String {
    [&response.class, &response.message].into_iter().flatten().cloned().collect()
}

/// The response with its stored batch unpacked, and without the size and CRC that follow from that.
fn unpacked(decoder: &mut Decoder, response: &Response) -> Response {
    let mut response = response.clone();
    if let Some(batch) = response.stored.as_mut().map(|stored| &mut stored.0) {
        let codec = Codec::ALL[usize::from(Head(batch).codec_id())];
        let payload = batch.split_off(RECORDS_AT);
        batch.extend(decoder.decompress(codec, 2, &payload));
        batch[SIZE_AT..PREFIX].fill(0);
        batch[CRC_AT..ATTRIBUTES_AT].fill(0);
    }
    response
}

/// Whether one side refused a rebuilt batch for its size, and the other came to nearly that size.
fn sizes_are_near(one: &Response, other: &Response) -> bool {
    let size = |response: &Response| match (&response.stored, &response.message) {
        (Some(stored), _) => Some(stored.0.len()),
        (_, message) => message
            .as_ref()?
            .strip_prefix("Message batch size is ")?
            .split(' ')
            .next()?
            .parse()
            .ok(),
    };
    let sizes = size(one).zip(size(other));
    (one.code, other.code) != (0, 0)
        && sizes.is_some_and(|(one, other)| one.abs_diff(other) <= 16 + one.max(other) / 4)
}
