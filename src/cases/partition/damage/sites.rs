//! The places that a kind of damage can strike.

use std::ops::Range;

use crate::cases::partition::{Directory, Segment, Stored, StoredBatch};

#[derive(Debug, PartialEq)]
pub enum Sites {
    /// That part of each batch.
    Batch(Part),
    /// That part of each transaction marker.
    Marker(Part),
    /// That part of the last batch of each segment.
    LastBatch(Part),
    /// The batches of each segment that has any.
    Segment,
    /// The batches of the active segment.
    ActiveSegment,
    /// Each file whose name ends so. The zeros that fill an active index do not count.
    File(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Whole,
    Offset,
    Size,
    LeaderEpoch,
    Magic,
    Crc,
    /// From the attributes to the record count, or to a legacy message's key.
    Header,
    Records,
}

pub struct Site {
    pub file: String,
    pub range: Range<usize>,
}

impl Sites {
    pub fn find(&self, stored: &Stored, sound: &Directory) -> Vec<Site> {
        let parts = |part: Part, wanted: &dyn Fn(&Segment, &StoredBatch) -> bool| {
            let mut sites = Vec::new();
            for segment in &stored.segments {
                let batches = segment.batches.iter().filter(|batch| wanted(segment, batch));
                let ranges = batches.map(|batch| part.of(batch)).filter(|range| !range.is_empty());
                sites.extend(ranges.map(|range| Site { file: segment.file("log"), range }));
            }
            sites
        };
        let whole = |segments: &[Segment]| {
            let filled = segments.iter().filter(|segment| !segment.batches.is_empty());
            filled.map(|it| Site { file: it.file("log"), range: 0..it.size() }).collect()
        };
        match *self {
            Self::Batch(part) => parts(part, &|_, _| true),
            Self::Marker(part) => parts(part, &|_, batch| batch.marker().is_some()),
            Self::LastBatch(part) => {
                parts(part, &|segment, batch| batch.position + batch.bytes.len() == segment.size())
            }
            Self::Segment => whole(&stored.segments),
            Self::ActiveSegment => whole(&stored.segments[stored.segments.len() - 1..]),
            Self::File(ending) => {
                let all = sound.files.iter().chain(&sound.log_dir);
                let named = all.filter(|(name, _)| name.ends_with(ending));
                let site = |(file, bytes): (&String, &Vec<u8>)| {
                    let padded = bytes.len() > Directory::INDEX_BYTES - 12;
                    let used = bytes.iter().rposition(|&byte| byte != 0 || !padded);
                    Site { file: file.clone(), range: 0..used.map_or(0, |last| last + 1) }
                };
                named.map(site).collect()
            }
        }
    }
}

impl Part {
    fn of(self, batch: &StoredBatch) -> Range<usize> {
        let (magic, size) = (batch.model.magic, batch.bytes.len());
        let header_end = [18, 26, 61][magic as usize];
        let within = match (self, magic) {
            (Self::Whole, _) => 0..size,
            (Self::Offset, _) => 0..8,
            (Self::Size, _) => 8..12,
            (Self::LeaderEpoch, 2) | (Self::Crc, 0 | 1) => 12..16,
            (Self::LeaderEpoch, _) => 0..0,
            (Self::Magic, _) => 16..17,
            (Self::Crc, _) => 17..21,
            (Self::Header, 2) => 21..header_end,
            (Self::Header, _) => 17..header_end,
            (Self::Records, _) => header_end..size,
        };
        batch.position + within.start..batch.position + within.end
    }
}
