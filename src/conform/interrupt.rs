//! The user's request to stop, which every wait in a run looks at.

use std::sync::atomic::{AtomicBool, Ordering};

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// Makes every run give up. Programs under test have their own process groups, which Ctrl-C does
/// not reach, so a signal handler must call this and let the run stop them.
pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}

/// Whether the user asked to stop.
pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
