//! The ways in which a case can get simpler.

use super::removals;
use crate::cases::case::Case;
use crate::cases::model::{Batch, Packing, Producer, Record};
use crate::kafka::catalogue::{Codec, Entry};

pub type Step = Box<dyn Fn(&mut Case)>;
pub type Edit<T> = Box<dyn Fn(&mut T)>;

/// Past this many records or headers, they are simplified together and not one by one.
const MAX_SINGLED_OUT: usize = 8;

/// Not 0, which many decoders take for no timestamp.
const PLAIN_TIME: i64 = 1000;

/// Boxes each closure as an edit.
macro_rules! edits {
    ($type:ty: $($edit:expr),* $(,)?) => { [$(Box::new($edit) as Edit<$type>),*] };
}

pub fn for_case(case: &Case) -> Vec<Step> {
    let mut steps = Vec::from(edits!(Case:
        |case: &mut Case| case.entry = Entry::Fetch,
        |case: &mut Case| case.log.cut = None,
        |case: &mut Case| case.log.cut = case.log.cut.map(|cut| cut / 2),
        messages_to_batches,
    ));
    steps.extend(for_number(|case: &mut Case| &mut case.log.first_offset));
    steps.extend(for_list(&case.log.batches, |case: &mut Case| &mut case.log.batches, for_batch));
    steps
}

/// A plain legacy message is a batch on the wire, and that may be all that matters about it.
fn messages_to_batches(case: &mut Case) {
    let split = |batch: Batch| {
        let is_plain = batch.magic < 2 && batch.packing.codec == Codec::None;
        if !is_plain || batch.fault.is_some() || batch.records.len() > MAX_SINGLED_OUT {
            return vec![batch];
        }
        batch.records.into_iter().map(|record| Batch::new(2, Codec::None, [record])).collect()
    };
    case.log.batches = case.log.batches.drain(..).flat_map(split).collect();
}

/// Removals from a list, and the steps of its items.
pub fn for_list<P: 'static, T: 'static>(
    list: &[T],
    of: fn(&mut P) -> &mut Vec<T>,
    for_item: fn(&T) -> Vec<Edit<T>>,
) -> Vec<Edit<P>> {
    let mut steps: Vec<Edit<P>> = Vec::new();
    let is_long = list.len() > MAX_SINGLED_OUT;
    // Each try on a long list is costly, and its length is likely what matters, so this is first.
    for edit in list.first().filter(|_| is_long).map(for_item).unwrap_or_default() {
        steps.push(Box::new(move |parent| of(parent).iter_mut().for_each(&edit)));
    }
    for range in removals(list.len()) {
        steps.push(Box::new(move |parent| {
            // An edit that is made on a whole list meets items whose own lists are shorter.
            let items = of(parent);
            items.drain(range.start.min(items.len())..range.end.min(items.len()));
        }));
    }
    for (index, item) in list.iter().enumerate().filter(|_| !is_long) {
        for edit in for_item(item) {
            steps.push(Box::new(move |parent| {
                of(parent).get_mut(index).into_iter().for_each(&edit)
            }));
        }
    }
    steps
}

pub fn for_number<P: 'static, N>(of: fn(&mut P) -> &mut N) -> impl Iterator<Item = Edit<P>>
where
    N: Copy + Default + From<u16> + std::ops::Div<Output = N> + 'static,
{
    let zero: Edit<P> = Box::new(move |parent| *of(parent) = N::default());
    let divided =
        move |by: u16| -> Edit<P> { Box::new(move |parent| *of(parent) = *of(parent) / by.into()) };
    [zero, divided(1000), divided(2)].into_iter()
}

/// For an optional field that is given by its length.
fn for_length<P: 'static>(of: fn(&mut P) -> &mut Option<u16>) -> [Edit<P>; 2] {
    edits!(P:
        move |parent: &mut P| *of(parent) = None,
        move |parent: &mut P| *of(parent) = of(parent).map(|length| length / 2),
    )
}

/// Null and empty are special cases to a decoder, so the simplest is one ordinary byte.
fn for_bytes<P: 'static>(of: fn(&mut P) -> &mut Option<Vec<u8>>) -> impl Iterator<Item = Edit<P>> {
    let shorter = move |part: usize| -> Edit<P> {
        Box::new(move |parent| {
            if let Some(bytes) = of(parent) {
                bytes.truncate((bytes.len() - bytes.len().div_ceil(part)).max(1));
            }
        })
    };
    let ordinary: Edit<P> = Box::new(move |parent| *of(parent) = Some(b"a".into()));
    let plain: Edit<P> =
        Box::new(move |parent| of(parent).iter_mut().for_each(|bytes| bytes.fill(b'a')));
    [ordinary, plain].into_iter().chain([2, 8, 64, 1024, 65_536, usize::MAX].map(shorter))
}

