//! What a broker does to a partition when it starts, as `LogLoader` does it.

use super::lookup::Walk;

/// What the next start does. A field is `None` where the files do not settle it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restart {
    /// Whether loading the partition throws, which stops the broker or its log directory.
    pub fails: Option<bool>,
    /// The log end after it.
    pub log_end: Option<i64>,
    /// The base offset of each segment that recovery deletes.
    pub deleted_segments: Option<Vec<i64>>,
    /// The base offset of each segment that recovery cuts, and the bytes that it leaves.
    pub cut_segments: Vec<(i64, u64)>,
    /// Whether new records would go behind damaged bytes, where no consumer reaches them.
    pub appends_behind_damage: bool,
}

/// What `LogSegment.sanityCheck` makes of a segment's indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sanity {
    Passes,
    /// The `.index` is missing, or the `.txnindex` has an offset below the segment's.
    Recovers,
    /// The `.txnindex` has an unknown version.
    Throws,
}

/// What `LogSegment.recover` would do to a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// It keeps these many bytes, or all, and the offsets before `next_offset`.
    Keeps { cut_at: Option<u64>, next_offset: i64 },
    /// It meets wrong offsets or markers. What follows depends on the topic's settings.
    Unsure,
}

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub base: i64,
    pub sanity: Sanity,
    pub recovery: Recovery,
    /// Whether a read of all its batches, as when producer state is rebuilt, could throw.
    pub may_fail_reads: bool,
}

pub struct Partition<'a> {
    pub segments: &'a [Segment],
    /// The offsets of the sound producer snapshots.
    pub snapshots: &'a [i64],
    /// Whether there is a snapshot file at all, sound or not.
    pub has_snapshot_file: bool,
    /// Whether one has other transactions open than the log.
    pub has_wrong_snapshot: bool,
    pub has_transactions: bool,
    /// The first offset of the oldest transaction that is open at the end.
    pub oldest_open: Option<i64>,
    /// Whether `leader-epoch-checkpoint` or `partition.metadata` does not parse.
    pub has_malformed_file: bool,
    pub recovery_point: i64,
    pub log_start: i64,
    /// The log end before the damage.
    pub old_end: i64,
    /// What the last segment gives as the log end if it is not recovered.
    pub unrecovered_end: Walk<i64>,
    /// Whether the last segment ends in bytes that are no batch.
    pub ends_in_damage: bool,
}

impl Partition<'_> {
    pub fn restart(&self, after_clean_stop: bool) -> Restart {
        let fails = Restart { fails: Some(true), ..Restart::default() };
        if self.has_malformed_file || self.segments.iter().any(|one| one.sanity == Sanity::Throws) {
            return fails;
        }
        let unflushed = match after_clean_stop {
            true => self.segments.len(),
            false => self.holder_of(self.recovery_point),
        };
        let mut restart = Restart::default();
        let (mut end, mut kept) = (self.unrecovered_end, self.segments.len());
        let is_recovered =
            |at: usize| at >= unflushed || self.segments[at].sanity != Sanity::Passes;
        for (at, segment) in self.segments.iter().enumerate() {
            if !is_recovered(at) || at >= kept {
                continue;
            }
            let Recovery::Keeps { cut_at, next_offset } = segment.recovery else {
                return Restart::default();
            };
            restart.cut_segments.extend(cut_at.map(|position| (segment.base, position)));
            // A segment without its index is cut earlier, while it is loaded, and nothing follows.
            if cut_at.is_some() && segment.sanity == Sanity::Passes {
                kept = at + 1;
            }
            if at + 1 == kept {
                end = Walk::Gives(next_offset);
            }
        }
        let log_end = match end {
            Walk::Gives(end) => end,
            Walk::Throws => return fails,
            Walk::Unsure => return restart,
        };
        let was_cut = !restart.cut_segments.is_empty() || log_end < self.old_end;
        if self.replay_may_fail(kept, log_end, was_cut, is_recovered) {
            return restart;
        }
        let last = self.segments.len() - 1;
        // If the log end falls to the segment's base, a fetch can come upon the old batches.
        restart.appends_behind_damage =
            self.ends_in_damage && !is_recovered(last) && log_end > self.segments[last].base;
        if log_end < self.log_start {
            (kept, restart.appends_behind_damage) = (0, false);
        }
        Restart {
            fails: Some(false),
            log_end: Some(log_end.max(self.log_start)),
            deleted_segments: Some(self.segments[kept..].iter().map(|one| one.base).collect()),
            ..restart
        }
    }

    fn holder_of(&self, offset: i64) -> usize {
        self.segments.partition_point(|segment| segment.base <= offset).saturating_sub(1)
    }

    /// Producer state is rebuilt from the latest snapshot, before each recovery and at the end.
    fn replay_may_fail(
        &self,
        kept: usize,
        end: i64,
        was_cut: bool,
        is_recovered: impl Fn(usize) -> bool,
    ) -> bool {
        let is_risky = |at: usize| self.segments[at].may_fail_reads && !is_recovered(at);
        let Some(last_risky) = (0..kept).rfind(|&at| is_risky(at)) else { return false };
        // A recovery deletes the later snapshots, so the first one decides which are left.
        let first_recovered = (0..kept).find(|&at| is_recovered(at));
        let needed = first_recovered.map_or(end, |at| self.segments[at].base);
        let Some(&snapshot) = self.snapshots.iter().rfind(|&&offset| offset <= needed) else {
            // With none, a clean start takes it that there are no producers.
            return self.has_snapshot_file || first_recovered.is_some();
        };
        let is_past_risk = match self.segments.get(last_risky + 1) {
            Some(next) => snapshot >= next.base,
            None => first_recovered.is_none() && snapshot == end,
        };
        // The broker also looks up where the oldest open transaction begins.
        let lookup_is_risky = match was_cut {
            true => self.has_transactions,
            false => self.oldest_open.is_some_and(|first| is_risky(self.holder_of(first))),
        };
        !is_past_risk || snapshot <= self.log_start || lookup_is_risky || self.has_wrong_snapshot
    }
}
