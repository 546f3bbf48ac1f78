//! Decides the true offsets of a segment's sound batches, which no CRC covers.
//!
//! Batches that follow on from each other vouch for each other, and are never renumbered. A single
//! batch is, if its neighbours and the indexes agree on another place for it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::Directory;
use super::reading::Entries;
use super::salvage::wrong_offset;
use super::segment::{Content, Piece, Remains, Run, Segment};
use crate::diagnose::{Finding, Reader};
use crate::kafka::catalogue::Quirk;
use crate::kafka::partition::index::{Aborted, OffsetEntry, TimeEntry};

/// No producer puts more messages than this into a wrapper.
const MAX_RELATIVE_OFFSET: i64 = 1 << 20;

/// The cleaner's gaps part a wrapper's messages into runs. So many are looked through.
const MAX_INNER_RUNS: usize = 64;

/// What gzip and LZ4 write after the last message.
const MAX_TRAILER: u64 = 8;

/// A batch whose offset is higher by more than this is not taken to follow lost ones.
const MAX_CUT_OUT: i64 = 1 << 12;

/// The offsets that a segment may hold.
pub struct Room {
    pub offsets: Range<i64>,
    /// Where they should end, if it was closed.
    pub end: Option<i64>,
    /// How far the log went at least, by the files beside the segments.
    pub reached: Option<i64>,
}

/// Gives each sound piece its true offsets, or makes it a misplaced one.
pub fn place(
    segment: &mut Segment,
    room: &Room,
    directory: &dyn Directory,
    reader: &mut Reader<'_>,
) -> io::Result<()> {
    if is_in_place(segment, room) {
        return Ok(());
    }
    let mut placer = Placer {
        indexed: Indexed::read(segment, directory)?,
        segment,
        room,
        placed: BTreeMap::new(),
        guessed: Vec::new(),
    };
    placer.place_sure_runs();
    placer.place_doubtful_batches();
    let Placer { placed, guessed, .. } = placer;
    let mut pieces = Vec::new();
    for (at, mut piece) in std::mem::take(&mut segment.pieces).into_iter().enumerate() {
        match (piece.run(), placed.get(&at)) {
            (None, _) => pieces.push(piece),
            (Some(run), Some(offsets)) if *offsets == (run.first..run.next) => pieces.push(piece),
            (Some(run), Some(offsets)) if run.batches == 1 => {
                renumber(
                    segment,
                    &mut piece,
                    run,
                    offsets.start,
                    guessed.binary_search(&at).is_ok(),
                );
                pieces.push(piece);
            }
            (Some(run), Some(offsets)) => {
                pieces.extend(trim(segment, piece, run, offsets, directory, reader)?)
            }
            (Some(run), None) => pieces.push(Piece { content: Content::Misplaced(run), ..piece }),
        }
    }
    segment.audited.is_outdated |=
        pieces.iter().any(|piece| matches!(piece.content, Content::Misplaced(_)));
    segment.pieces = explain_misplaced(pieces);
    Ok(())
}

fn is_in_place(segment: &Segment, room: &Room) -> bool {
    let allows_gaps = segment.is_cleaned && segment.audited.indexes_agree() && segment.is_intact();
    let end = segment.runs().try_fold(room.offsets.start, |expected, run| {
        let follows = run.first == expected || (allows_gaps && run.first > expected);
        (follows && run.first < run.next).then_some(run.next)
    });
    let has_foreign = segment.pieces.iter().any(|it| matches!(it.content, Content::Misplaced(_)));
    let may_be_zeroed = |piece: &Piece| {
        piece.bytes.start > 0 && piece.run().is_some_and(|run| run.first == 0 && run.batches == 1)
    };
    !has_foreign
        && !segment.pieces.iter().any(may_be_zeroed)
        && end.is_some_and(|end| end <= room.offsets.end)
}

/// The last offsets that the indexes give for single batches.
struct Indexed {
    by_position: BTreeMap<i64, Option<i64>>,
    by_time: BTreeMap<i64, Option<i64>>,
    /// The offsets that the `.index` and the `.txnindex` end with.
    last_entries: [Option<i64>; 2],
}

