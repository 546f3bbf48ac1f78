//! Spreads a run over many probes, each on a thread of its own.

use std::time::{Duration, Instant};

use super::{Outcome, Runner};
use crate::conform::role::{Halt, Probe, Role};
use crate::conform::transport::child::usage::Headroom;

/// How long the machine is watched before more probes are added.
const SETTLE: Duration = Duration::from_millis(250);

/// How many probes a run uses at once.
#[derive(Clone, Copy, Debug)]
pub struct Jobs {
    /// It starts with this many.
    pub least: usize,
    /// It adds more up to this many, while they would mostly wait on timers.
    pub most: usize,
}

impl<R: Role> Runner<'_, R> {
    /// Makes the run on `first` and on further probes from `start`. `tick` is called now and then.
    pub fn run_many<P: Probe<R> + Send>(
        &self,
        mut first: P,
        start: impl Fn() -> Result<P, Halt> + Sync,
        jobs: Jobs,
        tick: impl Fn(),
    ) -> Outcome {
        self.try_simplest(&mut first);
        let another = || match start() {
            Ok(mut probe) => self.work(&mut probe),
            Err(halt) => self.halt(halt),
        };
        std::thread::scope(|scope| {
            let watcher = std::thread::current();
            let lead = scope.spawn(move || {
                self.work(&mut first);
                watcher.unpark();
            });
            let mut headroom = (jobs.most > jobs.least).then(Headroom::new);
            let (mut running, mut wanted, mut looked) = (1, jobs.least, Instant::now());
            while !lead.is_finished() && !self.queue().is_over() {
                for _ in running..wanted {
                    scope.spawn(another);
                }
                running = running.max(wanted);
                tick();
                std::thread::park_timeout(SETTLE / 4);
                let is_due = running < jobs.most && looked.elapsed() >= SETTLE;
                if let Some(headroom) = headroom.as_mut().filter(|_| is_due) {
                    wanted = jobs.most.min(running + headroom.more(running));
                    looked = Instant::now();
                }
            }
        });
        self.conclude()
    }
}
