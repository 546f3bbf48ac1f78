//! A small consumer, into which one bug at a time can be planted.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::net::TcpStream;

use batchfuzz::conform::consumer::{Consumer, Delivered, END_KEY, Request};
use batchfuzz::consume::Isolation;
use batchfuzz::decode::{Batch, BatchHeader};
use batchfuzz::verdict::Record;
use batchfuzz::{Codec, Decoder, Entry, ErrorId};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, TopicName};

use crate::consume::broker::ask;

type Failure = Box<dyn Error>;

pub struct Client {
    /// The name of the planted bug. Any other name gives a sound client.
    bug: &'static str,
    connection: Option<TcpStream>,
}

/// One partition that is being read.
#[derive(Default)]
struct Reader {
    bug: &'static str,
    position: i64,
    records: Vec<Record>,
    /// First offsets and producer ids of aborted transactions, with the next one last.
    pending: Vec<(i64, i64)>,
    aborting: BTreeSet<i64>,
    aborting_epoch: Option<i16>,
    is_wedged: bool,
}

impl Client {
    pub fn with_bug(bug: &'static str) -> Self {
        Self { bug, connection: None }
    }

    fn fetch(
        &mut self,
        request: &Request,
        readers: &BTreeMap<i32, Reader>,
    ) -> Result<Vec<PartitionData>, Failure> {
        let wanted = readers.iter().map(|(&partition, reader)| {
            let wanted = FetchPartition::default().with_partition_max_bytes(1 << 20);
            wanted.with_partition(partition).with_fetch_offset(reader.position)
        });
        let topic = FetchTopic::default().with_topic(TopicName(request.topic.clone().into()));
        let is_committed = request.isolation == Isolation::ReadCommitted;
        let fetch = FetchRequest::default()
            .with_isolation_level((is_committed && self.bug != "isolation-not-sent").into())
            .with_topics(vec![topic.with_partitions(wanted.collect())]);
        let stream = match &mut self.connection {
            Some(stream) => stream,
            none => none.insert(TcpStream::connect(&request.bootstrap)?),
        };
        Ok(ask(stream, &fetch, 4)?.responses.remove(0).partitions)
    }
}

impl Consumer for Client {
    fn consume(&mut self, request: &Request) -> Result<Vec<Delivered>, Failure> {
        let (bug, mut delivered, mut decoder) = (self.bug, Vec::new(), Decoder::new());
        let reader = |position| Reader { bug, position, ..Reader::default() };
        let starts = request.partitions.iter();
        let mut readers: BTreeMap<_, _> =
            starts.map(|at| (at.partition, reader(at.offset))).collect();
        while !readers.is_empty() {
            let mut all = self.fetch(request, &readers)?;
            join_partitions(bug, &mut all);
            for data in all {
                let partition = data.partition_index;
                let reader = readers.get_mut(&partition).ok_or("a partition not asked for")?;
                reader.read(&mut decoder, data)?;
                for record in std::mem::take(&mut reader.records) {
                    if record.key.as_deref() == Some(END_KEY) {
                        readers.remove(&partition);
                        break;
                    }
                    delivered.push(Delivered { partition, record });
                }
            }
        }
        Ok(delivered)
    }
}

fn join_partitions(bug: &str, all: &mut [PartitionData]) {
    let [first, second, ..] = all else { return };
    let bytes = |data: &PartitionData| data.records.clone().unwrap_or_default();
    match bug {
        "aborted-list-shared-by-partitions" => {
            second.aborted_transactions.clone_from(&first.aborted_transactions);
        }
        "cut-read-on-into-next-partition" if !bytes(first).is_empty() => {
            let mut decoder = Decoder::new();
            let own = bytes(first);
            let mut batches = decoder.batches(Entry::Fetch, &own);
            while batches.next_batch().is_some() {}
            if batches.position() < own.len() {
                first.records = Some([own.clone(), bytes(second)].concat().into());
            }
        }
        _ => {}
    }
}

