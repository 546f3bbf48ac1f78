//! Edits of one opened batch.

use super::values::Dice;
use crate::cases::encode::draft::{Blob, Draft, Message, Number, Record, Shape, written};
use crate::cases::generate::{Draw, Generator};
use crate::kafka::catalogue::Codec;

pub fn edit_plain_message(draft: &mut Draft<'_>, dice: &mut Dice) {
    edit_message(&mut draft.head, dice);
    if dice.one_in(3) {
        edit_message(&mut draft.head, dice);
    }
}

/// Edits what lies outside the payload.
pub fn edit_head(draft: &mut Draft<'_>, dice: &mut Dice) {
    let v2 = &mut draft.v2;
    match dice.below(12) {
        0..3 if draft.shape == Shape::Wrapper => dice.edit_i64(&mut draft.head.offset),
        _ if draft.shape == Shape::Wrapper => edit_message(&mut draft.head, dice),
        0..3 => dice.edit_i32(v2.count.get_or_insert(draft.records.len() as i32)),
        3 => dice.edit_i32(&mut v2.last_offset_delta),
        4 => dice.edit_i64(&mut v2.base_timestamp),
        5 => dice.edit_i64(&mut v2.max_timestamp),
        6 => match dice.below(4) {
            0 => dice.edit_i32(&mut v2.leader_epoch),
            1 => dice.edit_i64(&mut v2.producer_id),
            2 => v2.producer_epoch = dice.number(v2.producer_epoch.into(), 16) as i16,
            _ => dice.edit_i32(&mut v2.base_sequence),
        },
        7 | 8 => draft.head.attributes ^= 1 << dice.pick(&[3, 4, 5, 6, 3, 4, 5, 6, 7, 8, 15]),
        _ => {
            let size = 49 + draft.payload.as_ref().map_or(0, |payload| payload.len());
            edit_frame(&mut draft.head, size, dice);
        }
    }
}

/// Edits the records or inner messages, and sometimes the head along with them.
pub fn edit_contents(draft: &mut Draft<'_>, dice: &mut Dice) -> Option<()> {
    for _ in 0..dice.pick(&[1, 1, 1, 2, 2, 4]) {
        let listed = draft.records.len().max(draft.inner.len());
        let index = if dice.one_in(3) { listed.saturating_sub(1) } else { dice.below(listed) };
        match dice.below(16) {
            0 | 1 => {
                let mut body = draft.body();
                dice.edit_payload(&mut body);
                draft.set_body(body);
            }
            2 | 3 if !draft.tail.is_empty() => {
                draft.tail = Default::default();
                draft.v2.count = None;
            }
            _ if listed == 0 => dice.edit_bytes(draft.tail.to_mut()),
            2..6 => {
                dice.edit_list(&mut draft.records);
                dice.edit_list(&mut draft.inner);
                if !dice.one_in(4) {
                    renumber(draft);
                }
            }
            6 => edit_head(draft, dice),
            7 if draft.shape == Shape::Wrapper => {
                draft.head.offset =
                    draft.inner.get(index)?.offset.wrapping_add(dice.pick(&[0, -1, 1]));
            }
            _ if draft.shape == Shape::Wrapper => edit_message(draft.inner.get_mut(index)?, dice),
            _ => edit_record(draft.records.get_mut(index)?, dice),
        }
    }
    if draft.shape == Shape::V2 && !dice.one_in(4) {
        repair_max_timestamp(draft);
    }
    Some(())
}

/// Takes the batch's numbers or its sizes to a boundary.
pub fn push_to_limits(draft: &mut Draft<'_>, generator: &Generator, dice: &mut Dice) -> Option<()> {
    if generator.settings.is_small() || dice.one_in(3) {
        push_to_extremes(draft, dice);
        return Some(());
    }
    stretch(draft, dice)
}

/// Sets several numbers at once to the ends of their ranges, where sums of them overflow.
fn push_to_extremes(draft: &mut Draft<'_>, dice: &mut Dice) {
    let v2 = &mut draft.v2;
    let wide = [&mut draft.head.offset, &mut v2.base_timestamp, &mut v2.max_timestamp];
    let inner = draft.inner.iter_mut().map(|message| &mut message.offset);
    wide.into_iter().chain(inner).for_each(|field| *field = dice.maybe_extreme(*field, 64));
    for field in [&mut v2.last_offset_delta, &mut v2.base_sequence] {
        *field = dice.maybe_extreme((*field).into(), 32) as i32;
    }
    for record in &mut draft.records {
        for (delta, bits) in [(&mut record.timestamp_delta, 64), (&mut record.offset_delta, 32)] {
            delta.value = delta.value.map(|old| dice.maybe_extreme(old, bits));
        }
    }
}

/// Grows a list, or the contents of one record, to beside a boundary.
fn stretch(draft: &mut Draft<'_>, dice: &mut Dice) -> Option<()> {
    let index = dice.below(draft.records.len().max(draft.inner.len()));
    match (dice.below(4), draft.records.get_mut(index)) {
        (0, _) => {
            dice.stretch_list(&mut draft.records);
            dice.stretch_list(&mut draft.inner);
            renumber(draft);
        }
        (1, Some(record)) => {
            record.headers.push((Blob::owned("h"), Blob::default()));
            dice.stretch_list(&mut record.headers);
        }
        (_, Some(Record { key, value, headers, .. })) => {
            let header = headers.last_mut().into_iter().flat_map(|(key, value)| [key, value]);
            dice.stretch_blobs([key, value].into_iter().chain(header));
        }
        (_, None) => {
            let Message { key, value, .. } = draft.inner.get_mut(index)?;
            dice.stretch_blobs([key, value].into_iter());
        }
    }
    Some(())
}

