//! Judges what `check` said: by the damage that was done, and by what Kafka then did.

use std::collections::BTreeSet;

use super::promise::{Broken, Promise};
use super::served::{Start, Verdict};
use super::specimen::{Original, segments};
use super::trial::{Trial, describe, problems};
use super::witness::EPOCHS;
use crate::diagnose::partition::{FileFinding, Restart};
use crate::diagnose::{Condition, FindingKind};

const LEADER_EPOCH: std::ops::Range<usize> = 12..16;

impl Trial<'_> {
    fn problems(&self) -> impl Iterator<Item = &FileFinding> {
        self.report.iter().flat_map(problems)
    }

    /// The offsets that `check` tells a consumer to seek to, in order.
    pub fn seeks(&self) -> Vec<i64> {
        let all = self.report.iter().flat_map(|report| &report.findings);
        Vec::from_iter(BTreeSet::from_iter(all.filter_map(|found| found.finding.seek_to)))
    }

    pub(super) fn findings_fit_the_damage(&self) -> Result<(), Broken> {
        let specimen = self.specimen;
        if self.passes_check() && specimen.hidden().is_none() {
            let is_harmed = |batch: &&Original| {
                // Kafka reads neither a leader epoch nor the offset of a v0 wrapper.
                let unread = if batch.magic == 2 { LEADER_EPOCH } else { 0..8 };
                specimen.visible(batch).next().is_some()
                    && !specimen.is_struck_within(batch, unread)
            };
            let lost = specimen.struck().find(is_harmed);
            Promise::HarmIsFound.forbid(lost.map(|batch| {
                format!("check passes, though the batch at {} is damaged", batch.base_offset)
            }))?;
        }
        // Where the cleaner left gaps, either of two batches that overlap can be the wrong one.
        if specimen.struck().any(|batch| specimen.is_compacted(batch)) {
            return Ok(());
        }
        for found in self.problems() {
            let range = found.finding.position as usize..found.finding.end() as usize;
            let is_blamed = |batch: &&Original| {
                batch.file == found.file
                    && batch.spared_at == Some(batch.position)
                    && !self.is_one_word_against_another(found, batch)
                    && (range.start <= batch.position && batch.position + batch.size <= range.end)
            };
            Promise::BlameIsRight.forbid(specimen.batches.iter().find(is_blamed).map(|batch| {
                format!(
                    "the batch at {} is sound, but lies in {}",
                    batch.base_offset,
                    describe(found)
                )
            }))?;
        }
        Ok(())
    }

    /// Where the checkpoint of the epochs is damaged, and differs from the log on only the first
    /// or last batch of an epoch, either of the two can be the wrong one.
    fn is_one_word_against_another(&self, found: &FileFinding, batch: &Original) -> bool {
        let specimen = self.specimen;
        let epoch = |batch| &specimen.before_and_after(batch).0[LEADER_EPOCH];
        let mut peers = specimen.batches.iter().filter(|other| epoch(other) == epoch(batch));
        let edges = [peers.next(), peers.next_back()];
        found.finding.kind == FindingKind::Condition(Condition::WrongLeaderEpoch)
            && !specimen.is_untouched(EPOCHS)
            && found.finding.size == batch.size as u64
            && edges.into_iter().flatten().any(|edge| edge.base_offset == batch.base_offset)
    }

    /// Compares `check` with what Kafka did at one start. At the first of the specimen's starts,
    /// Kafka must have been asked about each of [`seeks`](Self::seeks).
    pub fn against_kafka(&self, kafka: &Verdict) -> Result<(), Broken> {
        let start = kafka.start;
        if self.passes_check() && self.specimen.hidden().is_none() {
            let missed = kafka.difference.as_ref();
            Promise::HarmIsFound
                .forbid(missed.map(|it| format!("check passes; {start:?}, {it}")))?;
        }
        if start == self.specimen.starts()[0] {
            let works =
                |at: &i64| kafka.working_seeks.iter().any(|run| (run.0..=run.1).contains(at));
            let failed = self.seeks().into_iter().find(|offset| !works(offset));
            Promise::SeekWorks.forbid(failed.map(|offset| format!("{offset} fails: {kafka:?}")))?;
        }
        let Some(foretold) = self.foretold(start) else { return Ok(()) };
        Promise::RestartIsForetold
            .require(self.comes_true(foretold, kafka), || format!("{foretold:?}, but {kafka:?}"))
    }

    /// What `check` says that such a start would do.
    pub fn foretold(&self, start: Start) -> Option<&Restart> {
        let restarts = self.report.as_ref()?.restart.as_ref()?;
        match start {
            Start::Clean => Some(&restarts.clean),
            Start::Unclean => Some(&restarts.unclean),
            Start::Running => None,
        }
    }

    fn comes_true(&self, foretold: &Restart, kafka: &Verdict) -> bool {
        let Some(log_end) = kafka.log_end else { return foretold.fails != Some(false) };
        let left = |base| kafka.segments.iter().find(|it| it.0 == base).map(|it| it.1);
        // Having deleted every segment, Kafka makes an empty one, which can take an old name.
        let is_made_anew = |base| {
            kafka.segments == [(base, 0)]
                && foretold.deleted_segments.iter().flatten().any(|&told| told == base)
        };
        let before = || segments(&self.specimen.damaged.files).filter(|it| !is_made_anew(it.0));
        let is_deleted_as_told = |told: &Vec<i64>| {
            before().all(|(base, _)| told.contains(&base) == left(base).is_none())
        };
        let is_cut_as_told = |(base, bytes): (i64, &[u8])| {
            let told = foretold.cut_segments.iter().find(|cut| cut.0 == base).map(|cut| cut.1);
            // Only a whole forecast says that the other segments stay as they are.
            let told = told.or(foretold.fails.map(|_| bytes.len() as u64));
            told.zip(left(base)).is_none_or(|(told, left)| told == left)
        };
        foretold.fails != Some(true)
            && foretold.log_end.is_none_or(|told| told == log_end)
            && foretold.deleted_segments.as_ref().is_none_or(is_deleted_as_told)
            && before().all(is_cut_as_told)
            && !(foretold.appends_behind_damage && kafka.takes_writes)
    }
}
