//! Decompresses on demand, in the same steps as Kafka's `ChunkedBytesStream`.
//!
//! Kafka pulls bytes ahead of need and loses a pull that fails. The size of each pull therefore
//! decides which error a broken stream gives, and each codec here keeps to Java's.

mod gzip;
mod lz4;
mod snappy;
mod zstd;

use super::cursor::Cursor;
use super::{Error, Field, Limit};
use crate::kafka::catalogue::{Cause, Codec, Defect, ErrorId, Quirks};

/// The most memory that is reserved for a declared size before its bytes have been seen.
const MAX_STEP: usize = 256 << 10;

/// The output buffer and the codec contexts, kept from batch to batch.
pub(super) struct Codecs {
    output: Output,
    gzip: gzip::Contexts,
    zstd: Option<zstd::Context>,
}

impl Codecs {
    pub fn new(limit: Limit) -> Self {
        let output = Output { bytes: Vec::new(), filled: 0, limit, quirks: Quirks::default() };
        Self { output, gzip: gzip::Contexts::default(), zstd: None }
    }

    /// Opens the compressed payload that runs from `start` to the end of `bytes`.
    pub fn open<'a>(
        &'a mut self,
        codec: Codec,
        magic: i8,
        bytes: &'a [u8],
        start: usize,
    ) -> Result<Stream<'a>, Error> {
        let (input, output) = (Cursor::new(bytes, start), &mut self.output);
        output.filled = 0;
        output.quirks = Quirks::default();
        let source = match codec {
            Codec::Gzip => gzip::Reader::open(input, &mut self.gzip, output).map(Source::Gzip),
            Codec::Snappy => snappy::Reader::open(input, output).map(Source::Snappy),
            Codec::Lz4 => lz4::Reader::open(input, magic, output).map(Source::Lz4),
            _ => Ok(Source::Zstd(zstd::Reader::open(input, &mut self.zstd))),
        };
        let source = source.map_err(|error| error.reported_as(ErrorId::CodecOpenFailed))?;
        Ok(Stream { source, output, payload_at: start, position: 0, pulled: 0 })
    }

    /// Everything that comes out before the end or the first failure.
    pub fn salvage(&mut self, codec: Codec, magic: i8, payload: &[u8]) -> &[u8] {
        if let Ok(mut stream) = self.open(codec, magic, payload, 0) {
            while let Ok(Some(_)) = stream.take(stream.pulled - stream.position + 1) {}
        }
        self.output()
    }

    /// What the latest payload has given so far.
    pub fn output(&self) -> &[u8] {
        &self.output.bytes[..self.output.filled]
    }
}

