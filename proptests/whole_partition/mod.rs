//! `check` and `repair` on a whole partition.
