//! Snappy, as snappy-java's `SnappyInputStream` reads it: xerial framing, or one raw block.

use super::{Cursor, Error, Field, Output, Pull, broken, broken_with};
use crate::kafka::catalogue::{Cause, Defect, ErrorId, Quirk};
use crate::kafka::decode::MAX_SIZE;
use crate::kafka::decode::cursor::array_at;

const PULL_SIZE: usize = 2 << 10;
const MAGIC: &[u8] = b"\x82SNAPPY\0";
const VERSIONS: &[u8] = &[0, 0, 0, 1, 0, 0, 0, 1];
const HEADER_SIZE: usize = 16;
const MAX_CHUNK_SIZE: i32 = 512 << 20;
/// The densest element copies 64 bytes with 3.
const MAX_RATIO: usize = 22;

pub(super) struct Reader<'a> {
    input: Cursor<'a>,
}

impl<'a> Reader<'a> {
    pub fn open(mut input: Cursor<'a>, output: &mut Output) -> Result<Self, Error> {
        let (start, payload) = (input.at, input.rest());
        if payload.is_empty() {
            return Err(broken(Cause::SnappyEmpty, start));
        }
        if payload.len() >= HEADER_SIZE && payload.starts_with(MAGIC) {
            let versions = &payload[MAGIC.len()..HEADER_SIZE];
            output.quirks.add_if(versions != VERSIONS, Quirk::OddCodecFraming);
            input.at += HEADER_SIZE;
        } else {
            let oversized = |_| ErrorId::CodecOpenFailed.because(Cause::SnappyRawSize);
            read_block(payload, start, output, oversized)?;
            input.at = input.bytes.len();
        }
        Ok(Self { input })
    }

    pub fn pull(&mut self, pull: Pull, output: &mut Output) -> Result<usize, Error> {
        // Midway Kafka first asks what is available, which loads a chunk and can use up a false end.
        if pull.midway && output.filled == pull.from {
            self.read_chunk(output)?;
        }
        let end = pull.from + pull.size(PULL_SIZE);
        while output.filled < end && self.read_chunk(output)? {}
        // With no chunk left to fail, the size of a pull no longer matters.
        Ok(if self.input.left() == 0 { output.filled } else { end.min(output.filled) })
    }

    /// False at the end, and once for each broken header of a further stream.
    fn read_chunk(&mut self, output: &mut Output) -> Result<bool, Error> {
        loop {
            let at = self.input.at;
            let Some(length) = self.input.array::<4>() else {
                output.quirks.add_if(self.input.left() > 0, Quirk::UnreadCompressedBytes);
                return Ok(false);
            };
            if !MAGIC.starts_with(&length) {
                return self
                    .read_sized_block(i32::from_be_bytes(length), at, output)
                    .map(|()| true);
            }
            let rest =
                self.input.array::<12>().ok_or_else(|| broken(Cause::SnappyHeaderCut, at))?;
            if rest[..4] != MAGIC[4..] {
                output.quirks.add(Quirk::UnreadCompressedBytes);
                return Ok(false);
            }
            let version = i32::from_be_bytes(array_at(&rest, 4));
            if version < 1 {
                return Err(broken_with(Cause::SnappyVersion, [version.into(), 0], at));
            }
            output.quirks.add(Quirk::OddCodecFraming);
        }
    }

    fn read_sized_block(
        &mut self,
        length: i32,
        at: usize,
        output: &mut Output,
    ) -> Result<(), Error> {
        if !(0..=MAX_CHUNK_SIZE).contains(&length) {
            return Err(Error::new(ErrorId::SnappyChunkSize.with(length), Field::Payload, at));
        }
        let cut = || broken(Cause::SnappyChunkCut, at);
        let block = self.input.take(length as usize).ok_or_else(cut)?;
        read_block(block, at, output, |size| ErrorId::SnappyBlockSize.with(size))
    }
}

fn read_block(
    block: &[u8],
    at: usize,
    output: &mut Output,
    oversized: fn(i64) -> Defect,
) -> Result<(), Error> {
    let size = snap::raw::decompress_len(block).ok().filter(|_| !block.is_empty());
    let size = size.ok_or_else(|| broken(Cause::SnappyLength, at))?;
    if size > MAX_SIZE {
        return Err(Error::new(oversized(size as i64), Field::Payload, at));
    }
    if size / MAX_RATIO > block.len() {
        return Err(broken(Cause::SnappyBlock, at));
    }
    output.admit(size, at)?;
    let decoded = snap::raw::Decoder::new().decompress(block, output.room(size));
    output.keep(decoded.map_err(|_| broken(Cause::SnappyBlock, at))?, at)?;
    Ok(())
}