impl Reader {
    fn has(&self, bug: &str) -> bool {
        self.bug == bug
    }

    fn read(&mut self, decoder: &mut Decoder, data: PartitionData) -> Result<(), Failure> {
        if data.error_code != 0 {
            return Err(format!("error code {}", data.error_code).into());
        }
        let bytes = data.records.clone().unwrap_or_default();
        if bytes.is_empty() && self.has("nothing-means-the-high-watermark") {
            self.position = data.high_watermark;
        }
        self.take_aborted_list(&data);
        let (mut batches, mut first_magic) = (decoder.batches(Entry::Fetch, &bytes), None);
        let (mut first_is_control, fetched_at) = (None, self.position);
        while let Some(batch) = batches.next_batch() {
            let batch = match batch {
                Err(error)
                    if error.id() == ErrorId::NegativeCount && self.has("negative-count") =>
                {
                    panic!("capacity overflow")
                }
                Err(_) if self.has("damage-is-silent") => return Ok(()),
                batch => batch?,
            };
            let magic = *first_magic.get_or_insert(batch.header.magic);
            if self.refuses(&batch) || (magic != batch.header.magic && self.has("first-magic")) {
                return Err("cannot read the batch".into());
            }
            self.is_wedged |= batch.records().len() == 0 && self.has("wedged-for-good");
            if self.is_wedged
                || (batch.records().len() == 0 && self.has("empty-batch-ends-the-log"))
            {
                return Ok(());
            }
            let is_control = *first_is_control.get_or_insert(batch.header.is_control());
            self.take(
                &batch,
                if self.has("first-header-for-all") {
                    is_control
                } else {
                    batch.header.is_control()
                },
            );
        }
        if self.has("creeps") && self.position == fetched_at && !bytes.is_empty() {
            self.position += 1;
        }
        let is_cut = batches.position() < bytes.len();
        match is_cut && (first_magic.is_none() || self.has("cut-fails-the-fetch")) {
            true => Err("unexpected end of the records".into()),
            false => Ok(()),
        }
    }

    fn take_aborted_list(&mut self, data: &PartitionData) {
        let listed = data.aborted_transactions.iter().flatten();
        self.pending = listed.map(|one| (one.first_offset, self.id(one.producer_id.0))).collect();
        let (position, mut seen) = (self.position, BTreeSet::new());
        match self.bug {
            "earlier-aborts-ignored" => self.pending.retain(|one| one.0 >= position),
            "one-abort-for-each-producer" => self.pending.retain(|one| seen.insert(one.1)),
            _ => {}
        }
        if !self.has("aborted-list-not-sorted") {
            self.pending.sort_unstable();
        }
        self.pending.reverse();
        (self.aborting, self.aborting_epoch) = Default::default();
    }

    fn id(&self, producer_id: i64) -> i64 {
        if self.has("producer-id-32-bits") { producer_id as i32 as i64 } else { producer_id }
    }

    fn refuses(&self, batch: &Batch<'_>) -> bool {
        let BatchHeader { magic, codec, last_offset, .. } = batch.header;
        let payload = batch.bytes.get(61..).unwrap_or_default();
        let has_no_size =
            || codec == Codec::Zstd && payload.get(4).is_some_and(|flags| flags & 0xe0 == 0);
        match self.bug {
            "xerial-read-as-raw" => codec == Codec::Snappy && payload.starts_with(b"\x82SNAPPY"),
            "v0-lz4-checksum-refused" => (magic, codec) == (0, Codec::Lz4),
            "zstd-needs-its-size" => has_no_size(),
            "zstd-into-a-fixed-buffer" => {
                has_no_size() && batch.decompressed().is_some_and(|all| all.len() > 1 << 20)
            }
            "wrapper-offset-zero-refused" => {
                magic == 1 && last_offset == 0 && batch.records().len() > 1
            }
            _ => false,
        }
    }

