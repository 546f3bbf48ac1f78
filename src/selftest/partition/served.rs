//! The questions that Kafka's judge is asked about a partition, its answers, and how those differ
//! from what the sound partition gave.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::specimen::{Original, Served, Specimen, segments};
use crate::cases::partition::{Directory, Fate};

/// Look-ups by time cost more than fetches, so a long partition gets only a sample.
const MAX_TIMES: usize = 32;
const NO_RECORD: i64 = -1;

/// How the broker comes to serve the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// After a clean stop.
    Clean,
    /// After a crash, with recovery.
    Unclean,
    /// It was running when the damage was done.
    Running,
}

/// Asks Kafka to load a partition and read it.
#[derive(Serialize)]
pub struct Question {
    index_interval: usize,
    directory: Directory,
    clean: bool,
    changes: Vec<Change>,
    /// Offsets to fetch one batch from.
    probes: Vec<i64>,
    /// Offsets to read on from, once in large fetches and once a batch at a time.
    seeks: Vec<i64>,
    times: Vec<i64>,
}

/// Bytes to write into a file once it is loaded.
#[derive(Serialize)]
struct Change {
    file: String,
    position: usize,
    #[serde(with = "crate::kafka::json::bytes")]
    bytes: Vec<u8>,
    /// Whether the file then ends.
    cuts: bool,
}

/// What Kafka made of a [`Question`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub(super) failure: Option<String>,
    pub(super) log_start: i64,
    pub(super) log_end: i64,
    pub(super) last_stable: i64,
    pub(super) segments: Vec<(i64, u64)>,
    pub(super) whole: Reading,
    pub(super) probes: Vec<Reading>,
    pub(super) seeks: Vec<[Reading; 2]>,
    pub(super) times: Vec<i64>,
    pub(super) append_error: Option<String>,
}

/// What a read_committed consumer got, and where it came to.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(super) struct Reading {
    pub records: Vec<Served>,
    pub position: i64,
    pub error: Option<String>,
}

/// What matters of an [`Answer`] about damaged files. The corpus keeps these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// How the broker came to serve them.
    pub start: Start,
    /// The first way in which it serves them differently from the sound files.
    pub difference: Option<String>,
    /// The log end, or `None` if the load failed.
    pub log_end: Option<i64>,
    /// The base offset and size of each segment that is left.
    pub segments: Vec<(i64, u64)>,
    /// Whether a new record is acknowledged and then served.
    pub takes_writes: bool,
    /// The first and last of each run of offsets tried from which a consumer gets every later
    /// record that was spared, and no aborted one.
    pub working_seeks: Vec<(i64, i64)>,
}

impl Specimen {
    /// The ways in which a broker can meet the damaged files. A `seek_to` must work at the first.
    pub fn starts(&self) -> [Start; 2] {
        [if self.damaged.is_stopped() { Start::Clean } else { Start::Running }, Start::Unclean]
    }

    /// The question about the damaged files.
    pub fn question(&self, start: Start, seeks: &[i64]) -> Question {
        let (directory, changes) = match (start, &self.stopped) {
            (Start::Running, Some(stopped)) => (stopped, self.changes(stopped)),
            _ => (&self.damaged, Vec::new()),
        };
        Question { changes, seeks: seeks.to_vec(), ..self.question_about(directory, start) }
    }

    /// The question about any files that should serve as the sound ones did.
    pub fn question_about(&self, directory: &Directory, start: Start) -> Question {
        Question {
            index_interval: self.index_interval,
            directory: directory.clone(),
            clean: start != Start::Unclean,
            changes: Vec::new(),
            probes: self.probes().map(|(offset, _)| offset).collect(),
            seeks: Vec::new(),
            times: self.times(),
        }
    }

    /// The damage as writes to open files. A deleted file stays open, and a mapped index cannot
    /// shrink, so those are left as they were.
    fn changes(&self, loaded: &Directory) -> Vec<Change> {
        let change = |(file, open): (&String, &Vec<u8>)| {
            let (before, after) = (self.sound.files.get(file)?, self.damaged.files.get(file)?);
            let length = open.len().min(before.len()).min(after.len());
            let cuts = file.ends_with(".log") && after.len() < open.len();
            let differs = |&at: &usize| before[at] != after[at];
            let position = (0..length).find(differs).or(cuts.then_some(length))?;
            let end = if cuts { length } else { (0..length).rfind(differs)? + 1 };
            Some(Change { file: file.clone(), position, bytes: after[position..end].into(), cuts })
        };
        loaded.files.iter().filter_map(change).collect()
    }

    /// The first and last offset of each batch that can be fetched.
    pub(super) fn probes(&self) -> impl Iterator<Item = (i64, &Original)> {
        let ends = self.batches.iter().flat_map(|batch| {
            let last = Some(batch.last_offset).filter(|&last| last > batch.base_offset);
            [batch.base_offset].into_iter().chain(last).map(move |offset| (offset, batch))
        });
        ends.filter(|(offset, _)| (self.log_start..self.last_stable).contains(offset))
    }

