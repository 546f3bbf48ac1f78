//! The rules of a broker: Kafka's code, class and message for each, what it means and what to do.

use crate::kafka::catalogue::{ErrorId, Topic, catalogue};

/// One row of the catalogue of rules.
#[derive(Debug)]
#[non_exhaustive]
pub struct RuleFacts {
    /// The simple name of the exception class, from which the error code follows.
    pub class: &'static str,
    /// The message, with its variable parts in braces.
    pub message: &'static str,
    /// Where the fault lies.
    pub field: &'static str,
    /// What is wrong with the batch.
    pub meaning: &'static str,
    /// What to do about it.
    pub remedy: &'static str,
}

const CORRUPT: &str = "CorruptRecordException";
const TOO_LARGE: &str = "RecordTooLargeException";
const OVER_SEGMENT: &str = "RecordBatchTooLargeException";
const TIMESTAMP: &str = "InvalidTimestampException";
const SEQUENCE: &str = "OutOfOrderSequenceException";
const EPOCH: &str = "InvalidProducerEpochException";
const TRANSACTION: &str = "InvalidTxnStateException";
const UNAUTHORIZED: &str = "TransactionalIdAuthorizationException";
const CODEC: &str = "UnsupportedCompressionTypeException";
const INVALID: &str = "InvalidRecordException";
const ILLEGAL_ARGUMENT: &str = "IllegalArgumentException";

/// Each class that has an error code of its own, with the code's name. Any other gives -1.
const CODES: &[(&str, i16, &str)] = &[
    (CORRUPT, 2, "CORRUPT_MESSAGE"),
    (TOO_LARGE, 10, "MESSAGE_TOO_LARGE"),
    (OVER_SEGMENT, 18, "RECORD_LIST_TOO_LARGE"),
    (TIMESTAMP, 32, "INVALID_TIMESTAMP"),
    (SEQUENCE, 45, "OUT_OF_ORDER_SEQUENCE_NUMBER"),
    (EPOCH, 47, "INVALID_PRODUCER_EPOCH"),
    (TRANSACTION, 48, "INVALID_TXN_STATE"),
    (UNAUTHORIZED, 53, "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"),
    (CODEC, 76, "UNSUPPORTED_COMPRESSION_TYPE"),
    (INVALID, 87, "INVALID_RECORD"),
];

const NUMBER_FROM_ZERO: &str = "\
    Fix the writer: it must number the records of a batch from 0 without gaps, and set the last \
    offset delta to the count less one. A batch that was fetched must be rebuilt before it is \
    produced again.";
const ONE_BATCH: &str =
    "Fix the writer: it must put exactly one whole v2 batch in a request for each partition.";
const SMALLER_BATCHES: &str = "\
    Lower the producer's batch.size and max.request.size, or raise the topic's max.message.bytes.";
const NO_PRODUCER: &str = "\
    Fix the writer: it must set the producer id, epoch and sequence all to -1 and leave the \
    transactional bit clear, or else use the id and epoch that InitProducerId gave.";
const FENCED: &str = "\
    A newer instance of this producer has written since, or its transaction timed out. Abort the \
    transaction, or close the producer and start a new one.";

