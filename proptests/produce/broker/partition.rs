//! One partition of the test server, and the flaws that it can have.

use batchfuzz::model::{Batch, Log, Producer, Record};
use batchfuzz::produce::{self, Leader, Reason, Rule, Settings};
use batchfuzz::produced::Records;
use batchfuzz::{Decoder, Entry, decode};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Flaw {
    /// It does as Kafka does, but refuses what a consumer would fail on.
    #[default]
    None,
    /// It does just as Kafka does.
    StoresUnreadable,
    /// It stores what breaks one of these rules.
    Skips(&'static [Rule]),
    /// It gives the error code 2 for this rule.
    Miscodes(Rule),
    /// It refuses a batch of this many records.
    RefusesCount(i64),
    /// It refuses the delete horizon bit, which Kafka stores by accident.
    RefusesDeleteHorizon,
    KeepsMaxTimestamp,
    StoresRetries,
    /// No flaw: once, it lets a producer expire just before a gap in its sequence.
    ForgetsOnce,
    /// A fetch from inside a batch starts at the next one.
    RoundsOffsetUp,
    /// It puts all records of a response under the header of the first batch.
    MergesBatches,
    /// It writes each batch that it serves anew, with this change to each record.
    Rewrites(Change),
    /// It dies of a batch that breaks this rule.
    Dies(Rule, Moment),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Nothing,
    NullToEmpty,
    HeadersInAMap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    AtOnce,
    OnFetch,
    /// After it has answered all the requests of the case.
    AfterTheCase,
}

pub struct Partition {
    leader: Leader,
    decoder: Decoder,
    flaw: Flaw,
    /// Each batch, with its first and last offset.
    pub batches: Vec<(i64, i64, Vec<u8>)>,
    pub doom: Option<Moment>,
}

impl Partition {
    pub fn new(settings: Settings, flaw: Flaw) -> Self {
        let (leader, decoder) = (Leader::new(settings), Decoder::new());
        Self { leader, decoder, flaw, batches: Vec::new(), doom: None }
    }

    /// Gives the offset of the batch, or an error code.
    pub fn append(&mut self, sent: &[u8], version: i16) -> Result<i64, i16> {
        (self.leader.settings.version, self.leader.settings.names_transaction) = (version, false);
        let mut leader = self.leader.clone();
        let appended = match leader.append(&mut self.decoder, sent, produce::now()) {
            Ok(appended) => appended,
            Err(refusal) => return self.refuse(sent, refusal.cause()),
        };
        let (mut stored, header) = (appended.stored(), appended.header);
        let is_unreadable = appended.review(&mut self.decoder).consumer_error.is_some();
        match self.flaw {
            Flaw::StoresUnreadable => {}
            _ if is_unreadable => return Err(87),
            Flaw::RefusesCount(count) if header.last_offset + 1 == count => return Err(87),
            Flaw::RefusesDeleteHorizon if header.delete_horizon().is_some() => return Err(87),
            Flaw::StoresRetries if appended.duplicate => return Ok(self.store_unchecked(sent)),
            Flaw::KeepsMaxTimestamp if appended.append_time.is_none() => {
                stored[35..43].copy_from_slice(&header.max_timestamp.to_be_bytes());
                let crc = crc32c::crc32c(&stored[21..]);
                stored[17..21].copy_from_slice(&crc.to_be_bytes());
            }
            _ => {}
        }
        self.leader = leader;
        if !appended.duplicate {
            self.batches.push((appended.base_offset, appended.last_offset, stored));
        }
        Ok(appended.base_offset)
    }

    fn refuse(&mut self, sent: &[u8], cause: Reason) -> Result<i64, i16> {
        match self.flaw {
            Flaw::Skips(rules) if rules.iter().any(|&rule| cause == rule.into()) => {
                return Ok(self.store_unchecked(sent));
            }
            Flaw::ForgetsOnce if cause == Rule::SequenceGap.into() => {
                self.flaw = Flaw::None;
                return Ok(self.store_unchecked(sent));
            }
            Flaw::Miscodes(rule) if cause == rule.into() => return Err(2),
            Flaw::Dies(rule, moment) if cause == rule.into() => self.doom = Some(moment),
            _ => {}
        }
        Err(cause.code())
    }

    /// It takes the offsets that the header asks for.
    fn store_unchecked(&mut self, sent: &[u8]) -> i64 {
        let first = self.leader.end_offset;
        let last = first + i64::from(i32::from_be_bytes(sent[23..27].try_into().unwrap()).max(0));
        self.batches.push((first, last, [&first.to_be_bytes(), &sent[8..]].concat()));
        self.leader.end_offset = last + 1;
        first
    }

    pub fn read(&mut self, offset: i64, max_bytes: usize) -> Vec<u8> {
        let is_before = |&(first, last, _): &(i64, i64, _)| match self.flaw {
            Flaw::RoundsOffsetUp => first < offset,
            _ => last < offset,
        };
        let due = &self.batches[self.batches.partition_point(is_before)..];
        let due = due.iter().take(if max_bytes > 1 { usize::MAX } else { 1 });
        let (mut bytes, mut first_header): (Vec<u8>, Option<Log>) = Default::default();
        for (.., batch) in due {
            match (self.flaw, &mut first_header) {
                (Flaw::MergesBatches, Some(log)) => {
                    let more = reopened(&mut self.decoder, batch, Change::Nothing).batches;
                    log.batches[0].records.extend_from_slice(&more[0].records);
                }
                (Flaw::MergesBatches, None) => {
                    first_header = Some(reopened(&mut self.decoder, batch, Change::Nothing));
                }
                (Flaw::Rewrites(change), _) => {
                    bytes.extend(reopened(&mut self.decoder, batch, change).encode());
                }
                _ => bytes.extend(batch),
            }
        }
        first_header.map_or(bytes, |log| log.encode())
    }
}

/// A stored batch as a proxy holds it, to write it anew.
fn reopened(decoder: &mut Decoder, stored: &[u8], change: Change) -> Log {
    let mut batches = decoder.batches(Entry::Fetch, stored);
    let read = batches.next_batch().unwrap().unwrap();
    let records = read.records().map(|record| {
        let header = |header: decode::Header<'_>| {
            (decode::java_text(header.key), header.value.map(Vec::from))
        };
        let mut headers: Vec<_> = record.headers.map(header).collect();
        let (key, mut value) = (record.key.map(Vec::from), record.value.map(Vec::from));
        match change {
            Change::Nothing => {}
            Change::NullToEmpty => value = value.or(Some(Vec::new())),
            Change::HeadersInAMap => {
                let mut seen = std::collections::BTreeSet::new();
                headers.retain(|header| seen.insert(header.0.clone()));
            }
        }
        Record { timestamp: record.timestamp, key, value, headers, ..Record::default() }
    });
    let (header, mut batch) =
        (read.header, Batch::new(2, read.header.codec, Vec::from_iter(records)));
    batch.append_time = header.is_log_append_time().then_some(header.max_timestamp);
    batch.producer = Records(stored.into()).producer_id().map(|id| Producer {
        id,
        epoch: header.producer_epoch,
        sequence: header.base_sequence,
        transactional: false,
    });
    Log { first_offset: header.base_offset, ..Log::of([batch]) }
}
