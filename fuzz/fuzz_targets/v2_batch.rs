//! v2 batches, their records and their control markers.

#![no_main]

batchfuzz_fuzz::structured_target!("v2_batch");