    /// Follows the transactions, and says whether the batch lies in an aborted one.
    fn is_aborted(&mut self, batch: &Batch<'_>) -> bool {
        let (header, id) = (&batch.header, self.id(batch.header.producer_id));
        let key = batch.records().next().and_then(|record| record.key);
        let is_marker =
            |kind| header.is_control() && key.is_some_and(|key| key.get(2..4) == Some(&[0, kind]));
        let uses_up_an_entry = match self.bug {
            "commit-marker-ends-an-abort" => is_marker(1),
            "empty-abort-uses-an-entry" => is_marker(0),
            _ => false,
        };
        while let Some((_, begun)) = self.pending.pop_if(|next| next.0 <= header.last_offset) {
            self.aborting.insert(begun);
            self.aborting_epoch = Some(header.producer_epoch);
        }
        if uses_up_an_entry && !self.aborting.contains(&id) {
            let next = self.pending.iter().rposition(|one| one.1 == id);
            next.map(|place| self.pending.remove(place));
        }
        let is_other_epoch = self.aborting_epoch != Some(header.producer_epoch);
        match self.bug {
            _ if !is_marker(0) => {}
            "abort-never-ends" => {}
            "marker-must-have-the-same-epoch" if is_other_epoch => {}
            "abort-marker-ends-all" => self.aborting.clear(),
            _ => drop(self.aborting.remove(&id)),
        }
        (header.is_transactional() && self.aborting.contains(&id))
            || (self.has("abort-hides-everyone") && !self.aborting.is_empty())
    }

    fn take(&mut self, batch: &Batch<'_>, is_control: bool) {
        let header = batch.header;
        let is_aborted = self.is_aborted(batch);
        let is_skipped = header.base_offset < self.position && self.has("started-batch-skipped");
        let is_marker = is_control && !self.has("markers-handed-out");
        let least = if self.has("records-below-the-position") { 0 } else { self.position };
        let records: Vec<_> =
            batch.records().zip(0..).map(|(one, nth)| self.copy(batch, one, nth)).collect();
        let after_last_record = records.last().map(|last| last.offset + 1);
        if !is_aborted && !is_marker && !is_skipped {
            self.records.extend(records.into_iter().filter(|record| record.offset >= least));
        }
        self.position = self.position.max(match self.bug {
            "position-from-the-last-record" => after_last_record.unwrap_or(0),
            "creeps" => after_last_record.unwrap_or(0),
            "no-progress-over-markers" if is_marker => 0,
            "no-progress-over-aborted" if is_aborted => 0,
            "position-from-the-count" => header.base_offset + batch.records().len() as i64,
            _ => header.next_offset(),
        });
    }

    fn copy(&self, batch: &Batch<'_>, from: batchfuzz::decode::Record<'_>, nth: i64) -> Record {
        let (header, mut record) = (batch.header, Record::copy_of(from, false));
        let is_wrapper = |magic| header.magic == magic && header.codec != Codec::None;
        match self.bug {
            "offsets-assumed-consecutive" => record.offset = header.base_offset + nth,
            "v1-inner-offsets-absolute" if is_wrapper(1) => record.offset -= header.base_offset,
            "v0-inner-offsets-relative" if is_wrapper(0) => record.offset += header.base_offset,
            "timestamp-delta-32-bits" if header.magic == 2 && !header.is_log_append_time() => {
                let delta = record.timestamp.wrapping_sub(header.base_timestamp) as i32;
                record.timestamp = header.base_timestamp.wrapping_add(delta.into());
            }
            "append-time-ignored" if header.magic == 2 && header.is_log_append_time() => {
                record.timestamp = header.base_timestamp;
            }
            "null-header-value-as-size" => {
                assert!(record.headers.iter().all(|header| header.1.is_some()), "out of range");
            }
            "headers-in-a-map" => {
                let mut seen = BTreeSet::new();
                record.headers.retain(|header| seen.insert(header.0.clone()));
            }
            _ => {}
        }
        record
    }
}
