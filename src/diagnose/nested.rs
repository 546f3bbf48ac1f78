//! Tells the log's own batches from those that were stored as values of a damaged one.

use std::io;

use super::resync::{MAX_NESTED, Resync};
use super::window::Source;
use crate::kafka::decode::cursor::Cursor;

/// Sound batches that follow each other in the file.
struct Run {
    position: u64,
    /// Whether it has more than one.
    is_long: bool,
    /// That of its last batch, as damage can have reached into the first one's.
    offset: i64,
    /// Whether that can be a message of a damaged v1 wrapper, whose offset is relative.
    may_be_relative: bool,
}

/// Where the log's own batches go on, after damage that reaches at least to the sound batch at
/// `start`. A value is followed by the rest of its batch, and has offsets from another log.
///
/// `expected` is one past the last offset before the damage.
pub(super) fn first_own<S: Source + ?Sized>(
    resync: &mut Resync<'_, S>,
    mut start: u64,
    expected: Option<i64>,
) -> io::Result<u64> {
    // At the start of a file, a size in front of the batches is that of a container.
    while let Some(end) = end_of_value(resync, start, expected.is_some())? {
        start = resync.next_sound(end)?;
    }
    let (mut runs, mut position, mut past) = (Vec::<Run>::new(), start, None);
    for _ in 0..MAX_NESTED {
        if position == resync.window.end {
            break;
        }
        let batch = resync.candidate(position)?;
        let (offset, may_be_relative) = (batch.head().offset(), batch.may_have_relative_offset());
        match runs.last_mut().filter(|_| past == Some(position)) {
            Some(run) => *run = Run { is_long: true, offset, may_be_relative, ..*run },
            None => runs.push(Run { position, is_long: false, offset, may_be_relative }),
        }
        past = batch.declared_end();
        position = resync.next_sound(past.unwrap_or(resync.window.end))?;
    }
    let Some((last, enclosed)) = runs.split_last() else { return Ok(start) };
    let goes_on = position < resync.window.end;
    let ceiling = match past >= Some(resync.data_end()?) || (goes_on && last.is_long) {
        true if expected <= Some(last.offset) && !last.may_be_relative => last.offset,
        false if goes_on => i64::MAX,
        _ => return Ok(start),
    };
    let has_place = |run: &&Run| expected <= Some(run.offset) && run.offset < ceiling;
    Ok(enclosed.iter().find(has_place).unwrap_or(last).position)
}

/// Where the batches from `start` on end, if their length stands before them as a value's does.
fn end_of_value<S: Source + ?Sized>(
    resync: &mut Resync<'_, S>,
    start: u64,
    may_be_legacy: bool,
) -> io::Result<Option<u64>> {
    let (mut before, mut end) = ([0; 4], start);
    let Some(length_at) = start.checked_sub(4) else { return Ok(None) };
    resync.window.peek(length_at, &mut before)?;
    // One byte would fit by chance too often, and a batch with a record needs two.
    let varints = [0, 1, 2].map(|skipped| {
        let mut cursor = Cursor::new(&before, skipped);
        cursor.varint().ok().filter(|_| cursor.left() == 0).map(i64::from)
    });
    for _ in 0..MAX_NESTED {
        match resync.candidate(end)?.declared_end() {
            Some(next) if next <= resync.window.end => end = next,
            _ => break,
        }
        let length = (end - start) as i64;
        let is_legacy_value = may_be_legacy && i64::from(i32::from_be_bytes(before)) == length;
        // In a record, the count of its headers follows.
        if is_legacy_value || (varints.contains(&Some(length)) && resync.next_sound(end)? > end) {
            return Ok(Some(end));
        }
    }
    Ok(None)
}
