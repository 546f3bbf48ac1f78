//! Valid logs that are large, or that decompress to much.

use super::{Add, NOW, batch, ordinary, record};
use crate::cases::model::{Log, Packing, Record};
use crate::kafka::catalogue::Codec;

/// Sizes and counts on both sides of the boundaries of varints, integers and codec blocks.
pub fn add_large(magic: i8, codec: Codec, add: &mut Add<'_>) {
    // The largest take long, and have little to do with which codec it is.
    let huge = magic > 0 && codec <= Codec::Gzip;
    let up_to = |sizes: &'static [usize], most| {
        sizes.iter().copied().filter(move |&size| huge || size <= most)
    };
    for size in up_to(
        &[63, 64, 127, 128, 256, 8191, 8192, 16_384, 32_768, 65_536, 140_000, 1_048_576],
        140_000,
    ) {
        add(format!("value-of-{size}-bytes"), &|log| record(log).value = Some(noise(size)));
    }
    for size in up_to(&[64, 256, 8192, 70_000], 256) {
        add(format!("key-of-{size}-bytes"), &|log| record(log).key = Some(noise(size)));
    }
    add("repetitive-value".into(), &|log| {
        record(log).value = Some(vec![b'a'; if huge { 1 << 20 } else { 70_000 }])
    });
    add("many-batches".into(), &|log| {
        log.batches.resize(if huge { 300 } else { 20 }, ordinary(magic, codec))
    });
    let most_records = if magic == 2 {
        65_537
    } else if codec == Codec::None {
        1025
    } else {
        8193
    };
    for count in up_to(&[64, 65, 128, 129, 257, 1025, 8193, 65_537], 1025)
        .filter(|&count| count <= most_records)
    {
        let nth =
            |nth: usize| Record { timestamp: NOW + nth as i64, ..Record::new("k", [nth as u8]) };
        add(format!("{count}-records"), &|log| batch(log).records = (0..count).map(nth).collect());
    }
    let block = match codec {
        Codec::None => 0,
        Codec::Gzip => 65_535,
        Codec::Snappy => 32_768,
        Codec::Lz4 => 65_536,
        Codec::Zstd => 131_072,
    };
    for size in [block, block + 1].into_iter().filter(|_| block > 0) {
        add(format!("payload-of-{size}-bytes"), &|log| fit_payload(log, size));
    }
    // A consumer of old formats has one codec layer for them all, so those stop sooner.
    for mebibytes in [1, 4, 16].into_iter().take(magic as usize + 1).filter(|_| block > 0) {
        add_inflating(mebibytes, add);
    }
    add_far_reaching(codec, add);
    if magic < 2 {
        return;
    }
    for count in up_to(&[63, 64, 128, 257, 1025, 8192, 65_537], 257)
        .filter(|&count| count < 65_537 || codec == Codec::None)
    {
        let nth = |nth: usize| (format!("h{nth:05}"), Some(vec![nth as u8]));
        add(format!("{count}-headers"), &|log| record(log).headers = (0..count).map(nth).collect());
    }
    for size in up_to(&[64, 256, 8192, 70_000], 256) {
        add(format!("header-key-of-{size}-bytes"), &|log| {
            record(log).headers = vec![("k".repeat(size), Some(vec![1]))]
        });
        add(format!("header-value-of-{size}-bytes"), &|log| {
            record(log).headers = vec![("h".into(), Some(noise(size)))]
        });
    }
}

/// A batch that a broker's default limit of 1 MiB lets through, as far as its codec can shrink it.
pub fn add_inflating(mebibytes: usize, add: &mut Add<'_>) {
    add(format!("inflates-past-{mebibytes}-mib"), &|log| {
        record(log).value = Some(vec![b'a'; mebibytes << 20]);
    });
}

/// Blocks as large, and matches from as far back, as the codec's settings allow.
fn add_far_reaching(codec: Codec, add: &mut Add<'_>) {
    let usual = Packing { codec, ..Packing::default() };
    let (packing, distance) = match codec {
        Codec::None => return,
        Codec::Gzip => (Packing { level: Some(9), ..usual }, 32_500),
        Codec::Snappy => (Packing { block: Some(1 << 20), ..usual }, 8000),
        Codec::Lz4 => (Packing { window: Some(20), level: Some(9), ..usual }, 65_535),
        Codec::Zstd => (Packing { level: Some(9), ..usual }, 140_000),
    };
    add("far-matches".into(), &|log| {
        batch(log).packing = packing;
        record(log).value = Some(noise(distance).repeat(280_000 / distance));
    });
}

pub fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

/// Grows one value until the records take exactly `size` bytes before compression.
fn fit_payload(log: &mut Log, size: usize) {
    record(log).value = Some(noise(size));
    let taken: usize =
        log.pieces().flat_map(|(_, pieces)| pieces).map(|piece| piece.draft.body().len()).sum();
    record(log).value = Some(noise(2 * size - taken));
}
