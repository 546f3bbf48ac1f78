//! Draws a model and a fault from the input, and asserts the exact predicted result.

#![no_main]

batchfuzz_fuzz::plain_target!("faults");
