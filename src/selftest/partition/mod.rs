//! What the `partition` fuzz target asserts.
