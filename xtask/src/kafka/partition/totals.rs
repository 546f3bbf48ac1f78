//! Sums up the hearings of generated partitions.

use std::collections::BTreeMap;
use std::time::Duration;

use batchfuzz::selftest::partition::{Broken, Hidden, Promise, Specimen};

use super::hearing::Hearing;
use crate::checkout::table;

/// Shrinking takes seconds, so only this many cases of each promise get it.
const MAX_SHOWN: usize = 3;
/// Below this many partitions, the share of hidden damage is mostly chance.
const ENOUGH_FOR_A_SHARE: u64 = 10_000;

#[derive(Default)]
pub struct Totals {
    partitions: u64,
    /// The sound partitions that Kafka's log and cleaner played, and those that the model got wrong.
    lives: u64,
    wrong_lives: u64,
    /// The partitions that broke any promise.
    failed: u64,
    counts: [u64; COUNTED.len()],
    hidden: BTreeMap<Hidden, u64>,
    /// By the kinds of damage in the case.
    broken: BTreeMap<Promise, BTreeMap<String, u64>>,
}

type Count = (&'static str, fn(&Hearing) -> usize);

const COUNTED: [Count; 7] = [
    ("Partitions that Kafka serves differently", |it| is_harmed(it).into()),
    ("Partitions that `check` does not pass", |it| (!it.passes_check).into()),
    ("`seek_to` values tried", |it| it.seeks),
    ("Restarts foretold", |it| it.forecasts),
    ("Repairs that lost nothing", |it| it.lost_nothing.into()),
    ("Repairs that needed a decision", |it| it.needed_decision.into()),
    ("Repairs of a marker lost without a trace", |it| it.hides_an_outcome.into()),
];

fn is_harmed(hearing: &Hearing) -> bool {
    hearing.verdicts.iter().any(|verdict| verdict.difference.is_some())
}

impl Totals {
    /// Gives the broken promises that are new enough to show.
    pub fn add<'a>(&mut self, specimen: &Specimen, hearing: &'a Hearing) -> Vec<&'a Broken> {
        self.partitions += 1;
        self.failed += u64::from(!hearing.broken.is_empty());
        for (sum, (_, count)) in self.counts.iter_mut().zip(COUNTED) {
            *sum += count(hearing) as u64;
        }
        if let Some(hidden) =
            specimen.hidden().filter(|_| hearing.passes_check && is_harmed(hearing))
        {
            *self.hidden.entry(hidden).or_default() += 1;
        }
        let is_new = |broken: &&Broken| {
            let by_kinds = self.broken.entry(broken.promise).or_default();
            let count = by_kinds.entry(Vec::from_iter(specimen.kinds()).join("+")).or_default();
            *count += 1;
            *count == 1 && by_kinds.len() <= MAX_SHOWN
        };
        hearing.broken.iter().filter(is_new).collect()
    }

    pub fn add_life(&mut self, agrees: bool) {
        self.lives += 1;
        self.wrong_lives += u64::from(!agrees);
    }

    pub fn is_model_wrong(&self) -> bool {
        self.wrong_lives > 0
    }

    /// Whether every promise was kept, and less than 1% of the damage was hidden.
    pub fn are_right(&self) -> bool {
        let hides_little = self.hidden.values().sum::<u64>() * 100 < self.partitions;
        self.failed + self.wrong_lives == 0
            && (hides_little || self.partitions < ENOUGH_FOR_A_SHARE)
    }

    pub fn print(&self, took: Duration) {
        let counts =
            COUNTED.iter().zip(self.counts).map(|(it, sum)| vec![it.0.into(), sum.to_string()]);
        println!("{}\n", table(&["What", "Count"], counts));
        let hidden = self.hidden.iter().map(|(kind, &count)| (kind.name(), count));
        let rows = hidden.chain([("all", self.hidden.values().sum())]).map(|(name, count)| {
            let share = 100.0 * count as f64 / self.partitions.max(1) as f64;
            vec![name.into(), count.to_string(), format!("{share:.2}%")]
        });
        println!("{}\n", table(&["Harm that no file shows", "Partitions", "Share"], rows));
        for (promise, by_kinds) in &self.broken {
            let kinds =
                Vec::from_iter(by_kinds.iter().map(|(kinds, count)| format!("{kinds} {count}")));
            println!("{promise:?} is broken by: {}\n", kinds.join(", "));
        }
        let Self { partitions, failed, lives, wrong_lives, .. } = self;
        println!(
            "partition: {failed} of {partitions} damaged partitions break a promise, and the model \
             gets {wrong_lives} of {lives} sound ones wrong, in {took:.0?}"
        );
    }
}
