//! zstd frames and real blocks.

#![no_main]

batchfuzz_fuzz::structured_target!("zstd");
