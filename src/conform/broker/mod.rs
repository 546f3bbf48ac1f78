//! Tests a broker or a proxy against what Kafka does with produced batches.

#[cfg(feature = "wire")]
mod judge;
#[cfg(feature = "wire")]
mod probe;
#[cfg(feature = "wire")]
mod role;
#[cfg(feature = "wire")]
mod served;
#[cfg(feature = "wire")]
mod trial;
pub mod vectors;

#[cfg(feature = "wire")]
pub use {probe::LiveBroker, role::BrokerRole, role::Target};
