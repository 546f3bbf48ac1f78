//! Reads a segment as Kafka does, and goes on where Kafka would stop.

use std::io;
use std::ops::{Range, RangeInclusive};

use super::finding::{Condition, Finding};
use super::resync::{Candidate, Extent, Resync};
use super::window::Source;
use crate::kafka::catalogue::{Effect, Entry, ErrorId, Quirk, Quirks};
use crate::kafka::decode::frame::{self, MAGIC_AT, PREFIX};
use crate::kafka::decode::{Batch, Decoder, Error};

/// A batch that claims more than this has its CRC checked before it is loaded.
const MAX_UNPROVEN: usize = 2 << 20;

/// What a scan meets, in file order.
pub enum Event<'a> {
    /// A batch that Kafka reads. Its `position` counts from the start of the file.
    Batch(&'a Batch<'a>),
    /// A range that it does not, or a warning about the batch just before.
    Finding(Finding),
}

/// Reads all of `source`, in time that is linear in its size whatever the damage.
///
/// It fails if `source` or `visit` does.
pub fn scan<S: Source + ?Sized>(
    source: &S,
    decoder: &mut Decoder,
    visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let resync = Resync::new(source)?;
    let end = resync.window.end;
    if end == 0 {
        visit(Event::Finding(Finding::of_condition(0..0, Condition::EmptyFile)))?;
    }
    if let Err(error) = frame::check_log_size(Entry::Segment, resync.window.left(0)) {
        visit(Event::Finding(Finding::of_error(i32::MAX as u64..end, error)))?;
    }
    let (next_offset, resumption, walked) = Default::default();
    let mut scanner = Scanner {
        resync,
        decoder,
        next_offset,
        resumption,
        walked,
        framing_is_intact: true,
        wary_until: 0,
    };
    let mut position = 0;
    while position < end {
        position = match scanner.read_batch(position, visit)? {
            Ok(next) => next,
            Err(error) => {
                let finding = scanner.diagnose(position, error)?;
                let next = position + finding.size;
                visit(Event::Finding(finding))?;
                next
            }
        };
    }
    Ok(())
}

struct Scanner<'a, S: ?Sized> {
    resync: Resync<'a, S>,
    decoder: &'a mut Decoder,
    /// One past the last offset that can be trusted.
    next_offset: Option<i64>,
    /// The position and first offset of the sound batch after the latest damage.
    resumption: Option<(u64, i64)>,
    /// The sound batch that the latest walk over size fields aimed at, and the offset that it led to.
    walked: Option<(u64, Option<i64>)>,
    /// Whether every size field so far is right. A broker finds an offset by walking over them.
    framing_is_intact: bool,
    /// Up to here damage is near enough that more false sizes are likely.
    wary_until: u64,
}

/// `None` where Kafka stops without an error.
type Stop = Option<Error>;

