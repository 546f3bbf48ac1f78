//! Takes a producer's requests behind the loopback broker, and notes all that is wrong with them.
//!
//! A batch that a broker would refuse is noted and then acknowledged. So the producer neither
//! retries it for ever nor is left broken, and the next case needs no restart.

use std::collections::BTreeMap;
use std::sync::Mutex;

use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{
    InitProducerIdRequest, InitProducerIdResponse, ProduceRequest, ProduceResponse,
};

use super::header::{self, Identities};
use super::scenario::{Mishap, NOW, Round};
use crate::conform::failure::{Failure, Level, Symptom};
use crate::conform::transport::loopback::{self, Answer, locked};
use crate::kafka::catalogue::Entry;
use crate::kafka::decode::Decoder;
use crate::kafka::produce::{Leader, Refusal, Rule, Settings, code_name};
use crate::kafka::verdict::{Record, Verdict};

pub const TOPIC: &str = "batchfuzz";
/// An idempotent producer has at most this many batches in flight behind one that failed.
const MAX_BEHIND: u32 = 4;
/// After a mishap, this many batches out of sequence get their true answer.
const MAX_GAPS: u32 = 16;
/// Of sound batches, a finding shows about this many bytes.
const MAX_SHOWN: usize = 4096;

#[derive(Default)]
pub struct Desk(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each partition's leader. It forgets its producers between scenarios, so that one case
    /// cannot spoil the next.
    leaders: BTreeMap<i32, Leader>,
    identities: Identities,
    decoder: Decoder,
    open: Option<Open>,
}

/// The round that the producer is at.
struct Open {
    round: Round,
    partition: i32,
    idempotent: bool,
    /// The first record of the batch that met the mishap, and how many more batches may meet it.
    outage: Option<(Option<Record>, u32)>,
    gaps: u32,
    arrived: Arrived,
}

/// What a producer sent for one round.
#[derive(Default)]
pub struct Arrived {
    /// Those that were stored, with the offset 0.
    pub records: Vec<Record>,
    /// The first of each symptom.
    pub faults: Vec<Failure>,
    /// Whether a batch was refused or cannot be read, so that `records` lacks some.
    pub is_partial: bool,
    /// The refusal of a batch that may only have overtaken one that met the mishap.
    pub gap: Option<Failure>,
    pub met_mishap: bool,
    /// The first record of the batch that met the mishap, until that batch is sent again.
    pub unretried: Option<Record>,
    /// Whether it wrote to another partition or topic.
    pub strayed: bool,
    /// Whether it asked for no acknowledgement.
    pub never_waits: bool,
    /// The first batch with a fault, or else the first few.
    pub shown: Vec<u8>,
}

impl Desk {
    /// Forgets the program, as it is being replaced.
    pub fn reset(&self) {
        *locked(&self.0) = State::default();
    }

    pub fn begin_scenario(&self) {
        for leader in locked(&self.0).leaders.values_mut() {
            let end_offset = leader.end_offset;
            *leader = Leader::new(leader.settings);
            leader.end_offset = end_offset;
        }
    }

    pub fn begin_round(&self, round: &Round, partition: i32, idempotent: bool) {
        let (round, (outage, gaps, arrived)) = (round.clone(), Default::default());
        locked(&self.0).open = Some(Open { round, partition, idempotent, outage, gaps, arrived });
    }

    /// A number that grows while the producer gets on, and cannot grow for ever.
    pub fn progress(&self) -> usize {
        let of = |Open { round, arrived, .. }: &Open| {
            arrived.records.len().min(round.records.len()) + usize::from(arrived.met_mishap)
        };
        locked(&self.0).open.as_ref().map_or(0, of)
    }

    pub fn end_round(&self) -> Arrived {
        locked(&self.0).open.take().map(|open| open.arrived).unwrap_or_default()
    }
}

/// Those of a topic that takes any size of batch that the loopback broker does, and any time.
fn settings(request: &ProduceRequest, version: i16) -> Settings {
    Settings {
        max_message_bytes: i32::MAX as u32,
        after_max_ms: i64::MAX,
        version,
        names_transaction: request.transactional_id.is_some(),
        ..Settings::default()
    }
}

impl loopback::Role for Desk {
    fn produce(&self, request: ProduceRequest, version: i16) -> Answer<ProduceResponse> {
        let (state, settings) = (&mut *locked(&self.0), settings(&request, version));
        let mut responses = Vec::new();
        for topic in request.topic_data {
            let partitions = topic.partition_data.iter().map(|data| {
                let batch = data.records.as_deref().unwrap_or_default();
                let answer = state.take(&topic.name, data.index, batch, settings);
                PartitionProduceResponse::default()
                    .with_index(data.index)
                    .with_error_code(answer.err().unwrap_or(0))
                    .with_base_offset(answer.unwrap_or(-1))
                    .with_log_start_offset(0)
            });
            let response =
                TopicProduceResponse::default().with_partition_responses(partitions.collect());
            responses.push(response.with_name(topic.name));
        }
        if request.acks == 0 {
            state.open.iter_mut().for_each(|open| open.arrived.never_waits = true);
            return Answer::Silence;
        }
        Answer::Send(ProduceResponse::default().with_responses(responses))
    }

