//! A defect, with the field that holds it and where that lies.

use std::fmt;

use crate::kafka::catalogue::{Defect, ErrorId};

/// Why a batch was refused, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    /// The id, and Kafka's class and message.
    pub defect: Defect,
    /// The field that was being read.
    pub field: Field,
    /// Where that field starts.
    pub position: Position,
    /// Where the batch starts in the input.
    pub batch_position: usize,
}

/// A byte position, and what it counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// From the start of the input.
    Input(usize),
    /// From the start of the batch's decompressed payload.
    Decompressed(usize),
}

/// A field of a batch, a record or a legacy message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Field {
    File,
    Offset,
    Size,
    Magic,
    Crc,
    Attributes,
    Count,
    Payload,
    RecordLength,
    RecordAttributes,
    TimestampDelta,
    OffsetDelta,
    KeyLength,
    ValueLength,
    HeaderCount,
    HeaderKeyLength,
    HeaderValueLength,
    ControlRecord,
}

impl Error {
    #[cold]
    pub(super) fn new(defect: impl Into<Defect>, field: Field, at: usize) -> Self {
        Self { defect: defect.into(), field, position: Position::Input(at), batch_position: 0 }
    }

    /// Which error this is.
    pub fn id(&self) -> ErrorId {
        self.defect.id
    }

    /// The same error, for an input that starts `start` bytes into a longer one.
    pub fn in_batch_at(mut self, start: usize) -> Self {
        self.batch_position += start;
        self.shifted(start)
    }

    /// The same error, found in a slice that starts `start` bytes into the batch.
    pub(super) fn shifted(mut self, start: usize) -> Self {
        if let Position::Input(at) = &mut self.position {
            *at += start;
        }
        self
    }

    /// The same error, found in a slice that starts `start` bytes into the decompressed payload.
    pub(super) fn decompressed(mut self, start: usize) -> Self {
        if let Position::Input(at) = self.position {
            self.position = Position::Decompressed(start + at);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { defect, field, position, .. } = self;
        write!(f, "{} in the {field} at {position}: {}: {defect}", defect.id, defect.class())
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(at) => write!(f, "byte {at}"),
            Self::Decompressed(at) => write!(f, "decompressed byte {at}"),
        }
    }
}

impl Field {
    /// The field in plain words.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Offset => "offset",
            Self::Size => "size",
            Self::Magic => "magic",
            Self::Crc => "crc",
            Self::Attributes => "attributes",
            Self::Count => "record count",
            Self::Payload => "payload",
            Self::RecordLength => "record length",
            Self::RecordAttributes => "record attributes",
            Self::TimestampDelta => "timestamp delta",
            Self::OffsetDelta => "offset delta",
            Self::KeyLength => "key length",
            Self::ValueLength => "value length",
            Self::HeaderCount => "header count",
            Self::HeaderKeyLength => "header key length",
            Self::HeaderValueLength => "header value length",
            Self::ControlRecord => "control record",
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
