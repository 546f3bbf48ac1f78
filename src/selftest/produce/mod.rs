//! What the `produce` fuzz target asserts.
