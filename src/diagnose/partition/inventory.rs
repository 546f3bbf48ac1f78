//! Sorts a partition's files into segments, as a broker does when it loads them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::Directory;
use super::reading::{Entries, Opened};
use super::surroundings::{LogDirectory, Surroundings};
use crate::diagnose::{Event, Reader, Source};
use crate::kafka::partition::checkpoint::Terms;
use crate::kafka::partition::index::OffsetEntry;
use crate::kafka::partition::names::{self, FileName, Kind, Stage};

/// A text file of a partition that is larger than this is taken to be malformed.
const MAX_TEXT_SIZE: u64 = 4 << 20;

/// The files of one segment. Any of them can be missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SegmentFiles {
    /// The offset in their names.
    pub base: i64,
    pub log: Option<FileName>,
    pub offset_index: Option<FileName>,
    pub time_index: Option<FileName>,
    pub transaction_index: Option<FileName>,
}

impl SegmentFiles {
    /// A broker makes the `.log` before them.
    pub fn has_only_indexes(&self) -> bool {
        self.log.is_none() && self.offset_index.or(self.time_index).is_some()
    }

    /// The name that the file of this kind has, or would have.
    pub fn name(&self, kind: Kind) -> String {
        let all = [self.log, self.offset_index, self.time_index, self.transaction_index];
        let found = all.into_iter().flatten().find(|name| name.kind == kind);
        found.unwrap_or(FileName::live(self.base, kind)).to_string()
    }
}

pub struct Inventory {
    pub listing: BTreeMap<String, u64>,
    pub around: Surroundings,
    /// Those that have a `.log`, in order.
    pub segments: Vec<SegmentFiles>,
    /// Those that have only indexes.
    pub orphans: Vec<SegmentFiles>,
    pub snapshots: Vec<FileName>,
    pub epoch_file: Option<Vec<u8>>,
    /// What that holds, or nothing if it does not parse.
    pub terms: Terms,
    pub metadata_file: Option<Vec<u8>>,
    /// The cleaner's own files show that it has worked on the segments up to this base.
    pub cleaning_up_to: Option<i64>,
    /// Whether segments before the first are on their way out.
    pub is_deleting_old_segments: bool,
    /// Whether the broker closed the last segment, so that it has neither padding nor a torn end.
    pub is_sealed: bool,
}

impl Inventory {
    pub fn take(
        directory: &dyn Directory,
        above: &LogDirectory,
        reader: &mut Reader<'_>,
    ) -> io::Result<Self> {
        let listing = directory.list()?;
        let named: BTreeSet<_> = listing.keys().filter_map(|name| FileName::parse(name)).collect();
        let of_stage = |stage| named.iter().filter(move |name| name.stage == stage);
        let (mut segments, mut orphans) = (Vec::new(), Vec::new());
        let loaded = after_swaps(directory, &named, reader)?;
        for files in Vec::from_iter(loaded).chunk_by(|one, next| one.offset == next.offset) {
            let of_kind = |kind| files.iter().copied().rfind(|name| name.kind == kind);
            let segment = SegmentFiles {
                base: files[0].offset,
                log: of_kind(Kind::Log),
                offset_index: of_kind(Kind::OffsetIndex),
                time_index: of_kind(Kind::TimeIndex),
                transaction_index: of_kind(Kind::TransactionIndex),
            };
            let deleted_log =
                FileName { stage: Stage::Deleted, ..FileName::live(segment.base, Kind::Log) };
            if segment.log.is_some() {
                segments.push(segment);
            } else if !named.contains(&deleted_log) {
                orphans.push(segment);
            }
        }
        let read_text = |name: &str| -> io::Result<Option<Vec<u8>>> {
            if !listing.contains_key(name) {
                return Ok(None);
            }
            let file = Opened::new(directory, name)?;
            let mut bytes = vec![0; file.size()?.min(MAX_TEXT_SIZE) as usize];
            file.read_at(0, &mut bytes).map(|()| Some(bytes))
        };
        let (epoch_file, metadata_file) =
            (read_text(names::LEADER_EPOCHS)?, read_text(names::METADATA)?);
        let around = above.around(directory.name());
        let terms = epoch_file.as_deref().and_then(Terms::parse).unwrap_or_default();
        let has_snapshot = named.iter().any(|name| name.kind == Kind::ProducerSnapshot);
        if segments.is_empty() && orphans.is_empty() && (has_snapshot || epoch_file.is_some()) {
            // It is a partition, so it had a segment.
            let base = terms.all().first().map(|first| first.start).max(around.log_start);
            // No segment holds more than 2^31 offsets.
            let end = around.recovery_point.max(around.high_watermark).unwrap_or(0);
            let base = base.unwrap_or(0).max(end.saturating_sub(i32::MAX.into()));
            orphans.push(SegmentFiles { base, ..SegmentFiles::default() });
        }
        let first_base = segments.first().map_or(i64::MAX, |first| first.base);
        let last_base = segments.last().map_or(i64::MIN, |last| last.base);
        // Retention deletes from the front and truncation from the back. The cleaner works between.
        let is_cleaners = |name: &&FileName| {
            name.stage != Stage::Live
                && name.kind == Kind::Log
                && (first_base..last_base).contains(&name.offset)
        };
        Ok(Self {
            is_sealed: match around.stopped_cleanly {
                Some(stopped_cleanly) => stopped_cleanly,
                None => is_trimmed(directory, segments.last().and_then(|last| last.offset_index))?,
            },
            snapshots: of_stage(Stage::Live)
                .filter(|name| name.kind == Kind::ProducerSnapshot)
                .copied()
                .collect(),
            cleaning_up_to: named.iter().rfind(is_cleaners).map(|name| name.offset),
            is_deleting_old_segments: of_stage(Stage::Deleted).any(|name| name.offset < first_base),
            terms,
            listing,
            around,
            segments,
            orphans,
            epoch_file,
            metadata_file,
        })
    }

