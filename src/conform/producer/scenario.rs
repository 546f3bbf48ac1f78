//! What a producer is asked to send, and what goes wrong at the broker meanwhile.

use std::fmt;

use kafka_protocol::ResponseError;
use serde::{Deserialize, Serialize};

use crate::cases::model::{Batch, Log, Record};
use crate::cases::shrink::steps::{Edit, for_list, for_record, ordinary_record};
use crate::conform::features;
use crate::conform::role::{Features, Format};
use crate::kafka::catalogue::{Codec, Entry};

/// An ordinary timestamp.
pub const NOW: i64 = 1_700_000_000_000;
/// In the year 2255. Many clocks count nanoseconds in 64 bits, which end soon after.
pub const LATEST: i64 = 9_000_000_000_000;

/// One or more requests to the same program.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    pub(super) idempotent: bool,
    pub(super) rounds: Vec<Round>,
}

/// One request to the program.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub codec: Codec,
    #[serde(with = "super::protocol::records")]
    pub records: Vec<Record>,
    /// Whether it goes to the scenario's second partition.
    pub elsewhere: bool,
    pub mishap: Option<Mishap>,
    /// Whether the mishap meets the batch with the last record, and not that with the first.
    pub is_late: bool,
}

/// An error that the broker gives to a sound batch, once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mishap {
    TooFewReplicas,
    NotLeader,
    TimedOut,
    TooFewReplicasAfterAppend,
    Rejected,
}

impl Mishap {
    pub const ALL: [Self; 5] = [
        Self::TooFewReplicas,
        Self::NotLeader,
        Self::TimedOut,
        Self::TooFewReplicasAfterAppend,
        Self::Rejected,
    ];

    pub fn error(self) -> ResponseError {
        match self {
            Self::TooFewReplicas => ResponseError::NotEnoughReplicas,
            Self::NotLeader => ResponseError::NotLeaderOrFollower,
            Self::TimedOut => ResponseError::RequestTimedOut,
            Self::TooFewReplicasAfterAppend => ResponseError::NotEnoughReplicasAfterAppend,
            Self::Rejected => ResponseError::InvalidRecord,
        }
    }

    /// Whether the batch is stored all the same.
    pub fn stores(self) -> bool {
        matches!(self, Self::TimedOut | Self::TooFewReplicasAfterAppend)
    }

    /// Only an idempotent producer can help repeating a stored batch, and one may rightly be of no
    /// further use after a rejection.
    pub fn suits(self, idempotent: bool) -> bool {
        if idempotent { self != Self::Rejected } else { !self.stores() }
    }

    /// Its name in findings, and the rule that goes with it.
    pub fn feature(self) -> (&'static str, &'static str) {
        match self {
            Self::TooFewReplicas => {
                ("retry", "After a retriable error, a producer sends the batch again.")
            }
            Self::NotLeader => (
                "retry-at-leader",
                "After NOT_LEADER_OR_FOLLOWER, a producer sends the batch again.",
            ),
            Self::TimedOut | Self::TooFewReplicasAfterAppend => (
                "retry-of-stored-batch",
                "A batch can be stored although its answer is an error. An idempotent producer retries it with the same id, epoch and sequence.",
            ),
            Self::Rejected => {
                ("rejection", "An error that is not retriable reaches the application.")
            }
        }
    }
}

impl Round {
    pub fn of(codec: Codec, records: Vec<Record>) -> Self {
        Self { codec, records, elsewhere: false, mishap: None, is_late: false }
    }

    /// With `count` records that all differ.
    pub fn ordinary(codec: Codec, count: usize) -> Self {
        let record = |nth| Record {
            timestamp: NOW + nth as i64,
            ..Record::new(format!("k{nth}"), format!("value{nth}"))
        };
        Self::of(codec, (0..count).map(record).collect())
    }

    /// About how many bytes its request takes.
    pub fn cost(&self) -> usize {
        self.records.iter().map(|record| 64 + 16 * record.headers.len() + size(record)).sum()
    }

    fn batch(&self, codec: Codec) -> Batch {
        Batch::new(2, codec, self.records.clone())
    }

