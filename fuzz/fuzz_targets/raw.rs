//! Plain bytes with libFuzzer's own mutations, in case the mutator has a blind spot.

#![no_main]

batchfuzz_fuzz::plain_target!("raw");
