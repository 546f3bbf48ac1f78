//! A coordinator for clients that insist on a group. Whoever joins is the group's only member, so
//! it keeps no state.

use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{
    FindCoordinatorRequest, FindCoordinatorResponse, JoinGroupRequest, JoinGroupResponse,
    OffsetCommitRequest, OffsetCommitResponse, OffsetFetchRequest, OffsetFetchResponse,
    SyncGroupRequest, SyncGroupResponse,
};
use kafka_protocol::protocol::StrBytes;

use super::Broker;
use super::cluster::NODE;

const MEMBER: StrBytes = StrBytes::from_static_str("only-member");

pub(super) fn coordinator(
    broker: &Broker,
    request: FindCoordinatorRequest,
    version: i16,
) -> FindCoordinatorResponse {
    let (response, port) = (FindCoordinatorResponse::default(), broker.address.port().into());
    if version < 4 {
        return response.with_node_id(NODE).with_host(broker.host()).with_port(port);
    }
    let this = Coordinator::default().with_node_id(NODE).with_host(broker.host()).with_port(port);
    let keys = request.coordinator_keys.into_iter();
    response.with_coordinators(keys.map(|key| this.clone().with_key(key)).collect())
}

pub(super) fn join(request: JoinGroupRequest) -> JoinGroupResponse {
    let protocol = request.protocols.into_iter().next().unwrap_or_default();
    let member = JoinGroupResponseMember::default()
        .with_member_id(MEMBER)
        .with_group_instance_id(request.group_instance_id)
        .with_metadata(protocol.metadata);
    JoinGroupResponse::default()
        .with_generation_id(1)
        .with_protocol_type(Some(request.protocol_type))
        .with_protocol_name(Some(protocol.name))
        .with_leader(MEMBER)
        .with_member_id(MEMBER)
        .with_members(vec![member])
}

pub(super) fn sync(request: SyncGroupRequest) -> SyncGroupResponse {
    SyncGroupResponse::default()
        .with_protocol_type(request.protocol_type)
        .with_protocol_name(request.protocol_name)
        .with_assignment(request.assignments.into_iter().next().unwrap_or_default().assignment)
}

pub(super) fn commit(request: OffsetCommitRequest) -> OffsetCommitResponse {
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|partition| {
            OffsetCommitResponsePartition::default().with_partition_index(partition.partition_index)
        });
        OffsetCommitResponseTopic::default()
            .with_name(topic.name)
            .with_topic_id(topic.topic_id)
            .with_partitions(partitions.collect())
    });
    OffsetCommitResponse::default().with_topics(topics.collect())
}

/// From version 8 a request lists groups, and before that the topics of one. The other list is
/// then empty.
pub(super) fn committed(broker: &Broker, request: OffsetFetchRequest) -> OffsetFetchResponse {
    let offset = |topic: &str, partition| broker.role.committed(topic, partition).unwrap_or(-1);
    let topics = request.topics.into_iter().flatten().map(|topic| {
        let partitions = topic.partition_indexes.iter().map(|&index| {
            OffsetFetchResponsePartition::default()
                .with_partition_index(index)
                .with_committed_offset(offset(&topic.name, index))
        });
        let partitions = partitions.collect();
        OffsetFetchResponseTopic::default().with_name(topic.name).with_partitions(partitions)
    });
    let groups = request.groups.into_iter().map(|group| {
        let topics = group.topics.into_iter().flatten().map(|topic| {
            let name = broker.topic_with_id(topic.topic_id.as_u128());
            let name = name.unwrap_or(topic.name.to_string());
            let partitions = topic.partition_indexes.iter().map(|&index| {
                OffsetFetchResponsePartitions::default()
                    .with_partition_index(index)
                    .with_committed_offset(offset(&name, index))
            });
            OffsetFetchResponseTopics::default()
                .with_name(topic.name)
                .with_topic_id(topic.topic_id)
                .with_partitions(partitions.collect())
        });
        let topics = topics.collect();
        OffsetFetchResponseGroup::default().with_group_id(group.group_id).with_topics(topics)
    });
    OffsetFetchResponse::default().with_topics(topics.collect()).with_groups(groups.collect())
}
