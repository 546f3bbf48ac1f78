//! What child processes take of the machine. All waiting threads share one look at it.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// How old a look at the processes may be.
pub const PERIOD: Duration = Duration::from_millis(50);

struct Look {
    system: System,
    taken: Option<Instant>,
}

fn look() -> MutexGuard<'static, Look> {
    static LOOK: LazyLock<Mutex<Look>> =
        LazyLock::new(|| Mutex::new(Look { system: System::new(), taken: None }));
    let mut look = LOOK.lock().unwrap_or_else(PoisonError::into_inner);
    if look.taken.is_none_or(|taken| taken.elapsed() >= PERIOD) {
        let wanted = ProcessRefreshKind::nothing().with_memory().with_cpu().without_tasks();
        look.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        look.taken = Some(Instant::now());
    }
    look
}

/// The sum of `measure` over a process and its descendants.
fn of_family(leader: u32, measure: fn(&Process) -> u64) -> u64 {
    let system = &look().system;
    let lineage =
        |pid| std::iter::successors(Some(pid), |&pid| system.process(pid)?.parent()).take(64);
    let is_kin = |&(&pid, _): &(&Pid, _)| lineage(pid).any(|pid| pid.as_u32() == leader);
    system.processes().iter().filter(is_kin).map(|(_, process)| measure(process)).sum()
}

/// The resident bytes of a process and its descendants.
pub fn resident_bytes(leader: u32) -> u64 {
    of_family(leader, Process::memory)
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
        let wanted = match () {
            () if idle > 0.5 || used.is_some_and(|used| share(used) < ASLEEP) => running,
            () if idle > 0.15 => running.div_ceil(4),
            () => 0,
        };
        let each = resident_bytes(std::process::id()) / running as u64;
        wanted.min((self.machine.available_memory() / 4 / each.max(1)) as usize)
    }
}
