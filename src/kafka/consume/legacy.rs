//! Magic 0 and 1 in Kafka's consumer.
//!
//! It never checks a wrapper's own CRC. It checks each message only as it hands it out, so damage
//! below the position goes unseen, and the messages before a damaged one are delivered.

use super::reader::{Delivery, Error};
use crate::kafka::catalogue::{Codec, Entry, ErrorId};
use crate::kafka::decode::head::{Head, legacy};
use crate::kafka::decode::{self, Decoder, Field, Position, Record, frame};

const LOG_APPEND_TIME: u8 = 0x08;

/// What a wrapper changes in its messages.
#[derive(Clone, Copy, Default)]
struct Wrapper {
    offset_shift: i64,
    append_time: Option<i64>,
}

pub fn read(decoder: &mut Decoder, batch: Head<'_>, delivery: &mut Delivery) -> Result<(), Error> {
    if let Ok(sound) = decoder.decode(Entry::Fetch, batch.0) {
        sound.records().for_each(|record| delivery.offer(record, false));
        return Ok(());
    }
    if !batch.is_wrapper() {
        return read_message(decoder, batch, Wrapper::default(), delivery);
    }
    // This entry checks no CRC.
    match decoder.decode(Entry::Legacy, batch.0) {
        Err(error) if !lies_in_one_message(&error) => return Err(error.into()),
        _ => {}
    }
    let content = decoder.decompressed().to_vec();
    let messages = split(&content);
    let wrapper = Wrapper::of(batch, messages.last().map_or(0, |last| last.offset()));
    messages.into_iter().try_for_each(|message| match message.legacy_attributes() & 7 {
        0 => read_message(decoder, message, wrapper, delivery),
        id if usize::from(id) < Codec::ALL.len() => {
            Err(Error::Malformed(ErrorId::NestedCompression.into()))
        }
        id => Err(Error::Malformed(ErrorId::UnknownCodec.with(id))),
    })
}

impl Wrapper {
    fn of(batch: Head<'_>, last_inner_offset: i64) -> Self {
        if batch.magic() == 0 {
            return Self::default();
        }
        let (offset, attributes) = (batch.offset(), batch.legacy_attributes());
        Self {
            offset_shift: if offset == 0 { 0 } else { offset.wrapping_sub(last_inner_offset) },
            append_time: (attributes & LOG_APPEND_TIME != 0).then(|| batch.v1_timestamp()),
        }
    }
}

fn read_message(
    decoder: &mut Decoder,
    message: Head<'_>,
    wrapper: Wrapper,
    delivery: &mut Delivery,
) -> Result<(), Error> {
    let offset = message.offset().wrapping_add(wrapper.offset_shift);
    if offset < delivery.position {
        return Ok(());
    }
    let computed = libdeflater::crc32(&message.0[legacy::CRC_AT + 4..]);
    frame::check_crc(message.0, legacy::CRC_AT, computed)?;
    let append_time = wrapper.append_time.filter(|_| message.magic() == 1);
    for record in decoder.decode(Entry::Legacy, message.0)?.records() {
        let timestamp = append_time.unwrap_or(record.timestamp);
        delivery.offer(Record { offset, timestamp, ..record }, false);
    }
    Ok(())
}

/// Whether the wrapper was decompressed and split without fault.
fn lies_in_one_message(error: &decode::Error) -> bool {
    matches!(error.position, Position::Decompressed(_))
        && matches!(error.field, Field::Attributes | Field::KeyLength | Field::ValueLength)
}

fn split(mut content: &[u8]) -> Vec<Head<'_>> {
    let next = || {
        let size = frame::next_size(Entry::Legacy, content, content.len()).ok()??;
        content.split_off(..size).map(Head)
    };
    std::iter::from_fn(next).collect()
}
