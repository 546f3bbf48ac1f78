//! The named suite: sound batches at the edges of the format, and every variant of every fault.

use super::fault::topics;
use super::{FaultKind, NOW, Requests, Sending};
use crate::cases::model::{Batch, Packing, Producer, Record};
use crate::kafka::catalogue::Codec;
use crate::kafka::produce::Settings;

/// No fault has more variants than this.
const VARIANTS: u32 = 12;

/// Each sending with its name, such as `lz4/last-delta-zero/0`. The simplest come first.
pub fn named() -> Vec<(String, Sending)> {
    let mut suite = Vec::new();
    for &codec in Codec::ALL {
        let sound = sound(codec).into_iter();
        suite.extend(sound.map(|(name, sending)| (format!("{codec}/{name}"), sending)));
    }
    for kind in FaultKind::all() {
        let mut seen: Vec<Requests> = Vec::new();
        for &codec in Codec::ALL.iter().take(if kind.is_bulky() { 1 } else { usize::MAX }) {
            for variant in 0..VARIANTS {
                let sending =
                    Sending { fault: Some(kind.variant(variant)), ..Sending::plain(codec) };
                let Some(requests) = sending.build().map(|built| built.requests) else { continue };
                if !seen.contains(&requests) {
                    seen.push(requests);
                    suite.push((format!("{codec}/{}/{variant}", kind.name), sending));
                }
            }
        }
    }
    suite
}

/// The settings of each topic that named and generated sendings go to, the default first.
pub fn topics() -> Vec<Settings> {
    let faulted = |kind: &'static FaultKind| {
        Sending { fault: Some(kind.variant(0)), ..Sending::plain(Codec::None) }.suited()
    };
    let needed = FaultKind::all().filter_map(faulted).map(|sending| sending.settings);
    let mut all = vec![Settings::default()];
    for settings in topics::usual().into_iter().chain(needed) {
        all.extend(Some(settings).filter(|settings| !all.contains(settings)));
    }
    all
}

fn sound(codec: Codec) -> Vec<(String, Sending)> {
    let plain = Sending::plain(codec);
    let record = |key: Option<&str>, value: Option<&str>| Record {
        timestamp: NOW,
        key: key.map(Vec::from),
        value: value.map(Vec::from),
        ..Record::default()
    };
    let ordinary = record(Some("key"), Some("value"));
    let of = |records: &[Record]| Sending::of(Batch::new(2, codec, records));
    let at = |timestamp| Record { timestamp, ..ordinary.clone() };
    let headers = [("h", Some("1")), ("cl\u{e9}", None), ("h", Some(""))];
    let headers = headers.map(|(key, value)| (key.into(), value.map(Vec::from))).into();
    let from = |sequence, transactional| Sending {
        producer: Some(Producer { id: 7, epoch: 0, sequence, transactional }),
        batches: vec![plain.batches[0].clone(); 3],
        ..plain.clone()
    };
    let packed = |packing| Sending::of(Batch { packing, ..plain.batches[0].clone() });
    let usual = Packing { codec, ..Packing::default() };
    let in_version =
        |version| Sending { settings: Settings { version, ..plain.settings }, ..plain.clone() };
    let mut suite = vec![
        ("one-record", of(std::slice::from_ref(&ordinary))),
        ("three-records", plain.clone()),
        (
            "null-and-empty",
            of(&[record(None, Some("")), record(Some(""), None), record(None, None)]),
        ),
        ("headers", of(&[Record { headers, ..ordinary.clone() }])),
        ("timestamps-out-of-order", of(&[at(NOW), at(NOW + 5), at(NOW - 5)])),
        ("timestamps-far-apart", of(&[at(1), at(NOW), at(0)])),
        ("no-timestamp", of(&[at(-1)])),
        ("many-records", of(&vec![ordinary.clone(); 300])),
        ("large-value", of(&[record(None, Some(&"value ".repeat(25_000)))])),
        ("idempotent", from(0, false)),
        ("idempotent-from-the-middle", from(42, false)),
        ("sequence-wraps", from(i32::MAX - 3, false)),
        ("transactional", from(0, true)),
    ];
    if codec != Codec::None {
        let extras = Packing { states_size: true, checksum: true, block_checksums: true, ..usual };
        suite.extend([
            ("optional-framing", packed(extras)),
            ("foreign-framing", packed(Packing { foreign: true, ..usual })),
            ("small-blocks", packed(Packing { block: Some(7), ..usual })),
            ("two-streams", packed(Packing { split: Some(20), ..usual })),
        ]);
    }
    let mut suite: Vec<_> = suite.into_iter().map(|(name, one)| (name.to_owned(), one)).collect();
    // Each version has a response of its own, which the codec does not change.
    let older = *Settings::VERSIONS.start()..*Settings::VERSIONS.end();
    for version in older.filter(|_| codec == Codec::None) {
        suite.push((format!("request-v{version}"), in_version(version)));
    }
    for settings in topics::usual() {
        let configs =
            settings.topic_configs().into_iter().map(|(name, value)| format!("{name}={value}"));
        let name = configs.collect::<Vec<_>>().join(",").to_lowercase();
        suite.push((name, Sending { settings, ..plain.clone() }));
    }
    suite
}
