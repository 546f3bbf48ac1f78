//! How a broker stores a partition.
