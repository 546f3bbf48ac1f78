//! Shrinks bytes that have no model, such as a fuzzer's crash file.

use super::removals;
use crate::cases::encode::draft::{Blob, Draft, Shape};
use crate::cases::encode::open;
use crate::kafka::catalogue::Codec;
use crate::kafka::decode::Decoder;

/// The smallest log found that `fails` holds for. It must hold for `log`.
///
/// It drops batches, records, compression and contents, and repairs sizes and CRCs as it goes.
pub fn bytes(mut log: Vec<u8>, mut fails: impl FnMut(&[u8]) -> bool) -> Vec<u8> {
    let mut decoder = Decoder::with_limit(16 << 20);
    loop {
        let mut smaller = None;
        // Dropping compression can add bytes, and is simpler all the same.
        let weight = |log: &[u8]| (compressed_batches(log), log.len());
        let to_beat = weight(&log);
        offer_candidates(&log, &mut decoder, &mut |candidate| {
            if smaller.is_none() && weight(&candidate) < to_beat && fails(&candidate) {
                smaller = Some(candidate);
            }
            smaller.is_some()
        });
        match smaller {
            Some(candidate) => log = candidate,
            None => return log,
        }
    }
}

fn compressed_batches(log: &[u8]) -> usize {
    let drafts = open::split(log).0.into_iter().filter_map(open::open);
    drafts.filter(|draft| draft.packing.codec != Codec::None).count()
}

/// Takes a candidate, and says whether to stop.
type Offer<'a, T> = &'a mut dyn FnMut(T) -> bool;

fn offer_candidates(log: &[u8], decoder: &mut Decoder, offer: Offer<'_, Vec<u8>>) -> bool {
    let (mut parts, rest) = open::split(log);
    let whole = parts.len();
    parts.push(rest);
    let replaced = |range: std::ops::Range<usize>, with: &[u8]| {
        [&parts[..range.start], &[with], &parts[range.end..]].concat().concat()
    };
    removals(parts.len()).any(|range| offer(replaced(range, &[])))
        || (0..whole).any(|index| {
            let mut offer = |draft: Draft<'_>| offer(replaced(index..index + 1, &draft.to_bytes()));
            open::open(parts[index]).is_some_and(|draft| offer_drafts(draft, decoder, &mut offer))
        })
        || removals(log.len()).any(|range| offer([&log[..range.start], &log[range.end..]].concat()))
}

fn offer_drafts(
    packed: Draft<'_>,
    decoder: &mut Decoder,
    offer: &mut dyn FnMut(Draft<'_>) -> bool,
) -> bool {
    let payload = packed.payload.clone().unwrap_or_default();
    let body = decoder.decompress(packed.packing.codec, packed.head.magic, &payload);
    let mut opened = packed.clone();
    opened.fill_from(body);
    let mut edited = |base: &Draft<'_>, edit: &dyn Fn(&mut Draft<'_>)| {
        let mut draft = base.clone();
        edit(&mut draft);
        offer(draft)
    };
    let listed = opened.records.len().max(opened.inner.len());
    edited(&opened, &|draft| {
        if draft.shape == Shape::V2 {
            draft.head.attributes &= !7;
            draft.packing.codec = Codec::None;
        }
    }) || removals(listed).any(|range| {
        edited(&opened, &|draft| match draft.shape {
            Shape::V2 => drop(draft.records.drain(range.clone())),
            _ => drop(draft.inner.drain(range.clone())),
        })
    }) || (0..5 * listed.clamp(1, 8))
        .any(|nth| edited(&opened, &|draft| empty_field(draft, nth / 5, nth % 5)))
        || removals(opened.tail.len())
            .any(|range| edited(&opened, &|draft| drop(draft.tail.to_mut().drain(range.clone()))))
        || removals(payload.len()).any(|range| {
            edited(&packed, &|draft| {
                draft.payload.iter_mut().for_each(|p| drop(p.to_mut().drain(range.clone())))
            })
        })
}

/// Nulls or halves the key or value of a record, or drops its headers.
fn empty_field(draft: &mut Draft<'_>, index: usize, way: usize) {
    let (key, value) = match (draft.records.get_mut(index), draft.inner.get_mut(index)) {
        (Some(record), _) if way == 4 => return record.headers.clear(),
        (Some(record), _) => (&mut record.key, &mut record.value),
        (_, Some(message)) => (&mut message.key, &mut message.value),
        _ => (&mut draft.head.key, &mut draft.head.value),
    };
    let blob = if way.is_multiple_of(2) { key } else { value };
    let half = &blob.content()[..blob.content().len() / 2];
    *blob = if way < 2 { Blob::default() } else { Blob::owned(half) };
}
