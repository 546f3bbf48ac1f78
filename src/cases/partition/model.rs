//! The life of a partition, as a list of things that happen to it.
//!
//! Offsets, sequences, epochs and markers follow from the order of the steps, so any step can be
//! deleted and the rest still describes a partition that a broker can hold.

use std::fmt;

use crate::cases::model::Batch;

/// Kafka's default for `index.interval.bytes`.
const DEFAULT_INDEX_INTERVAL: usize = 4096;

/// What happened to a partition. [`build`](Self::build) works out what the broker then holds.
#[derive(Clone, PartialEq)]
pub struct Partition {
    /// The base offset of the first segment. Leave room above it for the records.
    pub first_offset: i64,
    /// The topic's `index.interval.bytes`. The index decides how far an aborted list reaches.
    pub index_interval: usize,
    /// The producers with an id. A step names one by its place in this list.
    pub writers: Vec<Writer>,
    /// The steps, oldest first.
    pub steps: Vec<Step>,
}

/// A producer with an id, as it is before its first write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Writer {
    /// No two writers of a partition share one.
    pub id: i64,
    /// Its first epoch.
    pub epoch: i16,
    /// Its first sequence number, which wraps to 0 after `i32::MAX`.
    pub sequence: i32,
    /// Whether and how it writes in transactions.
    pub kind: WriterKind,
}

/// The guarantees that a producer asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriterKind {
    /// It numbers its records.
    Idempotent,
    /// Each of its writes lies in a transaction.
    Transactional,
    /// As `Transactional`, and each marker raises its epoch (KIP-890).
    TransactionalV2,
}

/// One thing that happens to a partition. A step that has nothing to act on does nothing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    /// Appends the batch, from that writer or from a producer with no id. A transactional writer
    /// with no open transaction begins one.
    ///
    /// The partition sets the batch's producer and leader epoch, and drops its fault. Gaps and a
    /// lack of records are kept, as on a replica that copied a compacted log. A legacy batch has
    /// no writer.
    Write(Option<usize>, Batch),
    /// Appends a COMMIT marker for that transactional writer. The transaction may be empty.
    Commit(usize),
    /// Appends an ABORT marker for that transactional writer. The transaction may be empty.
    Abort(usize),
    /// That writer starts again under a higher epoch, which aborts its open transaction.
    NewEpoch(usize),
    /// Starts a new segment.
    Roll,
    /// Raises the leader epoch.
    NewLeader,
    /// The broker stops cleanly and starts again.
    Restart,
    /// The cleaner passes over the closed segments below the last stable offset. It keeps the
    /// last record of each key, and removes aborted records. A tombstone, or a marker with no
    /// records left, gets a delete horizon in one pass and goes in the next.
    Compact {
        /// Whether it joins those segments into one.
        merge: bool,
    },
    /// Raises the log start by this many offsets, at most to the last stable offset, and deletes
    /// the segments below it.
    DeleteRecords(u32),
}

impl Default for Partition {
    fn default() -> Self {
        Self::of([], [])
    }
}

impl Partition {
    /// A partition that starts at offset 0, with Kafka's default index interval.
    pub fn of(writers: impl Into<Vec<Writer>>, steps: impl Into<Vec<Step>>) -> Self {
        Self {
            first_offset: 0,
            index_interval: DEFAULT_INDEX_INTERVAL,
            writers: writers.into(),
            steps: steps.into(),
        }
    }

    /// How many records were written, markers aside.
    pub fn record_count(&self) -> usize {
        let count = |step: &Step| match step {
            Step::Write(_, batch) => batch.records.len(),
            _ => 0,
        };
        self.steps.iter().map(count).sum()
    }
}

impl Writer {
    /// A writer at epoch 0 and sequence 0.
    pub fn new(id: i64, kind: WriterKind) -> Self {
        Self { id, epoch: 0, sequence: 0, kind }
    }

    /// Whether it writes in transactions.
    pub fn is_transactional(&self) -> bool {
        self.kind != WriterKind::Idempotent
    }
}

impl Step {
    /// The place of the writer that the step names.
    pub fn writer(&self) -> Option<usize> {
        match *self {
            Self::Write(writer, _) => writer,
            Self::Commit(writer) | Self::Abort(writer) | Self::NewEpoch(writer) => Some(writer),
            _ => None,
        }
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition from offset {}", self.first_offset)?;
        if self.index_interval != DEFAULT_INDEX_INTERVAL {
            write!(f, ", indexed every {} bytes", self.index_interval)?;
        }
        for (place, Writer { id, epoch, sequence, kind }) in self.writers.iter().enumerate() {
            if self.steps.iter().any(|step| step.writer() == Some(place)) {
                write!(f, "\n  writer {place} is {kind:?}")?;
                write!(f, ", id {id}, epoch {epoch}, sequence {sequence}")?;
            }
        }
        self.steps.iter().try_for_each(|step| write!(f, "\n  {step}"))
    }
}

/// proptest and cargo-fuzz print failures with `Debug`, so this is the readable form too.
impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(None, batch) => write!(f, "{batch}"),
            Self::Write(Some(writer), batch) => write!(f, "writer {writer} writes a {batch}"),
            Self::Commit(writer) => write!(f, "writer {writer} commits"),
            Self::Abort(writer) => write!(f, "writer {writer} aborts"),
            Self::NewEpoch(writer) => write!(f, "writer {writer} starts a new epoch"),
            Self::Roll => f.write_str("a new segment starts"),
            Self::NewLeader => f.write_str("a new leader is elected"),
            Self::Restart => f.write_str("the broker restarts"),
            Self::Compact { merge: false } => f.write_str("the cleaner compacts"),
            Self::Compact { merge: true } => f.write_str("the cleaner compacts into one segment"),
            Self::DeleteRecords(count) => write!(f, "the log start rises by {count}"),
        }
    }
}