catalogue! {
    /// Why a broker refuses a batch, besides the errors of reading it. They are in the order in
    /// which Kafka checks. Names that start with `x-` are Kafka's accidents.
    Rule: RuleFacts {
        TransactionUnnamed "transaction-unnamed" {
            class: UNAUTHORIZED,
            message: "Transactional Id authorization failed.",
            field: "attributes",
            meaning: "A batch has the transactional bit, and its request names no transactional \
                id. A broker gives the same answer if the client may not write to the id it names.",
            remedy: "Send the transactional id with the request, and check its ACLs. A tool that \
                copies batches must clear the bit.",
        }
        ProduceEmpty "produce-empty" {
            class: INVALID,
            message: "Produce requests with version {version} must have at least one record batch \
                per partition",
            field: "size",
            meaning: "The records of a partition hold no whole batch: they are empty, or shorter \
                than the size field says.",
            remedy: ONE_BATCH,
        }
        ProduceMagic "produce-magic" {
            class: INVALID,
            message: "Produce requests with version {version} are only allowed to contain record \
                batches with magic version 2",
            field: "magic",
            meaning: "The batch is a v0 or v1 message. Kafka reads those, but takes no new ones.",
            remedy: "Upgrade the client, or tell it the broker's true version so that it writes \
                magic 2.",
        }
        ProduceZstd "produce-zstd" {
            class: CODEC,
            message: "Produce requests with version {version} are not allowed to use ZStandard \
                compression",
            field: "attributes",
            meaning: "The batch uses zstd, in a request older than version 7.",
            remedy: "Tell the client that the broker is Kafka 2.1 or later, or use another codec.",
        }
        ProduceMany "produce-many" {
            class: INVALID,
            message: "Produce requests with version {version} are only allowed to contain exactly \
                one record batch per partition",
            field: "size",
            meaning: "A second whole batch follows the first. A segment or a fetch response is not \
                a produce request.",
            remedy: ONE_BATCH,
        }
        HeaderCut "x-header-cut" {
            class: "IndexOutOfBoundsException",
            message: "A v2 batch of {size} bytes ends before the fields of its producer",
            field: "size",
            meaning: "The size field ends the batch inside its header. The broker reads the \
                producer's fields before it checks the size, and fails the whole request.",
            remedy: "Fix the writer: the size counts every byte after the size field.",
        }
        BaseOffsetNonzero "base-offset-nonzero" {
            class: INVALID,
            message: "The baseOffset of the record batch in the append to {partition} should be 0, \
                but it is {offset}",
            field: "offset",
            meaning: "The base offset is not 0. The broker gives out offsets, and the producer \
                must leave them to it.",
            remedy: "Set the first 8 bytes of the batch to 0. No CRC covers them.",
        }
        AppendTooLarge "append-too-large" {
            class: TOO_LARGE,
            message: "The record batch size in the append to {partition} is {size} bytes which \
                exceeds the maximum configured value of {limit}).",
            field: "size",
            meaning: "The batch, as compressed, is larger than the topic's max.message.bytes.",
            remedy: SMALLER_BATCHES,
        }
        AppendCrc "append-crc" {
            class: CORRUPT,
            message: "Record is corrupt (stored crc = {crc}) in topic partition {partition}.",
            field: "crc",
            meaning: "The CRC is not the CRC-32C of the batch from byte 21 on, or the batch is \
                shorter than a header.",
            remedy: "If every batch fails, fix the writer: it must take the CRC last, with the \
                Castagnoli polynomial. If only a few do, suspect a buffer that is reused too \
                early, a proxy, or memory.",
        }
        OffsetRange "offset-range" {
            class: INVALID,
            message: "Batch has an invalid offset range: [{first}, {last}] in topic partition \
                {partition}",
            field: "last offset delta",
            meaning: "The last offset delta is negative, as it is when a batch of no records is \
                sent.",
            remedy: NUMBER_FROM_ZERO,
        }
        CountNotPositive "count-not-positive" {
            class: INVALID,
            message: "Invalid reported count for record batch: {count} in topic partition \
                {partition}",
            field: "record count",
            meaning: "The record count is 0 or negative. Only compaction may leave a batch empty.",
            remedy: "Fix the writer: it must not send a batch without records.",
        }
        CountMismatch "count-mismatch" {
            class: INVALID,
            message: "Inconsistent batch offset range [{first}, {last}] and count of records \
                {count} in topic partition {partition}",
            field: "last offset delta",
            meaning: "The last offset delta is not the record count less one.",
            remedy: NUMBER_FROM_ZERO,
        }
        ClientControl "client-control" {
            class: INVALID,
            message: "Clients are not allowed to write control records in topic partition \
                {partition}",
            field: "attributes",
            meaning: "The batch has the control bit. Only a coordinator writes markers.",
            remedy: "End a transaction with EndTxn. A tool that copies batches must leave control \
                batches out.",
        }
        NegativeSequence "negative-sequence" {
            class: INVALID,
            message: "Invalid sequence number {sequence} in record batch with producerId {id} in \
                topic partition {partition}",
            field: "base sequence",
            meaning: "The batch has a producer id and a negative base sequence. A number near \
                -2147483648 is a counter that overflowed, and an id of 0 is often a field left unset.",
            remedy: "Fix the writer: after 2147483647 the sequence goes on at 0, and a producer \
                that is not idempotent writes the id -1.",
        }
        RecordOverLimit "record-over-limit" {
            class: INVALID,
            message: "Invalid record size: {size} exceeds the configured maximum record size of \
                {limit}.",
            field: "record length",
            meaning: "A record of a compressed batch claims more bytes than the topic's \
                max.decompressed.message.bytes.",
            remedy: "Send smaller records, or raise the setting.",
        }
        SkipPastEnd "skip-past-end" {
            class: INVALID,
            message: "Reached end of input stream before skipping all bytes. Remaining \
                bytes:{missing}",
            field: "payload",
            meaning: "The decompressed records end inside a key, a value or a header.",
            remedy: "Fix the writer: a length is wrong, or the codec was not flushed before the \
                batch was sent.",
        }
        KeyRequired "key-required" {
            class: INVALID,
            message: "Compacted topic cannot accept message without key in topic partition \
                {partition}",
            field: "key length",
            meaning: "A record has a null key, on a compacted topic. An empty key would do.",
            remedy: "Give every record a key, or take compact out of the topic's cleanup.policy.",
        }
        TimestampRange "timestamp-range" {
            class: TIMESTAMP,
            message: "Timestamp {timestamp} of message with offset {offset} is out of range. The \
                timestamp should be within [{earliest}, {latest}]",
            field: "timestamp delta",
            meaning: "A record's timestamp is further from the broker's clock than the topic \
                allows. By default that is an hour ahead.",
            remedy: "Check that timestamps are in milliseconds, and the producer's clock. If they \
                are right, raise message.timestamp.after.max.ms or message.timestamp.before.max.ms.",
        }
        TimestampType "timestamp-type" {
            class: TIMESTAMP,
            message: "Invalid timestamp type in message {record}. Producer should not set \
                timestamp type to LogAppendTime.",
            field: "attributes",
            meaning: "The batch has the LogAppendTime bit, and either the topic uses LogAppendTime \
                or the max timestamp is -1.",
            remedy: "Fix the writer: it must leave attribute bit 3 to the broker.",
        }
        RejectedTimestamps "rejected-timestamps" {
            class: TIMESTAMP,
            message: "One or more records have been rejected due to invalid timestamp",
            field: "records",
            meaning: "At least one record broke `timestamp-range` or `timestamp-type`. None of the \
                batch is stored.",
            remedy: "The response lists each such record with its own message.",
        }
        RejectedRecords "rejected-records" {
            class: INVALID,
            message: "One or more records have been rejected due to {count} record errors in \
                total, and only showing the first three errors at most: {errors}",
            field: "records",
            meaning: "At least one record broke `key-required`. None of the batch is stored.",
            remedy: "The response lists each such record with its own message.",
        }
        OffsetDeltas "x-offset-deltas" {
            class: "UnsupportedOperationException",
            message: "key is skipped in PartialDefaultRecord",
            field: "offset delta",
            meaning: "The offset deltas of a compressed batch are not 0, 1, 2 and so on. The \
                broker sets out to renumber the records, and trips over having skipped their keys.",
            remedy: NUMBER_FROM_ZERO,
        }
        RebuildTimestamp "x-rebuild-timestamp" {
            class: ILLEGAL_ARGUMENT,
            message: "Invalid negative timestamp {timestamp}",
            field: "timestamp delta",
            meaning: "A record's timestamp is under -1, and the broker cannot write that as it \
                rebuilds the batch in the topic's codec.",
            remedy: "Fix the writer: a record without a time has the timestamp -1.",
        }
        RebuildTransaction "x-rebuild-transaction" {
            class: ILLEGAL_ARGUMENT,
            message: "Cannot write transactional messages without a valid producer ID",
            field: "producer id",
            meaning: "A transactional batch has no producer id, and the broker cannot write that \
                as it rebuilds the batch in the topic's codec.",
            remedy: NO_PRODUCER,
        }
        RebuildEpoch "x-rebuild-epoch" {
            class: ILLEGAL_ARGUMENT,
            message: "Invalid negative producer epoch",
            field: "producer epoch",
            meaning: "A batch has a producer id and the epoch -1, and the broker cannot write that \
                as it rebuilds the batch in the topic's codec.",
            remedy: NO_PRODUCER,
        }
        RebuildSequence "x-rebuild-sequence" {
            class: ILLEGAL_ARGUMENT,
            message: "Invalid negative sequence number used",
            field: "base sequence",
            meaning: "A batch has a producer id under -1 and a negative sequence, and the broker \
                cannot write that as it rebuilds the batch in the topic's codec.",
            remedy: NO_PRODUCER,
        }
        RebuiltTooLarge "rebuilt-too-large" {
            class: TOO_LARGE,
            message: "Message batch size is {size} bytes in append to partition {partition} which \
                exceeds the maximum configured size of {limit}.",
            field: "size",
            meaning: "The batch fitted as it was sent, but is larger than max.message.bytes once \
                the broker has rebuilt it in the topic's codec.",
            remedy: "Send smaller batches, give the producer the topic's codec, or set the topic's \
                compression.type to producer.",
        }
        ExceedsSegment "exceeds-segment" {
            class: OVER_SEGMENT,
            message: "Message batch size is {size} bytes in append to partition {partition}, which \
                exceeds the maximum configured segment size of {limit}.",
            field: "size",
            meaning: "The batch is larger than the topic's segment.bytes.",
            remedy: "Send smaller batches, or raise segment.bytes above max.message.bytes.",
        }
        TransactionEpochStale "transaction-epoch-stale" {
            class: EPOCH,
            message: "Epoch of producer {id} is {epoch}, which is smaller than the last seen epoch \
                {seen}",
            field: "producer epoch",
            meaning: "A transactional batch has a lower epoch than its producer has used before.",
            remedy: FENCED,
        }
        EpochStale "epoch-stale" {
            class: EPOCH,
            message: "Epoch of producer {id} at offset {offset} in {partition} is {epoch}, which \
                is < the last seen epoch {seen} (TV-1)",
            field: "producer epoch",
            meaning: "A batch has a lower epoch than its producer has used before, or one under -1.",
            remedy: FENCED,
        }
        NewEpochSequence "new-epoch-sequence" {
            class: SEQUENCE,
            message: "Invalid sequence number for new epoch of producer {id} at offset {offset} in \
                partition {partition}: {epoch} (request epoch), {sequence} (seq. number), {seen} \
                (current producer epoch)",
            field: "base sequence",
            meaning: "The first batch of a producer's new epoch has a base sequence other than 0.",
            remedy: "Fix the writer: with a new epoch it must number every waiting batch from 0 \
                again.",
        }
        SequenceGap "sequence-gap" {
            class: SEQUENCE,
            message: "Out of order sequence number for producer {id} at offset {offset} in \
                partition {partition}: {sequence} (incoming seq. number), {last} (current end \
                sequence number)",
            field: "base sequence",
            meaning: "The base sequence does not follow the producer's last, and the batch is no \
                repeat of one of its last five. An earlier batch was lost, or is still to come.",
            remedy: "A writer must retry a batch unchanged, in order, with at most five in flight, \
                and advance the sequence by the count of records. If it does, look for an unclean \
                leader election that lost the earlier batch.",
        }
        TransactionOpen "transaction-open" {
            class: TRANSACTION,
            message: "Expected transactional write from producer {id} at offset (offset={offset}, \
                segment=[-1:-1]) in partition {partition}",
            field: "attributes",
            meaning: "A producer with an open transaction sent a batch without the transactional \
                bit.",
            remedy: "Fix the writer: it must set attribute bit 4 on every batch of a transaction.",
        }
    }
}

