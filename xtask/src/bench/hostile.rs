//! The bytes that cost `check` and its sibling commands the most time or memory.

use batchfuzz::Codec;
use batchfuzz::catalogue::ControlKind;
use batchfuzz::model::{Batch, Log, Producer, Record};

/// A name, and what makes a segment of about so many bytes.
pub type Pattern = (&'static str, fn(usize) -> Vec<u8>);

pub const SLOW: &[Pattern] = &[
    ("`00 01` repeated", |size| repeated(&[0, 1], size)),
    ("`00 00 02` repeated", |size| repeated(&[0, 0, 2], size)),
    ("Random bytes below 3", |size| {
        let mut random = fastrand::Rng::with_seed(0);
        (0..size).map(|_| random.u8(..3)).collect()
    }),
    ("v2 headers that each claim half the file", |size| repeated(&near_miss(size / 2), size)),
    ("v0 headers that each claim half the file", |size| {
        repeated(&batch(0, Codec::None, size / 2)[..26], size)
    }),
    ("Sound batches between such headers", |size| {
        numbered(&[batch(2, Codec::None, 0), near_miss(size / 2).repeat(200)], size)
    }),
    ("Batches of 20 KB with wrong CRCs", |size| {
        numbered(&[flipped(batch(2, Codec::None, 20_000))], size)
    }),
    ("The smallest messages, with wrong CRCs", |size| {
        numbered(&[flipped(batch(0, Codec::None, 0))], size)
    }),
    ("The smallest messages, all at one offset", |size| repeated(&batch(0, Codec::None, 0), size)),
    ("The smallest gzip batches", |size| numbered(&[batch(2, Codec::Gzip, 0)], size)),
    ("The smallest aborted transactions, with one marker zeroed", aborted_transactions),
];

/// Small files that decompress to just under the default limit, and a batch that is stored so.
pub const LARGE: &[Pattern] = &[
    ("One value of zeros, in zstd", |size| batch(2, Codec::Zstd, size)),
    ("One value of zeros, uncompressed", |size| batch(2, Codec::None, size)),
    ("A record of empty headers, in zstd", |size| {
        let record = Record { headers: vec![("h".into(), None); size / 24], ..Record::default() };
        Log::of([Batch::new(2, Codec::Zstd, [record])]).encode()
    }),
];

/// A batch of one record, with a value of so many zeros.
fn batch(magic: i8, codec: Codec, value: usize) -> Vec<u8> {
    let record = Record { value: Some(vec![0; value]), ..Record::default() };
    Log::of([Batch::new(magic, codec, [record])]).encode()
}

/// A v2 header that is right in all but its size.
fn near_miss(size: usize) -> Vec<u8> {
    let mut header = batch(2, Codec::None, 0)[..61].to_vec();
    header[8..12].copy_from_slice(&(size as i32).to_be_bytes());
    header
}

fn flipped(mut batch: Vec<u8>) -> Vec<u8> {
    batch[20] ^= 1;
    batch
}

fn repeated(bytes: &[u8], size: usize) -> Vec<u8> {
    bytes.repeat(size / bytes.len())
}

/// The batches in turn, each with the next offset.
fn numbered(batches: &[Vec<u8>], size: usize) -> Vec<u8> {
    let mut log = Vec::with_capacity(size);
    for (offset, batch) in (0_i64..).zip(batches.iter().cycle()) {
        if log.len() >= size {
            break;
        }
        log.extend(offset.to_be_bytes());
        log.extend(&batch[8..]);
    }
    log
}

fn aborted_transactions(size: usize) -> Vec<u8> {
    let mut data = Batch::new(2, Codec::None, [Record::default()]);
    data.producer = Some(Producer { transactional: true, ..Producer::default() });
    let mut marker = data.clone();
    marker.make_marker(ControlKind::Abort);
    let [data, marker] = [data, marker].map(|batch| Log::of([batch]).encode());
    let first_marker = data.len()..data.len() + marker.len();
    let mut log = numbered(&[data, marker], size);
    log[first_marker].fill(0);
    log
}
