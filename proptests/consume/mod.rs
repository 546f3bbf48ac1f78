//! The consumer rules and the consumer role.
