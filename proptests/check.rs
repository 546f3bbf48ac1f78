//! A scan reports exactly the damaged ranges of a segment, and loses no sound batch.

use std::cell::Cell;
use std::ops::Range;

use batchfuzz::diagnose::{Event, Finding, Severity, Source, layout, scan};
use batchfuzz::generate::{Generator, with_entropy};
use batchfuzz::model::{Batch, Log, Record};
use batchfuzz::{Codec, Decoder, Entry, Verdict, strategy};
use proptest::collection::vec;
use proptest::prelude::any;

use crate::support::{for_all, v2_batch};

type Ranges = Vec<Range<u64>>;

pub fn scanned(log: &[u8]) -> (Ranges, Vec<Finding>) {
    let (mut batches, mut findings) = (Vec::new(), Vec::new());
    let mut visit = |event: Event<'_>| {
        match event {
            Event::Batch(batch) => {
                batches.push(batch.position as u64..(batch.position + batch.bytes.len()) as u64)
            }
            Event::Finding(finding) => findings.push(finding),
        }
        Ok(())
    };
    scan(log, &mut Decoder::new(), &mut visit).unwrap();
    (batches, findings)
}

fn ids(log: &[u8]) -> Vec<&'static str> {
    scanned(log).1.iter().map(|finding| finding.id).collect()
}

/// Batches of ten offsets each.
fn segment(count: usize) -> Vec<Vec<u8>> {
    let batch = |nth| Log {
        first_offset: 10 * nth as i64,
        ..Log::of([Batch::new(2, Codec::None, vec![Record::new("k", "value"); 10])])
    };
    (0..count).map(|nth| batch(nth).encode()).collect()
}

fn with_size(batch: &[u8], size: usize) -> Vec<u8> {
    [&batch[..8], &(size as i32).to_be_bytes(), &batch[12..]].concat()
}

