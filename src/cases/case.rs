//! A log, perhaps with a fault, and the result that it must give.

use std::fmt;

use crate::cases::encode::cut_last_batch;
use crate::cases::fault::{Fault, Outcome};
use crate::cases::model::{Batch, Log};
use crate::kafka::catalogue::{ControlKind, Defect, Entry, Quirk};
use crate::kafka::received::Record;

/// A model and the entry that reads it.
#[derive(Clone, PartialEq)]
pub struct Case {
    /// How it is read.
    pub entry: Entry,
    /// The model. One of its batches may carry a fault.
    pub log: Log,
}

/// The bytes of a case, and what Kafka makes of them.
#[derive(Clone, Debug)]
pub struct Built {
    /// The log as on the wire.
    pub bytes: Vec<u8>,
    /// Worked out from the model alone, without the decoder.
    pub predicted: Prediction,
}

/// The exact result of reading a case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prediction {
    /// The records before the error, if there is one.
    pub records: Vec<Record>,
    /// One past the last whole batch.
    pub next_offset: Option<i64>,
    /// The error, with its numbers.
    pub defect: Option<Defect>,
    /// The quirk that the fault brings about, if Kafka tolerates it.
    pub quirk: Option<Quirk>,
}

impl Case {
    /// `log`, read as a fetch response.
    pub fn fetch(log: Log) -> Self {
        Self { entry: Entry::Fetch, log }
    }

    /// The fault, and the batch that carries it.
    pub fn fault(&self) -> Option<(Fault, &Batch)> {
        self.log.batches.iter().find_map(|batch| Some((batch.fault?, batch)))
    }

    /// Whether decoders other than Kafka's can be held to its result.
    pub fn is_portable(&self) -> bool {
        self.fault().is_none_or(|(fault, _)| fault.kind.place.portable)
    }

    /// Encodes the log and applies its fault.
    ///
    /// `None` if the model is not valid for the entry, or the fault does not suit its batch.
    /// Generated cases always build.
    pub fn build(&self) -> Option<Built> {
        if !self.is_readable() {
            return None;
        }
        let mut bytes = Vec::with_capacity(256);
        let mut predicted = Prediction::default();
        let mut reading = true;
        let mut batches = self.log.pieces().peekable();
        while let Some((batch, pieces)) = batches.next() {
            let count = pieces.len();
            let marked = batch.records.iter().position(|record| record.marked);
            let target = marked.unwrap_or(batch.records.len().saturating_sub(1));
            // Plain legacy messages are a piece each.
            let (target_piece, target) = if count > 1 { (target, 0) } else { (0, target) };
            for (index, mut piece) in pieces.into_iter().enumerate() {
                let start = bytes.len();
                let outcome = match batch.fault.filter(|_| index == target_piece) {
                    Some(fault) => {
                        fault.apply(self.entry, batch, &mut piece, target, &mut bytes)?
                    }
                    None => {
                        piece.draft.write(&mut bytes);
                        let last = index + 1 == count && batches.peek().is_none();
                        self.log.cut.filter(|_| last).map_or(Outcome::Read, Outcome::Cut)
                    }
                };
                match outcome {
                    Outcome::Cut(more) => {
                        cut_last_batch(&mut bytes, start, more);
                        return Some(Built { bytes, predicted });
                    }
                    _ if !reading => continue,
                    Outcome::Read => {}
                    Outcome::Tolerated(quirk) => predicted.quirk = Some(quirk),
                    Outcome::Refused(defect) => (predicted.defect, reading) = (Some(defect), false),
                    Outcome::EndsSilently => reading = false,
                }
                if reading {
                    predicted.records.append(&mut piece.records);
                    predicted.next_offset = Some(piece.next_offset);
                }
            }
        }
        Some(Built { bytes, predicted })
    }

    /// Whether the entry reads every batch, faults aside.
    pub(crate) fn is_readable(&self) -> bool {
        self.log.batches.iter().all(|batch| {
            let parses = self.entry != Entry::Markers
                || batch.control.is_none_or(ControlKind::ends_transaction);
            batch.is_valid() && self.entry.reads(batch.magic) && parses
        })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of a {}", self.entry, self.log)
    }
}

/// proptest and cargo-fuzz print failures with `Debug`, so this is the readable form too.
impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
