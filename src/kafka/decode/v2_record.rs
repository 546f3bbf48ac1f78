//! The records of a v2 batch, as `DefaultRecord` reads them.

use super::batch::{Index, Slot};
use super::cursor::Cursor;
use super::fields::{FastFields, Fields, NeedsSlowPath};
use super::{BatchHeader, Error, Field};
use crate::kafka::catalogue::{ErrorId, Quirk, Quirks};

/// Reads the records of one batch, and compares them with its header.
#[derive(Clone)]
pub(super) struct RecordReader<'a> {
    header: &'a BatchHeader,
    count: usize,
    last_delta: i32,
    latest: i64,
}

impl<'a> RecordReader<'a> {
    #[inline]
    pub fn new(header: &'a BatchHeader, count: usize) -> Self {
        Self { header, count, last_delta: -1, latest: i64::MIN }
    }

    /// Indexes the records from `at` on while the fast reader can take them. Gives where it stopped.
    #[inline(never)]
    pub fn read_fast(&mut self, bytes: &[u8], mut at: usize, index: &mut Index) -> usize {
        // A copy can stay in registers.
        let mut reader = self.clone();
        index.fill(self.count, |slot| {
            let mut fields = FastFields::new(&bytes[at..])?;
            slot.start = at as u32;
            let length = fields.read_varint(Field::RecordLength)?;
            // The next start hangs on the length alone, so the CPU works on several records at once.
            let end = at + fields.at() + length as usize;
            reader.read(&mut fields, length, slot)?;
            at = end;
            Ok::<_, NeedsSlowPath>(())
        });
        *self = reader;
        at
    }

    /// Reads any record that begins at `start`. The cursor stands after its `length`.
    #[inline(never)]
    pub fn read_any(
        &mut self,
        cursor: &mut Cursor<'_>,
        start: usize,
        length: i32,
    ) -> Result<Slot, Error> {
        let mut slot = Slot { start: start as u32, ..Slot::default() };
        let mut fields = Cursor::new(&cursor.bytes[start..], cursor.at - start);
        self.read(&mut fields, length, &mut slot).map_err(|error| error.shifted(start))?;
        cursor.at = start + fields.at;
        cursor.quirks |= fields.quirks;
        Ok(slot)
    }

    #[inline(always)]
    pub fn read<F: Fields>(
        &mut self,
        fields: &mut F,
        length: i32,
        slot: &mut Slot,
    ) -> Result<(), F::Stop> {
        let body = fields.at();
        let attributes = fields.read_byte(Field::RecordAttributes)?;
        fields.odd_if(attributes != 0, Quirk::UnusedAttributeBits)?;

        let timestamp_delta = fields.read_varlong(Field::TimestampDelta)?;
        let (created, wrapped) = self.header.base_timestamp.overflowing_add(timestamp_delta);
        fields.odd_if(wrapped, Quirk::OddTimestamp)?;
        slot.timestamp =
            if self.header.is_log_append_time() { self.header.max_timestamp } else { created };
        fields.odd_if(slot.timestamp < -1, Quirk::OddTimestamp)?;
        self.latest = self.latest.max(slot.timestamp);

        let offset_delta = fields.read_varint(Field::OffsetDelta)?;
        fields.odd_if(offset_delta <= self.last_delta, Quirk::UnorderedOffsets)?;
        slot.offset = self.header.base_offset.wrapping_add(offset_delta.into());

        slot.key = fields.read_blob(Field::KeyLength)?;
        slot.value = fields.read_blob(Field::ValueLength)?;
        let count_at = fields.at();
        let header_count = fields.read_varint(Field::HeaderCount)?;
        (slot.headers_at, slot.header_count) = (fields.at() as u32, header_count as u32);
        if header_count != 0 {
            std::hint::cold_path();
            fields.aside(move |fields| check_headers(fields, header_count, count_at))?;
        }

        let consumed = (fields.at() - body) as i32;
        if consumed != length && F::HAS_END {
            let defect = ErrorId::RecordSizeMismatch.with_both(length, consumed);
            return Err(Error::new(defect, Field::RecordLength, 0).into());
        }
        // Set last, as a record that stops the quick reader is read again.
        self.last_delta = offset_delta;
        Ok(())
    }

    /// Adds to `quirks` where the records and the header disagree.
    #[inline]
    pub fn finish(self, mut quirks: Quirks) -> Quirks {
        let declared_delta = self.header.last_offset.wrapping_sub(self.header.base_offset);
        quirks.add_if(i64::from(self.last_delta) > declared_delta, Quirk::WrongLastOffset);
        let differs = self.count > 0 && self.latest != self.header.max_timestamp;
        quirks.add_if(differs, Quirk::WrongMaxTimestamp);
        quirks
    }
}

#[inline(always)]
fn check_headers<F: Fields>(fields: &mut F, count: i32, at: usize) -> Result<(), F::Stop> {
    let refuse = |id: ErrorId| Err(Error::new(id.with(count), Field::HeaderCount, at).into());
    if count < 0 {
        return refuse(ErrorId::NegativeHeaderCount);
    }
    if count as usize > fields.bytes().len() - fields.at() && F::HAS_END {
        return refuse(ErrorId::HeaderCountTooLarge);
    }
    for _ in 0..count {
        let key_at = fields.at();
        let span = fields.read_blob(Field::HeaderKeyLength)?;
        let Some(key) = span.of(fields.bytes()) else {
            let defect = ErrorId::NegativeHeaderKey.with(span.length);
            return Err(Error::new(defect, Field::HeaderKeyLength, key_at).into());
        };
        let is_text = key.is_ascii() || str::from_utf8(key).is_ok();
        fields.odd_if(key.is_empty() || !is_text, Quirk::OddHeaderKey)?;
        fields.read_blob(Field::HeaderValueLength)?;
    }
    Ok(())
}

// The fuzz guide compiles this file too, without the rest of the crate.
#[cfg(all(test, feature = "proptest"))]
mod tests {
    use super::*;
    use crate::cases::model::{Batch, Log, Record};
    use crate::kafka::catalogue::{Codec, Entry};
    use crate::kafka::decode::Decoder;

    /// Verdicts are the same either way, so only this shows that the quick way is taken.
    #[test]
    fn varints_of_up_to_three_bytes_take_the_fast_path() {
        let record = |size: usize| Record {
            gap: size as u32,
            timestamp: 1_000_000 - size as i64,
            key: (size > 0).then(|| vec![0; size]),
            value: Some(vec![0; size + 4]),
            headers: vec![("h".into(), None); size / 100],
            marked: false,
        };
        let records = [200_000, 9000, 200, 1, 0].map(record);
        let log = Log { batches: vec![Batch::new(2, Codec::None, records)], ..Log::default() };
        let (bytes, mut decoder) = (log.encode(), Decoder::new());
        let header = decoder.decode(Entry::Fetch, &bytes).unwrap().header;
        decoder.index.clear();
        let end = RecordReader::new(&header, 5).read_fast(&bytes, 61, &mut decoder.index);
        assert_eq!((end, decoder.index.len()), (bytes.len(), 5));
    }
}
