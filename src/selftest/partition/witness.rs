//! What the damaged files still tell, and the damage that none of them can show.

use std::collections::BTreeSet;

use super::specimen::{Original, Specimen, named_offset, segments};
use crate::cases::partition::Directory;

/// Damage after which the files are such as a healthy broker could have left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hidden {
    /// The broker had not stopped, and lost writes that no checkpoint or index yet knew of.
    UnrecordedTail,
    /// Whole batches are gone from a compacted topic, and no index or snapshot misses them.
    CompactedBatches,
    /// An offset moved within a gap that the cleaner left, and no index names it.
    MovedInGap,
    /// The oldest segment is gone with its indexes, as after retention or tiering.
    OldestSegment,
    /// The checkpoint of the log start is gone, or holds another offset of the log.
    LogStart,
}

impl Hidden {
    /// Its name in `docs/partition-damage.md`.
    pub fn name(self) -> &'static str {
        match self {
            Self::UnrecordedTail => "unrecorded-tail",
            Self::CompactedBatches => "compacted-batches",
            Self::MovedInGap => "moved-in-gap",
            Self::OldestSegment => "oldest-segment",
            Self::LogStart => "log-start",
        }
    }
}

/// The bytes of a batch's offset and size.
const FRAMING: usize = 12;
pub(super) const EPOCHS: &str = "leader-epoch-checkpoint";
pub(super) const CLEANER: &str = "cleaner-offset-checkpoint";
pub(super) const LOG_START: &str = "log-start-offset-checkpoint";

pub(super) fn number(bytes: &[u8]) -> i64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | i64::from(byte))
}

/// The offset that a checkpoint holds for the partition.
fn checkpointed(file: &[u8]) -> Option<i64> {
    str::from_utf8(file).ok()?.strip_prefix("0\n1\nt 0 ")?.strip_suffix('\n')?.parse().ok()
}

pub(super) fn checkpointed_start(directory: &Directory) -> Option<i64> {
    checkpointed(directory.log_dir.get(LOG_START)?)
}

impl Specimen {
    /// The offsets that the untouched indexes name, each with its segment's base offset and,
    /// in an offset index, its position.
    fn indexed(&self) -> impl Iterator<Item = (i64, i64, Option<usize>)> {
        let untouched = self.damaged.files.iter().filter(|(name, _)| self.is_untouched(name));
        untouched.flat_map(|(name, bytes)| {
            let base = named_offset(name).unwrap_or_default();
            let entries = |size| bytes.chunks(size).filter(|entry| entry.iter().any(|&it| it != 0));
            match name.rsplit('.').next() {
                Some("index") => entries(8)
                    .map(|it| (base, base + number(&it[..4]), Some(number(&it[4..]) as usize)))
                    .collect(),
                Some("timeindex") => {
                    entries(12).map(|it| (base, base + number(&it[8..]), None)).collect()
                }
                Some("txnindex") => {
                    entries(34).map(|it| (base, number(&it[18..26]), None)).collect()
                }
                _ => Vec::new(),
            }
        })
    }

    /// The highest log end that anything but the batches themselves tells.
    fn recorded_end(&self) -> i64 {
        let checkpoints = self.damaged.log_dir.iter().filter(|(name, _)| self.is_untouched(name));
        let checkpoints = checkpoints.filter_map(|(_, file)| checkpointed(file));
        let names = self.damaged.files.keys().filter_map(|name| named_offset(name));
        let indexed = self.indexed().map(|(_, offset, _)| offset + 1);
        checkpoints.chain(names).chain(indexed).max().unwrap_or_default()
    }

    /// The highest log end that any file still tells.
    pub(super) fn told_end(&self) -> i64 {
        let spared = self.batches.iter().rfind(|batch| batch.spared_at.is_some());
        self.recorded_end().max(spared.map_or(0, |batch| batch.last_offset + 1))
    }

    /// Whether the files tell that the log went no further than it did. After a crash, damage at
    /// the end of the active segment may have been any number of records.
    pub(super) fn tells_exact_end(&self) -> bool {
        let active = self.sound.files.keys().rfind(|name| name.ends_with(".log"));
        active.is_some_and(|name| self.is_untouched(name))
            || (self.damaged.is_stopped() && self.recorded_end() == self.log_end)
    }

    /// The kind of damage that no file can show, if this partition has such.
    pub fn hidden(&self) -> Option<Hidden> {
        let struck: Vec<_> = self.struck().collect();
        if struck.is_empty() {
            return self.has_other_log_start().then_some(Hidden::LogStart);
        }
        self.hides(&struck)
    }

