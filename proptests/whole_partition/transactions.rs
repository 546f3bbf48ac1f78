//! Damage to 90 transactions of ten records and a marker, of which every third aborts.

use batchfuzz::diagnose::repair::{Error, Options, Outcome};

use super::*;

#[test]
fn a_lost_marker_is_named_and_written_anew() {
    for (name, offset, outcome) in [
        ("abort-marker-lost", 362, Outcome::Abort),
        ("abort-marker-cut-out-and-indexes-kept", 362, Outcome::Abort),
        ("commit-before-an-abort-lost", 351, Outcome::Commit),
        ("last-commit-of-a-producer-lost", 483, Outcome::Commit),
    ] {
        let partition = named(name);
        let finding = checked(&partition).findings.remove(0).finding;
        assert!(finding.held_marker && finding.offsets == Some(offset..=offset), "{name}");
        let (copy, report) = repaired(&partition);
        let [marker] = &report.markers[..] else { panic!("{name}: {report:?}") };
        assert_eq!((marker.offset, marker.transaction.outcome), (offset, outcome));
        assert!(report.lost_nothing() && !marker.was_decided, "{name}");
        assert_lacks_only_its_losses(name, &copy, &report);
    }
}

#[test]
fn lost_records_are_told_by_their_transaction() {
    let (copy, report) = repaired(&named("aborted-records-lost"));
    let [loss] = &report.losses[..] else { panic!("{report:?}") };
    let transactions = loss.transactions.iter().map(|it| (it.producer_id, it.outcome));
    assert_eq!((loss.offsets.clone(), loss.names_all_transactions), (Some(22..=31), true));
    assert_eq!(Vec::from_iter(transactions), [(1000, Outcome::Abort)]);
    assert_lacks_only_its_losses("aborted-records-lost", &copy, &report);
}

#[test]
fn an_outcome_that_no_file_tells_is_left_to_the_user() {
    let partition = named("abort-marker-and-its-index-lost");
    let Err(Error::Undecided(all)) = repaired_with(&partition, &Options::default()) else {
        panic!("the outcome was guessed")
    };
    let undecided = all.iter().map(|it| (it.producer_id, it.first_offset, it.may_be_open));
    assert_eq!(Vec::from_iter(undecided), [(1000, 352, false)]);
    for outcome in [Outcome::Abort, Outcome::Commit] {
        let mut options = Options::default();
        options.decisions.push((1000, 352, outcome));
        let (copy, report) = repaired_with(&partition, &options).unwrap();
        assert!(report.markers[0].was_decided);
        assert_eq!(committed(&copy.files).contains_key(&352), outcome == Outcome::Commit);
    }
}
