//! Logs of mixed magic and codec, through every entry.

#![no_main]

batchfuzz_fuzz::structured_target!("segment");
