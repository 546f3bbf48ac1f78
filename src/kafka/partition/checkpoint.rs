//! A broker's text files, as `CheckpointFile` and `PartitionMetadataReadBuffer` read them.
//!
//! Each reader gives `None` where Kafka throws.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::names::TopicPartition;

/// What `\s` matches within a line.
const JAVA_SPACES: [char; 4] = [' ', '\t', '\x0b', '\x0c'];

/// Java ends a line at CR, LF or both.
fn lines(bytes: &[u8]) -> Option<impl Iterator<Item = &str>> {
    Some(
        str::from_utf8(bytes)
            .ok()?
            .lines()
            .flat_map(|line| line.split_terminator('\r').chain(line.is_empty().then_some(""))),
    )
}

/// Reads a version, a count, and that many lines of `N` words, which `take` can refuse.
fn read_entries<const N: usize>(
    bytes: &[u8],
    mut take: impl FnMut([&str; N]) -> Option<()>,
) -> Option<()> {
    let mut lines = lines(bytes)?;
    if lines.next().is_some_and(|version| version.parse() != Ok(0)) {
        return None;
    }
    let mut left: usize = lines.next().map_or(Some(0), |count| count.parse().ok())?;
    for line in lines {
        let words = line.split(JAVA_SPACES).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(N + 1).collect();
        take(words.try_into().ok().filter(|_| !line.starts_with(JAVA_SPACES))?)?;
        left = left.checked_sub(1)?;
    }
    (left == 0).then_some(())
}

/// The offsets of the `wanted` partitions in one of the log directory's checkpoints.
pub fn offsets(
    bytes: &[u8],
    wanted: &BTreeSet<TopicPartition>,
) -> Option<BTreeMap<TopicPartition, i64>> {
    let mut offsets = BTreeMap::new();
    read_entries(bytes, |[topic, number, offset]| {
        let partition = TopicPartition { topic: topic.into(), number: number.parse().ok()? };
        let offset = offset.parse().ok()?;
        offsets.extend(wanted.contains(&partition).then_some((partition, offset)));
        Some(())
    })?;
    Some(offsets)
}

/// Where a leader's term began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub epoch: i32,
    pub start: i64,
}

/// The terms of a `leader-epoch-checkpoint`. Both their epochs and their starts rise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms(Vec<Term>);

impl Terms {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut terms = Self::default();
        read_entries(bytes, |[epoch, start]| {
            let term = Term { epoch: epoch.parse().ok()?, start: start.parse().ok()? };
            (term.epoch >= 0 && term.start >= 0).then(|| terms.assign(term))
        })?;
        Some(terms)
    }

    /// As `LeaderEpochFileCache.assign`, which drops the terms that the new one contradicts.
    pub fn assign(&mut self, term: Term) {
        if self.0.last().is_some_and(|last| last.epoch == term.epoch && last.start <= term.start) {
            return;
        }
        while self.0.pop_if(|last| last.epoch >= term.epoch || last.start >= term.start).is_some() {
        }
        self.0.push(term);
    }

    pub fn all(&self) -> &[Term] {
        &self.0
    }

    /// The epoch in force at `offset`, and the offset at which the next one starts.
    pub fn at(&self, offset: i64) -> (Option<i32>, i64) {
        let (begun, later) = self.0.split_at(self.0.partition_point(|term| term.start <= offset));
        (begun.last().map(|term| term.epoch), later.first().map_or(i64::MAX, |term| term.start))
    }

    /// What is left for a log that runs from `start` to `end`.
    pub fn within(&self, start: i64, end: i64) -> Self {
        let first = self.at(start).0.map(|epoch| Term { epoch, start });
        let later = self.0.iter().filter(|term| start < term.start && term.start <= end);
        Self(first.into_iter().chain(later.copied()).collect())
    }

    pub fn encode(&self) -> String {
        let lines = self.0.iter().map(|term| format!("{} {}\n", term.epoch, term.start));
        format!("0\n{}\n{}", self.0.len(), String::from_iter(lines))
    }
}

/// The topic id in a `partition.metadata`.
pub fn topic_id(bytes: &[u8]) -> Option<&str> {
    let mut lines = lines(bytes)?;
    let mut value = || {
        let (_, value) = lines.next()?.split_once(": ")?;
        Some(value.trim_ascii_start())
    };
    value()?.parse::<i32>().ok().filter(|&version| version >= 0)?;
    value().filter(|id| is_topic_id(id))
}

/// The topic id in a `partition.metadata` that is damaged elsewhere.
pub fn salvaged_topic_id(bytes: &[u8]) -> Option<&str> {
    let after_label = memchr::memmem::find(bytes, b"id: ").map(|at| at + 4);
    let written_at = encode_metadata("").len();
    let id = bytes.get(after_label.unwrap_or(written_at)..)?.get(..22)?;
    str::from_utf8(id).ok().filter(|id| is_topic_id(id))
}

/// Whether `Uuid.fromString` takes it, and it is not zero.
pub fn is_topic_id(text: &str) -> bool {
    let as_java = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let id = GeneralPurpose::new(&URL_SAFE, as_java).decode(text);
    id.is_ok_and(|id| id.len() == 16 && id != [0; 16])
}

pub fn encode_metadata(topic_id: &str) -> String {
    format!("version: 0\ntopic_id: {topic_id}")
}
