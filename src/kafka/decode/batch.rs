//! A batch that decoded whole, and the index of its records.

use super::cursor::{Cursor, Span};
use super::{Error, Field, Headers, Limit, Position, Record};
use crate::kafka::catalogue::{Codec, Quirks};

/// The fields of a batch. Those that a legacy message lacks are -1, as in Kafka.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct BatchHeader {
    pub magic: i8,
    pub codec: Codec,
    pub attributes: i16,
    pub crc: u32,
    /// For a legacy wrapper, the offset of its first message.
    pub base_offset: i64,
    /// Can lie past the last record, after compaction.
    pub last_offset: i64,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    pub partition_leader_epoch: i32,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub base_sequence: i32,
}

impl BatchHeader {
    /// Where a consumer goes on after this batch.
    pub fn next_offset(&self) -> i64 {
        self.last_offset.wrapping_add(1)
    }

    /// Whether the broker's clock set the timestamps.
    pub fn is_log_append_time(&self) -> bool {
        self.attributes & 0x08 != 0
    }

    /// Whether the batch belongs to a transaction.
    pub fn is_transactional(&self) -> bool {
        self.attributes & 0x10 != 0
    }

    /// Whether the records are control records, which a consumer does not hand out.
    pub fn is_control(&self) -> bool {
        self.attributes & 0x20 != 0
    }

    /// When compaction may drop this batch's tombstones and markers (KIP-534).
    pub fn delete_horizon(&self) -> Option<i64> {
        (self.attributes & 0x40 != 0).then_some(self.base_timestamp)
    }

    /// As `DefaultRecordBatch.incrementSequence`, with Java's wrapping.
    #[inline]
    fn sequence_at(&self, offset: i64) -> i32 {
        let (base, delta) = (self.base_sequence, offset.wrapping_sub(self.base_offset) as i32);
        if base < 0 {
            -1
        } else if base > i32::MAX.wrapping_sub(delta) {
            delta.wrapping_sub(i32::MAX - base).wrapping_sub(1)
        } else {
            base.wrapping_add(delta)
        }
    }
}

/// A v2 batch, a legacy wrapper or one plain legacy message, with every record checked.
pub struct Batch<'a> {
    /// Its fields. Attribute bits that the format does not have are cleared.
    pub header: BatchHeader,
    /// Where it starts in the input.
    pub position: usize,
    /// Its bytes as stored.
    pub bytes: &'a [u8],
    /// What was odd about it.
    pub quirks: Quirks,
    /// What the slots point into: `bytes`, or the decompressed payload.
    pub(super) content: &'a [u8],
    pub(super) slots: &'a [Slot],
}

impl<'a> Batch<'a> {
    /// The records, in the order stored.
    #[inline]
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'a>> + Clone + use<'a> {
        let Self { header, content, position, .. } = *self;
        self.slots.iter().map(move |slot| {
            let bytes = &content[slot.start as usize..];
            Record {
                offset: slot.offset,
                timestamp: slot.timestamp,
                sequence: header.sequence_at(slot.offset),
                key: slot.key.of(bytes),
                value: slot.value.of(bytes),
                headers: Headers {
                    cursor: Cursor::new(bytes, slot.headers_at as usize),
                    left: slot.header_count,
                },
                position: match header.codec {
                    Codec::None => Position::Input(position + slot.start as usize),
                    _ => Position::Decompressed(slot.start as usize),
                },
            }
        })
    }

    /// The decompressed payload, if the batch is compressed.
    pub fn decompressed(&self) -> Option<&'a [u8]> {
        (self.header.codec != Codec::None).then_some(self.content)
    }
}

/// A checked record. It holds positions, since the buffer moves while it grows.
#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub offset: i64,
    pub timestamp: i64,
    pub start: u32,
    /// These count from `start`.
    pub key: Span,
    pub value: Span,
    pub headers_at: u32,
    pub header_count: u32,
}

pub(super) struct Index {
    /// Never more than the limit allows. Those from `len` on are spare.
    slots: Vec<Slot>,
    len: usize,
    limit: Limit,
}

impl Index {
    pub fn new(limit: Limit) -> Self {
        Self { slots: Vec::new(), len: 0, limit }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn slots(&self) -> &[Slot] {
        &self.slots[..self.len]
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, slot: Slot) -> Result<(), Error> {
        if self.len == self.slots.len() {
            self.grow(slot.start as usize)?;
        }
        self.slots[self.len] = slot;
        self.len += 1;
        Ok(())
    }

    /// Has `read` fill in spare slots until it fails, or there are `count` in all.
    #[inline(always)]
    pub fn fill<E>(&mut self, count: usize, mut read: impl FnMut(&mut Slot) -> Result<(), E>) {
        let end = count.min(self.slots.len());
        let mut spare = self.slots[self.len..end].iter_mut();
        let stopped = spare.any(|slot| read(slot).is_err());
        self.len = end - spare.len() - usize::from(stopped);
    }

    #[cold]
    fn grow(&mut self, at: usize) -> Result<(), Error> {
        const STEP: usize = 256;
        if self.len == self.limit.records() {
            return Err(Error::new(self.limit.exceeded(), Field::Payload, at));
        }
        self.slots.resize(self.limit.records().min(self.len + STEP), Slot::default());
        Ok(())
    }
}