impl Indexed {
    fn read(segment: &Segment, directory: &dyn Directory) -> io::Result<Self> {
        let singles = segment.pieces.iter().filter_map(|piece| {
            let run = piece.run().filter(|run| run.batches == 1)?;
            Some(((piece.bytes.start as i64, None), (run.max_timestamp, None)))
        });
        let (mut by_position, mut by_time): (BTreeMap<_, _>, BTreeMap<_, _>) = singles.unzip();
        let (base, mut last_entry) = (segment.files.base, None);
        let mut entries = Entries::<OffsetEntry>::open(directory, segment.files.offset_index)?;
        while let Some(entry) = entries.advance()?.filter(|&it| it != OffsetEntry::padding(base)) {
            last_entry = Some(entry.offset);
            by_position.entry(entry.position).and_modify(|last| *last = Some(entry.offset));
        }
        let mut entries = Entries::<TimeEntry>::open(directory, segment.files.time_index)?;
        while let Some(entry) = entries.advance()?.filter(|&it| it != TimeEntry::padding(base)) {
            by_time.entry(entry.timestamp).and_modify(|last| *last = Some(entry.offset));
        }
        let aborted =
            Entries::<Aborted>::open(directory, segment.files.transaction_index)?.last()?;
        let last_entries = [last_entry, aborted.map(|entry| entry.marker_offset)];
        Ok(Self { by_position, by_time, last_entries })
    }

    /// The first offsets that the `.index` and the `.timeindex` give.
    fn first_offsets(&self, piece: &Piece, run: Run) -> [Option<i64>; 2] {
        [self.by_position.get(&(piece.bytes.start as i64)), self.by_time.get(&run.max_timestamp)]
            .map(|last| Some((*last?)?.saturating_sub(run.span() - 1)))
    }
}

struct Placer<'a> {
    segment: &'a Segment,
    room: &'a Room,
    indexed: Indexed,
    /// The offsets given to pieces so far.
    placed: BTreeMap<usize, Range<i64>>,
    guessed: Vec<usize>,
}

/// A first offset for a single batch, and how much speaks for it.
type Vote = Option<(i64, u8)>;

