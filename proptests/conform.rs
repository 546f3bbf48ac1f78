//! The conformance suite passes a right decoder, and reads each planted bug as one small finding.

use batchfuzz::conform::{self, Differential, KnownFailures, Options, Report, Subject};
use batchfuzz::decode::{BatchHeader, Error};
use batchfuzz::model::Log;
use batchfuzz::mutate::without_libfuzzer;
use batchfuzz::protocol::{ControlRecords, Greeting, Reply};
use batchfuzz::verdict::{Grade, Record, Verdict};
use batchfuzz::{Codec, Decoder, Entry, ErrorId};

batchfuzz::conformance_test!(Decoder::new());

/// What a batch gives, for a bug to change.
struct Read<'a> {
    header: BatchHeader,
    records: Vec<Record>,
    next_offset: i64,
    /// Set to refuse the log.
    refusal: Option<&'static str>,
    stop: bool,
    payload: &'a [u8],
    first_magic: i8,
}

type Bug = fn(&mut Read<'_>);

struct Planted {
    bug: Bug,
    forgives: fn(&Error) -> bool,
    refuses_cut: bool,
    greeting: Greeting,
    decoder: Decoder,
}

fn planted(bug: Bug) -> Planted {
    let greeting = Greeting { reports_next_offset: true, ..Greeting::new("planted") };
    Planted { bug, forgives: |_| false, refuses_cut: false, greeting, decoder: Decoder::new() }
}

impl Subject for Planted {
    fn greeting(&self) -> Greeting {
        self.greeting.clone()
    }

    fn decode(&mut self, entry: Entry, log: &[u8]) -> Reply {
        let (mut reply, mut batches) = (Reply::default(), self.decoder.batches(entry, log));
        while let Some(batch) = batches.next_batch() {
            let batch = match batch {
                Err(error) if (self.forgives)(&error) => return reply,
                Err(error) => return Reply::refused(error),
                Ok(batch) => batch,
            };
            let (header, first_magic) = (batch.header, log[16] as i8);
            let records = batch
                .records()
                .map(|record| Record::copy_of(record, header.is_control()))
                .collect();
            let payload =
                batch.bytes.get([26, 34, 61][header.magic as usize]..).unwrap_or_default();
            let mut read = Read {
                header,
                records,
                next_offset: header.next_offset(),
                refusal: None,
                stop: false,
                payload,
                first_magic,
            };
            (self.bug)(&mut read);
            match read {
                Read { refusal: Some(refusal), .. } => return Reply::refused(refusal),
                Read { stop: true, .. } => return reply,
                _ => reply.records.append(&mut read.records),
            }
            reply.next_offset = Some(read.next_offset);
        }
        if self.refuses_cut && batches.position() < log.len() {
            Reply::refused("cut")
        } else {
            reply
        }
    }
}

fn each(read: &mut Read<'_>, edit: impl Fn(&mut Record, &BatchHeader, usize)) {
    read.records
        .iter_mut()
        .enumerate()
        .for_each(|(index, record)| edit(record, &read.header, index));
}

fn refuse_if(read: &mut Read<'_>, test: impl Fn(&Read<'_>) -> bool) {
    read.refusal = test(read).then_some("planted");
}

fn is_wrapper(read: &Read<'_>, magic: i8) -> bool {
    read.header.magic == magic && read.header.codec != Codec::None
}

