//! Times a broker's checks on each batch of one log, for `cargo xtask bench`: `produce FILE SECONDS`.

use std::hint::black_box;
use std::time::Instant;

use batchfuzz::decode::frame;
use batchfuzz::produce::{self, Leader, Settings};
use batchfuzz::{Decoder, Entry};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [file, seconds, ..] = &args[..] else {
        eprintln!("Run `cargo xtask bench --produce`, which writes the logs that this times.");
        return Ok(());
    };
    let (mut log, seconds): (_, f64) = (std::fs::read(file)?, seconds.parse()?);
    let requests = as_requests(&mut log)?;
    let (mut decoder, now) = (Decoder::new(), produce::now());
    let (started, mut best, mut records) = (Instant::now(), f64::MAX, 0);
    while started.elapsed().as_secs_f64() < seconds {
        let (pass, mut leader) = (Instant::now(), Leader::new(Settings::default()));
        for request in &requests {
            black_box(&leader.append(&mut decoder, black_box(request), now)?);
        }
        (best, records) = (best.min(pass.elapsed().as_secs_f64()), leader.end_offset);
    }
    println!("{}", serde_json::json!({ "seconds": best, "checksum": records.to_string() }));
    Ok(())
}

/// Each batch with the base offset 0, as its producer sent it.
fn as_requests(mut log: &mut [u8]) -> Result<Vec<&[u8]>, batchfuzz::decode::Error> {
    let mut requests = Vec::new();
    while let Some(size) = frame::next_size(Entry::Fetch, log, log.len())? {
        let batch;
        (batch, log) = log.split_at_mut(size);
        batch[..frame::SIZE_AT].fill(0);
        requests.push(&*batch);
    }
    Ok(requests)
}
