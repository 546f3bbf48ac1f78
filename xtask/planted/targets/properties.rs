#![no_main]

// libFuzzer is here only to watch for panics and allocations, as it does for the others.
libfuzzer_sys::fuzz_target!(|_input: &[u8]| harness::property_tests());
