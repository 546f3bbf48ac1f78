//! AddressSanitizer's settings.

/// The default quarantine of 256 MiB keeps every allocation out of the CPU's caches, and fake
/// stack frames guard against a mistake that borrowed Rust cannot make. `ASAN_OPTIONS` overrides.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"quarantine_size_mb=8:detect_stack_use_after_return=0".as_ptr()
}
