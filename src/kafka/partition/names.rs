//! What the names in a log directory mean, as `LogFileUtils`, `LocalLog` and `LogManager` read them.

use std::fmt;

/// In a partition's directory.
pub const LEADER_EPOCHS: &str = "leader-epoch-checkpoint";
pub const METADATA: &str = "partition.metadata";

/// In the log directory above it.
pub const CLEAN_SHUTDOWN: &str = ".kafka_cleanshutdown";
pub const RECOVERY_POINTS: &str = "recovery-point-offset-checkpoint";
pub const HIGH_WATERMARKS: &str = "replication-offset-checkpoint";
pub const LOG_STARTS: &str = "log-start-offset-checkpoint";
pub const CLEANER_OFFSETS: &str = "cleaner-offset-checkpoint";
pub const CHECKPOINTS: [&str; 4] = [RECOVERY_POINTS, HIGH_WATERMARKS, LOG_STARTS, CLEANER_OFFSETS];
pub const BROKER_PROPERTIES: &str = "meta.properties";
pub const REMOTE_INDEX_CACHE: &str = "remote-log-index-cache";

const DIGITS: usize = 20;

/// The files that are named after an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Log,
    OffsetIndex,
    TimeIndex,
    TransactionIndex,
    ProducerSnapshot,
}

const KINDS: [(Kind, &str); 5] = [
    (Kind::Log, ".log"),
    (Kind::OffsetIndex, ".index"),
    (Kind::TimeIndex, ".timeindex"),
    (Kind::TransactionIndex, ".txnindex"),
    (Kind::ProducerSnapshot, ".snapshot"),
];

/// The cleaner writes a `Cleaned` file, renames it `Swap`, marks the old one `Deleted`, and then
/// makes the new one `Live`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Live,
    Swap,
    Cleaned,
    Deleted,
}

const STAGES: [(Stage, &str); 4] = [
    (Stage::Live, ""),
    (Stage::Swap, ".swap"),
    (Stage::Cleaned, ".cleaned"),
    (Stage::Deleted, ".deleted"),
];

/// A name such as `00000000000000000270.index.deleted`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileName {
    pub offset: i64,
    pub kind: Kind,
    pub stage: Stage,
}

impl FileName {
    pub fn live(offset: i64, kind: Kind) -> Self {
        Self { offset, kind, stage: Stage::Live }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (offset, endings) = split_offset(name)?;
        let (kind, stage) = parse_endings(endings)?;
        Some(Self { offset, kind, stage })
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, stage) = (KINDS[self.kind as usize].1, STAGES[self.stage as usize].1);
        write!(f, "{:0DIGITS$}{kind}{stage}", self.offset)
    }
}

fn split_offset(name: &str) -> Option<(i64, &str)> {
    let (digits, rest) = name.split_at_checked(DIGITS)?;
    let offset =
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())??;
    Some((offset, rest))
}

fn parse_endings(endings: &str) -> Option<(Kind, Stage)> {
    let (kind, rest) =
        KINDS.iter().find_map(|&(kind, ending)| Some((kind, endings.strip_prefix(ending)?)))?;
    Some((kind, STAGES.iter().find(|stage| stage.1 == rest)?.0))
}

/// What an offset and the first ending make of a name, whatever follows them.
pub fn kind_by_start(name: &str) -> Option<Kind> {
    let endings = split_offset(name)?.1;
    KINDS.iter().find(|kind| endings.starts_with(kind.1)).map(|kind| kind.0)
}

/// What the last endings of any name make of the file. A broker goes by them alone.
pub fn kind_by_ending(name: &str) -> Option<(Kind, Stage)> {
    name.rmatch_indices('.').take(2).find_map(|(at, _)| parse_endings(&name[at..]))
}

/// Whether it is a finished KRaft snapshot, such as `00000000000000000100-0000000002.checkpoint`.
pub fn is_raft_snapshot(name: &str) -> bool {
    name == "bootstrap.checkpoint" || raft_snapshot_ending(name) == Some("")
}

/// What follows `.checkpoint` in the name of a KRaft snapshot: nothing, `.deleted` or `.part`.
pub fn raft_snapshot_ending(name: &str) -> Option<&str> {
    let rest = split_offset(name)?.1.strip_prefix('-')?;
    rest.trim_start_matches(|digit: char| digit.is_ascii_digit()).strip_prefix(".checkpoint")
}

/// The topic and number that a partition's directory is named after.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicPartition {
    pub topic: String,
    pub number: i32,
}

impl TopicPartition {
    /// `None` for other names, and for a directory that the broker has given up.
    pub fn of_directory(name: &str) -> Option<Self> {
        let name = before_unique_ending(name, "-future").unwrap_or(name);
        let (topic, number) = name.rsplit_once('-')?;
        Some(Self { topic: topic.into(), number: number.parse().ok()? })
    }

    /// KRaft recovers its log at every start, and keeps it out of the checkpoints.
    pub fn is_metadata_log(&self) -> bool {
        self.topic == "__cluster_metadata"
    }

    pub fn is_always_compacted(&self) -> bool {
        ["__consumer_offsets", "__transaction_state"].contains(&&*self.topic)
    }
}

/// Whether the broker is about to delete this directory, or keeps it only as a cache.
pub fn is_disposable_directory(name: &str) -> bool {
    name == REMOTE_INDEX_CACHE || before_unique_ending(name, "-delete").is_some()
}

/// The `topic-0` of `topic-0.UNIQUE-ending`.
fn before_unique_ending<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    Some(name.strip_suffix(ending)?.rsplit_once('.')?.0)
}
