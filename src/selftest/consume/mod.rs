//! What the `consume` fuzz target asserts.