/// Each bug with its finding (two where it shows in two ways), and the most records that it takes to show.
const BUGS: &[(Bug, &str, usize)] = &[
    (
        |r| {
            r.next_offset =
                r.records.last().map_or(r.next_offset, |last| last.offset.wrapping_add(1))
        },
        "wrong-next-offset/v2-none/compacted-tail",
        1,
    ),
    (
        |r| r.stop = r.records.is_empty(),
        "wrong-record-count/v2-none/empty-batch+several-batches wrong-next-offset/v2-none/empty-batch",
        1,
    ),
    (
        |r| {
            each(r, |record, header, nth| {
                record.offset = header.base_offset.wrapping_add(nth as i64)
            })
        },
        "wrong-offset/v2-none/offset-gap",
        1,
    ),
    (
        |r| refuse_if(r, |r| r.header.codec == Codec::Snappy && r.payload[0] == 0x82),
        "refuses/v2-snappy",
        1,
    ),
    (
        |r| {
            refuse_if(r, |r| {
                r.header.codec == Codec::Lz4
                    && r.payload.starts_with(b"\x04\x22\x4d\x18\x60\x40\x1a")
            })
        },
        "refuses/v0-lz4",
        1,
    ),
    (
        |r| {
            refuse_if(r, |r| {
                r.header.codec == Codec::Zstd
                    && r.payload.get(4).is_some_and(|flags| flags >> 5 == 0)
            })
        },
        "refuses/v2-zstd",
        1,
    ),
    (
        |r| {
            if is_wrapper(r, 1) {
                each(r, |record, header, _| {
                    record.offset = record.offset.wrapping_sub(header.base_offset)
                })
            }
        },
        "wrong-offset/v1-gzip/nonzero-offset",
        1,
    ),
    (
        |r| {
            if is_wrapper(r, 0) {
                each(r, |record, header, _| {
                    record.offset = record.offset.wrapping_add(header.base_offset)
                })
            }
        },
        "wrong-offset/v0-gzip/nonzero-offset",
        1,
    ),
    (
        |r| refuse_if(r, |r| is_wrapper(r, 1) && r.header.last_offset == 0 && r.records.len() > 1),
        "refuses/v1-gzip/several-records+wrapper-offset-zero",
        2,
    ),
    (|r| each(r, |record, _, _| record.control = false), "wrong-control-flag/v2-none/control", 1),
    (
        |r| {
            if r.header.is_control() {
                r.next_offset = r.header.base_offset
            }
        },
        "wrong-next-offset/v2-none/control",
        1,
    ),
    (
        |r| refuse_if(r, |r| r.first_magic == 1 && r.header.magic == 2),
        "refuses/v1-none+v2-none/mixed-magic+several-batches",
        2,
    ),
    (
        |r| {
            if r.header.magic == 2 && !r.header.is_log_append_time() {
                each(r, |record, header, _| {
                    let delta = record.timestamp.wrapping_sub(header.base_timestamp) as i32;
                    record.timestamp = header.base_timestamp.wrapping_add(delta.into());
                })
            }
        },
        "wrong-timestamp/v2-none/late-timestamp+several-records wrong-timestamp/v2-none/delete-horizon",
        2,
    ),
    (
        |r| {
            if r.header.is_log_append_time() {
                each(r, |record, header, _| record.timestamp = header.base_timestamp)
            }
        },
        "wrong-timestamp/v2-none/append-time",
        1,
    ),
    (
        |r| {
            assert!(
                r.records
                    .iter()
                    .flat_map(|record| &record.headers)
                    .all(|header| header.1.is_some())
            )
        },
        "crashes/v2-none/headers+null-header-value",
        1,
    ),
    (
        |r| {
            each(r, |record, _, _| {
                let mut seen = std::collections::BTreeSet::new();
                record.headers.retain(|header| seen.insert(header.0.clone()));
            })
        },
        "wrong-header-count/v2-none/headers+repeated-header-key",
        1,
    ),
    (
        |r| {
            each(r, |record, _, _| {
                record.value.iter_mut().for_each(|value| value.truncate(1_000_000))
            })
        },
        "wrong-value/v2-none/large",
        1,
    ),
    (
        |r| r.records.truncate(65_535),
        "wrong-record-count/v2-none/many-records+several-records",
        65_537,
    ),
    (
        |r| each(r, |record, _, _| record.headers.truncate(255)),
        "wrong-header-count/v2-none/headers+many-headers+repeated-header-key",
        1,
    ),
    (
        |r| refuse_if(r, |r| r.header.delete_horizon().is_some()),
        "refuses/v2-none/delete-horizon",
        1,
    ),
];

fn run(subject: &mut Planted) -> Report {
    conform::run(subject, &Options { cases: 1000, ..Options::default() })
}

fn names(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.name.as_str()).collect()
}

