//! Lays a batch out field by field, into its decompressed bytes, with the bad field marked.
//!
//! It only labels bytes. Whether they are right is for the decoder to say.

use std::collections::VecDeque;
use std::fmt::{self, Write};
use std::ops::Range;

use serde::Serialize;

use crate::kafka::catalogue::Codec;
use crate::kafka::decode::cursor::Cursor;
use crate::kafka::decode::frame::MAGIC_AT;
use crate::kafka::decode::{Decoder, Error, Field, Head, Position};
use crate::kafka::text::Shown;

/// How many bytes of a field are given in hex.
const MAX_HEX: usize = 12;
/// Of a long list of records or headers, so many are shown at the start and before a marked one.
const CONTEXT: usize = 3;

/// The value of a field that the bytes end in.
pub const UNREADABLE: &str = "cut short, or too long";

/// One line of a layout: a field, or a heading if it has no position.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    /// Where the field starts: in the input, or in the decompressed bytes after their heading.
    pub position: Option<usize>,
    /// Its first bytes in hex.
    pub hex: String,
    /// Its name, indented by its depth.
    pub label: String,
    /// What it reads as.
    pub value: String,
    /// Whether the error lies here.
    pub marked: bool,
}

/// Lays out the batch at the start of `bytes`, which lies at `position` in the input.
pub fn rows(
    decoder: &mut Decoder,
    bytes: &[u8],
    position: usize,
    error: Option<Error>,
) -> Vec<Row> {
    let mark = error.map(|error| error.position);
    let mut rows = Vec::new();
    let outer_mark =
        if let Some(Position::Input(at)) = mark { at.checked_sub(position) } else { None };
    let mut outer = Labeller {
        cursor: Cursor::new(bytes, 0),
        base: position,
        mark: outer_mark,
        depth: 0,
        is_skipping: false,
        rows: &mut rows,
    };
    let Some(Packed { codec, magic, payload }) = outer.batch() else { return rows };
    let body = decoder.decompress(codec, magic, &bytes[payload]);
    let mark = if let Some(Position::Decompressed(at)) = mark { Some(at) } else { None };
    let mut inner = Labeller {
        cursor: Cursor::new(body, 0),
        base: 0,
        mark,
        depth: 0,
        is_skipping: false,
        rows: &mut rows,
    };
    inner.heading(format!("decompressed with {codec}: {} bytes, counted from 0", body.len()));
    match magic {
        2.. => inner.list("record", usize::MAX, Labeller::record),
        _ => inner.list("inner message", usize::MAX, |inner| {
            inner.framed(|inner| inner.message(false)).map(drop)
        }),
    };
    inner.rest("not read");
    rows
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { hex, label, value, .. } = self;
        let (pointer, note) = if self.marked { (">>", "  <-- here") } else { ("", "") };
        let position = self.position.map(|position| position.to_string()).unwrap_or_default();
        f.write_str(
            format!("{pointer:2} {position:>8}  {hex:38} {label:24} {value}{note}").trim_end(),
        )
    }
}

struct Packed {
    codec: Codec,
    magic: i8,
    payload: Range<usize>,
}

struct Labeller<'a> {
    cursor: Cursor<'a>,
    base: usize,
    mark: Option<usize>,
    depth: usize,
    /// Whether fields are only passed over. A batch can have a hundred million.
    is_skipping: bool,
    rows: &'a mut Vec<Row>,
}

impl<'a> Labeller<'a> {
    fn batch(&mut self) -> Option<Packed> {
        let is_v2 = self.cursor.left() > MAGIC_AT && Head(self.cursor.bytes).is_v2();
        self.framed(|batch| if is_v2 { batch.v2() } else { batch.message(true) }).flatten()
    }

    /// The offset and size, and then `fields` within that size, if it is one that fits.
    fn framed<T>(&mut self, fields: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.int::<8>(Field::Offset.name())?;
        let size = usize::try_from(self.int::<4>(Field::Size.name())?).ok();
        let size = size.filter(|size| (14..=self.cursor.left()).contains(size));
        self.within(size, fields)
    }

    fn within<T>(
        &mut self,
        size: Option<usize>,
        fields: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let all = self.cursor.bytes;
        self.cursor.bytes = &all[..size.map_or(all.len(), |size| self.cursor.at + size)];
        let result = fields(self);
        self.rest("not read");
        self.cursor.bytes = all;
        result
    }