    /// Whether no file shows that the batch is gone, whatever they show of other damage.
    pub(super) fn is_gone_unseen(&self, batch: &Original) -> bool {
        let in_its_file = Vec::from_iter(self.struck().filter(|other| other.file == batch.file));
        let left = self.damaged.files.get(&batch.file).map_or(0, Vec::len);
        let may_be_cut_out = left + batch.size <= self.sound.files[&batch.file].len();
        self.hides(&in_its_file).is_some()
            || (self.lost_segments_up_to(batch) && !self.epochs_start_below(batch.last_offset + 1))
            || (self.damage.len() > 1
                && may_be_cut_out
                && self.may_be_a_gap(batch)
                && !self.is_indexed(&[batch]))
    }

    /// Whether a healthy log could have a gap in the batch's place. A follower copies the gaps
    /// of its leader, so those can lie beyond the offset that its own cleaner has reached.
    pub(super) fn may_be_a_gap(&self, batch: &Original) -> bool {
        let is_last = batch.last_offset + 1 == self.log_end;
        let may_be_compacted = self.cleaned_to.is_some() || !self.is_untouched(CLEANER);
        self.is_compacted(batch) || (may_be_compacted && !is_last)
    }

    /// Whether the marker's transaction now looks open, though a producer snapshot is past it.
    fn is_missed_by_a_snapshot(&self, marker: &Original) -> bool {
        let left = self.batches.iter().filter(|it| it.spared_at.is_some());
        let mut left = left.filter(|it| it.producer == marker.producer && marker.marker);
        let snapshots = self.damaged.files.keys().filter(|name| name.ends_with(".snapshot"));
        let mut snapshots = snapshots.filter(|name| self.is_untouched(name));
        let next_marker = left.clone().find(|it| it.marker && it.base_offset > marker.base_offset);
        let looks_open = marker.base_offset + 1..=next_marker.map_or(i64::MAX, |it| it.base_offset);
        left.any(|it| it.transaction.is_some() && it.transaction == marker.transaction)
            && snapshots.any(|name| named_offset(name).is_some_and(|at| looks_open.contains(&at)))
    }

    fn hides(&self, struck: &[&Original]) -> Option<Hidden> {
        let compacted = struck.iter().all(|batch| self.may_be_a_gap(batch));
        if self.lost_unrecorded_tail(struck) {
            Some(Hidden::UnrecordedTail)
        } else if self.lost_oldest_segment(struck) {
            Some(Hidden::OldestSegment)
        } else if !compacted || self.is_indexed(struck) {
            None
        } else if struck.iter().all(|batch| self.holds_only_whole_batches(&batch.file)) {
            let is_missed = struck.iter().any(|batch| self.is_missed_by_a_snapshot(batch));
            (!is_missed).then_some(Hidden::CompactedBatches)
        } else {
            struck.iter().all(|batch| self.moved_in_gap(batch)).then_some(Hidden::MovedInGap)
        }
    }

    pub(super) fn has_other_log_start(&self) -> bool {
        !self.is_untouched(LOG_START)
            && self.checkpointed_start().is_none_or(|start| start <= self.log_end)
    }

    fn is_gone_with_indexes(&self, log: &str) -> bool {
        let of_segment = |name: &String| name[..].starts_with(&log[..20]);
        !self.damaged.files.keys().any(|name| of_segment(name) && !name.ends_with(".snapshot"))
    }

    fn lost_unrecorded_tail(&self, struck: &[&Original]) -> bool {
        let first = struck[0];
        let is_cut_or_zeroed = |now: &Vec<u8>| {
            let written = now.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            // No CRC can be checked on a batch that is short of bytes, so only its framing counts.
            let is_short = now.len() < first.position + first.size;
            let checked = if is_short { written.min(first.position + FRAMING) } else { written };
            self.sound.files[&first.file].starts_with(&now[..checked])
        };
        let now = self.damaged.files.get(&first.file);
        !self.damaged.is_stopped()
            && first.base_offset >= self.told_end()
            && now.map_or(self.is_gone_with_indexes(&first.file), is_cut_or_zeroed)
    }

    fn lost_oldest_segment(&self, struck: &[&Original]) -> bool {
        struck.iter().all(|batch| self.lost_segments_up_to(batch))
            && self.first_base_offset().is_some_and(|base| !self.epochs_start_below(base))
    }

