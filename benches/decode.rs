//! Times one reader on one file, for `cargo xtask bench`: `decode batchfuzz|floor FILE SECONDS`.

use std::hint::black_box;
use std::time::Instant;

use batchfuzz::{Decoder, Entry};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [reader, file, seconds, ..] = &args[..] else {
        eprintln!("Run `cargo xtask bench`, which writes the logs that this times.");
        return Ok(());
    };
    let (log, seconds): (_, f64) = (std::fs::read(file)?, seconds.parse()?);
    let (mut decoder, mut floor) = (Decoder::new(), Floor::new()?);
    let (started, mut best, mut checksum) = (Instant::now(), f64::MAX, 0);
    while started.elapsed().as_secs_f64() < seconds {
        let pass = Instant::now();
        checksum = if reader == "floor" {
            floor.read(black_box(&log))?
        } else {
            read(&mut decoder, black_box(&log))?
        };
        best = best.min(pass.elapsed().as_secs_f64());
    }
    println!("{}", serde_json::json!({ "seconds": best, "checksum": checksum.to_string() }));
    Ok(())
}

/// Touches every field, and sums them as the other readers do.
fn read(decoder: &mut Decoder, log: &[u8]) -> Result<i64, batchfuzz::decode::Error> {
    let weigh = |bytes: Option<&[u8]>| {
        bytes.map_or(-1, |bytes| bytes.len() as i64 + bytes.last().map_or(0, |&last| last.into()))
    };
    let (mut batches, mut sum) = (decoder.batches(Entry::Fetch, log), 0_i64);
    while let Some(batch) = batches.next_batch() {
        for record in batch?.records() {
            let headers: i64 = record.headers.map(|header| 1 + weigh(header.value)).sum();
            sum = sum.wrapping_add(
                record.offset
                    + record.timestamp
                    + weigh(record.key)
                    + weigh(record.value)
                    + headers,
            );
        }
    }
    Ok(sum)
}

/// The outer CRC and decompression alone, with the fastest libraries, on what Kafka writes.
struct Floor {
    output: Vec<u8>,
    gzip: sirocco::inflate::Decoder,
    zstd: zstd::bulk::Decompressor<'static>,
}

impl Floor {
    fn new() -> std::io::Result<Self> {
        Ok(Self {
            output: vec![0; 4 << 20],
            gzip: sirocco::inflate::Decoder::new(sirocco::Format::Gzip),
            zstd: zstd::bulk::Decompressor::new()?,
        })
    }

    fn read(&mut self, mut log: &[u8]) -> Result<i64, Box<dyn std::error::Error>> {
        let word = |bytes: &[u8]| [bytes[0], bytes[1], bytes[2], bytes[3]];
        let mut sum = 0;
        while !log.is_empty() {
            let batch = log
                .split_off(..12 + u32::from_be_bytes(word(&log[8..])) as usize)
                .ok_or("a cut batch")?;
            let (crc, codec, payload) = match batch[16] {
                2 => (crc_fast::crc32_iscsi(&batch[21..]), batch[22] & 7, &batch[61..]),
                magic => {
                    let value_at = if magic == 0 { 26 } else { 34 };
                    (libdeflater::crc32(&batch[16..]), batch[17] & 7, &batch[value_at..])
                }
            };
            sum += i64::from(crc);
            let (mut snappy_chunks, mut lz4_blocks) = match codec {
                2 => (&payload[16..], &[][..]),
                3 => (&[][..], &payload[7..]),
                _ => Default::default(),
            };
            match codec {
                1 => {
                    sum +=
                        self.gzip.decompress(payload, &mut self.output, true)?.output.len() as i64
                }
                4 => sum += self.zstd.decompress_to_buffer(payload, &mut self.output[..])? as i64,
                _ => {}
            }
            while !snappy_chunks.is_empty() {
                let chunk = snappy_chunks
                    .split_off(..4 + u32::from_be_bytes(word(snappy_chunks)) as usize)
                    .ok_or("a cut chunk")?;
                sum += snap::raw::Decoder::new().decompress(&chunk[4..], &mut self.output)? as i64;
            }
            while lz4_blocks.len() > 4 {
                let length = u32::from_le_bytes(word(lz4_blocks));
                let block = lz4_blocks
                    .split_off(..4 + (length & 0x7fff_ffff) as usize)
                    .ok_or("a cut block")?;
                if length >> 31 == 0 {
                    sum += lz4::block::decompress_to_buffer(
                        &block[4..],
                        Some(64 << 10),
                        &mut self.output,
                    )? as i64;
                }
            }
        }
        Ok(sum)
    }
}
