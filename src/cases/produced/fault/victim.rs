//! The batch that a fault edits, with the means that many faults share.

use super::{Outcome, stored};
use crate::cases::encode::draft::{Blob, Draft, Number, Record, written};
use crate::cases::model::Batch;
use crate::cases::produced::Built;
use crate::kafka::catalogue::Codec;
use crate::kafka::produce::{Hazard, Settings, TimestampType};
use crate::kafka::received;

pub struct Victim<'a, 'b> {
    pub(super) model: &'a Batch,
    pub(super) draft: Draft<'a>,
    /// What is stored, with offsets from 0. A fault that gets past the broker corrects these.
    pub(super) records: Vec<received::Record>,
    /// The settings, and the requests before this one.
    pub(super) built: &'b mut Built,
    /// The record to edit.
    pub(super) target: usize,
    pub(super) dice: u32,
    /// Stands in for the whole written batch.
    bytes: Option<Vec<u8>>,
}

/// How the broker reads the records.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// As a consumer reads an uncompressed batch.
    Plain,
    /// As a consumer reads a compressed batch.
    Unpacked,
    /// With no regard for the length of a record.
    Skimmed,
}

impl<'a, 'b> Victim<'a, 'b> {
    pub fn new(
        model: &'a Batch,
        draft: Draft<'a>,
        records: Vec<received::Record>,
        built: &'b mut Built,
    ) -> Self {
        let marked = model.records.iter().position(|record| record.marked);
        let target = marked.unwrap_or(model.records.len() - 1);
        Self { model, draft, records, built, target, dice: 0, bytes: None }
    }

    /// Whether the batch is well within the limits on size, in any codec and framing.
    pub fn fits(&self) -> bool {
        let Settings { max_message_bytes, max_decompressed_bytes, segment_bytes, .. } =
            *self.settings();
        let limit = max_message_bytes.min(max_decompressed_bytes).min(segment_bytes);
        3 * self.draft.body().len() + 500 < limit as usize
    }

    pub fn finish(self) -> (Vec<u8>, Vec<received::Record>) {
        (self.bytes.unwrap_or_else(|| self.draft.to_bytes()), self.records)
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        let (dice, bound) = (self.dice as usize, choices.len());
        self.dice = (dice / bound) as u32;
        choices[dice % bound]
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.built.requests.settings
    }

    pub(super) fn keeps_create_time(&self) -> bool {
        self.settings().timestamp_type == TimestampType::CreateTime
    }

    pub(super) fn is_rebuilt(&self) -> bool {
        self.settings().codec.is_some_and(|codec| codec != self.draft.packing.codec)
    }

    pub(super) fn reading(&self) -> Reading {
        match self.draft.packing.codec {
            Codec::None => Reading::Plain,
            _ if self.is_rebuilt() => Reading::Unpacked,
            _ => Reading::Skimmed,
        }
    }

    /// The finished batch, for edits that nothing repairs.
    pub(super) fn wire(&mut self) -> &mut Vec<u8> {
        self.bytes.get_or_insert_with(|| self.draft.to_bytes())
    }

    pub(super) fn record(&mut self) -> &mut Record<'a> {
        &mut self.draft.records[self.target]
    }

    pub(super) fn last_record(&mut self) -> &mut Record<'a> {
        self.target = self.records.len() - 1;
        self.record()
    }

    pub(super) fn record_length(&mut self) -> i32 {
        written(|out| self.record().write_fields(out)).len() as i32
    }

    /// Gives the target this timestamp, and keeps the max timestamp true.
    pub(super) fn set_timestamp(&mut self, timestamp: i64) {
        self.record().timestamp_delta =
            Number::of(timestamp.wrapping_sub(self.draft.v2.base_timestamp));
        self.records[self.target].timestamp = timestamp;
        let timestamps = self.records.iter().map(|record| record.timestamp);
        self.draft.v2.max_timestamp = timestamps.fold(-1, i64::max);
    }

    pub(super) fn set_value(&mut self, length: usize) {
        self.records[self.target].value = Some(vec![b'a'; length]);
        self.record().value = Blob::owned(vec![b'a'; length]);
    }

    /// Lengthens the target's value until `measure` gives exactly `size`.
    pub(super) fn pad_to(&mut self, size: u32, measure: fn(&mut Self) -> usize) -> Option<()> {
        let mut length = size as usize;
        // The first guess gets the width of every varint right, and so the second is exact.
        for _ in 0..3 {
            self.set_value(length);
            length = (length + size as usize).checked_sub(measure(self))?;
        }
        (measure(self) == size as usize).then_some(())
    }

    /// The broker stores the batch, and a consumer fails on it.
    pub(super) fn unreadable(&mut self) -> Option<Outcome> {
        self.records.clear();
        stored([Hazard::StoredUnreadable])
    }
}
