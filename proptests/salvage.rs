//! Locating a flipped bit, naming a container, and searching through bytes that look like batches.

use batchfuzz::diagnose::bit_flip::BitFlip;
use batchfuzz::diagnose::container::Container;
use batchfuzz::generate::Generator;
use batchfuzz::model::{Batch, Log, Record};
use batchfuzz::{Codec, Decoder, Entry, Verdict, strategy};
use proptest::prelude::any;

use crate::check::scanned;
use crate::support::for_all;

fn located(log: &[u8]) -> Option<BitFlip> {
    let error = Verdict::of(&mut Decoder::new(), Entry::Segment, log).error?;
    BitFlip::explaining(&error, log.len() as u64)
}

fn one_batch(magic: i8, value: Vec<u8>) -> Vec<u8> {
    Log::of([Batch::new(magic, Codec::None, [Record::new("k", value)])]).encode()
}

#[test]
fn every_bit_under_a_crc_is_located_and_mended() {
    for (magic, first) in [(0, 12), (1, 12), (2, 17)] {
        let sound = one_batch(magic, b"some value".into());
        // A flip in a legacy magic changes which CRC is checked.
        for (at, bit) in (first..sound.len())
            .filter(|&at| at != 16)
            .flat_map(|at| (0..8).map(move |bit| (at, bit)))
        {
            let mut log = sound.clone();
            log[at] ^= 1 << bit;
            let flip = located(&log).unwrap();
            assert_eq!((flip.position, flip.bit), (at as u64, bit));
            flip.mend(&mut log, 0);
            assert_eq!(log, sound);
        }
    }
}

#[test]
fn two_flipped_bits_are_not_taken_for_one_and_the_odds_follow_the_size() {
    let sound = one_batch(2, vec![7; 100_000]);
    for_all(40, any::<[u32; 2]>(), |places| {
        let mut log = sound.clone();
        log[21 + places[0] as usize % 50_000] ^= 4;
        let odds = located(&log).unwrap().false_match_one_in;
        assert_eq!(odds, (1 << 31) / (8 * (sound.len() as u64 - 17)));
        log[50_021 + places[1] as usize % 50_000] ^= 16;
        assert_eq!(located(&log), None);
        Ok(())
    });
}

fn recognised(bytes: &[u8]) -> Option<Container> {
    Container::recognise(bytes).unwrap()
}

#[test]
fn a_packed_spelt_or_size_prefixed_log_is_named() {
    use base64::Engine;
    let log = one_batch(2, vec![1; 200]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut gzip, &log).unwrap();
    let hex: String = log.iter().map(|byte| format!("{byte:02X} \r\n")).collect();
    let compact = [(log.len() + 1) as u8 | 0x80, ((log.len() + 1) >> 7) as u8];
    for (bytes, words, command) in [
        (gzip.finish().unwrap(), "a gzip file", "gzip -dc"),
        (zstd::encode_all(&log[..], 1).unwrap(), "a zstd file", "zstd -dc"),
        (hex.into(), "hex text", "xxd -r -p"),
        (base64::prelude::BASE64_STANDARD.encode(&log).into(), "base64 text", "base64 -d"),
        (
            [&(log.len() as i32).to_be_bytes(), &log[..]].concat(),
            "in front, in 4 bytes",
            "tail -c +5 ",
        ),
        ([&compact, &log[..]].concat(), "in front, in 2 bytes", "tail -c +3 "),
    ] {
        let container = recognised(&bytes).expect(words);
        assert!(container.to_string().contains(words), "{container}");
        assert!(container.remedy().contains(command), "{}", container.remedy());
    }
}

#[cfg(feature = "wire")]
#[test]
fn a_fetch_response_of_every_version_is_named_with_its_records() {
    use kafka_protocol::messages::fetch_response::*;
    use kafka_protocol::messages::{ResponseHeader, TopicName};
    use kafka_protocol::protocol::{Encodable, HeaderVersion, Message};
    let logs = [Vec::new(), one_batch(2, vec![1; 200]), one_batch(1, vec![2; 9])[..30].into()];
    for version in FetchResponse::VERSIONS.min..=FetchResponse::VERSIONS.max {
        let partition = |log: &Vec<u8>| {
            let aborted = vec![AbortedTransaction::default(); log.len() % 3];
            PartitionData::default()
                .with_aborted_transactions(Some(aborted))
                .with_records(Some(log.clone().into()))
        };
        let topic = FetchableTopicResponse::default()
            .with_topic(TopicName(if version < 13 { "orders" } else { "" }.into()))
            .with_partitions(logs.iter().map(partition).collect());
        let (mut header, mut body) = (Vec::new(), Vec::new());
        ResponseHeader::default()
            .with_correlation_id(9)
            .encode(&mut header, FetchResponse::header_version(version))
            .unwrap();
        FetchResponse::default().with_responses(vec![topic]).encode(&mut body, version).unwrap();
        let size = ((header.len() + body.len()) as i32).to_be_bytes();
        for bytes in [[&size, &header[..], &body].concat(), [&header[..], &body].concat(), body] {
            let Some(Container::FetchResponse(ranges)) = recognised(&bytes) else {
                panic!("version {version} is not recognised")
            };
            let records =
                ranges.iter().map(|range| &bytes[range.start as usize..range.end as usize]);
            assert!(records.eq(&logs), "version {version}");
        }
    }
}

#[test]
fn a_log_with_a_damaged_start_is_no_container() {
    for_all(
        1500,
        (strategy::valid(Generator::default().up_to(3000)), any::<u64>()),
        |(case, seed)| {
            let (mut log, mut rng) = (case.log.encode(), fastrand::Rng::with_seed(seed));
            let damaged = rng.usize(..=log.len().min(600));
            if rng.bool() {
                rng.fill(&mut log[..damaged])
            } else {
                log[..damaged].fill(0)
            }
            assert_eq!(recognised(&log), None);
            Ok(())
        },
    );
}

#[test]
fn a_batch_that_its_crc_proves_is_no_container_whatever_its_offset_spells() {
    let mut log = one_batch(2, vec![1; 200]);
    log[..12].copy_from_slice(b"BZh91AY&SY\0\0");
    let findings = scanned(&log).1.into_iter();
    let found: Vec<_> = findings.map(|finding| (finding.container, finding.true_size)).collect();
    assert!(recognised(&log).is_some());
    assert_eq!(found, [(None, Some(log.len() as u64 - 12))]);
}

#[test]
fn a_sound_batch_is_found_behind_more_false_starts_than_can_be_tried() {
    let near_miss = |magic| {
        let mut batch = one_batch(magic, vec![3; 3000]);
        batch.truncate(if magic == 2 { 61 } else { 27 });
        batch
    };
    for junk in [vec![0, 1], vec![0, 0, 0, 1, 0], vec![0, 0, 2], near_miss(0), near_miss(2)] {
        for magic in [0, 1, 2] {
            let sound = one_batch(magic, vec![5; 200_000]);
            let log = [&[0xff; 30], &junk.repeat(600_000 / junk.len())[..], &sound].concat();
            let start = (log.len() - sound.len()) as u64;
            assert_eq!(scanned(&log).0.last(), Some(&(start..log.len() as u64)), "{junk:?}");
        }
    }
}