impl Placer<'_> {
    /// The offsets that are left for a piece between those that are placed.
    fn free(&self, at: usize) -> Range<i64> {
        let low =
            self.placed.range(..at).next_back().map_or(self.room.offsets.start, |it| it.1.end);
        low..self.placed.range(at + 1..).next().map_or(self.room.offsets.end, |it| it.1.start)
    }

    fn damage_before(&self, at: usize) -> Option<Remains> {
        self.segment.pieces[..at].last()?.remains()
    }

    /// Whether it could lie within a damaged batch, as a value or as a wrapper's messages.
    fn is_amid_damage(&self, at: usize) -> bool {
        self.damage_before(at).is_some_and(|before| !before.is_one_batch)
            && self.segment.pieces.get(at + 1).is_some_and(|next| next.remains().is_some())
    }

    /// The last messages of a v1 wrapper can also be followed by a sound batch, or by nothing.
    fn is_doubtful(&self, at: usize, run: Run) -> bool {
        let follows_damage = self.damage_before(at).is_some_and(|before| !before.is_one_batch);
        self.is_amid_damage(at) || (follows_damage && run.magic == 1)
    }

    fn is_nested(&self, at: usize, run: Run) -> bool {
        let outer = self.damage_before(at).and_then(|before| before.offsets);
        let is_value = outer.is_some_and(|(first, next)| (first..next).contains(&run.first));
        (self.is_amid_damage(at) && (is_value || self.has_relative_offsets(at, run)))
            || (run.magic == 1 && self.is_in_a_wrapper(at, run))
    }

    /// Whether a damaged v1 wrapper surrounds these messages, and any others beside them. That
    /// shows in its header, or in a trailer that is too short to have been a message.
    fn is_in_a_wrapper(&self, at: usize, run: Run) -> bool {
        let pieces = &self.segment.pieces;
        let is_other = |piece: &&Piece| piece.run().is_none_or(|run| run.magic != 1);
        let before = pieces[..at].iter().rev().take(MAX_INNER_RUNS).find(is_other);
        let after = pieces[at..].iter().take(MAX_INNER_RUNS).find(is_other);
        let Some(before) = before.and_then(Piece::remains).filter(|it| !it.is_one_batch) else {
            return false;
        };
        let has_header = before.wrapper.is_some_and(|(last, end)| {
            self.room.offsets.contains(&last) && run.next <= last + 1 && pieces[at].bytes.end <= end
        });
        let has_trailer =
            after.is_some_and(|it| it.remains().is_some() && it.size() <= MAX_TRAILER);
        (has_header && run.first >= 0)
            || (has_trailer && self.segment.is_cleaned && run.next <= MAX_RELATIVE_OFFSET)
    }

    /// The messages in a v1 wrapper count from 0, and the rest of the wrapper follows them. The
    /// log's own are followed by a header with the next offset, or are named by the index.
    fn has_relative_offsets(&self, at: usize, run: Run) -> bool {
        let pieces = &self.segment.pieces;
        let after = pieces.get(at + 1).and_then(|next| next.remains()?.offsets);
        run.magic == 1
            && run.span() == run.batches as i64
            && run.next <= MAX_RELATIVE_OFFSET
            && after.is_none_or(|(first, _)| first != run.next)
            && !self.indexed.first_offsets(&pieces[at], run).contains(&Some(run.first))
    }

    /// Places the longest runs first, and the batches that a second witness agrees with.
    fn place_sure_runs(&mut self) {
        let pieces = &self.segment.pieces;
        let is_sure = |&(at, run): &(usize, Run)| {
            run.batches > 1
                || (at == 0 && run.first == self.room.offsets.start)
                || (at + 1 == pieces.len() && Some(run.next) == self.room.end)
                || self.indexed.first_offsets(&pieces[at], run).contains(&Some(run.first))
        };
        let runs = pieces.iter().enumerate().filter_map(|(at, piece)| Some((at, piece.run()?)));
        let mut sure =
            Vec::from_iter(runs.filter(is_sure).filter(|&(at, run)| !self.is_nested(at, run)));
        sure.sort_by_key(|&(at, run)| (self.is_doubtful(at, run), Reverse(run.batches)));
        for (at, run) in sure {
            let free = self.free(at);
            let fitting = run.first.max(free.start)..run.next.min(free.end);
            let may_be_trimmed = run.batches > 1 && !self.is_doubtful(at, run);
            if !fitting.is_empty() && (may_be_trimmed || fitting == (run.first..run.next)) {
                self.placed.insert(at, fitting);
            }
        }
    }

    fn place_doubtful_batches(&mut self) {
        let pieces = &self.segment.pieces;
        let neighbour = if self.segment.is_cleaned { 1 } else { 2 };
        // Where each piece starts if no offset is skipped after it. A segment can have lost its end.
        let mut following = self.room.end.map(|end| (end, 1));
        let mut from_right = vec![None; pieces.len()];
        for (at, piece) in pieces.iter().enumerate().rev() {
            following = match (self.placed.get(&at), piece.run()) {
                (Some(offsets), _) => Some((offsets.start, neighbour)),
                (None, Some(run)) => {
                    following.map(|(next, weight)| (next.saturating_sub(run.span()), weight))
                }
                (None, None) => None,
            };
            from_right[at] = following;
        }
        for (at, piece) in pieces.iter().enumerate() {
            let Some(run) = piece.run().filter(|run| run.batches == 1) else { continue };
            if self.placed.contains_key(&at) || self.is_nested(at, run) {
                continue;
            }
            let is_adjacent = at == 0 || self.placed.contains_key(&(at - 1));
            let low = self.free(at).start;
            // The header of one damaged batch can bridge the way from the last sound one.
            let before = self.damage_before(at).filter(|before| before.is_one_batch);
            let bridged = before.and_then(|it| it.offsets).filter(|it| it.0 == low).map(|it| it.1);
            let from_left = is_adjacent.then_some(low).or(bridged).map(|first| (first, neighbour));
            if let Some((first, is_guessed)) = self.best_place(at, run, from_left, from_right[at]) {
                self.placed.insert(at, first..first + run.span());
                self.guessed.extend(is_guessed.then_some(at));
            }
        }
    }

    /// The first offset that most speaks for, and whether it is only one of several that would do.
    fn best_place(
        &self,
        at: usize,
        run: Run,
        from_left: Vote,
        from_right: Vote,
    ) -> Option<(i64, bool)> {
        let (free, is_contested) = self.free_for(at, run);
        let fits = |first: i64| fits(first, run, &free);
        let [by_position, by_time] = self.indexed.first_offsets(&self.segment.pieces[at], run);
        let before = self.damage_before(at);
        // The entry can be that of a lost batch with the same time.
        let by_time = by_time.filter(|&first| {
            before.is_none() || first == run.first || from_right.is_some_and(|it| it.0 == first)
        });
        let is_zeroed = run.first == 0 && before.is_some_and(|before| before.ends_in_zeros);
        // Among the cleaner's gaps, only both indexes together outweigh an offset that fits.
        let is_refuted =
            is_zeroed || run.header_was_hit || (by_position.is_some() && by_position == by_time);
        if self.segment.is_cleaned && fits(run.first) && !is_refuted {
            return Some((run.first, false));
        }
        let stored = (run.first, if before.is_some() || run.header_was_hit { 1 } else { 2 });
        let witnesses =
            [from_left, from_right, by_position.map(|it| (it, 3)), by_time.map(|it| (it, 2))];
        let own = flips(run).map(|it| (it, 1)).chain([stored]).filter(|_| !is_zeroed);
        let votes = Vec::from_iter(witnesses.into_iter().flatten().chain(own));
        let score =
            |first: i64| votes.iter().filter(|vote| vote.0 == first).map(|vote| vote.1).sum::<u8>();
        let is_flip = |first: i64| flips(run).any(|flip| flip == first);
        let is_indexed = |first: i64| [by_position, by_time].contains(&Some(first));
        let is_credible = |first: i64| match before {
            _ if first == run.first || is_indexed(first) => true,
            // This may be a value of the damaged batch. Damage that ends in an offset spares its end.
            Some(before) if !before.is_one_batch && !run.header_was_hit => {
                let is_related = is_flip(first) || first as u8 == run.first as u8 || is_zeroed;
                is_related && from_right.is_some_and(|vote| vote.0 == first)
            }
            _ if is_zeroed => true,
            _ if self.segment.is_cleaned => {
                is_flip(first) || score(first) >= 2 || !self.room.offsets.contains(&run.first)
            }
            // With only the batch before it for a witness, it can be an old batch written again.
            _ if (self.room.offsets.start..free.start).contains(&run.first) => score(first) > 2,
            _ => !is_flip(first) || score(first) >= 2,
        };
        let candidates =
            votes.iter().map(|vote| vote.0).filter(|&first| fits(first) && is_credible(first));
        let best = candidates.max_by_key(|&first| {
            (score(first), first == run.first, is_flip(first), Reverse(first))
        })?;
        // Where nothing tells the log end, a batch before the last could as well have been cut out.
        let is_last = self.room.end.is_none() && from_right.is_none();
        if is_last && best < run.first && fits(run.first) && run.first - best <= MAX_CUT_OUT {
            // Another file that knows its stored offset shows that one was.
            let has_moved = self.indexed.last_entries.contains(&Some(run.next - 1))
                || self.room.reached == Some(run.next);
            return Some(if has_moved { (run.first, false) } else { (best, true) });
        }
        let is_pinned = best == run.first || is_indexed(best) || !self.segment.is_cleaned;
        let is_only_flip = flips(run).filter(|&first| fits(first)).eq([best]);
        let fills_the_room = free.end - free.start == run.span();
        Some((best, !is_pinned && (is_contested || !(is_only_flip || fills_the_room))))
    }

    /// The free offsets, less those of the next batch if it overlaps this one and this one could
    /// have been raised. Also tells whether the next could as well have been lowered.
    fn free_for(&self, at: usize, run: Run) -> (Range<i64>, bool) {
        let mut free = self.free(at);
        if let Some(end) = self.room.end.filter(|&end| run.first < free.start && free.start <= end)
        {
            free.end = free.end.min(end);
        }
        let next = self.segment.pieces.get(at + 1).and_then(Piece::run);
        let Some(next) =
            next.filter(|next| fits(next.first, *next, &free) && next.first < run.next)
        else {
            return (free, false);
        };
        let (below, above) = (free.start..next.first, run.next..free.end);
        let indexed = self.indexed.first_offsets(&self.segment.pieces[at + 1], next);
        let next_was_lowered = indexed.into_iter().flatten().any(|first| fits(first, next, &above));
        if next_was_lowered || !flips(run).any(|first| fits(first, run, &below)) {
            return (free, false);
        }
        (below, fits(run.first, run, &free) && flips(next).any(|first| fits(first, next, &above)))
    }
}

