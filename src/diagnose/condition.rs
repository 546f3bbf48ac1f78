//! The states of a file or a partition for which Kafka has no error, or none that tells.

use super::finding::Severity;
use crate::kafka::catalogue::{Topic, catalogue, replicate_again};

/// The remedy for a damaged segment.
macro_rules! restore {
    () => {
        concat!(
            replicate_again!(),
            " If none is, stop the broker and run `batchfuzz repair` before it starts again."
        )
    };
}

/// The remedy for a file that can be made again from the segments.
macro_rules! rebuild {
    () => {
        "Stop the broker and run `batchfuzz repair`, which makes the file again. Do not just delete \
        files: the recovery that follows cuts a damaged segment."
    };
}

/// The remedy for a batch of a partition that Kafka refuses.
pub(super) const RESTORE: &str = restore!();

/// One row of the catalogue of conditions.
#[derive(Debug)]
#[non_exhaustive]
pub struct ConditionFacts {
    pub severity: Severity,
    pub meaning: &'static str,
    pub remedy: &'static str,
}

catalogue! {
    /// A state of a file for which Kafka has no error, or none that tells.
    Condition: ConditionFacts {
        SizePastEnd "size-past-end" {
            severity: Severity::Error,
            meaning: "The size field reaches past the end of the file, but this is no cut batch. \
                Kafka stops here without an error, and swallows every later batch.",
            remedy: restore!(),
        }
        NotALog "not-a-log" {
            severity: Severity::Error,
            meaning: "The file neither starts as a record batch does nor holds a sound one.",
            remedy: "Make sure that it is the right file. If it was a segment, all of it is lost.",
        }
        CutLastBatch "cut-last-batch" {
            severity: Severity::Note,
            meaning: "The file ends inside a batch, as after an interrupted write, while a broker \
                appends, or at the end of a fetch. Kafka drops that batch without an error.",
            remedy: "None, unless the segment was closed. Check the partition's directory, which \
                tells.",
        }
        OnlyACutBatch "only-a-cut-batch" {
            severity: Severity::Warning,
            meaning: "The file ends inside what looks like its first batch, so nothing in it can \
                be checked or read.",
            remedy: "Make sure that the copy is complete, and that the file is a Kafka log.",
        }
        ZeroTail "zero-tail" {
            severity: Severity::Note,
            meaning: "The rest of the file is zeros, as with log.preallocate in a segment that is \
                still open or was not closed cleanly.",
            remedy: "None, if this is the active segment and preallocation is on. Check the \
                partition's directory, which tells.",
        }
        EmptyFile "empty-file" {
            severity: Severity::Note,
            meaning: "The file has no bytes, as a segment has just after it was rolled.",
            remedy: "None, unless it should hold records.",
        }
        FileChanged "file-changed" {
            severity: Severity::Note,
            meaning: "The file was written to while it was read. Only the bytes that it had at \
                the start were checked, and damage at their end may be a write in progress.",
            remedy: "Check it again, or check a copy.",
        }
        InContainer "in-container" {
            severity: Severity::Error,
            meaning: "The file is no log itself, but a compressed file, a text or a message that \
                may hold one.",
            remedy: "Take the log out of it, and check that.",
        }
        TooMuchDamage "too-much-damage" {
            severity: Severity::Error,
            meaning: "The file has more damaged ranges or open transactions than batchfuzz \
                follows one by one. The rest of it is not reported.",
            remedy: restore!(),
        }
        SnapshotWithoutFooter "snapshot-without-footer" {
            severity: Severity::Error,
            meaning: "A KRaft snapshot does not end in its footer, so it was cut short. A node \
                that loads it lacks part of the cluster metadata.",
            remedy: "Stop the node. If the other controllers are sound and have a majority, move \
                its metadata directory aside so that it fetches the metadata again.",
        }
        SegmentCut "segment-cut" {
            severity: Severity::Error,
            meaning: "The segment ends inside a batch that had been written whole. Consumers \
                skip the lost records without an error.",
            remedy: restore!(),
        }
        SegmentZeroed "segment-zeroed" {
            severity: Severity::Error,
            meaning: "The segment ends in zeros that are not the unused room of an open segment. \
                A fetch that reaches them fails.",
            remedy: restore!(),
        }
        SegmentMissing "segment-missing" {
            severity: Severity::Error,
            meaning: "Other files tell of a segment whose `.log` is not there. Consumers skip \
                its records without an error.",
            remedy: restore!(),
        }
        OffsetsMissing "offsets-missing" {
            severity: Severity::Error,
            meaning: "No batch holds these offsets, and nothing shows that compaction removed \
                them. Consumers skip them without an error. At the end of the log, the broker \
                gives them to new records.",
            remedy: restore!(),
        }
        WrongOffset "wrong-offset" {
            severity: Severity::Error,
            meaning: "The batch is sound but for its offset, which no CRC covers. Consumers skip \
                or repeat records. Recovery can empty the segment, or stop the broker.",
            remedy: restore!(),
        }
        WrongMagic "wrong-magic" {
            severity: Severity::Error,
            meaning: "The batch is sound but for its magic byte, as its CRC holds with another. \
                Consumers stop at it, and recovery cuts the segment there.",
            remedy: restore!(),
        }
        WrongLeaderEpoch "wrong-leader-epoch" {
            severity: Severity::Warning,
            meaning: "The batch's leader epoch, which no CRC covers, disagrees with its \
                neighbours or with `leader-epoch-checkpoint`. Followers and consumers use it to \
                decide where logs diverge.",
            remedy: restore!(),
        }
        WrongSegmentName "wrong-segment-name" {
            severity: Severity::Error,
            meaning: "The offset in the segment's name is not where its records start. A broker \
                picks a segment by its name, so a fetch skips records.",
            remedy: restore!(),
        }
        WrongOffsetIndex "wrong-offset-index" {
            severity: Severity::Error,
            meaning: "The `.index` does not match its segment. A fetch can fail or skip records, \
                and a clean start can take the wrong log end from it.",
            remedy: rebuild!(),
        }
        WrongTimeIndex "wrong-time-index" {
            severity: Severity::Warning,
            meaning: "The `.timeindex` is missing or does not match its segment. A look-up by \
                time gives the wrong offset, and retention can delete the segment early.",
            remedy: rebuild!(),
        }
        WrongTransactionIndex "wrong-transaction-index" {
            severity: Severity::Error,
            meaning: "The `.txnindex` is missing or does not match the markers in its segment. A \
                read_committed consumer can get aborted records or miss committed ones, and the \
                broker can fail to start.",
            remedy: rebuild!(),
        }
        OffsetIndexMissing "offset-index-missing" {
            severity: Severity::Note,
            meaning: "The segment has no `.index`. The next start recovers the segment, which \
                makes its indexes again and cuts it at its first damaged batch.",
            remedy: "None, if this is only a note and the segment is sound.",
        }
        WrongProducerSnapshot "wrong-producer-snapshot" {
            severity: Severity::Warning,
            meaning: "A producer snapshot is corrupt, missing or at odds with the log. A broker \
                discards a corrupt one. With a wrong one, or none at a clean start, it loses \
                track of open transactions.",
            remedy: rebuild!(),
        }
        WrongEpochCheckpoint "wrong-epoch-checkpoint" {
            severity: Severity::Warning,
            meaning: "`leader-epoch-checkpoint` does not parse, or disagrees with the batches. \
                The first takes the log directory offline. With the second, a follower can \
                truncate at the wrong offset.",
            remedy: rebuild!(),
        }
        WrongPartitionMetadata "wrong-partition-metadata" {
            severity: Severity::Error,
            meaning: "`partition.metadata` is missing or does not parse. Without the topic's id, \
                a broker sets the partition aside as a stray or fails to load it.",
            remedy: "Copy this one file from another partition of the topic, or run `batchfuzz \
                repair` with `--topic-id`.",
        }
        WrongCheckpoint "wrong-checkpoint" {
            severity: Severity::Warning,
            meaning: "A checkpoint of the log directory does not parse, or gives an offset that \
                the partition's own files contradict.",
            remedy: "Stop the broker, and correct the file. It has a version, a count of lines, \
                and then a line for each partition.",
        }
    }
}

impl From<Condition> for Topic {
    fn from(condition: Condition) -> Self {
        let facts = condition.facts();
        let remark = Some(format!("Its severity is `{}`.", facts.severity.name()));
        Self { remark, ..Self::new(condition.name(), facts.meaning, facts.remedy) }
    }
}
