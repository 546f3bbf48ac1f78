//! The named scenarios that need a position, a list of aborted transactions or a second partition.

use super::model::{Reading, Scenario};
use crate::cases::generate::Generator;
use crate::cases::model::{Batch, Log, Record};
use crate::cases::partition::{Partition, Step, Writer, WriterKind};
use crate::kafka::catalogue::{Codec, ControlKind, Entry};
use crate::kafka::consume::stored::Isolation::{self, ReadCommitted, ReadUncommitted};

/// The lives of partitions, one word a step.
///
/// A letter is a record from that [writer](WRITERS), and `.` one from a producer with no id. A
/// doubled sign is a batch of two, and `~` after it is a batch that compaction has emptied. `+`
/// after a letter commits, and `-` aborts. `/` starts a segment, and `*` compacts.
const STORIES: &[(&str, &str)] = &[
    ("committed", "p p+"),
    ("aborted", "p p-"),
    ("aborted-amid-plain", ". p . p- ."),
    ("aborted-amid-idempotent", "p i p-"),
    ("aborted-in-several-batches", "pp p p-"),
    ("abort-then-commit", "p p- p p+"),
    ("commit-abort-commit", "p p+ p p- p p+"),
    ("abort-commit-abort", "p p- p p+ p p-"),
    ("two-aborts", "p p- p p-"),
    ("empty-abort-then-abort", "p- p p- ."),
    ("empty-abort-then-commit", "p- p p+"),
    ("empty-commit-then-abort", "p+ p p-"),
    ("only-markers", "p+ q-"),
    ("commit-inside-abort", "p q q+ p p-"),
    ("abort-inside-commit", "p q q- p p+"),
    ("abort-inside-abort", "p q q- p p-"),
    ("overlapping-aborts", "p q p- q q-"),
    ("abort-overlaps-commit", "p q p- q q+"),
    ("commit-overlaps-abort", "p q p+ q q-"),
    ("three-producers", "p q r r- q- p-"),
    ("ids-equal-in-32-bits", "q r q- r+"),
    ("marker-raises-epoch", "r r- r r+"),
    ("abort-in-next-segment", "p / p / p- ."),
    ("emptied-aborted-batch", "p~ p- p p+"),
    ("emptied-batches", ".~ .~ ."),
    ("compacted-abort", "p p- p p+ q q- / * ."),
    ("emptied-marker", "p p- / * * p p+"),
    ("open-then-committed", ". p ."),
    ("open-after-an-abort", "p p- p"),
];

/// The ids of `q` and `r` are the same in their low 32 bits.
const WRITERS: [(char, i64, WriterKind); 4] = [
    ('p', 0, WriterKind::Transactional),
    ('q', 7, WriterKind::Transactional),
    ('r', (1 << 32) + 7, WriterKind::TransactionalV2),
    ('i', 8, WriterKind::Idempotent),
];

/// Pairs of partitions that one response holds. One producer writes to both.
const PAIRS: &[(&str, &str, &str)] = &[
    ("plain", ". .", ".."),
    ("one-is-empty", "", "."),
    ("abort-beside-commit", "p p p-", "p p p+"),
    ("abort-beside-plain", "p p-", ". ."),
    ("two-aborts", "p p- q q+", "q q- p p+"),
    ("open-beside-plain", "p", ". ."),
];

type Suite = Vec<(String, Scenario)>;

/// Each scenario with its name, such as `consume/v2/none/two-aborts/read_committed/from-2`.
pub fn named() -> Vec<(String, Scenario)> {
    let mut suite = Suite::new();
    for (_, magic, codec) in Generator::readings(&[Entry::Fetch], &[2, 1, 0], Codec::ALL) {
        add_starts(&mut suite, magic, codec);
        if codec == Codec::None {
            add_cuts(&mut suite, magic);
        }
    }
    for (name, story) in STORIES {
        add_story(&mut suite, &format!("v2/none/{name}"), told(story, Codec::None));
    }
    for &codec in &Codec::ALL[1..] {
        let reading = told("pp p- pp p+", codec);
        add(&mut suite, format!("v2/{codec}/abort-then-commit"), ReadCommitted, [reading]);
    }
    let aborts_late = Reading::of_stored(&lived(". p .", Codec::None).build(), ControlKind::Abort);
    add_story(&mut suite, "v2/none/open-then-aborted", aborts_late);
    add_pairs(&mut suite);
    suite
}

fn add<const N: usize>(suite: &mut Suite, name: String, isolation: Isolation, of: [Reading; N]) {
    suite.push((format!("consume/{name}"), Scenario::new(isolation, of)));
}

fn records(keys: std::ops::Range<usize>) -> Vec<Record> {
    let record = |nth| Record { timestamp: 1000, ..Record::new(format!("k{nth}"), "v") };
    keys.map(record).collect()
}

