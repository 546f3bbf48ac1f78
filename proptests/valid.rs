//! Valid logs decode to their model.

use std::collections::BTreeSet;

use batchfuzz::decode::DEFAULT_LIMIT;
use batchfuzz::model::{Batch, Log, Producer, Record};
use batchfuzz::selftest::oracle::Oracle;
use batchfuzz::{Codec, Decoder, Entry, strategy};

use crate::support::{every_format, for_all};

#[test]
fn valid_logs_decode_to_their_model_with_no_quirk() {
    let mut oracle = Oracle::with_limit(DEFAULT_LIMIT);
    let mut seen = BTreeSet::new();
    for_all(20_000, strategy::valid(every_format()), |case| {
        seen.extend(traits_of(&case.log).into_iter().filter(|one| one.1).map(|one| one.0));
        oracle.check_case(&case).map(drop)
    });
    let wanted: BTreeSet<_> = traits_of(&Log::default()).into_iter().map(|one| one.0).collect();
    assert_eq!(seen, wanted, "the generator never made some kind of log");
}

fn traits_of(log: &Log) -> Vec<(&'static str, bool)> {
    let batch = |has: fn(&Batch) -> bool| log.batches.iter().any(has);
    let record = |has: fn(&Record) -> bool| log.batches.iter().flat_map(|b| &b.records).any(has);
    vec![
        ("cut", log.cut.is_some()),
        ("highest offsets", log.first_offset == i64::MAX),
        ("mixed magic", log.batches.windows(2).any(|pair| pair[0].magic != pair[1].magic)),
        ("empty", batch(|b| b.records.is_empty() && b.control.is_none())),
        ("empty control", batch(|b| b.records.is_empty() && b.control.is_some())),
        ("marker", batch(|b| b.control.is_some_and(|kind| kind.ends_transaction()))),
        ("kraft", batch(|b| b.control.is_some_and(|kind| !kind.ends_transaction()))),
        (
            "transaction",
            batch(|b| b.control.is_none() && b.producer.is_some_and(|p| p.transactional)),
        ),
        ("append time", batch(|b| b.append_time.is_some())),
        ("delete horizon", batch(|b| b.delete_horizon.is_some())),
        ("compacted tail", batch(|b| b.tail_gap > 0)),
        ("wrapper at 0", batch(|b| b.unassigned)),
        ("raw snappy", batch(|b| b.packing.codec == Codec::Snappy && b.packing.foreign)),
        ("two members", batch(|b| b.packing.split.is_some())),
        ("many records", batch(|b| b.records.len() > 8192)),
        ("gap", record(|r| r.gap > 0)),
        ("tombstone", record(|r| r.value.is_none())),
        ("empty value", record(|r| r.value == Some(vec![]))),
        ("past a block", record(|r| r.value.as_ref().is_some_and(|value| value.len() > 65_536))),
        ("many headers", record(|r| r.headers.len() > 128)),
        ("repeated key", record(|r| r.headers.len() > 1 && r.headers[0].0 == r.headers[1].0)),
        ("non-ASCII key", record(|r| r.headers.iter().any(|header| !header.0.is_ascii()))),
    ]
}

#[test]
fn batch_fields_sequences_and_markers_are_the_models() {
    let mut decoder = Decoder::new();
    for_all(3000, strategy::valid(every_format()), |case| {
        let log = Log { cut: None, ..case.log };
        let bytes = log.encode();
        let mut batches = decoder.batches(Entry::Fetch, &bytes);
        for model in &log.batches {
            let plain_messages = model.magic < 2 && model.packing.codec == Codec::None;
            for _ in 0..if plain_messages { model.records.len() } else { 1 } {
                assert_matches_model(&batches.next_batch().unwrap().unwrap(), model, &bytes);
            }
        }
        assert!(batches.next_batch().is_none());
        assert_eq!(batches.position(), bytes.len());
        Ok(())
    });
}

fn assert_matches_model(batch: &batchfuzz::decode::Batch<'_>, model: &Batch, log: &[u8]) {
    let header = batch.header;
    let none = Producer { id: -1, epoch: -1, sequence: -1, transactional: false };
    let producer = model.producer.unwrap_or(none);
    let sequence = if model.control.is_some() { -1 } else { producer.sequence };
    assert_eq!(batch.bytes, &log[batch.position..][..batch.bytes.len()]);
    assert_eq!((header.magic, header.codec), (model.magic, model.packing.codec));
    assert_eq!((header.producer_id, header.producer_epoch), (producer.id, producer.epoch));
    assert_eq!(header.base_sequence, sequence);
    assert_eq!(
        header.partition_leader_epoch,
        if model.magic == 2 { model.leader_epoch } else { -1 }
    );
    assert_eq!(header.is_transactional(), producer.transactional);
    assert_eq!(header.is_log_append_time(), model.append_time.is_some());
    assert_eq!(header.delete_horizon(), model.delete_horizon);
    if model.magic < 2 {
        assert_eq!(header.base_timestamp, -1);
        assert_eq!(header.base_offset, batch.records().next().unwrap().offset);
    }
    for record in batch.records() {
        let wrapped = (i64::from(sequence) + (record.offset - header.base_offset)) % (1 << 31);
        assert_eq!(i64::from(record.sequence), if sequence < 0 { -1 } else { wrapped });
        if let Some(kind) = model.control {
            let control = record.control().unwrap();
            assert_eq!((control.kind, control.type_id), (kind, kind as i16));
            assert_eq!(
                control.coordinator_epoch,
                kind.ends_transaction().then_some(model.leader_epoch)
            );
        }
    }
}

#[test]
fn settings_that_leave_no_format_give_an_error_or_empty_logs_and_no_panic() {
    use batchfuzz::generate::{Generator, Settings};
    let legacy_only = Settings { entries: vec![Entry::Legacy], ..Settings::default() };
    for (settings, magics, codecs) in [
        (&Settings::default(), &[][..], Codec::ALL),
        (&Settings::default(), &[0, 1, 7], &[Codec::Zstd]),
        (&legacy_only, &[2], Codec::ALL),
    ] {
        assert!(Generator::try_new(settings, magics, codecs).is_err());
        let generator = Generator::new(settings, magics, codecs);
        let mut mutator = batchfuzz::mutate::Mutator::new(generator.clone());
        for seed in 0..50 {
            assert_eq!(generator.case_from_seed(seed).build().unwrap().bytes, [0; 0]);
            mutator.mutate(&mut [0; 99], 0, 99, seed as u32, batchfuzz::mutate::without_libfuzzer);
        }
    }
    let tiny = Settings { max_bytes: 0, ..Settings::default() };
    let generator = Generator::try_new(&tiny, &[0, 1, 2], Codec::ALL).unwrap();
    assert!((0..500).all(|seed| generator.case_from_seed(seed).build().is_some()));
}