    fn v2(&mut self) -> Option<Option<Packed>> {
        self.int::<4>("partition leader epoch")?;
        let magic = self.int::<1>(Field::Magic.name())? as i8;
        self.crc()?;
        let codec = self.attributes::<2>(4)?;
        self.int::<4>("last offset delta")?;
        self.int::<8>("base timestamp")?;
        self.int::<8>("max timestamp")?;
        self.int::<8>("producer id")?;
        self.int::<2>("producer epoch")?;
        self.int::<4>("base sequence")?;
        self.int::<4>(Field::Count.name())?;
        let Some(codec) = codec else {
            return self.list("record", usize::MAX, Self::record).map(|()| None);
        };
        let start = self.cursor.at;
        self.rest(Field::Payload.name());
        Some(Some(Packed { codec, magic, payload: start..self.cursor.at }))
    }

    fn message(&mut self, may_wrap: bool) -> Option<Option<Packed>> {
        self.crc()?;
        let magic = self.int::<1>(Field::Magic.name())? as i8;
        let codec = self.attributes::<1>(usize::from(magic != 0))?.filter(|_| may_wrap);
        if magic != 0 {
            self.int::<8>("timestamp")?;
        }
        self.blob(Field::KeyLength, "key", Self::int::<4>)?;
        let payload = self.blob(
            Field::ValueLength,
            codec.map_or("value", |_| Field::Payload.name()),
            Self::int::<4>,
        )?;
        Some(codec.map(|codec| Packed { codec, magic, payload }))
    }

    fn record(&mut self) -> Option<()> {
        let length = usize::try_from(self.varint(Field::RecordLength.name())?).ok();
        // An uncompressed record's fields are read past its length, and can fail out there.
        let fails_inside = |length| {
            self.mark.is_some_and(|mark| (self.cursor.at..=self.cursor.at + length).contains(&mark))
        };
        let fitting = length.filter(|&length| length <= self.cursor.left());
        let fields = |record: &mut Self| {
            record.int::<1>(Field::RecordAttributes.name())?;
            record.field(Field::TimestampDelta.name(), |cursor| cursor.varlong().ok())?;
            record.varint(Field::OffsetDelta.name())?;
            record.blob(Field::KeyLength, "key", Self::varint)?;
            record.blob(Field::ValueLength, "value", Self::varint)?;
            let count = usize::try_from(record.varint(Field::HeaderCount.name())?).ok()?;
            record.list("header", count, |header| {
                header.blob(Field::HeaderKeyLength, "header key", Self::varint)?;
                header.blob(Field::HeaderValueLength, "header value", Self::varint).map(drop)
            })
        };
        if fitting.is_none_or(fails_inside) { fields(self) } else { self.within(fitting, fields) }
    }

