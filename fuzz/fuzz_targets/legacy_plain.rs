//! Uncompressed v0 and v1 messages.

#![no_main]

batchfuzz_fuzz::structured_target!("legacy_plain");
