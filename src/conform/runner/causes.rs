//! Tells which shapes of failure have one cause, as far as that shows from outside.

use super::ledger::Shape;
use super::sample::Example;
use crate::conform::failure::{Level, Symptom};
use crate::conform::features;

/// Shapes that share one of these are one finding.
#[derive(PartialEq)]
enum Clue<'a> {
    /// The program gave the same message.
    Words(Symptom, &'a str),
    /// It reacted alike to errors that the same step of reading meets.
    Family(Symptom, &'static str),
    /// It misread logs with the same thing special about them, in whichever field.
    Topic(Vec<&'static str>),
    /// It was left broken, by whatever error.
    Sticks,
}

fn clues(example: &Example, swallows_all: bool) -> Vec<Clue<'_>> {
    let Example { name, failure, traits, .. } = example;
    let (symptom, topics) = (failure.symptom, features::topics(&traits.features));
    let has_topic = traits.defect.is_none() && !topics.is_empty();
    let topic = has_topic.then_some(Clue::Topic(topics));
    match (&failure.words, traits.defect) {
        _ if name.is_unrepeatable() => Vec::new(),
        _ if symptom == Symptom::STAYS_BROKEN => vec![Clue::Sticks],
        (Some(words), _) if symptom.level == Level::Crash => vec![Clue::Words(symptom, words)],
        (Some(words), _) => topic.into_iter().chain([Clue::Words(symptom, words)]).collect(),
        // Whether a swallowed error stalls or skips can hang on what follows the bad batch.
        (None, Some(defect)) if is_swallowed(example) => {
            vec![Clue::Family(Symptom::DROPS, if swallows_all { "any" } else { defect.family })]
        }
        (None, Some(defect)) => vec![Clue::Family(symptom, defect.family)],
        (None, None) => topic.into_iter().collect(),
    }
}

fn is_swallowed(example: &Example) -> bool {
    [Symptom::STALLS.name, Symptom::DROPS.name].contains(&example.failure.symptom.name)
}

/// The shapes by cause. Causes, and the shapes of each, come worst first and then as found.
pub fn group(shapes: &[Shape]) -> Vec<Vec<&Shape>> {
    // A program that finds a wrong CRC and then keeps quiet has one handler for all its errors.
    let swallows_all = shapes.iter().map(|shape| &shape.example).any(|example| {
        let is_crc = example.traits.defect.is_some_and(|one| one.family == features::CRC_FAMILY);
        is_crc && is_swallowed(example)
    });
    let mut sorted: Vec<_> = shapes.iter().collect();
    sorted.sort_by_key(|shape| shape.example.failure.symptom.level);
    let mut groups: Vec<Vec<&Shape>> = Vec::new();
    for shape in sorted {
        let own = clues(&shape.example, swallows_all);
        let is_kin = |other: &&Shape| {
            // Two findings must not have one name.
            other.example.name == shape.example.name
                || clues(&other.example, swallows_all).iter().any(|clue| own.contains(clue))
        };
        match groups.iter_mut().find(|group| group.iter().any(is_kin)) {
            Some(group) => group.push(shape),
            None => groups.push(vec![shape]),
        }
    }
    groups
}
