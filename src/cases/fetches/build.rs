//! Turns a scenario into what a broker holds, and into the records that a consumer must get.

use serde::{Deserialize, Serialize};

use super::model::{Placed, Reading, Scenario};
use crate::cases::encode::Piece;
use crate::cases::fault::Outcome;
use crate::cases::model::{self, Batch, Log};
use crate::kafka::catalogue::{Codec, ControlKind, Entry};
use crate::kafka::consume::stored::{Assignment, Isolation, StoredBatch, Transaction};
use crate::kafka::json;
use crate::kafka::received::Record;

/// The key of the last record of each partition, at which a consumer program stops.
pub const END_KEY: &[u8] = b"batchfuzz-end";

/// Leaves room above the log, as a position near 2^63 overflows in many clients.
const MAX_FIRST_OFFSET: i64 = i64::MAX - (1 << 56);

/// A scenario as bytes. It needs no model to be served, so it is what a finding saves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Script {
    /// The consumer's isolation level.
    pub isolation: Isolation,
    /// The last batch of each holds the end record.
    pub partitions: Vec<Assignment>,
    /// The batches that have a fault, as they were without it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    undamaged: Vec<Undamaged>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Undamaged {
    partition: usize,
    batch: usize,
    #[serde(with = "json::bytes")]
    data: Vec<u8>,
}

/// The bytes of a scenario, and what they hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Built {
    /// What the broker serves.
    pub script: Script,
    /// For each partition, what a consumer gets if faults are left out, the end record included.
    /// It is worked out from the model alone.
    pub predicted: Vec<Vec<Record>>,
}

impl Script {
    /// A script with no known faults.
    pub fn new(isolation: Isolation, partitions: Vec<Assignment>) -> Self {
        Self { isolation, partitions, undamaged: Vec::new() }
    }

    /// The same script with its faults undone, if it has any.
    pub fn without_faults(&self) -> Option<Self> {
        self.undamaged.first()?;
        let mut partitions = self.partitions.clone();
        for Undamaged { partition, batch, data } in &self.undamaged {
            partitions.get_mut(*partition)?.log.batches.get_mut(*batch)?.data.clone_from(data);
        }
        Some(Self::new(self.isolation, partitions))
    }
}

impl Scenario {
    /// `None` if no writer could make the batches, or a fault does not suit its batch. Named and
    /// generated scenarios always build.
    pub fn build(&self) -> Option<Built> {
        self.readings.first()?;
        let script = Script::new(self.isolation, Vec::new());
        let mut built = Built { script, predicted: Vec::new() };
        for reading in &self.readings {
            built.add(reading, self.end_format)?;
        }
        Some(built)
    }
}

impl Batch {
    /// An ordinary batch of one record with this key.
    pub(crate) fn with_key((magic, codec): (i8, Codec), key: &[u8]) -> Self {
        Self::new(magic, codec, [model::Record { timestamp: 1000, ..model::Record::new(key, "v") }])
    }

    /// Whether it ends its producer's transaction, and how. An emptied marker ends none.
    pub(super) fn outcome(&self) -> Option<ControlKind> {
        self.control.filter(|kind| kind.ends_transaction() && !self.records.is_empty())
    }
}

impl Built {
    fn add(&mut self, reading: &Reading, end_format: (i8, Codec)) -> Option<()> {
        let end = Placed::from(Batch::with_key(end_format, END_KEY));
        let placed = || reading.batches.iter().chain([&end]);
        let batches = placed().map(|placed| placed.batch.is_valid().then(|| placed.batch.clone()));
        let first_offset = reading.first_offset.clamp(0, MAX_FIRST_OFFSET);
        let log = Log { first_offset, ..Log::of(batches.collect::<Option<Vec<_>>>()?) };
        let mut writer = Writer::new(first_offset);
        for (placed, (_, pieces)) in placed().zip(log.pieces()) {
            writer.write(placed, pieces)?;
        }
        let partition = self.script.partitions.len();
        let undamaged = writer.undamaged.drain(..);
        self.script.undamaged.extend(undamaged.map(|(batch, data)| Undamaged {
            partition,
            batch,
            data,
        }));
        let (assignment, predicted) = writer.finish(self.script.isolation)?;
        self.script.partitions.push(assignment);
        self.predicted.push(predicted);
        Some(())
    }
}

/// Appends batches, and keeps the books as a broker does.
#[derive(Default)]
struct Writer {
    assignment: Assignment,
    start: Option<i64>,
    next_offset: i64,
    segment_base: i64,
    /// The producer id and first offset of each open transaction.
    open: Vec<(i64, i64)>,
    /// The data records, each with the first offset of its transaction.
    records: Vec<(Record, Option<i64>)>,
    undamaged: Vec<(usize, Vec<u8>)>,
}

impl Writer {
    fn new(first_offset: i64) -> Self {
        let mut writer =
            Self { next_offset: first_offset, segment_base: first_offset, ..Self::default() };
        writer.assignment.log.start_offset = first_offset;
        writer
    }

