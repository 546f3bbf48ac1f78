//! Finds where a damaged range ends, and so where sound batches start again.
//!
//! A right CRC is the only proof of a batch. It also proves a wrong size field, which no CRC
//! covers: the batch is sound at another size.

use std::collections::VecDeque;
use std::io;
use std::ops::RangeInclusive;

use super::bit_flip::BitFlip;
use super::effort::{Effort, is_likely_batch};
use super::range_crc::RangeCrc;
use super::window::{Source, Window};
use crate::kafka::catalogue::{Codec, Entry};
use crate::kafka::decode::frame::{self, MAGIC_AT};
use crate::kafka::decode::head::{Head, v2};

/// How many sound batches can lie inside a value and not be taken for the log's own.
pub(super) const MAX_NESTED: usize = 16;

/// How many zeros a batch may end in, and still be told from the padding after it.
const MAX_TRAILING_ZEROS: u64 = 32;

/// The search for a flipped bit passes over every byte, and is tried on no more than these.
const MAX_FLIP_SEARCH: u64 = 64 << 10;

/// A position where a batch may start, with its header. That is padded with zeros at the end of
/// the file.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub position: u64,
    pub bytes: [u8; v2::RECORDS_AT],
}

impl Candidate {
    pub fn head(&self) -> Head<'_> {
        Head(&self.bytes)
    }

    /// Where the size field says that the batch ends, if a fetch would take its size and magic.
    pub fn declared_end(&self) -> Option<u64> {
        let size = frame::next_size(Entry::Fetch, &self.bytes, usize::MAX).ok()??;
        Some(self.position + size as u64)
    }

    /// Whether it is a plain v1 message, as those inside a v1 wrapper are.
    pub fn may_have_relative_offset(&self) -> bool {
        self.head().magic() == 1 && !self.head().is_wrapper()
    }

    /// Whether a writer could have begun a batch like this.
    pub fn is_plausible(&self) -> bool {
        let is_codec = usize::from(self.head().codec_id()) < Codec::ALL.len();
        self.declared_end().is_some() && self.head().offset() >= 0 && is_codec
    }
}

/// Where a damaged range ends, and how that is known.
pub(super) enum Extent {
    /// The batch is sound if it ends here, so only its size field is wrong.
    WrongSize(u64),
    /// Its size field leads to another batch.
    OneBatch(u64),
    /// Nothing before here is a sound batch.
    Unframed(u64),
}

pub(super) struct Resync<'a, S: ?Sized> {
    pub window: Window<'a, S>,
    legacy: RangeCrc,
    v2: RangeCrc,
    /// The latest searches. Each found its first sound batch at the end of its range.
    searched: VecDeque<RangeInclusive<u64>>,
    effort: Effort,
    data_end: Option<u64>,
}

impl<'a, S: Source + ?Sized> Resync<'a, S> {
    pub fn new(source: &'a S) -> io::Result<Self> {
        let (window, legacy, v2) =
            (Window::new(source)?, RangeCrc::new(false), RangeCrc::new(true));
        Ok(Self {
            window,
            legacy,
            v2,
            searched: VecDeque::new(),
            effort: Effort::new(),
            data_end: None,
        })
    }

    /// The scan has reached `position`, and will not come back.
    #[inline]
    pub fn advance(&mut self, position: u64) {
        self.legacy.forget_before(position);
        self.v2.forget_before(position);
    }

    pub fn candidate(&self, position: u64) -> io::Result<Candidate> {
        let mut bytes = [0; v2::RECORDS_AT];
        self.window.peek(position, &mut bytes[..v2::RECORDS_AT.min(self.window.left(position))])?;
        Ok(Candidate { position, bytes })
    }

    /// The CRC of the batch, if it ends at `end`.
    pub fn computed_crc(&mut self, batch: &Candidate, end: u64) -> io::Result<u32> {
        let crc = if batch.head().is_v2() { &mut self.v2 } else { &mut self.legacy };
        crc.of(&self.window, batch.position + batch.head().covered_from() as u64, end)
    }

