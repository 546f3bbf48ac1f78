//! Named edits that damage one thing in a valid batch, each with its exact result.
//!
//! Sizes and CRCs are repaired, so the edit is all that is wrong. A fault predicts from the model
//! and never calls the decoder.
//!
//! ```
//! use batchfuzz::fault::FaultKind;
//! use batchfuzz::{Case, model::Log};
//!
//! let mut log = Log::of_one_record();
//! log.batches[0].fault = Some(FaultKind::named("count-negative").unwrap().variant(0));
//! let built = Case::fetch(log).build().unwrap();
//! assert_eq!(
//!     built.predicted.defect.unwrap().to_string(),
//!     "Found invalid record count -1 in magic v2 batch",
//! );
//! ```

/// Declares a table of faults. Each gives its place, the edit in plain words, and the edit.
macro_rules! faults {
    ($($name:literal on $place:expr, $edit:literal, |$victim:ident| $body:block)*) => {
        pub(super) static FAULTS: &[super::FaultKind] = &[$(super::FaultKind {
            name: $name,
            place: $place,
            description: $edit,
            edit: |$victim| $body,
        }),*];
    };
}

mod control;
mod deflate;
mod framing;
mod gzip;
mod legacy;
mod lz4;
mod read_ahead;
mod snappy;
mod v2_batch;
mod v2_record;
mod victim;
mod zstd;

use std::fmt;

use crate::cases::case::Case;
use crate::cases::encode::Piece;
use crate::cases::model::{Batch, Log, Record};
use crate::kafka::catalogue::{Codec, ControlKind, Defect, Entry, Quirk};
use victim::Victim;

/// A way to damage a batch.
pub struct FaultKind {
    /// Names the edit, as an error's id names the defect.
    pub name: &'static str,
    /// Where it applies.
    pub place: Place,
    /// The edit in plain words.
    pub description: &'static str,
    /// `None` if this batch does not suit the edit after all.
    edit: fn(&mut Victim<'_, '_>) -> Option<Outcome>,
}

/// The batches that a fault applies to.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Place {
    pub magics: &'static [i8],
    pub codecs: &'static [Codec],
    pub entries: &'static [Entry],
    pub min_records: usize,
    /// Whether the batch must be a transaction marker.
    pub marker: bool,
    /// False where the size of a Java buffer decides whether Kafka refuses the damage at all.
    /// Other decoders are not held to that.
    pub portable: bool,
    /// Whether the edit can grow its batch to many kilobytes.
    pub bulky: bool,
}

/// A kind of fault with its choices made.
#[derive(Clone, Copy)]
pub struct Fault {
    /// The edit.
    pub kind: &'static FaultKind,
    /// Picks among the edit's values. Any number will do, and 0 is the plainest.
    pub variant: u32,
}

/// What Kafka does on reaching the edited batch.
pub(crate) enum Outcome {
    Read,
    Tolerated(Quirk),
    Refused(Defect),
    EndsSilently,
    /// The log is to end inside this batch, short by one byte and so many more.
    Cut(u32),
}

impl FaultKind {
    /// Every kind.
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        let formats = [framing::FAULTS, legacy::FAULTS, v2_batch::FAULTS, v2_record::FAULTS];
        let codecs = [gzip::FAULTS, deflate::FAULTS, snappy::FAULTS, lz4::FAULTS, zstd::FAULTS];
        formats
            .into_iter()
            .chain([control::FAULTS])
            .chain(codecs)
            .chain([read_ahead::FAULTS])
            .flatten()
    }

    /// The kind with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|kind| kind.name == name)
    }

    /// This edit, with the values that `variant` picks.
    pub fn variant(&'static self, variant: u32) -> Fault {
        Fault { kind: self, variant }
    }
}

impl Fault {
    /// The fault on one small batch of this format, which always suits it if its place admits it.
    pub fn on_plain_batch(self, entry: Entry, magic: i8, codec: Codec) -> Case {
        let record = |timestamp| Record { timestamp, ..Record::new("key", "value") };
        let mut batch = Batch::new(magic, codec, [record(1000), record(1001), record(1002)]);
        if self.kind.place.marker {
            batch.make_marker(ControlKind::Commit);
        }
        batch.fault = Some(self);
        Case { entry, log: Log { first_offset: 100, ..Log::of([batch]) } }
    }

    /// Edits `piece`, and appends its bytes to `out`.
    pub(crate) fn apply(
        self,
        entry: Entry,
        batch: &Batch,
        piece: &mut Piece<'_>,
        target: usize,
        out: &mut Vec<u8>,
    ) -> Option<Outcome> {
        let place = self.kind.place;
        let suits = place.admits(entry, batch.magic, batch.packing.codec)
            && batch.records.len() >= place.min_records
            && batch.control.is_some_and(ControlKind::ends_transaction) == place.marker
            && batch.control.is_some() == place.marker;
        if !suits {
            return None;
        }
        let mut victim = Victim { entry, piece, target, dice: self.variant, bytes: None };
        let outcome = (self.kind.edit)(&mut victim)?;
        match victim.bytes {
            Some(bytes) => out.extend(bytes),
            None => piece.draft.write(out),
        }
        Some(outcome)
    }
}

impl Place {
    const ANY: Self = Self {
        magics: &[0, 1, 2],
        codecs: Codec::ALL,
        entries: &[Entry::Fetch, Entry::Segment, Entry::Legacy],
        min_records: 1,
        marker: false,
        portable: true,
        bulky: false,
    };
    /// Where CRCs are checked.
    const CHECKED: Self = Self::ANY.through(&[Entry::Fetch, Entry::Segment]);
    const LEGACY: Self = Self::ANY.under(&[0, 1]);
    const WRAPPER: Self = Self::LEGACY.packed(&[Codec::Gzip, Codec::Snappy, Codec::Lz4]);
    const V1_WRAPPER: Self = Self::WRAPPER.under(&[1]);
    const V2: Self = Self::CHECKED.under(&[2]);

    /// Whether the fault applies to a batch of this format, read this way.
    pub fn admits(&self, entry: Entry, magic: i8, codec: Codec) -> bool {
        self.entries.contains(&entry)
            && self.magics.contains(&magic)
            && self.codecs.contains(&codec)
            && Batch::exists(magic, codec)
            && entry.reads(magic)
    }

    const fn under(self, magics: &'static [i8]) -> Self {
        Self { magics, ..self }
    }

    const fn packed(self, codecs: &'static [Codec]) -> Self {
        Self { codecs, ..self }
    }

    const fn through(self, entries: &'static [Entry]) -> Self {
        Self { entries, ..self }
    }

    const fn java_only(self) -> Self {
        Self { portable: false, ..self }
    }

    const fn two_records(self) -> Self {
        Self { min_records: 2, ..self }
    }
}

impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        (self.kind.name, self.variant) == (other.kind.name, other.variant)
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (variant {})", self.kind.name, self.variant)
    }
}

fn refused(defect: impl Into<Defect>) -> Option<Outcome> {
    Some(Outcome::Refused(defect.into()))
}

fn tolerated(quirk: Quirk) -> Option<Outcome> {
    Some(Outcome::Tolerated(quirk))
}
