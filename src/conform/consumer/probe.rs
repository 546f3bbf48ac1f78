//! Carries a trial to one consumer, with a loopback broker of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::protocol::{Reply, Request, Start};
use super::role::ConsumerRole;
use super::stage::{Stage, WITNESS_KEY, Waits};
use super::trial::Trial;
use crate::conform::failure::Symptom;
use crate::conform::role::{Halt, Patience, Probe, Watch};
use crate::conform::transport::client::Client;
use crate::conform::transport::loopback::Loopback;
use crate::kafka::text::printable;
use crate::kafka::verdict::Record;

const TOPIC: &str = "batchfuzz";
/// Leaves a fresh program time to load its client and connect.
const FIRST_FETCH_TIMEOUT: Duration = Duration::from_secs(30);
/// The wait at the log end, once a program is known to miss end records.
const SHORT_WAIT_AT_THE_END: Duration = Duration::from_millis(60);
/// The waits leave this much more time for every so many bytes that a program has to get through.
const WAIT_PER_STEP: Duration = Duration::from_millis(100);
const STEP: usize = 50_000;

/// What a consumer did with a trial.
pub struct Observation {
    /// `None` if it never replied, and went on fetching.
    pub(super) reply: Option<Reply>,
    /// One for each partition of the script.
    pub(super) readings: Vec<Reading>,
}

pub(super) struct Reading {
    pub records: Vec<Record>,
    /// The offset that it kept asking for, if it never got the end record.
    pub stuck_at: Option<i64>,
}

impl Observation {
    /// Sorts the reply's records by partition. Those of any other stay in the reply.
    pub fn new(mut reply: Option<Reply>, partitions: &[i32]) -> Self {
        let mut reading = |&partition: &i32| {
            let delivered = reply.iter_mut().flat_map(|reply| {
                reply.records.extract_if(.., move |one| one.partition == partition)
            });
            Reading { records: delivered.map(|one| one.record).collect(), stuck_at: None }
        };
        let readings = partitions.iter().map(&mut reading).collect();
        Self { reply, readings }
    }
}

/// One consumer program and its broker.
pub struct ConsumerProbe<C> {
    client: C,
    stage: Arc<Stage>,
    broker: Loopback,
    is_fresh: bool,
}

impl<C: Client<Request, Reply>> ConsumerProbe<C> {
    /// Starts a broker for `client`.
    pub fn new(client: C) -> Result<Self, Halt> {
        let (stage, broker) = start_broker()?;
        Ok(Self { client, stage, broker, is_fresh: true })
    }

    /// `extra` is added to the timeout.
    fn ask(
        &mut self,
        request: &Request,
        patience: Patience,
        extra: Duration,
    ) -> Result<Option<Reply>, Halt> {
        let [timeout, full] =
            [patience, Patience::Full].map(|one| self.client.timeout(one) + extra);
        // No input is to blame for the time before the first fetch.
        let to_connect = if self.is_fresh { FIRST_FETCH_TIMEOUT.max(full) } else { full };
        let (started, mut seen) = (Instant::now(), None);
        let mut watch = || match self.stage.look(|play| (play.progressed, play.is_hopeless())) {
            Some((_, true)) => Watch::GiveUp,
            Some((None, _)) if started.elapsed() + timeout < to_connect => Watch::Progress,
            Some((progressed, _)) if std::mem::replace(&mut seen, progressed) != seen => {
                Watch::Progress
            }
            _ => Watch::Wait,
        };
        // A runtime that is still warming up must not pass for one that hangs.
        let timeout = if self.is_fresh { full.min(4 * timeout) } else { timeout };
        self.client.ask(request, timeout, &mut watch)
    }

    /// Adds what the broker knows about a program that did not reply.
    fn explain(&self, halt: Halt, has_fetched: bool) -> Halt {
        let Halt::BrokeDown(mut failure) = halt else { return halt };
        if failure.symptom == Symptom::HANGS {
            failure.actual += match has_fetched {
                true => "; it had stopped fetching",
                false => "; it never fetched the partitions of the request",
            };
            if let Some(complaint) = self.broker.take_complaint() {
                failure.actual += &format!(", and {}", printable(&complaint));
            }
        }
        Halt::BrokeDown(failure)
    }
}

fn start_broker() -> Result<(Arc<Stage>, Loopback), Halt> {
    let stage = Arc::new(Stage::default());
    let broker = Loopback::start(stage.clone())
        .map_err(|error| Halt::CannotRun(format!("cannot start a broker on 127.0.0.1: {error}")))?;
    broker.create_topic(TOPIC);
    Ok((stage, broker))
}

impl<C: Client<Request, Reply>> Probe<ConsumerRole> for ConsumerProbe<C> {
    fn observe(
        &mut self,
        role: &ConsumerRole,
        trial: &Trial,
        patience: Patience,
    ) -> Result<Observation, Halt> {
        let full = self.client.timeout(Patience::Full);
        let extra = WAIT_PER_STEP * (trial.cost() / STEP) as u32;
        // An early release does no harm to a program that stops at its only end record.
        let is_hasty = role.misses_end_records.load(Ordering::Relaxed) && trial.expected.len() == 1;
        let waits = Waits {
            at_an_offset: full / 2,
            at_the_end: extra
                + if is_hasty { SHORT_WAIT_AT_THE_END.min(full / 2) } else { full / 2 },
            after_release: extra + full * 9 / 10,
        };
        let numbers = self.stage.begin(trial.script.clone(), role.generator.end_format(), waits);
        let starts = numbers.iter().zip(&trial.script.partitions);
        let request = Request {
            bootstrap: self.broker.address().to_string(),
            topic: TOPIC.into(),
            partitions: starts
                .map(|(&partition, one)| Start { partition, offset: one.offset })
                .collect(),
            isolation: trial.script.isolation,
        };
        let reply = self.ask(&request, patience, extra);
        let has_fetched = self.stage.look(|play| play.progressed.is_some()) == Some(true);
        let tracks = self.stage.end();
        self.is_fresh = false;
        let mut observation =
            Observation::new(reply.map_err(|halt| self.explain(halt, has_fetched))?, &numbers);
        let gave_up = observation.reply.is_none();
        for (reading, track) in observation.readings.iter_mut().zip(tracks) {
            let is_witness = |record: &Record| record.key.as_deref() == Some(WITNESS_KEY);
            let witness = reading.records.iter().position(is_witness);
            reading.records.truncate(witness.unwrap_or(usize::MAX));
            // A program that was only slow stops at the first end record, before the witness.
            let was_stuck = witness.is_some() || !track.was_served_the_end || gave_up;
            reading.stuck_at = track.released_at.filter(|_| was_stuck);
            if reading.stuck_at.is_some() && track.was_served_the_end {
                role.misses_end_records.store(true, Ordering::Relaxed);
            }
        }
        Ok(observation)
    }

    fn restart(&mut self) -> bool {
        self.client.stop();
        self.is_fresh = true;
        // A thread cannot be killed, and must not fetch what is meant for the next one.
        start_broker().map(|started| (self.stage, self.broker) = started).is_ok()
    }
}
