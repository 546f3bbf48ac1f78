//! One log on its way to a decoder, and whether that decoder can be graded on it.

use super::grade;
use crate::cases::case::Case;
use crate::conform::protocol::Greeting;
use crate::kafka::catalogue::{Codec, Entry, ErrorId};
use crate::kafka::verdict::Verdict;

pub type Format = (i8, Codec);

pub fn format_name((magic, codec): Format) -> String {
    format!("v{magic}-{codec}")
}

pub fn declares(greeting: &Greeting, entry: Entry, formats: &[Format]) -> bool {
    let reads = |(magic, codec): &Format| {
        greeting.magics.contains(magic) && greeting.codecs.contains(codec)
    };
    greeting.entries.contains(&entry) && formats.iter().all(reads)
}

pub fn can_grade(greeting: &Greeting, entry: Entry, formats: &[Format], kafka: &Verdict) -> bool {
    let past_limit = kafka.error.is_some_and(|error| error.id() == ErrorId::BatchLimit);
    declares(greeting, entry, formats) && !grade::needs_crc(greeting, kafka) && !past_limit
}

/// A log on its way to the decoder.
#[derive(Clone)]
pub struct Trial {
    pub name: String,
    pub entry: Entry,
    /// Absent for a replayed file.
    pub case: Option<Case>,
    pub bytes: Vec<u8>,
    pub formats: Vec<Format>,
    pub kafka: Verdict,
}

impl Trial {
    /// About how many bytes of JSON the log and its reply take.
    pub fn cost(&self) -> usize {
        let of_record = |record: &crate::kafka::verdict::Record| {
            64 + 32 * record.headers.len() + record.value.as_ref().map_or(0, Vec::len)
        };
        self.bytes.len() + self.kafka.records.iter().map(of_record).sum::<usize>()
    }
}

/// The faulted batch's format first.
pub fn formats_of(case: &Case) -> Vec<Format> {
    let mut formats = Vec::new();
    for batch in case.fault().map(|fault| fault.1).into_iter().chain(&case.log.batches) {
        if !formats.contains(&(batch.magic, batch.packing.codec)) {
            formats.push((batch.magic, batch.packing.codec));
        }
    }
    formats
}
