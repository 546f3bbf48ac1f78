//! Produce requests under several settings, through the broker's rules.

#![no_main]

batchfuzz_fuzz::structured_target!("produce");
