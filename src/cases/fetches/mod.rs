//! Scenarios for consumers: partitions, where reading starts, and how responses are cut.
//!
//! ```
//! use batchfuzz::fetches::Generator;
//! use batchfuzz::{Codec, Decoder};
//!
//! let generator = Generator::new(&[2], &[Codec::None]).unwrap();
//! let built = generator.valid_from_seed(7).build().unwrap();
//! let (script, partition) = (&built.script, &built.script.partitions[0]);
//! let played = partition.play(script.isolation, &mut Decoder::new(), |_, _| {});
//! assert_eq!(played.records, built.predicted[0]);
//! ```

mod build;
mod convert;
mod generate;
mod model;
mod named;
mod shrink;

pub use build::{Built, END_KEY, Script};
pub use generate::Generator;
pub use model::{Placed, Reading, Scenario};
pub use named::named;
