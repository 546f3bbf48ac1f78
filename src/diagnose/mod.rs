//! Finds the damage in a segment or a whole [`partition`], and writes a sound copy with [`repair`].
//!
//! Nothing here changes a file that it reads.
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
mod condition;
pub mod container;
mod cut;
mod effort;
mod file;
mod finding;
pub mod layout;
mod nested;
pub mod partition;
mod pasted;
mod polynomial;
mod range_crc;
mod readers;
pub mod repair;
mod resync;
mod scan;
mod topics;
mod window;

pub use condition::Condition;
pub use file::{FileRole, MAX_FINDINGS, Tally, check_file};
pub use finding::{Finding, FindingKind, Severity};
pub use pasted::{Notice, NoticeFacts, look_up};
pub use readers::{Reader, Readers};
pub use scan::{Event, scan};
pub use topics::{Catalogue, catalogues};
pub use window::Source;
