//! Every error, codec failure and quirk that batchfuzz can name.
//!
//! This is all that the decoder and the faults share. `docs/errors.md` is made from it.

/// Declares an enum whose variants each have a stable name and a row of facts.
macro_rules! catalogue {
    ($(#[$doc:meta])* $kind:ident: $row:ident {
        $($variant:ident $name:literal { $($facts:tt)* })*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $kind {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl $kind {
            /// Every variant, in the order of the documentation.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The one spelling used in documentation, corpus and reports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The variant with this name, in any letter case.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|one| one.name().eq_ignore_ascii_case(name))
            }

            /// What the catalogue says about it.
            pub fn facts(self) -> &'static $row {
                match self {
                    $(Self::$variant => &$row { $($facts)* },)*
                }
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

/// The one safe way to use a replica. Replicas roll their segments independently, so a file of the
/// same name from another one holds other offsets.
macro_rules! replicate_again {
    () => {
        "If an in-sync replica is sound, move leadership to it, stop this broker, move the whole \
        partition directory aside, and start the broker so that it replicates again."
    };
}

pub(crate) use {catalogue, replicate_again};

mod causes;
mod defect;
mod errors;
mod quirks;
mod topic;
mod vocabulary;

pub use causes::{Cause, CauseFacts};
pub use defect::Defect;
pub use errors::{ErrorFacts, ErrorId, Origin};
pub use quirks::{Effect, Quirk, QuirkFacts, Quirks};
pub use topic::Topic;
pub use vocabulary::{Codec, ControlKind, Entry};
