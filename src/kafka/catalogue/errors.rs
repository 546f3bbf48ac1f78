//! The errors: Kafka's class and message for each, what it means and what to do.

/// Whose decision an error is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Kafka checks for this, and the message is its own.
    Designed,
    /// Kafka trips over this. The class is what the JVM throws, and the message is ours.
    Accident,
    /// batchfuzz refuses to spend the memory.
    Limit,
}

/// One row of the error catalogue.
#[derive(Debug)]
#[non_exhaustive]
pub struct ErrorFacts {
    /// The simple name of the exception class.
    pub class: &'static str,
    /// Whose decision it is.
    pub origin: Origin,
    /// The message, with its variable parts in braces. `FILE` stands for a segment's path.
    pub message: &'static str,
    /// What is wrong with the bytes.
    pub meaning: &'static str,
    /// What to do about it.
    pub remedy: &'static str,
}

const CORRUPT: &str = "CorruptRecordException";
const INVALID: &str = "InvalidRecordException";
const KAFKA: &str = "KafkaException";
const ILLEGAL_ARGUMENT: &str = "IllegalArgumentException";
const INDEX_OUT_OF_BOUNDS: &str = "IndexOutOfBoundsException";
const BUFFER_UNDERFLOW: &str = "BufferUnderflowException";
const NEGATIVE_ARRAY_SIZE: &str = "NegativeArraySizeException";
const NULL_POINTER: &str = "NullPointerException";
const SNAPPY_ERROR: &str = "SnappyError";
const LIMIT: &str = "LimitExceeded";

const MISFRAMED: &str = concat!(
    "Check that reading began at a batch boundary and that the previous batch's size is right. \
    If so, the bytes are damaged. ",
    replicate_again!()
);
const DAMAGED: &str =
    concat!("Suspect the disk, memory, or a proxy that rewrites batches. ", replicate_again!());
const WRITER_BUG: &str = "\
    If the CRC holds, the batch was written this way: fix the producer or proxy \
    that built it. Replicas hold the same bytes, so seek consumers past the batch.";
const CODEC_BUG: &str = "\
    Fix the writer's compression: it must use the framing that Kafka reads, and \
    finish the stream before it takes the size and CRC. Seek consumers past the \
    batch.";

