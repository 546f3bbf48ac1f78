//! What Kafka's consumer hands out from one fetch response, as `CompletedFetch` decides it.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use super::{AbortedTransaction, Isolation, legacy};
use crate::kafka::catalogue::{Defect, Entry};
use crate::kafka::decode::head::Head;
use crate::kafka::decode::{self, Batch, Decoder, frame};
use crate::kafka::received::Record;

const TRANSACTIONAL: i16 = 0x10;
const CONTROL: i16 = 0x20;

/// One partition's part of a fetch response, and what was asked for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Fetched<'a> {
    /// The offset that was fetched.
    pub offset: i64,
    /// The consumer's isolation level.
    pub isolation: Isolation,
    /// The record bytes.
    pub records: &'a [u8],
    /// The aborted transactions, in any order.
    pub aborted: &'a [AbortedTransaction],
}

/// What the application gets.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Consumed {
    /// The records, up to the error if there is one.
    pub records: Vec<Record>,
    /// The offset of the next fetch.
    pub position: i64,
    /// Why the consumer cannot go on.
    pub error: Option<Error>,
}

/// Why a consumer stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A batch or a record is malformed.
    Malformed(Defect),
    /// The response has bytes, but not one whole batch.
    NoWholeBatch,
}

impl<'a> Fetched<'a> {
    /// The answer to a fetch at `offset`.
    pub fn new(
        offset: i64,
        isolation: Isolation,
        records: &'a [u8],
        aborted: &'a [AbortedTransaction],
    ) -> Self {
        Self { offset, isolation, records, aborted }
    }

    /// Reads the response to its end, or to its first error.
    pub fn consume(&self, decoder: &mut Decoder) -> Consumed {
        let mut pending = self.aborted.to_vec();
        pending.sort_by_key(|transaction| Reverse(transaction.first_offset));
        let mut reader = Reader {
            delivery: Delivery { records: Vec::new(), position: self.offset },
            isolation: self.isolation,
            pending,
            aborting: HashSet::new(),
        };
        let error = reader.read(decoder, self.records).err();
        let Delivery { records, position } = reader.delivery;
        Consumed { records, position, error }
    }
}

/// The records so far, and the offset below which records are dropped.
pub(super) struct Delivery {
    records: Vec<Record>,
    pub position: i64,
}

impl Delivery {
    pub fn offer(&mut self, record: decode::Record<'_>, is_control: bool) {
        if record.offset >= self.position {
            self.position = record.offset.wrapping_add(1);
            self.records.extend((!is_control).then(|| Record::copy_of(record, false)));
        }
    }
}

struct Reader {
    delivery: Delivery,
    isolation: Isolation,
    /// The aborted transactions that have not begun yet, with the next one last.
    pending: Vec<AbortedTransaction>,
    /// The producers that are inside an aborted transaction.
    aborting: HashSet<i64>,
}

impl Reader {
    fn read(&mut self, decoder: &mut Decoder, mut rest: &[u8]) -> Result<(), Error> {
        let mut after_last = None;
        while let Some(size) = frame::next_size(Entry::Fetch, rest, rest.len())? {
            let batch;
            (batch, rest) = rest.split_at(size);
            if Head(batch).is_v2() {
                self.read_v2(decoder, Head(batch))?;
            } else {
                legacy::read(decoder, Head(batch), &mut self.delivery)?;
            }
            after_last = Some(Head(batch).last_offset().wrapping_add(1));
        }
        match after_last {
            // Compaction may have removed the last records, so this can lie past them.
            Some(offset) => self.delivery.position = offset,
            None if !rest.is_empty() => return Err(Error::NoWholeBatch),
            None => {}
        }
        Ok(())
    }

    fn read_v2(&mut self, decoder: &mut Decoder, batch: Head<'_>) -> Result<(), Error> {
        if batch.0.len() >= batch.least_size() && self.is_aborted(decoder, batch)? {
            // Its records are never parsed, so only a wrong CRC stops the consumer.
            let computed = crc_fast::crc32_iscsi(&batch.0[batch.covered_from()..]);
            frame::check_crc(batch.0, batch.crc_at(), computed)?;
            self.delivery.position = batch.last_offset().wrapping_add(1);
            return Ok(());
        }
        with_sound_records(decoder, batch.0, |records, error| {
            for record in records {
                self.delivery.offer(record, batch.v2_attributes() & CONTROL != 0);
            }
            error.map_or(Ok(()), |error| Err(error.into()))
        })
    }

    fn is_aborted(&mut self, decoder: &mut Decoder, batch: Head<'_>) -> Result<bool, Error> {
        let (producer, last_offset) = (batch.producer_id(), batch.last_offset());
        if self.isolation == Isolation::ReadUncommitted || producer < 0 {
            return Ok(false);
        }
        while let Some(begun) = self.pending.pop_if(|next| next.first_offset <= last_offset) {
            self.aborting.insert(begun.producer_id);
        }
        if batch.v2_attributes() & CONTROL != 0 && is_abort_marker(decoder, batch)? {
            self.aborting.remove(&producer);
        }
        Ok(batch.v2_attributes() & TRANSACTIONAL != 0 && self.aborting.contains(&producer))
    }
}

/// Kafka looks only at the key of a control batch's first record, but to get at that it reads a
/// compressed batch whole.
fn is_abort_marker(decoder: &mut Decoder, batch: Head<'_>) -> Result<bool, Error> {
    with_sound_records(decoder, batch.0, |records, error| match (records.next(), error) {
        (None, None) => Ok(false),
        (None, Some(error)) => Err(error.into()),
        (_, Some(error)) if batch.codec_id() != 0 => Err(error.into()),
        (Some(first), _) => match (first.key, first.control()) {
            (Some(&[0..0x80, _, high, low, ..]), _) => Ok([high, low] == [0, 0]),
            (_, parsed) => parsed.map(|_| false).map_err(Error::Malformed),
        },
    })
}

/// Calls `take` with the records that Kafka's iterator gives from a v2 batch, and its error.
fn with_sound_records<T>(
    decoder: &mut Decoder,
    bytes: &[u8],
    take: impl FnOnce(&mut dyn Iterator<Item = decode::Record<'_>>, Option<decode::Error>) -> T,
) -> T {
    let error = match decoder.decode(Entry::Fetch, bytes) {
        Ok(batch) => return take(&mut batch.records(), None),
        Err(error) => error,
    };
    let batch = decoder.before_error(bytes);
    // Kafka checks what follows the last record before it hands that record out.
    let count = batch.as_ref().map_or(0, |_| Head(bytes).count() as usize - 1);
    take(&mut batch.iter().flat_map(Batch::records).take(count), Some(error))
}

impl From<decode::Error> for Error {
    fn from(error: decode::Error) -> Self {
        Self::Malformed(error.defect)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(defect) => write!(f, "{}: {defect}", defect.class()),
            Self::NoWholeBatch => f.write_str(
                "KafkaException: Received a non-empty fetch response from the server, but no \
                 complete records were found.",
            ),
        }
    }
}

impl std::error::Error for Error {}