    /// The places of the segments that are to be checked.
    pub fn selected(&self, directory: &dyn Directory) -> Vec<usize> {
        let holder = |name: FileName| {
            self.segments.partition_point(|segment| segment.base <= name.offset).checked_sub(1)
        };
        let named = directory.selection().into_iter().flatten();
        let places = BTreeSet::from_iter(named.filter_map(|name| holder(FileName::parse(name)?)));
        if places.is_empty() {
            (0..self.segments.len()).collect()
        } else {
            places.into_iter().collect()
        }
    }

    /// Whether the last segment may still be written to, or the broker died while it was.
    pub fn is_open(&self, segment: &SegmentFiles) -> bool {
        !self.is_sealed && self.segments.last().is_none_or(|last| last.base <= segment.base)
    }

    /// Whether these are only copies of segments, with nothing that a broker keeps beside them.
    pub fn is_bare(&self) -> bool {
        self.around.stopped_cleanly.is_none()
            && self.segments.iter().all(|one| one.offset_index.or(one.time_index).is_none())
    }

    /// The offsets of the snapshots that a broker keeps at its start: those at a segment's base,
    /// and a newest one.
    pub fn loaded_snapshots(&self) -> Vec<i64> {
        let last_base = self.segments.last().map_or(0, |last| last.base);
        let newest = self.snapshots.last().map(|name| name.offset).filter(|&it| it > last_base);
        let is_base = |offset| self.segments.binary_search_by_key(&offset, |it| it.base).is_ok();
        let offsets = self.snapshots.iter().map(|name| name.offset);
        offsets.filter(|&offset| Some(offset) == newest || is_base(offset)).collect()
    }

    pub fn log_start(&self) -> i64 {
        self.around.log_start.unwrap_or(0)
    }

    /// Whether the log start lies past the first epoch's. A broker moves the two together.
    pub fn hides_records(&self) -> bool {
        let first = self.terms.all().first();
        self.around.stopped_cleanly == Some(true)
            && first.is_some_and(|first| first.start < self.log_start())
    }

    /// Where the first leader epoch starts. A broker moves that with the log start.
    pub fn first_term_start(&self) -> Option<i64> {
        self.terms.all().first().map(|first| first.start)
    }

    /// The offset below which records were deleted, even if the log start's checkpoint is wrong.
    pub fn surely_deleted_below(&self, log_end: i64) -> i64 {
        match self.hides_records() || self.log_start() > log_end {
            true => self.first_term_start().unwrap_or(0).min(self.log_start()),
            false => self.log_start(),
        }
    }

    /// Whether a running broker may be just making the directory, which has no segment yet.
    pub fn is_being_created(&self) -> bool {
        let around = &self.around;
        around.stopped_cleanly == Some(false)
            && around.recovery_point.max(around.high_watermark) <= Some(0)
    }

    /// Whether `later` differs by more than what was appended meanwhile.
    pub fn was_rearranged(&self, later: &Self) -> bool {
        let last_base = self.segments.last().map_or(0, |last| last.base);
        let settled = |inventory: &Self| {
            let is_settled =
                |name: &str| FileName::parse(name).is_some_and(|it| it.offset < last_base);
            Vec::from_iter(
                inventory.listing.clone().into_iter().filter(|(name, _)| is_settled(name)),
            )
        };
        settled(self) != settled(later)
            // The last segment gets its `.txnindex` with its first abort.
            || self.segments.last() != later.segments.last()
            || self.epoch_file != later.epoch_file
            || self.metadata_file != later.metadata_file
            || self.around != later.around
    }
}

/// The segments' files that are left once an interrupted swap of the cleaner is completed.
fn after_swaps(
    directory: &dyn Directory,
    named: &BTreeSet<FileName>,
    reader: &mut Reader<'_>,
) -> io::Result<BTreeSet<FileName>> {
    let unfinished = named.iter().find(|name| name.stage == Stage::Cleaned).map(|name| name.offset);
    let is_swap = |name: &FileName| {
        name.stage == Stage::Swap && unfinished.is_none_or(|from| name.offset < from)
    };
    let (mut from, mut to) = (i64::MAX, i64::MIN);
    for swap in named.iter().filter(|name| is_swap(name) && name.kind == Kind::Log) {
        (from, to) = (from.min(swap.offset), to.max(swap.offset.saturating_add(1)));
        reader.scan(&Opened::new(directory, swap)?, &mut |event| {
            if let Event::Batch(batch) = event {
                to = to.max(batch.header.next_offset());
            }
            Ok(())
        })?;
    }
    let stays = |name: &FileName| {
        is_swap(name) || (name.stage == Stage::Live && !(from..to).contains(&name.offset))
    };
    Ok(named
        .iter()
        .copied()
        .filter(|name| name.kind != Kind::ProducerSnapshot && stays(name))
        .collect())
}

/// A broker pads the `.index` of the segment that it writes to.
fn is_trimmed(directory: &dyn Directory, index: Option<FileName>) -> io::Result<bool> {
    let Some(index) = index else { return Ok(false) };
    Ok(Entries::open(directory, Some(index))?.last()? != Some(OffsetEntry::padding(index.offset)))
}
