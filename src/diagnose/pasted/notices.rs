//! What brokers and clients log about damaged data, beyond the decoder's own errors.

use crate::kafka::catalogue::{Topic, catalogue, replicate_again};

/// One row of the catalogue of notices.
#[derive(Debug)]
#[non_exhaustive]
pub struct NoticeFacts {
    /// Kafka's words, with their variable parts in braces. Variants, older ones and librdkafka's
    /// follow the first.
    pub wordings: &'static [&'static str],
    /// What has happened.
    pub meaning: &'static str,
    /// What to do about it.
    pub remedy: &'static str,
}

const CHECK: &str = concat!(
    "Run `batchfuzz check` on the partition's directory, on the broker that gave this. ",
    replicate_again!(),
    " Otherwise `batchfuzz repair` writes a sound copy."
);
const REBUILD: &str = "\
    No record is in an index. Run `batchfuzz check` on the partition's directory before the broker \
    starts again: it rebuilds an index by recovering the segment, which cuts that at any damage.";
const RECOVERED: &str = "\
    Look in the broker's log for the log end that it came up with. A follower fetches the rest from \
    its leader. If this was the only replica, the records are gone unless you have a copy of the \
    directory, from which `batchfuzz repair` saves every sound batch.";
const CHECK_PRODUCED: &str = "\
    Save the batch, and run `batchfuzz check --produce` on it, with `--compacted` for a compacted \
    topic. The broker's log has the exact reason too.";