fn fits(first: i64, run: Run, free: &Range<i64>) -> bool {
    first >= free.start && first.checked_add(run.span()).is_some_and(|next| next <= free.end)
}

/// How far the stored offset lies from the first: a legacy wrapper stores its last.
fn stored_delta(run: Run) -> i64 {
    if run.magic >= 2 { 0 } else { run.span() - 1 }
}

/// The first offsets that differ from the stored one by a bit.
fn flips(run: Run) -> impl Iterator<Item = i64> {
    let delta = stored_delta(run);
    (0..64).map(move |bit| (run.first.wrapping_add(delta) ^ (1 << bit)).wrapping_sub(delta))
}

fn renumber(segment: &mut Segment, piece: &mut Piece, run: Run, first: i64, is_guessed: bool) {
    let (stored, right) = (run.first.wrapping_add(stored_delta(run)), first + stored_delta(run));
    segment.mends.set(piece.bytes.start, &right.to_be_bytes());
    piece.content = Content::Sound(Run { first, next: first + run.span(), is_guessed, ..run });
    let finding = piece
        .finding
        .get_or_insert_with(|| wrong_offset(piece.bytes.clone(), stored, right).into());
    if is_guessed {
        finding.add_detail("Other offsets would fit here too.");
    }
}

/// Parts the batches of a run that lie within `offsets` from those before and after.
fn trim(
    segment: &Segment,
    piece: Piece,
    run: Run,
    offsets: &Range<i64>,
    directory: &dyn Directory,
    reader: &mut Reader<'_>,
) -> io::Result<Vec<Piece>> {
    let mut parts: Vec<Piece> = Vec::new();
    let Some(log) = segment.open_log(directory)? else { return Ok(parts) };
    log.mended(&segment.mends).walk(piece.bytes, reader, |batch| {
        let is_within = offsets.start <= batch.first && batch.last < offsets.end;
        match parts.last_mut() {
            Some(Piece { bytes, content: Content::Sound(part), .. }) if is_within => {
                (bytes.end, part.next, part.batches) = (batch.end(), batch.next(), part.batches + 1)
            }
            Some(Piece { bytes, content: Content::Misplaced(part), .. }) if !is_within => {
                (bytes.end, part.next, part.batches) = (batch.end(), batch.next(), part.batches + 1)
            }
            _ => {
                let part = Run { first: batch.first, next: batch.next(), batches: 1, ..run };
                let content =
                    if is_within { Content::Sound(part) } else { Content::Misplaced(part) };
                parts.push(Piece::new(batch.position..batch.end(), content));
            }
        }
        Ok(())
    })?;
    Ok(parts)
}

