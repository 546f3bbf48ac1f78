//! The named suite: every kind of valid log and every fault, for each magic and codec that applies.

use super::valid_logs;
use crate::cases::case::Case;
use crate::cases::fault::FaultKind;
use crate::cases::generate::Generator;
use crate::cases::model::Log;
use crate::kafka::catalogue::{Codec, Entry};

/// How many variants of a fault are tried. Those that give the same bytes count once.
const VARIANTS: u32 = 8;

/// A case of the suite.
#[non_exhaustive]
pub struct Named {
    /// Such as `fetch/v2/gzip/count-negative/0` or `fetch/v1/lz4/valid/offset-gaps`.
    pub name: String,
    /// The model. It always builds.
    pub case: Case,
}

/// The suite for these entries, in every format: valid logs first, and the simplest of them first.
pub fn named(entries: &[Entry]) -> Vec<Named> {
    let readings = Generator::readings(entries, &[2, 1, 0], Codec::ALL);
    let mut suite = Vec::new();
    for &(entry, magic, codec) in &readings {
        // Entries differ in framing, which large logs do not test, so one entry gets those.
        let with_large = entry == entries[0];
        for (name, log) in valid_logs::all(magic, codec, with_large) {
            suite.extend(valid((entry, magic, codec), name, log));
        }
    }
    for &(entry, magic, codec) in &readings {
        for kind in FaultKind::all().filter(|kind| kind.place.admits(entry, magic, codec)) {
            let mut seen = Vec::new();
            for variant in 0..VARIANTS {
                let case = kind.variant(variant).on_plain_batch(entry, magic, codec);
                let Some(built) = case.build().filter(|built| !seen.contains(&built.bytes)) else {
                    continue;
                };
                seen.push(built.bytes);
                suite.push(Named {
                    name: format!("{entry}/v{magic}/{codec}/{}/{variant}", kind.name),
                    case,
                });
            }
        }
    }
    suite
}

/// The cases that only a run with a time of its own has, as each takes seconds.
pub fn slow(entries: &[Entry]) -> Vec<Named> {
    let of_reading = |reading @ (_, magic, codec)| {
        let logs = valid_logs::slow(magic, codec).into_iter();
        logs.filter_map(move |(name, log)| valid(reading, name, log))
    };
    let first_entry = entries.get(..1).unwrap_or_default();
    Generator::readings(first_entry, &[2, 1, 0], Codec::ALL)
        .into_iter()
        .flat_map(of_reading)
        .collect()
}

fn valid((entry, magic, codec): (Entry, i8, Codec), name: String, log: Log) -> Option<Named> {
    let (name, case) = (format!("{entry}/v{magic}/{codec}/valid/{name}"), Case { entry, log });
    case.is_readable().then_some(Named { name, case })
}
