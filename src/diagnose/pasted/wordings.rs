//! Other words for what the catalogues already have: older releases', and the codec libraries'.

use super::Notice;
use crate::diagnose::Condition;
use crate::kafka::catalogue::{Cause, ErrorId, Quirk};

/// Each id with each of its wordings, apart from the one in its catalogue.
pub(super) fn others() -> impl Iterator<Item = (&'static str, &'static str)> {
    let table: [(_, &[_]); _] = [
        (
            ErrorId::CrcMismatch.name(),
            &[
                "Record is corrupt (stored crc = {0}",
                "Message is corrupt (stored crc = {0}, computed crc = {1})",
                "Record is corrupt (stored crc = {0}) in topic partition",
            ],
        ),
        (
            ErrorId::SizeBelowMinimum.name(),
            &["Record is corrupt (crc could not be retrieved as the record is too small, size = \
                {0})"],
        ),
        (
            ErrorId::FileSizeBelowMinimum.name(),
            &[
                "Record size is smaller than minimum record overhead (14)",
                "Found record size {0} smaller than minimum record overhead (14)",
            ],
        ),
        (ErrorId::BadMagic.name(), &["Invalid magic used in LegacyRecord: {0}"]),
        (
            ErrorId::RecordSizeMismatch.name(),
            &["Invalid record size: expected to read more bytes in record payload"],
        ),
        (
            ErrorId::SegmentTooLarge.name(),
            &["is larger than the maximum allowed segment size of 2147483647"],
        ),
        (
            Quirk::BatchOutOfOrder.name(),
            &[
                "Attempt to append an offset {0} to position {1} no larger than the last offset \
                appended",
                "Attempt to append an offset {0} to slot {1} no larger than the last offset \
                appended",
                "Out of order offsets found in",
                "Unexpected offset in append to {} is less than the next offset",
            ],
        ),
        (
            Condition::WrongPartitionMetadata.name(),
            &[
                "Error while reading partition metadata file",
                "Invalid topic ID in partition metadata file",
                "Malformed line in partition metadata file",
                "does not have a topic ID, which is not allowed when running in KRaft mode",
            ],
        ),
        // These exceptions have no text, so only the frames of their trace tell the codec.
        (Cause::GzipHeaderCut.name(), &["EOFException at {} GZIPInputStream.readHeader"]),
        (Cause::GzipTrailerCut.name(), &["EOFException at {} GZIPInputStream.readTrailer"]),
        (
            Cause::DeflateInvalid.name(),
            &[
                "ZipException: invalid block type",
                "ZipException: invalid stored block lengths",
                "ZipException: too many length or distance symbols",
                "ZipException: invalid code lengths set",
                "ZipException: invalid bit length repeat",
                "ZipException: invalid code -- missing end-of-block",
                "ZipException: invalid literal/lengths set",
                "ZipException: invalid distances set",
                "ZipException: invalid literal/length code",
                "ZipException: invalid distance code",
                "ZipException: invalid distance too far back",
            ],
        ),
        (
            Cause::Lz4Block.name(),
            &["LZ4Exception: Error decoding offset", "LZ4Exception: Malformed input at"],
        ),
        (
            Cause::ZstdInvalid.name(),
            &[
                "ZstdIOException: Unknown frame descriptor",
                "ZstdIOException: Data corruption detected",
                "ZstdIOException: Corrupted block detected",
                "ZstdIOException: Restored data doesn't match checksum",
                "ZstdIOException: Unsupported frame parameter",
                "ZstdIOException: Frame requires too much memory for decoding",
                "IOException: Decompression error: {} ZstdInputStream",
            ],
        ),
    ];
    let notices = Notice::ALL.iter().map(|notice| (notice.name(), &notice.facts().wordings[1..]));
    let all = table.into_iter().chain(notices);
    all.flat_map(|(id, wordings)| wordings.iter().map(move |&wording| (id, wording)))
}