catalogue! {
    /// A message of a broker or a client that no decoder gives.
    Notice: NoticeFacts {
        SegmentShort "segment-shorter-than-expected" {
            wordings: &[
                "Failed to read `{what}` from file channel `{channel}`. Expected to read {0} bytes, \
                but reached end of file after reading {1} bytes. Started read from position {0}.",
                "Failed to read {} from file channel {} but reached end of file",
                "Log segment may be corrupt, batch size {0} > {1} bytes left in segment",
                "Attempt to truncate log segment {} bytes failed, size of this log segment is",
                "Size of FileRecords FILE has been truncated during write",
            ],
            meaning: "The segment is shorter than the broker expects: the file was cut or replaced, \
                or a size field or an index points past its end. No codec is involved.",
            remedy: CHECK,
        }
        BatchUnreadable "batch-unreadable" {
            wordings: &[
                "Failed to read record batch at position {0} from FILE",
                "Failed to load record batch at position {0} from",
            ],
            meaning: "The broker could not read the batch at that byte from the file. The cause \
                below it in the trace says whether the file is short or the disk failed.",
            remedy: CHECK,
        }
        SizeOverLimit "size-over-reader-limit" {
            wordings: &[
                "Record size {0} exceeds the largest allowable message size ({1}).",
                "Record size exceeds the largest allowable message size",
                "This log contains a message larger than maximum allowable size of",
            ],
            meaning: "A size field is above what this reader allows. Either the batch really is that \
                large, or the field is damaged.",
            remedy: CHECK,
        }
        OffsetIndexCorrupt "offset-index-corrupt" {
            wordings: &[
                "Corrupt index found, index file FILE has non-zero size but the last offset is {0} \
                which is less than the base offset {1}",
                "Corrupt index found, index file",
                ".index is corrupt, found {0} bytes which is",
            ],
            meaning: "A .index file ends in an impossible entry, or in part of one. One that was \
                not trimmed, because the broker did not stop cleanly, ends in zeros. It can be \
                rebuilt from the segment.",
            remedy: REBUILD,
        }
        TimeIndexCorrupt "time-index-corrupt" {
            wordings: &[
                "Corrupt time index found, time index file (FILE) has non-zero size but the last \
                timestamp is {0} which is less than the first timestamp {1}",
                "Corrupt time index found, time index file",
                ".timeindex is corrupt, found {0} bytes which is",
                "timestamp ({0}) to slot {1} no larger than the last timestamp appended",
            ],
            meaning: "A .timeindex file ends in an impossible entry, or in part of one. A last \
                timestamp of 0 means that it ends in zeros. It can be rebuilt from the segment.",
            remedy: REBUILD,
        }
        TransactionIndexCorrupt "transaction-index-corrupt" {
            wordings: &[
                "Unexpected aborted transaction version {0} in transaction index FILE",
                "Last offset of aborted transaction {} is less than start offset",
                "Failed to read from the transaction index",
                "Failed read position from the transaction index",
                "The last offset of appended transactions must increase sequentially",
            ],
            meaning: "A .txnindex file, which lists the aborted transactions of a segment, cannot be \
                read.",
            remedy: "Do not just delete it, or read_committed consumers get aborted records. \
                `batchfuzz repair` rebuilds it from the markers.",
        }
        IndexRebuilt "index-rebuilt" {
            wordings: &[
                "Found a corrupted index file corresponding to log file FILE",
                "Found a corrupted index file due to",
                "Could not find offset index file corresponding to log file",
            ],
            meaning: "An index was missing or unusable at the start, so the broker recovered its \
                segment. That loses nothing if the segment is sound.",
            remedy: "None, unless `Found invalid messages in log segment` follows it.",
        }
        OrphanedIndex "orphaned-index" {
            wordings: &["Found an orphaned index file FILE, with no corresponding log file."],
            meaning: "An index has no segment. Either deleting the segment was interrupted, or the \
                segment has gone missing, and consumers skip its records with no error.",
            remedy: CHECK,
        }
        OffsetOverflow "offset-beyond-segment" {
            wordings: &[
                "Detected offset overflow at offset {0} in segment",
                "Integer overflow for offset: {0}",
                "Caught segment overflow error",
            ],
            meaning: "A batch's offset is below its segment's name, or more than 2^31 above it. No \
                CRC covers the offset, so it can be damaged. Old log cleaners also wrote such segments.",
            remedy: CHECK,
        }
        UncleanStart "unclean-start" {
            wordings: &[
                "Recovering {0} logs from {directory} since no clean shutdown file was found",
                "Recovering unflushed segment {0}",
                "Attempting recovery for all logs in {} since no clean shutdown file was found",
            ],
            meaning: "The broker did not stop cleanly, so it reads every segment from the recovery \
                point on. At the first damaged batch it cuts the log, and deletes every later segment.",
            remedy: "None, unless `Found invalid messages in log segment` follows it. If you suspect \
                the disk, run `batchfuzz check` before such a start: it says what would be deleted.",
        }
        LoadFailed "partition-not-loaded" {
            wordings: &[
                "There was an error in one of the threads during logs loading",
                "Error while loading log dir",
            ],
            meaning: "The broker could not load a partition as it started, which stops it or takes \
                the log directory offline. The exception that comes with this message says why.",
            remedy: "Run `batchfuzz check` on the log directory before you delete any file. It names \
                the partitions that fail to load.",
        }
        ForeignDirectory "foreign-directory" {
            wordings: &["Found directory {path} is not in the form of topic-partition"],
            meaning: "The log directory holds a directory that is not named as a partition is, such \
                as a backup or a repaired copy, and the broker does not start with it there.",
            remedy: "Move it out of the log directory.",
        }
        StrayPartition "stray-partition" {
            wordings: &[
                "Found stray log dir {log}: the topicId {id} does not exist in the metadata image.",
                "Found stray log dir",
                "marked stray and renamed to",
                "is marked as stray and renamed to",
            ],
            meaning: "The cluster does not assign this partition to this broker, by the topic id in \
                its partition.metadata. The broker set the directory aside, and does not serve it.",
            remedy: "None, if the topic was deleted or the replica was moved. Otherwise keep the \
                renamed directory, and compare its topic id with that of `kafka-topics.sh --describe`.",
        }
        RecoveryCut "recovery-cut-segment" {
            wordings: &[
                "Found invalid messages in log segment FILE at byte offset {0}",
                "Corruption found in segment {0}{} truncating to offset",
                "Deleting segments as part of log recovery",
                "Truncated {0} invalid bytes at the end of segment {1} during recovery",
            ],
            meaning: "Recovery met a damaged batch, and cut the segment there. After an unclean stop \
                it also deletes every later segment. A torn last batch is usual after a crash.",
            remedy: RECOVERED,
        }
        RecoveryEmptied "recovery-emptied-segment" {
            wordings: &[
                "Found invalid offset during recovery. Deleting the corrupt segment and creating an \
                empty one with starting offset {0}",
                "Found invalid offset during recovery",
            ],
            meaning: "Recovery met offsets that go back, and emptied the whole segment.",
            remedy: RECOVERED,
        }
        SegmentsBelowStart "segments-below-log-start" {
            wordings: &[
                "Deleting all segments because logEndOffset ({0}) is smaller than logStartOffset \
                {1}.",
            ],
            meaning: "The segments end before the log start in the checkpoint, so files are missing \
                or stale. The broker deleted the rest.",
            remedy: RECOVERED,
        }
        ProducerSnapshotCorrupt "producer-snapshot-corrupt" {
            wordings: &[
                "Failed to load producer snapshot from 'FILE'",
                "Snapshot is corrupt (CRC is no longer valid)",
                "Snapshot failed schema validation",
                "Snapshot contained an unknown file version",
            ],
            meaning: "A .snapshot file is damaged. The broker deletes it, and works the producers' \
                state out from an earlier one and the log.",
            remedy: "None for this file. Check the partition, as the same disk holds the segments.",
        }
        CheckpointMalformed "checkpoint-malformed" {
            wordings: &[
                "Malformed line in checkpoint file [FILE]",
                "Error while reading checkpoint file",
                "entries in checkpoint file {} but found only",
                "Unrecognised version:{0}, expected version: {1} in checkpoint file",
                "Unrecognized version of the checkpoint file",
                "Error occurred while reading {} checkpoint file of directory",
            ],
            meaning: "One of the broker's text checkpoints cannot be read. It holds no records.",
            remedy: "Run `batchfuzz check` on the log directory before you remove the file. Without \
                its recovery points, an unclean start recovers every segment, and cuts at any damage.",
        }
        RaftSnapshotCorrupt "raft-snapshot-corrupt" {
            wordings: &[
                "First batch is not a control batch with at least one record",
                "First control record is not a snapshot header",
            ],
            meaning: "A KRaft snapshot does not begin with its header, so it is empty, damaged or \
                another file.",
            remedy: "Run `batchfuzz check` on the node's `__cluster_metadata-0` directory.",
        }
        RecordUndeserialisable "record-not-deserialised" {
            wordings: &["Error deserializing {part} for partition {partition} at offset {0}."],
            meaning: "The batch was sound, and the application's deserializer refused a key or a \
                value.",
            remedy: "`batchfuzz dump` shows the record. Fix the deserializer or the producer, or \
                seek to the next offset.",
        }
        ConsumerStopped "consumer-stopped-at-batch" {
            wordings: &[
                "Received exception when fetching the next record from {partition}. If needed, \
                please seek past the record to continue consumption.",
                "Record batch for partition {} at offset {0} is invalid, cause",
                "Record for partition {} at offset {0} is invalid, cause",
            ],
            meaning: "The consumer cannot read the next batch. The cause that comes with this \
                message names the damage.",
            remedy: "Seeking one offset on is seldom enough. `batchfuzz check` on the leader's \
                partition directory gives an offset that works, if there is one.",
        }
        NoWholeBatch "no-whole-batch-in-fetch" {
            wordings: &[
                "Failed to make progress reading messages at {partition}={0}. Received a non-empty \
                fetch response from the server, but no complete records were found.",
            ],
            meaning: "A fetch held only part of a batch. A broker sends the first batch whole, so \
                its size field is too large, or the segment or a proxy cut it.",
            remedy: CHECK,
        }
        BrokerReadFailed "broker-read-failed" {
            wordings: &[
                "Encountered corrupt message when fetching offset {0} for topic-partition \
                {partition}",
                "Error processing fetch with max size {0} from {} on partition",
                "Unknown server error while fetching offset {0} for topic-partition",
            ],
            meaning: "The broker failed as it read the partition for a fetch. Its own log has the \
                cause.",
            remedy: CHECK,
        }
        FollowerStopped "follower-stopped-at-batch" {
            wordings: &[
                "Found invalid messages during fetch for partition {partition} offset {0}",
                "Offset mismatch for partition {}: fetched offset = {0}, log end offset = {1}",
            ],
            meaning: "A follower got a damaged batch from the leader, or one whose offset does not \
                follow its own log, and cannot replicate past it.",
            remedy: "The damage is most likely on the leader: run `batchfuzz check` on its partition \
                directory, and keep the follower's copy.",
        }
        LogTruncated "log-truncated-under-consumer" {
            wordings: &[
                "Truncation detected for partition {partition} at offset",
                "Truncated partitions detected with divergent offsets",
            ],
            meaning: "The leader no longer has records that this consumer has read, after an unclean \
                election or a recovery that cut the log. Their offsets go to new records.",
            remedy: RECOVERED,
        }
        Uncleanable "partition-uncleanable" {
            wordings: &[
                "Unexpected exception thrown when cleaning log {log}. Marking its partition \
                ({partition}) as uncleanable",
                "Failed to read from segment {} of partition {} while loading offset map",
                "Could not determine next batch size for",
            ],
            meaning: "The log cleaner failed on this partition, and no longer compacts it. The \
                exception that comes with this message says why.",
            remedy: CHECK,
        }
        LogDirectoryOffline "log-directory-offline" {
            wordings: &[
                "Shutdown broker because all log dirs in {directories} have failed",
                "is already offline due to a previous IO exception",
                "Disk error when trying to access log file on the disk",
                "KAFKA_STORAGE_ERROR",
            ],
            meaning: "Reading or writing a file failed, and the broker took its whole log directory \
                out of use. Clients get error code 56. The first exception in its log names the file.",
            remedy: "Rule out a full or failing disk. Then run `batchfuzz check` on the log directory.",
        }
        CodeCorrupt "code-corrupt-message" {
            wordings: &[
                "This message has failed its CRC checksum, exceeds the valid size, has a null key \
                for a compacted topic, or is otherwise corrupt.",
                "This message has failed its CRC checksum, exceeds the valid size",
                "CORRUPT_MESSAGE",
                "Broker: Invalid message",
            ],
            meaning: "This is the stock text of error code 2, and does not say which it was. On a \
                produce the batch's CRC or size is wrong. On a fetch the broker's segment is damaged.",
            remedy: "For a fetch, run `batchfuzz check` on the leader's partition directory. For a \
                produce, save the batch and run `batchfuzz check --produce` on it.",
        }
        CodeInvalid "code-invalid-record" {
            wordings: &[
                "This record has failed the validation on broker and hence will be rejected.",
                "This record has failed the validation on broker",
                "INVALID_RECORD",
                "Broker failed to validate record",
            ],
            meaning: "This is the stock text of error code 87. The broker refused a produced batch \
                for its offsets, count, sequence or records, or for a missing key on a compacted topic.",
            remedy: CHECK_PRODUCED,
        }
        CodeTooLarge "code-too-large" {
            wordings: &[
                "The request included a message larger than the max message size the server will \
                accept.",
                "The request included message batch larger than the configured segment size",
                "MESSAGE_TOO_LARGE",
                "RECORD_LIST_TOO_LARGE",
                "Broker: Message size too large",
                "Message batch larger than configured server segment size",
            ],
            meaning: "These are error codes 10 and 18. A produced batch is larger than \
                max.message.bytes or segment.bytes, as sent or once the broker has compressed it again.",
            remedy: "Send smaller batches, or raise that setting of the topic.",
        }
        CodeTimestamp "code-invalid-timestamp" {
            wordings: &[
                "The timestamp of the message is out of acceptable range.",
                "INVALID_TIMESTAMP",
                "Broker: Invalid timestamp",
            ],
            meaning: "This is the stock text of error code 32. A produced record's timestamp is too \
                far from the broker's clock.",
            remedy: "Timestamps are in milliseconds. Compare the producer's with the topic's \
                message.timestamp.before.max.ms and message.timestamp.after.max.ms.",
        }
        CodeSequence "code-producer-state" {
            wordings: &[
                "The broker received an out of order sequence number.",
                "The broker received a duplicate sequence number",
                "Producer attempted to produce with an old epoch",
                "could not locate the producer metadata associated with the producerId",
                "OUT_OF_ORDER_SEQUENCE_NUMBER",
                "DUPLICATE_SEQUENCE_NUMBER",
                "INVALID_PRODUCER_EPOCH",
                "UNKNOWN_PRODUCER_ID",
                "Broker received an out of order sequence number",
                "Producer attempted an operation with an old epoch",
            ],
            meaning: "These are error codes 45, 46, 47 and 59. An idempotent producer's epoch or \
                sequence does not follow the last that the broker has for it.",
            remedy: "If the broker lost the end of its log, `batchfuzz check` on the partition's \
                directory shows it. Otherwise test the producer with `batchfuzz conform`.",
        }
        CodeFormat "code-unsupported-format" {
            wordings: &[
                "The requesting client does not support the compression type of given partition.",
                "The message format version on the broker does not support the request",
                "UNSUPPORTED_COMPRESSION_TYPE",
                "UNSUPPORTED_FOR_MESSAGE_FORMAT",
                "Broker: Unsupported compression type",
            ],
            meaning: "These are error codes 76 and 43. The request's version and the batches' format \
                do not go together. zstd needs Produce v7 and Fetch v10.",
            remedy: "Upgrade the client, or let it use newer request versions.",
        }
        CodeOutOfRange "code-offset-out-of-range" {
            wordings: &[
                "The requested offset is not within the range of offsets maintained by the server.",
                "Fetch position {} is out of range for partition",
                "Fetch offset {0} is out of range for partition",
                "Received request for offset {0} for partition {} but we only have log segments",
                "OFFSET_OUT_OF_RANGE",
                "Broker: Offset out of range",
            ],
            meaning: "This is error code 1. Mostly, retention has deleted the offset. If it lies past \
                the log end, the log was cut, or a damaged offset moved the consumer there.",
            remedy: "If the offset is past the log end, run `batchfuzz check` on the leader's \
                partition directory.",
        }
        CodeUnknown "code-unknown-server-error" {
            wordings: &[
                "The server experienced an unexpected error when processing the request.",
                "UNKNOWN_SERVER_ERROR",
            ],
            meaning: "This is the stock text of error code -1, which can stand for any exception in \
                the broker. A malformed batch that trips its checks is one cause.",
            remedy: "The broker's log has the exception. Paste that here.",
        }
    }
}

impl From<Notice> for Topic {
    fn from(notice: Notice) -> Self {
        let facts = notice.facts();
        let message = facts.wordings.first().copied();
        Self { message, ..Self::new(notice.name(), facts.meaning, facts.remedy) }
    }
}
