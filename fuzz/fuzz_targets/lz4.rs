//! LZ4 frames and real blocks, under every magic.

#![no_main]

batchfuzz_fuzz::structured_target!("lz4");