    /// Up to `most` items. Those that are far from both the start and the mark are left out.
    fn list(
        &mut self,
        noun: &str,
        most: usize,
        item: impl Fn(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let is_over = |list: &Self| list.cursor.left() == 0 && list.mark != Some(list.cursor.at);
        let mark = self.mark;
        let mut index = 0;
        while index < most && !is_over(self) {
            if self.is_skipping {
                item(self)?;
            } else if index >= CONTEXT && self.mark != mark {
                self.heading(format!("(further {noun}s left out)"));
                self.cursor.at = self.cursor.bytes.len();
                break;
            } else {
                if index == CONTEXT {
                    index += self.skip_items(most - index, is_over, &item);
                }
                self.heading(format!("{noun} {index}"));
                self.depth += 1;
                let result = item(self);
                self.depth -= 1;
                result?;
            }
            index += 1;
        }
        Some(())
    }

    /// Moves on to just before the marked, broken or last item, and gives how many it left out.
    fn skip_items(
        &mut self,
        most: usize,
        is_over: impl Fn(&Self) -> bool,
        item: impl Fn(&mut Self) -> Option<()>,
    ) -> usize {
        let (mark, mut recent, mut left_out) = (self.mark, VecDeque::new(), 0);
        self.is_skipping = true;
        for _ in 0..most {
            if recent.len() == CONTEXT {
                recent.pop_front();
                left_out += 1;
            }
            recent.push_back(self.cursor.at);
            if item(self).is_none() || self.mark != mark || is_over(self) {
                break;
            }
        }
        (self.is_skipping, self.mark, self.cursor.at) = (false, mark, recent[0]);
        if left_out > 0 {
            self.heading(format!("({left_out} left out)"));
        }
        left_out
    }

    fn crc(&mut self) -> Option<u32> {
        self.field(Field::Crc.name(), |cursor| cursor.array().map(u32::from_be_bytes))
    }

    /// Gives the codec, if the bits name one. The format has so many `flags`.
    fn attributes<const N: usize>(&mut self, flags: usize) -> Option<Option<Codec>> {
        let bits = self.int::<N>(Field::Attributes.name())?;
        let codec = Codec::ALL.get((bits & 7) as usize).copied();
        let packed = Some(codec.filter(|&codec| codec != Codec::None));
        if self.is_skipping {
            return packed;
        }
        let names = ["LogAppendTime", "transactional", "control", "delete horizon"];
        let set = names
            .into_iter()
            .take(flags)
            .zip(3..)
            .filter(|flag| bits >> flag.1 & 1 == 1)
            .map(|flag| flag.0);
        let words: Vec<_> =
            [codec.map_or("unknown codec", Codec::name)].into_iter().chain(set).collect();
        self.rows.last_mut()?.value = words.join(", ");
        packed
    }

    fn blob(
        &mut self,
        field: Field,
        label: &str,
        length: fn(&mut Self, &str) -> Option<i64>,
    ) -> Option<Range<usize>> {
        let length = length(self, field.name())?.max(0) as usize;
        let start = self.cursor.at;
        if label == Field::Payload.name() {
            self.opaque(label, length)?;
        } else if length > 0 {
            self.field(label, |cursor| cursor.take(length).map(|bytes| Shown(Some(bytes))))?;
        }
        Some(start..self.cursor.at)
    }

    fn int<const N: usize>(&mut self, label: &str) -> Option<i64> {
        let signed = |bytes: [u8; N]| {
            bytes[1..]
                .iter()
                .fold(i64::from(bytes[0] as i8), |all, &byte| all << 8 | i64::from(byte))
        };
        self.field(label, |cursor| cursor.array().map(signed))
    }

    fn varint(&mut self, label: &str) -> Option<i64> {
        self.field(label, |cursor| cursor.varint().ok().map(i64::from))
    }

    fn rest(&mut self, label: &str) {
        let left = self.cursor.left();
        if left > 0 || label == Field::Payload.name() {
            self.opaque(label, left);
        }
    }

    fn opaque(&mut self, label: &str, length: usize) -> Option<String> {
        self.field(label, |cursor| {
            cursor.take(length).map(|_| crate::kafka::text::counted(length, "byte"))
        })
    }

    fn field<T: fmt::Display>(
        &mut self,
        label: &str,
        read: impl FnOnce(&mut Cursor<'a>) -> Option<T>,
    ) -> Option<T> {
        let start = self.cursor.at;
        let value = read(&mut self.cursor);
        if value.is_none() {
            self.cursor.at = self.cursor.bytes.len();
        }
        let bytes = &self.cursor.bytes[start..self.cursor.at];
        // A codec can point at the very end of its payload.
        let reach =
            if label == Field::Payload.name() { bytes.len() + 1 } else { bytes.len().max(1) };
        let mark = self.mark.take_if(|mark| (start..start + reach).contains(mark));
        if self.is_skipping {
            return value;
        }
        let mut hex = String::new();
        for byte in bytes.iter().take(MAX_HEX) {
            let _ = write!(hex, "{byte:02x} ");
        }
        hex += if bytes.len() > MAX_HEX { ".." } else { "" };
        let shown = value.as_ref().map_or(UNREADABLE.into(), T::to_string);
        let label = self.indented(label);
        self.rows.push(Row {
            position: Some(self.base + start),
            hex,
            label,
            value: shown,
            marked: mark.is_some(),
        });
        value
    }

    fn heading(&mut self, text: String) {
        self.rows.push(Row { label: self.indented(&text), ..Row::default() });
    }

    fn indented(&self, label: &str) -> String {
        "  ".repeat(self.depth) + label
    }
}
