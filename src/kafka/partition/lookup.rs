//! How a broker finds its way in a segment: it walks over the size fields and checks no CRC.

use std::io;

use crate::kafka::catalogue::Entry;
use crate::kafka::decode::head::v2;
use crate::kafka::decode::{Head, frame};

/// A segment, as far as a walk reads it.
pub trait Headers {
    fn size(&self) -> u64;

    /// The header at `position`, padded with zeros past the end of the file.
    fn header(&mut self, position: u64) -> io::Result<[u8; v2::RECORDS_AT]>;

    /// Whether `position` lies among batches that decode.
    fn is_sound(&self, position: u64) -> bool;
}

/// How a walk ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk<T> {
    Gives(T),
    /// It meets a size below the least that a batch has.
    Throws,
    /// Kafka parses damaged bytes on the way, which may or may not throw.
    Unsure,
}

struct Step {
    offset: i64,
    last_offset: i64,
    end: u64,
}

fn step(segment: &mut impl Headers, position: u64) -> io::Result<Walk<Option<Step>>> {
    let bytes = segment.header(position)?;
    let (head, left) = (Head(&bytes), segment.size().saturating_sub(position));
    Ok(match frame::next_size(Entry::Segment, &bytes, left as usize) {
        Err(_) => Walk::Throws,
        Ok(None) => Walk::Gives(None),
        Ok(Some(size)) if size < head.least_size() => Walk::Unsure,
        // Kafka decompresses a wrapper to learn its first offset.
        Ok(Some(_)) if head.is_wrapper() && !segment.is_sound(position) => Walk::Unsure,
        Ok(Some(size)) => Walk::Gives(Some(Step {
            offset: head.offset(),
            last_offset: head.last_offset(),
            end: position + size as u64,
        })),
    })
}

/// Where a fetch of `target` starts, as `FileRecords.searchForOffsetFromPosition` finds it.
///
/// With `None`, the broker goes on to the next segment.
pub fn search(
    segment: &mut impl Headers,
    mut position: u64,
    target: i64,
) -> io::Result<Walk<Option<u64>>> {
    let mut holder = None;
    loop {
        let batch = match step(segment, position)? {
            Walk::Gives(Some(batch)) => batch,
            Walk::Gives(None) => return Ok(Walk::Gives(holder)),
            Walk::Throws => return Ok(Walk::Throws),
            Walk::Unsure => return Ok(Walk::Unsure),
        };
        if batch.offset >= target {
            return Ok(Walk::Gives(holder.filter(|_| batch.offset > target).or(Some(position))));
        }
        holder = (batch.last_offset >= target).then_some(position);
        position = batch.end;
    }
}

/// The log end, as `LogSegment.readNextOffset` finds it from the index's last entry.
pub fn next_offset(
    segment: &mut impl Headers,
    base: i64,
    last_entry: super::index::OffsetEntry,
) -> io::Result<Walk<i64>> {
    let from = last_entry.position.max(0) as u64;
    let mut position = match search(segment, from, last_entry.offset)? {
        Walk::Gives(Some(position)) => position,
        Walk::Gives(None) => return Ok(Walk::Gives(base)),
        Walk::Throws => return Ok(Walk::Throws),
        Walk::Unsure => return Ok(Walk::Unsure),
    };
    let mut next = base;
    loop {
        match step(segment, position)? {
            Walk::Gives(Some(batch)) => {
                (next, position) = (batch.last_offset.wrapping_add(1), batch.end)
            }
            Walk::Gives(None) => return Ok(Walk::Gives(next)),
            Walk::Throws => return Ok(Walk::Throws),
            Walk::Unsure => return Ok(Walk::Unsure),
        }
    }
}
