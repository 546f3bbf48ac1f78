//! Makes a partition smaller while a test still fails on it.

use super::model::{Partition, Step, Writer};
use crate::cases::model::{Batch, Packing, Record};
use crate::cases::shrink::removals;

impl Partition {
    /// The smallest partition found that `fails` holds for. It must hold for `self`.
    pub fn shrink(self, fails: impl FnMut(&Self) -> bool) -> Self {
        descend(self, Self::simpler, fails)
    }

    /// Partitions that are one edit simpler than this one, the boldest edits first.
    pub fn simpler(&self) -> Vec<Self> {
        let mut all = Vec::new();
        let mut offer = |edit: &dyn Fn(&mut Self)| {
            let mut candidate = self.clone();
            edit(&mut candidate);
            if candidate != *self {
                all.push(candidate);
            }
        };
        for run in removals(self.steps.len()).filter(|run| run.len() > 1) {
            offer(&|partition| drop(partition.steps.drain(run.clone())));
        }
        for place in 0..self.steps.len() {
            offer(&|partition| drop(partition.steps.remove(place)));
        }
        offer(&|partition| partition.first_offset = 0);
        offer(&|partition| partition.index_interval = Self::default().index_interval);
        for (place, writer) in self.writers.iter().enumerate() {
            offer(&|partition| partition.writers[place] = Writer::new(writer.id, writer.kind));
        }
        for (place, step) in self.steps.iter().enumerate() {
            for simpler in step.simpler() {
                offer(&|partition| partition.steps[place] = simpler.clone());
            }
        }
        all
    }
}

impl Step {
    fn simpler(&self) -> Vec<Self> {
        match self {
            Self::Write(writer, batch) => {
                let batches = simpler_batches(batch).into_iter().filter(Batch::is_valid);
                let writes = batches.map(|batch| Self::Write(*writer, batch));
                writes.chain([Self::Write(None, batch.clone())]).collect()
            }
            Self::Compact { .. } => vec![Self::Compact { merge: false }],
            Self::DeleteRecords(count) => vec![Self::DeleteRecords(count.div_ceil(2))],
            _ => Vec::new(),
        }
    }
}

fn simpler_batches(batch: &Batch) -> Vec<Batch> {
    let edited = |edit: &dyn Fn(&mut Batch)| {
        let mut batch = batch.clone();
        edit(&mut batch);
        batch
    };
    let each_record =
        |edit: &dyn Fn(&mut Record)| edited(&|batch| batch.records.iter_mut().for_each(edit));
    let runs = removals(batch.records.len()).filter(|run| run.len() < batch.records.len());
    let mut all: Vec<_> =
        runs.map(|run| edited(&|batch| drop(batch.records.drain(run.clone())))).collect();
    all.extend([
        edited(&|batch| batch.packing = Packing::default()),
        edited(&|batch| *batch = Batch::new(2, batch.packing.codec, batch.records.clone())),
        edited(&|batch| batch.gap = batch.gap.min(1)),
        edited(&|batch| batch.gap = 0),
        edited(&|batch| batch.tail_gap = batch.tail_gap.min(1)),
        edited(&|batch| batch.tail_gap = 0),
        edited(&|batch| (batch.append_time, batch.delete_horizon) = (None, None)),
        each_record(&|record| record.gap = 0),
        each_record(&|record| record.headers.clear()),
        each_record(&|record| record.value = Some(b"v".into())),
        each_record(&|record| record.key = Some(b"k".into())),
        each_record(&|record| record.timestamp = 0),
    ]);
    all
}

/// Takes simpler values for as long as one fails. It goes on from where the last one was found,
/// so that edits which did not help are not tried again until the next round.
pub(crate) fn descend<T>(
    mut best: T,
    simpler: impl Fn(&T) -> Vec<T>,
    mut fails: impl FnMut(&T) -> bool,
) -> T {
    let mut from = 0;
    loop {
        let mut candidates = simpler(&best).into_iter().enumerate().skip(from);
        match candidates.find(|(_, candidate)| fails(candidate)) {
            Some((place, candidate)) => (from, best) = (place, candidate),
            None if from == 0 => return best,
            None => from = 0,
        }
    }
}
