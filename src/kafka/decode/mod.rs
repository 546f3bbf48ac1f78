//! The decoder: bytes in, records or a named error out, exactly as Apache Kafka decides.
//!
//! It never panics and never allocates from a declared size. Records borrow from the input, or
//! from buffers that the [`Decoder`] reuses.
//!
//! ```
//! use batchfuzz::{Decoder, Entry};
//! # let bytes = batchfuzz::model::Log::of_one_record().encode();
//!
//! let mut decoder = Decoder::new();
//! let mut batches = decoder.batches(Entry::Fetch, &bytes);
//! while let Some(batch) = batches.next_batch() {
//!     match batch {
//!         Ok(batch) => batch.records().for_each(|record| println!("{}", record.offset)),
//!         // The loop goes on with the next batch, if the framing is intact.
//!         Err(error) => eprintln!("{error}"),
//!     }
//! }
//! ```

mod batch;
mod codec;
mod control;
pub(crate) mod cursor;
mod error;
mod fields;
pub mod frame;
pub(crate) mod head;
mod legacy;
mod record;
pub(crate) mod skim;
pub(crate) mod v2;
mod v2_record;

pub use batch::{Batch, BatchHeader};
pub use control::Control;
pub use error::{Error, Field, Position};
pub use record::{Header, Headers, Record, java_text};

use crate::kafka::catalogue::{Codec, Entry, ErrorId, Quirk, Quirks};
use batch::Index;
use codec::Codecs;
pub(crate) use head::Head;

/// The default ceiling on the decompressed bytes of one batch: 256 times Kafka's default
/// `max.message.bytes`.
pub const DEFAULT_LIMIT: usize = 256 << 20;

/// Kafka holds sizes and positions in a Java `int`.
const MAX_SIZE: usize = i32::MAX as usize;

/// Decodes logs. Keep one for many inputs: it holds the buffers and codec contexts.
pub struct Decoder {
    codecs: Codecs,
    index: Index,
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

impl Decoder {
    /// A decoder with the [default limit](DEFAULT_LIMIT).
    pub fn new() -> Self {
        Self::with_limit(DEFAULT_LIMIT)
    }

    /// A decoder that refuses a batch of over `limit` decompressed bytes, or of over `limit / 32`
    /// records. The highest limit is 2 GiB less one byte.
    pub fn with_limit(limit: usize) -> Self {
        let limit = Limit(limit.min(MAX_SIZE));
        Self { codecs: Codecs::new(limit), index: Index::new(limit) }
    }

    /// Reads `log` as `entry` does in Kafka.
    pub fn batches<'a>(&'a mut self, entry: Entry, log: &'a [u8]) -> Batches<'a> {
        Batches {
            decoder: self,
            entry,
            log,
            position: 0,
            stopped: false,
            last_offset: None,
            quirks: Quirks::default(),
        }
    }

    /// As much of `payload` as Kafka can decompress in a batch of `magic`, sound or not.
    pub fn decompress<'a>(&'a mut self, codec: Codec, magic: i8, payload: &'a [u8]) -> &'a [u8] {
        match codec {
            Codec::None => payload,
            _ => self.codecs.salvage(codec, magic, payload),
        }
    }

    /// Decodes one batch that is already framed.
    #[inline(always)]
    pub(crate) fn decode<'a>(
        &'a mut self,
        entry: Entry,
        bytes: &'a [u8],
    ) -> Result<Batch<'a>, Error> {
        self.index.clear();
        let magic = Head(bytes).magic();
        let mut batch = if magic < 2 || entry == Entry::Legacy {
            legacy::decode(bytes, entry, &mut self.codecs, &mut self.index)?
        } else {
            v2::decode(bytes, &mut self.codecs, &mut self.index)?
        };
        let newest_known = if entry == Entry::Legacy { 1 } else { 2 };
        batch.quirks.add_if(!(0..=newest_known).contains(&magic), Quirk::UnknownMagic);
        if batch.header.is_control() {
            batch.quirks |= control::inspect(batch.records(), entry)?;
        }
        Ok(batch)
    }

    /// After `decode` refused the v2 batch `bytes`: that batch with the records before the error.
    pub(crate) fn before_error<'a>(&'a self, bytes: &'a [u8]) -> Option<Batch<'a>> {
        let slots = Some(self.index.slots()).filter(|slots| !slots.is_empty())?;
        let (header, quirks) = v2::read_header(bytes).ok()?;
        let content = if header.codec == Codec::None { bytes } else { self.codecs.output() };
        Some(Batch { header, position: 0, bytes, quirks, content, slots })
    }

    /// The bytes that the last batch decompressed to, as far as it got.
    pub(crate) fn decompressed(&self) -> &[u8] {
        self.codecs.output()
    }
}

/// The batches of one log. Each borrows the decoder's buffers, so this is not an `Iterator`.
pub struct Batches<'a> {
    decoder: &'a mut Decoder,
    entry: Entry,
    log: &'a [u8],
    position: usize,
    stopped: bool,
    last_offset: Option<i64>,
    quirks: Quirks,
}

impl Batches<'_> {
    /// The next batch, decoded and checked whole, or `None` at the end or at a cut last batch.
    ///
    /// After an error inside a batch the next call goes on behind it. After an error in the
    /// framing there is no telling where a batch starts, and the next call gives `None`.
    #[inline]
    pub fn next_batch(&mut self) -> Option<Result<Batch<'_>, Error>> {
        let start = self.position;
        let size = match self.next_size()? {
            Ok(size) => size,
            Err(error) => return Some(Err(error.in_batch_at(start))),
        };
        self.position += size;
        let mut batch = match self.decoder.decode(self.entry, &self.log[start..self.position]) {
            Ok(batch) => batch,
            Err(error) => return Some(Err(error.in_batch_at(start))),
        };
        batch.position = start;
        let previous = self.last_offset.replace(batch.header.last_offset);
        batch.quirks.add_if(previous >= Some(batch.header.base_offset), Quirk::BatchOutOfOrder);
        self.quirks |= batch.quirks;
        Some(Ok(batch))
    }

    /// Where the next batch starts. Once reading has ended, the bytes from here on were not read.
    pub fn position(&self) -> usize {
        self.position
    }

    /// After an error in a compressed batch, the bytes that [`Position::Decompressed`] counts in.
    pub fn decompressed(&self) -> &[u8] {
        self.decoder.codecs.output()
    }

    /// Everything tolerated so far.
    pub fn quirks(&self) -> Quirks {
        self.quirks
    }

    #[inline]
    fn next_size(&mut self) -> Option<Result<usize, Error>> {
        if self.stopped {
            return None;
        }
        let rest = &self.log[self.position..];
        let size = frame::check_log_size(self.entry, self.log.len())
            .and_then(|()| frame::next_size(self.entry, rest, rest.len()))
            .transpose();
        self.stopped = !matches!(size, Some(Ok(_)));
        if size.is_none() {
            let strictly = frame::next_size(Entry::Fetch, rest, rest.len());
            self.quirks.add_if(strictly.is_err(), Quirk::JunkTail);
        }
        size
    }
}

/// The most decompressed bytes in one batch.
#[derive(Clone, Copy)]
struct Limit(usize);

impl Limit {
    /// Bounds the index, where a record of 7 bytes takes 48.
    fn records(self) -> usize {
        self.0 / 32
    }

    fn exceeded(self) -> crate::kafka::catalogue::Defect {
        ErrorId::BatchLimit.with_both(self.0 as i64, self.records() as i64)
    }
}
