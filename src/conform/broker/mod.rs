//! Tests a broker or a proxy against what Kafka does with produced batches.

pub mod vectors;
