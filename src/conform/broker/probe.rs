//! Carries a trial to a live broker: produces it, ends it with a sound record, and fetches it back.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;

use super::judge::judge;
use super::role::{BrokerRole, Target, topic_of};
use super::served::whole_batches;
use super::trial::Trial;
use crate::cases::model::{Batch, Log, Record};
use crate::cases::produced::{NOW, Records};
use crate::conform::failure::{Failure, Symptom};
use crate::conform::role::{Halt, Patience, Probe};
use crate::conform::transport::live::{Cluster, Error, Fetched, Produced, Topic};
use crate::kafka::catalogue::Codec;
use crate::kafka::produce::Settings;

const FETCH_BYTES: i32 = 4 << 20;
/// How long an acknowledged record may take to show in a fetch, at most.
const MAX_LAG: Duration = Duration::from_secs(2);
/// How many offsets of a trial are fetched from besides its first, at most.
const LATER_FETCHES: i64 = 4;

/// The record that follows each trial. It shows that the broker still works, and how many offsets
/// the trial took.
pub fn end_record() -> Record {
    Record { timestamp: NOW, ..Record::new("batchfuzz-end", "") }
}

/// A connection to the broker under test. Dropping it deletes its topics.
pub struct LiveBroker {
    cluster: Cluster,
    partitions: Vec<Partition>,
    target: Target,
    /// The kinds of odd batch that the broker has had time to die of.
    survived: BTreeSet<Kind>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    oddity: &'static str,
    compressed: bool,
    /// The fault and its variant. A count of 0 and one of -1 break one rule, in different ways.
    edit: Option<(&'static str, u32)>,
}

struct Partition {
    settings: Settings,
    topic: Topic,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    New,
    EndsAt(i64),
    /// A trial left it in disorder, which later trials must not be blamed for.
    Spoilt,
}

/// What a broker did with a trial.
pub struct Observation {
    /// Where the partition ended before.
    pub(super) start: i64,
    /// The requests as they were sent, with the producer ids that the broker gave.
    pub(super) sent: Vec<Records>,
    /// `None` where it closed the connection in place of an answer.
    pub(super) answers: Vec<Option<Produced>>,
    /// The answer to the end record.
    pub(super) end: Option<Produced>,
    /// The whole batches that were fetched from `start` on.
    pub(super) served: Vec<u8>,
    /// The offset and the error code of the fetch that got no further, short of the end record.
    pub(super) stuck: Option<(i64, i16)>,
    /// Fetches of a single batch from later offsets.
    pub(super) later: Vec<(i64, Fetched)>,
}

impl LiveBroker {
    pub(super) fn new(cluster: Cluster, topics: Vec<(Settings, Topic)>, target: &Target) -> Self {
        let partition = |(settings, topic)| Partition { settings, topic, state: State::New };
        let partitions = topics.into_iter().map(partition).collect();
        Self { cluster, partitions, target: target.clone(), survived: BTreeSet::new() }
    }

    fn carry(
        &mut self,
        role: &BrokerRole,
        trial: &Trial,
        patience: Patience,
    ) -> Result<Observation, Halt> {
        let settings = &trial.requests.settings;
        let index = self.partitions.iter().position(|one| one.settings == topic_of(settings));
        let index = index.ok_or(Halt::CannotRun("the trial is for another broker".into()))?;
        let (timeout, newest) = (self.target.timeout, role.newest_version());
        self.cluster.set_timeout(timeout);
        let mut sent = trial.requests.records.clone();
        let ready = self.get_ready(index, newest, &mut sent, &trial.producer_ids());
        let start = ready.map_err(|error| self.halt(index, error, 1))?;

        self.cluster.set_timeout(patience.with(timeout));
        let seen = self.run(index, [settings.version, newest], sent, start);
        self.cluster.set_timeout(timeout);
        let seen = seen.and_then(|seen| self.settle(index, trial).map(|()| seen));
        seen.map_err(|error| self.halt(index, error, 0))
    }

    /// Does all that comes before a trial, none of which can harm a broker. Gives the first offset.
    fn get_ready(
        &mut self,
        index: usize,
        version: i16,
        sent: &mut [Records],
        ids: &[i64],
    ) -> Result<i64, Error> {
        let Self { cluster, partitions, .. } = self;
        let Partition { settings, topic, state } = &mut partitions[index];
        // A broker may close a connection that has been idle, or whose last request it disliked.
        cluster.ping(topic).or_else(|_| cluster.ping(topic))?;
        for &id in ids {
            let fresh = cluster.new_producer_id()?;
            sent.iter_mut().for_each(|records| records.replace_producer(id, fresh));
        }
        match std::mem::replace(state, State::Spoilt) {
            State::EndsAt(offset) => return Ok(offset),
            State::Spoilt => *topic = cluster.create(settings)?,
            State::New => {}
        }
        // The leader of a new topic may not know of it yet.
        cluster.until(|cluster| {
            let Produced { code, base_offset, .. } =
                cluster.produce(topic, version, None, &end_batch())?;
            let refused = Error::Refused { step: "store one sound record", code };
            match ResponseError::try_from_code(code) {
                None => Ok(Ok(base_offset.saturating_add(1))),
                Some(error) if error.is_retriable() => Ok(Err(refused)),
                Some(_) => Err(refused),
            }
        })
    }

