//! Turns a model into requests, and into the answers that they must get.

use super::fault::{Outcome, Victim};
use super::{Answer, Built, NOW, Records, Requests, Sending};
use crate::cases::case::Case;
use crate::cases::model::{Batch, Log, Producer, Record};
use crate::kafka::catalogue::Codec;
use crate::kafka::produce::{Settings, TimestampType};

impl Sending {
    /// Encodes the batches and applies the fault.
    ///
    /// `None` if there is no batch, if one is too large for the settings before any fault, or if
    /// the fault does not suit its batch. Generated and named cases always build.
    pub fn build(&self) -> Option<Built> {
        let Self { settings, batches, fault, .. } = self.suited()?;
        let mut built = Built {
            requests: Requests { settings, now: NOW, records: Vec::new() },
            predicted: Vec::new(),
        };
        let (count, mut end_offset) = (batches.len(), 0);
        for (batch, nth) in batches.into_iter().zip(1..) {
            let log = Log::of([batch]);
            if log.batches[0].fault.is_some() {
                built.requests.records.push(Records(Case::fetch(log).build()?.bytes));
                break;
            }
            let (batch, mut pieces) = log.pieces().next()?;
            let piece = pieces.pop()?;
            let mut victim = Victim::new(batch, piece.draft, piece.records, &mut built);
            if !victim.fits() {
                return None;
            }
            let outcome = match fault.filter(|_| nth == count) {
                Some(fault) => fault.apply(&mut victim)?,
                None => Outcome::Stored(Vec::new()),
            };
            let (bytes, mut records) = victim.finish();
            for record in &mut records {
                record.offset += end_offset;
                if settings.timestamp_type == TimestampType::LogAppendTime {
                    record.timestamp = NOW;
                }
            }
            built.requests.records.push(Records(bytes));
            built.predicted.push(match outcome {
                Outcome::Stored(hazards) => {
                    Answer::Stored { base_offset: end_offset, records, hazards }
                }
                Outcome::Other(answer) => answer,
            });
            end_offset += batch.records.len() as i64;
        }
        Some(built)
    }

    /// The model as it is sent: changed to suit its fault, and then made sound.
    pub(super) fn suited(&self) -> Option<Self> {
        let mut sending = self.clone();
        sending.batches.last()?;
        for batch in &mut sending.batches {
            if batch.records.is_empty() {
                batch.records.push(Record { timestamp: NOW, ..Record::new("key", "value") });
            }
        }
        if let Some(fault) = self.fault {
            fault.suit(&mut sending);
        }
        let Self { settings, producer, batches, fault } = &mut sending;
        let mut next = *producer;
        settings.names_transaction |= next.is_some_and(|producer| producer.transactional);
        let last = batches.len() - 1;
        for (index, batch) in batches.iter_mut().enumerate() {
            let reading_fault = batch.fault.filter(|_| index == last && fault.is_none());
            make_sound(batch, settings);
            (batch.producer, batch.fault) = (next, reading_fault);
            next = next.map(|producer| after(producer, batch.records.len()));
            if batch.packing.codec == Codec::Zstd {
                settings.version = settings.version.max(7);
            }
        }
        Some(sending)
    }
}

fn make_sound(batch: &mut Batch, settings: &Settings) {
    let (packing, leader_epoch) = (batch.packing, batch.leader_epoch);
    let records = std::mem::take(&mut batch.records);
    *batch = Batch { packing, leader_epoch, ..Batch::new(2, packing.codec, records) };
    let earliest = NOW.saturating_sub(settings.before_max_ms).max(0);
    let latest = NOW.saturating_add(settings.after_max_ms);
    for record in &mut batch.records {
        record.gap = 0;
        if record.timestamp != -1 && settings.timestamp_type == TimestampType::CreateTime {
            record.timestamp = record.timestamp.clamp(earliest, latest.max(earliest));
        }
        if settings.compacted {
            record.key.get_or_insert_default();
        }
    }
}

/// The producer once it has sent `count` more records. Its sequence goes on at 0 after 2^31 - 1.
pub(super) fn after(producer: Producer, count: usize) -> Producer {
    let sequence = (i64::from(producer.sequence) + count as i64) % (1 << 31);
    Producer { sequence: sequence as i32, ..producer }
}
