//! Checks a scan of any bytes, which goes on after damage, against a search by brute force.

use std::ops::Range;

use super::{Reached, Violation};
use crate::cases::encode::draft::Crc;
use crate::cases::encode::open::{self, Reader};
use crate::diagnose::{Event, Severity, layout, scan};
use crate::kafka::catalogue::Entry;
use crate::kafka::decode::Decoder;
use crate::kafka::verdict::Verdict;

pub fn check(log: &[u8], decoder: &mut Decoder) -> Result<Reached, Violation> {
    let (mut ranges, mut findings) = (Vec::new(), Vec::new());
    // The position and last offset of each batch with a right CRC.
    let mut last_offsets = Vec::new();
    let scanned = scan(log, decoder, &mut |event| {
        match event {
            Event::Batch(batch) => {
                ranges.push((batch.position, batch.bytes.len()));
                last_offsets.push((batch.position, batch.header.last_offset));
            }
            // A quirk's range is that of the batch before.
            Event::Finding(found)
                if ranges.last().is_some_and(|last| last.0 == found.position as usize) => {}
            Event::Finding(found) => {
                ranges.push((found.position as usize, found.size as usize));
                let start = found.position as usize;
                last_offsets.extend(sound_batch(&log[start..]).map(|it| (start, last_offset(it))));
                findings.push(found);
            }
        }
        Ok(())
    });
    ensure!(scanned.is_ok(), scanned);
    let covered =
        ranges.iter().try_fold(0, |end, &(start, size)| (start == end).then_some(end + size));
    ensure!(covered == Some(log.len()), ranges);

    let kafka = Verdict::of(decoder, Entry::Segment, log).error;
    let first = findings.first();
    let is_note = first.is_some_and(|found| found.severity == Severity::Note);
    ensure!(is_note || first.and_then(|found| found.error) == kafka, first, kafka);

    for found in &findings {
        let (start, end) = (found.position as usize, (found.position + found.size) as usize);
        // Within one batch, what looks like another is part of a value.
        let declared = open::next_batch(&mut &log[start..]).map(<[u8]>::len);
        if let Some(size) = found.true_size {
            let crc = Crc::of(&log[start..]);
            ensure!(
                size + 12 == found.size
                    && crc.stored(&log[start..end]) == crc.compute(&log[start..end]),
                found
            );
        } else if declared != Some(end - start) {
            let earlier = last_offsets.iter().filter(|batch| batch.0 < start);
            let lost = first_own_batch(log, start + 1..end, earlier.map(|batch| batch.1).max());
            ensure!(lost.is_none(), found, lost);
        }
        // `explain` lays out whatever is found, and must not panic on it.
        layout::rows(decoder, &log[start..end], start, found.error);
    }
    let mut reached = Reached::default();
    findings.iter().filter_map(|found| found.error).for_each(|error| reached.note(error.id()));
    Ok(reached)
}

/// The first sound batch in `range` that nothing shows to be part of a damaged batch's contents.
///
/// Batches are such a part if their length stands before them, as a value's does, or if their
/// offsets do not lie between those of the batches before and after.
fn first_own_batch(log: &[u8], mut range: Range<usize>, highest: Option<i64>) -> Option<usize> {
    loop {
        let start = range.find(|&at| sound_batch(&log[at..]).is_some())?;
        if let Some(length) = length_as_value(log, start) {
            range.start = start + length;
            continue;
        }
        let (mut end, mut offset) = (start, 0);
        while let Some(batch) = sound_batch(&log[end..]) {
            (end, offset) = (end + batch.len(), first_field(batch));
        }
        let mut later = (end..log.len()).filter_map(|at| sound_batch(&log[at..]));
        let is_too_high = offset == i64::MAX || later.any(|batch| first_field(batch) <= offset);
        if highest < Some(offset) && !is_too_high {
            return Some(start);
        }
        range.start = end;
    }
}

/// The length that stands before `start`, if that many bytes from there are whole batches.
fn length_as_value(log: &[u8], start: usize) -> Option<usize> {
    let before = log.get(start.checked_sub(4)?..start)?;
    let varints = (0..3).filter_map(|skipped| {
        let mut reader = Reader(&before[skipped..]);
        reader.varint().filter(|_| reader.0.is_empty())
    });
    let lengths = varints.chain(Reader(before).int::<4>());
    lengths.filter_map(|length| usize::try_from(length).ok()).find(|&length| {
        length > 0 && log[start..].get(..length).is_some_and(|it| open::split(it).1.is_empty())
    })
}

fn first_field(batch: &[u8]) -> i64 {
    Reader(batch).int::<8>().unwrap_or_default()
}

fn last_offset(batch: &[u8]) -> i64 {
    let delta = Reader(&batch[23..]).int::<4>().filter(|_| batch[16] == 2);
    first_field(batch).wrapping_add(delta.unwrap_or(0))
}

fn sound_batch(mut bytes: &[u8]) -> Option<&[u8]> {
    open::next_batch(&mut bytes).filter(|batch| {
        let whole_header = batch[16] < 2 || (batch[16] == 2 && batch.len() >= 61);
        whole_header && Crc::of(batch).stored(batch) == Crc::of(batch).compute(batch)
    })
}