#[test]
fn each_planted_bug_is_one_small_finding() {
    let mut wrong = Vec::new();
    for &(bug, name, most_records) in BUGS {
        let report = run(&mut planted(bug));
        let records =
            |data| batchfuzz::Verdict::of(&mut Decoder::new(), Entry::Fetch, data).records.len();
        if names(&report).join(" ") != name || records(&report.findings[0].data) > most_records {
            wrong.push(format!("{name}: {:?}", names(&report)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_missing_check_and_a_refused_cut_are_one_finding_each() {
    let forgiving = |forgives| Planted { forgives, ..planted(|_| {}) };
    assert_eq!(
        names(&run(&mut forgiving(|error| error.id() == ErrorId::NegativeCount))),
        ["accepts/v2-none/negative-count"]
    );
    assert_eq!(
        names(&run(&mut forgiving(|error| error.id() == ErrorId::WrapperOffsetTooSmall))),
        ["accepts/v1-gzip/wrapper-offset-too-small"]
    );
    assert_eq!(
        names(&run(&mut Planted { refuses_cut: true, ..planted(|_| {}) })),
        ["refuses/v2-none/cut+several-batches"]
    );
}

#[test]
fn a_fetch_of_only_a_cut_batch_may_be_refused_as_kafkas_consumer_does() {
    let log = Log::of_one_record().encode();
    let grade = |entry, log: &[u8]| Verdict::of(&mut Decoder::new(), entry, log).grade;
    assert_eq!(grade(Entry::Fetch, &log[..30]), Grade::Tolerated);
    assert_eq!(grade(Entry::Fetch, &[&log[..], &log[..30]].concat()), Grade::WellFormed);
    assert_eq!(grade(Entry::Fetch, &[]), Grade::WellFormed);
    assert_eq!(grade(Entry::Segment, &log[..30]), Grade::WellFormed);
}

#[test]
fn what_a_decoder_does_not_declare_is_skipped_and_counted() {
    let mut subject = planted(|read| {
        assert!(read.header.codec <= Codec::Gzip || read.records.is_empty());
        read.records.retain(|record| !record.control);
        read.next_offset = 0;
    });
    subject.forgives = |error| error.id() == ErrorId::CrcMismatch;
    subject.greeting = Greeting {
        codecs: vec![Codec::None, Codec::Gzip],
        checks_crc: false,
        control_records: ControlRecords::Hidden,
        ..Greeting::new("modest")
    };
    let report = run(&mut subject);
    assert!(report.passed(), "{report}");
    assert_eq!(report.formats["v2-zstd"].passed, 0);
    assert!(report.formats["v2-zstd"].skipped > 100 && report.formats["v2-gzip"].passed > 100);
}

#[test]
fn known_failures_pass_until_they_are_stale() {
    let (bug, name, _) = BUGS[0];
    let mut report = run(&mut planted(bug));
    let typed = format!("\u{feff}# ours\r\n\r\n  {} : to do\r\n", name.to_uppercase());
    report.apply(&KnownFailures::parse(&typed).unwrap(), true);
    assert!(report.passed());
    let with_stale = typed.clone() + "refuses/v0-lz4: fixed since\n";
    report.apply(&KnownFailures::parse(&with_stale).unwrap(), true);
    assert_eq!((report.passed(), &report.stale[..]), (false, &["refuses/v0-lz4".to_owned()][..]));
    assert!(report.updated_known_failures(&with_stale).lines().eq(typed.lines()));
    for (text, problem) in [
        ("a/b", "line 1 of the known failures gives no reason"),
        ("\nsome words: x", "line 2"),
        ("a/b: x\nA/B: y", "repeats"),
    ] {
        assert!(KnownFailures::parse(text).unwrap_err().contains(problem));
    }
}

#[test]
fn the_differential_target_finds_a_bug_unless_it_is_known() {
    let finds = |bug: Bug, known: &str| {
        let mut differential = Differential::new(planted(bug), known);
        let (mut mutator, mut buffer, mut size) = (differential.mutator(), [0; 4096], 0);
        (0..20_000).any(|seed| {
            size = mutator.mutate(&mut buffer, size, 4096, seed, without_libfuzzer);
            differential.check(&buffer[..size]).is_err()
        })
    };
    let (bug, name, _) = BUGS[15];
    assert!(
        finds(bug, "")
            && finds(bug, "wrong-header-count/v2-none/control+delete-horizon+cut: another")
    );
    assert!(!finds(bug, &format!("{name}: a map")) && !finds(|_| {}, ""));
}
