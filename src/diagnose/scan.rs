//! Reads a segment as Kafka does, and goes on where Kafka would stop.

use std::io;
use std::ops::{Range, RangeInclusive};

use super::bit_flip::BitFlip;
use super::condition::Condition;
use super::container::Container;
use super::finding::Finding;
use super::readers::Readers;
use super::resync::{Candidate, Extent, Resync};
use super::window::Source;
use super::{cut, nested};
use crate::kafka::catalogue::{Effect, Entry, ErrorId, Quirk, Quirks};
use crate::kafka::decode::frame::{self, MAGIC_AT, PREFIX};
use crate::kafka::decode::{Batch, Decoder, Error};

/// A batch that claims more than this has its CRC checked before it is loaded.
const MAX_UNPROVEN: usize = 2 << 20;

/// What a scan meets, in file order.
#[expect(clippy::large_enum_variant, reason = "events are never stored, and users match on this")]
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
    scan_sharing(source, decoder, None, visit)
}

/// A scan that takes a batch which is too large for `decoder` to the one that `readers` share.
pub(super) fn scan_sharing<S: Source + ?Sized>(
    source: &S,
    decoder: &mut Decoder,
    readers: Option<&Readers>,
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
        readers,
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
            Err(stop) => scanner.go_on_after(position, stop, visit)?,
        };
    }
    Ok(())
}

