//! The valid logs of the named suite. Each differs from an ordinary batch in one way.

use crate::cases::model::{Batch, Log, Producer, Record};
use crate::kafka::catalogue::{Codec, ControlKind};

const NOW: i64 = 1_700_000_000_000;

type Variation = (&'static str, fn(&mut Log));

fn batch(log: &mut Log) -> &mut Batch {
    &mut log.batches[0]
}

fn record(log: &mut Log) -> &mut Record {
    &mut log.batches[0].records[1]
}

fn headers(log: &mut Log, headers: &[(&str, Option<&str>)]) {
    record(log).headers =
        headers.iter().map(|&(key, value)| (key.into(), value.map(Vec::from))).collect();
}

/// Adds a copy of the first batch at `index`, as changed by `edit`.
fn insert(log: &mut Log, index: usize, edit: impl FnOnce(&mut Batch)) {
    let mut other = log.batches[0].clone();
    edit(&mut other);
    log.batches.insert(index, other);
}

fn transaction(log: &mut Log, end: ControlKind) {
    batch(log).producer = Some(Producer { id: 7, epoch: 1, sequence: 0, transactional: true });
    insert(log, 1, |marker| {
        marker.packing.codec = Codec::None;
        marker.make_marker(end);
    });
    insert(log, 2, |_| {});
}

const ANY_MAGIC: &[Variation] = &[
    ("one-record", |log| batch(log).records.truncate(1)),
    ("three-records", |_| {}),
    ("from-offset-zero", |log| log.first_offset = 0),
    ("two-batches", |log| insert(log, 1, |_| {})),
    ("null-key", |log| record(log).key = None),
    ("null-value", |log| record(log).value = None),
    ("empty-key", |log| record(log).key = Some(vec![])),
    ("empty-value", |log| record(log).value = Some(vec![])),
    ("least-record", |log| {
        batch(log).records = vec![Record { timestamp: NOW, ..Record::default() }]
    }),
    ("binary-value", |log| record(log).value = Some((0..=255).collect())),
    ("offset-gaps", |log| record(log).gap = 3),
    ("first-record-compacted", |log| batch(log).records[0].gap = 2),
    ("gap-between-batches", |log| insert(log, 1, |other| other.gap = 10)),
    ("widest-offset-gap", |log| record(log).gap = u32::MAX),
    ("offsets-across-31-bits", |log| log.first_offset = i32::MAX.into()),
    ("offsets-across-32-bits", |log| log.first_offset = u32::MAX.into()),
    ("offsets-past-53-bits", |log| log.first_offset = 1 << 53),
    ("highest-offsets", |log| log.first_offset = i64::MAX),
    ("then-v2", |log| log.batches.push(ordinary(2, Codec::None))),
    ("then-v1", |log| log.batches.push(ordinary(1, Codec::None))),
    ("then-v0", |log| log.batches.push(ordinary(0, Codec::None))),
];

const WITH_TIMESTAMPS: &[Variation] = &[
    ("append-time", |log| batch(log).append_time = Some(NOW + 5000)),
    ("append-time-before-creation", |log| batch(log).append_time = Some(NOW - 5000)),
    ("timestamp-goes-back", |log| record(log).timestamp = NOW - 500),
    ("timestamp-delta-past-32-bits", |log| record(log).timestamp = NOW + (1 << 35)),
    ("timestamp-delta-far-back", |log| record(log).timestamp = NOW - (1 << 35)),
    ("timestamp-zero", |log| record(log).timestamp = 0),
    ("no-timestamps", |log| batch(log).records.iter_mut().for_each(|record| record.timestamp = -1)),
    ("highest-timestamp", |log| record(log).timestamp = i64::MAX - 1),
];

const V1_WRAPPER: &[Variation] = &[("wrapper-offset-zero", |log| batch(log).unassigned = true)];

const V2: &[Variation] = &[
    ("headers", |log| {
        headers(log, &[("b", Some("1")), ("a", Some("2")), ("10", Some("3")), ("2", Some("4"))])
    }),
    ("null-header-value", |log| headers(log, &[("h", None)])),
    ("empty-header-value", |log| headers(log, &[("h", Some(""))])),
    ("repeated-header-key", |log| {
        headers(log, &[("h", Some("1")), ("i", Some("2")), ("h", Some("3"))])
    }),
    ("non-ascii-header-key", |log| headers(log, &[("cl\u{e9}\u{1f511}", Some("1"))])),
    ("compacted-tail", |log| batch(log).tail_gap = 4),
    ("delete-horizon", |log| batch(log).delete_horizon = Some(NOW + 86_400_000)),
    ("delete-horizon-and-append-time", |log| {
        (batch(log).delete_horizon, batch(log).append_time) =
            (Some(NOW + 86_400_000), Some(NOW + 5000));
    }),
    ("idempotent", |log| {
        batch(log).producer = Some(Producer { id: 1 << 40, ..Producer::default() })
    }),
    ("sequence-wraps", |log| {
        batch(log).producer = Some(Producer { sequence: i32::MAX, ..Producer::default() })
    }),
    ("no-leader-epoch", |log| batch(log).leader_epoch = -1),
    ("high-leader-epoch", |log| batch(log).leader_epoch = i32::MAX),
    ("committed-transaction", |log| transaction(log, ControlKind::Commit)),
    ("aborted-transaction", |log| transaction(log, ControlKind::Abort)),
    ("after-an-empty-batch", |log| log.batches.insert(0, Batch::new(2, Codec::None, []))),
];

const PLAIN_V2: &[Variation] = &[
    ("no-bytes", |log| log.batches.clear()),
    ("empty-batch", |log| (batch(log).records, batch(log).tail_gap) = (vec![], 2)),
    ("only-a-marker", |log| batch(log).make_marker(ControlKind::Commit)),
    ("marker-with-delete-horizon", |log| {
        batch(log).make_marker(ControlKind::Abort);
        batch(log).delete_horizon = Some(NOW + 86_400_000);
    }),
    ("empty-control-batch", |log| {
        insert(log, 0, |marker| marker.make_marker(ControlKind::Commit));
        batch(log).records.clear();
    }),
    ("kraft-control", |log| {
        insert(log, 0, |other| other.control = Some(ControlKind::LeaderChange))
    }),
];

const COMPRESSED: &[Variation] = &[
    ("stored-blocks", |log| batch(log).packing.stored = true),
    ("small-blocks", |log| batch(log).packing.block = Some(7)),
];
const FOREIGN: Variation = ("foreign-framing", |log| batch(log).packing.foreign = true);
const CHECKSUM: Variation = ("checksum", |log| batch(log).packing.checksum = true);
const CONTENT_SIZE: Variation = ("content-size", |log| batch(log).packing.states_size = true);
const TWO_STREAMS: Variation = ("two-streams", |log| batch(log).packing.split = Some(20));
const BLOCK_CHECKSUMS: Variation =
    ("block-checksums", |log| batch(log).packing.block_checksums = true);

fn ordinary(magic: i8, codec: Codec) -> Batch {
    let record = |nth: i64| Record {
        timestamp: NOW + nth,
        ..Record::new(format!("key{nth}"), format!("value{nth}"))
    };
    Batch::new(magic, codec, [0, 1, 2].map(record))
}

/// Every shape that a batch of this format can take, by name.
pub fn all(magic: i8, codec: Codec, with_large: bool) -> Vec<(String, Log)> {
    let base = Log { first_offset: 100, ..Log::of([ordinary(magic, codec)]) };
    let framings: &[Variation] = match codec {
        Codec::None => &[],
        Codec::Gzip => &[FOREIGN, CHECKSUM, TWO_STREAMS],
        Codec::Snappy => &[FOREIGN],
        Codec::Lz4 => &[FOREIGN, CHECKSUM, CONTENT_SIZE, BLOCK_CHECKSUMS],
        Codec::Zstd => &[CHECKSUM, CONTENT_SIZE, TWO_STREAMS],
    };
    let plain = codec == Codec::None;
    let tables = [
        (true, ANY_MAGIC),
        (magic > 0, WITH_TIMESTAMPS),
        (magic == 1 && !plain, V1_WRAPPER),
        (magic == 2, V2),
        (magic == 2 && plain, PLAIN_V2),
        (!plain, COMPRESSED),
        (true, framings),
    ];
    let mut shapes = Vec::new();
    let mut add = |name: String, edit: &dyn Fn(&mut Log)| {
        let mut log = base.clone();
        edit(&mut log);
        shapes.push((name, log));
    };
    for (name, edit) in tables.into_iter().filter(|table| table.0).flat_map(|table| table.1) {
        add(name.to_string(), edit);
    }
    let one_record =
        Batch { records: base.batches[0].records[..1].into(), ..ordinary(magic, codec) };
    let size = Log::of([one_record.clone()]).encode().len() as u32;
    for kept in
        [1, 11, 12, 16, 17, 18, 26, 60, 61, size - 1].into_iter().filter(|&kept| kept < size)
    {
        add(format!("cut-after-{kept}-bytes"), &|log| {
            log.batches.push(one_record.clone());
            log.cut = Some(size - kept - 1);
        });
    }
    if with_large {
        add_large(magic, codec, &mut add);
    }
    shapes
}

/// Sizes and counts on both sides of the boundaries of varints, integers and codec blocks.
fn add_large(magic: i8, codec: Codec, add: &mut impl FnMut(String, &dyn Fn(&mut Log))) {
    // The largest take long, and have little to do with which codec it is.
    let huge = magic > 0 && codec <= Codec::Gzip;
    let up_to = |sizes: &'static [usize], most| {
        sizes.iter().copied().filter(move |&size| huge || size <= most)
    };
    for size in up_to(
        &[63, 64, 127, 128, 256, 8191, 8192, 16_384, 32_768, 65_536, 140_000, 1_048_576],
        140_000,
    ) {
        add(format!("value-of-{size}-bytes"), &|log| record(log).value = Some(noise(size)));
    }
    for size in up_to(&[64, 256, 8192, 70_000], 256) {
        add(format!("key-of-{size}-bytes"), &|log| record(log).key = Some(noise(size)));
    }
    add("repetitive-value".into(), &|log| {
        record(log).value = Some(vec![b'a'; if huge { 1 << 20 } else { 70_000 }])
    });
    add("many-batches".into(), &|log| {
        log.batches.resize(if huge { 300 } else { 20 }, ordinary(magic, codec))
    });
    let most_records = if magic == 2 {
        65_537
    } else if codec == Codec::None {
        1025
    } else {
        8193
    };
    for count in up_to(&[64, 65, 128, 129, 257, 1025, 8193, 65_537], 1025)
        .filter(|&count| count <= most_records)
    {
        let nth =
            |nth: usize| Record { timestamp: NOW + nth as i64, ..Record::new("k", [nth as u8]) };
        add(format!("{count}-records"), &|log| batch(log).records = (0..count).map(nth).collect());
    }
    let block = match codec {
        Codec::None => 0,
        Codec::Gzip => 65_535,
        Codec::Snappy => 32_768,
        Codec::Lz4 => 65_536,
        Codec::Zstd => 131_072,
    };
    for size in [block, block + 1].into_iter().filter(|_| block > 0) {
        add(format!("payload-of-{size}-bytes"), &|log| fit_payload(log, size));
    }
    if magic < 2 {
        return;
    }
    for count in up_to(&[63, 64, 128, 257, 1025, 8192, 65_537], 257)
        .filter(|&count| count < 65_537 || codec == Codec::None)
    {
        let nth = |nth: usize| (format!("h{nth:05}"), Some(vec![nth as u8]));
        add(format!("{count}-headers"), &|log| record(log).headers = (0..count).map(nth).collect());
    }
    for size in up_to(&[64, 256, 8192, 70_000], 256) {
        add(format!("header-key-of-{size}-bytes"), &|log| {
            record(log).headers = vec![("k".repeat(size), Some(vec![1]))]
        });
        add(format!("header-value-of-{size}-bytes"), &|log| {
            record(log).headers = vec![("h".into(), Some(noise(size)))]
        });
    }
}

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

/// Grows one value until the records take exactly `size` bytes before compression.
fn fit_payload(log: &mut Log, size: usize) {
    record(log).value = Some(noise(size));
    let taken: usize =
        log.pieces().flat_map(|(_, pieces)| pieces).map(|piece| piece.draft.body().len()).sum();
    record(log).value = Some(noise(2 * size - taken));
}