impl<S: Source + ?Sized> Scanner<'_, S> {
    /// Gives the position after the batch.
    #[inline(always)]
    fn read_batch(
        &mut self,
        position: u64,
        visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
    ) -> io::Result<Result<u64, Stop>> {
        self.resync.advance(position);
        let amid_damage = position < self.wary_until;
        let bytes = match Self::load(&mut self.resync, position, amid_damage)? {
            Ok(bytes) => bytes,
            Err(stop) => return Ok(Err(stop)),
        };
        let mut batch = match self.decoder.decode(Entry::Segment, bytes) {
            Ok(batch) => batch,
            Err(error) => return Ok(Err(Some(error.in_batch_at(position as usize)))),
        };
        let (first, last) = (batch.header.base_offset, batch.header.last_offset);
        let end = position + bytes.len() as u64;
        batch.position = position as usize;
        let expected = self.next_offset.replace(batch.header.next_offset());
        batch.quirks.add_if(expected > Some(first), Quirk::BatchOutOfOrder);
        let quirks = batch.quirks;
        visit(Event::Batch(&batch))?;
        if !quirks.is_empty() {
            warn(quirks, position..end, first..=last, visit)?;
        }
        Ok(Ok(end))
    }

    /// The bytes of the batch. `amid_damage`, no size is trusted with a read of that many.
    #[inline(always)]
    fn load<'b>(
        resync: &'b mut Resync<'_, S>,
        position: u64,
        amid_damage: bool,
    ) -> io::Result<Result<&'b [u8], Stop>> {
        let placed = |error: Error| Some(error.in_batch_at(position as usize));
        let left = resync.window.left(position);
        let size = match frame::next_size(
            Entry::Segment,
            resync.window.bytes(position, MAGIC_AT + 1)?,
            left,
        ) {
            Ok(Some(size)) => size,
            stop => return Ok(Err(stop.err().and_then(placed))),
        };
        if size > if amid_damage { 4096 } else { MAX_UNPROVEN } {
            let batch = resync.candidate(position)?;
            let computed = resync.computed_crc(&batch, position + size as u64)?;
            if let Err(error) = frame::check_crc(&batch.bytes, batch.head().crc_at(), computed) {
                return Ok(Err(placed(error)));
            }
        }
        Ok(Ok(&resync.window.bytes(position, size)?[..size]))
    }

    #[cold]
    fn diagnose(&mut self, position: u64, stop: Stop) -> io::Result<Finding> {
        self.wary_until = position + MAX_UNPROVEN as u64;
        let (batch, file_end) = (self.resync.candidate(position)?, self.resync.window.end);
        if position >= self.resync.data_end()? {
            return Ok(Finding::of_condition(position..file_end, Condition::ZeroTail));
        }
        if let Some(error) = stop.filter(is_behind_a_right_crc) {
            return self.in_whole_batch(&batch, error);
        }
        let extent = self.resync.extent(&batch)?;
        self.framing_is_intact &= matches!(extent, Extent::OneBatch(_));
        let (end, true_size) = match extent {
            Extent::WrongSize(end) => (end, Some(end - position - PREFIX as u64)),
            Extent::Unframed(end) if end == file_end => {
                let is_cut = stop.is_none() && self.could_be_cut(&batch);
                let condition = match (is_cut, position) {
                    (true, 0) => Some(Condition::OnlyACutBatch),
                    (true, _) => Some(Condition::CutLastBatch),
                    (false, 0)
                        if !batch.is_plausible()
                            && (stop.is_none() || !(0..=2).contains(&batch.head().magic())) =>
                    {
                        Some(Condition::NotALog)
                    }
                    _ => None,
                };
                if let Some(condition) = condition {
                    return Ok(Finding {
                        error: stop,
                        ..Finding::of_condition(position..end, condition)
                    });
                }
                (end, None)
            }
            Extent::OneBatch(end) | Extent::Unframed(end) => (end, None),
        };
        let finding = match stop {
            Some(error) => Finding::of_error(position..end, error),
            None => Finding::of_condition(position..end, Condition::SizePastEnd),
        };
        let next = self.first_offset_from(end)?;
        let first = self.next_offset.or_else(|| self.own_first_offset(&batch));
        let offsets = first.zip(next).map(|(first, next)| first..=next.saturating_sub(1));
        let seek_to = self.seek_past(&batch)?;
        Ok(Finding {
            true_size,
            offsets: offsets.filter(|offsets| !offsets.is_empty()),
            seek_to,
            ..finding
        })
    }

    /// The CRC holds, so the size and the last offset can be trusted.
    fn in_whole_batch(&mut self, batch: &Candidate, error: Error) -> io::Result<Finding> {
        let end = batch.position + (PREFIX as u64) + batch.head().size() as u64;
        let last = batch.head().last_offset();
        let first = self.own_first_offset(batch).or(self.next_offset);
        let seek_to = self.seek_past(batch)?;
        let (last, next) = match error.id() {
            // Here the offset itself is what is wrong.
            ErrorId::WrapperOffsetTooSmall => {
                let next = self.first_offset_from(end)?;
                (next.map(|next| next.saturating_sub(1)), next)
            }
            _ => (Some(last), Some(last.wrapping_add(1))),
        };
        self.next_offset = next.or(self.next_offset);
        let offsets =
            first.zip(last).map(|(first, last)| first..=last).filter(|offsets| !offsets.is_empty());
        Ok(Finding { offsets, seek_to, ..Finding::of_error(batch.position..end, error) })
    }

    /// The first offset of the next sound batch, if the size fields lead there from the damaged
    /// batch at `batch` and the offsets on the way agree with it. No CRC covers either.
    fn seek_past(&mut self, batch: &Candidate) -> io::Result<Option<i64>> {
        let Some(end) = batch.declared_end().filter(|_| self.framing_is_intact) else {
            return Ok(None);
        };
        let sound = self.resync.next_sound(end)?;
        if self.walked.is_none_or(|walked| walked.0 != sound) {
            let (mut batch, mut next) = (*batch, self.next_offset);
            while let Some(end) = batch.declared_end().filter(|&end| end <= sound)
                && next <= Some(batch.head().last_offset())
            {
                next = Some(batch.head().last_offset().wrapping_add(1));
                batch = self.resync.candidate(end)?;
            }
            let agrees = batch.position == sound && next == self.first_offset_from(sound)?;
            self.walked = Some((sound, next.filter(|_| agrees)));
        }
        Ok(self.walked.and_then(|walked| walked.1))
    }

    /// A wrapper's offset is that of its last record, and so says nothing of its first.
    fn own_first_offset(&self, batch: &Candidate) -> Option<i64> {
        let tells = batch.is_plausible() && !batch.head().is_wrapper();
        tells.then(|| batch.head().offset())
    }

    fn could_be_cut(&self, batch: &Candidate) -> bool {
        match self.resync.window.left(batch.position) {
            ..=MAGIC_AT => batch.position > 0,
            _ => batch.is_plausible(),
        }
    }

    /// The first offset of the next sound batch.
    fn first_offset_from(&mut self, position: u64) -> io::Result<Option<i64>> {
        let sound = self.resync.next_sound(position)?;
        if self.resumption.is_none_or(|known| known.0 != sound) {
            let batch = self.resync.candidate(sound)?;
            let mut first = batch.head().offset();
            if batch.head().is_wrapper()
                && let Ok(bytes) = Self::load(&mut self.resync, sound, true)?
                && let Ok(wrapper) = self.decoder.decode(Entry::Segment, bytes)
            {
                first = wrapper.header.base_offset;
            }
            self.resumption = Some((sound, first));
        }
        Ok(self.resumption.filter(|_| sound < self.resync.window.end).map(|known| known.1))
    }
}

/// Reports those of a readable batch's quirks that mislead.
#[cold]
fn warn(
    quirks: Quirks,
    range: Range<u64>,
    offsets: RangeInclusive<i64>,
    visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
) -> io::Result<()> {
    for quirk in quirks.iter().filter(|quirk| quirk.facts().effect == Effect::Misleading) {
        let offsets = Some(offsets.clone()).filter(|offsets| !offsets.is_empty());
        let finding = Finding::of_quirk(range.clone(), quirk);
        visit(Event::Finding(Finding { offsets, ..finding }))?;
    }
    Ok(())
}

fn is_behind_a_right_crc(error: &Error) -> bool {
    match error.id() {
        ErrorId::FileSizeBelowMinimum | ErrorId::BatchTooSmall => false,
        ErrorId::CrcMismatch => {
            matches!(error.position, crate::kafka::decode::Position::Decompressed(_))
        }
        _ => true,
    }
}
