//! Compares the decoder with a running Kafka adapter.

use std::cell::RefCell;

use batchfuzz::Entry;
use batchfuzz::mutate::fail;
use batchfuzz::selftest::parity::Kafka;

/// Does what `segment` does, and then asks Kafka through every entry.
pub fn run(log: &[u8]) {
    thread_local!(static KAFKA: RefCell<Kafka> = RefCell::new(start()));
    crate::run(crate::target("segment"), log);
    let requests: Vec<_> = Entry::ALL.iter().map(|&entry| (entry, log)).collect();
    let ours = |entry, log: &[u8]| crate::ORACLE.with_borrow_mut(|one| one.verdict(entry, log));
    let all = KAFKA.with_borrow_mut(|kafka| kafka.compare_all(&requests, ours));
    for (entry, compared) in Entry::ALL.iter().zip(all.unwrap_or_else(|halt| fail(halt))) {
        if let Err(difference) = compared.agreement {
            fail(format!("through {entry}: {difference}"));
        }
    }
}

fn start() -> Kafka {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../adapters/kafka");
    Kafka::start(directory.as_ref()).unwrap_or_else(|halt| {
        // Not a panic, which libFuzzer would save as a finding.
        eprintln!("{halt}\nBuild Kafka's adapter first: cargo xtask kafka decode --cases 0");
        std::process::exit(2)
    })
}
