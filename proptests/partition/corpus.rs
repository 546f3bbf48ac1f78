//! Holds `check` and `repair` to the verdicts that Kafka gave on the partition corpus.

use std::collections::BTreeSet;

use batchfuzz::partition::DamageKind;
use batchfuzz::selftest::partition::Trial;
use batchfuzz::selftest::partition::corpus::{cases, fingerprint, recorded};

use crate::support::in_checkout;

#[test]
fn check_and_repair_agree_with_kafka_on_every_case() {
    let corpus = in_checkout("corpus");
    let (cases, recorded) = (cases(&corpus).unwrap(), recorded(&corpus).unwrap());
    let stale = "the verdicts are of other files; run cargo xtask kafka partition --record";
    assert_eq!(cases.len(), recorded.len(), "{stale}");
    let (mut failures, mut kinds) = (Vec::new(), BTreeSet::new());
    for ((name, specimen), line) in cases.iter().zip(&recorded) {
        assert_eq!((name, fingerprint(&specimen.damaged)), (&line.name, line.files), "{stale}");
        let judged = Trial::of(specimen).and_then(|trial| {
            trial.against_the_model()?;
            line.verdicts.iter().try_for_each(|verdict| trial.against_kafka(verdict))
        });
        failures.extend(judged.err().map(|broken| format!("{name} breaks {broken}")));
        kinds.extend(specimen.kinds());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert_eq!(kinds, DamageKind::ALL.iter().map(|kind| kind.name).collect());
}
