//! Fetch responses and whole scenarios, through the consumer's rules.

#![no_main]

batchfuzz_fuzz::structured_target!("consume");
