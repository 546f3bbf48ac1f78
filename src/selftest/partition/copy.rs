//! Judges the copy that `repair` wrote, by what a consumer gets from it.

use std::collections::{BTreeMap, BTreeSet};

use super::promise::{Broken, Promise};
use super::served::Answer;
use super::specimen::{Original, Served, Specimen};
use super::trial::Repaired;
use super::witness::Hidden;
use crate::cases::partition::Fate;

impl Specimen {
    /// Judges Kafka's answer to the [question about](Self::question_about) the copy.
    pub fn copy_is_served(&self, repaired: &Repaired, kafka: &Answer) -> Result<(), Broken> {
        Promise::CopyIsServed.forbid(kafka.failure.clone())?;
        Promise::CopyIsServed.forbid(kafka.append_error.clone())?;
        self.copy_holds_the_records(repaired, kafka)?;
        let whole = &kafka.whole.records;
        for ((offset, _), reading) in self.probes().zip(&kafka.probes) {
            let passed = offset..reading.position;
            let right = Vec::from_iter(whole.iter().copied().filter(|it| passed.contains(&it.0)));
            let is_stuck = passed.is_empty() && whole.last().is_some_and(|last| last.0 >= offset);
            let wrong = reading.differs_from(&right).or(is_stuck.then(|| "is stuck".into()));
            let wrong = wrong.filter(|_| (kafka.log_start..kafka.log_end).contains(&offset));
            Promise::CopyIsServed.forbid(wrong.map(|it| format!("a fetch from {offset} {it}")))?;
        }
        // A look-up ends in a segment that has no timestamps, as one can once it has lost batches.
        if self.batches.iter().any(|batch| batch.magic == 0) && self.struck().next().is_some() {
            return Ok(());
        }
        for (time, &found) in self.times().into_iter().zip(&kafka.times) {
            let right = self.offset_at(time);
            let holder = self.batches.iter().find(|batch| batch.last_offset >= right);
            let is_spared = right >= 0 && holder.is_some_and(|batch| batch.spared_at.is_some());
            let is_due = is_spared && kafka.log_start == self.log_start;
            Promise::CopyIsServed.require(found == right || !is_due, || {
                format!("a look-up of time {time} gives {found}, not {right}")
            })?;
        }
        Ok(())
    }

    pub(super) fn copy_holds_the_records(
        &self,
        repaired: &Repaired,
        answer: &Answer,
    ) -> Result<(), Broken> {
        Promise::CopyIsServed.forbid(answer.whole.error.clone())?;
        if self.is_last_offset_in_doubt() && !repaired.report.doubts.is_empty() {
            return Ok(());
        }
        self.log_end_stays(answer.log_end)?;
        if self.hides_an_outcome() {
            return Ok(());
        }
        let got = self.at_old_offsets(repaired, &answer.whole.records)?;
        let from = if self.has_other_log_start() { answer.log_start } else { self.log_start };
        let until = self.due_below();
        for batch in &self.batches {
            let is_missed = |it: &Served| (from..until).contains(&it.0) && !got.contains(it);
            let Some((missed, _)) = self.visible(batch).find(is_missed) else { continue };
            let detail = || format!("offset {missed} is not served; {:?}", repaired.report);
            Promise::SparedRecordsStay.require(batch.spared_at.is_none(), detail)?;
            Promise::HeadersAreMended.require(!self.needs_only_a_mend(batch), detail)?;
            let mut listed = repaired.report.losses.iter().filter_map(|it| it.offsets.as_ref());
            // Among the cleaner's gaps, a lost batch and a wrong index can look the same.
            let is_doubted = self.may_be_a_gap(batch) && !repaired.report.doubts.is_empty();
            let is_listed = is_doubted || listed.any(|offsets| offsets.contains(&missed));
            Promise::LossesAreListed.require(is_listed || !self.can_be_missed(batch), detail)?;
        }
        Ok(())
    }

    /// A transaction stays open if a crash took its marker with no trace, and holds consumers up.
    fn due_below(&self) -> i64 {
        let told_end = self.told_end();
        let untold = self.struck().filter(|batch| batch.marker && batch.base_offset >= told_end);
        untold.filter_map(|marker| marker.transaction).min().unwrap_or(i64::MAX)
    }

