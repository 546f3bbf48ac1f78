//! A stored partition as the files that a broker leaves on disk.
//!
//! On purpose this shares nothing with the code that reads those files.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::stored::{Producers, Segment, Stored};

/// The contents of files, by name.
pub type Files = BTreeMap<String, Vec<u8>>;

/// A partition's directory, and the files of the log directory above it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    /// The segments, their indexes, the producer snapshots and the rest.
    #[serde(with = "in_base64")]
    pub files: Files,
    /// The checkpoints, and the file that marks a clean stop.
    #[serde(with = "in_base64")]
    pub log_dir: Files,
}

/// The moment at which the files are seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stop {
    /// After a clean stop.
    #[default]
    Clean,
    /// While the broker runs, or after it was killed.
    Crash {
        /// Whether the active segment ends in zeros, as with `log.preallocate`.
        preallocated: bool,
        /// How many batches were written since the high watermark was last checkpointed.
        unrecorded_batches: usize,
        /// How many segments were closed since the recovery point was last checkpointed.
        unrecorded_segments: usize,
    },
}

impl Directory {
    /// The name of the partition's directory.
    pub const NAME: &str = "t-0";
    /// The file in the log directory that marks a clean stop.
    pub const CLEAN_STOP: &str = ".kafka_cleanshutdown";
    /// The topic's `segment.index.bytes`, up to which an active index is filled with zeros.
    pub const INDEX_BYTES: usize = 4096;

    /// Whether the broker stopped cleanly.
    pub fn is_stopped(&self) -> bool {
        self.log_dir.contains_key(Self::CLEAN_STOP)
    }

    /// Writes the files under `log_dir`, which must not hold the partition yet.
    pub fn write(&self, log_dir: &Path) -> io::Result<()> {
        let partition = log_dir.join(Self::NAME);
        fs::create_dir_all(log_dir)?;
        fs::create_dir(&partition)?;
        self.files.iter().try_for_each(|(name, bytes)| fs::write(partition.join(name), bytes))?;
        self.log_dir.iter().try_for_each(|(name, bytes)| fs::write(log_dir.join(name), bytes))
    }
}

/// What a preallocated segment is filled up to a multiple of.
const PREALLOCATED_BYTES: usize = 8192;

impl Stored {
    /// The files that the broker has written.
    pub fn directory(&self, stop: Stop) -> Directory {
        let Stop::Crash { preallocated, unrecorded_batches, unrecorded_segments } = stop else {
            let mut stopped = self.clone();
            stopped.stop();
            let mut log_dir = self.checkpoints(self.log_end, self.log_end);
            log_dir
                .insert(Directory::CLEAN_STOP.into(), br#"{"version":0,"brokerEpoch":1}"#.into());
            return Directory { files: stopped.files(), log_dir };
        };
        let mut files = self.files();
        let active = &self.segments[self.segments.len() - 1];
        let mut fill = |extension, size: usize| {
            let file = files.entry(active.file(extension)).or_default();
            file.resize(size.max(file.len()), 0);
        };
        fill("index", Directory::INDEX_BYTES / 8 * 8);
        fill("timeindex", Directory::INDEX_BYTES / 12 * 12);
        if preallocated {
            fill("log", (active.size() + 1).next_multiple_of(PREALLOCATED_BYTES));
        } else if active.batches.is_empty() {
            // Kafka makes an index when it first uses it.
            files.remove(&active.file("index"));
            files.remove(&active.file("timeindex"));
        }
        let flushed = &self.segments[(self.segments.len() - 1).saturating_sub(unrecorded_segments)];
        let unrecorded = self.batches().rev().take(unrecorded_batches).last();
        let watermark = unrecorded.map_or(self.log_end, |batch| batch.base_offset);
        let log_dir = self.checkpoints(flushed.base_offset, watermark.max(self.log_start));
        Directory { files, log_dir }
    }

    fn files(&self) -> Files {
        let mut files: Files = self.segments.iter().flat_map(Segment::files).collect();
        for (offset, producers) in &self.snapshots {
            files.insert(format!("{offset:020}.snapshot"), snapshot(producers));
        }
        let epochs = self.leader_epochs.iter().map(|(epoch, start)| format!("{epoch} {start}"));
        let epochs = if self.leader_epochs.is_empty() { Vec::new() } else { checkpoint(epochs) };
        files.insert("leader-epoch-checkpoint".into(), epochs);
        let metadata = b"version: 0\ntopic_id: YmF0Y2hmdXp6LXRvcGljIQ";
        files.insert("partition.metadata".into(), metadata.into());
        files
    }

    fn checkpoints(&self, recovery_point: i64, high_watermark: i64) -> Files {
        let raised_start = Some(self.log_start).filter(|&at| at > self.segments[0].base_offset);
        let all = [
            ("recovery-point", Some(recovery_point)),
            ("replication", Some(high_watermark)),
            ("log-start", raised_start),
            ("cleaner", self.cleaned_to),
        ];
        let file = |(name, offset): (&str, Option<i64>)| {
            let lines = offset.into_iter().map(|offset| format!("t 0 {offset}"));
            (format!("{name}-offset-checkpoint"), checkpoint(lines))
        };
        all.into_iter().map(file).collect()
    }
}

impl Segment {
    /// The name of its file with that extension, such as `log`.
    pub fn file(&self, extension: &str) -> String {
        format!("{:020}.{extension}", self.base_offset)
    }

