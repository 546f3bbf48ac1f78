//! What the log directory above a partition says of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Mutex;

use super::Directory;
use super::reading::naming;
use crate::kafka::partition::checkpoint;
use crate::kafka::partition::names::{self, CHECKPOINTS, TopicPartition};

enum Checkpoint {
    Absent,
    Malformed,
    Lists(BTreeMap<TopicPartition, i64>),
}

/// The files that all partitions of a log directory share.
pub struct LogDirectory {
    checkpoints: Vec<Checkpoint>,
    stopped_cleanly: bool,
    is_a_brokers: bool,
    has_remote_cache: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Surroundings {
    /// `None` if the partition lies in no log directory. A running broker has not stopped cleanly.
    pub stopped_cleanly: Option<bool>,
    /// Everything below this was flushed.
    pub recovery_point: Option<i64>,
    pub high_watermark: Option<i64>,
    /// Listed only if it is not the first segment's base.
    pub log_start: Option<i64>,
    /// The cleaner has been over each segment that starts below this.
    pub cleaned_below: Option<i64>,
    /// Whether the cleaner's checkpoint is there to say so.
    pub tells_of_compaction: bool,
    pub is_always_compacted: bool,
    pub is_metadata_log: bool,
    /// Whether it has `meta.properties`, so that each partition has all its files.
    pub is_a_brokers: bool,
    /// Whether older segments may lie in remote storage.
    pub may_be_tiered: bool,
    pub malformed: Vec<&'static str>,
}

pub fn shares_log_directory(one: &dyn Directory, other: &dyn Directory) -> bool {
    one.above().is_some() && one.above() == other.above()
}

impl LogDirectory {
    /// Reads the one above `directory`, and keeps what it says of that partition and of those
    /// among `following` that come next and lie beside it.
    pub fn read(directory: &dyn Directory, following: &[&dyn Directory]) -> io::Result<Self> {
        // A checkpoint is loaded whole, so threads take turns.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        let beside = following.iter().take_while(|other| shares_log_directory(directory, **other));
        let names = beside.map(|other| other.name()).chain([directory.name()]);
        let wanted = BTreeSet::from_iter(names.filter_map(TopicPartition::of_directory));
        let read =
            |name| directory.read_above(name).map_err(|error| naming(&format!("../{name}"), error));
        let parse = |bytes: Vec<u8>| {
            checkpoint::offsets(&bytes, &wanted).map_or(Checkpoint::Malformed, Checkpoint::Lists)
        };
        let checkpoint = |name| Ok(read(name)?.map_or(Checkpoint::Absent, parse));
        Ok(Self {
            checkpoints: CHECKPOINTS.into_iter().map(checkpoint).collect::<io::Result<_>>()?,
            stopped_cleanly: read(names::CLEAN_SHUTDOWN)?.is_some(),
            // Only whether these two are there matters.
            is_a_brokers: !matches!(read(names::BROKER_PROPERTIES), Ok(None)),
            has_remote_cache: !matches!(read(names::REMOTE_INDEX_CACHE), Ok(None)),
        })
    }

    /// What it says of the partition in the directory of this name.
    pub fn around(&self, name: &str) -> Surroundings {
        let Some(partition) = TopicPartition::of_directory(name) else {
            return Surroundings::default();
        };
        if partition.is_metadata_log() {
            return Surroundings {
                stopped_cleanly: Some(false),
                is_metadata_log: true,
                ..Surroundings::default()
            };
        }
        let [recovery_point, high_watermark, log_start, cleaned_below] =
            std::array::from_fn(|which| match &self.checkpoints[which] {
                Checkpoint::Lists(offsets) => offsets.get(&partition).copied(),
                _ => None,
            });
        let is_log_directory = self.stopped_cleanly
            || self.is_a_brokers
            || self.checkpoints.iter().any(|one| !matches!(one, Checkpoint::Absent));
        let malformed = CHECKPOINTS.into_iter().zip(&self.checkpoints);
        Surroundings {
            stopped_cleanly: is_log_directory.then_some(self.stopped_cleanly),
            recovery_point,
            high_watermark,
            log_start,
            cleaned_below,
            tells_of_compaction: matches!(self.checkpoints.last(), Some(Checkpoint::Lists(_))),
            is_always_compacted: partition.is_always_compacted(),
            is_metadata_log: false,
            is_a_brokers: self.is_a_brokers,
            // Only a tiered partition is listed with a log start of 0.
            may_be_tiered: log_start.is_some_and(|start| start == 0 || self.has_remote_cache),
            malformed: malformed
                .filter_map(|(name, one)| matches!(one, Checkpoint::Malformed).then_some(name))
                .collect(),
        }
    }
}
