//! A client of a running broker or proxy.
