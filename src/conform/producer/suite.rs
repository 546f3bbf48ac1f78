//! The named scenarios. Each differs from three ordinary records in one way.

use super::generate::{noise, prose};
use super::scenario::{LATEST, Mishap, NOW, Round, Scenario};
use crate::cases::model::Record;
use crate::kafka::catalogue::Codec;

/// Both sides of the places where a varint grows, and where 7, 8, 15 and 16 bits end.
const SIZES: [usize; 12] =
    [63, 64, 127, 128, 255, 256, 8191, 8192, 16_384, 32_768, 65_536, 140_000];
const COUNTS: [usize; 8] = [63, 64, 65, 128, 129, 257, 8192, 8193];

type Variation<T> = (&'static str, fn(&mut T));

fn set_headers(record: &mut Record, headers: &[(&str, Option<&str>)]) {
    record.headers =
        headers.iter().map(|&(key, value)| (key.into(), value.map(Vec::from))).collect();
}

const OF_ONE_RECORD: &[Variation<Record>] = &[
    ("null-key", |record| record.key = None),
    ("null-value", |record| record.value = None),
    ("empty-key", |record| record.key = Some(vec![])),
    ("empty-value", |record| record.value = Some(vec![])),
    ("null-key-and-value", |record| (record.key, record.value) = (None, None)),
    ("binary-key", |record| record.key = Some((0..=255).collect())),
    ("binary-value", |record| record.value = Some((0..=255).collect())),
    ("non-ascii-text", |record| record.value = Some("caf\u{e9} \u{1f511}".into())),
    ("spaces-around", |record| record.value = Some(" Value\r\n".into())),
    ("zero-bytes", |record| (record.key, record.value) = (Some(vec![0]), Some(vec![0, 1, 0]))),
    ("headers", |record| set_headers(record, &[("b", Some("1")), ("a", Some("2"))])),
    ("numeric-header-keys", |record| set_headers(record, &[("10", Some("1")), ("2", Some("2"))])),
    ("header-keys-in-both-cases", |record| {
        set_headers(record, &[("H", Some("1")), ("h", Some("2"))])
    }),
    ("null-header-value", |record| set_headers(record, &[("h", None)])),
    ("empty-header-value", |record| set_headers(record, &[("h", Some(""))])),
    ("empty-header-key", |record| set_headers(record, &[("", Some("1"))])),
    ("binary-header-value", |record| {
        record.headers = vec![("h".into(), Some((0..=255).collect()))]
    }),
    ("repeated-header", |record| set_headers(record, &[("h", Some("1")), ("h", Some("1"))])),
    ("repeated-header-key", |record| {
        set_headers(record, &[("h", Some("1")), ("i", Some("2")), ("h", Some("3"))]);
    }),
    ("latin-header-key", |record| set_headers(record, &[("cl\u{e9}", Some("1"))])),
    ("astral-header-key", |record| set_headers(record, &[("\u{9375}\u{1f511}", Some("1"))])),
    ("decomposed-header-key", |record| set_headers(record, &[("e\u{301}", Some("1"))])),
    ("tombstone-with-headers", |record| {
        record.value = None;
        set_headers(record, &[("h", Some("1"))]);
    }),
    ("earliest-timestamp", |record| record.timestamp = NOW - 500),
    ("latest-timestamp", |record| record.timestamp = NOW + 500),
    ("timestamp-zero", |record| record.timestamp = 0),
    ("timestamp-of-three-digits", |record| record.timestamp = 999),
    ("timestamp-one", |record| record.timestamp = 1),
    ("far-future", |record| record.timestamp = LATEST),
];

const OF_SCENARIO: &[Variation<Scenario>] = &[
    ("one-record", |one| one.rounds[0].records.truncate(1)),
    ("three-records", |_| {}),
    ("same-record-thrice", |one| one.rounds[0].records = vec![one.rounds[0].records[0].clone(); 3]),
    ("same-key-thrice", |one| records(one).for_each(|record| record.key = Some("k".into()))),
    ("falling-timestamps", |one| one.rounds[0].records.reverse()),
    ("compressible", |one| records(one).for_each(|record| record.value = Some(vec![b'a'; 4000]))),
    ("two-requests", |one| and_then(one, |_| {})),
    ("earlier-request", |one| {
        and_then(one, |round| round.records.iter_mut().for_each(|record| record.timestamp -= 9000));
    }),
    ("shorter-request", |one| {
        and_then(one, |round| round.records.truncate(1));
        one.rounds[0].records[1].value = Some(noise(3000));
    }),
    ("another-codec-between", |one| {
        and_then(one, |round| {
            round.codec = if round.codec == Codec::None { Codec::Gzip } else { Codec::None }
        });
        and_then(one, |_| {});
        records(one).for_each(|record| record.value = Some(vec![b'a'; 4000]));
    }),
    ("another-partition-between", |one| {
        and_then(one, |round| round.elsewhere = true);
        and_then(one, |_| {});
    }),
    ("many-requests", |one| (0..7).for_each(|_| and_then(one, |_| {}))),
];

fn records(scenario: &mut Scenario) -> impl Iterator<Item = &mut Record> {
    scenario.rounds.iter_mut().flat_map(|round| &mut round.records)
}

/// Adds a round of ordinary records, as changed by `edit`.
fn and_then(scenario: &mut Scenario, edit: impl FnOnce(&mut Round)) {
    let mut round = Round::ordinary(scenario.rounds[0].codec, 3);
    let key = format!("request{}", scenario.rounds.len());
    round.records.iter_mut().for_each(|record| record.key = Some(key.clone().into()));
    edit(&mut round);
    scenario.rounds.push(round);
}

/// The scenarios so far, and what the next ones start from.
struct Suite {
    all: Vec<(String, Scenario)>,
    codec: Codec,
    idempotent: bool,
}

pub fn named() -> Vec<(String, Scenario)> {
    let mut suite = Suite { all: Vec::new(), codec: Codec::None, idempotent: false };
    for idempotent in [false, true] {
        for &codec in Codec::ALL {
            (suite.codec, suite.idempotent) = (codec, idempotent);
            OF_SCENARIO.iter().for_each(|(name, edit)| suite.add(name, edit));
            if !idempotent {
                suite.add_contents();
            }
            suite.add_long_rounds();
            suite.add_mishaps();
        }
    }
    suite.all
}

impl Suite {
    fn add(&mut self, name: &str, edit: impl FnOnce(&mut Scenario)) {
        let Self { codec, idempotent, .. } = *self;
        let mut scenario = Scenario { idempotent, rounds: vec![Round::ordinary(codec, 3)] };
        edit(&mut scenario);
        let kind = if idempotent { "idempotent" } else { "plain" };
        self.all.push((format!("v2/{codec}/{kind}/{name}"), scenario));
    }

    fn add_record(&mut self, name: String, edit: impl FnOnce(&mut Record)) {
        self.add(&name, |scenario| edit(&mut scenario.rounds[0].records[1]));
    }

    fn add_contents(&mut self) {
        for (name, edit) in OF_ONE_RECORD {
            self.add_record(name.to_string(), edit);
        }
        for size in SIZES.into_iter().chain([(1 << 20) - 1, 1 << 20]) {
            self.add_record(format!("value-of-{size}-bytes"), |one| one.value = Some(noise(size)));
        }
        self.add_record("long-text".into(), |one| one.value = Some(prose(300_000)));
        if self.codec == Codec::None {
            self.add_varints();
        }
    }

    /// What is written before any codec sees it.
    fn add_varints(&mut self) {
        for (name, edit) in OF_ONE_RECORD {
            self.add(&format!("first-record/{name}"), |one| edit(&mut one.rounds[0].records[0]));
            self.add(&format!("last-record/{name}"), |one| edit(&mut one.rounds[0].records[2]));
        }
        for size in SIZES {
            self.add_record(format!("key-of-{size}-bytes"), |one| one.key = Some(noise(size)));
            self.add_record(format!("header-key-of-{size}-bytes"), |one| {
                one.headers = vec![("k".repeat(size), Some(vec![1]))];
            });
            self.add_record(format!("header-value-of-{size}-bytes"), |one| {
                one.headers = vec![("h".into(), Some(noise(size)))];
            });
        }
        // The other fields of this record take 8 or 9 bytes.
        for size in (53..=58).chain(117..=120).chain(8180..=8185) {
            self.add_record(format!("record-around-{size}-bytes"), |one| {
                one.value = Some(noise(size))
            });
        }
        for count in [63, 64, 127, 128, 256, 8192] {
            let header = |nth: usize| (format!("h{nth:04}"), Some(vec![nth as u8]));
            self.add_record(format!("{count}-headers"), |one| {
                one.headers = (0..count).map(header).collect()
            });
        }
        for bits in [6, 7, 13, 15, 20, 27, 31, 32, 34, 41] {
            let edge = 1_i64 << bits;
            for delta in [edge - 1, edge, -edge, -edge - 1] {
                self.add(&format!("timestamp-delta/{delta}"), |one| {
                    records(one).for_each(|record| record.timestamp = LATEST / 2);
                    one.rounds[0].records[1].timestamp += delta;
                });
            }
        }
    }

    /// A further round shows what a long one did to the producer's counters.
    fn add_long_rounds(&mut self) {
        let counts: &[usize] = match (self.codec, self.idempotent) {
            (Codec::None, false) => &COUNTS,
            (Codec::None, true) => &[129, 257],
            _ => &[129, 1025],
        };
        for &count in counts {
            let round = Round::ordinary(self.codec, count);
            self.add(&format!("{count}-records"), |one| {
                one.rounds[0] = round;
                and_then(one, |_| {});
            });
        }
        if (self.codec, self.idempotent) == (Codec::None, true) {
            // Some clients take quadratic time over one request, so this is many.
            let round = Round::ordinary(self.codec, 1024);
            self.add("sequence-past-16-bits", |one| one.rounds = vec![round; 66]);
        }
        self.add("many-large-records", |one| one.rounds[0] = large_round(one.rounds[0].codec));
    }

    fn add_mishaps(&mut self) {
        let idempotent = self.idempotent;
        for mishap in Mishap::ALL.into_iter().filter(|mishap| mishap.suits(idempotent)) {
            // Some clients wait seconds for a new leader.
            if self.codec != Codec::None && mishap == Mishap::NotLeader {
                continue;
            }
            let name = format!("{}/{}", mishap.feature().0, mishap.error().code());
            self.add(&format!("{name}/at-first"), |one| {
                one.rounds[0].mishap = Some(mishap);
                and_then(one, |_| {});
            });
            if self.codec != Codec::None || mishap == Mishap::NotLeader {
                continue;
            }
            self.add(&format!("{name}/later"), |one| {
                and_then(one, |round| round.mishap = Some(mishap));
                set_headers(&mut one.rounds[1].records[1], &[("h", Some("1"))]);
                and_then(one, |_| {});
            });
            for (place, is_late) in [("first", false), ("last", true)] {
                self.add(&format!("{name}/{place}-of-several-batches"), |one| {
                    one.rounds[0] =
                        Round { mishap: Some(mishap), is_late, ..large_round(Codec::None) };
                });
            }
        }
    }
}

/// More than most producers put in one batch.
fn large_round(codec: Codec) -> Round {
    let mut round = Round::ordinary(codec, 130);
    round.records.iter_mut().for_each(|record| record.value = Some(noise(9000)));
    round
}
