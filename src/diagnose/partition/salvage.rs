//! Wins back the batches in damaged ranges whose CRC still holds, and reads what is left of the rest.

use std::io;
use std::ops::Range;

use super::reading::{Mends, Opened};
use super::segment::{Content, Piece, Remains, Run, Segment};
use crate::diagnose::{Condition, Finding, FindingKind, Reader, Source};
use crate::kafka::catalogue::{Codec, Entry, ErrorId};
use crate::kafka::decode::frame::{self, MAGIC_AT, PREFIX, SIZE_AT};
use crate::kafka::decode::head::v2;
use crate::kafka::decode::{Batch, Head};
use crate::kafka::partition::summary::{self, Role, Summary};
use crate::kafka::partition::write::{MARKER_SIZE, marker_record_aborts};

/// How far from the end of a damaged range a batch that lost its first bytes is looked for.
const MAX_SEARCHED: u64 = 2 << 20;

pub fn wrong_offset(bytes: Range<u64>, stored: i64, right: i64) -> Finding {
    Finding::of_condition(bytes, Condition::WrongOffset)
        .with_detail(format!("Its offset is {stored}, and should be {right}."))
}

/// Whether a batch that decodes lies at `position` now.
pub fn starts_a_batch(
    log: &Opened<'_>,
    position: u64,
    reader: &mut Reader<'_>,
) -> io::Result<bool> {
    let end = log.size()?;
    let head: [u8; MAGIC_AT + 1] = log.array(position, end)?;
    match frame::next_size(Entry::Segment, &head, end.saturating_sub(position) as usize) {
        Ok(Some(size)) => Ok(reader.read_one(log, position, size, |_| ())?.is_some()),
        _ => Ok(false),
    }
}

/// Turns each damaged piece into what can be saved of it.
pub fn salvage(
    segment: &mut Segment,
    log: &Opened<'_>,
    mend_bits: bool,
    reader: &mut Reader<'_>,
) -> io::Result<()> {
    for mut piece in std::mem::take(&mut segment.pieces) {
        let is_worth_trying = |finding: &Finding| {
            !finding.is(Condition::TooMuchDamage)
                && finding.container.is_none()
                && !matches!(finding.kind, FindingKind::Quirk(_))
        };
        let mut salvager = Salvager { segment, log, reader };
        let mut saved = Vec::new();
        if piece.remains().is_some() && piece.finding.as_deref().is_some_and(is_worth_trying) {
            if let Some(run) = salvager.whole(&mut piece, mend_bits)? {
                piece.content = Content::Sound(run);
            } else {
                saved = salvager.tail(piece.bytes.clone())?;
                piece.bytes.end = saved.last().map_or(piece.bytes.end, |first| first.bytes.start);
                piece.content = Content::Damaged(read_remains(log, &piece)?);
            }
        }
        match saved.last_mut() {
            Some(first) if piece.bytes.is_empty() => first.finding = piece.finding,
            _ => segment.pieces.push(piece),
        }
        segment.pieces.extend(saved.into_iter().rev());
    }
    Ok(())
}

struct Salvager<'a, 'b> {
    segment: &'a mut Segment,
    log: &'a Opened<'a>,
    reader: &'a mut Reader<'b>,
}

