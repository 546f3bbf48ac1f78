#![no_main]

libfuzzer_sys::fuzz_target!(init: harness::set_up(), |log: &[u8]| harness::judge(log));

batchfuzz::use_mutator!(harness::TARGET.mutator());
