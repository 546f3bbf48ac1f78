//! A damaged partition as bytes, with the truth about what it held. It outlives any generator.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::cases::partition::{Damaged, Directory, Fate, Files, Segment, Stop, StoredBatch};
use crate::kafka::received::Record;

/// A record as its offset and its [`digest`].
pub type Served = (i64, u32);

/// The files of a partition before and after damage, and what was written to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Specimen {
    /// What was done to the files, a line for each damage, each starting with its kind.
    pub damage: Vec<String>,
    /// The topic's `index.interval.bytes`.
    pub index_interval: usize,
    /// Before the damage.
    pub log_start: i64,
    /// Before the damage.
    pub log_end: i64,
    /// Before the damage.
    pub last_stable: i64,
    pub(super) cleaned_to: Option<i64>,
    pub(super) batches: Vec<Original>,
    /// The files before the damage.
    pub sound: Directory,
    /// The files after it.
    pub damaged: Directory,
    /// If the broker had not stopped, the sound files as a clean stop would have left them.
    pub(super) stopped: Option<Directory>,
}

/// A batch as it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Original {
    pub file: String,
    pub position: usize,
    pub size: usize,
    pub base_offset: i64,
    pub last_offset: i64,
    pub magic: i8,
    pub max_timestamp: i64,
    pub producer: Option<i64>,
    pub transaction: Option<i64>,
    pub marker: bool,
    pub fate: Fate,
    /// Each with its timestamp.
    pub records: Vec<(Served, i64)>,
    /// Where the damaged file has all its bytes, if it does. Then the batch was spared.
    pub spared_at: Option<usize>,
}

/// The CRC-32C of the timestamp, the key and the value, as Kafka's judge takes it.
pub(super) fn digest(record: &Record) -> u32 {
    let parts = [record.key.as_deref(), record.value.as_deref()].into_iter().flatten();
    parts.fold(crc32c::crc32c(&record.timestamp.to_be_bytes()), crc32c::crc32c_append)
}

/// The offset in the name of a segment's file or of a snapshot.
pub(super) fn named_offset(name: &str) -> Option<i64> {
    name.get(..20)?.parse().ok()
}

/// The base offset and bytes of each segment, in order.
pub(super) fn segments(files: &Files) -> impl Iterator<Item = (i64, &[u8])> {
    let logs = files.iter().filter(|(name, _)| name.ends_with(".log"));
    logs.filter_map(|(name, bytes)| Some((named_offset(name)?, &bytes[..])))
}

impl Specimen {
    /// Builds the partition and damages its files.
    pub fn of(case: &Damaged) -> Self {
        let stored = case.partition.build();
        let sound = stored.directory(case.stop);
        let (damaged, damage) = case.apply(&stored, &sound);
        let originals = |segment: &Segment| -> Vec<_> {
            let mut free_from = 0;
            let original = |batch| {
                let mut original = Original::of(segment, batch, &damaged);
                // A torn batch can end in zeros that the next one begins with. Only one is whole.
                original.spared_at = original.spared_at.filter(|&at| at >= free_from);
                free_from = original.spared_at.map_or(free_from, |at| at + original.size);
                original
            };
            segment.batches.iter().map(original).collect()
        };
        Self {
            damage,
            index_interval: case.partition.index_interval,
            log_start: stored.log_start,
            log_end: stored.log_end,
            last_stable: stored.last_stable,
            cleaned_to: stored.cleaned_to,
            batches: stored.segments.iter().flat_map(originals).collect(),
            stopped: (case.stop != Stop::Clean).then(|| stored.directory(Stop::Clean)),
            sound,
            damaged,
        }
    }

    /// The names of the kinds of damage done.
    pub fn kinds(&self) -> impl Iterator<Item = &str> {
        self.damage.iter().filter_map(|line| line.split(':').next())
    }

