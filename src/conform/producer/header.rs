//! What is wrong with a batch that a broker stores: all that Kafka lets by, or puts right itself.

use std::collections::BTreeSet;

use super::scenario::Round;
use crate::conform::failure::{Failure, Level, Symptom};
use crate::kafka::catalogue::{Codec, Effect, Quirk};
use crate::kafka::decode::BatchHeader;
use crate::kafka::produce::{Appended, Hazard, Review};
use crate::kafka::verdict::Record;

macro_rules! differences {
    ($($constant:ident $name:literal $harm:literal)*) => {
        $(const $constant: Symptom = Symptom::new($name, Level::Difference, $harm);)*
    };
}

differences! {
    WRONG_CODEC "wrong-codec" "The records are not compressed as the application asked."
    WRONG_BASE_TIMESTAMP "wrong-base-timestamp" "A tool that reads only headers takes the batch for one of another time."
    WRONG_LEADER_EPOCH "wrong-leader-epoch" "Kafka overwrites the field. A broker that does not will serve an epoch that it never had."
    WRONG_PRODUCER_ID "wrong-producer-id" "The broker cannot tell this producer's retries from new records, or from another producer's."
    WRONG_PRODUCER_EPOCH "wrong-producer-epoch" "The header has an epoch that no broker gave. Kafka lets it by, and another broker may not."
    WRONG_SEQUENCE "wrong-sequence" "Kafka lets this sequence by, as it has none to compare it with. Another broker may not."
}

/// A first sequence above this passes, so that a program can try the wrap after `i32::MAX`.
const NEAR_THE_WRAP: i32 = 1 << 30;
/// A producer may leave a batch plain that would not get smaller. This long a run always would.
const COMPRESSIBLE_RUN: usize = 1000;

/// The ids that the broker has given out, and where each producer has written.
#[derive(Default)]
pub struct Identities {
    given: i64,
    started: BTreeSet<(i64, i16, i32)>,
}

impl Identities {
    /// Past 32 bits, as on a cluster that has run for long.
    const FIRST: i64 = (1 << 32) + 1000;

    /// An id that no producer has had. Its epoch is 0.
    pub fn give(&mut self) -> i64 {
        self.given += 1;
        Self::FIRST + self.given - 1
    }

    /// The faults in the fields that name a batch's producer.
    pub fn check(
        &mut self,
        header: &BatchHeader,
        partition: i32,
        idempotent: bool,
    ) -> Vec<Failure> {
        let (id, epoch, sequence) =
            (header.producer_id, header.producer_epoch, header.base_sequence);
        let is_given = (Self::FIRST..Self::FIRST + self.given).contains(&id);
        let mut failures = Vec::new();
        let mut demand = |holds: bool, symptom, expected: &str, field: &str, value: i64| {
            failures
                .extend((!holds).then(|| fault(symptom, expected, &format!("{field} {value}"))));
        };
        if id < 0 {
            demand(
                !idempotent,
                WRONG_PRODUCER_ID,
                "the id that InitProducerId gives",
                "producer id",
                id,
            );
            demand(id == -1, WRONG_PRODUCER_ID, "-1, for no producer", "producer id", id);
            let none = "-1, as the batch has no producer id";
            demand(epoch == -1, WRONG_PRODUCER_EPOCH, none, "producer epoch", epoch.into());
            demand(sequence == -1, WRONG_SEQUENCE, none, "base sequence", sequence.into());
            return failures;
        }
        // A test program may make its id up, as a broker takes any.
        let is_its_own = is_given || (idempotent && self.given == 0);
        let expected =
            if idempotent { "the id that InitProducerId gave" } else { "-1, for no producer" };
        demand(is_its_own, WRONG_PRODUCER_ID, expected, "producer id", id);
        demand(epoch >= 0, WRONG_PRODUCER_EPOCH, "0 or more", "producer epoch", epoch.into());
        let is_first = self.started.insert((id, epoch, partition));
        let starts_rightly = !is_first || sequence == 0 || sequence > NEAR_THE_WRAP;
        let expected = "0, in a producer's first batch for a partition";
        demand(starts_rightly, WRONG_SEQUENCE, expected, "base sequence", sequence.into());
        failures
    }
}

