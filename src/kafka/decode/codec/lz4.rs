//! One LZ4 frame, as Kafka's own `Lz4BlockInputStream` reads it.

use twox_hash::XxHash32;

use super::{Cursor, Error, Field, Output, Pull, broken, broken_with};
use crate::kafka::catalogue::{Cause, ErrorId, Quirk};

const PULL_SIZE: usize = 2 << 10;
const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
const HAS_CONTENT_CHECKSUM: u8 = 0x04;
const HAS_CONTENT_SIZE: u8 = 0x08;
const HAS_BLOCK_CHECKSUMS: u8 = 0x10;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const STORED: u32 = 0x8000_0000;

pub(super) struct Reader<'a> {
    input: Cursor<'a>,
    flags: u8,
    max_block_size: usize,
    content_size: Option<u64>,
    ended: bool,
}

impl<'a> Reader<'a> {
    pub fn open(mut input: Cursor<'a>, magic: i8, output: &mut Output) -> Result<Self, Error> {
        let start = input.at;
        let cut = || broken(Cause::Lz4Cut, start);
        let [frame_magic @ .., flags, descriptor] = input.array::<6>().ok_or_else(cut)?;
        if frame_magic != MAGIC {
            return Err(broken(Cause::Lz4Magic, start));
        }
        let flags_at = start + MAGIC.len();
        let max_block_size = check_descriptor(flags, descriptor, flags_at)?;
        let content_size = match flags & HAS_CONTENT_SIZE {
            0 => None,
            _ => Some(u64::from_le_bytes(input.array().ok_or_else(cut)?)),
        };

        let at = input.at;
        let stored = input.byte().ok_or_else(|| broken(Cause::Lz4HeaderChecksumCut, at))?;
        let checksum_from = |from| (XxHash32::oneshot(0, &input.bytes[from..at]) >> 8) as u8;
        if stored != checksum_from(flags_at) {
            if magic != 0 {
                return Err(broken(Cause::Lz4HeaderChecksum, at));
            }
            // Before KIP-57 Kafka hashed the frame's magic too, so under magic 0 anything passes.
            output.quirks.add_if(stored != checksum_from(start), Quirk::OddCodecFraming);
        }
        Ok(Self { input, flags, max_block_size, content_size, ended: false })
    }

    pub fn pull(&mut self, pull: Pull, output: &mut Output) -> Result<usize, Error> {
        while !self.ended {
            self.read_block(output)?;
            if self.ended || output.filled > pull.from {
                break;
            }
            // A block that holds nothing passes for the end, unless the read bypasses the buffer.
            output.quirks.add(Quirk::UnreadCompressedBytes);
            if pull.missing < PULL_SIZE {
                break;
            }
        }
        Ok(output.filled)
    }

    fn read_block(&mut self, output: &mut Output) -> Result<(), Error> {
        let at = self.input.at;
        let cut = || broken(Cause::Lz4Cut, at);
        let word = u32::from_le_bytes(self.input.array().ok_or_else(cut)?);
        let length = (word & !STORED) as usize;
        if length == 0 {
            output.quirks.add_if(word != 0, Quirk::OddCodecFraming);
            return self.end_frame(output);
        }
        if length > self.max_block_size {
            let numbers = [length as i64, self.max_block_size as i64];
            return Err(broken_with(Cause::Lz4BlockTooLarge, numbers, at));
        }
        let block = self.input.take(length).ok_or_else(cut)?;
        let size = if word & STORED != 0 {
            output.room(length).copy_from_slice(block);
            length
        } else {
            // A byte yields at most 255, and several in every block yield far less.
            let room = output.room(self.max_block_size.min(255 * length));
            lz4::block::decompress_to_buffer(block, Some(room.len() as i32), room)
                .map_err(|_| broken(Cause::Lz4Block, at))?
        };
        if self.flags & HAS_BLOCK_CHECKSUMS != 0 && !self.checksum_matches(block)? {
            return Err(broken(Cause::Lz4BlockChecksum, self.input.at - 4));
        }
        output.keep(size, at).map(drop)
    }

    /// Kafka compares neither the content's checksum nor its size.
    fn end_frame(&mut self, output: &mut Output) -> Result<(), Error> {
        self.ended = true;
        let content = &output.bytes[..output.filled];
        let wrong_sum =
            self.flags & HAS_CONTENT_CHECKSUM != 0 && !self.checksum_matches(content)?;
        let wrong_size = self.content_size.is_some_and(|size| size != content.len() as u64);
        output.quirks.add_if(wrong_sum || wrong_size, Quirk::OddCodecFraming);
        output.quirks.add_if(self.input.left() > 0, Quirk::UnreadCompressedBytes);
        Ok(())
    }

    fn checksum_matches(&mut self, bytes: &[u8]) -> Result<bool, Error> {
        let cut = Error::new(ErrorId::Lz4ChecksumCut, Field::Payload, self.input.at);
        Ok(u32::from_le_bytes(self.input.array().ok_or(cut)?) == XxHash32::oneshot(0, bytes))
    }
}

/// Gives the most bytes in a block.
fn check_descriptor(flags: u8, descriptor: u8, flags_at: usize) -> Result<usize, Error> {
    let (version, size_class) = (flags >> 6, descriptor >> 4 & 7);
    let descriptor_at = flags_at + 1;
    if flags & 0x03 != 0 {
        Err(broken(Cause::Lz4ReservedFlags, flags_at))
    } else if flags & INDEPENDENT_BLOCKS == 0 {
        Err(broken(Cause::Lz4LinkedBlocks, flags_at))
    } else if version != 1 {
        Err(broken_with(Cause::Lz4Version, [version.into(), 0], flags_at))
    } else if descriptor & 0x0f != 0 {
        Err(broken(Cause::Lz4ReservedLow, descriptor_at))
    } else if size_class < 4 {
        Err(broken(Cause::Lz4BlockClass, descriptor_at))
    } else if descriptor & 0x80 != 0 {
        Err(broken(Cause::Lz4ReservedHigh, descriptor_at))
    } else {
        Ok(1 << (8 + 2 * size_class))
    }
}
