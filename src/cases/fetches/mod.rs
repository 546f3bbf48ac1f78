//! Scenarios for a consumer.