#[test]
fn a_sound_log_gives_no_finding() {
    for_all(3000, strategy::valid(Generator::default()), |case| {
        assert_eq!(ids(&Log { cut: None, ..case.log }.encode()), [""; 0]);
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Damage {
    None,
    Flip,
    Size,
    Zeroed,
    Shortened,
    GarbageBefore,
}

/// `batch` with the damage done. `following` is the rest of the log.
fn damaged(damage: Damage, batch: &[u8], following: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = batch.to_vec();
    match damage {
        Damage::None | Damage::GarbageBefore => {}
        Damage::Flip => bytes[rng.usize(21..batch.len())] ^= 1 << rng.u8(..8),
        Damage::Size => bytes[rng.usize(8..12)] ^= 1 << rng.u8(..8),
        Damage::Zeroed => bytes.fill(0),
        Damage::Shortened => {
            bytes.drain(rng.usize(17..21)..rng.usize(22..batch.len()));
            // Once a wrapper's frame is lost, messages stored in it pass for the log's own. And
            // the next batch's first bytes can happen to make up for those that were cut out.
            let is_wrapper = batch[16] < 2 && batch[17] & 7 != 0;
            if is_wrapper || bytes.iter().chain(following).take(batch.len()).eq(batch) {
                return damaged(Damage::Zeroed, batch, following, rng);
            }
        }
    }
    bytes
}

#[test]
fn exactly_the_damaged_ranges_are_reported() {
    use Damage::*;
    let generator = Generator::default().up_to(70_000);
    for_all(4000, vec(any::<u64>(), 2..12), |seeds| {
        let batch = |&seed: &u64| {
            with_entropy(seed, |entropy| generator.valid(entropy)).log.batches.remove(0)
        };
        let sound = Log::of(Vec::from_iter(
            seeds.iter().map(batch).map(|batch| Batch { unassigned: false, ..batch }),
        ))
        .encode();
        let (batches, mut rng) = (scanned(&sound).0, fastrand::Rng::with_seed(seeds[0]));
        let (mut log, mut expected, mut after_damage) = (Vec::new(), Vec::new(), true);
        for range in batches {
            let (batch, following) =
                sound[range.start as usize..].split_at((range.end - range.start) as usize);
            // Neighbouring damage can be one range, and the ends of a file have tests of their own.
            let spared = after_damage || following.is_empty();
            let damage = if spared {
                None
            } else {
                [None, Flip, Size, Zeroed, Shortened, GarbageBefore][rng.usize(..6)]
            };
            let mut append = |bytes: Vec<u8>, damage| {
                expected.push((log.len() as u64..(log.len() + bytes.len()) as u64, damage));
                log.extend(bytes);
            };
            if damage == GarbageBefore {
                append((0..rng.usize(1..100)).map(|_| rng.u8(3..)).collect(), damage);
            }
            after_damage = !matches!(damage, None | GarbageBefore);
            append(
                damaged(damage, batch, following, &mut rng),
                if after_damage { damage } else { None },
            );
        }
        let (read, findings) = scanned(&log);
        let (mut read, mut reported) = (
            read.into_iter(),
            findings.iter().map(|found| found.position..found.position + found.size),
        );
        for (range, damage) in expected {
            let found = if damage == None { read.next() } else { reported.next() };
            assert_eq!(
                found,
                Some(range.clone()),
                "{damage:?} on {:02x?}",
                &log[range.start as usize..].iter().take(120).collect::<Vec<_>>()
            );
        }
        assert!(findings.iter().all(|found| found.severity == Severity::Error));
        Ok(())
    });
}

#[test]
fn damage_names_its_offsets_and_where_to_seek() {
    let mut batches = segment(5);
    batches[1][70] ^= 1;
    batches[2][70] ^= 1;
    let found = scanned(&batches.concat()).1;
    assert_eq!(found.len(), 2, "neighbours are told apart");
    assert_eq!((found[0].offsets.clone(), found[0].seek_to), (Some(10..=29), Some(30)));
}

#[test]
fn no_seek_is_advised_over_a_wrong_size_or_to_an_offset_that_disagrees() {
    let seeks = |edit: fn(&mut [Vec<u8>])| {
        let mut batches = segment(5);
        batches[2][70] ^= 1;
        edit(&mut batches);
        let errors = scanned(&batches.concat()).1.into_iter();
        errors.filter_map(|found| found.seek_to).collect::<Vec<_>>()
    };
    assert_eq!(seeks(|_| {}), [30]);
    assert_eq!(seeks(|batches| batches[2][9] = 1), [0; 0], "its own size");
    assert_eq!(seeks(|batches| batches[1][9] = 1), [0; 0], "an earlier size");
    assert_eq!(seeks(|batches| batches[3][..4].fill(0x55)), [0; 0], "the next offset");
}

#[test]
fn a_size_that_swallows_later_batches_is_told_and_they_are_read() {
    let batches = segment(4);
    let length = batches[0].len();
    for (size, id) in [(3 * length - 12, "crc-mismatch"), (1 << 30, "size-past-end")] {
        let log = [with_size(&batches[0], size), batches[1..].concat()].concat();
        let (read, found) = scanned(&log);
        assert_eq!((read.len(), found.len()), (3, 1));
        assert_eq!(
            (found[0].id, found[0].field(), found[0].true_size),
            (id, Some("size"), Some(length as u64 - 12))
        );
    }
    let mut also_flipped =
        [with_size(&batches[0], 3 * length - 12), batches[1..].concat()].concat();
    also_flipped[70] ^= 1;
    assert_eq!(scanned(&also_flipped).0.len(), 3);
}

#[test]
fn a_size_that_lands_inside_a_later_wrapper_swallows_nothing() {
    let mut wrapper = Batch::new(1, Codec::Gzip, [Record::new("k", "v")]);
    wrapper.packing.stored = true;
    let (batches, wrapper) = (segment(2), Log { first_offset: 20, ..Log::of([wrapper]) }.encode());
    // The wrapper's own fields, the gzip header and that of a stored block.
    let inner_message = batches.concat().len() + 34 + 10 + 5;
    let mut damaged = with_size(&batches[0], inner_message - 12);
    damaged[70] ^= 1;
    let (read, found) = scanned(&[&damaged[..], &batches[1], &wrapper].concat());
    assert_eq!((read.len(), found.len(), found[0].size), (2, 1, damaged.len() as u64));
    let (read, found) =
        scanned(&[&damaged[..], &batches[1], &with_size(&wrapper, 1 << 30)].concat());
    assert_eq!((read.len(), found.len()), (1, 2), "with the wrapper damaged too");
}

#[test]
fn batches_stored_as_a_value_are_not_taken_for_the_logs_own() {
    let (after, inner) = (segment(2).pop().unwrap(), segment(9)[7..].concat());
    for magic in [1, 2] {
        let outer =
            Log::of([Batch::new(magic, Codec::None, [Record::new("k", inner.clone())])]).encode();
        let mut flipped = outer.clone();
        flipped[25] ^= 1;
        for damaged in [flipped, with_size(&outer, 20), with_size(&outer, 1 << 30)] {
            let (read, found) = scanned(&[damaged, after.clone()].concat());
            assert_eq!(
                (read.len(), found.len(), found[0].size),
                (1, 1, outer.len() as u64),
                "v{magic}"
            );
        }
    }
}

#[test]
fn a_value_is_not_taken_for_a_batch_even_if_the_header_around_it_is_lost() {
    // Their offsets lie before, within and after those of the batch that holds them.
    let within = Log { first_offset: 11, ..Log::of_one_record() }.encode();
    for inner in [segment(1).concat(), within, segment(9)[7..].concat()] {
        let mut batches = segment(4);
        let outer = Batch::new(2, Codec::None, vec![Record::new("k", inner); 3]);
        batches[1] = Log { first_offset: 10, ..Log::of([outer]) }.encode();
        batches[1][..61].fill(0);
        let (read, found) = scanned(&batches.concat());
        assert_eq!((read.len(), found.len(), found[0].size), (3, 1, batches[1].len() as u64));
        assert_eq!(scanned(&batches[..2].concat()).0.len(), 1, "at the end of the file");
    }
    let mut batches = segment(5);
    [1, 3].into_iter().for_each(|nth| batches[nth][..61].fill(0));
    assert_eq!(scanned(&batches.concat()).0.len(), 3, "one of the log's own amid damage is read");
}

#[test]
fn ends_of_files_are_told_from_corruption() {
    let batches = segment(2);
    let (whole, length) = (batches.concat(), batches[0].len());
    for kept in 9..length {
        let only_zeros = batches[1][..kept].iter().all(|&byte| byte == 0);
        assert_eq!(
            ids(&whole[..length + kept]),
            [if only_zeros { "zero-tail" } else { "cut-last-batch" }]
        );
    }
    assert_eq!(ids(&[&whole[..], &[0; 100_000]].concat()), ["zero-tail"]);
    assert_eq!(ids(&[&whole[..2 * length - 9], &[0; 100]].concat()), ["crc-mismatch", "zero-tail"]);
    assert_eq!(ids(&[&whole[..], b"not the start of any batch"].concat()), ["size-past-end"]);
    assert_eq!(ids(&with_size(&batches[0], 1000)), ["size-past-end"]);
    assert_eq!(ids(&whole[..50]), ["only-a-cut-batch"]);
    assert_eq!(ids(&with_size(&batches[0][..70], 5)), ["file-size-below-minimum"]);
    assert_eq!(ids(&[&whole[..], &[0, 0, 2].repeat(999)].concat()), ["size-past-end"], "legacy");
    assert_eq!(ids(b""), ["empty-file"]);
    assert_eq!(ids(b"hello"), ["not-a-log"]);
    assert_eq!(ids(&b"plain text\n".repeat(50)), ["not-a-log"]);
}

#[test]
fn what_kafka_lets_pass_is_a_warning_if_records_are_lost_or_wrong() {
    for (fault, magic, codec, expected) in [
        ("count-zero", 2, Codec::None, &["uncounted-bytes"][..]),
        ("inner-torn", 1, Codec::Gzip, &["torn-inner-message"]),
        ("magic-high-in-file", 2, Codec::Lz4, &["unknown-magic"]),
        ("batch-repeated", 0, Codec::Snappy, &["batch-out-of-order"]),
        ("varint-padded", 2, Codec::None, &[]),
    ] {
        let fault = batchfuzz::fault::FaultKind::named(fault).unwrap().variant(0);
        assert_eq!(
            ids(&fault.on_plain_batch(Entry::Segment, magic, codec).build().unwrap().bytes),
            expected
        );
    }
}

struct Metered<'a>(&'a [u8], Cell<usize>);

impl Source for Metered<'_> {
    fn size(&self) -> std::io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> std::io::Result<()> {
        self.1.set(self.1.get() + buffer.len());
        self.0.read_at(position, buffer)
    }
}

#[test]
fn false_sizes_cost_neither_memory_nor_quadratic_reading() {
    let sound = v2_batch(Codec::None, 0, &[]);
    let read_for = |size: usize| {
        let near_miss = with_size(&v2_batch(Codec::None, 0, &[0x55; 2000]), size / 2);
        let log = [&sound[..], &near_miss].concat().repeat(size / 2122);
        let source = Metered(&log, Cell::new(0));
        let heap = allocation_counter::measure(|| {
            scan(&source, &mut Decoder::new(), &mut |_| Ok(())).unwrap()
        });
        assert!(heap.bytes_max < 1 << 20, "{} bytes were held", heap.bytes_max);
        source.1.get()
    };
    assert!(read_for(20_000_000) < 6 * read_for(5_000_000));
}

#[test]
fn a_layout_marks_the_field_that_the_decoder_blames() {
    let mut decoder = Decoder::new();
    for_all(4000, strategy::faulted(Generator::default().up_to(5000)), |case| {
        let log = case.build().unwrap().bytes;
        let Some(error) = Verdict::of(&mut decoder, case.entry, &log).error else { return Ok(()) };
        let rows = layout::rows(
            &mut decoder,
            &log[error.batch_position..],
            error.batch_position,
            Some(error),
        );
        let marked: Vec<_> =
            rows.iter().filter(|row| row.marked).map(|row| row.label.trim()).collect();
        let [label] = marked[..] else { panic!("{marked:?} are marked for {error}") };
        assert_eq!(label, error.field.name());
        Ok(())
    });
}
