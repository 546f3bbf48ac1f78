//! Ways to read a partition's files: entry by entry, batch by batch, and with mends laid over them.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use crc_fast::{CrcAlgorithm, Digest};

use super::Directory;
use crate::diagnose::window::Window;
use crate::diagnose::{Reader, Source};
use crate::kafka::decode::Head;
use crate::kafka::decode::head::v2;
use crate::kafka::partition::index::Entry;
use crate::kafka::partition::names::FileName;
use crate::kafka::partition::snapshot::{self, Producer};
use crate::kafka::partition::summary::Summary;
use crate::kafka::partition::transactions::OpenTransactions;

/// More open transactions than this are not followed.
pub const MAX_OPEN: usize = 1 << 15;

/// The same error, with the name of the file that it is about.
pub fn naming(name: &str, error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => changed(name),
        kind => io::Error::new(kind, format!("{name}: {error}")),
    }
}

fn changed(name: &str) -> io::Error {
    let message = format!("{name} was truncated or rewritten while it was read");
    io::Error::new(io::ErrorKind::UnexpectedEof, message)
}

/// An open file whose errors name it.
pub struct Opened<'a> {
    name: String,
    source: Box<dyn Source + 'a>,
}

impl<'a> Opened<'a> {
    pub fn new(directory: &'a dyn Directory, name: impl ToString) -> io::Result<Self> {
        let name = name.to_string();
        Ok(Self { source: directory.open(&name).map_err(|error| naming(&name, error))?, name })
    }

    /// The `N` bytes at `position`, padded with zeros from `end` on.
    pub fn array<const N: usize>(&self, position: u64, end: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_at(position, &mut bytes[..end.saturating_sub(position).min(N as u64) as usize])?;
        Ok(bytes)
    }

    pub fn mended<'b>(&'b self, mends: &'b Mends) -> Mended<'b> {
        Mended { file: self, mends }
    }
}

impl Source for Opened<'_> {
    fn size(&self) -> io::Result<u64> {
        self.source.size().map_err(|error| naming(&self.name, error))
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.source.read_at(position, buffer).map_err(|error| naming(&self.name, error))
    }
}

/// The right value of each byte of a segment that is known to be wrong.
#[derive(Default)]
pub struct Mends(BTreeMap<u64, u8>);

impl Mends {
    pub fn set(&mut self, position: u64, bytes: &[u8]) {
        self.0.extend((position..).zip(bytes.iter().copied()));
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A segment as it should be.
pub struct Mended<'a> {
    file: &'a Opened<'a>,
    mends: &'a Mends,
}

impl Source for Mended<'_> {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_at(position, buffer)?;
        for (at, &byte) in self.mends.0.range(position..position + buffer.len() as u64) {
            buffer[(at - position) as usize] = byte;
        }
        Ok(())
    }
}

impl Mended<'_> {
    /// Goes through batches that are known to be sound, by their headers where those tell enough.
    pub fn walk(
        &self,
        bytes: Range<u64>,
        reader: &mut Reader<'_>,
        mut visit: impl FnMut(&Summary) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut window = Window::new(self)?;
        window.end = bytes.end;
        let mut position = bytes.start;
        while position < bytes.end {
            let held = window.bytes(position, v2::RECORDS_AT)?;
            let head = Head(held);
            let is_whole = held.len() > 25 && held.len() >= head.least_size();
            let size = if is_whole { head.size().max(0) as usize + 12 } else { 0 };
            if size == 0 || size < head.least_size() || size as u64 > bytes.end - position {
                return Err(changed(&self.file.name));
            }
            let batch = match Summary::of_head(head, position) {
                Some(batch) => Some(batch),
                None if size <= held.len() => {
                    reader.read_held(&held[..size], position, Summary::of)?
                }
                None => reader.read_one(self, position, size, Summary::of)?,
            };
            visit(&batch.ok_or_else(|| changed(&self.file.name))?)?;
            position += size as u64;
        }
        Ok(())
    }
}

/// Reads an index or a snapshot through a small buffer. A file that is not there has no entries.
pub struct Entries<'a, E> {
    file: Option<Opened<'a>>,
    base: i64,
    pub size: u64,
    buffer: Vec<u8>,
    used: usize,
    /// Where the buffer ends in the file.
    read_up_to: u64,
    /// The entry that is next in line.
    pub next: Option<E>,
}