    fn features(&self) -> Features {
        let log = Log::of([self.batch(Codec::None)]).encode();
        let mut features = features::of_log(Entry::Fetch, &log, None).features;
        let steps = || self.records.windows(2).map(|pair| pair[1].timestamp - pair[0].timestamp);
        let blobs =
            || self.records.iter().flat_map(|record| [&record.key, &record.value]).flatten();
        let own = [
            (
                steps().any(|step| step < 0),
                (
                    "timestamps-out-of-order",
                    "A timestamp delta can be negative, and the max timestamp need not be the last record's.",
                ),
            ),
            (
                blobs().any(|bytes| !bytes.is_ascii()),
                ("binary", "Keys and values are bytes, and need not be text."),
            ),
            (
                self.elsewhere,
                ("several-partitions", "Each partition has its own batches and sequence numbers."),
            ),
        ];
        features.extend(own.into_iter().filter(|one| one.0).map(|one| one.1));
        features.extend(self.mishap.map(Mishap::feature));
        features
    }

    fn edits(&self) -> Vec<Edit<Self>> {
        let own: [fn(&mut Self); 7] = [
            |round| round.mishap = None,
            |round| round.mishap = round.mishap.and(Some(Mishap::TooFewReplicas)),
            |round| round.is_late = false,
            |round| round.elsewhere = false,
            |round| round.codec = Codec::None,
            |round| round.codec = round.codec.min(Codec::Gzip),
            |round| round.records.fill(ordinary_record()),
        ];
        let own = own.into_iter().map(|edit| Box::new(edit) as Edit<Self>);
        own.chain(for_list(&self.records, |round: &mut Self| &mut round.records, for_record))
            .collect()
    }
}

/// The bytes of a record's key, value and headers.
pub fn size(record: &Record) -> usize {
    let length = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
    let headers = record.headers.iter().map(|(key, value)| key.len() + length(value));
    length(&record.key) + length(&record.value) + headers.sum::<usize>()
}

impl Scenario {
    /// Whether a producer can fairly be asked this.
    pub(super) fn is_valid(&self) -> bool {
        let is_valid = |round: &Round| {
            !round.records.is_empty()
                && round.records.iter().all(|record| (0..=LATEST).contains(&record.timestamp))
                && round.mishap.is_none_or(|mishap| mishap.suits(self.idempotent))
        };
        !self.rounds.is_empty() && self.rounds.iter().all(is_valid)
    }

    pub(super) fn formats(&self) -> Vec<Format> {
        features::distinct(self.rounds.iter().map(|round| (2, round.codec)))
    }

    pub(super) fn features(&self) -> Features {
        let mut features: Features = self.rounds.iter().flat_map(Round::features).collect();
        if self.idempotent {
            let rule = "An idempotent producer's batches have its id and epoch, and a sequence that counts its records in that partition.";
            features.insert("idempotent", rule);
        }
        if self.rounds.len() > 1 {
            features
                .insert("several-requests", "A producer is used again after it has sent records.");
        }
        features
    }

    /// Offers ever simpler scenarios to `fails`, until it gives `None` or none is left.
    pub(super) fn shrink(mut self, fails: &mut dyn FnMut(&Self) -> Option<bool>) -> Option<()> {
        let edits = |scenario: &Self| {
            let mut edits =
                for_list(&scenario.rounds, |one: &mut Self| &mut one.rounds, Round::edits);
            edits.insert(0, Box::new(|one| one.idempotent = false));
            edits
        };
        let mut progressed = true;
        while std::mem::take(&mut progressed) {
            let (mut steps, mut next) = (edits(&self), 0);
            while let Some(step) = steps.get(next) {
                let mut candidate = self.clone();
                step(&mut candidate);
                if candidate != self && candidate.is_valid() && fails(&candidate)? {
                    (steps, self, progressed) = (edits(&candidate), candidate, true);
                } else {
                    next += 1;
                }
            }
        }
        Some(())
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.idempotent { "an idempotent" } else { "a" };
        write!(f, "{kind} producer is asked to send")?;
        for (index, round) in self.rounds.iter().enumerate() {
            let then = if index > 0 { "and then " } else { "" };
            let place = if round.elsewhere { "to a second partition, " } else { "" };
            write!(f, "\n  {then}{place}a {}", round.batch(round.codec))?;
            if let Some(mishap) = round.mishap {
                let record = if round.is_late { "last" } else { "first" };
                let fate = if mishap.stores() { "stores" } else { "does not store" };
                let error = mishap.error();
                write!(f, "\n    The broker {fate} the batch with the {record} record, ")?;
                write!(f, "and answers {error:?} (code {}) once.", error.code())?;
            }
        }
        Ok(())
    }
}
