//! What Kafka's consumer makes of a fetch response.
