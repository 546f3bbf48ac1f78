//! gzip members and real deflate data, under every magic.

#![no_main]

batchfuzz_fuzz::structured_target!("gzip");