    fn is_sound_up_to(&mut self, batch: &Candidate, end: u64) -> io::Result<bool> {
        let least = batch.head().least_size() as u64;
        let fits = (batch.position + least..=self.window.end).contains(&end);
        Ok(fits && self.computed_crc(batch, end)? == batch.head().stored_crc())
    }

    /// The end of the batch at `batch`, if it is sound.
    fn sound_end(&mut self, batch: &Candidate) -> io::Result<Option<u64>> {
        let Some(end) = batch.declared_end() else { return Ok(None) };
        Ok(self.is_sound_up_to(batch, end)?.then_some(end))
    }

    /// The position after the last byte that is not zero.
    pub fn data_end(&mut self) -> io::Result<u64> {
        let (mut end, mut chunk) = (self.window.end, Vec::new());
        while self.data_end.is_none() {
            chunk.resize(end.min(64 << 10) as usize, 0);
            end -= chunk.len() as u64;
            self.window.peek(end, &mut chunk)?;
            if end == 0 || chunk.iter().fold(0, |any, byte| any | byte) != 0 {
                let last = chunk.iter().rposition(|&byte| byte != 0);
                self.data_end = Some(end + last.map_or(0, |last| last as u64 + 1));
            }
        }
        Ok(self.data_end.unwrap_or(end))
    }

    /// The start of the first sound batch at or after `from`, or the end of the file.
    pub fn next_sound(&mut self, from: u64) -> io::Result<u64> {
        if let Some(known) = self.searched.iter().find(|range| range.contains(&from)) {
            return Ok(*known.end());
        }
        let found = self.search(from)?;
        self.searched.truncate(MAX_NESTED + 1);
        self.searched.push_front(from..=found);
        Ok(found)
    }

    fn search(&mut self, mut position: u64) -> io::Result<u64> {
        let data_end = self.data_end()?;
        while position < data_end {
            let left = self.window.left(position);
            let bytes = self.window.bytes(position, v2::RECORDS_AT)?;
            // A header that the window cuts waits for the next window, unless the file ends there.
            let needed = if bytes.len() == left { MAGIC_AT + 1 } else { v2::RECORDS_AT };
            let mut starts = bytes.windows(needed).enumerate();
            let tried = starts.len().max(1);
            let is_worth_trying = |&(at, start): &(usize, &[u8])| {
                start[MAGIC_AT] <= 2
                    && (14..left - at).contains(&(Head(start).size() as usize))
                    && self.effort.allows(position + at as u64, is_likely_batch(&bytes[at..]))
            };
            let Some((skipped, _)) = starts.find(is_worth_trying) else {
                position += tried as u64;
                continue;
            };
            let batch = self.candidate(position + skipped as u64)?;
            if self.sound_end(&batch)?.is_some() {
                return Ok(batch.position);
            }
            position = batch.position + 1;
        }
        Ok(self.window.end)
    }

    /// How far the damage at `batch` reaches.
    pub fn extent(&mut self, batch: &Candidate) -> io::Result<Extent> {
        let next_sound = self.next_sound(batch.position + 1)?;
        for end in [self.legacy_end(batch)?, Some(next_sound)].into_iter().flatten() {
            if self.is_sound_up_to(batch, end)? {
                return Ok(Extent::WrongSize(end));
            }
        }
        if next_sound == self.window.end
            && let Some(end) = self.end_before_padding(batch)?
        {
            return Ok(Extent::WrongSize(end));
        }
        let size = frame::next_size(Entry::Segment, &batch.bytes, self.window.left(batch.position));
        if let Ok(Some(size)) = size {
            let end = batch.position + size as u64;
            let next = self.candidate(end)?;
            let borne_out = if end <= next_sound {
                end == next_sound || end >= self.data_end()? || next.is_plausible()
            } else {
                // To pass over what looks like a sound batch takes more proof.
                let lands = end == self.window.end || self.sound_end(&next)?.is_some();
                lands
                    && (self.is_nested(batch, next_sound, &next)?
                        || self.has_wrong_magic(batch, end)?
                        || self.has_one_wrong_bit(batch, end)?)
            };
            if borne_out {
                return Ok(Extent::OneBatch(end));
            }
        }
        let mut end = next_sound;
        for _ in 0..if batch.head().is_v2() { MAX_NESTED } else { 0 } {
            let inner = Some(self.candidate(end)?).filter(|_| self.effort.allows(end, false));
            let Some(past) =
                inner.and_then(|inner| inner.declared_end()).filter(|_| end < self.window.end)
            else {
                break;
            };
            end = self.next_sound(past)?;
            if self.is_sound_up_to(batch, end)? {
                return Ok(Extent::WrongSize(end));
            }
        }
        Ok(Extent::Unframed(next_sound))
    }

