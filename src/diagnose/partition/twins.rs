//! Tells whether batches that are out of place are only second copies of ones that are in place.

use std::collections::BTreeSet;
use std::io;

use super::Directory;
use super::inventory::Inventory;
use super::segment::{Content, Piece, Segment};
use crate::diagnose::Reader;
use crate::kafka::decode::Head;
use crate::kafka::decode::head::v2;

/// More batches than this are not compared, and count as having no twin.
const MAX_COMPARED: usize = 1 << 20;

/// The place of a segment, and of a piece in that.
pub type Place = (usize, usize);

fn pieces(segments: &[Segment]) -> impl Iterator<Item = (Place, &Piece)> {
    segments.iter().enumerate().flat_map(|(at, segment)| {
        segment.pieces.iter().enumerate().map(move |(nth, piece)| ((at, nth), piece))
    })
}

/// Marks as misplaced each single batch that is a copy, which would otherwise be given an offset
/// of its own: one from another segment, or one that was written again where offsets are free.
pub fn mark_copies(
    segments: &mut [Segment],
    inventory: &Inventory,
    directory: &dyn Directory,
    reader: &mut Reader<'_>,
) -> io::Result<()> {
    let is_suspect = |&((at, nth), piece): &(Place, &Piece)| {
        let Some(run) = piece.run().filter(|run| run.batches == 1) else { return false };
        let (segment, next) = (&segments[at], segments.get(at + 1));
        let has_free_offsets = inventory.is_open(&segment.files)
            || inventory.around.cleaned_below > Some(segment.base);
        let steps_back = || {
            let before = segment.pieces[..nth].iter().rev().find_map(Piece::run);
            before.is_some_and(|before| run.first < before.next)
        };
        !(segment.base..next.map_or(i64::MAX, |next| next.base)).contains(&run.first)
            || (has_free_offsets && steps_back())
    };
    let suspects = BTreeSet::from_iter(pieces(segments).filter(is_suspect).map(|it| it.0));
    for &(at, nth) in suspects.difference(&without_twin(segments, &suspects, directory, reader)?) {
        let piece = &mut segments[at].pieces[nth];
        piece.content = piece.run().map_or(piece.content, Content::Misplaced);
    }
    Ok(())
}

/// The misplaced pieces that hold a batch which the log has nowhere else.
pub fn unmatched(
    segments: &[Segment],
    directory: &dyn Directory,
    reader: &mut Reader<'_>,
) -> io::Result<BTreeSet<Place>> {
    let misplaced = pieces(segments).filter(|it| matches!(it.1.content, Content::Misplaced(_)));
    without_twin(segments, &misplaced.map(|it| it.0).collect(), directory, reader)
}

/// Those of `suspects` with a batch whose offset and CRC no other sound batch has.
fn without_twin(
    segments: &[Segment],
    suspects: &BTreeSet<Place>,
    directory: &dyn Directory,
    reader: &mut Reader<'_>,
) -> io::Result<BTreeSet<Place>> {
    let (mut alone, mut sought) = (BTreeSet::new(), BTreeSet::new());
    let from = |first| (first, 0, (0, 0));
    let holders = pieces(segments).map(|it| it.0).filter(|place| !suspects.contains(place));
    for place in suspects.iter().copied().chain(holders) {
        let (segment, is_suspect) = (&segments[place.0], suspects.contains(&place));
        let piece = &segment.pieces[place.1];
        let holds_one = piece.run().is_some_and(|run| {
            let next = sought.range(from(run.first)..).next();
            next.is_some_and(|sought: &(i64, u32, Place)| sought.0 < run.next)
        });
        let log = if is_suspect || holds_one { segment.open_log(directory)? } else { None };
        let Some(log) = log else { continue };
        log.mended(&segment.mends).walk(piece.bytes.clone(), reader, |batch| {
            let first = batch.first;
            if is_suspect && sought.len() >= MAX_COMPARED {
                alone.insert(place);
            } else if is_suspect
                || sought.range(from(first)..).next().is_some_and(|it| it.0 == first)
            {
                let header: [u8; v2::RECORDS_AT] = log.array(batch.position, batch.end())?;
                let crc = Head(&header).stored_crc();
                if is_suspect {
                    sought.insert((first, crc, place));
                } else {
                    let twins = (first, crc, (0, 0))..=(first, crc, (usize::MAX, 0));
                    sought.extract_if(twins, |_| true).for_each(drop);
                }
            }
            Ok(())
        })?;
    }
    alone.extend(sought.into_iter().map(|(.., place)| place));
    Ok(alone)
}
