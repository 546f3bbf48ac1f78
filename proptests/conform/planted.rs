//! A decoder with bugs like those that real clients have shipped.

use batchfuzz::Decoder;
use batchfuzz::decode::{BatchHeader, Error};
use batchfuzz::prelude::*;

/// What a batch gives, for a bug to change.
pub struct Read<'a> {
    pub header: BatchHeader,
    pub records: Vec<Record>,
    pub next_offset: i64,
    /// Set to refuse the log.
    pub refusal: Option<&'static str>,
    pub stop: bool,
    payload: &'a [u8],
    first_magic: i8,
}

pub type Bug = fn(&mut Read<'_>);

pub struct Planted {
    pub bugs: Vec<Bug>,
    pub forgives: fn(&Error) -> bool,
    pub refuses_cut: bool,
    pub greeting: Greeting,
}

pub fn planted(bug: Bug) -> Planted {
    let greeting = Greeting { reports_next_offset: true, ..Greeting::new("planted") };
    Planted { bugs: vec![bug], forgives: |_| false, refuses_cut: false, greeting }
}

impl Subject for Planted {
    fn greeting(&self) -> Greeting {
        self.greeting.clone()
    }

    fn decode(&mut self, entry: Entry, log: &[u8]) -> Reply {
        let mut decoder = Decoder::new();
        let (mut reply, mut batches) = (Reply::default(), decoder.batches(entry, log));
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
            self.bugs.iter().for_each(|bug| bug(&mut read));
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

pub fn each(read: &mut Read<'_>, edit: impl Fn(&mut Record, &BatchHeader, usize)) {
    read.records
        .iter_mut()
        .enumerate()
        .for_each(|(index, record)| edit(record, &read.header, index));
}

pub fn refuse_if(read: &mut Read<'_>, test: impl Fn(&Read<'_>) -> bool) {
    read.refusal = read.refusal.or(test(read).then_some("planted"));
}

fn is_wrapper(read: &Read<'_>, magic: i8) -> bool {
    read.header.magic == magic && read.header.codec != Codec::None
}

/// Each bug with its finding, and the most records that it takes to show.
pub const BUGS: &[(Bug, &str, usize)] = &[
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
        "wrong-record-count/v2-none/empty-batch+several-batches",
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
        "wrong-timestamp/v2-none/late-timestamp+several-records",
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