fn lived(story: &str, codec: Codec) -> Partition {
    let step = |(nth, word): (usize, &str)| {
        let writer = WRITERS.iter().position(|writer| word.starts_with(writer.0));
        match (word.chars().last(), writer) {
            (Some('/'), _) => Step::Roll,
            (Some('*'), _) => Step::Compact { merge: false },
            (Some('+'), Some(writer)) => Step::Commit(writer),
            (Some('-'), Some(writer)) => Step::Abort(writer),
            (Some('~'), _) => Step::Write(writer, Batch::new(2, Codec::None, [])),
            _ => Step::Write(writer, Batch::new(2, codec, records(2 * nth..2 * nth + word.len()))),
        }
    };
    let steps: Vec<_> = story.split_whitespace().enumerate().map(step).collect();
    Partition::of(WRITERS.map(|(_, id, kind)| Writer::new(id, kind)), steps)
}

fn told(story: &str, codec: Codec) -> Reading {
    Reading::of_stored(&lived(story, codec).build(), ControlKind::Commit)
}

/// From each batch, and with a response ending at each.
fn add_story(suite: &mut Suite, name: &str, reading: Reading) {
    let mut singly = reading.clone();
    singly.batches.iter_mut().for_each(|placed| placed.cut_after = Some(0));
    for isolation in [ReadCommitted, ReadUncommitted] {
        add(suite, format!("{name}/{isolation}/whole"), isolation, [reading.clone()]);
        add(suite, format!("{name}/{isolation}/singly"), isolation, [singly.clone()]);
    }
    let written = reading.batches.iter().take_while(|placed| !placed.late).count();
    for place in 1..written {
        let (mut started, mut split) = (reading.clone(), reading.clone());
        (started.batches[place].start, split.batches[place - 1].cut_after) = (Some(0), Some(0));
        add(suite, format!("{name}/{ReadCommitted}/from-{place}"), ReadCommitted, [started]);
        add(suite, format!("{name}/{ReadCommitted}/split-at-{place}"), ReadCommitted, [split]);
    }
}

/// The batch has a gap at offset 100, records at 101, 102 and 104, and under magic 2 a compacted
/// tail at 105 and 106.
fn add_starts(suite: &mut Suite, magic: i8, codec: Codec) {
    let mut batch = Batch { gap: 1, tail_gap: 2, ..Batch::new(magic, codec, records(0..3)) };
    batch.records[2].gap = 1;
    let next = Batch::new(magic, codec, records(3..4));
    let reading = Reading { first_offset: 100, ..Reading::of([batch, next]) };
    let places = ["before-a-batch", "", "inside-a-batch", "in-a-gap", "on-the-last-record"];
    let places = places.into_iter().chain((magic == 2).then_some("in-a-compacted-tail"));
    for (ahead, place) in (0..).zip(places).filter(|(_, place)| !place.is_empty()) {
        for (responses, cut) in [("whole", None), ("singly", Some(0))] {
            let mut reading = reading.clone();
            (reading.batches[0].start, reading.batches[0].cut_after) = (Some(ahead), cut);
            let name = format!("v{magic}/{codec}/start-{place}/{responses}");
            add(suite, name, ReadUncommitted, [reading]);
        }
    }
    if codec == Codec::None {
        let mut waiting = reading;
        waiting.batches[0].late = true;
        add(suite, format!("v{magic}/none/start-at-the-log-end"), ReadUncommitted, [waiting]);
    }
}

fn cut_after(kept: u32, magic: i8) -> Reading {
    let mut reading =
        Reading::of([0..1, 1..2].map(|key| Batch::new(magic, Codec::None, records(key))));
    reading.batches[0].cut_after = Some(kept);
    reading
}

fn add_cuts(suite: &mut Suite, magic: i8) {
    let size = Log::of([Batch::new(magic, Codec::None, records(0..1))]).encode().len() as u32;
    for kept in 1..size {
        let name = format!("v{magic}/none/cut-after-{kept}-bytes");
        add(suite, name, ReadUncommitted, [cut_after(kept, magic)]);
    }
    // Both are cut, as the client chooses their order in a response.
    for kept in [1, 11, 12, 17, 26, 40, 60, 61, size - 1].into_iter().filter(|&kept| kept < size) {
        let other = Reading { first_offset: 9, ..cut_after(kept, magic) };
        let name = format!("v{magic}/none/two-partitions/cut-after-{kept}-bytes");
        add(suite, name, ReadUncommitted, [cut_after(kept, magic), other]);
    }
}

fn add_pairs(suite: &mut Suite) {
    for (name, one, other) in PAIRS {
        for (order, stories) in [("in-order", [one, other]), ("swapped", [other, one])] {
            let name = format!("v2/none/two-partitions/{name}/{order}");
            let whole = stories.map(|story| told(story, Codec::None));
            let mut singly = whole.clone();
            let batches = singly.iter_mut().flat_map(|reading| &mut reading.batches);
            batches.for_each(|placed| placed.cut_after = Some(0));
            add(suite, format!("{name}/{ReadUncommitted}"), ReadUncommitted, whole.clone());
            add(suite, format!("{name}/{ReadCommitted}/whole"), ReadCommitted, whole);
            add(suite, format!("{name}/{ReadCommitted}/singly"), ReadCommitted, singly);
        }
    }
}
