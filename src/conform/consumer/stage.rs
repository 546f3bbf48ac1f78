//! Serves one script at a time behind the loopback broker, and watches the client's fetches.
//!
//! A program has no timer: it reads until the end record or an error. So when the fetches show
//! that the client will never get there, the stage releases it. It answers the next fetch with a
//! witness record and another end record, and the program replies with what it has been given.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::cases::fetches::{END_KEY, Script};
use crate::cases::model::{Batch, Log};
use crate::conform::role::Format;
use crate::conform::transport::loopback::{self, Fetch, Given, Offsets, Wanted, locked};
use crate::kafka::consume::{Assignment, Isolation, OutOfRange, PartitionLog, Served};

/// A program that reports this record did not get the end record before it.
pub const WITNESS_KEY: &[u8] = b"batchfuzz-released";

/// A client that asks for one offset this often is stuck. Those that retry before they give an
/// error do so fewer times.
const MAX_VISITS: u32 = 12;
/// So is one that asks this often, if it takes long about it.
const MIN_VISITS: u32 = 3;
/// So is one that has tried this many offsets.
const MAX_OFFSETS: usize = 10_000;
/// A client that creeps through a compacted tail, an offset at a time, gets more batches in each
/// response after the first number of fetches. If even that does not help, it is stuck at the second.
const MIN_CREEPING: u32 = 6;
const MAX_CREEPING: u32 = 24;
/// How many fetches are put off so that all partitions come in one response.
const MAX_GATHERING: u32 = 6;
/// A client that has been served its release so often, for so long, will never take it.
const MAX_IGNORING: (u32, Duration) = (MAX_VISITS, Duration::from_millis(300));
/// The longest that a fetch with nothing to give is held, in a script and between two. A client's
/// own limit does not count, or programs that wait for work would keep the machine busy.
const MAX_HOLD: Duration = Duration::from_millis(32);
const MAX_IDLE_HOLD: Duration = Duration::from_millis(500);

/// How long a client may go on fetching without progress.
#[derive(Clone, Copy)]
pub struct Waits {
    /// At one offset.
    pub at_an_offset: Duration,
    /// At the log end, once it has been served the end records.
    pub at_the_end: Duration,
    /// After its release.
    pub after_release: Duration,
}

#[derive(Default)]
pub struct Stage {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    play: Option<Play>,
    /// When each partition was last given to a script or asked for.
    last_used: [Option<Instant>; loopback::PARTITIONS as usize],
    /// Fetches in a row that got nothing.
    idle_fetches: u32,
    /// Scripts in a row whose partitions the client would not ask for together.
    ungathered: u32,
}

impl State {
    fn note_use(&mut self, partitions: impl Iterator<Item = i32>) {
        partitions.for_each(|number| self.last_used[number as usize] = Some(Instant::now()));
    }
}

/// A script that is being served.
pub struct Play {
    script: Arc<Script>,
    end_format: Format,
    waits: Waits,
    pub tracks: Vec<Track>,
    gathering: u32,
    /// When a fetch last showed progress, and how many have come since.
    pub progressed: Option<Instant>,
    fetches_since: u32,
}

/// What the client has done in one partition.
#[derive(Default)]
pub struct Track {
    pub partition: i32,
    asked: bool,
    caught_up: bool,
    visits: BTreeMap<i64, u32>,
    largest_limit: usize,
    /// The batch that the last new offset led to, and how many did in a row.
    creeping: (usize, u32),
    pub was_served_the_end: bool,
    /// The offset at which it was stuck.
    pub released_at: Option<i64>,
    /// Fetches in a row that have not got past the release.
    ignoring: u32,
}

impl Stage {
    /// Starts to serve `script`, and gives the numbers of its partitions. They are those that have
    /// rested longest, so that a client that still reads an earlier script cannot get this one's.
    pub fn begin(&self, script: Arc<Script>, end_format: Format, waits: Waits) -> Vec<i32> {
        let mut state = locked(&self.state);
        let mut numbers: Vec<_> = (0..loopback::PARTITIONS).collect();
        numbers.sort_by_key(|&number| state.last_used[number as usize]);
        numbers.truncate(script.partitions.len());
        state.note_use(numbers.iter().copied());
        // Clients tend to ask in the order of the numbers, and findings must not hang on those.
        numbers.sort_unstable();
        let tracks = numbers.iter().map(|&partition| Track { partition, ..Track::default() });
        let gathers = numbers.len() > 1 && state.ungathered < 3;
        state.play = Some(Play {
            script,
            end_format,
            waits,
            tracks: tracks.collect(),
            gathering: if gathers { MAX_GATHERING } else { 0 },
            progressed: None,
            fetches_since: 0,
        });
        state.idle_fetches = 0;
        self.changed.notify_all();
        numbers
    }

    /// Looks at the script that is being served.
    pub fn look<T>(&self, at: impl FnOnce(&Play) -> T) -> Option<T> {
        locked(&self.state).play.as_ref().map(at)
    }

