//! Plays the steps of a partition, and keeps the books as a broker does.

use super::model::{Partition, Step, Writer, WriterKind};
use super::stored::{AbortedTransaction, Fate, ProducerState, Segment, Stored, StoredBatch};
use crate::cases::model::{Batch, Producer, Record};
use crate::kafka::catalogue::{Codec, ControlKind};

impl Partition {
    /// What the broker holds after the last step. Batches that no writer can make are left out.
    pub fn build(&self) -> Stored {
        let start = self.first_offset.max(0);
        let mut stored = Stored {
            segments: vec![Segment::new(start)],
            log_start: start,
            log_end: start,
            last_stable: start,
            cleaned_to: None,
            leader_epochs: Vec::new(),
            index_interval: self.index_interval,
            producers: Default::default(),
            snapshots: Default::default(),
        };
        stored.load();
        let mut broker = Broker { stored, writers: self.writers.clone(), leader_epoch: 0, now: 0 };
        self.steps.iter().for_each(|step| broker.play(step));
        broker.stored
    }
}

struct Broker {
    stored: Stored,
    /// Each with its present epoch and next sequence.
    writers: Vec<Writer>,
    leader_epoch: i32,
    /// The timestamp of the last batch that had one. Markers take it.
    now: i64,
}

impl Broker {
    fn play(&mut self, step: &Step) {
        let writer = step.writer().filter(|&place| place < self.writers.len());
        match (step, writer) {
            (Step::Write(_, batch), _) => self.write(writer, batch),
            (Step::Commit(_), Some(writer)) => self.end(writer, ControlKind::Commit, false),
            (Step::Abort(_), Some(writer)) => self.end(writer, ControlKind::Abort, false),
            (Step::NewEpoch(_), Some(writer)) => match self.open_since(self.writers[writer].id) {
                Some(_) => self.end(writer, ControlKind::Abort, true),
                None => self.raise_epoch(writer),
            },
            (Step::Commit(_) | Step::Abort(_) | Step::NewEpoch(_), None) => {}
            (Step::Roll, _) => self.stored.roll(self.stored.log_end),
            (Step::NewLeader, _) => {
                self.leader_epoch += 1;
                self.stored.start_epoch(self.leader_epoch, self.stored.log_end);
            }
            (Step::Restart, _) => {
                self.stored.stop();
                self.stored.load();
            }
            (&Step::Compact { merge }, _) => self.stored.compact(merge),
            (&Step::DeleteRecords(count), _) => self.stored.delete_records(count),
        }
    }

    fn open_since(&self, id: i64) -> Option<i64> {
        self.stored.producers.get(&id)?.open_since
    }

    fn raise_epoch(&mut self, writer: usize) {
        let writer = &mut self.writers[writer];
        if writer.epoch < i16::MAX {
            (writer.epoch, writer.sequence) = (writer.epoch + 1, 0);
        }
    }

    fn write(&mut self, writer: Option<usize>, batch: &Batch) {
        let writer = writer.filter(|_| batch.magic == 2);
        let producer = writer.map(|place| producer_of(&self.writers[place]));
        let batch =
            Batch { producer, control: None, fault: None, unassigned: false, ..batch.clone() };
        if !batch.is_valid() {
            return;
        }
        for mut batch in self.encode(batch) {
            if let (Some(place), Some(producer)) = (writer, producer) {
                let delta = batch.last_offset - batch.base_offset;
                let sequence = |ahead| ((i64::from(producer.sequence) + ahead) % (1 << 31)) as i32;
                self.writers[place].sequence = sequence(delta + 1);
                if producer.transactional {
                    batch.transaction = self.open_since(producer.id).or(Some(batch.base_offset));
                    batch.fate = Fate::Open;
                }
                self.stored.make_room(&batch);
                let state = self.stored.producer_after(producer, &batch);
                state.last_batch = Some((sequence(delta), batch.base_offset, batch.last_offset));
                state.open_since = batch.transaction;
            }
            self.append(batch);
        }
    }

    fn end(&mut self, writer: usize, kind: ControlKind, fenced: bool) {
        if !self.writers[writer].is_transactional() {
            return;
        }
        if fenced || self.writers[writer].kind == WriterKind::TransactionalV2 {
            self.raise_epoch(writer);
        }
        let producer = producer_of(&self.writers[writer]);
        let record = Record { timestamp: self.now, ..Record::default() };
        let mut marker = Batch { producer: Some(producer), ..Batch::new(2, Codec::None, [record]) };
        marker.make_marker(kind);
        let Some(mut marker) = self.encode(marker).pop() else { return };
        let fate = if kind == ControlKind::Abort { Fate::Aborted } else { Fate::Committed };
        let first = self.open_since(producer.id);
        (marker.transaction, marker.fate) = (first, fate);
        self.stored.make_room(&marker);
        let state = self.stored.producer_after(producer, &marker);
        // The encoder writes the leader epoch as a marker's coordinator epoch.
        (state.open_since, state.coordinator_epoch) = (None, self.leader_epoch);
        let last_offset = marker.last_offset;
        self.append(marker);
        let Some(first_offset) = first else { return };
        let batches = self.stored.segments.iter_mut().flat_map(|segment| &mut segment.batches);
        batches.filter(|batch| batch.transaction == first).for_each(|batch| batch.fate = fate);
        if fate == Fate::Aborted {
            let (producer_id, last_stable) = (producer.id, self.stored.last_stable);
            let entry = AbortedTransaction { producer_id, first_offset, last_offset, last_stable };
            self.stored.active().aborted.push(entry);
        }
    }