    /// Where the batch ends, if it is sound and only zeros follow it.
    fn end_before_padding(&mut self, batch: &Candidate) -> io::Result<Option<u64>> {
        let data_end = self.data_end()?;
        for end in data_end..self.window.end.min(data_end + MAX_TRAILING_ZEROS) {
            if self.effort.allows(batch.position, false) && self.is_sound_up_to(batch, end)? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    /// Whether the batch would be sound up to `end`, but for one bit.
    fn has_one_wrong_bit(&mut self, batch: &Candidate, end: u64) -> io::Result<bool> {
        let head = batch.head();
        let sizes = head.least_size() as u64..=MAX_FLIP_SEARCH;
        if !sizes.contains(&(end - batch.position)) || !self.effort.allows(batch.position, false) {
            return Ok(false);
        }
        let difference = self.computed_crc(batch, end)? ^ head.stored_crc();
        let covered = batch.position + head.covered_from() as u64..end;
        Ok(BitFlip::locate(head.is_v2(), covered, difference).is_some())
    }

    /// Whether the sound batch at `start` is part of the contents of `outer`, which `next` follows.
    fn is_nested(&self, outer: &Candidate, start: u64, next: &Candidate) -> io::Result<bool> {
        let inner = self.candidate(start)?;

        // One of the log's own would have an offset between its neighbours'.
        let [before, own, after] = [outer, &inner, next].map(|batch| batch.head().offset());
        let after = if next.position == self.window.end { i64::MAX } else { after };
        let is_framed =
            outer.is_plausible() && before <= after && inner.declared_end() <= Some(next.position);
        let is_whole = self.legacy_end(outer)? == Some(next.position);
        // A wrong size can land on a message inside a later v1 wrapper, whose offset is relative.
        let trusts_after =
            is_whole || outer.head().is_wrapper() || !next.may_have_relative_offset();
        let is_out_of_place = own <= before || (own >= after && trusts_after);
        Ok(is_framed && (is_out_of_place || (is_whole && outer.head().is_wrapper())))
    }

    /// Whether the batch would be a whole legacy message up to `end`, if it had another magic.
    fn has_wrong_magic(&self, batch: &Candidate, end: u64) -> io::Result<bool> {
        for magic in [0, 1].into_iter().filter(|&magic| magic != batch.bytes[MAGIC_AT]) {
            let mut other = *batch;
            other.bytes[MAGIC_AT] = magic;
            if self.legacy_end(&other)? == Some(end) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where a legacy message ends by the lengths of its key and value.
    fn legacy_end(&self, batch: &Candidate) -> io::Result<Option<u64>> {
        let mut end = batch.position + batch.head().legacy_key_at() as u64;
        for _ in ["key", "value"] {
            if batch.head().is_v2() || end + 4 > self.window.end {
                return Ok(None);
            }
            let mut length = [0; 4];
            self.window.peek(end, &mut length)?;
            end += 4 + i32::from_be_bytes(length).max(0) as u64;
        }
        Ok(Some(end))
    }
}