/// Gives each misplaced piece a finding, or makes it part of the damaged batch that it lies in.
fn explain_misplaced(pieces: Vec<Piece>) -> Vec<Piece> {
    let (mut explained, mut is_joining) = (Vec::<Piece>::new(), false);
    for mut piece in pieces {
        let outer =
            explained.last_mut().filter(|last| last.remains().is_some_and(|it| !it.is_one_batch));
        let belongs = match piece.content {
            Content::Misplaced(_) => true,
            Content::Damaged(_) => is_joining,
            _ => false,
        };
        is_joining = false;
        if let Some(outer) = outer.filter(|_| belongs) {
            outer.bytes.end = piece.bytes.end;
            outer
                .finding
                .iter_mut()
                .for_each(|finding| finding.size = piece.bytes.end - finding.position);
            is_joining = piece.remains().is_none();
            continue;
        }
        if let Content::Misplaced(run) = piece.content {
            let detail = format!(
                "It claims offsets {} to {}, which other batches hold or which lie outside its \
                segment.",
                run.first,
                run.next.wrapping_sub(1)
            );
            piece.finding = Some(
                Finding::of_quirk(piece.bytes.clone(), Quirk::BatchOutOfOrder)
                    .with_detail(detail)
                    .into(),
            );
        }
        explained.push(piece);
    }
    explained
}
