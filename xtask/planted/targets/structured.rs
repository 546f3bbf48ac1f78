#![no_main]

libfuzzer_sys::fuzz_target!(init: harness::set_up(), |log: &[u8]| harness::compare(log));

batchfuzz::use_mutator!(batchfuzz::selftest::oracle::Target::named("segment").unwrap().mutator());
