//! Why no copy was written.

use std::{fmt, io};

use super::Undecided;
use crate::diagnose::partition::FileFinding;
use crate::kafka::text::counted;

/// Why a partition was not repaired.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    Io(io::Error),
    /// The directory holds no segment.
    NoSegment,
    /// Something wrote to the partition meanwhile.
    Changed,
    /// Part of a segment was not read, and may hold sound records.
    Unread(Box<FileFinding>),
    /// These transactions need a decision.
    Undecided(Vec<Undecided>),
    /// A decision names no transaction that may have lost its marker.
    NothingToDecide {
        /// The producer that it names.
        producer_id: i64,
        /// The offset.
        first_offset: i64,
    },
    /// The files say that a transaction ended, but leave no offset for its marker.
    NoOffsetForMarker {
        /// Its producer.
        producer_id: i64,
        /// Its first offset.
        first_offset: i64,
    },
    /// `partition.metadata` no longer tells the topic's id, and none was given.
    NoTopicId,
    /// What was given is no topic id.
    BadTopicId,
    /// It is KRaft's metadata log, which cannot do without any of its records.
    MetadataLog,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::NoSegment => f.write_str(
                "it holds no segment; name the directory of one partition, such as orders-0",
            ),
            Self::Changed => f.write_str("its files changed meanwhile; stop the broker first"),
            Self::Unread(found) => f.write_str(describe(found).trim_end_matches('.')),
            Self::Undecided(all) => {
                write!(f, "no file tells the outcome of {}", counted(all.len(), "transaction"))
            }
            Self::NothingToDecide { producer_id, first_offset } => write!(
                f,
                "the decision {producer_id}:{first_offset} names no transaction that may have \
                lost its marker"
            ),
            Self::NoOffsetForMarker { producer_id, first_offset } => write!(
                f,
                "producer {producer_id}'s transaction from offset {first_offset} lost its marker, \
                and no offset is free for a new one"
            ),
            Self::NoTopicId => f.write_str(
                "partition.metadata does not tell the topic's id, without which a broker discards \
                the partition",
            ),
            Self::BadTopicId => {
                f.write_str("a topic id is 22 letters, digits, dashes and underscores")
            }
            Self::MetadataLog => f.write_str(
                "KRaft's metadata log has lost records, and a copy without them would be wrong; \
                let this node fetch the log from the other controllers",
            ),
        }
    }
}

fn describe(FileFinding { file, finding }: &FileFinding) -> String {
    let what = match (&finding.container, finding.error) {
        (Some(container), _) => format!("{container} {}", container.remedy()),
        (_, Some(error)) => error.defect.to_string(),
        _ => finding.meaning.into(),
    };
    format!("{file}, at byte {}: {}", finding.position, what.replace("FILE", file))
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