    /// Plain legacy messages are a piece each.
    fn write(&mut self, placed: &Placed, pieces: Vec<Piece<'_>>) -> Option<()> {
        let (batch, count, began_at) = (&placed.batch, pieces.len(), self.next_offset);
        let first = self.assignment.log.batches.len();
        let marked = batch.records.iter().position(|record| record.marked);
        let target = marked.unwrap_or(batch.records.len().saturating_sub(1));
        for (index, mut piece) in pieces.into_iter().enumerate() {
            let mut stored = self.store(batch, &piece, placed.opens_segment && index == 0)?;
            if let Some(fault) = batch.fault.filter(|_| count == 1 || index == target) {
                self.undamaged.push((first + index, std::mem::take(&mut stored.data)));
                let target = if count == 1 { target } else { 0 };
                let outcome =
                    fault.apply(Entry::Fetch, batch, &mut piece, target, &mut stored.data);
                // A cut belongs to a response, and not to what is stored.
                outcome.filter(|outcome| !matches!(outcome, Outcome::Cut(_)))?;
            }
            self.assignment.log.batches.push(stored);
        }
        self.assignment.log.batches.last_mut()?.cut_after =
            placed.cut_after.map(|more| more as usize);
        let start =
            placed.start.map(|ahead| (began_at + i64::from(ahead)).min(self.next_offset - 1));
        self.start = self.start.or(start);
        if placed.late && self.assignment.written_at_first.is_none() {
            self.assignment.written_at_first = Some(first);
        }
        Some(())
    }

    fn store(&mut self, batch: &Batch, piece: &Piece<'_>, rolls: bool) -> Option<StoredBatch> {
        let base = if batch.magic == 2 { piece.draft.head.offset } else { piece.records[0].offset };
        let last_offset = piece.next_offset - 1;
        if base < self.next_offset {
            return None;
        }
        let is_first = self.assignment.log.batches.is_empty();
        // An index entry has 31 bits for an offset, so the broker rolls before they run out.
        let outgrows = last_offset - self.segment_base > i32::MAX.into();
        let opens_segment = (outgrows || (rolls && !is_first)).then_some(base);
        self.segment_base = opens_segment.unwrap_or(self.segment_base);
        self.next_offset = piece.next_offset;
        let transaction = self.transaction_of(batch, base, last_offset)?;
        let data = piece.records.iter().filter(|record| !record.control);
        self.records.extend(data.map(|record| (record.clone(), transaction)));
        Some(StoredBatch {
            last_offset,
            data: piece.draft.to_bytes(),
            opens_segment,
            cut_after: None,
        })
    }

    /// The first offset of the batch's transaction, if it has one. `None` for a batch that a
    /// broker would not take from its producer.
    fn transaction_of(&mut self, batch: &Batch, base: i64, last: i64) -> Option<Option<i64>> {
        let is_marker = batch.control.is_some_and(ControlKind::ends_transaction);
        let Some(producer) = batch.producer.filter(|_| batch.magic == 2) else {
            return (!is_marker).then_some(None);
        };
        let place = self.open.iter().position(|open| open.0 == producer.id);
        if !producer.transactional {
            return (place.is_none() && !is_marker).then_some(None);
        }
        match (place, batch.outcome()) {
            (Some(place), Some(outcome)) => {
                let (producer_id, first_offset) = self.open.remove(place);
                let aborted = outcome == ControlKind::Abort;
                let ended = Transaction { producer_id, first_offset, last_offset: last, aborted };
                self.assignment.log.transactions.push(ended);
                Some(None)
            }
            _ if batch.control.is_some() => Some(None),
            (Some(place), _) => Some(Some(self.open[place].1)),
            (None, _) => {
                self.open.push((producer.id, base));
                Some(Some(base))
            }
        }
    }

    fn finish(self, isolation: Isolation) -> Option<(Assignment, Vec<Record>)> {
        let Self { mut assignment, start, open, records, .. } = self;
        let log = &mut assignment.log;
        assignment.offset = start.unwrap_or(log.start_offset);
        // The end record comes in a response of its own, so that the position is put to use.
        for index in 1..log.batches.len() {
            let (size, is_end) = (log.batches[index].data.len(), index + 1 == log.batches.len());
            let cut = &mut log.batches[index - 1].cut_after;
            *cut = cut.or(is_end.then_some(0)).map(|more| more % size.max(1));
        }
        let is_hidden = |first: i64| {
            isolation == Isolation::ReadCommitted
                && log.transactions.iter().any(|one| one.aborted && one.first_offset == first)
        };
        let records = records.into_iter().filter(|(record, transaction)| {
            record.offset >= assignment.offset && !transaction.is_some_and(is_hidden)
        });
        let records = records.map(|(record, _)| record).collect();
        // A consumer cannot start beyond what has been written.
        let starts_within = assignment.written_at_first.is_none_or(|count| {
            let written = log.batches[..count].last().map(|batch| batch.last_offset + 1);
            assignment.offset <= written.unwrap_or(log.start_offset)
        });
        (open.is_empty() && starts_within).then_some((assignment, records))
    }
}
