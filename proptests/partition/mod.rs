//! The partition model and its damage.
