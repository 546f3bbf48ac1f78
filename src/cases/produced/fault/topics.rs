//! The topics that cases go to. They are few, as a live broker must make each one.

use crate::kafka::catalogue::Codec;
use crate::kafka::produce::{Settings, TimestampType};

const YEAR: i64 = 365 * 24 * 3_600_000;
/// The limit on a batch or a record, where it is low.
pub const SMALL: u32 = 2000;

pub fn compacted() -> Settings {
    Settings { compacted: true, ..Settings::default() }
}

pub fn append_time() -> Settings {
    Settings { timestamp_type: TimestampType::LogAppendTime, ..Settings::default() }
}

pub fn bounded_time() -> Settings {
    Settings { before_max_ms: 30 * YEAR, after_max_ms: YEAR, ..Settings::default() }
}

pub fn in_codec(codec: Codec) -> Settings {
    Settings { codec: Some(codec), ..Settings::default() }
}

pub fn small_batches() -> Settings {
    Settings { max_message_bytes: SMALL, ..Settings::default() }
}

pub fn small_records() -> Settings {
    Settings { max_decompressed_bytes: SMALL, ..Settings::default() }
}

/// Those that take any sound batch, besides the default.
pub fn usual() -> [Settings; 9] {
    [
        compacted(),
        append_time(),
        bounded_time(),
        in_codec(Codec::None),
        in_codec(Codec::Gzip),
        in_codec(Codec::Snappy),
        in_codec(Codec::Lz4),
        in_codec(Codec::Zstd),
        Settings { codec: Some(Codec::None), compacted: true, ..append_time() },
    ]
}
