//! Tells which shapes of failure have one cause, as far as that shows from outside.

use super::ledger::Shape;
use super::sample::Example;
use crate::conform::failure::Symptom;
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

fn clue(example: &Example) -> Option<Clue<'_>> {
    let Example { name, failure, traits, .. } = example;
    let topics = features::topics(&traits.features);
    match (&failure.words, traits.defect) {
        _ if name.is_unrepeatable() => None,
        _ if failure.symptom == Symptom::STAYS_BROKEN => Some(Clue::Sticks),
        (Some(words), _) => Some(Clue::Words(failure.symptom, words)),
        // Whether a swallowed error stalls or skips can hang on what follows the bad batch.
        (None, Some(defect)) if failure.symptom == Symptom::STALLS => {
            Some(Clue::Family(Symptom::DROPS, defect.family))
        }
        (None, Some(defect)) => Some(Clue::Family(failure.symptom, defect.family)),
        (None, None) => (!topics.is_empty()).then_some(Clue::Topic(topics)),
    }
}

/// The shapes by cause. Causes, and the shapes of each, come worst first and then as found.
pub fn group(shapes: &[Shape]) -> Vec<Vec<&Shape>> {
    let mut sorted: Vec<_> = shapes.iter().collect();
    sorted.sort_by_key(|shape| shape.example.failure.symptom.level);
    let mut groups: Vec<Vec<&Shape>> = Vec::new();
    for shape in sorted {
        let own = clue(&shape.example);
        // Two findings must not have one name.
        let is_kin = |other: &&Shape| {
            other.example.name == shape.example.name || own.is_some() && clue(&other.example) == own
        };
        match groups.iter_mut().find(|group| group.iter().any(is_kin)) {
            Some(group) => group.push(shape),
            None => groups.push(vec![shape]),
        }
    }
    groups
}
