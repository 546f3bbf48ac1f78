//! A script in words, for someone who has no batchfuzz.

use std::fmt::{self, Write};

use super::trial::Trial;
use crate::cases::model::Log;
use crate::kafka::catalogue::Entry;
use crate::kafka::consume::{Assignment, Isolation, StoredBatch};
use crate::kafka::decode::{Batch, Decoder};
use crate::kafka::text::{Shown, counted};

/// How many batches, records or headers are listed.
const MAX_LISTED: usize = 8;

pub fn trial(trial: &Trial) -> String {
    let mut text = format!("a {} consumer", trial.script.isolation);
    for (index, assignment) in trial.script.partitions.iter().enumerate() {
        let model = trial.models.get(index);
        partition(&mut text, assignment, trial.script.isolation, model).expect("a string grows");
    }
    text
}

fn partition(
    to: &mut String,
    assignment: &Assignment,
    isolation: Isolation,
    model: Option<&Log>,
) -> fmt::Result {
    let (batches, mut decoder) = (&assignment.log.batches, Decoder::new());
    write!(to, "\n  reads from offset {} in a partition that holds", assignment.offset)?;
    for (index, batch) in batches.iter().enumerate() {
        if assignment.written_at_first == Some(index) {
            to.push_str("\n    (the rest is written once a fetch has found nothing)");
        }
        if batch.opens_segment.is_some() {
            to.push_str("\n    (a new segment starts)");
        }
        match index {
            _ if index + 1 == batches.len() => {
                write!(to, "\n    {}: the end record", batch.last_offset)?;
            }
            0..MAX_LISTED => stored(to, batch, index + 2 == batches.len(), &mut decoder)?,
            MAX_LISTED => write!(to, "\n    and {} more", batches.len() - 1 - index)?,
            _ => {}
        }
    }
    for fault in model.iter().flat_map(|log| &log.batches).filter_map(|batch| batch.fault) {
        write!(to, "\n    The fault is {fault:?}. {}", fault.kind.description)?;
    }
    let aborted = assignment.log.transactions.iter().filter(|one| one.aborted);
    for one in aborted.filter(|_| isolation == Isolation::ReadCommitted).take(MAX_LISTED) {
        let (producer, first) = (one.producer_id, one.first_offset);
        write!(to, "\n    The aborted list has producer {producer} from offset {first}.")?;
    }
    Ok(())
}

fn stored(
    to: &mut String,
    batch: &StoredBatch,
    is_last: bool,
    decoder: &mut Decoder,
) -> fmt::Result {
    match decoder.batches(Entry::Fetch, &batch.data).next_batch() {
        Some(Ok(decoded)) => sound(to, &decoded)?,
        _ => {
            let size = counted(batch.data.len(), "byte");
            write!(to, "\n    up to {}: a damaged batch of {size}", batch.last_offset)?;
        }
    }
    match batch.cut_after {
        Some(0) if !is_last => write!(to, "\n    (a response ends here)"),
        Some(more @ 1..) => write!(to, "\n    (a response ends {} later)", counted(more, "byte")),
        _ => Ok(()),
    }
}

fn sound(to: &mut String, batch: &Batch<'_>) -> fmt::Result {
    let header = &batch.header;
    write!(to, "\n    {}", header.base_offset)?;
    if header.last_offset != header.base_offset {
        write!(to, " to {}", header.last_offset)?;
    }
    let control = batch.records().next().filter(|_| header.is_control());
    let marker = control.and_then(|record| record.control().ok());
    match marker {
        Some(marker) => write!(to, ": {} marker", marker.kind.name())?,
        None => write!(to, ": v{} {} batch", header.magic, header.codec)?,
    }
    if header.producer_id >= 0 {
        write!(to, " of producer {}, epoch {}", header.producer_id, header.producer_epoch)?;
    }
    for (has, word) in [
        (header.is_transactional() && marker.is_none(), "transactional"),
        (header.is_control() && marker.is_none(), "control"),
        (header.is_log_append_time(), "with LogAppendTime"),
        (header.delete_horizon().is_some(), "with a delete horizon"),
        (batch.records().len() == 0, "with no records"),
    ] {
        if has {
            write!(to, ", {word}")?;
        }
    }
    for record in batch.records().take(MAX_LISTED).filter(|_| marker.is_none()) {
        let (offset, key, value) = (record.offset, Shown(record.key), Shown(record.value));
        write!(to, "\n      {offset}: key {key}, value {value}, timestamp {}", record.timestamp)?;
        for header in record.headers.clone().take(MAX_LISTED) {
            write!(to, ", header {}={}", Shown(Some(header.key)), Shown(header.value))?;
        }
        unlisted(to, ", ", record.headers.len())?;
    }
    unlisted(to, "\n      ", batch.records().len())
}

fn unlisted(to: &mut String, separator: &str, count: usize) -> fmt::Result {
    match count.saturating_sub(MAX_LISTED) {
        0 => Ok(()),
        more => write!(to, "{separator}and {more} more"),
    }
}