pub fn for_batch(batch: &Batch) -> Vec<Edit<Batch>> {
    let mut steps = Vec::from(edits!(Batch:
        |batch: &mut Batch| batch.fault = None,
        |batch: &mut Batch| batch.packing = Packing::default(),
        |batch: &mut Batch| batch.packing.codec = batch.packing.codec.min(Codec::Gzip),
        |batch: &mut Batch| batch.packing = Packing { codec: batch.packing.codec, ..Packing::default() },
        |batch: &mut Batch| batch.magic = (batch.magic + 1).min(2),
        |batch: &mut Batch| batch.magic = 2,
        |batch: &mut Batch| batch.control = None,
        |batch: &mut Batch| batch.producer = None,
        |batch: &mut Batch| batch.append_time = None,
        |batch: &mut Batch| batch.delete_horizon = None,
        |batch: &mut Batch| batch.unassigned = false,
        |batch: &mut Batch| batch.leader_epoch = 0,
        |batch: &mut Batch| batch.packing.stored = false,
        |batch: &mut Batch| batch.packing.block = None,
        |batch: &mut Batch| batch.packing.level = None,
        |batch: &mut Batch| batch.packing.window = None,
        |batch: &mut Batch| batch.packing.splits_again = false,
        |batch: &mut Batch| batch.packing.split = batch.packing.split.filter(|_| batch.packing.splits_again),
        |batch: &mut Batch| batch.packing.flushed = false,
        |batch: &mut Batch| batch.packing.gzip_header.stamped = false,
        |batch: &mut Batch| batch.packing.states_size = false,
        |batch: &mut Batch| batch.packing.checksum = false,
        |batch: &mut Batch| batch.packing.block_checksums = false,
        |batch: &mut Batch| batch.packing.foreign = false,
        |batch: &mut Batch| batch.append_time = batch.append_time.and(Some(2 * PLAIN_TIME)),
        |batch: &mut Batch| batch.delete_horizon = batch.delete_horizon.and(Some(3 * PLAIN_TIME)),
        |batch: &mut Batch| {
            let plain = |old: Producer| Producer { transactional: old.transactional, ..Producer::default() };
            batch.producer = batch.producer.map(plain);
        },
    ));
    for variant in (0..8).chain(batch.fault.map(|fault| fault.variant / 2)) {
        steps.push(Box::new(move |batch| {
            batch.fault.iter_mut().for_each(|fault| fault.variant = fault.variant.min(variant))
        }));
    }
    steps.extend(for_length(|batch: &mut Batch| &mut batch.packing.gzip_header.extra));
    steps.extend(for_length(|batch: &mut Batch| &mut batch.packing.gzip_header.name));
    steps.extend(for_length(|batch: &mut Batch| &mut batch.packing.gzip_header.comment));
    steps.extend(for_number(|batch: &mut Batch| &mut batch.gap));
    steps.extend(for_number(|batch: &mut Batch| &mut batch.tail_gap));
    // A batch without records is a special case too, so it gets an ordinary one.
    for step in for_list(&batch.records, |batch: &mut Batch| &mut batch.records, for_record) {
        steps.push(Box::new(move |batch| {
            step(batch);
            refill(batch);
        }));
    }
    // Many records often matter only for their large offset delta, or for their bytes.
    steps.extend(edits!(Batch: refill, fold_into_gap, fold_into_value));
    steps
}

pub fn ordinary_record() -> Record {
    Record { timestamp: PLAIN_TIME, ..Record::new("a", "a") }
}

fn refill(batch: &mut Batch) {
    if batch.records.is_empty() {
        batch.records.push(ordinary_record());
    }
}

fn fold_into_gap(batch: &mut Batch) {
    if let count @ 3.. = batch.records.len() {
        batch.records.drain(1..count - 1);
        batch.records[1].gap = batch.records[1].gap.saturating_add(count as u32 - 2);
    }
}

fn fold_into_value(batch: &mut Batch) {
    if batch.records.len() > 2 {
        let plain = Batch::new(batch.magic, Codec::None, batch.records.split_off(1));
        let size = crate::cases::model::Log::of([plain]).encode().len();
        batch.records[0].value.get_or_insert_default().extend(vec![b'a'; size]);
    }
}

pub fn for_record(record: &Record) -> Vec<Edit<Record>> {
    let mut steps = Vec::from(edits!(Record:
        |record: &mut Record| {
            *record = Record { marked: record.marked, ..ordinary_record() }
        },
        |record: &mut Record| record.timestamp = PLAIN_TIME,
        |record: &mut Record| record.timestamp = PLAIN_TIME + (record.timestamp - PLAIN_TIME) / 1000,
        |record: &mut Record| record.timestamp = PLAIN_TIME + (record.timestamp - PLAIN_TIME) / 2,
        |record: &mut Record| record.marked = false,
    ));
    steps.extend(for_bytes(|record: &mut Record| &mut record.key));
    steps.extend(for_bytes(|record: &mut Record| &mut record.value));
    steps.extend(for_number(|record: &mut Record| &mut record.gap));

    steps.extend(for_list(&record.headers, |record: &mut Record| &mut record.headers, for_header));
    steps
}

type Header = (String, Option<Vec<u8>>);

fn for_header(_: &Header) -> Vec<Edit<Header>> {
    let renames = edits!(Header:
        |header: &mut Header| header.0 = "h".into(),
        |header: &mut Header| header.0 = header.0.chars().take(header.0.chars().count().div_ceil(2)).collect(),
    );
    renames.into_iter().chain(for_bytes(|header: &mut Header| &mut header.1)).collect()
}
