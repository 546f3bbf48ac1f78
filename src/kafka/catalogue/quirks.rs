//! What Kafka accepts although it is damaged, or no writer makes it.

use std::{fmt, ops};

/// Whether a quirk changes what a consumer gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The records are what the writer meant.
    Harmless,
    /// Every record is there, but readers may give one of its fields differently.
    Ambiguous,
    /// Records may be lost, repeated or misnumbered, and readers differ on which.
    Misleading,
}

/// One row of the catalogue of quirks.
#[derive(Debug)]
#[non_exhaustive]
pub struct QuirkFacts {
    /// Where it shows.
    pub field: &'static str,
    /// Whether it changes what a consumer gets.
    pub effect: Effect,
    /// What is odd about the bytes.
    pub meaning: &'static str,
}

catalogue! {
    /// Something odd that the decoder tolerated, as Kafka does.
    Quirk: QuirkFacts {
        JunkTail "junk-tail" {
            field: "size",
            effect: Effect::Harmless,
            meaning: "A file ends in bytes that cannot be the start of a batch.",
        }
        UnknownMagic "unknown-magic" {
            field: "magic",
            effect: Effect::Misleading,
            meaning: "A batch in a file has a magic that Kafka never wrote. The broker serves it, \
                and consumers then fail with `bad-magic`.",
        }
        UnusedAttributeBits "unused-attribute-bits" {
            field: "attributes",
            effect: Effect::Harmless,
            meaning: "An attribute bit that means nothing is set, in a batch or in a record.",
        }
        NullBelowMinusOne "null-below-minus-one" {
            field: "length",
            effect: Effect::Harmless,
            meaning: "A length under -1 stands for null.",
        }
        OverlongVarint "overlong-varint" {
            field: "varint",
            effect: Effect::Harmless,
            meaning: "A varint is longer than it need be.",
        }
        SpilledVarint "spilled-varint" {
            field: "varint",
            effect: Effect::Ambiguous,
            meaning: "A varint has bits that do not fit its type. Kafka drops them.",
        }
        NegativeOffset "negative-offset" {
            field: "offset",
            effect: Effect::Misleading,
            meaning: "An offset is negative, or wraps around.",
        }
        UnorderedOffsets "unordered-offsets" {
            field: "offset",
            effect: Effect::Misleading,
            meaning: "The offsets within a batch do not rise.",
        }
        BatchOutOfOrder "batch-out-of-order" {
            field: "offset",
            effect: Effect::Misleading,
            meaning: "A batch starts at or before the last offset of the batch before it.",
        }
        WrongLastOffset "wrong-last-offset" {
            field: "last offset",
            effect: Effect::Misleading,
            meaning: "The batch's last offset disagrees with its records, so a consumer repeats or \
                skips some.",
        }
        OddTimestamp "odd-timestamp" {
            field: "timestamp",
            effect: Effect::Ambiguous,
            meaning: "A timestamp is under -1, or wraps around.",
        }
        WrongMaxTimestamp "wrong-max-timestamp" {
            field: "max timestamp",
            effect: Effect::Harmless,
            meaning: "The max timestamp of a v2 batch is not the greatest of its records'.",
        }
        UncountedBytes "uncounted-bytes" {
            field: "record count",
            effect: Effect::Misleading,
            meaning: "A v2 batch has a count of 0 but is not empty. Its records are never delivered.",
        }
        CompressedEmptyBatch "compressed-empty-batch" {
            field: "attributes",
            effect: Effect::Harmless,
            meaning: "A v2 batch without records has a codec.",
        }
        OddHeaderKey "odd-header-key" {
            field: "header key",
            effect: Effect::Ambiguous,
            meaning: "A header key is empty or not UTF-8. Kafka puts U+FFFD for bad bytes.",
        }
        OddControlRecord "odd-control-record" {
            field: "control record",
            effect: Effect::Misleading,
            meaning: "A control record does not parse, or has an unknown type. Readers of committed \
                data can fail on it.",
        }
        BytesAfterValue "bytes-after-value" {
            field: "size",
            effect: Effect::Harmless,
            meaning: "A legacy message has bytes after its value.",
        }
        WrapperKey "wrapper-key" {
            field: "key length",
            effect: Effect::Harmless,
            meaning: "A legacy wrapper has a key.",
        }
        TornInnerMessage "torn-inner-message" {
            field: "payload",
            effect: Effect::Misleading,
            meaning: "A legacy wrapper ends in part of a message. It is dropped, and under magic 1 \
                the offsets of the others shift.",
        }
        InnerMagicDiffers "inner-magic-differs" {
            field: "magic",
            effect: Effect::Misleading,
            meaning: "A message has another magic than its wrapper, and is read by its own.",
        }
        OddCodecFraming "odd-codec-framing" {
            field: "payload",
            effect: Effect::Harmless,
            meaning: "The compressed stream has something that no writer makes and Kafka ignores, \
                such as reserved flags, a skippable frame, or a wrong LZ4 content checksum.",
        }
        UnreadCompressedBytes "unread-compressed-bytes" {
            field: "payload",
            effect: Effect::Misleading,
            meaning: "Kafka takes the compressed stream to end before the payload does. Any records \
                in the rest are never delivered.",
        }
    }
}

impl Quirk {
    /// What to do about a misleading quirk.
    pub const REMEDY: &str = concat!(
        "Do not take these records to be complete or rightly numbered. If every replica has the \
        same bytes, fix the writer. ",
        replicate_again!()
    );
}

/// A set of quirks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Quirks(u32);

const _: () = assert!(Quirk::ALL.len() <= 8 * size_of::<Quirks>(), "widen the set of quirks");

impl Quirks {
    /// Adds `quirk`.
    #[inline]
    pub fn add(&mut self, quirk: Quirk) {
        self.0 |= 1 << quirk as u32;
    }

    /// Adds `quirk` if `seen`, which is taken to be rare.
    #[inline(always)]
    pub fn add_if(&mut self, seen: bool, quirk: Quirk) {
        if seen {
            std::hint::cold_path();
            self.add(quirk);
        }
    }

    /// Whether `quirk` is in the set.
    pub fn contains(self, quirk: Quirk) -> bool {
        self.0 >> quirk as u32 & 1 == 1
    }

    /// Whether nothing was odd.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The quirks in the set, in catalogue order.
    pub fn iter(self) -> impl Iterator<Item = Quirk> {
        Quirk::ALL.iter().copied().filter(move |&quirk| self.contains(quirk))
    }
}

impl ops::BitOrAssign for Quirks {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl fmt::Debug for Quirks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(Quirk::name)).finish()
    }
}
