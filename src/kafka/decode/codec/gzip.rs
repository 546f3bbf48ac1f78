//! gzip, as Java 17's `GZIPInputStream` reads it.
//!
//! A sound member gives the same bytes however it is pulled, so sirocco inflates it in one go.
//! Only a broken one goes through the slower zlib in Java's steps, to fail where Java does.

use flate2::{Decompress, FlushDecompress, Status};
use sirocco::{Format, inflate};

use super::{Cursor, Error, MAX_STEP, Output, Pull, broken};
use crate::kafka::catalogue::{Cause, Quirk, Quirks};

const PULL_SIZE: usize = 16 << 10;
/// Java feeds zlib this much at a time, and a pull ends where a slice does.
const SLICE_SIZE: usize = 8 << 10;
/// The least header and a trailer. Java does not look for a member in so few bytes.
const EMPTY_MEMBER: usize = 18;

#[derive(Default)]
pub(super) struct Contexts {
    whole: Option<Box<inflate::Decoder>>,
    zlib: Option<Decompress>,
}

pub(super) struct Reader<'a> {
    input: Cursor<'a>,
    contexts: &'a mut Contexts,
    slice_end: usize,
    /// Where the current member's bytes start in the output.
    member_start: usize,
    state: State,
}

enum State {
    AfterHeader,
    InSteps,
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
        let slice_end = input.at;
        Ok(Self { input, contexts, slice_end, member_start: 0, state: State::AfterHeader })
    }

    pub fn pull(&mut self, pull: Pull, output: &mut Output) -> Result<usize, Error> {
        while output.filled == pull.from {
            match self.state {
                State::AfterHeader => self.start_member(output),
                State::InSteps => self.inflate(pull.size(PULL_SIZE), output)?,
                State::AtTrailer => self.end_member(output)?,
                State::Ended => break,
            }
        }
        Ok(output.filled)
    }

    fn start_member(&mut self, output: &mut Output) {
        self.member_start = output.filled;
        if let Some(end) = self.inflate_whole(output) {
            self.input.at = end;
            self.slice_end += end.saturating_sub(self.slice_end).next_multiple_of(SLICE_SIZE);
            self.slice_end = self.slice_end.min(self.input.bytes.len());
            self.state = State::AtTrailer;
        } else {
            output.filled = self.member_start;
            self.contexts.zlib.iter_mut().for_each(|zlib| zlib.reset(false));
            self.state = State::InSteps;
        }
    }

    /// Where the member's deflate data ends, if it is sound and within the limit.
    fn inflate_whole(&mut self, output: &mut Output) -> Option<usize> {
        let new = || Box::new(inflate::Decoder::new(Format::Deflate));
        let inflater = self.contexts.whole.get_or_insert_with(new);
        inflater.reset();
        let mut input = self.input.clone();
        loop {
            output.room(MAX_STEP.min(PULL_SIZE + output.filled));
            // The bytes made so far are the inflater's window.
            let member = &mut output.bytes[self.member_start..];
            let step = inflater.decompress(input.rest(), member, true).ok()?;
            let (made, done) = (step.output.len(), step.done);
            input.at += step.consumed;
            output.keep(made, input.at).ok()?;
            if done {
                return Some(input.at);
            }
        }
    }

    fn inflate(&mut self, size: usize, output: &mut Output) -> Result<(), Error> {
        let zlib = self.contexts.zlib.get_or_insert_with(|| Decompress::new(false));
        let (read, written) = (zlib.total_in(), zlib.total_out());
        let slice = &self.input.bytes[self.input.at..self.slice_end];
        let status = zlib.decompress(slice, output.room(size), FlushDecompress::None);
        self.input.at += (zlib.total_in() - read) as usize;
        let status = status.map_err(|_| broken(Cause::DeflateInvalid, self.input.at))?;
        let made = (zlib.total_out() - written) as usize;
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
            self.slice_end = self.slice_end.max(self.input.at);
            self.state = State::AfterHeader;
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

// The fuzz guide compiles this file too, without the rest of the crate.
#[cfg(all(test, feature = "proptest"))]
mod tests {
    use std::io::Write;

    use super::super::{Codec, Codecs, Limit};

    /// Verdicts are the same either way, so only this shows that the quick way is taken.
    #[test]
    fn sound_members_never_reach_zlib() {
        let (mut rng, mut codecs) = (fastrand::Rng::with_seed(0), Codecs::new(Limit(4 << 20)));
        let (mut payload, mut body) = (Vec::new(), Vec::new());
        for size in [10, 0, 40_000, 1_000_000, 300] {
            let member: Vec<u8> = (0..size).map(|_| rng.u8(..4)).collect();
            let mut encoder = flate2::write::GzEncoder::new(&mut payload, Default::default());
            encoder.write_all(&member).and_then(|()| encoder.finish()).unwrap();
            body.extend(member);
        }
        assert!(codecs.salvage(Codec::Gzip, 2, &payload) == body);
        assert!(codecs.gzip.zlib.is_none());
    }
}
