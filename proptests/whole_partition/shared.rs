//! Files that are not ours to commit, in a `shared` folder beside the checkout.

use base64::prelude::{BASE64_STANDARD, Engine};
use batchfuzz::diagnose::look_up;

use super::*;
use crate::support::in_checkout;

/// A partition that a real broker wrote, and stopped cleanly on.
fn real(name: &str) -> InMemory {
    let log_dir = in_checkout("../shared/log-dir");
    InMemory {
        name: name.into(),
        files: files_in(&log_dir.join(name)),
        log_dir: files_in(&log_dir),
    }
}

/// Each kind of damage that a disk or a crash does at a place in a file.
const EDITS: [fn(&mut Vec<u8>, usize); 7] = [
    |file, at| file[at] ^= 1 << (at % 8),
    |file, at| file.truncate(at),
    |file, at| file[at..].fill(0),
    |file, at| file[at / 4096 * 4096..].iter_mut().take(4096).for_each(|byte| *byte = 0),
    |file, at| junk(&mut file[at / 512 * 512..], 512),
    |file, at| junk(&mut file[at..], 1 + at % 200),
    |file, at| drop(file.drain(at..file.len().min(at + 1 + at % 200))),
];

fn junk(bytes: &mut [u8], most: usize) {
    let length = bytes.len().min(most);
    fastrand::Rng::with_seed(bytes.len() as u64).fill(&mut bytes[..length]);
}

#[test]
#[ignore = "needs ../shared"]
fn damage_anywhere_in_a_real_segment_is_found_and_costs_only_the_batches_that_it_hit() {
    for (sound, log_end) in [(real("v-0"), 1000), (real("tx-0"), 990)] {
        assert_eq!(checked(&sound).findings, []);
        let records = committed(&sound.files);
        for (name, log) in sound.files.iter().filter(|(name, _)| name.ends_with(".log")) {
            let batches = crate::check::scanned(log).0;
            let in_headers = batches.iter().zip((0..78).cycle().step_by(7));
            let in_headers = in_headers.map(|(batch, ahead)| batch.start as usize + ahead);
            for at in in_headers.step_by(3).chain((0..log.len()).step_by(2999)) {
                for (nth, edit) in EDITS.iter().enumerate() {
                    let (mut partition, case) =
                        (sound.clone(), format!("edit {nth} at {at} of {name}"));
                    let damaged = partition.files.get_mut(name).unwrap();
                    edit(damaged, at);
                    if damaged == log {
                        continue;
                    }
                    let damaged = damaged.clone();
                    assert!(!checked(&partition).is_sound(), "{case}");
                    let (copy, report) =
                        repaired_with(&partition, &Default::default()).expect(&case);
                    assert_eq!(report.log_end, log_end, "{case}");
                    assert_lacks_only(&case, records.clone(), &copy, &report);
                    let holds = |file: &[u8], batch| memchr::memmem::find(file, batch).is_some();
                    for batch in batches.iter().map(|it| &log[it.start as usize..it.end as usize]) {
                        assert!(
                            !holds(&damaged, batch) || holds(&copy.files[name], batch),
                            "{case}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn damage_anywhere_in_a_real_index_costs_no_record() {
    for sound in [real("v-0"), real("tx-0")] {
        for (name, index) in sound.files.iter().filter(|(name, _)| name.ends_with("index")) {
            for (at, edit) in
                (0..index.len()).step_by(7).flat_map(|at| EDITS.map(|edit| (at, edit)))
            {
                let mut partition = sound.clone();
                edit(partition.files.get_mut(name).unwrap(), at);
                let (copy, report) = repaired(&partition);
                assert!(report.lost_nothing(), "{name} at {at}: {report:?}");
                // An index that has lost whole entries, or gives a looser bound, still leads right.
                let is_right = |(name, bytes): (&String, _)| {
                    bytes == &copy.files[name]
                        || (name.ends_with("index") && report.changed_nothing())
                };
                assert!(sound.files.iter().all(is_right), "{name} at {at}: {report:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_reported_segment_is_found_damaged_and_every_reported_message_is_known() {
    let lines = fs::read_to_string(in_checkout("../shared/vectors/beyond-bytes.jsonl")).unwrap();
    let bytes =
        |value: &serde_json::Value| BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
    let mut tried = 0;
    for line in lines.lines().map(|line| line.parse::<serde_json::Value>().unwrap()) {
        if line["kind"] == "message" {
            assert_ne!(look_up(line["text"].as_str().unwrap()), [], "{}", line["name"]);
        } else if line["kind"] == "segment" {
            let others = line["files"].as_object().unwrap().iter();
            let mut files =
                Files::from_iter(others.map(|(name, data)| (name.clone(), bytes(data))));
            files.insert(line["file"].as_str().unwrap().into(), bytes(&line["data"]));
            let partition = InMemory { files, ..InMemory::default() };
            assert!(!checked(&partition).is_sound(), "{}", line["name"]);
            let saved = committed(&repaired(&partition).0.files);
            assert_eq!(saved.len(), committed(&partition.files).len(), "{}", line["name"]);
        } else {
            continue;
        }
        tried += 1;
    }
    assert!(tried > 0);
}