enum Source<'a> {
    Gzip(gzip::Reader<'a>),
    Snappy(snappy::Reader<'a>),
    Lz4(lz4::Reader<'a>),
    Zstd(zstd::Reader<'a>),
}

/// The decompressed bytes of one payload.
pub(super) struct Stream<'a> {
    source: Source<'a>,
    output: &'a mut Output,
    /// Where the payload starts in its batch.
    pub payload_at: usize,
    position: usize,
    /// How much of the output Kafka would have in hand.
    pulled: usize,
}

impl<'a> Stream<'a> {
    /// The longest array that a JVM is sure to allocate.
    pub const MAX_RECORD_SIZE: i32 = i32::MAX - 8;

    pub fn position(&self) -> usize {
        self.position
    }

    /// A cursor over the next `length` bytes, or `None` if the stream ends first.
    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Result<Option<Cursor<'_>>, Error> {
        let (start, end) = (self.position, self.position + length);
        if end > self.pulled && !self.pull_up_to(end)? {
            self.position = self.pulled;
            return Ok(None);
        }
        self.position = end;
        Ok(Some(Cursor::new(&self.output.bytes[..end], start)))
    }

    /// The bytes so far, up to where a further pull is needed.
    #[inline(always)]
    pub fn in_hand(&self) -> &[u8] {
        &self.output.bytes[..self.pulled]
    }

    /// Lets `read` move on through at most `most` of the bytes in hand.
    #[inline(always)]
    pub fn read_in_hand(&mut self, most: usize, read: impl FnOnce(&[u8], usize) -> usize) {
        let end = self.pulled.min(self.position + most);
        self.position = read(&self.output.bytes[..end], self.position);
    }

    pub fn byte(&mut self) -> Result<Option<u8>, Error> {
        Ok(self.take(1)?.and_then(|mut cursor| cursor.byte()))
    }

    /// Java casts the -1 of an ended stream to a byte, and reads on.
    pub fn byte_or_filler(&mut self) -> Result<u8, Error> {
        Ok(self.byte()?.unwrap_or(0xff))
    }

    /// `None` if it is too long, which is also how the end of the stream shows.
    #[inline(always)]
    pub fn varint(&mut self) -> Result<Option<i32>, Error> {
        self.number::<5, _>(|cursor| cursor.varint().ok())
    }

    pub fn varlong(&mut self) -> Result<Option<i64>, Error> {
        self.number::<10, _>(|cursor| cursor.varlong().ok())
    }

    /// Passes over bytes as `DefaultRecord.skipBytes` does. Gives how many were not there.
    pub fn skip(&mut self, mut missing: usize) -> Result<usize, Error> {
        // Only LZ4 does its own skipping, and Kafka then gives it a second try.
        let tries = if matches!(self.source, Source::Lz4(_)) { 2 } else { 1 };
        while missing > 0 {
            let before = missing;
            let mut failed = 0;
            while missing > 0 && failed < tries {
                let more = self.position < self.pulled || self.pull_up_to(self.position + 1)?;
                let step = missing.min(self.pulled - self.position);
                (self.position, missing) = (self.position + step, missing - step);
                failed = if more { 0 } else { failed + 1 };
            }
            if missing == before {
                let Some(_) = self.byte()? else { break };
                missing -= 1;
            }
        }
        Ok(missing)
    }

    /// The bytes that were read.
    pub fn finish(self, quirks: &mut Quirks) -> &'a [u8] {
        *quirks |= self.output.quirks;
        &self.output.bytes[..self.position]
    }

    /// Has `read` take a varint of at most `MOST` bytes.
    #[inline(always)]
    fn number<const MOST: usize, T>(
        &mut self,
        read: impl Fn(&mut Cursor<'_>) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let mut cursor = Cursor::new(&self.output.bytes[..self.pulled], self.position);
        let Some(value) = read(&mut cursor) else { return self.across_pulls::<MOST, T>(read) };
        self.position = cursor.at;
        self.output.quirks |= cursor.quirks;
        Ok(Some(value))
    }

    #[inline(never)]
    fn across_pulls<const MOST: usize, T>(
        &mut self,
        read: impl Fn(&mut Cursor<'_>) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let mut bytes = [0; MOST];
        for byte in &mut bytes {
            *byte = self.byte_or_filler()?;
            if *byte < 0x80 {
                break;
            }
        }
        let mut cursor = Cursor::new(&bytes, 0);
        let value = read(&mut cursor);
        self.output.quirks |= cursor.quirks;
        Ok(value)
    }

    #[inline(never)]
    fn pull_up_to(&mut self, end: usize) -> Result<bool, Error> {
        while self.pulled < end {
            let midway = self.pulled > self.position;
            let pull = Pull { from: self.pulled, missing: end - self.pulled, midway };
            self.pulled = match &mut self.source {
                Source::Gzip(reader) => reader.pull(pull, self.output)?,
                Source::Snappy(reader) => reader.pull(pull, self.output)?,
                Source::Lz4(reader) => reader.pull(pull, self.output)?,
                Source::Zstd(reader) => reader.pull(pull, self.output)?,
            };
            if self.pulled == pull.from {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// One read from a codec. It answers with the new end of the pulled bytes, or `from` at the end.
#[derive(Clone, Copy)]
struct Pull {
    from: usize,
    /// How many more bytes the caller needs. This is a declared size.
    missing: usize,
    /// Whether the caller has part of what it asked for.
    midway: bool,
}

impl Pull {
    /// Kafka fills its buffer, or reads straight into a record that is at least as large.
    fn size(self, buffer: usize) -> usize {
        // A declared size is reached in steps, the last of which still bypasses the buffer.
        if self.missing > MAX_STEP + buffer { MAX_STEP } else { self.missing.max(buffer) }
    }
}

struct Output {
    /// Initialised beyond `filled`, so that codecs can write into it.
    bytes: Vec<u8>,
    filled: usize,
    limit: Limit,
    quirks: Quirks,
}

impl Output {
    fn room(&mut self, size: usize) -> &mut [u8] {
        let end = self.filled + size;
        if end > self.bytes.len() {
            if end > self.bytes.capacity() {
                let doubled = end.max(self.limit.0.min(2 * self.bytes.capacity()));
                self.bytes.reserve_exact(doubled - self.bytes.len());
            }
            self.bytes.resize(end, 0);
        }
        &mut self.bytes[self.filled..end]
    }

    /// Refuses `size` more bytes, made from the input at `at`, if they pass the limit.
    fn admit(&self, size: usize, at: usize) -> Result<(), Error> {
        if self.filled + size > self.limit.0 {
            return Err(Error::new(self.limit.exceeded(), Field::Payload, at));
        }
        Ok(())
    }

    /// Keeps the first `size` bytes of the room, and gives the new end.
    fn keep(&mut self, size: usize, at: usize) -> Result<usize, Error> {
        self.admit(size, at)?;
        self.filled += size;
        Ok(self.filled)
    }
}

/// An `IOException` in Java. The caller decides which error wraps it.
fn broken(cause: Cause, at: usize) -> Error {
    broken_with(cause, [0, 0], at)
}

fn broken_with(cause: Cause, numbers: [i64; 2], at: usize) -> Error {
    Error::new(Defect { numbers, ..ErrorId::DecompressFailed.because(cause) }, Field::Payload, at)
}

impl Error {
    /// Wraps a codec's failure in `id`. Accidents and limits pass through, as they do in Kafka.
    pub(super) fn reported_as(mut self, id: ErrorId) -> Self {
        if self.defect.cause.is_some() {
            self.defect.id = id;
        }
        self
    }
}