impl Salvager<'_, '_> {
    /// The batch that the whole piece is, if one field or one bit explains the damage.
    fn whole(&mut self, piece: &mut Piece, mend_bits: bool) -> io::Result<Option<Run>> {
        let (bytes, start) = (piece.bytes.clone(), piece.bytes.start);
        let Some(finding) = piece.finding.as_deref_mut() else { return Ok(None) };
        let header: [u8; v2::RECORDS_AT] = self.log.array(start, bytes.end)?;
        let head = Head(&header);
        let mut mends = Mends::default();
        if finding.true_size.is_some() {
            return self.try_mends(bytes.clone(), framing(&bytes, head.magic().min(2)));
        }
        if finding.kind == FindingKind::Error(ErrorId::WrapperOffsetTooSmall) {
            // Any offset that is high enough shows how many it takes. Its place is found later.
            mends.set(start, &(1i64 << 62).to_be_bytes());
            let next = head.offset().wrapping_add(1);
            let run = self.try_mends(bytes, mends)?;
            return Ok(run.map(|run| {
                let first = next.wrapping_sub(run.span()).min(-1);
                Run { first, next: first.wrapping_add(run.span()), ..run }
            }));
        }
        let is_framed = declared_size(head) == piece_size(&bytes);
        for magic in (0..=2).rev().filter(|&magic| is_framed && magic != head.magic().min(2)) {
            if let Some(run) = self.try_mends(bytes.clone(), framing(&bytes, magic))? {
                let wrong = Finding::of_condition(bytes, Condition::WrongMagic);
                let detail = format!("Its magic is {}, and should be {magic}.", head.magic());
                *finding = Finding { error: finding.error, ..wrong }.with_detail(detail);
                return Ok(Some(run));
            }
        }
        let Some(flip) = finding.bit_flip.filter(|_| mend_bits) else { return Ok(None) };
        let mut byte: [u8; 1] = self.log.array(flip.position, bytes.end)?;
        flip.mend(&mut byte, flip.position);
        mends.set(flip.position, &byte);
        self.try_mends(bytes, mends)
    }

    /// The v2 batches at the end of `bytes` that lost only what no CRC covers, last first.
    fn tail(&mut self, bytes: Range<u64>) -> io::Result<Vec<Piece>> {
        let from = bytes.start.max(bytes.end.saturating_sub(MAX_SEARCHED));
        let mut held = vec![0; (bytes.end - from) as usize];
        self.log.read_at(from, &mut held)?;
        let (mut saved, mut effort) = (Vec::new(), 8 * held.len());
        let mut start = held.len().saturating_sub(v2::RECORDS_AT - 1);
        while start > 0 {
            start -= 1;
            let rest = &held[start..];
            if rest.len() < v2::RECORDS_AT || !covered_fields_are_credible(Head(rest)) {
                continue;
            }
            let Some(left) = effort.checked_sub(rest.len()) else { break };
            effort = left;
            if crc_fast::crc32_iscsi(&rest[v2::ATTRIBUTES_AT..]).to_be_bytes()
                != rest[v2::CRC_AT..v2::ATTRIBUTES_AT]
            {
                continue;
            }
            let range = from + start as u64..from + held.len() as u64;
            // The scan passes over a batch that lacks nothing only if that is a value of another.
            let is_value =
                Head(rest).magic() == 2 && declared_size(Head(rest)) == piece_size(&range);
            if is_value || !self.segment.allowance.take() {
                break;
            }
            let Some(run) = self.try_mends(range.clone(), framing(&range, 2))? else { break };
            saved.push(Piece::new(range, Content::Sound(Run { header_was_hit: true, ..run })));
            held.truncate(start);
        }
        Ok(saved)
    }

    /// Keeps `mends` if they make `bytes` a batch.
    fn try_mends(&mut self, bytes: Range<u64>, mends: Mends) -> io::Result<Option<Run>> {
        let describe =
            |batch: &Batch<'_>| (Summary::of(batch), batch.header.magic, batch.header.codec);
        let size = piece_size(&bytes) as usize;
        let read = self.reader.read_one(&self.log.mended(&mends), bytes.start, size, describe)?;
        let Some((batch, magic, codec)) = read else { return Ok(None) };
        let batches = if magic == 0 && codec != Codec::None { 2 } else { 1 };
        let run = Some(Run { batches, ..Run::of(&batch, magic) }).filter(|run| run.span() > 0);
        if run.is_some() {
            self.segment.mends.append(mends);
            self.segment.opening.has_transactions |= batch.role != Role::Outside;
        }
        Ok(run)
    }
}

fn piece_size(bytes: &Range<u64>) -> i64 {
    (bytes.end - bytes.start) as i64
}

fn declared_size(head: Head<'_>) -> i64 {
    i64::from(head.size()) + PREFIX as i64
}

