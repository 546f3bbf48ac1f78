//! Checks one file on its own, and tells by its name how a file is to be checked.

use std::io;

use super::condition::Condition;
use super::finding::{Finding, Severity};
use super::readers::Reader;
use super::scan::Event;
use super::window::Source;
use crate::kafka::catalogue::ControlKind;
use crate::kafka::decode::Batch;
use crate::kafka::partition::names::{self, FileName, Kind, Stage};

/// After this many findings, the rest of a file is one more.
pub const MAX_FINDINGS: usize = 10_000;
/// The ending of the files in which `repair` keeps what it drops.
pub(super) const DROPPED: &str = ".dropped";

/// What a file is, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileRole {
    /// A segment, which is checked with its partition.
    Segment,
    /// An index, a snapshot or a text file of a partition, which is checked with it.
    SideFile,
    /// A checkpoint of a log directory, which is read with each of its partitions.
    Checkpoint,
    /// A KRaft snapshot.
    RaftSnapshot,
    /// A segment that the broker is deleting, or that the cleaner is still writing.
    DiscardedSegment,
    /// Any other file that a broker is done with, or that is known to be no log.
    NoLog,
    /// Its name tells nothing.
    Unknown,
}

impl FileRole {
    /// The role of a file with this name.
    pub fn of(name: &str) -> Self {
        if let Some(FileName { kind, stage, .. }) = FileName::parse(name) {
            return match (kind, stage) {
                (Kind::Log, Stage::Live | Stage::Swap) => Self::Segment,
                (_, Stage::Live | Stage::Swap) => Self::SideFile,
                (Kind::Log, _) => Self::DiscardedSegment,
                _ => Self::NoLog,
            };
        }
        // Such as a copy that someone made, `00000000000000000000.index.bak`.
        let lower = name.to_ascii_lowercase();
        let kind = names::kind_by_start(&lower).or(names::kind_by_ending(&lower).map(|it| it.0));
        match name {
            names::LEADER_EPOCHS | names::METADATA => Self::SideFile,
            _ if names::CHECKPOINTS.contains(&name) => Self::Checkpoint,
            _ if names::is_raft_snapshot(name) => Self::RaftSnapshot,
            _ if names::raft_snapshot_ending(name).is_some() => Self::DiscardedSegment,
            _ if name.starts_with('.') || name.ends_with(DROPPED) => Self::NoLog,
            _ if kind.is_some_and(|kind| kind != Kind::Log) => Self::NoLog,
            _ => Self::Unknown,
        }
    }

    /// Whether a directory of this name holds only what a broker is about to throw away.
    pub fn is_disposable_directory(name: &str) -> bool {
        names::is_disposable_directory(name)
    }
}

/// How much was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Segments and other logs.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// The batches that Kafka reads.
    pub batches: u64,
    /// The records in those.
    pub records: u64,
}

impl Tally {
    #[inline(always)]
    pub(super) fn count(&mut self, batch: &Batch<'_>) {
        self.batches += 1;
        self.records += batch.records().len() as u64;
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.files += other.files;
        self.bytes += other.bytes;
        self.batches += other.batches;
        self.records += other.records;
    }
}

/// Scans a file that belongs to no partition, and gives its findings.
///
/// A container is one finding, and so is all that follows the first 10,000.
pub fn check_file<S: Source + ?Sized>(
    source: &S,
    role: FileRole,
    reader: &mut Reader<'_>,
) -> io::Result<(Tally, Vec<Finding>)> {
    let size = source.size()?;
    let mut tally = Tally { files: 1, bytes: size, ..Tally::default() };
    let (mut findings, mut last, mut footer_end) = (Vec::new(), None, None);
    let result = reader.scan(source, &mut |event| match event {
        Event::Batch(batch) => {
            tally.count(batch);
            if role == FileRole::RaftSnapshot && is_footer(batch) {
                footer_end = Some((batch.position + batch.bytes.len()) as u64);
            }
            Ok(())
        }
        Event::Finding(finding) => {
            last = rest_of_file(&finding, size, findings.len() >= MAX_FINDINGS);
            findings.push(last.clone().unwrap_or(finding));
            if last.is_some() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
        }
    });
    if last.is_none() {
        result?;
        if role == FileRole::RaftSnapshot && footer_end != Some(size) {
            findings.push(Finding::of_condition(size..size, Condition::SnapshotWithoutFooter));
        }
    }
    if let Some(at) = findings.iter().rposition(|finding| finding.severity > Severity::Note) {
        let (earlier, later) = findings.split_at_mut(at);
        earlier.iter_mut().for_each(|finding| finding.withdraw_seek_before(&later[0]));
    }
    Ok((tally, findings))
}

/// The finding that stands for everything from `finding` on, if the scan should end there.
pub(super) fn rest_of_file(finding: &Finding, size: u64, is_too_many: bool) -> Option<Finding> {
    if finding.container.is_some() {
        return Some(Finding { size, error: None, ..finding.clone() });
    }
    let rest = Finding::of_condition(finding.position.min(size)..size, Condition::TooMuchDamage);
    (is_too_many && finding.severity > Severity::Note).then_some(rest)
}

fn is_footer(batch: &Batch<'_>) -> bool {
    let control = batch.records().last().and_then(|record| record.control().ok());
    batch.header.is_control() && control.is_some_and(|it| it.kind == ControlKind::SnapshotFooter)
}
