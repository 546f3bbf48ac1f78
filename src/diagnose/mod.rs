//! Finds every damaged range of a segment, and shows a batch field by field.
//!
//! Nothing here changes a file.
//!
//! ```
//! use batchfuzz::{Decoder, diagnose::{Event, scan}};
//!
//! let mut log = batchfuzz::model::Log::of_one_record().encode();
//! log[65] ^= 1;
//! scan(&log[..], &mut Decoder::new(), &mut |event| {
//!     if let Event::Finding(finding) = event {
//!         assert_eq!((finding.id, finding.position, finding.size), ("crc-mismatch", 0, 70));
//!     }
//!     Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```

pub mod bit_flip;
pub mod container;
mod effort;
mod finding;
pub mod layout;
mod pasted;
mod polynomial;
mod range_crc;
mod resync;
mod scan;
mod topics;
mod window;

pub use finding::{Condition, Finding, FindingKind, Severity};

pub use pasted::{Notice, NoticeFacts, look_up};
pub use scan::{Event, scan};
pub use topics::{Catalogue, catalogues};
pub use window::Source;
