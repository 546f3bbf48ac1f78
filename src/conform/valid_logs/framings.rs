//! What each codec's settings do to its framing.

use super::{Variation, batch};
use crate::cases::model::{GzipHeader, Log, Packing};
use crate::kafka::catalogue::Codec::{self, Gzip, Lz4, Snappy, Zstd};

const EVERY: &[Codec] = &[Gzip, Snappy, Lz4, Zstd];

fn packing(log: &mut Log) -> &mut Packing {
    &mut batch(log).packing
}

fn header(log: &mut Log) -> &mut GzipHeader {
    &mut packing(log).gzip_header
}

const FRAMINGS: &[(&[Codec], Variation)] = &[
    (EVERY, ("stored-blocks", |log| packing(log).stored = true)),
    (EVERY, ("small-blocks", |log| packing(log).block = Some(7))),
    (&[Gzip, Snappy, Lz4], ("foreign-framing", |log| packing(log).foreign = true)),
    (&[Gzip, Lz4, Zstd], ("checksum", |log| packing(log).checksum = true)),
    (&[Lz4, Zstd], ("content-size", |log| packing(log).states_size = true)),
    (&[Gzip, Zstd], ("two-streams", |log| packing(log).split = Some(20))),
    (&[Lz4], ("block-checksums", |log| packing(log).block_checksums = true)),
    (&[Gzip, Zstd], ("empty-first-stream", |log| packing(log).split = Some(0))),
    (
        &[Gzip, Zstd],
        ("many-streams", |log| (packing(log).split, packing(log).splits_again) = (Some(9), true)),
    ),
    (&[Gzip, Zstd], ("empty-last-block", |log| packing(log).flushed = true)),
    (&[Gzip, Lz4, Zstd], ("lowest-level", |log| packing(log).level = Some(i8::MIN))),
    (&[Gzip, Lz4, Zstd], ("highest-level", |log| packing(log).level = Some(i8::MAX))),
    (&[Lz4], ("blocks-of-256-kib", |log| packing(log).window = Some(18))),
    (&[Lz4], ("blocks-of-1-mib", |log| packing(log).window = Some(20))),
    (&[Zstd], ("window-of-1-kib", |log| packing(log).window = Some(10))),
    // Levels 17 to 19, 20, 21 and 22 declare these for a stream.
    (&[Zstd], ("window-of-8-mib", |log| packing(log).window = Some(23))),
    (&[Zstd], ("window-of-32-mib", |log| packing(log).window = Some(25))),
    (&[Zstd], ("window-of-64-mib", |log| packing(log).window = Some(26))),
    (&[Zstd], ("window-of-128-mib", |log| packing(log).window = Some(27))),
    (
        &[Zstd],
        ("wide-content-size", |log| {
            (packing(log).states_size, packing(log).foreign) = (true, true)
        }),
    ),
    (&[Gzip], ("gzip-time", |log| header(log).stamped = true)),
    (&[Gzip], ("empty-gzip-extra", |log| header(log).extra = Some(0))),
    (&[Gzip], ("long-gzip-extra", |log| header(log).extra = Some(300))),
    (&[Gzip], ("longest-gzip-extra", |log| header(log).extra = Some(u16::MAX))),
    (&[Gzip], ("empty-gzip-name", |log| header(log).name = Some(0))),
    (&[Gzip], ("long-gzip-name", |log| header(log).name = Some(300))),
    (&[Gzip], ("long-gzip-comment", |log| header(log).comment = Some(300))),
    (&[Gzip], ("longest-gzip-comment", |log| header(log).comment = Some(u16::MAX))),
];

pub fn of(codec: Codec) -> impl Iterator<Item = &'static Variation> {
    FRAMINGS.iter().filter(move |framing| framing.0.contains(&codec)).map(|framing| &framing.1)
}
