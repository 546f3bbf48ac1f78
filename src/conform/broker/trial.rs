//! Requests that are ready to send, with what Kafka does with each.

use super::vectors::answers;
use crate::cases::produced::{Fault, Records, Requests};
use crate::conform::features::{self, with_decoder};
use crate::conform::role::{Defect, Features, Format, Traits};
use crate::kafka::catalogue::{Entry, ErrorId, Quirks, Topic};
use crate::kafka::decode::{BatchHeader, Decoder};
use crate::kafka::produce::{Appended, Hazard, Reason, Refusal, Rule};
use crate::kafka::verdict::{Grade, Record, Verdict};

pub struct Trial {
    pub(super) requests: Requests,
    pub(super) expected: Vec<Expected>,
    pub(super) description: String,
    /// Whether the version of the requests was chosen, and is not just the broker's newest.
    pub(super) is_old_request: bool,
    /// The edit that made it, if that is known.
    pub(super) fault: Option<Fault>,
}

pub(super) enum Expected {
    Stored(Kept),
    /// A retry of the batch that is stored so far past the first.
    Duplicate(i64),
    Refused(Refusal),
}

/// A batch that Kafka stores.
pub(super) struct Kept {
    /// As it is sent.
    pub header: BatchHeader,
    /// As Kafka serves them, with offsets from the start of the batch.
    pub records: Vec<Record>,
    pub hazards: Vec<Hazard>,
    quirks: Quirks,
}

impl Kept {
    fn new(decoder: &mut Decoder, appended: &Appended<'_>, sent: &Records) -> Self {
        let mut records = Verdict::of(decoder, Entry::Fetch, &appended.stored()).records;
        records.iter_mut().for_each(|record| record.offset -= appended.base_offset);
        let quirks = Verdict::of(decoder, Entry::Fetch, &sent.0).quirks;
        Self { header: appended.header, records, hazards: appended.review(decoder).hazards, quirks }
    }

    /// Each reason why no sound producer would send it, with its meaning.
    pub fn oddities(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let hazards = self.hazards.iter().map(|&hazard| Topic::from(hazard));
        // A hazard says more than the quirks that come with it.
        let quirks = self.quirks.iter().filter(|_| self.hazards.is_empty()).map(Topic::from);
        let BatchHeader { producer_id, producer_epoch, .. } = self.header;
        let half_set = (producer_id >= 0 && producer_epoch < 0) || producer_id < -1;
        let half_set =
            half_set.then_some(("half-a-producer", "Only some of a producer's fields are set."));
        hazards.chain(quirks).map(|topic| (topic.id, topic.meaning)).chain(half_set)
    }

    pub fn is_sound(&self) -> bool {
        self.oddities().next().is_none()
    }
}

impl Trial {
    pub(super) fn new(requests: Requests, description: String, is_old_request: bool) -> Self {
        let expected = with_decoder(|decoder| {
            let answers = answers(decoder, &requests, 0).into_iter().zip(&requests.records);
            let expected = |(answer, sent): (Result<Appended<'_>, _>, _)| match answer {
                Ok(appended) if appended.duplicate => Expected::Duplicate(appended.base_offset),
                Ok(appended) => Expected::Stored(Kept::new(decoder, &appended, sent)),
                Err(refusal) => Expected::Refused(refusal),
            };
            answers.map(expected).collect()
        });
        Self { requests, expected, description, is_old_request, fault: None }
    }

    /// False if it is about what happens inside a transaction, or past our limit.
    pub(super) fn can_be_judged(&self) -> bool {
        let stops = |expected: &Expected, reason: Reason| matches!(expected, Expected::Refused(refusal) if refusal.reason == reason);
        let Some((_, earlier)) = self.expected.split_last() else { return false };
        !earlier.iter().any(|one| stops(one, Rule::TransactionUnnamed.into()))
            && !self.expected.iter().any(|one| stops(one, ErrorId::BatchLimit.into()))
    }

    /// Kafka's last refusal.
    pub(super) fn refusal(&self) -> Option<&Refusal> {
        self.refusals().next()
    }