struct Scanner<'a, S: ?Sized> {
    resync: Resync<'a, S>,
    decoder: &'a mut Decoder,
    readers: Option<&'a Readers>,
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
        let bytes = match Self::load(&mut self.resync, self.readers, position, amid_damage)? {
            Ok(bytes) => bytes,
            Err(stop) => return Ok(Err(stop)),
        };
        let read = match self.decoder.decode(Entry::Segment, bytes) {
            Ok(batch) => hand_over(batch, position, self.next_offset, visit)?,
            Err(error) => return Ok(Err(Some(error.in_batch_at(position as usize)))),
        };
        self.judge(read, visit).map(Ok)
    }

    /// Reports what is odd about a batch that was read, and gives the position after it.
    #[inline(always)]
    fn judge(
        &mut self,
        mut read: Read,
        visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
    ) -> io::Result<u64> {
        let expected = self.next_offset.replace(read.last.wrapping_add(1));
        if expected < Some(read.first) && self.was_raised(&read, expected)? {
            read.quirks.add(Quirk::BatchOutOfOrder);
            self.next_offset = expected;
        }
        if !read.quirks.is_empty() {
            warn(read.quirks, read.bytes.clone(), read.first..=read.last, visit)?;
        }
        Ok(read.bytes.end)
    }

    /// Whether a batch that follows a gap is at fault for reaching into the offsets of the next.
    #[inline(never)]
    fn was_raised(&mut self, read: &Read, expected: Option<i64>) -> io::Result<bool> {
        let next = self.resync.candidate(read.bytes.end)?;
        let (offset, span) = (next.head().offset(), read.last.wrapping_sub(read.first));
        let leaves_room = offset > expected.unwrap_or(0).saturating_add(span);
        if offset > read.last || offset == read.first || !leaves_room {
            return Ok(false);
        }
        let Some(end) = next.declared_end().filter(|&end| end <= self.resync.window.end) else {
            return Ok(false);
        };
        // With no batch before them, the one after them tells which of the two is out of step.
        let third = self.resync.candidate(end)?.head().offset();
        let is_in_step = expected.is_some() || third == next.head().last_offset().wrapping_add(1);
        Ok(is_in_step && self.resync.next_sound(next.position)? == next.position)
    }

    /// Reports the range that stopped the reading at `position`, and gives the position after it.
    #[cold]
    fn go_on_after(
        &mut self,
        position: u64,
        mut stop: Stop,
        visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
    ) -> io::Result<u64> {
        if let Some(readers) = self.readers
            && stop.is_some_and(|error| error.id() == ErrorId::BatchLimit)
        {
            let size = PREFIX + self.resync.candidate(position)?.head().size() as usize;
            let expected = self.next_offset;
            let read = readers.read_large(self.resync.window.source, position, size, |batch| {
                hand_over(batch, position, expected, visit)
            });
            match read? {
                Ok(read) => return self.judge(read?, visit),
                Err(error) => stop = Some(error.in_batch_at(position as usize)),
            }
        }
        let mut finding = self.diagnose(position, stop)?;
        let end = finding.end();
        // A CRC that proves a batch at another size outweighs any signature.
        if position == 0
            && finding.true_size.is_none()
            && let Some(container) = Container::recognise(self.resync.window.source)?
        {
            let named = Finding::of_condition(0..end, Condition::InContainer);
            finding = Finding { error: stop, container: Some(container), ..named };
        }
        visit(Event::Finding(finding))?;
        Ok(end)
    }

    /// The bytes of the batch. `amid_damage`, no size is trusted with a read of that many.
    #[inline(always)]
    fn load<'b>(
        resync: &'b mut Resync<'_, S>,
        readers: Option<&Readers>,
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
            if let Some(readers) = readers.filter(|_| size > MAX_UNPROVEN) {
                return Ok(Err(placed(readers.too_large())));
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
        let mut extent = self.resync.extent(&batch)?;
        if let Extent::Unframed(end) = &mut extent {
            *end = nested::first_own(&mut self.resync, *end, self.next_offset)?;
        }
        self.framing_is_intact &= matches!(extent, Extent::OneBatch(_));
        let (end, true_size) = match extent {
            Extent::WrongSize(end) => (end, Some(end - position - PREFIX as u64)),
            Extent::Unframed(end) if end == file_end => {
                let is_cut = stop.is_none() && cut::is_credible(&mut self.resync.window, &batch)?;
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
            Extent::Unframed(end) | Extent::OneBatch(end) => (end, None),
        };
        let finding = match stop {
            Some(error) => Finding::of_error(position..end, error),
            None => Finding::of_condition(position..end, Condition::SizePastEnd),
        };
        let next = self.first_offset_from(end)?;
        let first = self.next_offset.or_else(|| self.own_first_offset(&batch));
        let offsets = first.zip(next).map(|(first, next)| first..=next.saturating_sub(1));
        let seek_to = self.seek_past(&batch)?;
        let is_one_batch = batch.declared_end() == Some(end);
        Ok(Finding {
            bit_flip: stop
                .filter(|_| is_one_batch)
                .and_then(|stop| BitFlip::explaining(&stop, end)),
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

    /// The first offset of the next sound batch.
    fn first_offset_from(&mut self, position: u64) -> io::Result<Option<i64>> {
        let sound = self.resync.next_sound(position)?;
        if self.resumption.is_none_or(|known| known.0 != sound) {
            let batch = self.resync.candidate(sound)?;
            let mut first = batch.head().offset();
            if batch.head().is_wrapper()
                && let Ok(bytes) = Self::load(&mut self.resync, self.readers, sound, true)?
                && let Ok(wrapper) = self.decoder.decode(Entry::Segment, bytes)
            {
                first = wrapper.header.base_offset;
            }
            self.resumption = Some((sound, first));
        }
        Ok(self.resumption.filter(|_| sound < self.resync.window.end).map(|known| known.1))
    }
}

/// What is left to judge of a batch once the visitor has had it.
struct Read {
    bytes: Range<u64>,
    first: i64,
    last: i64,
    quirks: Quirks,
}

#[inline(always)]
fn hand_over(
    mut batch: Batch<'_>,
    position: u64,
    expected: Option<i64>,
    visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
) -> io::Result<Read> {
    let (first, last) = (batch.header.base_offset, batch.header.last_offset);
    batch.position = position as usize;
    batch.quirks.add_if(expected > Some(first), Quirk::BatchOutOfOrder);
    visit(Event::Batch(&batch))?;
    let bytes = position..position + batch.bytes.len() as u64;
    Ok(Read { bytes, first, last, quirks: batch.quirks })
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

pub(super) fn is_behind_a_right_crc(error: &Error) -> bool {
    match error.id() {
        ErrorId::FileSizeBelowMinimum | ErrorId::BatchTooSmall => false,
        ErrorId::CrcMismatch => {
            matches!(error.position, crate::kafka::decode::Position::Decompressed(_))
        }
        _ => true,
    }
}
