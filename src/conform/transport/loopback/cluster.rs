//! What a client asks before it reads or writes: who leads each partition, and where that ends.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::{
    BrokerId, ListOffsetsRequest, ListOffsetsResponse, MetadataRequest, MetadataResponse,
    OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse, TopicName,
};
use kafka_protocol::protocol::StrBytes;

use super::{Broker, PARTITIONS, locked};

pub(super) const NODE: BrokerId = BrokerId(1);
/// Kafka reserves the lowest ids.
const FIRST_TOPIC_ID: u128 = 0x6261_7463_6866_757a_7a00_0000_0000_0000;

/// What ListOffsets takes in place of a timestamp.
const LATEST: i64 = -1;

pub(super) fn topic_name(name: String) -> TopicName {
    TopicName(StrBytes::from_string(name))
}

impl Broker {
    pub(super) fn host(&self) -> StrBytes {
        StrBytes::from_string(self.address.ip().to_string())
    }

    pub(super) fn topic_with_id(&self, id: u128) -> Option<String> {
        let index = usize::try_from(id.checked_sub(FIRST_TOPIC_ID)?).ok()?;
        locked(&self.topics).get(index).cloned()
    }

    fn topic_id(&self, name: &str) -> Option<u128> {
        let index = locked(&self.topics).iter().position(|known| known == name)?;
        Some(FIRST_TOPIC_ID + index as u128)
    }

    pub(super) fn leads(&self, topic: &str, partition: i32) -> bool {
        (0..PARTITIONS).contains(&partition) && self.topic_id(topic).is_some()
    }

    fn error_code(&self, topic: &str, partition: i32) -> i16 {
        if self.leads(topic, partition) { 0 } else { ResponseError::UnknownTopicOrPartition.code() }
    }

    pub(super) fn describe(&self, name: &str) -> MetadataResponseTopic {
        let topic = MetadataResponseTopic::default().with_name(Some(topic_name(name.into())));
        let Some(id) = self.topic_id(name) else {
            return topic.with_error_code(ResponseError::UnknownTopicOrPartition.code());
        };
        let partition = |index| {
            MetadataResponsePartition::default()
                .with_partition_index(index)
                .with_leader_id(NODE)
                .with_leader_epoch(0)
                .with_replica_nodes(vec![NODE])
                .with_isr_nodes(vec![NODE])
        };
        topic
            .with_topic_id(format!("{id:032x}").parse().unwrap_or_default())
            .with_partitions((0..PARTITIONS).map(partition).collect())
    }
}

pub(super) fn metadata(
    broker: &Broker,
    request: MetadataRequest,
    version: i16,
) -> MetadataResponse {
    // Version 0 has no null, and asks for all topics with an empty list.
    let names: BTreeSet<String> = match request.topics.filter(|all| version > 0 || !all.is_empty())
    {
        None => locked(&broker.topics).iter().cloned().collect(),
        Some(asked) => (asked.iter())
            .filter_map(|topic| {
                let by_name = topic.name.as_ref().map(|name| name.to_string());
                broker.topic_with_id(topic.topic_id.as_u128()).or(by_name)
            })
            .collect(),
    };
    let node = MetadataResponseBroker::default()
        .with_node_id(NODE)
        .with_host(broker.host())
        .with_port(broker.address.port().into());
    MetadataResponse::default()
        .with_brokers(vec![node])
        .with_cluster_id(Some(StrBytes::from_static_str("YmF0Y2hmdXp6LWxvb3BlZA")))
        .with_controller_id(NODE)
        .with_topics(names.iter().map(|name| broker.describe(name)).collect())
}

/// A look-up by time gives the log's start, which is never too late.
pub(super) fn list_offsets(broker: &Broker, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|asked| {
            let offsets = broker.role.offsets(&topic.name, asked.partition_index);
            let offset = match (asked.timestamp, request.isolation_level) {
                (LATEST, 0) => offsets.high_watermark,
                (LATEST, _) => offsets.last_stable,
                _ => offsets.log_start,
            };
            ListOffsetsPartitionResponse::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(broker.error_code(&topic.name, asked.partition_index))
                .with_offset(offset)
        });
        let partitions = partitions.collect();
        ListOffsetsTopicResponse::default().with_name(topic.name).with_partitions(partitions)
    });
    ListOffsetsResponse::default().with_topics(topics.collect())
}

/// No log is ever truncated, so every epoch reaches the end.
pub(super) fn epoch_ends(
    broker: &Broker,
    request: OffsetForLeaderEpochRequest,
) -> OffsetForLeaderEpochResponse {
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|asked| {
            EpochEndOffset::default()
                .with_partition(asked.partition)
                .with_error_code(broker.error_code(&topic.topic, asked.partition))
                .with_leader_epoch(asked.leader_epoch)
                .with_end_offset(broker.role.offsets(&topic.topic, asked.partition).high_watermark)
        });
        let partitions = partitions.collect();
        OffsetForLeaderTopicResult::default().with_topic(topic.topic).with_partitions(partitions)
    });
    OffsetForLeaderEpochResponse::default().with_topics(topics.collect())
}
