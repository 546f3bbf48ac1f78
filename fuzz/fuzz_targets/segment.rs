//! Logs of mixed magic and codec and of any size, through every entry.

#![no_main]

batchfuzz_fuzz::structured_target!("segment");
