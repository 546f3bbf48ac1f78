//! Bounds what all threads together remember about damage.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// At some 400 bytes each, with their findings.
const MAX_REMEMBERED: usize = 200_000;

/// One segment's part of the bound, which it gives back when it is dropped.
#[derive(Default)]
pub struct Allowance {
    taken_by_all: Arc<AtomicUsize>,
    taken: usize,
}

impl Allowance {
    /// Another part of the same bound.
    pub fn sibling(&self) -> Self {
        Self { taken_by_all: self.taken_by_all.clone(), taken: 0 }
    }

    /// Whether there is room to remember one more thing.
    pub fn take(&mut self) -> bool {
        self.taken += 1;
        self.taken_by_all.fetch_add(1, Ordering::Relaxed) < MAX_REMEMBERED
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.taken_by_all.fetch_sub(self.taken, Ordering::Relaxed);
    }
}
