//! Damaged segments, in which `batchfuzz check` must find its footing again.

#![no_main]

batchfuzz_fuzz::structured_target!("resync");
