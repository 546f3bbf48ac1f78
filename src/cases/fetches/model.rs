//! A plain description of what a consumer is given to read.
//!
//! Whatever happens at a batch is noted on that batch, and transactions follow from the producers
//! and markers. So any part can be deleted, and the rest still makes sense.

use std::fmt;

use crate::cases::model::Batch;
use crate::kafka::catalogue::Codec;
use crate::kafka::consume::stored::Isolation;
use crate::kafka::text::counted;

/// Partitions that one consumer reads at the same time.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Scenario {
    /// The consumer's isolation level.
    pub isolation: Isolation,
    /// The partitions.
    pub readings: Vec<Reading>,
    /// The magic and codec of the record that [ends](super::END_KEY) each partition.
    pub end_format: (i8, Codec),
}

/// One partition. Each of its transactions must have a marker.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The log start offset. It is lowered if the offsets would not fit in 64 bits.
    pub first_offset: i64,
    /// The batches.
    pub batches: Vec<Placed>,
}

/// A batch in a partition.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Placed {
    /// The batch, perhaps with a fault.
    pub batch: Batch,
    /// The consumer starts so many offsets after the end of the batch before this one, and at most
    /// at this one's last offset. With no batch marked, it starts at the log start.
    pub start: Option<u32>,
    /// A response that reaches the end of this batch stops so many bytes into the next one. It
    /// wraps at that one's size. The last batch always ends a response.
    pub cut_after: Option<u32>,
    /// Whether a new segment starts with it.
    pub opens_segment: bool,
    /// Whether it and all after it are written only once the consumer has caught up.
    pub late: bool,
}

impl Scenario {
    /// A scenario whose partitions end in an uncompressed v2 record.
    pub fn new(isolation: Isolation, readings: impl Into<Vec<Reading>>) -> Self {
        Self { isolation, readings: readings.into(), end_format: (2, Codec::None) }
    }

    /// The batches of all partitions.
    pub fn batches(&self) -> impl Iterator<Item = &Batch> + Clone {
        self.readings.iter().flat_map(|reading| &reading.batches).map(|placed| &placed.batch)
    }

    /// How many records and markers the partitions hold.
    pub fn record_count(&self) -> usize {
        self.batches().map(|batch| batch.records.len()).sum()
    }
}

impl Reading {
    /// These batches from offset 0, in one response.
    pub fn of(batches: impl IntoIterator<Item = Batch>) -> Self {
        Self { first_offset: 0, batches: batches.into_iter().map(Placed::from).collect() }
    }
}

impl From<Batch> for Placed {
    fn from(batch: Batch) -> Self {
        Self { batch, start: None, cut_after: None, opens_segment: false, late: false }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} consumer of {}", self.isolation, counted(self.readings.len(), "partition"))?;
        for reading in &self.readings {
            write!(f, "\n  log from offset {}", reading.first_offset)?;
            reading.batches.iter().try_for_each(|placed| write!(f, "{placed}"))?;
        }
        Ok(())
    }
}

/// proptest and cargo-fuzz print failures with `Debug`, so this is the readable form too.
impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Placed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.late {
            f.write_str("\n  the consumer catches up")?;
        }
        if self.opens_segment {
            f.write_str("\n  a segment starts")?;
        }
        if let Some(start) = self.start {
            write!(f, "\n  the consumer starts {} from here", counted(start, "offset"))?;
        }
        write!(f, "\n  {}", self.batch)?;
        match self.cut_after {
            Some(more) => write!(f, "\n  a response stops {} later", counted(more, "byte")),
            None => Ok(()),
        }
    }
}
