//! Names what a log is wrapped in, so that a sound log in a wrapping is not called damaged.

use std::ops::Range;
use std::{fmt, io};

use super::window::Source;
use crate::kafka::catalogue::Entry;
use crate::kafka::decode::frame;
use crate::kafka::text::counted;

/// A file that is no log itself, but may hold one. It displays as what it is, in a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Container {
    /// A compressed file or an archive.
    Packed {
        /// Such as `gzip`.
        format: &'static str,
        /// A shell command that unpacks FILE.
        command: &'static str,
    },
    /// Bytes spelt as text.
    Spelt {
        /// `hex` or `base64`.
        spelling: &'static str,
        /// A shell command that decodes FILE.
        command: &'static str,
    },
    /// A record set with its size in front, as in a request or a response.
    SizePrefixed(Range<u64>),
    /// A whole Fetch response, with the range of each partition's records.
    FetchResponse(Vec<Range<u64>>),
}

/// The position and bytes of each format's signature, its name, and the command that unpacks it.
const PACKED: &[(usize, &[u8], &str, &str)] = &[
    (0, b"\x1f\x8b\x08", "gzip", "gzip -dc FILE > unpacked"),
    (0, b"\x28\xb5\x2f\xfd", "zstd", "zstd -dc FILE > unpacked"),
    (0, b"\x04\x22\x4d\x18", "lz4", "lz4 -dc FILE > unpacked"),
    (0, b"\xfd7zXZ\0", "xz", "xz -dc FILE > unpacked"),
    (0, b"BZh", "bzip2", "bzip2 -dc FILE > unpacked"),
    (0, b"PK\x03\x04", "zip", "unzip FILE"),
    (257, b"ustar", "tar", "tar -xf FILE"),
];

impl Container {
    /// What `source` is, if it is a known wrapping. Ask only once its first batch has failed.
    pub fn recognise<S: Source + ?Sized>(source: &S) -> io::Result<Option<Self>> {
        let size = source.size()?;
        let mut start = vec![0; size.min(512) as usize];
        source.read_at(0, &mut start)?;
        // A damaged batch can hold a tar file as a value.
        let is_framed =
            matches!(frame::next_size(Entry::Fetch, &start, size as usize), Ok(Some(_)));
        let packed = PACKED.iter().find(|(at, signature, ..)| {
            start.get(*at..).is_some_and(|rest| rest.starts_with(signature))
                && (*at == 0 || !is_framed)
        });
        if let Some(&(_, _, format, command)) = packed {
            return Ok(Some(Self::Packed { format, command }));
        }
        let reader = |is_flexible| Reader { source, at: 0, size, is_flexible };
        let sized = [false, true].into_iter().find_map(|is_flexible| {
            reader(is_flexible)
                .records()
                .filter(|records| records.end == size && !records.is_empty())
        });
        let response = || {
            let layouts =
                VERSIONS.iter().flat_map(|&version| [0, 4, 8].map(|head| (version, head)));
            layouts
                .into_iter()
                .find_map(|(version, head)| reader(version >= 12).response(version, head))
        };
        Ok(spelt(&start)
            .or(sized.map(Self::SizePrefixed))
            .or_else(|| response().map(Self::FetchResponse)))
    }

    /// How to get at the log, with `FILE` for the file's name.
    pub fn remedy(&self) -> String {
        let cut = |records: &Range<u64>| {
            format!(
                "tail -c +{} FILE | head -c {} > records",
                records.start + 1,
                records.end - records.start
            )
        };
        match self {
            Self::Packed { command, .. } => format!("Unpack it with `{command}`, and check that."),
            Self::Spelt { command, .. } => format!("Decode it with `{command}`, and check that."),
            Self::SizePrefixed(records) => {
                format!("Take the size off with `{}`, and check that.", cut(records))
            }
            Self::FetchResponse(partitions) => {
                match partitions.iter().find(|one| !one.is_empty()) {
                    Some(first) => format!(
                        "Check each partition's records on their own. For the first that has any: \
                        `{}`.",
                        cut(first)
                    ),
                    None => "It holds no records, so there is nothing to check.".into(),
                }
            }
        }
    }
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Packed { format, .. } => write!(f, "This is a {format} file, and not a log."),
            Self::Spelt { spelling, .. } => write!(f, "This is {spelling} text, and not a log."),
            Self::SizePrefixed(records) => write!(
                f,
                "This is a record set with its size in front, in {}.",
                counted(records.start, "byte")
            ),
            Self::FetchResponse(partitions) => write!(
                f,
                "This is a whole Fetch response for {}, and not only its records.",
                counted(partitions.len(), "partition")
            ),
        }
    }
}

