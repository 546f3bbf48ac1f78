//! gzip, as Java 17's `GZIPInputStream` reads it.

use flate2::{Decompress, FlushDecompress, Status};

use super::{Cursor, Error, Output, Pull, broken, deflate};
use crate::catalogue::{Cause, Quirk, Quirks};

const PULL_SIZE: usize = 16 << 10;
/// Java feeds zlib this much at a time, and a pull ends where a slice does.
const SLICE_SIZE: usize = 8 << 10;
/// The least header and a trailer. Java does not look for a member in so few bytes.
const EMPTY_MEMBER: usize = 18;

#[derive(Default)]
pub(super) struct Contexts {
    zlib: Option<Decompress>,
    libdeflate: Option<libdeflater::Decompressor>,
}

pub(super) struct Reader<'a> {
    input: Cursor<'a>,
    inflater: &'a mut Decompress,
    slice_end: usize,
    /// Where the current member's bytes start in the output.
    member_start: usize,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Inflating,
    AtTrailer,
    Ended,
}

impl<'a> Reader<'a> {
    pub fn open(
        mut input: Cursor<'a>,
        contexts: &'a mut Contexts,
        output: &mut Output,
    ) -> Result<Self, Error> {
        let start = input.at;
        read_header(&mut input, &mut output.quirks).map_err(|cause| broken(cause, start))?;
        let (payload, slice_end) = (&input.bytes[start..], input.at);
        let inflater = contexts.zlib.get_or_insert_with(|| Decompress::new(false));
        let state = match deflate::inflate_whole(
            payload,
            input.at - start,
            &mut contexts.libdeflate,
            output,
        ) {
            Some(()) => State::Ended,
            None => {
                inflater.reset(false);
                State::Inflating
            }
        };
        Ok(Self { input, inflater, slice_end, member_start: 0, state })
    }

    pub fn pull(&mut self, pull: Pull, output: &mut Output) -> Result<usize, Error> {
        while output.filled == pull.from {
            match self.state {
                State::Inflating => self.inflate(pull.size(PULL_SIZE), output)?,
                State::AtTrailer => self.end_member(output)?,
                State::Ended => break,
            }
        }
        Ok(output.filled)
    }

    fn inflate(&mut self, size: usize, output: &mut Output) -> Result<(), Error> {
        let (read, written) = (self.inflater.total_in(), self.inflater.total_out());
        let slice = &self.input.bytes[self.input.at..self.slice_end];
        let status = self.inflater.decompress(slice, output.room(size), FlushDecompress::None);
        self.input.at += (self.inflater.total_in() - read) as usize;
        let status = status.map_err(|_| broken(Cause::DeflateInvalid, self.input.at))?;
        let made = (self.inflater.total_out() - written) as usize;
        output.keep(made, self.input.at)?;
        if status == Status::StreamEnd {
            self.state = State::AtTrailer;
        } else if made == 0 {
            if self.input.left() == 0 {
                return Err(broken(Cause::DeflateCut, self.input.at));
            }
            self.slice_end = self.input.bytes.len().min(self.input.at + SLICE_SIZE);
        }
        Ok(())
    }

    fn end_member(&mut self, output: &mut Output) -> Result<(), Error> {
        let member = &output.bytes[self.member_start..output.filled];
        for expected in [libdeflater::crc32(member), member.len() as u32] {
            let at = self.input.at;
            let stored = self.input.array().ok_or_else(|| broken(Cause::GzipTrailerCut, at))?;
            if u32::from_le_bytes(stored) != expected {
                return Err(broken(Cause::GzipTrailer, at));
            }
        }
        let left = self.input.left();
        let looks_further = self.slice_end < self.input.bytes.len() || left > EMPTY_MEMBER;
        if looks_further && read_header(&mut self.input, &mut output.quirks).is_ok() {
            self.inflater.reset(false);
            self.slice_end = self.slice_end.max(self.input.at);
            self.member_start = output.filled;
            self.state = State::Inflating;
        } else {
            output.quirks.add_if(left > 0, Quirk::UnreadCompressedBytes);
            self.state = State::Ended;
        }
        Ok(())
    }
}

fn read_header(input: &mut Cursor<'_>, quirks: &mut Quirks) -> Result<(), Cause> {
    const HAS_CRC: u8 = 0x02;
    const HAS_EXTRA: u8 = 0x04;
    const HAS_NAME: u8 = 0x08;
    const HAS_COMMENT: u8 = 0x10;
    const RESERVED: u8 = 0xe0;
    let cut = Cause::GzipHeaderCut;
    let start = input.at;
    if input.array().ok_or(cut)? != [0x1f, 0x8b] {
        return Err(Cause::GzipMagic);
    }
    if input.byte().ok_or(cut)? != 8 {
        return Err(Cause::GzipMethod);
    }
    let [flags, ..] = input.array::<7>().ok_or(cut)?;
    quirks.add_if(flags & RESERVED != 0, Quirk::OddCodecFraming);
    if flags & HAS_EXTRA != 0 {
        let length = u16::from_le_bytes(input.array().ok_or(cut)?);
        input.take(length.into()).ok_or(cut)?;
    }
    for text in [HAS_NAME, HAS_COMMENT] {
        while flags & text != 0 && input.byte().ok_or(cut)? != 0 {}
    }
    if flags & HAS_CRC != 0 {
        let computed = libdeflater::crc32(&input.bytes[start..input.at]) as u16;
        if u16::from_le_bytes(input.array().ok_or(cut)?) != computed {
            return Err(Cause::GzipHeaderCrc);
        }
    }
    Ok(())
}
