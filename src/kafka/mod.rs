//! What Kafka does. Nothing here imports another layer.

pub mod catalogue;
pub mod consume;
pub mod decode;
pub(crate) mod json;
pub(crate) mod partition;
pub mod produce;
pub(crate) mod received;
pub mod text;
pub mod verdict;