/// The size and magic of a batch that takes up `bytes`.
fn framing(bytes: &Range<u64>, magic: i8) -> Mends {
    let mut mends = Mends::default();
    mends.set(
        bytes.start + SIZE_AT as u64,
        &((piece_size(bytes) - PREFIX as i64) as i32).to_be_bytes(),
    );
    mends.set(bytes.start + MAGIC_AT as u64, &magic.to_be_bytes());
    mends
}

#[inline]
fn covered_fields_are_credible(head: Head<'_>) -> bool {
    (0..0x80).contains(&head.v2_attributes())
        && (0..=i64::from(head.last_offset_delta()) + 1).contains(&head.count().into())
        && head.0[v2::CRC_AT..v2::ATTRIBUTES_AT] != [0; 4]
}

fn read_remains(log: &Opened<'_>, piece: &Piece) -> io::Result<Remains> {
    let Range { start, end } = piece.bytes;
    let bytes: [u8; MARKER_SIZE as usize] = log.array(start, end)?;
    let head = Head(&bytes);
    let last: [u8; 4] = log.array(end.saturating_sub(4).max(start), end)?;
    let flipped_at = piece
        .finding
        .as_ref()
        .and_then(|finding| finding.bit_flip)
        .map(|flip| (flip.position - start) as usize);
    let is_hit = |field: Range<usize>| flipped_at.is_some_and(|at| field.contains(&at));
    let is_credible = match head.magic() {
        // The count vouches for the last offset, if the range reaches that far.
        2 if piece.size() >= v2::RECORDS_AT as u64 => {
            i64::from(head.last_offset_delta()) + 1 == i64::from(head.count())
        }
        2 => piece.size() >= v2::BASE_TIMESTAMP_AT as u64 && head.last_offset_delta() >= 0,
        0 | 1 => piece.size() > MAGIC_AT as u64 + 1 && head.size() > 0 && !head.is_wrapper(),
        _ => false,
    };
    let is_one_batch = declared_size(head) == piece.size() as i64;
    let has_marker_size = is_one_batch && piece.size() == MARKER_SIZE;
    let marker_aborts = marker_record_aborts(&bytes[v2::RECORDS_AT..])
        .filter(|_| has_marker_size && summary::is_control(head));
    let is_marker = has_marker_size
        && summary::is_control(head)
        && !is_hit(v2::ATTRIBUTES_AT..v2::LAST_OFFSET_DELTA_AT);
    let knows_producer = match flipped_at {
        Some(_) => !is_hit(v2::PRODUCER_ID_AT..v2::PRODUCER_EPOCH_AT),
        None => marker_aborts.is_some() && head.producer_id() > 0,
    };
    // With the flipped bit located elsewhere, the attributes are right.
    let is_surely_data = flipped_at.is_some()
        && !summary::is_control(head)
        && !is_hit(v2::ATTRIBUTES_AT..v2::LAST_OFFSET_DELTA_AT);
    Ok(Remains {
        offsets: Some((head.offset(), head.last_offset().wrapping_add(1))).filter(|_| is_credible),
        wrapper: (head.magic() == 1 && head.is_wrapper() && head.size() > 0)
            .then(|| (head.offset(), start + declared_size(head) as u64)),
        is_one_batch,
        may_be_marker: has_marker_size && !is_surely_data,
        marker_aborts: marker_aborts.filter(|_| !is_hit(v2::RECORDS_AT..bytes.len())),
        marker_producer: Some(head.producer_id()).filter(|_| is_marker && knows_producer),
        data_producer: Summary::of_head(head, start)
            .filter(|it| {
                is_credible
                    && it.role == Role::Data
                    && !is_hit(v2::PRODUCER_ID_AT..v2::PRODUCER_EPOCH_AT)
            })
            .map(|it| it.producer_id),
        has_sound_v2_data_header: head.magic() == 2 && is_surely_data && !is_hit(0..v2::RECORDS_AT),
        ends_in_zeros: last == [0; 4],
    })
}
