//! Checks the decoder's gzip against zlib. Otherwise sirocco alone decides that a member is sound.

use flate2::{Decompress, FlushDecompress, Status};

use super::{FUZZING_LIMIT, Violation};
use crate::cases::encode::open;
use crate::kafka::catalogue::{Codec, Entry};
use crate::kafka::decode::Decoder;

pub fn check(log: &[u8], decoder: &mut Decoder) -> Result<(), Violation> {
    for batch in open::split(log).0 {
        let gzip = open::open(batch).filter(|draft| draft.packing.codec == Codec::Gzip);
        let Some(payload) = gzip.and_then(|draft| draft.payload) else { continue };
        let (by_zlib, is_sound) = inflate_members(&payload);
        let ours = decoder.decompress(Codec::Gzip, 2, &payload);
        ensure!(
            by_zlib.len() > FUZZING_LIMIT || by_zlib.starts_with(ours),
            ours.len(),
            by_zlib.len()
        );
        let mut batches = decoder.batches(Entry::Segment, batch);
        if let Some(Ok(accepted)) = batches.next_batch()
            && accepted.quirks.is_empty()
        {
            ensure!(is_sound && accepted.decompressed() == Some(&by_zlib[..]), accepted.header);
        }
    }
    Ok(())
}

/// All that zlib makes of the members, up to the limit, and whether each one's deflate data is sound.
fn inflate_members(mut payload: &[u8]) -> (Vec<u8>, bool) {
    const TRAILER: usize = 8;
    let mut out = Vec::with_capacity(FUZZING_LIMIT + 1);
    while let Some(data) = after_header(payload) {
        let mut zlib = Decompress::new(false);
        if !matches!(
            zlib.decompress_vec(data, &mut out, FlushDecompress::None),
            Ok(Status::StreamEnd)
        ) {
            return (out, false);
        }
        payload = data.get(zlib.total_in() as usize + TRAILER..).unwrap_or_default();
    }
    (out, true)
}

/// RFC 1952, section 2.3.
fn after_header(member: &[u8]) -> Option<&[u8]> {
    let ([0x1f, 0x8b, 8, flags, ..], mut rest) = member.split_first_chunk::<10>()? else {
        return None;
    };
    if flags & 4 != 0 {
        let (length, extra) = rest.split_first_chunk()?;
        rest = extra.get(u16::from_le_bytes(*length).into()..)?;
    }
    for _ in [8, 16].iter().filter(|&text| flags & text != 0) {
        rest = &rest[rest.iter().position(|&byte| byte == 0)? + 1..];
    }
    rest.get(usize::from(flags & 2)..)
}
