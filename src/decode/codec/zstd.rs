//! Zstandard, as zstd-jni's `ZstdInputStreamNoFinalizer` reads it.
//!
//! libzstd reserves the window that a frame declares, up to 128 MiB, but touches only the part
//! that real output fills.

use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective};

use super::{Cursor, Error, Output, Pull, broken};
use crate::catalogue::{Cause, Quirk};

const PULL_SIZE: usize = 16 << 10;
/// `ZSTD_DStreamInSize()`: how much zstd-jni feeds the library at a time.
const SLICE_SIZE: usize = 131_075;
const MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

pub(super) struct Reader<'a> {
    input: Cursor<'a>,
    context: &'a mut DCtx<'static>,
    slice_end: usize,
    needs_slice: bool,
    /// zstd-jni takes the end of input for a clean end if any frame ended in the last slice.
    frame_ended_in_slice: bool,
    frame_start: usize,
}

impl<'a> Reader<'a> {
    pub fn open(input: Cursor<'a>, context: &'a mut Option<DCtx<'static>>) -> Self {
        let context = context.get_or_insert_with(DCtx::create);
        // Only a reset of parameters can fail.
        let _ = context.reset(ResetDirective::SessionOnly);
        let (slice_end, frame_start) = (input.at, input.at);
        Self {
            input,
            context,
            slice_end,
            needs_slice: true,
            frame_ended_in_slice: true,
            frame_start,
        }
    }

    pub fn pull(&mut self, pull: Pull, output: &mut Output) -> Result<usize, Error> {
        let end = pull.from + pull.size(PULL_SIZE);
        loop {
            let before = output.filled;
            if self.needs_slice && !self.next_slice() && before == pull.from {
                return self.end_input(output);
            }
            let frame_ended = self.decompress(end, output)?;
            let paused = frame_ended || output.filled == end || output.filled == before;
            if paused && output.filled > pull.from {
                return Ok(output.filled);
            }
        }
    }

    fn next_slice(&mut self) -> bool {
        let more = self.slice_end < self.input.bytes.len();
        if more {
            self.input.at = self.slice_end;
            self.slice_end = self.input.bytes.len().min(self.slice_end + SLICE_SIZE);
            self.frame_ended_in_slice = false;
        }
        more
    }

    fn end_input(&self, output: &mut Output) -> Result<usize, Error> {
        if !self.frame_ended_in_slice {
            return Err(broken(Cause::ZstdCut, self.input.at));
        }
        output.quirks.add_if(self.frame_start < self.slice_end, Quirk::UnreadCompressedBytes);
        Ok(output.filled)
    }

    /// Fills the output up to `end` at most. True if a frame ended.
    fn decompress(&mut self, end: usize, output: &mut Output) -> Result<bool, Error> {
        let mut source = InBuffer { src: &self.input.bytes[..self.slice_end], pos: self.input.at };
        let mut room = OutBuffer::around(output.room(end - output.filled));
        let hint = self.context.decompress_stream(&mut room, &mut source);
        let frame_ended = hint.map_err(|_| broken(Cause::ZstdInvalid, self.frame_start))? == 0;
        let made = room.pos();
        self.input.at = source.pos;
        output.keep(made, self.input.at)?;
        if frame_ended {
            let ordinary = self.input.bytes[self.frame_start..].starts_with(MAGIC);
            output.quirks.add_if(!ordinary, Quirk::OddCodecFraming);
            self.frame_start = self.input.at;
            self.frame_ended_in_slice = true;
            self.needs_slice = self.input.at == self.slice_end;
        } else {
            self.needs_slice = output.filled < end;
        }
        Ok(frame_ended)
    }
}
