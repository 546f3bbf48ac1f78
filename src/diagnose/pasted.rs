//! Finds what a pasted message means.
