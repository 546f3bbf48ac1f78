//! Writes the copy's producer snapshots and text files, and carries other files over.

use std::io::{self, Write};
use std::ops::Range;

use super::{Error, Options, Output, Report};
use crate::diagnose::file::DROPPED;
use crate::diagnose::partition::Directory;
use crate::diagnose::partition::analysis::{Analysis, Subject};
use crate::diagnose::partition::reading::{Opened, read_producers};
use crate::diagnose::{Condition, FileRole, Source};
use crate::kafka::partition::checkpoint::{self, Terms};
use crate::kafka::partition::names::{self, FileName, Kind};
use crate::kafka::partition::snapshot;
use crate::kafka::partition::transactions::{OpenTransactions, Transactions};

/// How much of a file is read at once.
const STEP: u64 = 256 << 10;
/// A snapshot is changed in memory. This is room for nearly three million producers.
const MAX_SNAPSHOT_SIZE: u64 = 128 << 20;
/// How many open transactions are remembered for all snapshots together.
const MAX_REMEMBERED: usize = 4 << 20;

pub fn copy_range(source: &dyn Source, bytes: Range<u64>, file: &mut dyn Write) -> io::Result<()> {
    let mut buffer = vec![0; (bytes.end - bytes.start).min(STEP) as usize];
    for position in bytes.clone().step_by(STEP as usize) {
        let part = &mut buffer[..(bytes.end - position).min(STEP) as usize];
        source.read_at(position, part)?;
        file.write_all(part)?;
    }
    Ok(())
}

pub fn copy_file(
    directory: &dyn Directory,
    from: impl ToString,
    out: &mut dyn Output,
    to: impl ToString,
) -> io::Result<()> {
    let from = from.to_string();
    let source = Opened::new(directory, &from)?;
    out.create(&to.to_string(), directory.modified(&from), &mut |file| {
        copy_range(&source, 0..source.size()?, file)
    })
}

pub fn write_file(out: &mut dyn Output, name: impl ToString, bytes: &[u8]) -> io::Result<()> {
    out.create(&name.to_string(), None, &mut |file| file.write_all(bytes))
}

