//! The epoch and sequence rules of idempotent producers, as in `ProducerAppendInfo`.

use std::collections::{BTreeMap, VecDeque};

use super::Refusal;
use super::refusal::refuse_if;
use crate::kafka::decode::BatchHeader;

const NO_EPOCH: i16 = -1;
/// How many of a producer's batches are remembered, so that a retry of one is not stored again.
const REMEMBERED: usize = 5;

#[derive(Clone, Debug, Default)]
pub(super) struct Producers(BTreeMap<i64, Producer>);

#[derive(Clone, Debug)]
struct Producer {
    epoch: i16,
    /// The latest batches of this epoch, oldest first.
    batches: VecDeque<Remembered>,
    in_transaction: bool,
}

#[derive(Clone, Copy, Debug)]
struct Remembered {
    first_sequence: i32,
    last_sequence: i32,
    offset: i64,
}

impl Producers {
    /// Notes a batch that is to be stored at `offset`. For a retry, gives where it is already.
    #[inline]
    pub fn admit(
        &mut self,
        header: &BatchHeader,
        offset: i64,
        partition: &str,
    ) -> Result<Option<i64>, Refusal> {
        if header.producer_id < 0 { Ok(None) } else { self.check(header, offset, partition) }
    }

    fn check(
        &mut self,
        header: &BatchHeader,
        offset: i64,
        partition: &str,
    ) -> Result<Option<i64>, Refusal> {
        let (id, epoch, sequence) =
            (header.producer_id, header.producer_epoch, header.base_sequence);
        let batch = Remembered {
            first_sequence: sequence,
            last_sequence: advanced(sequence, header.last_offset),
            offset,
        };
        let known = self.0.get(&id);
        if let Some(first_copy) = known.and_then(|known| known.offset_of(epoch, batch)) {
            return Ok(Some(first_copy));
        }

        let (seen, transactional) =
            (known.map_or(NO_EPOCH, |k| k.epoch), header.is_transactional());
        let stale = epoch < seen;
        refuse_if!(
            stale && transactional && known.is_some(),
            TransactionEpochStale,
            id,
            epoch,
            seen
        );
        refuse_if!(stale, EpochStale, id, offset, partition, epoch, seen);
        // A producer that is new here may start anywhere, as its earlier batches may have expired.
        if let Some(last) = known.and_then(Producer::last_sequence).filter(|_| seen != NO_EPOCH) {
            let restarts = epoch == seen || sequence == 0;
            refuse_if!(!restarts, NewEpochSequence, id, offset, partition, epoch, sequence, seen);
            let follows = epoch != seen || sequence == advanced(last, 1);
            refuse_if!(!follows, SequenceGap, id, offset, partition, sequence, last);
        }
        let is_open = known.is_some_and(|known| known.in_transaction);
        refuse_if!(is_open && !transactional, TransactionOpen, id, offset, partition);

        let new = || Producer { epoch, batches: VecDeque::new(), in_transaction: false };
        self.0.entry(id).or_insert_with(new).remember(epoch, batch, transactional);
        Ok(None)
    }
}

impl Producer {
    fn offset_of(&self, epoch: i16, batch: Remembered) -> Option<i64> {
        let range = |batch: &Remembered| (batch.first_sequence, batch.last_sequence);
        let same = self.batches.iter().find(|earlier| range(earlier) == range(&batch))?;
        (epoch == self.epoch).then_some(same.offset)
    }

    fn last_sequence(&self) -> Option<i32> {
        self.batches.back().map(|batch| batch.last_sequence)
    }

    fn remember(&mut self, epoch: i16, batch: Remembered, transactional: bool) {
        if epoch != self.epoch {
            self.batches.clear();
        } else if self.batches.len() == REMEMBERED {
            self.batches.pop_front();
        }
        self.batches.push_back(batch);
        (self.epoch, self.in_transaction) = (epoch, transactional);
    }
}

/// A sequence goes on at 0 after `i32::MAX`.
fn advanced(sequence: i32, by: i64) -> i32 {
    (i64::from(sequence) + by) as i32 & i32::MAX
}