    /// The batch at the log end, or nothing if its offsets would pass `i64::MAX`.
    fn encode(&self, batch: Batch) -> Vec<StoredBatch> {
        let batch = Batch { leader_epoch: self.leader_epoch, ..batch };
        let mut batches = StoredBatch::encode(batch, self.stored.log_end, self.now);
        batches.retain(|batch| batch.base_offset >= self.stored.log_end);
        batches
    }

    fn append(&mut self, batch: StoredBatch) {
        let stored = &mut self.stored;
        stored.make_room(&batch);
        if batch.model.magic < 2 {
            // Kafka forgets its epochs when the format falls back to one that has none.
            stored.leader_epochs.clear();
        } else if stored.leader_epochs.last().is_none_or(|last| last.0 < self.leader_epoch) {
            stored.start_epoch(self.leader_epoch, batch.base_offset);
        }
        if batch.max_timestamp >= 0 {
            self.now = batch.max_timestamp;
        }
        stored.log_end = batch.last_offset + 1;
        let open = stored.producers.values().filter_map(|state| state.open_since);
        stored.last_stable = open.min().unwrap_or(stored.log_end);
        let interval = stored.index_interval;
        stored.active().append(batch, interval);
    }
}

fn producer_of(writer: &Writer) -> Producer {
    let Writer { id, epoch, sequence, .. } = *writer;
    Producer { id, epoch, sequence, transactional: writer.is_transactional() }
}

impl Stored {
    fn active(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("a partition has a segment")
    }

    fn producer_after(&mut self, producer: Producer, batch: &StoredBatch) -> &mut ProducerState {
        let state = self.producers.entry(producer.id).or_insert(ProducerState {
            epoch: producer.epoch,
            last_batch: None,
            timestamp: -1,
            coordinator_epoch: -1,
            open_since: None,
        });
        if state.epoch != producer.epoch {
            (state.epoch, state.last_batch) = (producer.epoch, None);
        }
        state.timestamp = batch.max_timestamp;
        state
    }

    /// Rolls if the batch lies too far above the active segment's base.
    fn make_room(&mut self, batch: &StoredBatch) {
        if !self.active().can_hold(batch.last_offset) {
            self.start_segment(batch.base_offset);
        }
    }

    fn roll(&mut self, base_offset: i64) {
        if !self.active().batches.is_empty() {
            self.start_segment(base_offset);
        }
    }

    fn start_segment(&mut self, base_offset: i64) {
        self.active().index_newest();
        self.segments.push(Segment::new(base_offset));
        self.take_snapshot(base_offset);
    }

    fn take_snapshot(&mut self, offset: i64) {
        if offset > self.snapshots.keys().next_back().map_or(self.log_start, |&last| last) {
            self.snapshots.insert(offset, self.producers.clone());
        }
    }

    fn start_epoch(&mut self, epoch: i32, offset: i64) {
        self.leader_epochs.retain(|entry| entry.1 < offset);
        self.leader_epochs.push((epoch, offset));
    }

    /// What a clean stop leaves behind.
    pub(super) fn stop(&mut self) {
        self.active().index_newest();
        self.take_snapshot(self.log_end);
    }

    /// What a clean start does to the files.
    fn load(&mut self) {
        self.active().bytes_since_indexed = 0;
        let (start, end) = (self.log_start, self.log_end);
        let bases: Vec<_> = self.segments.iter().map(|segment| segment.base_offset).collect();
        self.leader_epochs.retain(|entry| entry.1 < end);
        if start == end {
            self.producers.clear();
        }
        if self.snapshots.is_empty() {
            let offsets = bases.iter().rev().take(2).chain([&end]).filter(|&&offset| offset > 0);
            self.snapshots = offsets.map(|&offset| (offset, Default::default())).collect();
        } else {
            self.snapshots.retain(|at, _| *at > start && (*at == end || bases.contains(at)));
        }
    }

    fn delete_records(&mut self, count: u32) {
        let start = self.log_start.saturating_add(count.into()).min(self.last_stable);
        if start <= self.log_start {
            return;
        }
        self.log_start = start;
        while self.segments.get(1).is_some_and(|next| next.base_offset <= start) {
            self.snapshots.remove(&self.segments.remove(0).base_offset);
        }
        let below = self.leader_epochs.partition_point(|entry| entry.1 <= start);
        if below > 0 {
            self.leader_epochs.drain(..below - 1);
            self.leader_epochs[0].1 = start;
        }
    }
}
