//! Notes what the log directory held when it was checked, so that an idle run cannot pass.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use batchfuzz::{Codec, Decoder, Entry};

const REQUIRED: &[&str] = &[
    "a deleted segment",
    "a deleted topic",
    "a KRaft snapshot",
    "a transaction index",
    "a preallocated segment",
    "a raised log start",
    "a gap that the cleaner left",
    "a delete horizon",
    "a transaction marker",
];

#[derive(Default)]
pub struct Sights(BTreeSet<&'static str>);

/// A batch in a segment that is sound up to there.
#[derive(Clone)]
pub struct Located {
    pub bytes: std::ops::Range<usize>,
    pub header: batchfuzz::decode::BatchHeader,
    /// Whether it is an ABORT marker.
    pub aborts: bool,
}

pub fn batches(log: &[u8]) -> Vec<Located> {
    let (mut decoder, mut all) = (Decoder::new(), Vec::new());
    let mut batches = decoder.batches(Entry::Fetch, log);
    while let Some(Ok(batch)) = batches.next_batch() {
        let is_abort = batch.records().any(|record| record.key == Some(&[0; 4]));
        all.push(Located {
            bytes: batch.position..batch.position + batch.bytes.len(),
            header: batch.header,
            aborts: batch.header.is_control() && is_abort,
        });
    }
    all
}

impl Sights {
    /// Files come and go while the broker runs, so one that cannot be read is passed over.
    pub fn look(&mut self, log_directory: &Path) {
        if self.missing().is_empty() {
            return;
        }
        for entry in walkdir::WalkDir::new(log_directory).into_iter().flatten() {
            let name = entry.file_name().to_string_lossy();
            let contents = || fs::read(entry.path()).unwrap_or_default();
            match name.rsplit(['.', '-']).next() {
                Some("deleted") => self.note("a deleted segment", name.contains(".log.")),
                Some("delete") => self.note("a deleted topic", true),
                Some("txnindex") => self.note("a transaction index", true),
                Some("log") => self.look_into_segment(&contents()),
                _ if name == "log-start-offset-checkpoint" => {
                    self.note("a raised log start", !contents().starts_with(b"0\n0\n"));
                }
                _ => {
                    self.note("a KRaft snapshot", name.ends_with(".checkpoint") && name.len() > 40)
                }
            }
        }
    }

    fn look_into_segment(&mut self, log: &[u8]) {
        let all = batches(log);
        let headers = || all.iter().map(|batch| batch.header);
        self.0.extend(headers().map(|header| header.codec.name()));
        let has_gap = headers()
            .zip(headers().skip(1))
            .any(|(one, next)| one.next_offset() < next.base_offset);
        self.note("a gap that the cleaner left", has_gap);
        self.note("a delete horizon", headers().any(|it| it.delete_horizon().is_some()));
        self.note("a transaction marker", all.iter().any(|batch| batch.aborts));
        self.note("a preallocated segment", !all.is_empty() && log.ends_with(&[0; 512]));
    }

    fn note(&mut self, sight: &'static str, is_there: bool) {
        self.0.extend(is_there.then_some(sight));
    }

    pub fn missing(&self) -> Vec<&'static str> {
        let codecs = Codec::ALL.iter().map(|codec| codec.name());
        REQUIRED.iter().copied().chain(codecs).filter(|it| !self.0.contains(it)).collect()
    }
}
