//! Compares the decoder with a running Kafka adapter.

use std::cell::RefCell;

use batchfuzz::Entry;
use batchfuzz::conform::process::Process;
use batchfuzz::mutate::fail;
use batchfuzz::selftest::parity;

/// Does what `segment` does, and then asks Kafka through every entry.
pub fn run(log: &[u8]) {
    thread_local!(static KAFKA: RefCell<Process> = RefCell::new(start()));
    crate::run(crate::target("segment"), log);
    let requests: Vec<_> = Entry::ALL.iter().map(|&entry| (entry, log)).collect();
    let replies =
        KAFKA.with_borrow_mut(|kafka| kafka.ask_all(&requests)).unwrap_or_else(|halt| fail(halt));
    for (&entry, reply) in Entry::ALL.iter().zip(replies) {
        let ours = crate::ORACLE.with_borrow_mut(|oracle| oracle.verdict(entry, log));
        if let Err(difference) = parity::compare(&ours, &reply) {
            fail(format!("through {entry}: {difference}"));
        }
    }
}

fn start() -> Process {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../adapters/kafka");
    parity::start_kafka(directory.as_ref()).unwrap_or_else(|halt| {
        // Not a panic, which libFuzzer would save as a finding.
        eprintln!("{halt}\nBuild Kafka's adapter first: cargo xtask kafka decode --cases 0");
        std::process::exit(2)
    })
}
