//! Carries a scenario to one producer, with a loopback broker of its own.

use std::sync::Arc;
use std::time::Duration;

use super::desk::{Arrived, Desk, TOPIC};
use super::protocol::{Reply, Request};
use super::role::{ProducerRole, Trial};
use super::scenario::{Round, Scenario};
use crate::conform::failure::Symptom;
use crate::conform::role::{Halt, Patience, Probe, Role, Watch};
use crate::conform::transport::client::Client;
use crate::conform::transport::loopback::{Loopback, PARTITIONS, locked};
use crate::kafka::text::printable;

/// A producer gets this much more time for each byte of its request.
const WAIT_PER_BYTE: Duration = Duration::from_micros(1);

/// What a producer did in each round, up to the first that it did not get through.
pub struct Observation(pub(super) Vec<(Reply, Arrived)>);

/// One producer program and its broker.
pub struct ProducerProbe<C> {
    client: C,
    desk: Arc<Desk>,
    broker: Loopback,
    /// How many scenarios the program has had.
    scenarios: i32,
}

impl<C: Client<Request, Reply>> ProducerProbe<C> {
    /// Starts a broker for `client`.
    pub fn new(client: C) -> Result<Self, Halt> {
        let desk = Arc::new(Desk::default());
        let broker = Loopback::start(desk.clone()).map_err(|error| {
            Halt::CannotRun(format!("cannot start a broker on 127.0.0.1: {error}"))
        })?;
        broker.create_topic(TOPIC);
        Ok(Self { client, desk, broker, scenarios: 0 })
    }

    fn play(&mut self, scenario: &Scenario, patience: Patience) -> Result<Observation, Halt> {
        self.desk.begin_scenario();
        let mut rounds = Vec::new();
        for round in &scenario.rounds {
            let (reply, arrived) = self.ask(round, scenario.idempotent, patience)?;
            let is_over = reply.error.is_some() || reply.crash.is_some() || arrived.is_partial;
            rounds.push((reply, arrived));
            if is_over {
                break;
            }
        }
        self.scenarios += 1;
        Ok(Observation(rounds))
    }

    fn ask(
        &mut self,
        round: &Round,
        idempotent: bool,
        patience: Patience,
    ) -> Result<(Reply, Arrived), Halt> {
        // A batch still on its way from the last few scenarios cannot pass for this one's. Nor is
        // it ever partition 0, where a producer that ignores the number would write.
        let partition =
            1 + 2 * (self.scenarios % (PARTITIONS / 2 - 1)) + i32::from(round.elsewhere);
        let request = Request {
            bootstrap: self.broker.address().to_string(),
            topic: TOPIC.into(),
            partition,
            codec: round.codec,
            idempotent,
            records: round.records.clone(),
        };
        // A client needs time to start, and to back off before a retry.
        let is_slow = self.scenarios == 0 || round.mishap.is_some();
        let timeout = self.client.timeout(patience) * if is_slow { 3 } else { 1 }
            + WAIT_PER_BYTE * round.cost().min(u32::MAX as usize) as u32;
        self.desk.begin_round(round, partition, idempotent);
        let mut seen = 0;
        let reply = self.client.ask(&request, timeout, &mut || {
            let has_moved = std::mem::replace(&mut seen, self.desk.progress()) != seen;
            if has_moved { Watch::Progress } else { Watch::Wait }
        });
        let (arrived, complaint) = (self.desk.end_round(), self.broker.take_complaint());
        let complaint = complaint.map(|text| format!("; {}", printable(&text))).unwrap_or_default();
        match reply {
            Ok(reply) => {
                let mut reply = reply.expect("the watch never gives up");
                let message = reply.error.iter_mut().flat_map(|error| &mut error.message);
                message.for_each(|message| *message += &complaint);
                Ok((reply, arrived))
            }
            Err(Halt::BrokeDown(mut failure)) => {
                if failure.symptom == Symptom::HANGS {
                    let (stored, all) = (arrived.records.len(), round.records.len());
                    failure.actual += &format!("; {stored} of {all} records were stored");
                }
                failure.actual += &complaint;
                Err(Halt::BrokeDown(failure))
            }
            Err(halt) => Err(halt),
        }
    }
}

impl<C: Client<Request, Reply>> Probe<ProducerRole> for ProducerProbe<C> {
    fn observe(
        &mut self,
        role: &ProducerRole,
        trial: &Trial,
        patience: Patience,
    ) -> Result<Observation, Halt> {
        // A runtime that is still warming up must not pass for one that hangs.
        if self.scenarios == 0 && patience == Patience::Brief {
            self.play(&role.simplest(), Patience::Full)?;
        }
        let observation = self.play(&trial.scenario, patience)?;
        let rounds = || observation.0.iter().map(|(_, arrived)| arrived);
        let shown = rounds().find(|arrived| !arrived.faults.is_empty()).or(rounds().next_back());
        *locked(&trial.sent) = shown.map(|arrived| arrived.shown.clone()).unwrap_or_default();
        Ok(observation)
    }

    fn restart(&mut self) -> bool {
        self.client.stop();
        self.desk.reset();
        self.scenarios = 0;
        true
    }
}
