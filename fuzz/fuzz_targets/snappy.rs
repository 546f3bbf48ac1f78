//! Xerial framing and raw snappy blocks, under every magic.

#![no_main]

batchfuzz_fuzz::structured_target!("snappy");
