//! Zstandard, as zstd-jni's `ZstdInputStreamNoFinalizer` reads it.
//!
//! libzstd reserves the window that a frame declares, up to 128 MiB, but touches only the part
//! that real output fills.

use zstd::zstd_safe::{self, DCtx, InBuffer, OutBuffer, ResetDirective};

use super::{Cursor, Error, Output, Pull, broken};
use crate::kafka::catalogue::{Cause, Quirk};

const PULL_SIZE: usize = 16 << 10;
/// `ZSTD_DStreamInSize()`: how much zstd-jni feeds the library at a time.
const SLICE_SIZE: usize = 131_075;
const MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// Kafka makes a new context for each batch. Ours is kept while the window stays the same, since
/// a larger buffer left from an earlier frame would let matches reach further back.
pub(super) struct Context {
    inner: DCtx<'static>,
    /// The window of every frame so far, or `None` if that is not known.
    window: Option<Window>,
}

#[derive(Clone, Copy, PartialEq)]
enum Window {
    WholeContent,
    Described(u8),
}

impl Window {
    fn of(frame: &[u8]) -> Option<Self> {
        const SINGLE_SEGMENT: u8 = 0x20;
        let &[flags, descriptor, ..] = frame.strip_prefix(MAGIC)? else { return None };
        Some(if flags & SINGLE_SEGMENT != 0 {
            Self::WholeContent
        } else {
            Self::Described(descriptor)
        })
    }
}

pub(super) struct Reader<'a> {
    input: Cursor<'a>,
    context: &'a mut Context,
    slice_end: usize,
    needs_slice: bool,
    /// zstd-jni takes the end of input for a clean end if any frame ended in the last slice.
    frame_ended_in_slice: bool,
    frame_start: usize,
    /// Where the current frame's bytes start in the output.
    content_start: usize,
}

impl<'a> Reader<'a> {
    pub fn open(input: Cursor<'a>, kept: &'a mut Option<Context>) -> Self {
        let window = Window::of(input.rest());
        kept.take_if(|context| window.is_none() || context.window != window);
        let context = kept.get_or_insert_with(|| Context { inner: DCtx::create(), window });
        // Only a reset of parameters can fail.
        let _ = context.inner.reset(ResetDirective::SessionOnly);
        let (slice_end, frame_start) = (input.at, input.at);
        Self {
            input,
            context,
            slice_end,
            needs_slice: true,
            frame_ended_in_slice: true,
            frame_start,
            content_start: 0,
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
        let frame = &self.input.bytes[self.frame_start..];
        // Kafka's libzstd has no formats from before 1.0, which another crate could switch on here.
        if let [0x1e..=0x27, 0xb5, 0x2f, 0xfd, ..] = frame {
            return Err(broken(Cause::ZstdInvalid, self.frame_start));
        }
        let mut source = InBuffer { src: &self.input.bytes[..self.slice_end], pos: self.input.at };
        let mut room = OutBuffer::around(output.room(end - output.filled));
        let hint = self.context.inner.decompress_stream(&mut room, &mut source);
        let frame_ended = hint.map_err(|_| broken(Cause::ZstdInvalid, self.frame_start))? == 0;
        let made = room.pos();
        self.input.at = source.pos;
        output.keep(made, self.input.at)?;
        // A new context has room for the stated size alone, and fails as soon as that is passed.
        if let Ok(Some(stated)) = zstd_safe::get_frame_content_size(frame)
            && (output.filled - self.content_start) as u64 > stated
        {
            return Err(broken(Cause::ZstdInvalid, self.frame_start));
        }
        if frame_ended {
            output.quirks.add_if(!frame.starts_with(MAGIC), Quirk::OddCodecFraming);
            self.context.window.take_if(|_| self.input.left() != 0);
            (self.frame_start, self.content_start) = (self.input.at, output.filled);
            self.frame_ended_in_slice = true;
            self.needs_slice = self.input.at == self.slice_end;
        } else {
            self.needs_slice = output.filled < end;
        }
        Ok(frame_ended)
    }
}
