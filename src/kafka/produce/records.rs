//! The checks on each record, as in `LogValidator.validateRecord`.

use super::{RecordError, Refusal, Rule, Settings, TimestampType};
use crate::kafka::decode::Batch;
use crate::kafka::decode::skim::Outline;

const NO_TIMESTAMP: i64 = -1;

/// What the broker learns from the records of a batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Summary {
    /// Never under -1.
    pub max_timestamp: i64,
    pub numbered_from_zero: bool,
}

/// The records that broke a rule. Their messages are made on demand, as there can be millions.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rejected {
    records: Vec<(u32, Rule, Outline)>,
    partition: String,
    earliest: i64,
    latest: i64,
    skimmed: bool,
}

#[inline]
pub(super) fn check(
    batch: &Batch<'_>,
    skimmed: bool,
    settings: &Settings,
    partition: &str,
    now: i64,
) -> Result<Summary, Refusal> {
    // One pass without branches clears nearly every batch.
    let (mut earliest, mut latest, mut key_signs, mut misnumbered) = (i64::MAX, i64::MIN, 0, 0);
    for (index, record) in batch.outlines().enumerate() {
        earliest = earliest.min(record.timestamp);
        latest = latest.max(record.timestamp);
        key_signs |= record.key_length;
        misnumbered |= record.offset ^ index as i64;
    }
    let suspect = (settings.compacted && key_signs < 0)
        || batch.header.is_log_append_time()
        // Kafka's sums wrap, so the two ends speak for the rest only while nothing is negative.
        || (earliest | now) < 0
        || is_out_of_range(earliest, settings, now)
        || is_out_of_range(latest, settings, now);
    if suspect {
        check_each(batch, skimmed, settings, partition, now)?;
    }
    Ok(Summary { max_timestamp: latest.max(NO_TIMESTAMP), numbered_from_zero: misnumbered == 0 })
}

#[inline]
fn is_out_of_range(timestamp: i64, settings: &Settings, now: i64) -> bool {
    let behind = now.wrapping_sub(timestamp);
    behind > settings.before_max_ms || behind.wrapping_neg() > settings.after_max_ms
}

#[inline(never)]
fn check_each(
    batch: &Batch<'_>,
    skimmed: bool,
    settings: &Settings,
    partition: &str,
    now: i64,
) -> Result<(), Refusal> {
    let broken_by = |Outline { timestamp, key_length, .. }| {
        if settings.compacted && key_length < 0 {
            Some(Rule::KeyRequired)
        } else if settings.timestamp_type == TimestampType::CreateTime && timestamp != NO_TIMESTAMP
        {
            is_out_of_range(timestamp, settings, now).then_some(Rule::TimestampRange)
        } else {
            batch.header.is_log_append_time().then_some(Rule::TimestampType)
        }
    };
    let numbered = batch.outlines().zip(0..);
    let records: Vec<_> =
        numbered.filter_map(|(record, index)| Some((index, broken_by(record)?, record))).collect();
    if records.is_empty() {
        return Ok(());
    }
    let earliest = now.wrapping_sub(settings.before_max_ms);
    let latest = now.wrapping_add(settings.after_max_ms);
    Err(Rejected { records, partition: partition.into(), earliest, latest, skimmed }.refusal())
}

impl Rejected {
    pub const NONE: Self = Self {
        records: Vec::new(),
        partition: String::new(),
        earliest: 0,
        latest: 0,
        skimmed: false,
    };

    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        self.records.iter().map(|record| record.1)
    }

    pub fn errors(&self) -> impl ExactSizeIterator<Item = RecordError> {
        self.records.iter().map(|&(index, rule, record)| {
            let message = match rule {
                Rule::KeyRequired => rule.message(&[&self.partition]),
                Rule::TimestampRange => {
                    rule.message(&[&record.timestamp, &record.offset, &self.earliest, &self.latest])
                }
                _ => rule.message(&[&self.as_java_prints(record)]),
            };
            RecordError { index: index as usize, rule, message }
        })
    }

    fn as_java_prints(&self, record: Outline) -> String {
        let Outline { offset, timestamp, key_length, value_length } = record;
        let (class, key, value) = match self.skimmed {
            true => ("PartialDefaultRecord", key_length, value_length),
            false => ("DefaultRecord", key_length.max(0), value_length.max(0)),
        };
        format!(
            "{class}(offset={offset}, timestamp={timestamp}, key={key} bytes, value={value} bytes)"
        )
    }

    fn refusal(self) -> Refusal {
        let refusal = if self.rules().all(|rule| rule == Rule::KeyRequired) {
            let shown = |RecordError { index, message, .. }| {
                format!("RecordError(batchIndex={index}, message='{message}')")
            };
            let first: Vec<_> = self.errors().take(3).map(shown).collect();
            Rule::RejectedRecords
                .refusal(&[&self.records.len(), &format!("[{}]", first.join(", "))])
        } else {
            Rule::RejectedTimestamps.refusal(&[])
        };
        Refusal { rejected: Some(Box::new(self)), ..refusal }
    }
}