    /// Whether anything is left to tell that the batch was there.
    fn can_be_missed(&self, batch: &Original) -> bool {
        !self.is_gone_unseen(batch) && batch.last_offset < self.told_end()
    }

    /// Whether the damage is to one field that no CRC covers.
    fn needs_only_a_mend(&self, batch: &Original) -> bool {
        let fields = [0..8, 8..12, 12..16, 16..17];
        let mut fields = fields.into_iter().take(if batch.magic == 2 { 4 } else { 2 });
        self.damage.len() == 1
            && self.struck().count() == 1
            && self.hidden().is_none()
            && self.damaged.files.get(&batch.file).map(Vec::len)
                == Some(self.sound.files[&batch.file].len())
            && fields.any(|field| self.is_struck_within(batch, field))
    }

    /// Checks that each record is one that was committed, and gives it the offset that it had.
    fn at_old_offsets(
        &self,
        repaired: &Repaired,
        served: &[Served],
    ) -> Result<BTreeSet<Served>, Broken> {
        let written =
            self.batches.iter().flat_map(|it| it.served().map(move |record| (record, it)));
        let written = BTreeMap::from_iter(written);
        // In a gap that the cleaner left, a batch's old place may be past knowing.
        let may_guess =
            self.hidden() == Some(Hidden::MovedInGap) || !repaired.report.doubts.is_empty();
        let mut got = BTreeSet::new();
        for &record in served {
            let is_moved = |(old, batch): &(&Served, &&Original)| {
                may_guess
                    && old.1 == record.1
                    && batch.spared_at.is_none()
                    && self.is_compacted(batch)
            };
            let found = written.get_key_value(&record).or_else(|| written.iter().find(is_moved));
            let wrong = match found {
                None => "was never written there",
                Some((_, batch)) if batch.fate == Fate::Aborted => "was aborted",
                Some((_, batch)) if !batch.is_deliverable() => "was not committed",
                Some((old, _)) if got.last() >= Some(old) => "is out of order",
                Some((old, _)) => {
                    got.insert(*old);
                    continue;
                }
            };
            let detail =
                format!("offset {} is served, but {wrong}; {:?}", record.0, repaired.report);
            return Err(Promise::NoWrongRecord.broken(detail));
        }
        Ok(got)
    }

    fn log_end_stays(&self, found: i64) -> Result<(), Broken> {
        let (holds, right) = match self.tells_exact_end() {
            true => (found == self.log_end, format!("{}", self.log_end)),
            false => (found >= self.told_end(), format!("at least {}", self.told_end())),
        };
        Promise::LogEndStays.require(holds, || format!("the log end is {found}, not {right}"))
    }

    /// Whatever lies in the place of a batch is in the copy or beside it, unless it is only zeros.
    pub(super) fn dropped_bytes_are_kept(
        &self,
        repaired: &Repaired,
        answer: &Answer,
    ) -> Result<(), Broken> {
        let kept = repaired.set_aside.values().chain(repaired.directory.files.values());
        let is_lost = |batch: &&Original| {
            let (before, after) = self.before_and_after(batch);
            let end = after.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            // A mend can change the fields before the CRC, and the CRC's own bytes are not the records.
            let remains = after.get(21..end).unwrap_or_default();
            let is_in_place = after.len() == before.len() && after[..12] == before[..12];
            let is_unmoved = self.damaged.files.get(&batch.file).map(Vec::len)
                == Some(self.sound.files[&batch.file].len());
            // The messages in a v0 wrapper have CRCs and offsets of their own, and can be taken out.
            let is_served = |record: Served| answer.whole.records.contains(&record);
            let is_unwrapped = batch.magic == 0
                && (batch.served().any(is_served) || batch.base_offset < answer.log_start);
            is_in_place
                && !is_unwrapped
                && is_unmoved
                && !kept.clone().any(|file| memchr::memmem::find(file, remains).is_some())
        };
        Promise::LossesAreListed.forbid(
            self.struck().find(is_lost).map(|batch| {
                format!("the bytes of the batch at {} are nowhere", batch.base_offset)
            }),
        )
    }
}
