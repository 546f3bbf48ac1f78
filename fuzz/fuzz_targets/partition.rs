//! Draws a partition and damage from the input, and holds `check` and `repair` to the truth.

#![no_main]

batchfuzz_fuzz::plain_target!("partition");
