//! Damaged partitions with names: what was seen on a real broker, and each kind of damage once.

use super::{Damage, DamageKind, Damaged, Partition, Step, Stop, Writer, WriterKind};
use crate::cases::model::{Batch, Record};
use crate::kafka::catalogue::Codec;

/// A name, and each damage as its kind, place, byte and amount.
type Row = (&'static str, &'static [(&'static str, usize, usize, usize)]);

/// On [`plain`]. Its batches 27, 54 and 81 begin the segments 270, 540 and 810.
#[rustfmt::skip]
const ON_PLAIN: &[Row] = &[
    ("plain-and-healthy", &[]),
    ("active-segment-ends-in-zeros", &[("zero-tail", 3, 20_468, 0)]),
    ("closed-segment-ends-in-zeros", &[("zero-tail", 1, 24_080, 0)]),
    ("closed-segment-is-zeros", &[("zeroed-segment", 1, 0, 0)]),
    ("closed-segment-cut-at-a-page", &[("cut-segment", 1, 16_384, 0)]),
    ("closed-segment-cut-at-a-batch", &[("cut-at-batch", 40, 0, 0)]),
    ("closed-segment-emptied", &[("emptied-segment", 1, 0, 0)]),
    ("closed-segment-missing", &[("missing-segment", 1, 0, 0)]),
    ("closed-segment-with-a-zeroed-page", &[("zeroed-page", 1, 12_288, 0)]),
    ("active-segment-500-bytes-short", &[("cut-segment", 3, 22_376, 0)]),
    ("active-segment-cut-at-a-batch", &[("cut-at-batch", 90, 0, 0)]),
    ("offset-530-becomes-4626", &[("flipped-offset", 53, 6, 4)]),
    ("offset-270-becomes-14", &[("flipped-offset", 27, 6, 0)]),
    ("offset-370-becomes-1394", &[("flipped-offset", 37, 6, 2)]),
    ("last-offset-raised-by-2-to-the-40", &[("flipped-offset", 99, 2, 0)]),
    ("size-raised-by-64-kib", &[("flipped-size", 37, 1, 0)]),
    ("size-raised-in-the-active-segment", &[("flipped-size", 85, 1, 0)]),
    ("junk-ends-in-the-next-offset", &[("junk-run", 1, 13_144, 103)]),
    ("junk-behind-a-plausible-header", &[("junk-behind-header", 82, 0, 0)]),
    ("unknown-magic", &[("flipped-magic", 37, 0, 0)]),
    ("wrong-crc", &[("flipped-record", 30, 500, 0)]),
    ("wrong-crc-and-no-recovery-point", &[("flipped-record", 30, 500, 0), ("missing-checkpoint", 2, 0, 0)]),
    ("wrong-crc-and-no-index", &[("flipped-record", 30, 500, 0), ("missing-index", 1, 0, 0)]),
    ("wrong-crc-in-the-first-batch", &[("flipped-record", 27, 500, 0)]),
    ("wrong-crc-in-the-last-batch", &[("flipped-record", 99, 500, 0)]),
    ("batch-cut-out-and-indexes-kept", &[("removed-batch", 37, 0, 0)]),
    ("batch-written-twice", &[("repeated-batch", 53, 0, 0)]),
    ("leader-epoch-flipped", &[("flipped-leader-epoch", 37, 3, 2)]),
    ("active-index-of-junk", &[("junk-index", 3, 0, 0)]),
    ("closed-index-with-a-flipped-bit", &[("flipped-index", 1, 15, 0)]),
    ("time-index-zeroed", &[("zeroed-time-index", 1, 0, 0)]),
];

/// On [`transactional`]. Markers 2, 5 and so on abort, and batch 4 is the first aborted data.
#[rustfmt::skip]
const ON_TRANSACTIONAL: &[Row] = &[
    ("transactional-and-healthy", &[]),
    ("transaction-index-of-junk", &[("junk-transaction-index", 1, 0, 0)]),
    ("transaction-index-missing", &[("missing-transaction-index", 1, 0, 0)]),
    ("producer-snapshot-corrupt", &[("flipped-snapshot", 3, 20, 0)]),
    ("aborted-records-lost", &[("flipped-record", 4, 100, 0)]),
    ("abort-marker-lost", &[("zeroed-marker", 32, 0, 0)]),
    ("abort-marker-cut-out-and-indexes-kept", &[("removed-marker", 32, 0, 0)]),
    ("abort-marker-and-its-index-lost", &[("zeroed-marker", 32, 0, 0), ("missing-transaction-index", 1, 0, 0)]),
    ("commit-before-an-abort-lost", &[("zeroed-marker", 31, 0, 0)]),
    ("last-commit-of-a-producer-lost", &[("zeroed-marker", 43, 0, 0)]),
];

impl Damaged {
    /// Every named case. The corpus holds Kafka's verdict on each.
    pub fn named() -> Vec<(String, Self)> {
        let rows = |partition: Partition, rows: &'static [Row]| {
            rows.iter().map(move |(name, damage)| {
                let damage = damage.iter().map(|&(kind, nth, at, amount)| {
                    let kind = DamageKind::named(kind).expect("a row names a kind");
                    Damage { kind, nth, at, amount }
                });
                let (partition, damage) = (partition.clone(), damage.collect());
                (name.to_string(), Self { partition, stop: Stop::Clean, damage })
            })
        };
        let killed =
            Stop::Crash { preallocated: false, unrecorded_batches: 1, unrecorded_segments: 1 };
        let each_kind = DamageKind::ALL.iter().flat_map(|kind| {
            [("stopped", Stop::Clean, 1), ("killed", killed, 2)].map(|(state, stop, nth)| {
                let damage = vec![Damage { kind, nth, at: 101, amount: 34 }];
                (format!("{}-when-{state}", kind.name), Self { partition: mixed(), stop, damage })
            })
        });
        let seen = rows(plain(), ON_PLAIN).chain(rows(transactional(), ON_TRANSACTIONAL));
        seen.chain(each_kind).collect()
    }
}

/// `count` records, a millisecond apart. Ten of them make an uncompressed batch of 1,204 bytes.
fn batch(nth: usize, count: usize, magic: i8, codec: Codec) -> Batch {
    let record = |index: usize| {
        let number = 10 * nth + index;
        let value = format!("{number:-<size$}", size = if index == 0 { 104 } else { 101 });
        let timestamp = 1_700_000_000_000 + number as i64;
        Record { timestamp, ..Record::new(format!("{number:04}"), value) }
    };
    Batch::new(magic, codec, (0..count).map(record).collect::<Vec<_>>())
}

/// Offsets 0 to 999 in the segments 0, 270, 540 and 810.
fn plain() -> Partition {
    let steps = (0..100).flat_map(|nth| {
        let write = Step::Write(Some(0), batch(nth, 10, 2, Codec::None));
        [write].into_iter().chain((nth % 27 == 26).then_some(Step::Roll))
    });
    Partition::of([Writer::new(1000, WriterKind::Idempotent)], steps.collect::<Vec<_>>())
}

/// 90 transactions of ten records, of which every third aborts. A second producer takes over at
/// the 45th.
fn transactional() -> Partition {
    let steps = (0..90).flat_map(|nth| {
        let writer = usize::from(nth >= 44);
        let end = if nth % 3 == 2 { Step::Abort(writer) } else { Step::Commit(writer) };
        let write = Step::Write(Some(writer), batch(nth, 10, 2, Codec::None));
        [write, end].into_iter().chain((nth % 26 == 25).then_some(Step::Roll))
    });
    let writers = [1000, 1001].map(|id| Writer::new(id, WriterKind::TransactionalV2));
    Partition::of(writers, steps.collect::<Vec<_>>())
}

/// A small partition in which every kind of damage has a place.
fn mixed() -> Partition {
    use Step::{Abort, Commit, NewLeader, Roll};
    let mut written = 0;
    let mut write = |writer, magic, codec| {
        written += 1;
        Step::Write(writer, batch(written, 3, magic, codec))
    };
    let mut steps = vec![write(None, 1, Codec::Gzip)];
    for codec in [Codec::Snappy, Codec::Lz4, Codec::Zstd] {
        steps.extend([write(Some(0), 2, Codec::None), write(Some(1), 2, codec), Abort(0)]);
        steps.extend([write(Some(0), 2, Codec::None), Commit(1), Commit(0), NewLeader]);
        steps.extend([write(Some(1), 2, Codec::None), Roll, write(None, 2, codec), Abort(1)]);
    }
    steps.extend([write(Some(0), 2, Codec::None), write(None, 2, Codec::None)]);
    let kinds = [(7, WriterKind::Transactional), (8, WriterKind::TransactionalV2)];
    let writers = kinds.map(|(id, kind)| Writer::new(id, kind));
    Partition { index_interval: 300, ..Partition::of(writers, steps) }
}
