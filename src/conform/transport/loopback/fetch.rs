//! The envelope of a fetch. The broker opens no fetch session, so each request is whole.

use std::collections::BTreeSet;
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, FetchableTopicResponse, PartitionData,
};
use kafka_protocol::messages::{FetchRequest, FetchResponse};

use super::{Broker, Offsets};
use crate::kafka::consume::{Isolation, OutOfRange, Served};

/// What a client asks for.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Fetch {
    pub isolation: Isolation,
    pub max_wait: Duration,
    pub max_bytes: usize,
    /// Only those that exist, and each once.
    pub partitions: Vec<Wanted>,
}

/// What a client asks of one partition.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Wanted {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub max_bytes: usize,
}

/// What it gets from one partition.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Given {
    pub offsets: Offsets,
    pub served: Result<Served, OutOfRange>,
}

impl Given {
    /// The answer of a partition that ends at `offset`.
    pub fn nothing_at(offset: i64) -> Self {
        let offsets = Offsets { log_start: 0, last_stable: offset, high_watermark: offset };
        Self { offsets, served: Ok(Served::default()) }
    }
}

pub(super) fn answer(broker: &Broker, request: FetchRequest, version: i16) -> FetchResponse {
    let size = |bytes: i32| usize::try_from(bytes).unwrap_or(0);
    let mut fetch = Fetch {
        isolation: match request.isolation_level {
            0 => Isolation::ReadUncommitted,
            _ => Isolation::ReadCommitted,
        },
        max_wait: Duration::from_millis(size(request.max_wait_ms) as u64),
        max_bytes: size(request.max_bytes),
        partitions: Vec::new(),
    };
    let (mut responses, mut seen) = (Vec::new(), BTreeSet::new());
    for topic in request.topics {
        let (name, unknown) = match broker.topic_with_id(topic.topic_id.as_u128()) {
            None if version >= 13 => (String::new(), ResponseError::UnknownTopicId),
            by_id => {
                (by_id.unwrap_or(topic.topic.to_string()), ResponseError::UnknownTopicOrPartition)
            }
        };
        let mut partitions = Vec::new();
        for asked in topic.partitions {
            let mut data = failed(PartitionData::default(), unknown);
            data.partition_index = asked.partition;
            if broker.leads(&name, asked.partition) {
                if !seen.insert((name.clone(), asked.partition)) {
                    continue;
                }
                data.error_code = 0;
                fetch.partitions.push(Wanted {
                    topic: name.clone(),
                    partition: asked.partition,
                    offset: asked.fetch_offset,
                    max_bytes: size(asked.partition_max_bytes),
                });
            }
            partitions.push(data);
        }
        let response = FetchableTopicResponse::default().with_partitions(partitions);
        responses.push(response.with_topic(topic.topic).with_topic_id(topic.topic_id));
    }
    let all = responses.iter_mut().flat_map(|topic| &mut topic.partitions);
    for (data, given) in all.filter(|data| data.error_code == 0).zip(broker.role.fetch(&fetch)) {
        *data = filled(std::mem::take(data), given, fetch.isolation);
    }
    FetchResponse::default().with_responses(responses)
}

fn failed(data: PartitionData, error: ResponseError) -> PartitionData {
    data.with_error_code(error.code()).with_high_watermark(-1).with_records(Some([][..].into()))
}

fn filled(data: PartitionData, given: Given, isolation: Isolation) -> PartitionData {
    let Ok(served) = given.served else { return failed(data, ResponseError::OffsetOutOfRange) };
    let aborted = served.aborted.iter().map(|one| {
        AbortedTransaction::default()
            .with_producer_id(one.producer_id.into())
            .with_first_offset(one.first_offset)
    });
    data.with_high_watermark(given.offsets.high_watermark)
        .with_last_stable_offset(given.offsets.last_stable)
        .with_log_start_offset(given.offsets.log_start)
        .with_aborted_transactions(
            (isolation == Isolation::ReadCommitted).then(|| aborted.collect()),
        )
        .with_records(Some(served.records.into()))
}