    /// The records of the batch that a read_committed consumer got before the damage.
    pub(super) fn visible<'a>(&self, batch: &'a Original) -> impl Iterator<Item = Served> + 'a {
        let shown = batch.is_deliverable() && batch.base_offset < self.last_stable;
        let log_start = self.log_start;
        batch.served().filter(move |record| shown && record.0 >= log_start)
    }

    /// All that a read_committed consumer got before the damage.
    pub(super) fn all_visible(&self) -> impl Iterator<Item = Served> {
        self.batches.iter().flat_map(|batch| self.visible(batch))
    }

    /// The batches that the damage touched.
    pub(super) fn struck(&self) -> impl Iterator<Item = &Original> {
        self.batches.iter().filter(|batch| batch.spared_at.is_none())
    }

    /// The batch's bytes as written, and what now lies in their place, which can be shorter.
    pub(super) fn before_and_after(&self, batch: &Original) -> (&[u8], &[u8]) {
        let after = self.damaged.files.get(&batch.file).and_then(|it| it.get(batch.position..));
        let after = after.unwrap_or_default();
        let before = &self.sound.files[&batch.file][batch.position..][..batch.size];
        (before, &after[..after.len().min(batch.size)])
    }

    /// The first and last of the batch's bytes that changed, if none is missing.
    pub(super) fn changed(&self, batch: &Original) -> Option<(usize, usize)> {
        let (before, after) = self.before_and_after(batch);
        let mut changed = (0..after.len()).filter(|&at| before[at] != after[at]);
        let first = changed.next().filter(|_| after.len() == before.len())?;
        Some((first, changed.next_back().unwrap_or(first)))
    }

    /// Whether the damage to the batch stays within those bytes of it.
    pub(super) fn is_struck_within(&self, batch: &Original, field: Range<usize>) -> bool {
        self.changed(batch).is_some_and(|(first, last)| field.start <= first && last < field.end)
    }

    /// Whether the file is as the broker left it.
    pub(super) fn is_untouched(&self, name: &str) -> bool {
        self.sound.files.get(name) == self.damaged.files.get(name)
            && self.sound.log_dir.get(name) == self.damaged.log_dir.get(name)
    }

    /// Whether the cleaner has been over the batch, so that gaps beside it are normal.
    pub(super) fn is_compacted(&self, batch: &Original) -> bool {
        self.cleaned_to.is_some_and(|cleaned_to| batch.base_offset < cleaned_to)
    }
}

impl Original {
    fn of(segment: &Segment, batch: &StoredBatch, damaged: &Directory) -> Self {
        let file = segment.file("log");
        let now = damaged.files.get(&file).map_or(&[][..], |bytes| bytes);
        let in_place = now.get(batch.position..).is_some_and(|rest| rest.starts_with(&batch.bytes));
        let summary = |record: &Record| ((record.offset, digest(record)), record.timestamp);
        Self {
            file,
            position: batch.position,
            size: batch.bytes.len(),
            base_offset: batch.base_offset,
            last_offset: batch.last_offset,
            magic: batch.model.magic,
            max_timestamp: batch.max_timestamp,
            producer: batch.producer().map(|producer| producer.id),
            transaction: batch.transaction,
            marker: batch.marker().is_some(),
            fate: batch.fate,
            records: batch.records.iter().map(summary).collect(),
            // Damage moves bytes only towards the start. A later copy is a stray one.
            spared_at: in_place.then_some(batch.position).or_else(|| {
                memchr::memmem::find(now, &batch.bytes).filter(|&at| at < batch.position)
            }),
        }
    }

    /// Whether a read_committed consumer may ever get its records.
    pub fn is_deliverable(&self) -> bool {
        !self.marker && matches!(self.fate, Fate::Plain | Fate::Committed)
    }

    /// Whether it was spared, but lies nearer the start of its file than it did.
    pub fn has_moved(&self) -> bool {
        self.spared_at.is_some_and(|at| at != self.position)
    }

    pub fn served(&self) -> impl Iterator<Item = Served> {
        self.records.iter().map(|record| record.0)
    }
}