    fn run(
        &mut self,
        index: usize,
        versions: [i16; 2],
        sent: Vec<Records>,
        start: i64,
    ) -> Result<Observation, Error> {
        let topic = self.partitions[index].topic.clone();
        let mut produce =
            |version, records: &[u8]| match self.cluster.produce(&topic, version, None, records) {
                Err(Error::Closed) => self.cluster.ping(&topic).map(|()| None),
                answer => answer.map(Some),
            };
        let answers = sent.iter().map(|records| produce(versions[0], &records.0));
        let answers = answers.collect::<Result<Vec<_>, _>>()?;
        let end = produce(versions[1], &end_batch())?;
        let (served, later) = Default::default();
        let mut seen = Observation { start, sent, answers, end, served, stuck: None, later };
        let Some(end) = acknowledged(&seen.end) else { return Ok(seen) };

        let mut position = start;
        while position <= end {
            let fetched = self.fetch(&topic, position, FETCH_BYTES)?;
            let (whole, next) = whole_batches(&fetched.records);
            seen.served.extend(whole);
            // No trial holds so much, so the broker is serving the same bytes over and over.
            let is_endless = seen.served.len() > 16 * FETCH_BYTES as usize;
            let Some(next) = next.filter(|&next| next > position && !is_endless) else {
                seen.stuck = Some((position, fetched.code));
                return Ok(seen);
            };
            position = next;
        }
        let taken = end.saturating_sub(start);
        let step = (taken / LATER_FETCHES).max(1);
        for offset in (0..taken.min(LATER_FETCHES)).map(|back| end - back * step) {
            seen.later.push((offset, self.fetch(&topic, offset, 1)?));
        }
        // A batch that took no offset could be served in place of the next trial's.
        let mut stored =
            seen.answers.iter().filter_map(acknowledged).filter(|&offset| offset >= start);
        if taken >= 0 && position - 1 == end && stored.all(|offset| offset < end) {
            self.partitions[index].state = State::EndsAt(position);
        }
        Ok(seen)
    }

    /// Fetches until there is a whole batch, as a broker may show a record late.
    fn fetch(&mut self, topic: &Topic, offset: i64, max_bytes: i32) -> Result<Fetched, Error> {
        let started = Instant::now();
        loop {
            let fetched = self.cluster.fetch(topic, offset, max_bytes)?;
            let has_batch = !whole_batches(&fetched.records).0.is_empty();
            if has_batch || started.elapsed() > MAX_LAG.min(self.target.timeout) {
                return Ok(fetched);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Gives the broker a moment to die of a kind of batch that it has not had before.
    fn settle(&mut self, index: usize, trial: &Trial) -> Result<(), Error> {
        let compressed = trial.formats().first().is_some_and(|format| format.1 != Codec::None);
        let fault = trial.fault.filter(|_| !compressed);
        let edit = fault.map(|fault| (fault.kind.name, fault.variant.min(2)));
        let kind = trial.oddities().next().map(|oddity| Kind { oddity, compressed, edit });
        if kind.is_some_and(|kind| self.survived.insert(kind)) {
            std::thread::sleep(self.target.pause);
            self.cluster.ping(&self.partitions[index].topic)?;
        }
        Ok(())
    }

    /// Tells a broker that is gone from one that only failed a request.
    fn halt(&mut self, index: usize, error: Error, trials_ago: usize) -> Halt {
        let symptom = match error {
            Error::Interrupted => return Halt::Interrupted,
            Error::TimedOut => Symptom::HANGS,
            Error::Garbled(_) | Error::NeedsTls => Symptom::BABBLES,
            Error::Closed | Error::Unreachable(..) => Symptom::CRASHES,
            _ => return Halt::CannotRun(error.to_string()),
        };
        self.cluster.disconnect();
        let gone = |symptom, actual| Halt::Gone {
            failure: Failure::breakdown(symptom, actual),
            trials_ago,
        };
        match (self.cluster.ping(&self.partitions[index].topic), &error) {
            (Err(Error::Interrupted), _) => Halt::Interrupted,
            (Err(Error::TimedOut), _) => {
                gone(Symptom::HANGS, "the broker answers no request any more")
            }
            (Err(_), _) | (_, Error::Unreachable(..)) => {
                gone(Symptom::CRASHES, "the broker died: it takes no connection any more")
            }
            (Ok(()), _) => Halt::BrokeDown(Failure::breakdown(symptom, &error.to_string())),
        }
    }
}

/// The offset in an answer that has no error.
pub fn acknowledged(answer: &Option<Produced>) -> Option<i64> {
    answer.as_ref().filter(|answer| answer.code == 0).map(|answer| answer.base_offset)
}

fn end_batch() -> Vec<u8> {
    Log::of([Batch::new(2, Codec::None, [end_record()])]).encode()
}

impl Probe<BrokerRole> for LiveBroker {
    fn observe(
        &mut self,
        role: &BrokerRole,
        trial: &Trial,
        patience: Patience,
    ) -> Result<Observation, Halt> {
        let seen = self.carry(role, trial, patience)?;
        // Now and then a broker forgets the producers whose timestamps are old, as ours are. That
        // can fall between two requests of a trial, but not twice in a row.
        let needs_memory = trial.expected.len() > 1 && !trial.producer_ids().is_empty();
        if needs_memory && !judge(trial, &seen).failures.is_empty() {
            return self.carry(role, trial, patience);
        }
        Ok(seen)
    }

    fn restart(&mut self) -> bool {
        false
    }
}
