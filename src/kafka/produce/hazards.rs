//! What can be wrong with a batch that a broker stores all the same.

use crate::kafka::catalogue::{Topic, catalogue};

/// One row of the catalogue of hazards.
#[derive(Debug)]
#[non_exhaustive]
pub struct HazardFacts {
    /// Where it shows.
    pub field: &'static str,
    /// Whether records are lost to a consumer of Kafka, or it cannot go on.
    pub harms_records: bool,
    /// What is wrong with the batch.
    pub meaning: &'static str,
    /// What to do about it.
    pub remedy: &'static str,
}

catalogue! {
    /// Something wrong with a batch that a broker acknowledges.
    Hazard: HazardFacts {
        StoredUnreadable "stored-unreadable" {
            field: "records",
            harms_records: true,
            meaning: "The broker stores this batch, and every consumer then fails on it. The \
                broker skims a compressed batch, and never compares a record's length with its \
                fields.",
            remedy: "Fix the writer before it sends this. Where such a batch is stored already, \
                seek consumers past it.",
        }
        TailDropped "tail-dropped" {
            field: "size",
            harms_records: true,
            meaning: "Bytes follow the batch that are no whole batch. The broker acknowledges the \
                request, and drops them without a word.",
            remedy: "Fix the writer: it must send exactly one whole batch for each partition.",
        }
        OffsetsMisnumbered "offsets-misnumbered" {
            field: "offset delta",
            harms_records: true,
            meaning: "The offset deltas are not 0, 1, 2 and so on. The broker stores an \
                uncompressed batch so, and a consumer skips each record whose offset is not above \
                the one before.",
            remedy: "Fix the writer: it must number the records of a batch from 0 without gaps.",
        }
        MaxTimestampRewritten "max-timestamp-rewritten" {
            field: "max timestamp",
            harms_records: false,
            meaning: "The max timestamp is not the greatest of the records'. Kafka corrects it. A \
                broker that does not will delete the batch, and look it up, by the wrong time.",
            remedy: "Fix the writer: it must set the field to the greatest timestamp in the batch.",
        }
        AppendTimeClaimed "append-time-claimed" {
            field: "attributes",
            harms_records: false,
            meaning: "The batch has the LogAppendTime bit. Kafka checks the max timestamp in place \
                of the records' own, and clears the bit.",
            remedy: "Fix the writer: it must leave attribute bit 3 to the broker.",
        }
        DeleteHorizonClaimed "delete-horizon-claimed" {
            field: "attributes",
            harms_records: false,
            meaning: "The batch has the delete horizon bit, which Kafka keeps. Compaction takes \
                the base timestamp for the time from which it may drop the batch's tombstones.",
            remedy: "Fix the writer: it must leave attribute bit 6 to the log cleaner.",
        }
    }
}

impl From<Hazard> for Topic {
    fn from(hazard: Hazard) -> Self {
        Self::new(hazard.name(), hazard.facts().meaning, hazard.facts().remedy)
    }
}