    fn files(&self) -> Files {
        let relative = |offset: i64| ((offset - self.base_offset) as i32).to_be_bytes();
        let (mut offsets, mut times, mut aborted) = (Vec::new(), Vec::new(), Vec::new());
        for &(offset, position) in &self.offset_index {
            offsets.extend(relative(offset));
            offsets.extend((position as i32).to_be_bytes());
        }
        for &(timestamp, offset) in &self.time_index {
            times.extend(timestamp.to_be_bytes());
            times.extend(relative(offset));
        }
        for entry in &self.aborted {
            aborted.extend(0_i16.to_be_bytes());
            let fields =
                [entry.producer_id, entry.first_offset, entry.last_offset, entry.last_stable];
            aborted.extend(fields.into_iter().flat_map(i64::to_be_bytes));
        }
        let always = [("log", self.bytes()), ("index", offsets), ("timeindex", times)];
        let if_needed = (!aborted.is_empty()).then_some(("txnindex", aborted));
        always.into_iter().chain(if_needed).map(|(kind, bytes)| (self.file(kind), bytes)).collect()
    }
}

fn checkpoint(lines: impl ExactSizeIterator<Item = String>) -> Vec<u8> {
    let head = format!("0\n{}\n", lines.len());
    lines.fold(head, |text, line| text + &line + "\n").into_bytes()
}

fn snapshot(producers: &Producers) -> Vec<u8> {
    let mut producers: Vec<_> = producers.iter().collect();
    // Kafka writes them in the order of a small `HashMap`.
    producers.sort_by_key(|&(&id, _)| {
        let hash = (id ^ id >> 32) as u32;
        (hash ^ hash >> 16) % 16
    });
    let mut body = (producers.len() as i32).to_be_bytes().to_vec();
    for (id, state) in producers {
        let (sequence, first, last) = state.last_batch.unwrap_or((-1, -1, -1));
        body.extend(id.to_be_bytes());
        body.extend(state.epoch.to_be_bytes());
        body.extend(sequence.to_be_bytes());
        body.extend(last.to_be_bytes());
        body.extend(((last - first) as i32).to_be_bytes());
        body.extend(state.timestamp.to_be_bytes());
        body.extend(state.coordinator_epoch.to_be_bytes());
        body.extend(state.open_since.unwrap_or(-1).to_be_bytes());
    }
    [&1_i16.to_be_bytes()[..], &crc32c::crc32c(&body).to_be_bytes(), &body].concat()
}

mod in_base64 {
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Contents(#[serde(with = "crate::kafka::json::bytes")] Vec<u8>);

    pub fn serialize<S: Serializer>(files: &Files, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(files.iter().map(|(name, bytes)| (name, Contents(bytes.clone()))))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Files, D::Error> {
        let files = BTreeMap::<String, Contents>::deserialize(from)?;
        Ok(files.into_iter().map(|(name, Contents(bytes))| (name, bytes)).collect())
    }
}