/// What a broker refuses a batch for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It breaks one of the broker's own rules.
    Rule(Rule),
    /// The broker cannot read it.
    Read(ErrorId),
}

impl Reason {
    /// What to do about a batch that the broker cannot read.
    pub const REMEDY_FOR_READING: &str = "\
        Fix the producer or proxy that built the batch. The broker stores none of it, and refuses \
        it again on every retry.";

    /// The id of the rule or error.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rule(rule) => rule.name(),
            Self::Read(id) => id.name(),
        }
    }

    /// The simple name of the exception class that Kafka throws.
    pub fn class(self) -> &'static str {
        match self {
            Self::Rule(rule) => rule.facts().class,
            Self::Read(id) => id.facts().class,
        }
    }

    /// The error code in the response.
    pub fn code(self) -> i16 {
        CODES.iter().find(|row| row.0 == self.class()).map_or(-1, |row| row.1)
    }
}

/// Kafka's name for an error code that a batch can bring about.
pub fn code_name(code: i16) -> Option<&'static str> {
    match code {
        -1 => Some("UNKNOWN_SERVER_ERROR"),
        _ => CODES.iter().find(|row| row.1 == code).map(|row| row.2),
    }
}

impl From<Rule> for Reason {
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
    }
}

impl From<ErrorId> for Reason {
    fn from(id: ErrorId) -> Self {
        Self::Read(id)
    }
}

impl From<Rule> for Topic {
    fn from(rule: Rule) -> Self {
        let (facts, code) = (rule.facts(), Reason::Rule(rule).code());
        let remark = code_name(code).map(|name| format!("The error code is {code}, {name}."));
        let (class, message) = (Some(facts.class), Some(facts.message));
        Self { class, message, remark, ..Self::new(rule.name(), facts.meaning, facts.remedy) }
    }
}
