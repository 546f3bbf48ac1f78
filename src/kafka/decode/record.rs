//! A record and its headers, borrowed from their batch.

use std::fmt;

use super::Position;
use super::cursor::Cursor;

/// One record, with its offset and timestamp resolved as Kafka resolves them.
#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// The absolute offset.
    pub offset: i64,
    /// Milliseconds since the epoch, or -1.
    pub timestamp: i64,
    /// The producer's sequence number, or -1.
    pub sequence: i32,
    /// `None` is null, which differs from empty.
    pub key: Option<&'a [u8]>,
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    /// In the order stored. A key can repeat.
    pub headers: Headers<'a>,
    /// Where the record starts.
    pub position: Position,
}

/// One header of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    /// The key as stored. [`java_text`] gives it as Kafka does.
    pub key: &'a [u8],
    /// `None` is null.
    pub value: Option<&'a [u8]>,
}

/// The headers of a record.
#[derive(Clone)]
pub struct Headers<'a> {
    pub(super) cursor: Cursor<'a>,
    pub(super) left: u32,
}

impl<'a> Headers<'a> {
    #[inline(always)]
    fn blob(&mut self) -> Option<&'a [u8]> {
        let length = self.cursor.varint().ok()?;
        self.cursor.take(usize::try_from(length).ok()?)
    }
}

impl<'a> Iterator for Headers<'a> {
    type Item = Header<'a>;

    #[inline]
    fn next(&mut self) -> Option<Header<'a>> {
        self.left = self.left.checked_sub(1)?;
        Some(Header { key: self.blob()?, value: self.blob() })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left as usize, Some(self.left as usize))
    }
}

impl ExactSizeIterator for Headers<'_> {}

impl fmt::Debug for Headers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

/// A header key as Kafka hands it out.
///
/// This is Rust's lossy decoding, except that Java makes one U+FFFD of an encoded surrogate.
pub fn java_text(mut key: &[u8]) -> String {
    let mut text = String::with_capacity(key.len());
    while let Some(chunk) = key.utf8_chunks().next() {
        text.push_str(chunk.valid());
        key = &key[chunk.valid().len()..];
        let bad = match key {
            [] => break,
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        key = &key[bad..];
    }
    text
}
