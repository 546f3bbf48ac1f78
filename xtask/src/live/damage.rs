//! Damages a partition that the broker wrote, in a way that depends on its topic.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::sights::{Located, batches};
use crate::checkout;

pub struct Damage {
    pub description: &'static str,
    /// The offsets of the batches of records that are past saving.
    pub destroyed: BTreeSet<i64>,
}

struct Segment {
    path: PathBuf,
    bytes: Vec<u8>,
    batches: Vec<Located>,
}

impl Segment {
    fn flip(&mut self, position: usize, bit: u8) {
        self.bytes[position] ^= 1 << bit;
    }

    /// The offsets of the records in the batches that have any of these bytes.
    fn offsets_in(&self, bytes: Range<usize>) -> BTreeSet<i64> {
        let hit = |it: &&Located| it.bytes.start < bytes.end && bytes.start < it.bytes.end;
        let headers = self.batches.iter().filter(hit).map(|batch| batch.header);
        headers.flat_map(|header| header.base_offset..=header.last_offset).collect()
    }

    fn fill(&mut self, bytes: Range<usize>, byte: u8) -> BTreeSet<i64> {
        self.bytes[bytes.clone()].fill(byte);
        self.offsets_in(bytes)
    }

    fn marker(&self, aborts: bool) -> Result<Range<usize>> {
        let is_wanted = |it: &&Located| it.header.is_control() && it.aborts == aborts;
        Ok(self
            .batches
            .iter()
            .find(is_wanted)
            .context("a segment has no such marker")?
            .bytes
            .clone())
    }
}

/// The segments that have batches, oldest first.
fn segments(partition: &Path) -> Result<Vec<Segment>> {
    let mut all = Vec::new();
    for path in checkout::files(partition)? {
        if path.extension() == Some("log".as_ref()) {
            let bytes = fs::read(&path)?;
            all.push(Segment { path, batches: batches(&bytes), bytes });
        }
    }
    all.retain(|segment| !segment.batches.is_empty());
    Ok(all)
}

pub fn strike(topic: &str, partition: &Path) -> Result<Damage> {
    let mut all = segments(partition)?;
    let mut active = all.pop().context("the topic has no records")?;
    let closed = match topic.starts_with("compacted") {
        true => all.iter_mut().max_by_key(|segment| segment.bytes.len()),
        false => all.get_mut(1),
    };
    let closed = closed.with_context(|| format!("{topic} has too few segments to damage"))?;
    ensure!(closed.batches.len() > 2, "{topic} has too few batches to damage");
    let [second, last] = [1, closed.batches.len() - 1].map(|nth| closed.batches[nth].bytes.clone());
    let mut destroyed = BTreeSet::new();
    let description = match topic {
        "none" => {
            closed.flip(second.start + 9, 0);
            destroyed = closed.fill(8192..12_288, 0);
            "a raised size, and a zeroed page"
        }
        "gzip" => {
            closed.flip(last.start + 6, 4);
            "the offset of a segment's last batch"
        }
        "snappy" => {
            let size = active.bytes.len();
            destroyed = active.offsets_in(size - 100..size);
            active.bytes.truncate(size - 100);
            "the active segment cut short"
        }
        "lz4" => {
            closed.flip(second.end - 20, 3);
            "one bit of a record"
        }
        "zstd" => {
            destroyed = closed.offsets_in(0..closed.bytes.len());
            closed.bytes.clear();
            "an emptied segment"
        }
        "markers" => {
            closed.fill(closed.marker(true)?, 0);
            closed.fill(closed.marker(false)?, 0);
            "an ABORT and a COMMIT marker zeroed"
        }
        "aborts" => {
            fs::remove_file(closed.path.with_extension("txnindex"))?;
            "a missing transaction index"
        }
        "compacted" => {
            destroyed = closed.fill(second.start + 30..second.start + 60, 0xa5);
            "junk in a header"
        }
        "compacted-markers" => {
            closed.flip(second.start + 16, 2);
            "a batch's magic"
        }
        "preallocated" => {
            fs::write(active.path.with_extension("index"), [0x5a; 64])?;
            "junk for the active index"
        }
        "trimmed" => {
            destroyed = closed.fill(last.start + 70..last.end, 0);
            "a closed segment that ends in zeros"
        }
        _ => bail!("no damage is planned for {topic}"),
    };
    for segment in [&*closed, &active] {
        fs::write(&segment.path, &segment.bytes)?;
    }
    Ok(Damage { description, destroyed })
}
