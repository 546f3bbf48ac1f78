//! libFuzzer is here only to watch for panics and allocations, and to save the seed that fails.

#![no_main]

libfuzzer_sys::fuzz_target!(init: harness::set_up(), |input: &[u8]| {
    if let Ok(seed) = input.try_into() {
        harness::check_properties(u32::from_le_bytes(seed).into())
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], _size: usize, _max_size: usize, seed: u32| {
    data[..4].copy_from_slice(&seed.to_le_bytes());
    4
});