/// Picks a new framing, and now and then a new codec.
pub fn repack(draft: &mut Draft<'_>, generator: &Generator, dice: &mut Dice) {
    if dice.one_in(4) {
        change_codec(draft, generator, dice);
    }
    let entropy = [(); 3].map(|()| dice.seed().to_le_bytes());
    let mut entropy = arbitrary::Unstructured::new(entropy.as_flattened());
    draft.packing = Draw::new(&mut entropy, &generator.settings).packing(draft.packing.codec);
}

/// If the batch has no codec, tries some of the generator's formats for one.
pub fn compress(draft: &mut Draft<'_>, generator: &Generator, dice: &mut Dice) {
    for _ in 0..generator.formats.len() {
        if draft.packing.codec == Codec::None {
            change_codec(draft, generator, dice);
        }
    }
}

/// Picks one of the generator's formats, and takes its codec if the batch can.
fn change_codec(draft: &mut Draft<'_>, generator: &Generator, dice: &mut Dice) {
    let (magic, codec) = dice.pick(&generator.formats);
    if (magic == 2) == (draft.shape == Shape::V2) && (magic == 2 || codec != Codec::None) {
        draft.packing.codec = codec;
        draft.head.attributes = draft.head.attributes & !7 | codec as i16;
    }
}

/// Makes the offsets rise again, and the count and last offset agree with them.
pub fn renumber(draft: &mut Draft<'_>) {
    let mut last = -1_i64;
    let mut rising = |offset: i64| {
        last = offset.max(last.saturating_add(1));
        last
    };
    for message in &mut draft.inner {
        message.offset = rising(message.offset);
    }
    for record in &mut draft.records {
        record.offset_delta.value = record.offset_delta.value.map(&mut rising);
    }
    draft.v2.count = None;
    draft.v2.last_offset_delta = draft.v2.last_offset_delta.max(last as i32);
    if draft.shape == Shape::Wrapper && (draft.head.magic == 0 || draft.head.offset < last) {
        draft.head.offset = last;
    }
}

fn repair_max_timestamp(draft: &mut Draft<'_>) {
    let latest = draft.records.iter().filter_map(|record| record.timestamp_delta.value).max();
    if let Some(delta) =
        latest.filter(|_| draft.head.attributes & crate::cases::encode::LOG_APPEND_TIME == 0)
    {
        draft.v2.max_timestamp = draft.v2.base_timestamp.wrapping_add(delta);
    }
}

/// Edits a field that every format has.
fn edit_frame(head: &mut Message<'_>, true_size: usize, dice: &mut Dice) {
    match dice.below(12) {
        0..4 => dice.edit_i64(&mut head.offset),
        4..7 => head.magic = dice.pick(&[0, 1, 2, 3, -1, -1, 127, -128]),
        7..10 => head.attributes ^= 1 << dice.below(8),
        10 => dice.edit_i32(head.size.insert(true_size as i32)),
        _ => head.crc_error = 1 << dice.below(32),
    }
}

fn edit_message(message: &mut Message<'_>, dice: &mut Dice) {
    match dice.below(12) {
        0..2 => dice.edit_blob(&mut message.key),
        2..4 => dice.edit_blob(&mut message.value),
        4 => message.timestamp.iter_mut().for_each(|timestamp| dice.edit_i64(timestamp)),
        5 if message.trailing.is_empty() && dice.one_in(2) => {
            dice.edit_bytes(message.trailing.to_mut())
        }
        5 => {
            message.trailing = Default::default();
            message.magic = dice.pick(&[0, 1]);
            message.timestamp = (message.magic == 1).then(|| message.timestamp.unwrap_or(0));
        }
        _ => edit_frame(message, written(|out| message.write(out)).len() - 12, dice),
    }
}

fn edit_record(record: &mut Record<'_>, dice: &mut Dice) {
    let header = dice.below(record.headers.len());
    match dice.below(16) {
        0 | 1 => {
            let true_length = written(|out| record.write_fields(out)).len();
            dice.edit_number(&mut record.length, true_length, 32);
        }
        2 => record.attributes ^= 1 << dice.below(8),
        3 | 4 => dice.edit_number(&mut record.timestamp_delta, 0, 64),
        5 => dice.edit_number(&mut record.offset_delta, 0, 32),
        6 | 7 => dice.edit_blob(&mut record.key),
        8 | 9 => dice.edit_blob(&mut record.value),
        10 => dice.edit_number(&mut record.header_count, record.headers.len(), 32),
        _ if record.headers.is_empty() => {
            record.headers.push((Blob::owned("h"), record.key.clone()));
            record.header_count = Number::default();
        }
        11 | 12 => dice.edit_list(&mut record.headers),
        13 | 14 => dice.edit_blob(&mut record.headers[header].0),
        _ => dice.edit_blob(&mut record.headers[header].1),
    }
}
