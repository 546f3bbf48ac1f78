//! Reads a file through a buffer, so that memory follows the largest batch and not the file.

use std::fs::File;
use std::io::{self, Read};

/// Small enough to stay in the CPU's cache between the copy and the decoding.
const READ_SIZE: usize = 128 << 10;

/// Bytes that can be read at any position.
pub trait Source {
    /// How many bytes there are now.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` from `position`. It is `UnexpectedEof` if the bytes have gone.
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()>;
}

impl Source for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    #[cfg(unix)]
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, position)
    }

    #[cfg(not(unix))]
    fn read_at(mut self: &Self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        io::Seek::seek(&mut self, io::SeekFrom::Start(position))?;
        self.read_exact(buffer)
    }
}

impl Source for [u8] {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.get(position as usize..).unwrap_or_default().read_exact(buffer)
    }
}

pub(super) struct Window<'a, S: ?Sized> {
    pub source: &'a S,
    /// The size when reading began. What a broker appends later is left alone.
    pub end: u64,
    buffer: Vec<u8>,
    start: u64,
    filled: usize,
}

impl<'a, S: Source + ?Sized> Window<'a, S> {
    pub fn new(source: &'a S) -> io::Result<Self> {
        Ok(Self { source, end: source.size()?, buffer: Vec::new(), start: 0, filled: 0 })
    }

    pub fn left(&self, position: u64) -> usize {
        usize::try_from(self.end - position).unwrap_or(usize::MAX)
    }

    /// The bytes from `position` on: at least `least` of them, unless the source ends first.
    #[inline]
    pub fn bytes(&mut self, position: u64, least: usize) -> io::Result<&[u8]> {
        let least = least.min(self.left(position));
        if self.held(position, least).is_none() {
            self.refill(position, least)?;
        }
        Ok(&self.buffer[(position - self.start) as usize..self.filled])
    }

    /// Copies bytes that may lie far away, and leaves the window where it is.
    pub fn peek(&self, position: u64, into: &mut [u8]) -> io::Result<()> {
        match self.held(position, into.len()) {
            Some(held) => into.copy_from_slice(held),
            None => self.source.read_at(position, into)?,
        }
        Ok(())
    }

    #[inline]
    pub fn held(&self, position: u64, length: usize) -> Option<&[u8]> {
        let skipped = usize::try_from(position.checked_sub(self.start)?).ok()?;
        self.buffer[..self.filled].get(skipped..)?.get(..length)
    }

    #[inline(never)]
    fn refill(&mut self, position: u64, least: usize) -> io::Result<()> {
        let kept = match self.held(position, 0) {
            Some(_) => (position - self.start) as usize..self.filled,
            None => 0..0,
        };
        self.buffer.copy_within(kept.clone(), 0);
        let size = least.max(kept.len() + READ_SIZE).min(self.left(position));
        if size > self.buffer.len() {
            self.buffer.reserve_exact(size - self.buffer.len());
            self.buffer.resize(size, 0);
        }
        (self.start, self.filled) = (position, 0);
        self.source.read_at(position + kept.len() as u64, &mut self.buffer[kept.len()..size])?;
        self.filled = size;
        Ok(())
    }
}
