//! Counts how far the runs get, into the file that `BATCHFUZZ_TALLY` names, for campaigns to read.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use batchfuzz::selftest::oracle::Reached;

/// libFuzzer ends a process without warning, so the file is kept fresh.
const RUNS_BETWEEN_WRITES: u64 = 4096;

struct Tally {
    path: PathBuf,
    started: Instant,
    runs: u64,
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
        Self { path, started, runs: 0, inside_compressed: 0, first_raised }
    }

    fn note(&mut self, reached: Reached) {
        self.runs += 1;
        self.inside_compressed += u64::from(reached.inside_compressed);
        let known = self.first_raised.len();
        for id in reached.errors() {
            self.first_raised.entry(id).or_insert_with(|| self.started.elapsed().as_secs_f64());
        }
        if self.first_raised.len() > known || self.runs.is_multiple_of(RUNS_BETWEEN_WRITES) {
            self.write();
        }
    }

    fn write(&self) {
        let first_raised: BTreeMap<_, _> =
            self.first_raised.iter().map(|(id, at)| (id.name(), at)).collect();
        let tally = serde_json::json!({
            "seconds": self.started.elapsed().as_secs_f64(),
            "runs": self.runs,
            "inside_compressed": self.inside_compressed,
            "first_raised": first_raised,
        });
        std::fs::write(&self.path, tally.to_string())
            .expect("BATCHFUZZ_TALLY names a writable file");
    }
}