/// How a producer batches can hang on timing, so the symptom alone is the way of failing.
pub fn fault(symptom: Symptom, expected: &str, actual: &str) -> Failure {
    Failure::new(symptom, expected, actual).saying(symptom.name)
}

/// The other faults of a stored batch, whose records are `records`.
pub fn check(
    appended: &Appended<'_>,
    review: &Review,
    records: &[Record],
    round: &Round,
) -> Vec<Failure> {
    let header = &appended.header;
    let mut failures: Vec<_> =
        review.hazards.iter().map(|&one| of_hazard(one, appended, review)).collect();
    let is_misnumbered = review.hazards.contains(&Hazard::OffsetsMisnumbered);
    let follows = |quirk: &Quirk| is_misnumbered && quirk.facts().effect == Effect::Misleading;
    // Kafka's producer sends an empty header key too. One that was not asked for is a wrong key.
    let is_fault = |quirk: &Quirk| !follows(quirk) && *quirk != Quirk::OddHeaderKey;
    failures.extend(review.quirks.iter().filter(is_fault).map(of_quirk));

    let is_run = |value: &[u8]| {
        value.len() >= COMPRESSIBLE_RUN && value.iter().all(|&byte| byte == value[0])
    };
    let would_shrink = || records.iter().all(|record| record.value.as_deref().is_some_and(is_run));
    if header.codec != round.codec && (header.codec != Codec::None || would_shrink()) {
        let [expected, actual] = [round.codec, header.codec].map(|codec| format!("codec {codec}"));
        failures.push(fault(WRONG_CODEC, &expected, &actual));
    }
    // Kafka takes the first record's, and some clients the earliest.
    let timestamps = || records.iter().map(|record| record.timestamp);
    if let Some(first) = timestamps().next().filter(|_| !header.is_log_append_time())
        && ![Some(first), timestamps().min()].contains(&Some(header.base_timestamp))
    {
        let expected = format!("the first record's, {first}");
        failures.push(fault(
            WRONG_BASE_TIMESTAMP,
            &expected,
            &format!("base timestamp {}", header.base_timestamp),
        ));
    }
    if ![-1, 0].contains(&header.partition_leader_epoch) {
        let actual = format!("partition leader epoch {}", header.partition_leader_epoch);
        failures.push(fault(WRONG_LEADER_EPOCH, "-1, or the leader's epoch of 0", &actual));
    }
    failures
}

fn of_hazard(hazard: Hazard, appended: &Appended<'_>, review: &Review) -> Failure {
    let (facts, header) = (hazard.facts(), &appended.header);
    let level = if facts.harms_records { Level::Loss } else { Level::Difference };
    let actual = match (hazard, review.consumer_error) {
        (Hazard::StoredUnreadable, Some(error)) => {
            format!("a consumer fails with: {}", error.defect)
        }
        (Hazard::TailDropped, _) => format!("{} bytes after the batch", appended.dropped_bytes),
        (Hazard::MaxTimestampRewritten, _) => {
            format!("max timestamp {}, for {}", header.max_timestamp, appended.max_timestamp())
        }
        (Hazard::OffsetsMisnumbered, _) => "other offset deltas than 0, 1, 2 and so on".into(),
        _ => format!("attributes {:#06x}", header.attributes),
    };
    let expected = format!("a batch with the right {}", facts.field);
    fault(Symptom::new(hazard.name(), level, facts.meaning), &expected, &actual)
}

fn of_quirk(quirk: Quirk) -> Failure {
    let facts = quirk.facts();
    let harm = "Kafka reads such a batch, but other consumers may refuse it or read it otherwise.";
    let expected = format!("the {} as Kafka's producer writes it", facts.field);
    fault(Symptom::new(quirk.name(), Level::Difference, harm), &expected, facts.meaning)
}