    /// The last comes first.
    fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.expected.iter().rev().filter_map(|expected| match expected {
            Expected::Refused(refusal) => Some(refusal),
            _ => None,
        })
    }

    fn kept(&self) -> impl DoubleEndedIterator<Item = &Kept> {
        self.expected.iter().filter_map(|expected| match expected {
            Expected::Stored(kept) => Some(kept),
            _ => None,
        })
    }

    /// Those of the last request come first.
    pub(super) fn formats(&self) -> Vec<Format> {
        let all = self.requests.records.iter().rev().flat_map(|sent| features::formats(&sent.0));
        all.fold(Vec::new(), |mut seen, format| {
            seen.extend(Some(format).filter(|format| !seen.contains(format)));
            seen
        })
    }

    pub(super) fn producer_ids(&self) -> Vec<i64> {
        let mut ids: Vec<_> =
            self.requests.records.iter().filter_map(Records::producer_id).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// The name of each thing about it that no sound producer would send, refusals first.
    pub(super) fn oddities(&self) -> impl Iterator<Item = &'static str> {
        let stored = self.kept().flat_map(Kept::oddities).map(|oddity| oddity.0);
        self.refusals().map(|refusal| refusal.cause().name()).chain(stored)
    }

    pub(super) fn traits(&self) -> Traits {
        let defect = self.refusal().map(defect);
        let mut features: Features = self.kept().flat_map(Kept::oddities).collect();
        let grade = match (defect, features.is_empty()) {
            (Some(_), _) => Grade::Malformed,
            (None, false) => Grade::Tolerated,
            (None, true) => Grade::WellFormed,
        };
        if grade == Grade::WellFormed {
            let of_bytes = |sent: &Records| features::of_log(Entry::Fetch, &sent.0, None).features;
            features.extend(self.requests.records.iter().flat_map(of_bytes));
            features.extend(self.producer_features());
        }
        for (name, _) in self.requests.settings.topic_configs() {
            features.insert(name, rule_of_setting(name));
        }
        if self.is_old_request {
            features.insert("old-request", "The produce request is of an older version.");
        }
        Traits { grade, formats: self.formats(), defect, features }
    }

    fn producer_features(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let [first, last] = [self.kept().next(), self.kept().next_back()]
            .map(|kept| kept.map(|kept| (kept.header.producer_epoch, kept.header.base_sequence)));
        let ((first_epoch, first_sequence), (last_epoch, _)) = first.zip(last).unwrap_or_default();
        let wraps = self.kept().any(|Kept { header, .. }| {
            i64::from(header.base_sequence) + header.last_offset + 1 >= i32::MAX.into()
        });
        let features = [
            (self.expected.len() > 1, features::SEVERAL_BATCHES, "There are several requests."),
            (
                self.expected.iter().any(|expected| matches!(expected, Expected::Duplicate(_))),
                "retry",
                "A retry of one of a producer's last five batches is answered with the offset \
                that it has, and is not stored again.",
            ),
            (
                first_sequence > 0 && !wraps,
                "first-sequence-not-zero",
                "A producer that a partition does not know may start at any sequence, as its \
                earlier batches may have expired (KIP-360).",
            ),
            (
                first_epoch != last_epoch,
                "new-epoch",
                "A producer starts a higher epoch at sequence 0.",
            ),
            (wraps, "sequence-wraps", "A sequence goes up to 2147483647, and then on at 0."),
        ];
        features.into_iter().filter(|feature| feature.0).map(|(_, name, rule)| (name, rule))
    }
}

fn rule_of_setting(name: &str) -> &'static str {
    match name {
        "cleanup.policy" => "The topic is compacted.",
        "compression.type" => "The topic has a codec, in which Kafka rebuilds any other batch.",
        "message.timestamp.type" => {
            "The topic uses LogAppendTime, so the broker stamps each batch."
        }
        "message.timestamp.before.max.ms" => "The topic limits how old a timestamp may be.",
        "message.timestamp.after.max.ms" => "The topic limits how far ahead a timestamp may be.",
        "max.message.bytes" => "The topic takes only small batches.",
        "max.decompressed.message.bytes" => "The topic limits the size of a compressed record.",
        _ => "The topic has a setting that is not the default.",
    }
}

/// Each rule is a check of its own, but a broker reads the records or does not.
fn defect(refusal: &Refusal) -> Defect {
    let (topic, family) = match refusal.cause() {
        Reason::Rule(rule) => (Topic::from(rule), rule.name()),
        Reason::Read(id) => (Topic::from(id), "reading"),
    };
    Defect { name: topic.id, meaning: topic.meaning, family }
}