catalogue! {
    /// Why a batch is refused. Names that start with `x-` are Kafka's accidents.
    ErrorId: ErrorFacts {
        SizeBelowMinimum "size-below-minimum" {
            class: CORRUPT,
            origin: Origin::Designed,
            message: "Record size {0} is less than the minimum record overhead (14)",
            meaning: "The size field of a batch is under 14, so the bytes here are not the start of \
                a batch. A size of 0 means a run of zeros.",
            remedy: MISFRAMED,
        }
        BadMagic "bad-magic" {
            class: CORRUPT,
            origin: Origin::Designed,
            message: "Invalid magic found in record: {0}",
            meaning: "Byte 16 of a batch, its format version, is not 0, 1 or 2. No CRC covers that \
                byte in a v2 batch.",
            remedy: MISFRAMED,
        }
        SizeOverflow "x-size-overflow" {
            class: ILLEGAL_ARGUMENT,
            origin: Origin::Accident,
            message: "Batch size {0} overflows 32 bits when the 12-byte prefix is added",
            meaning: "The size field is so near 2^31 that Kafka's sum wraps and passes for a batch \
                that fits.",
            remedy: MISFRAMED,
        }
        FileSizeBelowMinimum "file-size-below-minimum" {
            class: CORRUPT,
            origin: Origin::Designed,
            message: "Found record size {0} smaller than minimum record overhead (14) in file FILE.",
            meaning: "The size field of a batch in a file is under 14. A size of 0 is a run of \
                zeros: preallocated space, or blocks that never reached the disk.",
            remedy: MISFRAMED,
        }
        SegmentTooLarge "segment-too-large" {
            class: KAFKA,
            origin: Origin::Designed,
            message: "The size of segment FILE ({0}) is larger than the maximum allowed segment size \
                of 2147483647",
            meaning: "Kafka keeps positions in 32 bits and will not open a file of 2 GiB or more.",
            remedy: replicate_again!(),
        }
        BatchTooSmall "batch-too-small" {
            class: CORRUPT,
            origin: Origin::Designed,
            message: "Record batch is corrupt (the size {0} is smaller than the minimum allowed \
                overhead 61)",
            meaning: "The magic byte says v2, but the batch is shorter than a v2 header. Either the \
                size or the magic is wrong.",
            remedy: DAMAGED,
        }
        CrcMismatch "crc-mismatch" {
            class: CORRUPT,
            origin: Origin::Designed,
            message: "Record is corrupt (stored crc = {0}, computed crc = {1})",
            meaning: "The bytes of a batch, or of a message inside a legacy wrapper, changed after \
                their checksum was taken. A wrong size or magic has the same effect. v2 uses \
                CRC-32C from byte 21; v0 and v1 use CRC-32 from byte 16.",
            remedy: DAMAGED,
        }
        UnknownCodec "unknown-codec" {
            class: ILLEGAL_ARGUMENT,
            origin: Origin::Designed,
            message: "Unknown compression type id: {0}",
            meaning: "The low three attribute bits are 5, 6 or 7, which name no codec.",
            remedy: WRITER_BUG,
        }
        CodecOpenFailed "codec-open-failed" {
            class: KAFKA,
            origin: Origin::Designed,
            message: "{cause}",
            meaning: "The payload does not start as the codec in the attribute bits requires.",
            remedy: CODEC_BUG,
        }
        NegativeCount "negative-count" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Found invalid record count {0} in magic v{1} batch",
            meaning: "The record count at byte 57 of a v2 batch is negative. It is a fixed 32-bit \
                integer, not a varint.",
            remedy: WRITER_BUG,
        }
        DecompressFailed "decompress-failed" {
            class: KAFKA,
            origin: Origin::Designed,
            message: "Failed to decompress record stream",
            meaning: "The compressed stream of a v2 batch broke while records were still due. Kafka \
                reads up to 16 KiB ahead, so the break can lie past sound records.",
            remedy: CODEC_BUG,
        }
        PrematureEof "premature-eof" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Incorrect declared batch size, premature EOF reached",
            meaning: "The records end before the count is reached. In a compressed batch, a record \
                length of over 5 bytes gives this too.",
            remedy: WRITER_BUG,
        }
        LengthVarintTooLong "length-varint-too-long" {
            class: ILLEGAL_ARGUMENT,
            origin: Origin::Designed,
            message: "Varint is too long, the most significant bit in the 5th byte is set, converted \
                value: {hex}",
            meaning: "The length of a record in an uncompressed batch runs past the 5 bytes of a \
                varint.",
            remedy: WRITER_BUG,
        }
        RecordExceedsBatch "record-exceeds-batch" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid record size: expected {0} bytes in record payload, but instead the \
                buffer has only {1} remaining bytes.",
            meaning: "A record of an uncompressed batch claims more bytes than the batch has left.",
            remedy: WRITER_BUG,
        }
        NegativeRecordSize "negative-record-size" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid record size: {0} is negative.",
            meaning: "The length of a record in a compressed batch is negative. A length written \
                without zigzag encoding reads so half of the time.",
            remedy: WRITER_BUG,
        }
        RecordTooLarge "record-too-large" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid record size: {0} exceeds the configured maximum record size of \
                2147483639.",
            meaning: "A compressed record or inner message claims more bytes than a Java array \
                holds.",
            remedy: WRITER_BUG,
        }
        RecordTruncated "record-truncated" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid record size: expected {0} bytes in record payload, but the record \
                payload reached EOF.",
            meaning: "The decompressed stream ends inside a record.",
            remedy: WRITER_BUG,
        }
        BadRecordStructure "bad-record-structure" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Found invalid record structure",
            meaning: "A field of a v2 record runs past the end of the record (compressed) or of the \
                batch (uncompressed), or is a varint of too many bytes.",
            remedy: WRITER_BUG,
        }
        NegativeHeaderCount "negative-header-count" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Found invalid number of record headers {0}",
            meaning: "The header count of a record is negative. No headers is 0, never -1.",
            remedy: WRITER_BUG,
        }
        HeaderCountTooLarge "header-count-too-large" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Found invalid number of record headers. {0} is larger than the remaining size \
                of the buffer",
            meaning: "A record claims more headers than there are bytes left.",
            remedy: WRITER_BUG,
        }
        NegativeHeaderKey "negative-header-key" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid negative header key size {0}",
            meaning: "A header key has a negative length. Unlike a header's value, its key cannot be \
                null.",
            remedy: WRITER_BUG,
        }
        RecordSizeMismatch "record-size-mismatch" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid record size: expected to read {0} bytes in record payload, but instead \
                read {1}",
            meaning: "The fields of a record do not add up to its length.",
            remedy: WRITER_BUG,
        }
        TrailingCheckFailed "trailing-check-failed" {
            class: KAFKA,
            origin: Origin::Designed,
            message: "Error checking for remaining bytes after reading batch",
            meaning: "Every record was read, but the compressed stream does not end properly: its \
                trailer or end mark is wrong or missing.",
            remedy: CODEC_BUG,
        }
        TrailingBytes "trailing-bytes" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Incorrect declared batch size, records still remaining in file",
            meaning: "Bytes follow the last counted record, most often because the count is too low.",
            remedy: WRITER_BUG,
        }
        BadWrapperMagic "bad-wrapper-magic" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid wrapper magic found in legacy deep record iterator {0}",
            meaning: "A compressed message reached the legacy reader with a magic other than 0 or 1. \
                Files send every negative magic there; a fetch stops earlier, with \
                `bad-magic`.",
            remedy: WRITER_BUG,
        }
        LegacyZstd "legacy-zstd" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid wrapper compressionType found in legacy deep record iterator {0}",
            meaning: "A v0 or v1 wrapper uses zstd, which needs magic 2. The number in the message \
                is the magic.",
            remedy: WRITER_BUG,
        }
        LegacyLengthField "x-legacy-length-field" {
            class: INDEX_OUT_OF_BOUNDS,
            origin: Origin::Accident,
            message: "A key or value length lies outside the legacy message",
            meaning: "A v0 or v1 message ends before one of its two length fields. A v0 layout under \
                magic 1 does this.",
            remedy: WRITER_BUG,
        }
        WrapperNullValue "wrapper-null-value" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Found invalid compressed record set with null value (magic = {0})",
            meaning: "A legacy message has codec bits but a null value. A tombstone belongs inside a \
                wrapper, or uncompressed.",
            remedy: WRITER_BUG,
        }
        LegacyDataOverrun "x-legacy-data-overrun" {
            class: ILLEGAL_ARGUMENT,
            origin: Origin::Accident,
            message: "A key or value of {0} bytes overruns the {1} left in the legacy message",
            meaning: "A length field of a v0 or v1 message claims more bytes than the message has \
                left.",
            remedy: WRITER_BUG,
        }
        LegacyDecompressFailed "legacy-decompress-failed" {
            class: KAFKA,
            origin: Origin::Designed,
            message: "{cause}",
            meaning: "The compressed value of a legacy wrapper is broken after its header.",
            remedy: CODEC_BUG,
        }
        InnerSizeBelowMinimum "inner-size-below-minimum" {
            class: CORRUPT,
            origin: Origin::Designed,
            message: "Record size is less than the minimum record overhead (14)",
            meaning: "A message inside a legacy wrapper has a size under 14. Each inner message \
                needs its own offset and size prefix.",
            remedy: WRITER_BUG,
        }
        NoInnerRecords "no-inner-records" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Found invalid compressed record set with no inner records",
            meaning: "A legacy wrapper decompresses to no whole message. An emptied wrapper must be \
                dropped, not kept.",
            remedy: WRITER_BUG,
        }
        WrapperOffsetTooSmall "wrapper-offset-too-small" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Found invalid wrapper offset in compressed v1 message set, wrapper offset \
                '{0}' is less than the last inner message offset '{1}' and it is not zero.",
            meaning: "A v1 wrapper carries the absolute offset of its last message, and inner \
                offsets are relative, so the wrapper's cannot be the smaller. Equal is legal. \
                So is 0, which some producers send.",
            remedy: "No CRC covers the wrapper's offset, so suspect both damage and the writer. A writer must number \
                inner messages from 0, and give the wrapper the absolute offset of the last.",
        }
        NestedCompression "nested-compression" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Inner messages must not be compressed",
            meaning: "A message inside a legacy wrapper has codec bits of its own. Only the wrapper \
                carries them.",
            remedy: WRITER_BUG,
        }
        ControlKeyShort "control-key-short" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid value size found for control record key. Must have at least 4 bytes, \
                but found only {0}",
            meaning: "The key of a control record is too short for its version and type.",
            remedy: WRITER_BUG,
        }
        ControlKeyVersion "control-key-version" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid version found for control record: {0}. May indicate data corruption",
            meaning: "The key of a control record has a negative version.",
            remedy: WRITER_BUG,
        }
        MarkerType "marker-type" {
            class: ILLEGAL_ARGUMENT,
            origin: Origin::Designed,
            message: "Invalid control record type for end transaction marker {type}",
            meaning: "A control record was parsed as a transaction marker, but is neither an abort \
                nor a commit.",
            remedy: "Look at the type before parsing the value. KRaft logs hold other control records by design.",
        }
        MarkerVersion "marker-version" {
            class: INVALID,
            origin: Origin::Designed,
            message: "Invalid version found for end transaction marker: {0}. May indicate data \
                corruption",
            meaning: "The value of a commit or abort marker has a negative version.",
            remedy: WRITER_BUG,
        }
        MarkerNull "x-marker-null" {
            class: NULL_POINTER,
            origin: Origin::Accident,
            message: "A control record has a null key or value",
            meaning: "A control record has no key, or a commit or abort marker has no value.",
            remedy: WRITER_BUG,
        }
        MarkerShort "x-marker-short" {
            class: BUFFER_UNDERFLOW,
            origin: Origin::Accident,
            message: "A transaction marker's value has {0} bytes of the 6 required",
            meaning: "The value of a commit or abort marker is too short for its version and \
                coordinator epoch.",
            remedy: WRITER_BUG,
        }
        Lz4ChecksumCut "x-lz4-checksum-cut" {
            class: BUFFER_UNDERFLOW,
            origin: Origin::Accident,
            message: "The LZ4 frame ends inside a checksum",
            meaning: "The frame's flags promise a block or content checksum that is not all there.",
            remedy: CODEC_BUG,
        }
        SnappyChunkSize "x-snappy-chunk-size" {
            class: SNAPPY_ERROR,
            origin: Origin::Accident,
            message: "Snappy chunk length {0} is negative or over 512 MiB",
            meaning: "A chunk of a xerial snappy stream has an impossible length. Java throws an \
                `Error`, which consumers rarely catch.",
            remedy: CODEC_BUG,
        }
        SnappyBlockSize "x-snappy-block-size" {
            class: NEGATIVE_ARRAY_SIZE,
            origin: Origin::Accident,
            message: "A snappy block claims to hold {0} bytes, more than a Java array",
            meaning: "A chunk of a xerial snappy stream claims to decompress to 2 GiB or more.",
            remedy: CODEC_BUG,
        }
        BatchLimit "batch-limit" {
            class: LIMIT,
            origin: Origin::Limit,
            message: "The batch exceeds the limit of {0} decompressed bytes or {1} records; raise it \
                with --max-batch-bytes or Decoder::with_limit",
            meaning: "batchfuzz stops a batch at 256 MiB of decompressed bytes by default, and at \
                one record for every 32 bytes of that limit. Kafka has no such limit and may \
                accept the batch.",
            remedy: "If the batch is meant to be this large, raise the limit. Otherwise treat it as a \
                decompression bomb.",
        }
    }
}
