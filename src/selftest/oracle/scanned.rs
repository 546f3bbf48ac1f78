//! Checks a scan of any bytes, which goes on after damage, against a search by brute force.

use super::{Reached, Violation};
use crate::cases::encode::draft::Crc;
use crate::cases::encode::open;
use crate::diagnose::{Event, Severity, layout, scan};
use crate::kafka::catalogue::Entry;
use crate::kafka::decode::Decoder;
use crate::kafka::verdict::Verdict;

pub fn check(log: &[u8], decoder: &mut Decoder) -> Result<Reached, Violation> {
    let (mut ranges, mut findings) = (Vec::new(), Vec::new());
    let scanned = scan(log, decoder, &mut |event| {
        match event {
            Event::Batch(batch) => ranges.push((batch.position, batch.bytes.len())),
            // A quirk's range is that of the batch before.
            Event::Finding(found)
                if ranges.last().is_some_and(|last| last.0 == found.position as usize) => {}
            Event::Finding(found) => {
                ranges.push((found.position as usize, found.size as usize));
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
            let lost = (start + 1..end).find(|&at| starts_sound_batch(&log[at..]));
            ensure!(lost.is_none(), found, lost);
        }
        // `explain` lays out whatever is found, and must not panic on it.
        layout::rows(decoder, &log[start..end], start, found.error);
    }
    let mut reached = Reached::default();
    findings.iter().filter_map(|found| found.error).for_each(|error| reached.note(error.id()));
    Ok(reached)
}

fn starts_sound_batch(mut bytes: &[u8]) -> bool {
    open::next_batch(&mut bytes).is_some_and(|batch| {
        let whole_header = batch[16] < 2 || (batch[16] == 2 && batch.len() >= 61);
        whole_header && Crc::of(batch).stored(batch) == Crc::of(batch).compute(batch)
    })
}
