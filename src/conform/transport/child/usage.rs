//! What child processes take of the machine. All waiting threads share one look at it.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// How old a look at the processes may be.
pub const PERIOD: Duration = Duration::from_millis(50);

/// How often all processes of the machine are looked at, to find new descendants. That is costly.
const SEARCH_PERIOD: Duration = Duration::from_millis(400);

#[derive(Default)]
struct Look {
    system: System,
    taken: Option<Instant>,
    searched: Option<Instant>,
}

impl Look {
    fn refresh(&mut self, leader: Pid) {
        let is_older = |time: Option<Instant>, age| time.is_none_or(|time| time.elapsed() >= age);
        let wanted = ProcessRefreshKind::nothing().with_memory().with_cpu().without_tasks();
        // A look is as old as its start. Before its exec, a child shows our own memory.
        let started = Some(Instant::now());
        if is_older(self.searched, SEARCH_PERIOD) {
            self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
            self.searched = Some(Instant::now());
        } else if is_older(self.taken, PERIOD) {
            let ours = self.family(Pid::from_u32(std::process::id())).map(Process::pid);
            let pids: Vec<_> = ours.filter(|&pid| pid != leader).chain([leader]).collect();
            self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted);
        } else {
            return;
        }
        self.taken = started;
    }

    /// A process and its descendants.
    fn family(&self, leader: Pid) -> impl Iterator<Item = &Process> {
        let lineage =
            |pid| std::iter::successors(Some(pid), |&pid| self.system.process(pid)?.parent());
        let is_kin = move |one: &&Process| lineage(one.pid()).take(64).any(|pid| pid == leader);
        self.system.processes().values().filter(is_kin)
    }
}

/// The sum of `measure` over a process and its descendants.
fn of_family(leader: u32, measure: fn(&Process) -> u64) -> u64 {
    static LOOK: LazyLock<Mutex<Look>> = LazyLock::new(Mutex::default);
    let mut look = LOOK.lock().unwrap_or_else(PoisonError::into_inner);
    look.refresh(Pid::from_u32(leader));
    look.family(Pid::from_u32(leader)).map(measure).sum()
}

/// The resident bytes of a process and its descendants.
pub fn resident_bytes(leader: u32) -> u64 {
    of_family(leader, Process::memory)
}

/// The CPU time that a process and its descendants have had.
pub fn cpu_time(leader: u32) -> Duration {
    Duration::from_millis(of_family(leader, Process::accumulated_cpu_time))
}

/// How many of a process and its descendants are on a core, or waiting for one.
pub fn runnable(leader: u32) -> u64 {
    of_family(leader, |one| (one.status() == ProcessStatus::Run).into())
}

/// Tells whether more programs at once would make a run quicker.
pub struct Headroom {
    machine: System,
    own_millis: u64,
    since: Instant,
}

impl Headroom {
    /// Starts measuring.
    pub fn new() -> Self {
        let mut headroom = Self { machine: System::new(), own_millis: 0, since: Instant::now() };
        headroom.more(1);
        headroom
    }

    /// How many programs to add to `running`, by the time since the last call.
    pub fn more(&mut self, running: usize) -> usize {
        /// A program that takes less of a core than this is waiting on its timers.
        const ASLEEP: f32 = 0.04;
        let own = of_family(std::process::id(), Process::accumulated_cpu_time);
        // The sum falls when a program ends, and then it says nothing.
        let used = own.checked_sub(std::mem::replace(&mut self.own_millis, own));
        let elapsed = std::mem::replace(&mut self.since, Instant::now()).elapsed();
        let share = |used: u64| used as f32 / elapsed.as_millis() as f32 / running as f32;
        self.machine.refresh_cpu_usage();
        self.machine.refresh_memory();
        let idle = 1.0 - self.machine.global_cpu_usage() / 100.0;
        // A program that waits for a core takes as little as one that sleeps.
        let runnable = runnable(std::process::id());
        let is_asleep = used.is_some_and(|used| share(used) < ASLEEP);
        let wanted = match () {
            () if runnable >= self.machine.cpus().len().max(2) as u64 => 0,
            () if idle > 0.5 => running,
            () if idle > 0.15 || is_asleep => running.div_ceil(4),
            () => 0,
        };
        let each = resident_bytes(std::process::id()) / running as u64;
        wanted.min((self.machine.available_memory() / 4 / each.max(1)) as usize)
    }
}