impl<'a, E: Entry> Entries<'a, E> {
    pub fn open(directory: &'a dyn Directory, name: Option<FileName>) -> io::Result<Self> {
        let file = name.map(|name| Opened::new(directory, name)).transpose()?;
        Self::starting_at(file, name.map_or(0, |name| name.offset), 0)
    }

    fn starting_at(file: Option<Opened<'a>>, base: i64, read_up_to: u64) -> io::Result<Self> {
        let size = file.as_ref().map_or(Ok(0), Source::size)?;
        let mut entries =
            Self { file, base, size, buffer: Vec::new(), used: 0, read_up_to, next: None };
        entries.advance()?;
        Ok(entries)
    }

    /// Where the entry that is next in line lies in the file.
    pub fn range(&self) -> Range<u64> {
        let end = self.read_up_to - (self.buffer.len() - self.used) as u64;
        if self.next.is_some() { end - E::SIZE as u64..end } else { end..self.size.max(end) }
    }

    /// Gives the entry that was next in line.
    #[inline]
    pub fn advance(&mut self) -> io::Result<Option<E>> {
        if self.used == self.buffer.len() {
            self.refill()?;
        }
        let bytes = self.buffer.get(self.used..self.used + E::SIZE);
        self.used += bytes.map_or(0, <[u8]>::len);
        Ok(std::mem::replace(&mut self.next, bytes.map(|bytes| E::parse(bytes, self.base))))
    }

    /// The last whole entry of the file.
    pub fn last(&self) -> io::Result<Option<E>> {
        let (Some(file), Some(slot)) = (&self.file, (self.size / E::SIZE as u64).checked_sub(1))
        else {
            return Ok(None);
        };
        let mut bytes = vec![0; E::SIZE];
        file.read_at(slot * E::SIZE as u64, &mut bytes)?;
        Ok(Some(E::parse(&bytes, self.base)))
    }

    #[inline(never)]
    fn refill(&mut self) -> io::Result<()> {
        const ENTRIES_A_READ: u64 = 2048;
        let Some(file) = &self.file else { return Ok(()) };
        loop {
            let left = self.size.saturating_sub(self.read_up_to) / E::SIZE as u64;
            self.buffer.resize(left.min(ENTRIES_A_READ) as usize * E::SIZE, 0);
            self.used = 0;
            let read =
                if left == 0 { Ok(()) } else { file.read_at(self.read_up_to, &mut self.buffer) };
            match read {
                // A broker trims the padding off an index when it closes the segment.
                Err(_) if file.size()? < self.size => self.size = file.size()?,
                Err(error) => return Err(error),
                Ok(()) => break,
            }
        }
        self.read_up_to += self.buffer.len() as u64;
        Ok(())
    }
}

/// Hands `visit` each producer of a snapshot, and then tells whether the snapshot is sound.
pub fn read_producers(
    directory: &dyn Directory,
    name: FileName,
    mut visit: impl FnMut(Producer),
) -> io::Result<bool> {
    let file = Opened::new(directory, name)?;
    let size = file.size()?;
    let header = file.array(0, size)?;
    let Some(stored) = snapshot::stored_crc(&header, size) else { return Ok(false) };
    let mut crc = Digest::new(CrcAlgorithm::Crc32Iscsi);
    crc.update(&header[snapshot::COVERED_FROM..]);
    let mut entries = Entries::<Producer>::starting_at(Some(file), 0, header.len() as u64)?;
    while let Some(producer) = entries.advance()? {
        crc.update(&producer.0);
        visit(producer);
    }
    Ok(crc.finalize() == u64::from(stored))
}

/// The transactions that a snapshot has open, or `None` if it is corrupt.
pub fn read_snapshot(
    directory: &dyn Directory,
    name: FileName,
) -> io::Result<Option<OpenTransactions>> {
    let mut open = OpenTransactions::new();
    let is_sound = read_producers(directory, name, |producer| {
        let first = producer.open_since().filter(|_| open.len() <= MAX_OPEN);
        open.extend(first.map(|first| (producer.id(), first)));
    })?;
    Ok(is_sound.then_some(open))
}
