//! Counts how far the runs get, into the file that `BATCHFUZZ_TALLY` names, for campaigns to read.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use batchfuzz::selftest::oracle::Reached;

/// libFuzzer ends a process without warning, so the file is kept fresh.
const RUNS_BETWEEN_WRITES: u64 = 4096;

static MUTATOR_RAN: AtomicBool = AtomicBool::new(false);

/// Gives `mutator` back. A target makes its mutator when libFuzzer first calls for it.
pub fn note_mutator<M>(mutator: M) -> M {
    MUTATOR_RAN.store(true, Ordering::Relaxed);
    mutator
}

struct Tally {
    path: PathBuf,
    started: Instant,
    runs: u64,
    /// The first runs replay the corpus, and what they reach is not the search's doing.
    replayed: u64,
    mutator_ran: bool,
    inside_compressed: u64,
    /// Seconds until each error was first raised.
    first_raised: BTreeMap<batchfuzz::ErrorId, f64>,
}

pub fn note(reached: Reached) {
    thread_local! {
        static TALLY: RefCell<Option<Tally>> =
            RefCell::new(std::env::var_os("BATCHFUZZ_TALLY").map(|path| Tally::new(path.into())));
    }
    TALLY.with_borrow_mut(|tally| tally.iter_mut().for_each(|tally| tally.note(reached)));
}

impl Tally {
    fn new(path: PathBuf) -> Self {
        let (started, first_raised) = (Instant::now(), BTreeMap::new());
        let replayed =
            std::env::var("BATCHFUZZ_REPLAYED").map_or(0, |runs| runs.parse().unwrap_or(0));
        Self {
            path,
            started,
            replayed,
            mutator_ran: false,
            runs: 0,
            inside_compressed: 0,
            first_raised,
        }
    }

    fn note(&mut self, reached: Reached) {
        self.runs += 1;
        self.inside_compressed += u64::from(reached.inside_compressed);
        let known = (self.first_raised.len(), self.mutator_ran);
        self.mutator_ran = MUTATOR_RAN.load(Ordering::Relaxed);
        for id in reached.errors().filter(|_| self.runs > self.replayed) {
            self.first_raised.entry(id).or_insert_with(|| self.started.elapsed().as_secs_f64());
        }
        if (self.first_raised.len(), self.mutator_ran) != known
            || self.runs.is_multiple_of(RUNS_BETWEEN_WRITES)
        {
            self.write();
        }
    }

    fn write(&self) {
        let first_raised: BTreeMap<_, _> =
            self.first_raised.iter().map(|(id, at)| (id.name(), at)).collect();
        let tally = serde_json::json!({
            "seconds": self.started.elapsed().as_secs_f64(),
            "runs": self.runs,
            "mutator_ran": self.mutator_ran,
            "inside_compressed": self.inside_compressed,
            "first_raised": first_raised,
        });
        std::fs::write(&self.path, tally.to_string())
            .expect("BATCHFUZZ_TALLY names a writable file");
    }
}
