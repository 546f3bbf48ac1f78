//! Faults in a producer's id, epoch and sequence.

use super::Need::{
    Alone, Compressed, Earlier, Idempotent, NoProducer, Topic, Transactional, TwoRecords,
};
use super::victim::Victim;
use super::{Outcome, refused, stored, topics};
use crate::cases::encode::TRANSACTIONAL;
use crate::cases::produced::Answer;
use crate::cases::produced::build::after;
use crate::kafka::catalogue::Codec;
use crate::kafka::produce::{Rule, Settings};

faults! {
    "sequence-negative" [Idempotent] "The base sequence is negative.", |victim| {
        victim.draft.v2.base_sequence = victim.pick(&[i32::MIN + 5, -1]);
        refused(Rule::NegativeSequence)
    }
    "producer-id-zeroed" [NoProducer] "The producer id is 0 where there is no producer.", |victim| {
        victim.draft.v2.producer_id = 0;
        refused(Rule::NegativeSequence)
    }
    "batch-retried" [Idempotent, Earlier(1)] "The last batch comes again.", |victim| {
        retry(victim, 1)
    }
    "batch-retried-after-others" [Idempotent, Earlier(5)]
    "An earlier one of the last five batches comes again.", |victim| {
        let back = victim.pick(&[2, 5]);
        retry(victim, back)
    }
    "batch-retried-late" [Idempotent, Earlier(6)] "The sixth batch back comes again.", |victim| {
        send_again(victim, 6);
        refused(Rule::SequenceGap)
    }
    "sequence-skips" [Idempotent, Earlier(1)] "The base sequence leaves a gap.", |victim| {
        let gap = victim.pick(&[1, 1000]);
        victim.draft.v2.base_sequence = after(victim.model.producer?, gap).sequence;
        refused(Rule::SequenceGap)
    }
    "sequence-overlaps" [Idempotent, Earlier(1), TwoRecords]
    "The base sequence is that of the last record before.", |victim| {
        victim.draft.v2.base_sequence = after(victim.model.producer?, i32::MAX as usize).sequence;
        refused(Rule::SequenceGap)
    }
    "epoch-lowered" [Idempotent, Earlier(1)] "The epoch is lower than before.", |victim| {
        victim.draft.v2.producer_epoch -= 1;
        refused(if victim.model.producer?.transactional { Rule::TransactionEpochStale } else { Rule::EpochStale })
    }
    "epoch-lowered-in-transaction" [Transactional, Earlier(1)]
    "The epoch of a transactional batch is lower than before.", |victim| {
        victim.draft.v2.producer_epoch -= 1;
        refused(Rule::TransactionEpochStale)
    }
    "epoch-raised" [Idempotent, Earlier(1)]
    "The epoch is higher than before, and the sequence goes on or starts again.", |victim| {
        let going_on = victim.draft.v2.base_sequence.max(1);
        let sequence = victim.pick(&[going_on, 0]);
        victim.draft.v2.producer_epoch += 1;
        victim.draft.v2.base_sequence = sequence;
        if sequence == 0 { stored([]) } else { refused(Rule::NewEpochSequence) }
    }
    "epoch-negative" [Idempotent, Alone] "A new producer has an id, and a negative epoch.", |victim| {
        let epoch = victim.pick(&[-1, -2]);
        victim.draft.v2.producer_epoch = epoch;
        match (epoch, victim.is_rebuilt()) {
            (-2, _) => refused(Rule::EpochStale),
            (_, true) => refused(Rule::RebuildEpoch),
            (_, false) => stored([]),
        }
    }
    "transactional-bit-dropped" [Transactional, Earlier(1)]
    "A batch in a transaction lacks the transactional bit.", |victim| {
        victim.draft.head.attributes &= !TRANSACTIONAL;
        refused(Rule::TransactionOpen)
    }
    "producer-half-set" [NoProducer, Topic(uncompressed), Compressed]
    "Only some of a producer's fields are set, in a batch that the broker must rebuild.", |victim| {
        let (id, epoch, sequence, bit, rule) = victim.pick(&[
            (-1, -1, -1, TRANSACTIONAL, Rule::RebuildTransaction),
            (7, -1, 0, 0, Rule::RebuildEpoch),
            (-2, 0, -1, 0, Rule::RebuildSequence),
        ]);
        let fields = &mut victim.draft.v2;
        (fields.producer_id, fields.producer_epoch, fields.base_sequence) = (id, epoch, sequence);
        victim.draft.head.attributes |= bit;
        refused(rule)
    }
}

fn uncompressed() -> Settings {
    topics::in_codec(Codec::None)
}

fn retry(victim: &mut Victim<'_, '_>, back: usize) -> Option<Outcome> {
    let index = send_again(victim, back);
    let Answer::Stored { base_offset, .. } = victim.built.predicted[index] else { return None };
    Some(Outcome::Other(Answer::Duplicate(base_offset)))
}

/// Sends the batch that lies `back` requests before in place of this one, and gives its index.
fn send_again(victim: &mut Victim<'_, '_>, back: usize) -> usize {
    let index = victim.built.requests.records.len() - back;
    *victim.wire() = victim.built.requests.records[index].0.clone();
    index
}
