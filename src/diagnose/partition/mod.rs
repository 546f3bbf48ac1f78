//! Checks a partition as a whole: its segments against each other, their indexes, the producer
//! snapshots, and the checkpoints of the log directory above it.
//!
//! ```
//! use batchfuzz::diagnose::partition::{InMemory, Options, check};
//!
//! let batch = batchfuzz::model::Log::of_one_record().encode();
//! let mut partition = InMemory { name: "orders-0".into(), ..InMemory::default() };
//! partition.files.insert("00000000000000000000.log".into(), batch);
//! partition.log_dir.insert("recovery-point-offset-checkpoint".into(), "0\n1\norders 0 5\n".into());
//!
//! let report = check(&partition, &Options::default())?;
//! let finding = &report.findings[0].finding;
//! assert_eq!((finding.id, finding.offsets.clone()), ("offsets-missing", Some(1..=4)));
//! # std::io::Result::Ok(())
//! ```

// Each segment is first read on its own, in parallel.
mod allowance;
pub(super) mod audit;
mod directory;
pub(super) mod inventory;
mod opening;
mod pool;
pub(super) mod reading;
mod salvage;
pub(super) mod segment;
mod surroundings;
mod survey;

// Then they are set against each other.
pub(super) mod analysis;
mod bounds;
mod conclusion;
mod epochs;
mod holes;
pub(super) mod ledger;
mod log_end;
mod placement;
mod restart;
mod seek;
mod side_files;
pub(super) mod twins;

use std::io;
use std::num::NonZeroUsize;

pub use directory::{Directory, Files, InMemory, OnDisk};
pub(super) use pool::{Surveyed, survey_all};

use super::{Finding, Readers, Severity, Tally};
use crate::kafka::decode::DEFAULT_LIMIT;
pub use crate::kafka::partition::recovery::Restart;

/// How to read a partition.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most bytes that a batch may decompress to.
    pub limit: usize,
    /// How many segments to read at once. By default, one.
    pub jobs: NonZeroUsize,
    /// Takes every gap between offsets to be the work of compaction.
    pub compacted: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { limit: DEFAULT_LIMIT, jobs: NonZeroUsize::MIN, compacted: false }
    }
}

/// A finding, and the file that it is in.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FileFinding {
    /// The file's name. That of a log directory's checkpoint starts with `../`.
    pub file: String,
    /// Its `seek_to` is an offset from which a consumer gets every later sound record.
    pub finding: Finding,
}

/// What a broker would do with the partition at its next start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restarts {
    /// With `.kafka_cleanshutdown` in the log directory.
    pub clean: Restart,
    /// Without it.
    pub unclean: Restart,
    /// Whether that file is there, if the partition lies in a log directory.
    pub stopped_cleanly: Option<bool>,
}

/// All that a check found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Segment by segment, and then those in the other files.
    pub findings: Vec<FileFinding>,
    /// One past the last offset that the partition ever held, as far as its files tell.
    pub log_end: Option<i64>,
    /// What a restart would do, if anything is wrong and the whole partition was read.
    pub restart: Option<Restarts>,
    /// How much was read.
    pub read: Tally,
    /// Why parts of the partition could not be read. Each names its file.
    pub unreadable: Vec<io::Error>,
}

impl Report {
    /// Whether all of it was read, and gave no error or warning.
    pub fn is_sound(&self) -> bool {
        self.unreadable.is_empty() && self.problems().next().is_none()
    }

    fn problems(&self) -> impl Iterator<Item = &FileFinding> {
        self.findings.iter().filter(|found| found.finding.severity > Severity::Note)
    }
}

/// Checks one partition. It fails if any file cannot be read.
pub fn check(directory: &dyn Directory, options: &Options) -> io::Result<Report> {
    let result = std::sync::Mutex::new(Report::default());
    check_all(&[directory], options, &|_| {}, &|_, report| {
        *result.lock().expect("nothing panics under this lock") = report;
        std::ops::ControlFlow::Continue(())
    });
    let mut report = result.into_inner().expect("nothing panics under this lock");
    report.unreadable.pop().map_or(Ok(report), Err)
}

/// Checks partitions, with the segments of all of them shared out among the threads.
///
/// `progress` gets the size of each segment that is done. `finished` gets each partition's place in
/// `directories` with its report, and can end the run.
pub fn check_all(
    directories: &[&dyn Directory],
    options: &Options,
    progress: &(dyn Fn(u64) + Sync),
    finished: &(dyn Fn(usize, Report) -> std::ops::ControlFlow<()> + Sync),
) {
    let readers = Readers::new(options.limit, options.jobs);
    survey_all(directories, &readers, false, progress, &|place, surveyed, reader| {
        finished(place, conclusion::report(directories[place], surveyed, options, reader))
    });
}
