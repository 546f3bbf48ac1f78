#![no_main]

libfuzzer_sys::fuzz_target!(init: harness::set_up(), |input: &[u8]| harness::judge(input));
