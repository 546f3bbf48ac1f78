//! Damaged segments, in which `batchfuzz check` must find the next sound batch.

#![no_main]

batchfuzz_fuzz::structured_target!("resync");