    /// Whether the batch's segment and all before it are gone with their indexes.
    fn lost_segments_up_to(&self, batch: &Original) -> bool {
        let logs = self.sound.files.keys().filter(|name| name.ends_with(".log"));
        logs.take_while(|&log| *log <= batch.file).all(|log| self.is_gone_with_indexes(log))
    }

    /// Whether a marker is lost, and the files look as if its transaction had another outcome.
    pub fn hides_an_outcome(&self) -> bool {
        let is_left = |first: i64| {
            let mut records = self.batches.iter().filter(|batch| !batch.marker);
            records.any(|batch| batch.transaction == Some(first) && batch.spared_at.is_some())
        };
        self.struck().filter(|it| it.marker && it.transaction.is_some_and(is_left)).any(|marker| {
            (self.may_be_a_gap(marker) && self.is_gone_unseen(marker))
                || self.lost_its_entry_too(marker)
        })
    }

    /// Whether the transaction index lacks the marker's entry, and lacks none of a spared marker.
    fn lost_its_entry_too(&self, marker: &Original) -> bool {
        let name = marker.file.replace(".log", ".txnindex");
        let left = self.damaged.files.get(&name).map_or(&[][..], |bytes| bytes);
        let lost = self.sound.files.get(&name).and_then(|sound| sound.strip_prefix(left));
        let lost = lost.unwrap_or_default().as_chunks::<34>().0;
        let lost = Vec::from_iter(lost.iter().map(|entry| number(&entry[18..26])));
        left.len().is_multiple_of(34)
            && lost.contains(&marker.base_offset)
            && lost.iter().all(|&offset| self.struck().any(|it| it.base_offset == offset))
    }

    /// After a crash, a gap before the last batch looks the same as a raised offset in that batch.
    pub(super) fn is_last_offset_in_doubt(&self) -> bool {
        let [.., before, last] = &self.batches[..] else { return false };
        !self.damaged.is_stopped()
            && before.spared_at.is_none()
            && last.has_moved()
            && self.recorded_end() < self.log_end
    }

    fn first_base_offset(&self) -> Option<i64> {
        segments(&self.damaged.files).next().map(|(base, _)| base)
    }

    /// Retention trims the leader epochs to the log start. Tiered storage does not, but it always
    /// has a checkpoint of the log start.
    fn epochs_start_below(&self, offset: i64) -> bool {
        let first_start = || {
            let epochs = str::from_utf8(self.damaged.files.get(EPOCHS)?).ok()?;
            epochs.lines().nth(2)?.split(' ').nth(1)?.parse::<i64>().ok()
        };
        self.is_untouched(EPOCHS)
            && self.checkpointed_start().is_none()
            && first_start().is_some_and(|start| start < offset)
    }

    fn checkpointed_start(&self) -> Option<i64> {
        checkpointed_start(&self.damaged)
    }

    /// Whether an index names one of the batches, or the old place of one that has moved.
    fn is_indexed(&self, struck: &[&Original]) -> bool {
        let moved = self.batches.iter().filter(|batch| batch.has_moved());
        let moved: BTreeSet<_> = moved.map(|batch| batch.last_offset).collect();
        self.indexed().any(|(_, offset, position)| {
            struck.iter().any(|batch| batch.last_offset == offset)
                || (position.is_some() && moved.contains(&offset))
        })
    }

    fn holds_only_whole_batches(&self, log: &str) -> bool {
        let spared = self.batches.iter().filter(|it| it.file == log && it.spared_at.is_some());
        match self.damaged.files.get(log) {
            Some(now) => now.len() == spared.map(|batch| batch.size).sum::<usize>(),
            None => self.is_gone_with_indexes(log),
        }
    }

    fn moved_in_gap(&self, batch: &Original) -> bool {
        let (before, after) = self.before_and_after(batch);
        if after.get(8..) != Some(&before[8..]) {
            return false;
        }
        let shift = number(&after[..8]).saturating_sub(number(&before[..8]));
        let others = self.batches.iter().filter(|other| other.base_offset != batch.base_offset);
        let taken = others.flat_map(|other| [other.base_offset - 1, other.last_offset]);
        let bounds = segments(&self.sound.files).map(|(base, _)| base - 1);
        // No neighbour and no segment boundary may lie between its old place and its new one.
        let swept = batch.base_offset.saturating_add(shift.min(0))
            ..batch.last_offset.saturating_add(shift.max(0));
        !taken.chain(bounds).any(|edge| swept.contains(&edge))
    }
}
