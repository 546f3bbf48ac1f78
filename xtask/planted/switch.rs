//! Chooses the planted bug at run time, so that one build serves them all.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

#[path = "../../../fuzz/guide/src/layers.rs"]
#[rustfmt::skip]
pub mod layers;

static BUG: AtomicU32 = AtomicU32::new(u32::MAX);
static CRC_OFF: AtomicBool = AtomicBool::new(false);

pub fn select(bug: u32, crc_off: bool) {
    BUG.store(bug, Relaxed);
    CRC_OFF.store(crc_off, Relaxed);
}

#[inline(always)]
pub fn on(bug: u32) -> bool {
    BUG.load(Relaxed) == bug
}

#[inline(always)]
pub fn crc_off() -> bool {
    CRC_OFF.load(Relaxed)
}