    /// Stops serving, and gives what the client did.
    pub fn end(&self) -> Vec<Track> {
        locked(&self.state).play.take().map(|play| play.tracks).unwrap_or_default()
    }

    fn assignment<T>(
        &self,
        partition: i32,
        of: impl FnOnce(&Assignment, &Track) -> T,
    ) -> Option<T> {
        self.look(|play| {
            let index = play.index_of(partition)?;
            Some(of(&play.script.partitions[index], &play.tracks[index]))
        })?
    }
}

impl loopback::Role for Stage {
    fn fetch(&self, fetch: &Fetch) -> Vec<Given> {
        let mut guard = locked(&self.state);
        let state = &mut *guard;
        state.note_use(fetch.partitions.iter().map(|wanted| wanted.partition));
        let nothing = || fetch.partitions.iter().map(|one| Given::nothing_at(one.offset)).collect();
        let answer = |play: &mut Play| {
            (!play.is_gathering(fetch, &mut state.ungathered)).then(|| play.answer(fetch))
        };
        let given: Vec<Given> = state.play.as_mut().and_then(answer).unwrap_or_else(nothing);
        if given.iter().any(|one| one.served.as_ref().is_ok_and(|one| !one.records.is_empty())) {
            state.idle_fetches = 0;
            return given;
        }
        // A client may have to wait for this answer before it can ask for anything else.
        let most = if state.play.is_some() { MAX_HOLD } else { MAX_IDLE_HOLD };
        let hold = Duration::from_micros(500 << state.idle_fetches.min(10)).min(most);
        state.idle_fetches = state.idle_fetches.saturating_add(1);
        drop(self.changed.wait_timeout(guard, hold).unwrap_or_else(PoisonError::into_inner));
        given
    }

    fn offsets(&self, _topic: &str, partition: i32) -> Offsets {
        let of = |assignment: &Assignment, track: &Track| offsets(assignment, track.caught_up);
        self.assignment(partition, of).unwrap_or_default()
    }

    fn committed(&self, _topic: &str, partition: i32) -> Option<i64> {
        self.assignment(partition, |assignment, _| assignment.offset)
    }
}

fn offsets(assignment: &Assignment, caught_up: bool) -> Offsets {
    let log = assignment.written(caught_up);
    Offsets {
        log_start: assignment.log.start_offset,
        last_stable: log.last_stable_offset(),
        high_watermark: log.high_watermark(),
    }
}

impl Play {
    /// Whether the client goes on fetching although it has been released.
    pub fn is_hopeless(&self) -> bool {
        let (fetches, time) = MAX_IGNORING;
        // One that has fetched past its release may only be slow to hand the records over.
        let wait =
            |track: &Track| if track.ignoring > fetches { time } else { self.waits.after_release };
        self.tracks.iter().any(|track| track.released_at.is_some() && self.has_idled(wait(track)))
    }

    fn has_idled(&self, for_so_long: Duration) -> bool {
        self.fetches_since >= MIN_VISITS
            && self.progressed.is_some_and(|when| when.elapsed() >= for_so_long)
    }

    fn note_progress(&mut self) {
        (self.progressed, self.fetches_since) = (Some(Instant::now()), 0);
    }

    fn index_of(&self, partition: i32) -> Option<usize> {
        self.tracks.iter().position(|track| track.partition == partition)
    }

    /// Whether to give nothing for now, as the client has yet to ask for some partition.
    fn is_gathering(&mut self, fetch: &Fetch, ungathered: &mut u32) -> bool {
        let is_wanted = |track: &Track| {
            fetch.partitions.iter().any(|wanted| wanted.partition == track.partition)
        };
        if self.gathering == 0 || !self.tracks.iter().any(is_wanted) {
            return false;
        }
        self.tracks.iter_mut().for_each(|track| track.asked |= is_wanted(track));
        if self.tracks.iter().all(|track| track.asked) {
            (self.gathering, *ungathered) = (0, 0);
            return false;
        }
        self.gathering -= 1;
        *ungathered += u32::from(self.gathering == 0);
        self.note_progress();
        true
    }

    fn answer(&mut self, fetch: &Fetch) -> Vec<Given> {
        let is_ours = |wanted: &Wanted| self.index_of(wanted.partition).is_some();
        self.fetches_since += u32::from(fetch.partitions.iter().any(is_ours));
        let is_over = self.tracks.iter().all(|track| track.was_served_the_end)
            && self.has_idled(self.waits.at_the_end);
        let mut sent = 0;
        let mut give = |wanted: &Wanted| {
            let Some(index) = self.index_of(wanted.partition) else {
                return Given::nothing_at(wanted.offset);
            };
            let limit = wanted.max_bytes.min(fetch.max_bytes.saturating_sub(sent));
            let given = self.give(index, wanted, fetch.isolation, (limit, sent == 0), is_over);
            sent += given.served.as_ref().map_or(0, |served| served.records.len());
            given
        };
        fetch.partitions.iter().map(&mut give).collect()
    }