    fn init_producer_id(&self, _: InitProducerIdRequest) -> Answer<InitProducerIdResponse> {
        let id = locked(&self.0).identities.give();
        Answer::Send(
            InitProducerIdResponse::default().with_producer_id(id.into()).with_producer_epoch(0),
        )
    }
}

impl State {
    /// The base offset or the error code that a batch is answered with.
    fn take(
        &mut self,
        topic: &str,
        partition: i32,
        batch: &[u8],
        settings: Settings,
    ) -> Result<i64, i16> {
        let Some(open) = &mut self.open else { return Ok(0) };
        if topic != TOPIC || partition != open.partition {
            open.arrived.strayed = true;
            return Ok(0);
        }
        let leader = self.leaders.entry(partition).or_insert_with(|| Leader::new(settings));
        // The leader itself changes only once the batch is sure to be stored.
        let mut after = leader.clone();
        after.settings = settings;
        let appended = match after.append(&mut self.decoder, batch, NOW) {
            Ok(appended) => appended,
            Err(refusal) => return open.refuse(&refusal, batch).map(|()| leader.end_offset),
        };
        let review = appended.review(&mut self.decoder);
        let mut records = Verdict::of(&mut self.decoder, Entry::Fetch, &appended.stored()).records;
        records.iter_mut().for_each(|record| record.offset = 0);
        open.check_outage(records.first())?;

        let mut faults = self.identities.check(&appended.header, partition, open.idempotent);
        faults.extend(header::check(&appended, &review, &records, &open.round));
        open.arrived.note(faults, batch);
        open.arrived.is_partial |= review.consumer_error.is_some();
        open.arrived.unretried.take_if(|failed| records.first() == Some(failed));
        let mishap = open.meet_mishap(&records);
        if mishap.is_none_or(Mishap::stores) {
            *leader = after;
            let has_room = open.arrived.records.len() <= 2 * open.round.records.len();
            open.arrived
                .records
                .extend(records.into_iter().filter(|_| has_room && !appended.duplicate));
        }
        mishap.map_or(Ok(appended.base_offset), |mishap| Err(mishap.error().code()))
    }
}

impl Open {
    fn meet_mishap(&mut self, records: &[Record]) -> Option<Mishap> {
        let is_last = self.arrived.records.len() + records.len() >= self.round.records.len();
        let is_due = !self.arrived.met_mishap && (is_last || !self.round.is_late);
        let mishap = self.round.mishap.filter(|_| is_due)?;
        (self.arrived.met_mishap, self.arrived.unretried) = (true, records.first().cloned());
        if self.idempotent && !mishap.stores() {
            self.outage = Some((records.first().cloned(), MAX_BEHIND));
        }
        Some(mishap)
    }

    /// A leader takes any sequence from a producer that it does not know, so the batches in flight
    /// behind a failed one could overtake it. They meet the same error.
    fn check_outage(&mut self, first: Option<&Record>) -> Result<(), i16> {
        match (self.outage.take(), self.round.mishap) {
            (Some((failed, left @ 1..)), Some(mishap)) if failed.as_ref() != first => {
                self.outage = Some((failed, left - 1));
                Err(mishap.error().code())
            }
            _ => Ok(()),
        }
    }

    fn refuse(&mut self, refusal: &Refusal, batch: &[u8]) -> Result<(), i16> {
        let (cause, code) = (refusal.cause(), refusal.code());
        let harm = "A broker refuses the batch, so the application cannot send these records.";
        let symptom = Symptom::new(cause.name(), Level::Refusal, harm);
        let actual =
            format!("a broker answers {} ({code}): {refusal}", code_name(code).unwrap_or_default());
        let failure = header::fault(symptom, "a batch that a broker stores", &actual);
        if cause == Rule::SequenceGap.into() && self.arrived.met_mishap && self.gaps < MAX_GAPS {
            self.gaps += 1;
            self.arrived.gap.get_or_insert(failure);
            self.arrived.note(Vec::new(), batch);
            return Err(code);
        }
        // Any later batch would be out of sequence, through no fault of its own.
        let follows = self.arrived.is_partial && cause == Rule::SequenceGap.into();
        self.arrived.note(Vec::from_iter((!follows).then_some(failure)), batch);
        self.arrived.is_partial = true;
        Ok(())
    }
}

impl Arrived {
    fn note(&mut self, faults: Vec<Failure>, batch: &[u8]) {
        if self.faults.is_empty() && !faults.is_empty() {
            self.shown = batch.into();
        } else if self.faults.is_empty() && self.shown.len() < MAX_SHOWN {
            self.shown.extend(batch);
        }
        for fault in faults {
            if self.faults.iter().all(|earlier| earlier.symptom != fault.symptom) {
                self.faults.push(fault);
            }
        }
    }
}
