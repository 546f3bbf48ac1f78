//! A script on its way to a consumer, with what Kafka's consumer makes of it.

use std::sync::Arc;

use crate::cases::fetches::{END_KEY, Script};
use crate::cases::model::Log;
use crate::conform::role::Format;
use crate::kafka::catalogue::Entry;
use crate::kafka::consume::{Assignment, Ending, Error, StoredBatch};
use crate::kafka::decode::head::v2;
use crate::kafka::decode::{Decoder, Head};
use crate::kafka::verdict::{Record, Verdict};

pub struct Trial {
    pub(super) script: Arc<Script>,
    /// One for each partition of the script.
    pub(super) expected: Vec<Expected>,
    /// The formats, that of a damaged batch first.
    pub(super) formats: Vec<Format>,
    /// Each partition's model, for what its bytes do not show. A saved trial has none.
    pub(super) models: Vec<Log>,
}

pub(super) struct Expected {
    /// What Kafka's consumer hands out, without the end record.
    pub records: Vec<Record>,
    /// Where it throws.
    pub error: Option<Error>,
    /// The records that were written, if a batch has been damaged since.
    pub undamaged: Option<Vec<Record>>,
    /// How many of those its header no longer counts. A reader may keep to the header.
    pub uncounted: usize,
    /// What the decoder makes of the batches that are served, aborted ones and markers included.
    pub verdict: Verdict,
}

impl Trial {
    /// `None` unless Kafka's consumer either throws or reaches the end record in each partition.
    pub(super) fn of(script: Script, decoder: &mut Decoder) -> Option<Self> {
        let sound = script.without_faults();
        let mut expected = Vec::new();
        for (index, partition) in script.partitions.iter().enumerate() {
            let mut play = |partition: &Assignment| {
                let mut played = partition.play(script.isolation, decoder, |_, _| {});
                let end = played.records.pop_if(|last| last.key.as_deref() == Some(END_KEY));
                match (played.ending, end) {
                    (Ending::Fails(error), None) => Some((played.records, Some(error))),
                    (Ending::CaughtUp, Some(_)) => Some((played.records, None)),
                    _ => None,
                }
            };
            let (records, error) = play(partition)?;
            let sound = sound.as_ref().map(|sound| &sound.partitions[index]);
            let uncounted = sound.map_or(0, |sound| uncounted(sound, partition));
            let undamaged = sound.filter(|&sound| sound != partition).and_then(play);
            let verdict = Verdict::of(decoder, Entry::Fetch, &served_bytes(partition));
            let undamaged = undamaged.map(|(records, _)| records);
            expected.push(Expected { records, error, undamaged, uncounted, verdict });
        }
        Some(Self { script: script.into(), expected, formats: Vec::new(), models: Vec::new() })
    }

    /// The first error of Kafka's consumer, with what else is known of its partition.
    pub(super) fn failing(&self) -> Option<(Error, &Expected)> {
        self.expected.iter().find_map(|expected| Some((expected.error?, expected)))
    }

    /// About how many bytes the batches and the reply take.
    pub(super) fn cost(&self) -> usize {
        let batches = self.script.partitions.iter().flat_map(|partition| &partition.log.batches);
        let records = self.expected.iter().flat_map(|expected| &expected.records);
        let of_record = |record: &Record| {
            64 + 32 * record.headers.len() + record.value.as_ref().map_or(0, Vec::len)
        };
        batches.map(|batch| batch.data.len()).chain(records.map(of_record)).sum()
    }
}

fn uncounted(sound: &Assignment, damaged: &Assignment) -> usize {
    let count = |batch: &StoredBatch| {
        let head = Head(&batch.data);
        let has_count = batch.data.len() >= v2::RECORDS_AT && head.is_v2();
        usize::try_from(has_count.then(|| head.count())?).ok()
    };
    let pairs = sound.log.batches.iter().zip(&damaged.log.batches);
    pairs.filter_map(|(sound, damaged)| count(sound)?.checked_sub(count(damaged)?)).sum()
}

/// The batches from the one that the consumer starts in, without the end record's.
pub(super) fn served_bytes(partition: &Assignment) -> Vec<u8> {
    let batches = partition.log.batches.iter().rev().skip(1).rev();
    let served = batches.skip(partition.log.whole().find(partition.offset));
    served.map(|batch| &batch.data[..]).collect::<Vec<_>>().concat()
}
