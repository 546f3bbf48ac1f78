//! What a codec can find wrong. Kafka wraps each of these in one of four errors.

/// One row of the catalogue of codec failures.
#[derive(Debug)]
#[non_exhaustive]
pub struct CauseFacts {
    /// The Java exception, as `toString()` prints it.
    pub message: &'static str,
    /// False where the library has many texts, and `message` is ours.
    pub exact: bool,
    /// What is wrong with the bytes.
    pub meaning: &'static str,
}

catalogue! {
    /// Why a compressed payload cannot be read.
    Cause: CauseFacts {
        GzipHeaderCut "gzip-header-cut" {
            message: "java.io.EOFException",
            exact: true,
            meaning: "The gzip header is cut short.",
        }
        GzipMagic "gzip-magic" {
            message: "java.util.zip.ZipException: Not in GZIP format",
            exact: true,
            meaning: "The payload does not start with 1f 8b. A bare zlib or deflate stream will not \
                do.",
        }
        GzipMethod "gzip-method" {
            message: "java.util.zip.ZipException: Unsupported compression method",
            exact: true,
            meaning: "The gzip header names a method other than deflate.",
        }
        GzipHeaderCrc "gzip-header-crc" {
            message: "java.util.zip.ZipException: Corrupt GZIP header",
            exact: true,
            meaning: "The optional CRC of the gzip header is wrong.",
        }
        DeflateCut "deflate-cut" {
            message: "java.io.EOFException: Unexpected end of ZLIB input stream",
            exact: true,
            meaning: "The deflate data ends before its final block does.",
        }
        DeflateInvalid "deflate-invalid" {
            message: "java.util.zip.ZipException: invalid deflate data",
            exact: false,
            meaning: "zlib refuses the deflate data.",
        }
        GzipTrailerCut "gzip-trailer-cut" {
            message: "java.io.EOFException",
            exact: true,
            meaning: "The 8-byte gzip trailer is cut short.",
        }
        GzipTrailer "gzip-trailer" {
            message: "java.util.zip.ZipException: Corrupt GZIP trailer",
            exact: true,
            meaning: "The CRC or length in the gzip trailer is wrong.",
        }
        SnappyEmpty "snappy-empty" {
            message: "org.xerial.snappy.SnappyIOException: [EMPTY_INPUT] Cannot decompress empty \
                stream",
            exact: true,
            meaning: "The snappy payload has no bytes.",
        }
        SnappyLength "snappy-length" {
            message: "java.io.IOException: PARSING_ERROR(2)",
            exact: true,
            meaning: "A snappy block does not start with its decompressed length.",
        }
        SnappyBlock "snappy-block" {
            message: "java.io.IOException: FAILED_TO_UNCOMPRESS(5)",
            exact: true,
            meaning: "A snappy block is broken. Kafka reads xerial framing or one raw block, and not \
                the official snappy frame format.",
        }
        SnappyRawSize "snappy-raw-size" {
            message: "java.lang.NegativeArraySizeException",
            exact: false,
            meaning: "A raw snappy block claims to hold 2 GiB or more.",
        }
        SnappyChunkCut "snappy-chunk-cut" {
            message: "java.io.IOException: failed to read chunk",
            exact: true,
            meaning: "A xerial chunk is shorter than its length says.",
        }
        SnappyHeaderCut "snappy-header-cut" {
            message: "org.xerial.snappy.SnappyIOException: [FAILED_TO_UNCOMPRESS] Insufficient \
                header size in a concatenated block",
            exact: true,
            meaning: "The header of a second xerial stream is cut short.",
        }
        SnappyVersion "snappy-version" {
            message: "org.xerial.snappy.SnappyIOException: [INCOMPATIBLE_VERSION] Compressed with an \
                incompatible codec version {0}. At least version 1 is required",
            exact: true,
            meaning: "The header of a second xerial stream has a version under 1.",
        }
        Lz4Cut "lz4-cut" {
            message: "java.io.IOException: Stream ended prematurely",
            exact: true,
            meaning: "The LZ4 frame ends before its end mark.",
        }
        Lz4Magic "lz4-magic" {
            message: "java.io.IOException: Stream unsupported (invalid magic bytes)",
            exact: true,
            meaning: "The payload does not start with 04 22 4d 18. A bare LZ4 block will not do.",
        }
        Lz4ReservedFlags "lz4-reserved-flags" {
            message: "java.lang.RuntimeException: Reserved bits must be 0",
            exact: true,
            meaning: "The LZ4 frame sets a reserved flag or names a dictionary.",
        }
        Lz4LinkedBlocks "lz4-linked-blocks" {
            message: "java.lang.RuntimeException: Dependent block stream is unsupported",
            exact: true,
            meaning: "The LZ4 blocks are linked, which is the default of many libraries. Kafka needs \
                independent blocks.",
        }
        Lz4Version "lz4-version" {
            message: "java.lang.RuntimeException: Version {0} is unsupported",
            exact: true,
            meaning: "The LZ4 frame version is not 1.",
        }
        Lz4ReservedLow "lz4-reserved-low" {
            message: "java.lang.RuntimeException: Reserved2 field must be 0",
            exact: true,
            meaning: "The LZ4 block descriptor sets one of bits 0 to 3.",
        }
        Lz4BlockClass "lz4-block-class" {
            message: "java.lang.RuntimeException: Block size value must be between 4 and 7",
            exact: true,
            meaning: "The LZ4 block descriptor names no valid block size.",
        }
        Lz4ReservedHigh "lz4-reserved-high" {
            message: "java.lang.RuntimeException: Reserved3 field must be 0",
            exact: true,
            meaning: "The LZ4 block descriptor sets bit 7.",
        }
        Lz4HeaderChecksumCut "lz4-header-checksum-cut" {
            message: "java.nio.BufferUnderflowException",
            exact: false,
            meaning: "The LZ4 frame ends before its header checksum.",
        }
        Lz4HeaderChecksum "lz4-header-checksum" {
            message: "java.io.IOException: Stream frame descriptor corrupted",
            exact: true,
            meaning: "The LZ4 header checksum is wrong. Kafka's historical checksum passes only \
                under magic 0.",
        }
        Lz4BlockTooLarge "lz4-block-too-large" {
            message: "java.io.IOException: Block size {0} exceeded max: {1}",
            exact: true,
            meaning: "An LZ4 block is longer than the frame's block size.",
        }
        Lz4Block "lz4-block" {
            message: "java.io.IOException: net.jpountz.lz4.LZ4Exception: invalid block",
            exact: false,
            meaning: "An LZ4 block is broken, or decompresses to more than the frame's block size.",
        }
        Lz4BlockChecksum "lz4-block-checksum" {
            message: "java.io.IOException: Block checksum mismatch",
            exact: true,
            meaning: "The checksum of an LZ4 block is wrong.",
        }
        ZstdCut "zstd-cut" {
            message: "com.github.luben.zstd.ZstdIOException: Truncated source",
            exact: true,
            meaning: "The zstd frame is cut short.",
        }
        ZstdInvalid "zstd-invalid" {
            message: "com.github.luben.zstd.ZstdIOException: invalid frame",
            exact: false,
            meaning: "libzstd refuses the frame: bad magic, data or checksum, a dictionary, a window \
                over 128 MiB, or junk after it.",
        }
    }
}
