//! Long batches that have many variations at once, late among their records.

use super::large::noise;
use super::{Add, NOW, Variation, batch, record, variations};
use crate::cases::model::{Log, Record};
use crate::kafka::catalogue::Codec;

/// Past the index at which a byte, and a varint of one byte, overflow.
const PLAIN_RECORDS: i64 = 260;

/// The variations that leave room for each other.
const MIXABLE: &[&str] = &[
    "null-key",
    "null-value",
    "empty-key",
    "empty-value",
    "offset-gaps",
    "offsets-past-53-bits",
    "append-time",
    "timestamp-goes-back",
    "timestamp-delta-past-32-bits",
    "null-header-value",
    "repeated-header-key",
    "non-ascii-header-key",
    "compacted-tail",
    "delete-horizon",
    "idempotent",
    "stored-blocks",
    "small-blocks",
    "foreign-framing",
    "checksum",
    "content-size",
    "block-checksums",
    "many-streams",
    "empty-last-block",
    "highest-level",
    "blocks-of-256-kib",
    "window-of-8-mib",
    "wide-content-size",
    "long-gzip-extra",
    "long-gzip-name",
    "long-gzip-comment",
];

const LARGE: &[Variation] = &[
    ("large-key", |log| record(log).key = Some(noise(3000))),
    ("large-value", |log| record(log).value = Some(noise(3000))),
];
const MANY_HEADERS: Variation = ("many-headers", |log| {
    record(log).headers = (0..70).map(|nth| (format!("h{nth}"), Some(vec![nth]))).collect();
});

/// Every two variations meet in one of these logs, and each stands without the other in another,
/// since one can hide what the other does.
pub fn add_mixes(magic: i8, codec: Codec, add: &mut Add<'_>) {
    let mixable = variations(magic, codec).filter(|variation| MIXABLE.contains(&variation.0));
    let parts: Vec<_> = mixable.chain(LARGE).chain((magic == 2).then_some(&MANY_HEADERS)).collect();
    // Each has its own four of the seven logs. Any two sets of four share a log, and differ in one.
    let sets: Vec<u8> = (0..1 << 7).filter(|set: &u8| set.count_ones() == 4).collect();
    for nth in 0..7 {
        let chosen = parts.iter().zip(sets.iter().cycle()).filter(|(_, set)| *set >> nth & 1 == 1);
        add(format!("mix-{nth}"), &|log| {
            batch(log).records = (0..PLAIN_RECORDS).map(plain).collect();
            for ((_, edit), _) in chosen.clone() {
                append_plain(log);
                edit(log);
            }
        });
    }
}

fn plain(nth: i64) -> Record {
    Record { timestamp: NOW + nth, ..Record::new("k", [nth as u8]) }
}

/// Gives the next variation a record of its own.
fn append_plain(log: &mut Log) {
    let records = &mut batch(log).records;
    records.push(plain(records.len() as i64));
}
