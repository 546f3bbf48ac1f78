//! What is known of a segment: a short list of pieces, however many batches it has.

use std::io;
use std::ops::Range;

use super::Directory;
use super::allowance::Allowance;
use super::audit::Audited;
use super::inventory::SegmentFiles;
use super::opening::Opening;
use super::reading::{Mends, Opened};
use crate::diagnose::{Finding, Reader, Tally};
use crate::kafka::partition::names::Kind;
use crate::kafka::partition::summary::Summary;

#[derive(Default)]
pub struct Segment {
    pub files: SegmentFiles,
    /// The offset that its name should have.
    pub base: i64,
    /// The size when it was read.
    pub size: u64,
    /// They cover the file, in order.
    pub pieces: Vec<Piece>,
    pub holes: Vec<Hole>,
    /// Findings about batches that lie within sound pieces.
    pub remarks: Vec<Finding>,
    pub mends: Mends,
    pub read: Tally,
    pub audited: Audited,
    pub opening: Opening,
    /// Where the first batch lies that recovery refuses.
    pub first_refused: Option<u64>,
    /// Whether a batch has fewer records than offsets, which only the cleaner brings about.
    pub is_thinned: bool,
    /// Whether a record without a key was seen, which the cleaner would have removed.
    pub has_keyless_record: bool,
    /// Whether gaps between its offsets are taken to be the cleaner's work.
    pub is_cleaned: bool,
    /// Whether a broker has appended to it since it was read.
    pub is_written_to: bool,
    pub allowance: Allowance,
}

pub struct Piece {
    pub bytes: Range<u64>,
    pub content: Content,
    pub finding: Option<Box<Finding>>,
}

#[derive(Clone, Copy)]
pub enum Content {
    /// Batches that are sound once the segment's mends are made.
    Sound(Run),
    /// Sound batches for whose offsets there is no room.
    Misplaced(Run),
    Damaged(Remains),
    /// Zeros up to the end of the file, or no bytes at all where offsets are missing.
    Blank,
}

/// Batches that follow each other in the file and in their offsets.
#[derive(Clone, Copy)]
pub struct Run {
    pub first: i64,
    pub next: i64,
    pub batches: u64,
    /// Whether offsets are skipped within it.
    pub has_gaps: bool,
    /// These are of its first batch.
    pub magic: i8,
    pub max_timestamp: i64,
    /// Whether damage reached into the fields that follow its offset.
    pub header_was_hit: bool,
    /// Whether other offsets would fit as well as those that it was given.
    pub is_guessed: bool,
}

impl Run {
    pub fn of(batch: &Summary, magic: i8) -> Self {
        Self {
            first: batch.first,
            next: batch.next(),
            batches: 1,
            has_gaps: false,
            magic,
            max_timestamp: batch.max_timestamp,
            header_was_hit: false,
            is_guessed: false,
        }
    }

    /// How many offsets it takes up. That is at least 1, even where a damaged offset wraps around.
    pub fn span(&self) -> i64 {
        self.next.wrapping_sub(self.first)
    }
}

/// What can still be read of a damaged range. No CRC vouches for it.
#[derive(Clone, Copy, Default)]
pub struct Remains {
    /// The first and the next offset that a credible header at its start gives.
    pub offsets: Option<(i64, i64)>,
    /// The last offset and the end that its header gives, if that is a v1 wrapper's.
    pub wrapper: Option<(i64, u64)>,
    /// Whether that header's size is the range's.
    pub is_one_batch: bool,
    /// Whether it is one batch of a marker's size, and not known to be another.
    pub may_be_marker: bool,
    /// Whether its record still has a marker's layout, and if so whether that aborts.
    pub marker_aborts: Option<bool>,
    /// The producer of that marker, if the damage lies elsewhere.
    pub marker_producer: Option<i64>,
    /// The producer, if its header says that it holds a transaction's records.
    pub data_producer: Option<i64>,
    /// Whether it is a v2 batch but no marker, with one flipped bit in its records.
    pub has_sound_v2_data_header: bool,
    pub ends_in_zeros: bool,
}

impl Remains {
    pub fn was_marker(&self) -> bool {
        self.marker_aborts.is_some() || self.marker_producer.is_some()
    }
}

/// Offsets that no sound batch holds, or bytes that hold no sound batch, or both.
pub struct Hole {
    pub offsets: Range<i64>,
    /// At least one.
    pub pieces: Range<usize>,
    pub kind: HoleKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HoleKind {
    Lost,
    /// The end of an open segment, which holds padding or a write that was never completed.
    Unfinished,
    /// Offsets that a broker may have removed. Whole batches could be lost here without a trace.
    Cleaned,
}

impl Piece {
    pub fn new(bytes: Range<u64>, content: Content) -> Self {
        Self { bytes, content, finding: None }
    }

    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn run(&self) -> Option<Run> {
        match self.content {
            Content::Sound(run) => Some(run),
            _ => None,
        }
    }

    pub fn remains(&self) -> Option<Remains> {
        match self.content {
            Content::Damaged(remains) => Some(remains),
            _ => None,
        }
    }
}

/// What a walk through a segment meets.
pub enum Step<'a> {
    Batch(&'a Summary),
    /// By its place among the segment's holes.
    Hole(usize),
}

impl Segment {
    pub fn log_name(&self) -> String {
        self.files.name(Kind::Log)
    }

    pub fn runs(&self) -> impl DoubleEndedIterator<Item = Run> {
        self.pieces.iter().filter_map(Piece::run)
    }

    /// One past the last offset of its sound batches.
    pub fn next_offset(&self) -> i64 {
        self.runs().next_back().map_or(self.base, |run| run.next)
    }

    /// One past its last offset, lost or not.
    pub fn end_offset(&self) -> i64 {
        self.next_offset().max(self.holes.last().map_or(0, |hole| hole.offsets.end))
    }

    /// Whether every byte is as it should be.
    pub fn is_intact(&self) -> bool {
        let is_intact = |piece: &Piece| piece.run().is_some() || piece.bytes.is_empty();
        self.mends.is_empty() && self.pieces.iter().all(is_intact)
    }

    pub fn open_log<'a>(&self, directory: &'a dyn Directory) -> io::Result<Option<Opened<'a>>> {
        self.files.log.map(|name| Opened::new(directory, name)).transpose()
    }

    /// Goes through its holes and, `with_batches`, its sound batches as they should be.
    pub fn walk(
        &self,
        directory: &dyn Directory,
        reader: &mut Reader<'_>,
        with_batches: bool,
        mut visit: impl FnMut(Step<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let log = if with_batches { self.open_log(directory)? } else { None };
        let mut holes = self.holes.iter().enumerate().peekable();
        for (at, piece) in self.pieces.iter().enumerate() {
            if let Some((hole, _)) = holes.next_if(|(_, hole)| hole.pieces.start == at) {
                visit(Step::Hole(hole))?;
            } else if let (Some(log), Some(_)) = (&log, piece.run()) {
                let visit = |batch: &Summary| visit(Step::Batch(batch));
                log.mended(&self.mends).walk(piece.bytes.clone(), reader, visit)?;
            }
        }
        Ok(())
    }
}