/// Whether the input has this file, with exactly these bytes.
pub fn has_bytes(subject: Subject<'_>, name: Option<FileName>, bytes: &[u8]) -> io::Result<bool> {
    let has_size = |name: &FileName| {
        subject.inventory.listing.get(&name.to_string()) == Some(&(bytes.len() as u64))
    };
    let Some(name) = name.filter(has_size) else { return Ok(false) };
    let (file, mut stored) = (Opened::new(subject.directory, name)?, Vec::new());
    for (position, part) in (0..).step_by(STEP as usize).zip(bytes.chunks(STEP as usize)) {
        stored.resize(part.len(), 0);
        file.read_at(position, &mut stored)?;
        if stored != part {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The input's sound snapshots, on their way into the copy. They keep each producer's sequence.
pub struct Snapshots<'a> {
    subject: Subject<'a>,
    ahead: std::iter::Peekable<std::vec::IntoIter<FileName>>,
    /// With the transactions that the copy has open there.
    reached: Vec<(FileName, OpenTransactions)>,
    /// How many those are in all.
    remembered: usize,
    /// Whether the broker has any producer to learn of.
    has_producers: bool,
}

impl<'a> Snapshots<'a> {
    pub fn new(analysis: &Analysis, subject: Subject<'a>, first_base: i64) -> Self {
        let corrupt = analysis.corrupt_snapshots();
        let is_wrong = |offset| {
            analysis.account.wrong_snapshots.contains_key(&offset) || corrupt.contains(&offset)
        };
        let all = &subject.inventory.snapshots;
        let starts_later = first_base > analysis.segments[0].base;
        let is_kept = |name: &FileName| {
            !is_wrong(name.offset) && (name.offset >= first_base || !starts_later)
        };
        let kept = Vec::from_iter(all.iter().copied().filter(is_kept));
        let has_producers = kept.len() < all.len()
            || analysis.segments.iter().any(|segment| segment.opening.has_transactions);
        let ahead = kept.into_iter().peekable();
        Self { subject, ahead, reached: Vec::new(), remembered: 0, has_producers }
    }

    /// The copy has come to `offset`.
    #[inline]
    pub fn reach(&mut self, offset: i64, transactions: &Transactions) {
        while let Some(name) = self.ahead.next_if(|name| name.offset <= offset) {
            // A broker does without a snapshot, by reading more of the log.
            let size = self.subject.inventory.listing.get(&name.to_string());
            if size <= Some(&MAX_SNAPSHOT_SIZE) && self.remembered < MAX_REMEMBERED {
                self.remembered += transactions.open().len();
                self.reached.push((name, transactions.open().clone()));
            } else {
                self.has_producers = true;
            }
        }
    }

    /// Writes them all. With no `transactions`, the copy's are the input's.
    pub fn finish(
        mut self,
        transactions: Option<&Transactions>,
        bases: &[i64],
        out: &mut dyn Output,
        report: &mut Report,
    ) -> io::Result<()> {
        transactions.inspect(|transactions| self.reach(i64::MAX, transactions));
        let mut written = Vec::new();
        for name in self.ahead {
            copy_file(self.subject.directory, name, out, name)?;
            written.push(name.offset);
        }
        for (name, mut open) in self.reached {
            let mut producers = Vec::new();
            let is_sound = read_producers(self.subject.directory, name, |mut producer| {
                producer.set_open_since(open.remove(&producer.id()));
                producers.push(producer);
            })?;
            if is_sound && open.is_empty() {
                let bytes = snapshot::encode(&producers);
                report.rebuilt.extend(
                    (!has_bytes(self.subject, Some(name), &bytes)?).then(|| name.to_string()),
                );
                write_file(out, name, &bytes)?;
                written.push(name.offset);
            }
        }
        // Without any snapshot, a clean start takes it that there are no producers. With an empty
        // one at the start, it reads them from the log.
        let is_loaded =
            |offset: &i64| Some(offset) > bases.last() || bases.binary_search(offset).is_ok();
        if self.has_producers && !written.iter().any(is_loaded) {
            let name = FileName::live(bases[0], Kind::ProducerSnapshot);
            report.rebuilt.push(name.to_string());
            write_file(out, name, &snapshot::encode(&[]))?;
        }
        Ok(())
    }
}

/// The leaders' terms of a copy whose first segment starts at `first_base`.
pub fn leader_terms(analysis: &Analysis, subject: Subject<'_>, first_base: i64) -> Terms {
    let inventory = subject.inventory;
    let is_wrong = analysis.has_problem(Condition::WrongEpochCheckpoint);
    let has_lost_head =
        analysis.has_problem(Condition::SegmentMissing) || first_base > analysis.segments[0].base;
    let terms = if is_wrong { &analysis.terms } else { &inventory.terms };
    let end = analysis.log_end();
    let start = Some(inventory.log_start()).filter(|&start| start <= end);
    let start = start.unwrap_or_else(|| inventory.surely_deleted_below(end));
    match is_wrong || (has_lost_head && !inventory.around.may_be_tiered) {
        true => terms.within(first_base.max(start).min(end), end),
        false => terms.clone(),
    }
}

/// The copy's `partition.metadata`.
pub fn metadata(
    analysis: &Analysis,
    subject: Subject<'_>,
    options: &Options,
    report: &mut Report,
) -> Result<Option<Vec<u8>>, Error> {
    let (stored, given) = (subject.inventory.metadata_file.as_deref(), options.topic_id.as_deref());
    if given.is_some_and(|id| !checkpoint::is_topic_id(id)) {
        return Err(Error::BadTopicId);
    }
    let is_wrong = analysis.has_problem(Condition::WrongPartitionMetadata);
    if !is_wrong && given.is_none_or(|id| stored.and_then(checkpoint::topic_id) == Some(id)) {
        return Ok(stored.map(Into::into));
    }
    match given.or_else(|| checkpoint::salvaged_topic_id(stored?)) {
        Some(id) => {
            report.rebuilt.push(names::METADATA.into());
            Ok(Some(checkpoint::encode_metadata(id).into()))
        }
        None if subject.inventory.around.is_a_brokers => Err(Error::NoTopicId),
        None => {
            report.doubts.push(format!(
                "{}: The topic's id is lost. Copy this file from another partition of the topic, \
                or the broker discards this one.",
                names::METADATA
            ));
            Ok(None)
        }
    }
}

/// Writes all but the segments, their indexes and the snapshots.
pub fn write(
    analysis: &Analysis,
    subject: Subject<'_>,
    first_base: i64,
    metadata: Option<Vec<u8>>,
    out: &mut dyn Output,
    report: &mut Report,
) -> io::Result<()> {
    let Subject { directory, inventory, .. } = subject;
    let terms = leader_terms(analysis, subject, first_base);
    if terms != inventory.terms || analysis.has_problem(Condition::WrongEpochCheckpoint) {
        report.rebuilt.push(names::LEADER_EPOCHS.into());
        write_file(out, names::LEADER_EPOCHS, terms.encode().as_bytes())?;
    } else if let Some(bytes) = &inventory.epoch_file {
        write_file(out, names::LEADER_EPOCHS, bytes)?;
    }
    metadata.map_or(Ok(()), |bytes| write_file(out, names::METADATA, &bytes))?;
    for name in inventory.listing.keys() {
        if FileName::parse(name).is_some()
            || matches!(FileRole::of(name), FileRole::SideFile | FileRole::DiscardedSegment)
        {
            continue;
        }
        // A broker would take such a name for a segment's, and fail on it.
        if names::kind_by_ending(name).is_some() {
            report.set_aside.push(format!("{name}{DROPPED}"));
            copy_file(directory, name, out, format!("{name}{DROPPED}"))?;
        } else {
            copy_file(directory, name, out, name)?;
        }
    }
    Ok(())
}