    /// Only the first partition with records gets a batch that is larger than the limit.
    fn give(
        &mut self,
        index: usize,
        wanted: &Wanted,
        isolation: Isolation,
        (limit, is_first): (usize, bool),
        is_over: bool,
    ) -> Given {
        let (script, offset) = (self.script.clone(), wanted.offset);
        let assignment = &script.partitions[index];
        let offsets = offsets(assignment, self.tracks[index].caught_up);
        let log = assignment.written(self.tracks[index].caught_up);
        let mut served = log.read(offset, isolation, limit.min(log.size_to_cut(offset)));
        let size = served.as_ref().map_or(0, |served| served.records.len());
        if size > limit && !is_first {
            return Given { offsets, served: Ok(Served::default()) };
        }
        let is_slow = self.has_idled(self.waits.at_an_offset);
        let track = &mut self.tracks[index];
        let is_done = track.was_served_the_end && offset == offsets.high_watermark;
        let visits = if is_done { 0 } else { track.visit(wanted, &served, log.find(offset)) };
        let is_stuck = visits >= if is_slow { MIN_VISITS } else { MAX_VISITS };
        let wanders = track.creeping.1 > MAX_CREEPING || track.visits.len() > MAX_OFFSETS;
        let is_lost = is_stuck || is_over || wanders;
        let is_released_now = is_lost && track.released_at.is_none();
        if is_released_now {
            track.released_at = Some(offset);
        }
        let given = match track.released_at {
            Some(released_at) => {
                track.ignoring = if offset <= released_at { track.ignoring + 1 } else { 0 };
                release(offset, released_at, self.end_format)
            }
            None => {
                if let Ok(served) = &mut served {
                    track.serve(served, assignment, offset, isolation);
                }
                Given { offsets, served }
            }
        };
        if is_released_now || (visits == 1 && track.released_at.is_none()) {
            self.note_progress();
        }
        given
    }
}

impl Track {
    /// Counts a fetch, and gives how often it has been made.
    fn visit(&mut self, wanted: &Wanted, served: &Result<Served, OutOfRange>, batch: usize) -> u32 {
        // A client that raises its limit is looking for the end of a large batch.
        if wanted.max_bytes >= self.largest_limit.saturating_mul(2) && wanted.max_bytes > 0 {
            self.largest_limit = wanted.max_bytes;
            self.visits.remove(&wanted.offset);
        }
        let visits = self.visits.entry(served.as_ref().map_or(-1, |_| wanted.offset)).or_default();
        *visits = visits.saturating_add(1);
        if *visits == 1 {
            self.creeping = (batch, if self.creeping.0 == batch { self.creeping.1 + 1 } else { 1 });
        }
        *visits
    }

    /// Notes what a response holds, and adds to it for a client that creeps.
    fn serve(&mut self, served: &mut Served, of: &Assignment, offset: i64, isolation: Isolation) {
        let (log, batches) = (of.written(self.caught_up), &of.log.batches);
        let first = batches.get(log.find(offset)).filter(|_| !served.records.is_empty());
        if first.is_some() && self.creeping.1 > MIN_CREEPING {
            self.caught_up = true;
            *served =
                whole_batches(&of.log, offset, 1 << (self.creeping.1 - MIN_CREEPING), isolation);
        }
        if first.is_none() && !std::mem::replace(&mut self.caught_up, true) {
            self.visits.remove(&offset);
        }
        self.was_served_the_end |=
            batches.last().is_some_and(|end| served.records.ends_with(&end.data));
    }
}

/// Makes the response that of a broker whose size limit leaves room for exactly `count` batches.
fn whole_batches(
    log: &PartitionLog,
    mut offset: i64,
    count: usize,
    isolation: Isolation,
) -> Served {
    let mut served = Served::default();
    for batch in log.batches[log.whole().find(offset)..].iter().take(count) {
        let Ok(mut one) = log.whole().read(offset, isolation, 0) else { break };
        one.aborted.retain(|transaction| !served.aborted.contains(transaction));
        served.records.append(&mut one.records);
        served.aborted.append(&mut one.aborted);
        offset = batch.last_offset.saturating_add(1);
    }
    served
}

/// The answer of a log that has just grown by two records at `released_at`.
fn release(offset: i64, released_at: i64, format: Format) -> Given {
    let mut batch = Batch::with_key(format, WITNESS_KEY);
    batch.records.append(&mut Batch::with_key(format, END_KEY).records);
    let log = Log { first_offset: released_at, ..Log::of([batch]) };
    let end = released_at.max(0).saturating_add(2);
    let records = if offset < end { log.encode() } else { Vec::new() };
    Given {
        served: Ok(Served { records, aborted: Vec::new() }),
        ..Given::nothing_at(end.max(offset))
    }
}
