//! Asks a decoder about a log as a consumer would: if it stops early, the rest is fetched again.
//!
//! A client may rightly hand out the sound batches now, and give the error at the next fetch.

use super::Trial;
use crate::conform::features;
use crate::conform::protocol::{ControlRecords, Greeting, Reply};
use crate::kafka::catalogue::Entry;

/// A decoder that needs more fetches than this for one log is judged on what it has given.
const MAX_REFETCHES: usize = 8;

/// What a decoder made of a log.
pub struct Reading {
    /// All its replies as one.
    pub(super) reply: Reply,
    /// How many records the first held, if there were more.
    pub(super) first_count: Option<usize>,
    /// Set if it still stands between two batches, with more to come.
    pub(super) pause: Option<Pause>,
}

#[derive(Clone, Copy)]
pub enum Pause {
    /// A fetch from there gave nothing.
    Stuck,
    /// Each fetch gave a little more.
    Slow,
}

/// The end of a sound batch.
struct Boundary {
    position: usize,
    /// How many records a decoder has given by then.
    records: usize,
    next_offset: i64,
}

impl Reading {
    pub(super) fn of<E>(
        greeting: &Greeting,
        trial: &Trial,
        mut ask: impl FnMut(&[u8]) -> Result<Reply, E>,
    ) -> Result<Self, E> {
        let mut reading = Self { reply: ask(&trial.bytes)?, first_count: None, pause: None };
        let mut from = 0;
        for refetches in 0.. {
            let reply = &mut reading.reply;
            let Some(position) = resume_at(greeting, trial, reply) else { break };
            if position <= from || refetches == MAX_REFETCHES {
                reading.pause = Some(if position <= from { Pause::Stuck } else { Pause::Slow });
                break;
            }
            from = position;
            let Reply { mut records, next_offset, error, crash, .. } = ask(&trial.bytes[from..])?;
            reading.first_count.get_or_insert(reply.records.len());
            reply.records.append(&mut records);
            reply.next_offset = next_offset.or(reply.next_offset);
            (reply.error, reply.crash) = (error, crash);
        }
        Ok(reading)
    }
}

/// Where the next fetch starts, if `reply` stops without an error before the log's end.
fn resume_at(greeting: &Greeting, trial: &Trial, reply: &Reply) -> Option<usize> {
    let has_error = trial.kafka.error.is_some();
    let shows = |control: bool| !control || greeting.control_records == ControlRecords::Shown;
    let due = || trial.kafka.records.iter().filter(|record| shows(record.control));
    let is_behind = greeting.reports_next_offset && reply.next_offset < trial.kafka.next_offset;
    let is_short = has_error || is_behind || reply.records.len() < due().count();
    if reply.error.is_some() || reply.crash.is_some() || trial.entry != Entry::Fetch || !is_short {
        return None;
    }
    let mut boundaries = vec![Boundary { position: 0, records: 0, next_offset: 0 }];
    features::with_decoder(|decoder| {
        let (mut batches, mut records) = (decoder.batches(trial.entry, &trial.bytes), 0);
        while let Some(Ok(batch)) = batches.next_batch() {
            records += if shows(batch.header.is_control()) { batch.records().len() } else { 0 };
            let position = batch.position + batch.bytes.len();
            boundaries.push(Boundary {
                position,
                records,
                next_offset: batch.header.next_offset(),
            });
        }
    });
    let is_at = |boundary: &&Boundary| {
        let reported = reply.next_offset.filter(|_| greeting.reports_next_offset);
        let is_placed = match reported {
            // A next offset that falls short has a finding of its own.
            Some(next) if has_error => next <= boundary.next_offset,
            Some(next) => next == boundary.next_offset,
            None => has_error || !greeting.reports_next_offset || boundary.position == 0,
        };
        is_placed && boundary.records == reply.records.len()
    };
    boundaries.iter().rev().find(is_at).map(|boundary| boundary.position)
}
