//! The valid logs of the named suite. Most differ from an ordinary batch in one way.

mod framings;
mod large;
mod together;

use crate::cases::model::{Batch, Log, Producer, Record};
use crate::kafka::catalogue::{Codec, ControlKind};

const NOW: i64 = 1_700_000_000_000;

type Variation = (&'static str, fn(&mut Log));
/// Takes a name, and the edit that makes that log from an ordinary one.
type Add<'a> = dyn FnMut(String, &dyn Fn(&mut Log)) + 'a;

fn batch(log: &mut Log) -> &mut Batch {
    &mut log.batches[0]
}

/// The last record but one.
fn record(log: &mut Log) -> &mut Record {
    let records = &mut batch(log).records;
    records.iter_mut().nth_back(1).expect("an ordinary batch has three records")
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

fn ordinary(magic: i8, codec: Codec) -> Batch {
    let record = |nth: i64| Record {
        timestamp: NOW + nth,
        ..Record::new(format!("key{nth}"), format!("value{nth}"))
    };
    Batch::new(magic, codec, [0, 1, 2].map(record))
}

/// The variations that suit a batch of this format.
fn variations(magic: i8, codec: Codec) -> impl Iterator<Item = &'static Variation> {
    let plain = codec == Codec::None;
    let tables = [
        (true, ANY_MAGIC),
        (magic > 0, WITH_TIMESTAMPS),
        (magic == 1 && !plain, V1_WRAPPER),
        (magic == 2, V2),
        (magic == 2 && plain, PLAIN_V2),
    ];
    tables.into_iter().filter(|table| table.0).flat_map(|table| table.1).chain(framings::of(codec))
}

/// The logs that `list` names, each made from an ordinary one.
fn edited(magic: i8, codec: Codec, list: impl FnOnce(&mut Add<'_>)) -> Vec<(String, Log)> {
    let mut logs = Vec::new();
    list(&mut |name, edit| {
        let mut log = Log { first_offset: 100, ..Log::of([ordinary(magic, codec)]) };
        edit(&mut log);
        logs.push((name, log));
    });
    logs
}

/// Every kind of log in this format, by name.
pub fn all(magic: i8, codec: Codec, with_large: bool) -> Vec<(String, Log)> {
    edited(magic, codec, |add| {
        variations(magic, codec).for_each(|(name, edit)| add(name.to_string(), edit));
        add_cuts(magic, codec, add);
        if with_large {
            large::add_large(magic, codec, add);
            together::add_mixes(magic, codec, add);
        }
    })
}

/// Those that take too long for a default run.
pub fn slow(magic: i8, codec: Codec) -> Vec<(String, Log)> {
    let applies = magic == 2 && codec != Codec::None;
    if applies { edited(magic, codec, |add| large::add_inflating(64, add)) } else { Vec::new() }
}

fn add_cuts(magic: i8, codec: Codec, add: &mut Add<'_>) {
    let mut one_record = ordinary(magic, codec);
    one_record.records.truncate(1);
    let size = Log::of([one_record.clone()]).encode().len() as u32;
    for kept in
        [1, 11, 12, 16, 17, 18, 26, 60, 61, size - 1].into_iter().filter(|&kept| kept < size)
    {
        add(format!("cut-after-{kept}-bytes"), &|log| {
            log.batches.push(one_record.clone());
            log.cut = Some(size - kept - 1);
        });
    }
}
