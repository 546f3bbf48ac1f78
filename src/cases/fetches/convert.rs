//! Makes readings of the other models: of a partition's life, and of one log.

use super::model::{Placed, Reading};
use crate::cases::fault::Fault;
use crate::cases::model::{Batch, Log, Producer, Record};
use crate::cases::partition::Stored;
use crate::kafka::catalogue::{Codec, ControlKind};

impl Reading {
    /// What a broker holds, read from its first segment. Transactions that are still open there
    /// end with `outcome` once the consumer has caught up.
    pub fn of_stored(stored: &Stored, outcome: ControlKind) -> Self {
        let mut next = stored.batches().next().map_or(stored.log_start, |first| {
            stored.segments[0].base_offset.max(first.base_offset - i64::from(u32::MAX))
        });
        let mut reading = Self { first_offset: next, batches: Vec::new() };
        for batch in stored.batches() {
            let gap = u32::try_from(batch.base_offset - next).unwrap_or(u32::MAX);
            let mut placed = Placed::from(Batch { gap, ..batch.model.clone() });
            placed.opens_segment = batch.position == 0 && !reading.batches.is_empty();
            reading.batches.push(placed);
            next = batch.last_offset + 1;
        }
        if let Some(first_marker) = reading.end_transactions(outcome) {
            first_marker.late = true;
        }
        reading
    }

    /// The batches of `log`, with a commit for each transaction that it leaves open. Where the log
    /// is cut short, a response is, and the next one brings the rest.
    pub fn of_log(log: &Log) -> Self {
        // The records of a wrapper that was never given its offset start at 0.
        let is_unassigned = log.batches.first().is_some_and(|first| first.unassigned);
        let first_offset = if is_unassigned { 0 } else { log.first_offset };
        let mut reading = Self { first_offset, ..Self::of(log.batches.clone()) };
        let mut cut = log.cut.map(|more| (log.batches.len().saturating_sub(1), more));
        for (index, placed) in reading.batches.iter_mut().enumerate() {
            let is_cut = |fault: &mut Fault| fault.kind.name == "log-truncated";
            cut = placed.batch.fault.take_if(is_cut).map(|fault| (index, fault.variant)).or(cut);
        }
        // A broker never cuts the first batch of a response.
        if let Some((index @ 1.., more)) = cut {
            let size = Log::of([log.batches[index].clone()]).encode().len() as u32;
            reading.batches[index - 1].cut_after = Some(size - 1 - more % (size - 1));
        }
        reading.end_transactions(ControlKind::Commit);
        reading
    }

    /// Appends a marker for each open transaction, and gives the first of those.
    fn end_transactions(&mut self, outcome: ControlKind) -> Option<&mut Placed> {
        let mut open: Vec<Producer> = Vec::new();
        for Placed { batch, .. } in &self.batches {
            let Some(producer) = batch.producer.filter(|one| one.transactional) else { continue };
            if batch.magic == 2 && (batch.control.is_none() || batch.outcome().is_some()) {
                open.retain(|other| other.id != producer.id);
                open.extend(batch.control.is_none().then_some(producer));
            }
        }
        let first = self.batches.len();
        for producer in open {
            let record = Record { timestamp: 1000, ..Record::default() };
            let mut marker = Batch::new(2, Codec::None, [record]);
            marker.producer = Some(producer);
            marker.make_marker(outcome);
            self.batches.push(marker.into());
        }
        self.batches.get_mut(first)
    }
}
