//! What only batchfuzz's own tests, fuzz targets and xtask use. It can change in any release.

pub mod consume;
pub mod corpus;
pub mod oracle;
pub mod parity;
pub mod partition;
pub mod produce;
