//! What Kafka does. Nothing here imports another layer.

pub mod catalogue;
pub mod decode;
pub(crate) mod json;
pub(crate) mod received;
pub mod text;
pub mod verdict;
