//! Makes a scenario smaller while a test still fails on it.

use super::model::{Placed, Reading, Scenario};
use crate::cases::model::Producer;
use crate::cases::shrink::steps::{Edit, for_batch, for_list, for_number};
use crate::kafka::consume::stored::Isolation;

impl Scenario {
    /// The smallest scenario found that `fails` holds for. It must hold for `self`. The search
    /// ends early once `fails` gives `None`.
    pub fn shrink(self, mut fails: impl FnMut(&Self) -> Option<bool>) -> Self {
        let (mut built, mut edits, mut best) = (self.build(), edits_of(&self), self);
        let (mut next, mut untried) = (0, edits.len());
        while untried > 0 {
            let mut candidate = best.clone();
            next %= edits.len();
            edits[next](&mut candidate);
            let rebuilt = (candidate != best).then(|| candidate.build()).flatten();
            // An edit that changes no byte needs no test.
            match rebuilt
                .as_ref()
                .map(|_| if rebuilt == built { Some(true) } else { fails(&candidate) })
            {
                Some(None) => break,
                Some(Some(true)) => {
                    (built, edits, best) = (rebuilt, edits_of(&candidate), candidate);
                    untried = edits.len();
                }
                _ => (next, untried) = (next + 1, untried - 1),
            }
        }
        best
    }
}

fn edits_of(scenario: &Scenario) -> Vec<Edit<Scenario>> {
    let mut edits: Vec<Edit<Scenario>> = vec![
        Box::new(|scenario| scenario.isolation = Isolation::ReadUncommitted),
        Box::new(number_producers),
        Box::new(|scenario| for_producers(scenario, |producer| producer.epoch = 0)),
        Box::new(|scenario| for_producers(scenario, |producer| producer.sequence = 0)),
    ];
    edits.extend(for_list(&scenario.readings, |one: &mut Scenario| &mut one.readings, for_reading));
    edits
}

fn for_producers(scenario: &mut Scenario, edit: impl FnMut(&mut Producer)) {
    let batches = scenario.readings.iter_mut().flat_map(|reading| &mut reading.batches);
    batches.filter_map(|placed| placed.batch.producer.as_mut()).for_each(edit);
}

/// Gives the producers the lowest ids, in the order in which they appear.
fn number_producers(scenario: &mut Scenario) {
    let mut seen = Vec::new();
    for_producers(scenario, |producer| {
        let place = seen.iter().position(|&id| id == producer.id).unwrap_or(seen.len());
        seen.extend((place == seen.len()).then_some(producer.id));
        producer.id = place as i64;
    });
}

fn for_reading(reading: &Reading) -> Vec<Edit<Reading>> {
    let on_all = |edit: fn(&mut Placed)| -> Edit<Reading> {
        Box::new(move |reading| reading.batches.iter_mut().for_each(edit))
    };
    let mut edits = vec![
        on_all(|placed| placed.start = None),
        on_all(|placed| placed.cut_after = None),
        on_all(|placed| placed.late = false),
        Box::new(segments_to_cuts),
        on_all(|placed| (placed.batch.producer, placed.batch.control) = (None, None)),
        on_all(|placed| placed.batch.records.truncate(1)),
    ];
    edits.extend(for_number(|reading: &mut Reading| &mut reading.first_offset));
    edits.extend(for_list(&reading.batches, |one: &mut Reading| &mut one.batches, for_placed));
    // The list's own removals can miss a single batch in the middle of a long list.
    for place in (0..reading.batches.len()).take(32) {
        edits.push(Box::new(move |reading| remove(reading, place)));
    }
    edits
}

/// A response never spans two segments, and that may be all that matters about them.
fn segments_to_cuts(reading: &mut Reading) {
    let mut next_opens = false;
    for placed in reading.batches.iter_mut().rev() {
        placed.cut_after = next_opens.then_some(0).or(placed.cut_after);
        next_opens = std::mem::take(&mut placed.opens_segment);
    }
}

/// Removes a batch, and leaves a start or a cut that it had with its neighbours.
fn remove(reading: &mut Reading, place: usize) {
    let batches = &mut reading.batches;
    let Some(removed) = (place < batches.len()).then(|| batches.remove(place)) else { return };
    if let Some(next) = batches.get_mut(place) {
        next.start = next.start.or(removed.start.and(Some(0)));
        next.late |= removed.late;
    }
    if let Some(previous) = batches[..place].last_mut() {
        previous.cut_after = previous.cut_after.or(removed.cut_after);
    }
}

fn for_placed(placed: &Placed) -> Vec<Edit<Placed>> {
    let mut edits: Vec<Edit<Placed>> = vec![
        Box::new(|placed| placed.cut_after = None),
        Box::new(|placed| placed.batch.records.truncate(2)),
    ];
    for lower in [|_| 0, |number: u32| number.min(1), |number| number / 2] {
        edits.push(Box::new(move |placed| placed.start = placed.start.map(lower)));
        edits.push(Box::new(move |placed| placed.cut_after = placed.cut_after.map(lower)));
    }
    let on_batch = |edit: Edit<_>| -> Edit<Placed> { Box::new(move |one| edit(&mut one.batch)) };
    edits.extend(for_batch(&placed.batch).into_iter().map(on_batch));
    edits
}
