//! The features of generated batches, and that any two of them meet.

use std::collections::BTreeSet;

use batchfuzz::Codec::{self, Gzip, Lz4, Snappy, Zstd};
use batchfuzz::conform::suite;
use batchfuzz::generate::Generator;
use batchfuzz::model::{Batch, Record};
use batchfuzz::{Entry, generate};

/// A name, the least magic and the codecs that can have it, and its test.
type Feature = (&'static str, i8, &'static [Codec], fn(&Batch) -> bool);

const ANY: &[Codec] = Codec::ALL;
const PACKED: &[Codec] = &[Gzip, Snappy, Lz4, Zstd];
const LATE: usize = 128;

fn late(batch: &Batch, has: fn(&Record) -> bool) -> bool {
    batch.records.iter().skip(LATE).any(has)
}

fn any(batch: &Batch, has: fn(&Record) -> bool) -> bool {
    batch.records.iter().any(has)
}

fn steps(batch: &Batch) -> impl Iterator<Item = i64> {
    batch.records.windows(2).map(|pair| pair[1].timestamp - pair[0].timestamp.max(0))
}

fn is_large(bytes: &Option<Vec<u8>>) -> bool {
    bytes.as_ref().is_some_and(|bytes| bytes.len() > 1000)
}

fn is_long(field: Option<u16>) -> bool {
    field > Some(255)
}

const FEATURES: &[Feature] = &[
    ("a late gap", 0, ANY, |b| late(b, |r| r.gap > 0)),
    ("a late null key", 0, ANY, |b| late(b, |r| r.key.is_none())),
    ("a late tombstone", 0, ANY, |b| late(b, |r| r.value.is_none())),
    ("an empty key", 0, ANY, |b| any(b, |r| r.key == Some(vec![]))),
    ("an empty value", 0, ANY, |b| any(b, |r| r.value == Some(vec![]))),
    ("a large key", 0, ANY, |b| any(b, |r| is_large(&r.key))),
    ("a large value", 0, ANY, |b| any(b, |r| is_large(&r.value))),
    ("a step back in time", 1, ANY, |b| steps(b).any(|step| step < 0)),
    ("a wide step in time", 1, ANY, |b| steps(b).any(|step| step > 1 << 32)),
    ("append time", 1, ANY, |b| b.append_time.is_some()),
    ("a late header", 2, ANY, |b| late(b, |r| !r.headers.is_empty())),
    ("many headers", 2, ANY, |b| any(b, |r| r.headers.len() > 60)),
    ("a null header value", 2, ANY, |b| any(b, |r| r.headers.iter().any(|h| h.1.is_none()))),
    ("a non-ASCII key", 2, ANY, |b| any(b, |r| r.headers.iter().any(|h| !h.0.is_ascii()))),
    ("a repeated key", 2, ANY, |b| {
        any(b, |r| BTreeSet::from_iter(r.headers.iter().map(|h| &h.0)).len() < r.headers.len())
    }),
    ("a compacted tail", 2, ANY, |b| b.tail_gap > 0),
    ("a delete horizon", 2, ANY, |b| b.delete_horizon.is_some()),
    ("a producer", 2, ANY, |b| b.producer.is_some()),
    ("stored blocks", 0, PACKED, |b| b.packing.stored),
    ("a block size", 0, PACKED, |b| b.packing.block.is_some()),
    ("foreign framing", 0, PACKED, |b| b.packing.foreign),
    ("a checksum", 0, &[Gzip, Lz4, Zstd], |b| b.packing.checksum),
    ("block checksums", 0, &[Lz4], |b| b.packing.block_checksums),
    ("a content size", 0, &[Lz4, Zstd], |b| b.packing.states_size),
    ("many streams", 0, &[Gzip, Zstd], |b| b.packing.splits_again),
    ("an empty last block", 0, &[Gzip, Zstd], |b| b.packing.flushed),
    ("a level", 0, &[Gzip, Lz4, Zstd], |b| b.packing.level.is_some()),
    ("a window", 0, &[Lz4, Zstd], |b| b.packing.window.is_some()),
    ("a long gzip extra", 0, &[Gzip], |b| is_long(b.packing.gzip_header.extra)),
    ("a long gzip name", 0, &[Gzip], |b| is_long(b.packing.gzip_header.name)),
    ("a long gzip comment", 0, &[Gzip], |b| is_long(b.packing.gzip_header.comment)),
];

/// Stored blocks have no level.
const APART: (&str, &str) = ("stored blocks", "a level");

type Meeting = (Option<(i8, Codec)>, &'static str, &'static str);

/// Each two features of a format that `has` holds for, and each with itself.
fn meetings(magic: i8, codec: Codec, has: impl Fn(&Feature) -> bool) -> Vec<Meeting> {
    let suits = |feature: &&Feature| feature.1 <= magic && feature.2.contains(&codec);
    let names: Vec<_> = FEATURES.iter().filter(suits).filter(|one| has(one)).map(|f| f.0).collect();
    let pairs = (0..names.len()).flat_map(|nth| names[nth..].iter().map(move |other| (nth, other)));
    let pairs = pairs.map(|(nth, &other)| (names[nth], other)).filter(|&pair| pair != APART);
    pairs.map(|(one, other)| (Some((magic, codec)), one, other)).collect()
}

/// What can meet and did not. `counted` says what makes two meetings the same.
fn missed(batches: impl Iterator<Item = Batch>, counted: fn(Meeting) -> Meeting) -> Vec<Meeting> {
    let formats = Generator::readings(&[Entry::Fetch], &[0, 1, 2], Codec::ALL).into_iter();
    let possible = formats.flat_map(|(_, magic, codec)| meetings(magic, codec, |_| true));
    let mut missed: BTreeSet<_> = possible.map(counted).collect();
    for batch in batches {
        for meeting in meetings(batch.magic, batch.packing.codec, |feature| feature.3(&batch)) {
            missed.remove(&counted(meeting));
        }
    }
    missed.into_iter().collect()
}

#[test]
fn in_the_named_suite_any_two_features_meet_in_every_format() {
    let batches =
        suite::named(&[Entry::Fetch]).into_iter().flat_map(|named| named.case.log.batches);
    assert_eq!(missed(batches, |meeting| meeting), []);
}

#[test]
fn in_as_many_logs_as_the_property_tests_draw_any_two_features_meet() {
    let generator = Generator::default();
    let logs = (0..20_000).map(|seed| generate::with_entropy(seed, |it| generator.valid(it)).log);
    assert_eq!(missed(logs.flat_map(|log| log.batches), |(_, one, other)| (None, one, other)), []);
}
