//! The promises can fail: each test spoils what `check` or `repair` gave, and names what breaks.

use batchfuzz::partition::Damaged;
use batchfuzz::selftest::partition::corpus::recorded;
use batchfuzz::selftest::partition::{Promise, Repaired, Specimen, Trial};

use crate::support::in_checkout;

/// The first promise that is broken once `spoil` has been at the results for a named case.
fn broken_by(name: &str, spoil: impl FnOnce(&mut Trial<'_>, &Specimen)) -> Option<Promise> {
    let (_, case) = Damaged::named().into_iter().find(|it| it.0 == name).unwrap();
    let kafka = recorded(&in_checkout("corpus")).unwrap().into_iter().find(|it| it.name == name);
    let specimen = Specimen::of(&case);
    let mut trial = Trial::of(&specimen).unwrap();
    spoil(&mut trial, &specimen);
    let by_kafka = kafka.unwrap().verdicts.iter().find_map(|it| trial.against_kafka(it).err());
    by_kafka.or(trial.against_the_model().err()).map(|broken| broken.promise)
}

fn broken_by_copy(name: &str, spoil: impl FnOnce(&mut Repaired, &Specimen)) -> Option<Promise> {
    broken_by(name, |trial, specimen| spoil(trial.repaired.as_mut().unwrap(), specimen))
}

/// The copy that `repair` makes of another named case.
fn copy_of(name: &str) -> Repaired {
    let (_, case) = Damaged::named().into_iter().find(|it| it.0 == name).unwrap();
    Trial::of(&Specimen::of(&case)).unwrap().repaired.unwrap()
}

#[test]
fn a_silent_check_is_caught() {
    for name in ["transaction-index-missing", "time-index-zeroed", "closed-segment-missing"] {
        let broken = broken_by(name, |trial, _| trial.report.as_mut().unwrap().findings.clear());
        assert_eq!(broken, Some(Promise::HarmIsFound), "{name}");
    }
}

#[test]
fn a_seek_to_the_next_batch_behind_a_wrong_size_is_caught() {
    let broken = broken_by("size-raised-by-64-kib", |trial, _| {
        trial.report.as_mut().unwrap().findings[0].finding.seek_to = Some(380);
    });
    assert_eq!(broken, Some(Promise::SeekWorks));
}

#[test]
fn blaming_the_neighbour_is_caught() {
    let broken = broken_by("offset-370-becomes-1394", |trial, _| {
        trial.report.as_mut().unwrap().findings[0].finding.position += 1204;
    });
    assert_eq!(broken, Some(Promise::BlameIsRight));
}

#[test]
fn a_forecast_that_spares_the_later_segments_is_caught() {
    let broken = broken_by("wrong-crc-and-no-recovery-point", |trial, _| {
        let restarts = trial.report.as_mut().unwrap().restart.as_mut().unwrap();
        restarts.unclean.deleted_segments = Some(Vec::new());
    });
    assert_eq!(broken, Some(Promise::RestartIsForetold));
}

#[test]
fn a_copy_that_is_still_damaged_is_caught() {
    let broken = broken_by_copy("wrong-crc", |copy, it| copy.directory = it.damaged.clone());
    assert_eq!(broken, Some(Promise::CopyPassesCheck));
}

#[test]
fn a_copy_that_drops_a_spared_batch_is_caught() {
    let other = copy_of("wrong-crc-in-the-last-batch");
    let broken = broken_by_copy("time-index-zeroed", |copy, _| *copy = other);
    assert_eq!(broken, Some(Promise::SparedRecordsStay));
}

#[test]
fn a_copy_that_drops_a_batch_for_its_magic_is_caught() {
    let other = copy_of("batch-cut-out-and-indexes-kept");
    let broken = broken_by_copy("unknown-magic", |copy, _| *copy = other);
    assert_eq!(broken, Some(Promise::HeadersAreMended));
}

#[test]
fn a_copy_with_another_log_end_is_caught() {
    let other = copy_of("plain-and-healthy");
    let broken = broken_by_copy("transactional-and-healthy", |copy, _| *copy = other);
    assert_eq!(broken, Some(Promise::LogEndStays));
}

#[test]
fn a_loss_that_is_not_listed_or_not_kept_is_caught() {
    let unlisted = broken_by_copy("wrong-crc", |copy, _| copy.report.losses.clear());
    let not_kept = broken_by_copy("wrong-crc", |copy, _| copy.set_aside.clear());
    assert_eq!([unlisted, not_kept], [Some(Promise::LossesAreListed); 2]);
}
