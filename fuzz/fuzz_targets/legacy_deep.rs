//! Compressed v0 and v1 wrappers, and the messages inside them.

#![no_main]

batchfuzz_fuzz::structured_target!("legacy_deep");
