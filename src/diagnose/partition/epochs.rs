//! Holds the batches' leader epochs, which no CRC covers, against `leader-epoch-checkpoint`.

use super::allowance::Allowance;
use super::inventory::Inventory;
use super::segment::Segment;
use crate::diagnose::{Condition, Finding};
use crate::kafka::decode::head::v2::LEADER_EPOCH_AT;
use crate::kafka::partition::checkpoint::{Term, Terms};
use crate::kafka::partition::names;
use crate::kafka::partition::summary::Summary;

/// Batches in a row that have one epoch, and that the checkpoint gives one epoch.
#[derive(Clone, Copy)]
pub struct Stretch {
    /// These three are of its first batch.
    position: u64,
    size: u64,
    first: i64,
    last: i64,
    is_single: bool,
    epoch: i32,
    listed: Option<i32>,
}

/// Collects the stretches of a segment.
pub struct Stretches<'a> {
    terms: &'a Terms,
    ended: Vec<Stretch>,
    current: Option<Stretch>,
    /// Where the checkpoint's next term starts.
    until: i64,
    allowance: Allowance,
}

impl<'a> Stretches<'a> {
    pub fn new(terms: &'a Terms, allowance: Allowance) -> Self {
        Self { terms, ended: Vec::new(), current: None, until: i64::MIN, allowance }
    }

    #[inline(always)]
    pub fn add(&mut self, batch: &Summary) {
        match &mut self.current {
            Some(stretch) if stretch.epoch == batch.leader_epoch && batch.last < self.until => {
                (stretch.last, stretch.is_single) = (batch.last, false);
            }
            _ => self.start(batch),
        }
    }

    #[inline(never)]
    fn start(&mut self, batch: &Summary) {
        self.end();
        let Summary { position, size, first, last, leader_epoch: epoch, .. } = *batch;
        let listed;
        (listed, self.until) = self.terms.at(last);
        self.current =
            Some(Stretch { position, size, first, last, is_single: true, epoch, listed });
    }

    fn end(&mut self) {
        // A legacy message has no epoch, and a batch that was converted from one has -1.
        let stretch = self.current.take().filter(|stretch| stretch.epoch != -1);
        let is_kept = stretch.is_some() && (self.ended.is_empty() || self.allowance.take());
        self.ended.extend(stretch.filter(|_| is_kept));
    }

    pub fn finish(mut self) -> (Vec<Stretch>, Allowance) {
        self.end();
        (self.ended, self.allowance)
    }
}

/// Mends each batch whose epoch is out of step. Gives the terms that the batches show, and what is
/// wrong with the checkpoint.
pub fn settle(segments: &mut [Segment], inventory: &Inventory) -> (Terms, Option<String>) {
    let mut all: Vec<(usize, Stretch)> = Vec::new();
    for (at, segment) in segments.iter().enumerate() {
        for &stretch in &segment.audited.stretches {
            match all.last_mut() {
                Some((_, last)) if (last.epoch, last.listed) == (stretch.epoch, stretch.listed) => {
                    (last.last, last.is_single) = (stretch.last, false);
                }
                _ => all.push((at, stretch)),
            }
        }
    }
    let is_complete = inventory.around.stopped_cleanly == Some(true)
        && (inventory.epoch_file.is_some() || inventory.around.is_a_brokers);
    // If the checkpoint of the log start cannot be read, this one is the best witness of that.
    let is_start_lost = inventory.around.malformed.contains(&names::LOG_STARTS);
    let first_term = inventory.terms.all().first().filter(|_| is_start_lost);
    let log_start = first_term.map_or(inventory.log_start(), |term| term.start);
    let (mut shown, mut fault) = (Terms::default(), None);
    for at in 0..all.len() {
        let (before, after) = (all[..at].last().map(|it| it.1), all.get(at + 1).map(|it| it.1));
        let (segment, stretch) = &mut all[at];
        if let Some(right) = right_epoch(stretch, before, after) {
            mend(&mut segments[*segment], stretch, right);
        }
        let Stretch { first, last, epoch, listed, .. } = *stretch;
        if epoch >= 0 {
            shown.assign(Term { epoch, start: first });
        }
        match listed {
            _ if fault.is_some() || last < log_start || epoch < 0 => {}
            Some(listed) if listed != epoch => {
                fault = Some(format!(
                    "It gives offset {first} epoch {listed}, but the batches have {epoch}."
                ))
            }
            None if is_complete => {
                fault =
                    Some(format!("It gives offset {first} no epoch, but the batches have {epoch}."))
            }
            _ => {}
        }
    }
    // A leader can have begun a term, and written nothing yet.
    let end = all.last().map_or(0, |it| it.1.last + 1);
    for &term in inventory.terms.all().iter().filter(|term| term.start >= end) {
        if shown.all().last().is_none_or(|last| last.epoch < term.epoch) {
            shown.assign(term);
        }
    }
    (shown, fault)
}

/// The epoch that a lone batch should have, if its own is wrong.
fn right_epoch(own: &Stretch, before: Option<Stretch>, after: Option<Stretch>) -> Option<i32> {
    if !own.is_single || own.listed == Some(own.epoch) {
        return None;
    }
    let in_order = before.map_or(0, |it| it.epoch)..=after.map_or(i32::MAX, |it| it.epoch);
    let is_as_listed = |other: Option<Stretch>| other.is_none_or(|it| it.listed == Some(it.epoch));
    let is_out_of_order = !in_order.contains(&own.epoch);
    match own.listed {
        Some(listed)
            if in_order.contains(&listed)
                && (is_out_of_order || (is_as_listed(before) && is_as_listed(after))) =>
        {
            Some(listed)
        }
        _ if is_out_of_order && !in_order.is_empty() => {
            // A lone neighbour that is lower is as likely to be the damaged one.
            before.or(after.filter(|it| !it.is_single || own.epoch < 0)).map(|it| it.epoch)
        }
        _ => None,
    }
}

fn mend(segment: &mut Segment, batch: &mut Stretch, right: i32) {
    segment.mends.set(batch.position + LEADER_EPOCH_AT as u64, &right.to_be_bytes());
    let finding = Finding::of_condition(
        batch.position..batch.position + batch.size,
        Condition::WrongLeaderEpoch,
    );
    let detail = format!("Its leader epoch is {}, and should be {right}.", batch.epoch);
    segment
        .remarks
        .push(Finding { offsets: Some(batch.first..=batch.last), ..finding }.with_detail(detail));
    batch.epoch = right;
}