/// Every likely offset starts with a zero byte, which tells a spelt log from other text.
fn spelt(start: &[u8]) -> Option<Container> {
    const LEAST: usize = 32;
    let text: Vec<u8> = start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let (spelling, command) = match text[..] {
        _ if text.len() < LEAST => return None,
        [b'0', b'0', ..] if text.iter().all(u8::is_ascii_hexdigit) => {
            ("hex", "xxd -r -p FILE > log")
        }
        [b'A', ..] if text.iter().all(is_base64) => ("base64", "base64 -d < FILE > log"),
        _ => return None,
    };
    Some(Container::Spelt { spelling, command })
}

/// The versions at which the layout of a Fetch response changed.
const VERSIONS: [u8; 8] = [13, 12, 11, 7, 5, 4, 1, 0];
/// No list of a real response is longer.
const MAX_ITEMS: u64 = 100_000;

/// Walks a response's envelope. Whatever does not fit, or cannot be read, gives `None`.
struct Reader<'a, S: ?Sized> {
    source: &'a S,
    at: u64,
    size: u64,
    /// Whether lengths are varints and tagged fields follow each structure, as KIP-482 has it.
    is_flexible: bool,
}

impl<S: Source + ?Sized> Reader<'_, S> {
    /// The records of each partition. `head` bytes hold the size and the correlation id.
    fn response(mut self, version: u8, head: u64) -> Option<Vec<Range<u64>>> {
        let since = |first: u8, bytes: u64| if version >= first { bytes } else { 0 };
        if head == 8 && self.number(4)? != self.size as i64 - 4 {
            return None;
        }
        self.at = head;
        if head > 0 {
            self.tagged_fields()?;
        }
        // The throttle time, the error code and the session id.
        self.skip(since(1, 4) + since(7, 6))?;
        let mut partitions = Vec::new();
        for _ in 0..self.count()? {
            let name = if version >= 13 { 16 } else { self.length(2)? };
            self.skip(name).filter(|_| name > 0)?;
            for _ in 0..self.count().filter(|&count| count > 0)? {
                // The index, the error code, and the high watermark, stable and start offsets.
                self.skip(14 + since(4, 8) + since(5, 8))?;
                let aborted = if version >= 4 { self.count()? } else { 0 };
                self.skip(aborted * (16 + since(12, 1)))?;
                // The preferred replica.
                self.skip(since(11, 4))?;
                partitions.push(self.records().filter(|_| partitions.len() < MAX_ITEMS as usize)?);
                self.tagged_fields()?;
            }
            self.tagged_fields()?;
        }
        self.tagged_fields()?;
        (self.at == self.size && !partitions.is_empty()).then_some(partitions)
    }

    /// A length, and then bytes that start as a batch does, unless there are none.
    fn records(&mut self) -> Option<Range<u64>> {
        let length = self.length(4)?;
        let records = self.skip(length)?;
        let head = &mut [0; frame::MAGIC_AT + 1][..length.min(frame::MAGIC_AT as u64 + 1) as usize];
        self.source.read_at(records.start, head).ok()?;
        frame::next_size(Entry::Fetch, head, length as usize).is_ok().then_some(records)
    }

    fn tagged_fields(&mut self) -> Option<()> {
        const MAX_TAGS: u64 = 8;
        for _ in
            0..if self.is_flexible { self.varint().filter(|&count| count <= MAX_TAGS)? } else { 0 }
        {
            let (_tag, length) = (self.varint()?, self.varint()?);
            self.skip(length)?;
        }
        Some(())
    }

    fn count(&mut self) -> Option<u64> {
        self.length(4).filter(|&count| count <= MAX_ITEMS)
    }

    /// Null counts as 0.
    fn length(&mut self, width: usize) -> Option<u64> {
        let length = if self.is_flexible { self.varint()? as i64 - 1 } else { self.number(width)? };
        (length >= -1).then_some(length.max(0) as u64)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.number(1)?;
            value |= (byte as u64 & 0x7f) << shift;
            if byte >= 0 {
                return Some(value);
            }
        }
        None
    }

    fn number(&mut self, width: usize) -> Option<i64> {
        let (mut bytes, at) = ([0; 8], self.skip(width as u64)?.start);
        self.source.read_at(at, &mut bytes[..width]).ok()?;
        Some(i64::from_be_bytes(bytes) >> (64 - 8 * width))
    }

    fn skip(&mut self, length: u64) -> Option<Range<u64>> {
        let skipped = self.at..self.at + length;
        self.at = skipped.end;
        (self.at <= self.size).then_some(skipped)
    }
}