    /// In order, every offset that a batch or a segment starts at or a batch ends at.
    pub fn likely_seeks(&self) -> Vec<i64> {
        let ends = self.batches.iter().flat_map(|batch| [batch.base_offset, batch.last_offset]);
        let bases = segments(&self.sound.files).map(|(base, _)| base);
        Vec::from_iter(BTreeSet::from_iter(ends.chain(bases).chain([self.log_end])))
    }

    pub(super) fn times(&self) -> Vec<i64> {
        let times = self.batches.iter().map(|batch| batch.max_timestamp).filter(|&time| time >= 0);
        times.step_by(self.batches.len().div_ceil(MAX_TIMES).max(1)).collect()
    }

    /// Kafka searches only the first segment that reaches the time. One with no timestamps counts
    /// as written just now.
    pub(super) fn offset_at(&self, time: i64) -> i64 {
        let mut logs = self.sound.files.keys().filter(|name| name.ends_with(".log"));
        let searched = logs.find(|&log| {
            let batches = self.batches.iter().filter(|batch| batch.file == *log);
            let newest = batches.map(|batch| batch.max_timestamp).max();
            newest.is_none_or(|newest| newest < 0 || newest >= time)
        });
        let batches = self.batches.iter().filter(|batch| Some(&batch.file) == searched);
        let mut records = batches.flat_map(|batch| &batch.records);
        let found = records.find(|&&((offset, _), at)| at >= time && offset >= self.log_start);
        found.map_or(NO_RECORD, |((offset, _), _)| *offset)
    }

    /// Sums up Kafka's answer to [`question`](Self::question).
    pub fn verdict(&self, start: Start, seeks: &[i64], answer: &Answer) -> Verdict {
        let spared = self.batches.iter().filter(|batch| batch.spared_at.is_some());
        let spared = Vec::from_iter(spared.flat_map(|batch| self.visible(batch)));
        let aborted = self.batches.iter().filter(|batch| batch.fate == Fate::Aborted);
        let aborted = BTreeSet::from_iter(aborted.flat_map(Original::served));
        // A running broker throws at the end of the log if its last bytes have vanished or moved up.
        let has_moved = self.batches.last().is_some_and(Original::has_moved);
        let may_end_in_error =
            start == Start::Running && (self.told_end() < self.log_end || has_moved);
        let works = |offset: i64, reading: &Reading| {
            let mut got = reading.records.iter();
            let mut later = spared.iter().filter(|record| record.0 >= offset);
            (reading.error.is_none() || may_end_in_error)
                && later.all(|record| got.any(|other| other == record))
                && !reading.records.iter().any(|record| aborted.contains(record))
        };
        let tried = seeks.iter().zip(&answer.seeks);
        let tried =
            Vec::from_iter(tried.map(|(&at, both)| (at, both.iter().all(|it| works(at, it)))));
        let working = tried.chunk_by(|one, next| one.1 == next.1).filter(|run| run[0].1);
        Verdict {
            start,
            difference: self.difference(answer),
            log_end: answer.failure.is_none().then_some(answer.log_end),
            segments: answer.segments.clone(),
            takes_writes: answer.failure.is_none() && answer.append_error.is_none(),
            working_seeks: working.map(|run| (run[0].0, run[run.len() - 1].0)).collect(),
        }
    }

    /// The first way in which the answer is not that of the sound files.
    pub(super) fn difference(&self, answer: &Answer) -> Option<String> {
        if let Some(failure) = &answer.failure {
            return Some(format!("the load fails: {failure}"));
        }
        let offsets = [
            ("log start", answer.log_start, self.log_start),
            ("log end", answer.log_end, self.log_end),
            ("last stable offset", answer.last_stable, self.last_stable),
        ];
        if let Some((name, found, right)) = offsets.into_iter().find(|it| it.1 != it.2) {
            return Some(format!("the {name} is {found}, not {right}"));
        }
        let right: Vec<_> = self.all_visible().collect();
        if let Some(wrong) = answer.whole.differs_from(&right) {
            return Some(format!("a consumer {wrong}"));
        }
        for ((offset, batch), reading) in self.probes().zip(&answer.probes) {
            let right: Vec<_> = self.visible(batch).filter(|record| record.0 >= offset).collect();
            let strays = reading.position != batch.last_offset + 1;
            let strays = strays.then(|| format!("goes on at {}", reading.position));
            if let Some(wrong) = reading.differs_from(&right).or(strays) {
                return Some(format!("a fetch of one batch from {offset} {wrong}"));
            }
        }
        if let Some(error) = &answer.append_error {
            return Some(format!("a write fails: {error}"));
        }
        self.times().into_iter().zip(&answer.times).find_map(|(time, &found)| {
            let right = self.offset_at(time);
            (found != right).then(|| format!("a look-up of time {time} gives {found}, not {right}"))
        })
    }
}

impl Reading {
    pub fn differs_from(&self, right: &[Served]) -> Option<String> {
        if let Some(error) = &self.error {
            return Some(format!("fails at {}: {error}", self.position));
        }
        let count = |these: &[Served], those: &[Served]| {
            these.iter().filter(|record| !those.contains(record)).count()
        };
        (self.records != right).then(|| {
            let (missed, others) = (count(right, &self.records), count(&self.records, right));
            let got = self.records.len();
            format!("gets {got} records, misses {missed}, and should not get {others}")
        })
    }
}
