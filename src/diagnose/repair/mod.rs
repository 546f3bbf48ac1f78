//! Writes a sound copy of a damaged partition.
//!
//! It mends what no CRC covers, puts empty batches over the offsets of those that are past saving,
//! writes lost transaction markers anew, and makes the indexes again. The input is only read.
//!
//! ```
//! use batchfuzz::diagnose::partition::InMemory;
//! use batchfuzz::diagnose::repair::{Copy, Options, repair};
//!
//! let sound = batchfuzz::model::Log::of_one_record().encode();
//! let mut damaged = sound.clone();
//! damaged[9] ^= 1;
//! let name = "00000000000000000000.log".to_string();
//! let partition = InMemory { files: [(name.clone(), damaged)].into(), ..InMemory::default() };
//!
//! let mut copy = Copy::default();
//! let report = repair(&partition, &Options::default(), &mut copy)?;
//! assert!(report.lost_nothing());
//! assert_eq!(copy.files[&name], sound);
//! # Ok::<(), batchfuzz::diagnose::repair::Error>(())
//! ```

mod error;
mod losses;
mod output;
mod report;
mod segments;
mod side_files;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::SystemTime;

pub use error::Error;
pub use output::{Copy, NewDirectory, Output};
pub use report::{Loss, Mend, Report, Transaction, WrittenMarker};

use super::partition::analysis::{Analysis, Subject};
pub use super::partition::ledger::{Outcome, Undecided};
use super::partition::segment::HoleKind;
use super::partition::{self, Directory, Surveyed};
use super::{Condition, FindingKind, Readers};
use crate::kafka::catalogue::ErrorId;

/// What to do where the files alone do not settle it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How to read the partition.
    pub reading: partition::Options,
    /// Flips back the one bit that explains a wrong CRC, in place of dropping the batch.
    pub mend_bits: bool,
    /// The outcomes of [`Undecided`] transactions, each by its producer and first offset.
    pub decisions: Vec<(i64, i64, Outcome)>,
    /// The outcome of every other undecided one.
    pub otherwise: Option<Outcome>,
    /// The topic's id, for a `partition.metadata` that no longer tells it.
    pub topic_id: Option<String>,
}

/// Writes a sound copy of the partition in `directory` to `out`.
///
/// After an error, whatever `out` was given is incomplete.
pub fn repair(
    directory: &dyn Directory,
    options: &Options,
    out: &mut dyn Output,
) -> Result<Report, Error> {
    repair_with_progress(directory, options, out, &|_| {})
}

/// As [`repair`]. `progress` gets the size of each segment when it is read, and again when it is
/// written.
pub fn repair_with_progress(
    directory: &dyn Directory,
    options: &Options,
    out: &mut dyn Output,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<Report, Error> {
    let before = stamp(directory)?;
    let readers = Readers::new(options.reading.limit, options.reading.jobs);
    let Surveyed { inventory, segments, .. } =
        survey(directory, &readers, options.mend_bits, progress)?;
    let whole = |segment: Option<_>| {
        segment.unwrap_or_else(|| Err(io::Error::other("only a whole partition can be repaired")))
    };
    let segments = segments.into_iter().map(whole).collect::<io::Result<_>>()?;
    let decisions = BTreeMap::from_iter(
        options.decisions.iter().map(|&(id, first, outcome)| ((id, first), outcome)),
    );
    let unused = RefCell::new(decisions.clone());
    let decide = |id, first| {
        unused.borrow_mut().remove(&(id, first));
        decisions.get(&(id, first)).copied().or(options.otherwise)
    };
    let subject = Subject {
        directory,
        inventory: &inventory,
        is_compacted: options.reading.compacted,
        decide: &decide,
    };
    let reader = &mut readers.reader();
    let analysis = Analysis::new(subject, 0, segments, reader)?;
    refuse_what_cannot_be_repaired(&analysis, subject)?;
    // After a slip of the pen, the transaction that was meant would get the other outcome.
    if let Some(((producer_id, first_offset), _)) = unused.take().pop_first() {
        return Err(Error::NothingToDecide { producer_id, first_offset });
    }
    let mut report = Report::new(&analysis, subject);
    let metadata = side_files::metadata(&analysis, subject, options, &mut report)?;
    losses::list(&analysis, subject, reader, &mut report)?;
    let start = segments::write(&analysis, subject, reader, out, progress, &mut report)?;
    side_files::write(&analysis, subject, start, metadata, out, &mut report)?;
    if stamp(directory)? != before {
        return Err(Error::Changed);
    }
    Ok(report)
}

fn survey(
    directory: &dyn Directory,
    readers: &Readers,
    mend_bits: bool,
    progress: &(dyn Fn(u64) + Sync),
) -> io::Result<Surveyed> {
    let result = Mutex::new(None);
    partition::survey_all(&[directory], readers, mend_bits, progress, &|_, surveyed, _| {
        *result.lock().expect("nothing panics under this lock") = Some(surveyed);
        ControlFlow::Continue(())
    });
    result.into_inner().ok().flatten().expect("every partition is finished")
}

/// What shows that a file was written to.
fn stamp(directory: &dyn Directory) -> io::Result<Vec<(Option<SystemTime>, String, u64)>> {
    Ok(directory
        .list()?
        .into_iter()
        .map(|(name, size)| (directory.modified(&name), name, size))
        .collect())
}

fn refuse_what_cannot_be_repaired(analysis: &Analysis, subject: Subject<'_>) -> Result<(), Error> {
    if analysis.segments.is_empty() {
        return Err(Error::NoSegment);
    }
    let findings = analysis.findings(subject.inventory);
    // Each of these may hide sound records.
    let is_unread = |kind| {
        matches!(
            kind,
            FindingKind::Condition(Condition::InContainer | Condition::TooMuchDamage)
                | FindingKind::Error(ErrorId::BatchLimit | ErrorId::SegmentTooLarge)
        )
    };
    if let Some(found) = findings.iter().find(|found| is_unread(found.finding.kind)) {
        return Err(Error::Unread(found.clone().into()));
    }
    let mut holes = analysis.segments.iter().flat_map(|segment| &segment.holes);
    if subject.inventory.around.is_metadata_log
        && holes.any(|hole| hole.kind != HoleKind::Cleaned && !hole.offsets.is_empty())
    {
        return Err(Error::MetadataLog);
    }
    if !analysis.account.undecided.is_empty() {
        return Err(Error::Undecided(analysis.account.undecided.clone()));
    }
    match analysis.account.stranded.first() {
        Some(&(producer_id, first_offset)) => {
            Err(Error::NoOffsetForMarker { producer_id, first_offset })
        }
        None => Ok(()),
    }
}
