//! Reads what a broker serves.

use crate::conform::features::with_decoder;
use crate::kafka::catalogue::Entry;
use crate::kafka::decode::{self, BatchHeader, Head, frame};
use crate::kafka::verdict::Record;

/// The batches of a fetch, up to the first that cannot be read.
#[derive(Default)]
pub struct Served {
    pub batches: Vec<ServedBatch>,
    pub error: Option<decode::Error>,
}

pub struct ServedBatch {
    pub header: BatchHeader,
    pub records: Vec<Record>,
    /// The greatest timestamp of all its records, or -1.
    pub latest: i64,
}

impl Served {
    /// Leaves out what lies before `from`, as a consumer that asked for that offset would.
    pub fn read(bytes: &[u8], from: i64) -> Self {
        let mut served = Self::default();
        with_decoder(|decoder| {
            let mut batches = decoder.batches(Entry::Fetch, bytes);
            while let Some(batch) = batches.next_batch() {
                let Ok(batch) = batch.inspect_err(|&error| served.error = Some(error)) else {
                    break;
                };
                let header = batch.header;
                let is_due =
                    |record: &decode::Record<'_>| header.base_offset.max(record.offset) >= from;
                let copy = |record| Record::copy_of(record, header.is_control());
                let records = batch.records().filter(is_due).map(copy).collect();
                let latest = batch.records().map(|record| record.timestamp).fold(-1, i64::max);
                served.batches.push(ServedBatch { header, records, latest });
            }
        });
        served
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.batches.iter().flat_map(|batch| &batch.records)
    }
}

/// `bytes` without a cut last batch, and the offset after the whole ones, as their headers give it.
/// Where the framing is broken, all is kept and no offset follows.
pub fn whole_batches(bytes: &[u8]) -> (&[u8], Option<i64>) {
    let (mut end, mut next) = (0, None);
    loop {
        match frame::next_size(Entry::Fetch, &bytes[end..], bytes.len() - end) {
            Ok(Some(size)) if size >= Head(&bytes[end..]).least_size() => {
                next = Some(Head(&bytes[end..]).last_offset().saturating_add(1));
                end += size;
            }
            Ok(None) => return (&bytes[..end], next),
            _ => return (bytes, None),
        }
    }
}
