//! `check` and `repair` on generated damage.

use std::collections::BTreeSet;

use batchfuzz::partition::{DamageKind, Damaged, Stop};
use batchfuzz::selftest::oracle::Violation;
use batchfuzz::selftest::partition::{Specimen, check, check_case};
use proptest::prelude::*;

use crate::support::{for_all, in_checkout};

/// A seed does not shrink, so a case that fails is shrunk as a partition.
fn keeps_the_promises(case: Damaged) -> Result<(), Violation> {
    let Err(first) = check_case(&case) else { return Ok(()) };
    let small = case.shrink(|it| check_case(it).is_err_and(|next| next.promise == first.promise));
    Err(Violation(format!("{}\nin the {small}\nshrunk", check_case(&small).unwrap_err())))
}

fn cases() -> impl Strategy<Value = Damaged> {
    any::<u64>().prop_map(Damaged::from_seed).no_shrink()
}

#[test]
fn check_and_repair_keep_their_promises_on_damaged_partitions() {
    for_all(1000, cases(), keeps_the_promises);
}

#[test]
fn check_and_repair_keep_their_promises_on_healthy_partitions() {
    let healthy = cases().prop_map(|case| Damaged { damage: Vec::new(), ..case });
    for_all(200, healthy, keeps_the_promises);
}

#[test]
fn the_fuzz_target_takes_entropy_of_any_length() {
    check(&[]).unwrap();
    for_all(200, prop::collection::vec(any::<u8>(), 0..200), |entropy| check(&entropy));
}

#[test]
fn every_kind_of_damage_is_drawn_and_changes_a_file() {
    let (mut kinds, mut crashes) = (BTreeSet::new(), 0);
    for case in (0..1000).map(Damaged::from_seed) {
        let specimen = Specimen::of(&case);
        assert!(case.damage.len() > 1 || specimen.damaged != specimen.sound, "{case}");
        kinds.extend(specimen.kinds().map(String::from));
        crashes += usize::from(case.stop != Stop::Clean);
    }
    assert_eq!(kinds.len(), DamageKind::ALL.len(), "only these are drawn: {kinds:?}");
    assert!((100..500).contains(&crashes), "{crashes} of the brokers had not stopped");
}

#[test]
fn a_damaged_partition_shrinks_to_what_the_damage_needs() {
    let has_lost_marker =
        |case: &Damaged| Specimen::of(case).kinds().any(|it| it == "zeroed-marker");
    let found = (0..).map(Damaged::from_seed).find(has_lost_marker).unwrap();
    let small = found.shrink(has_lost_marker);
    assert_eq!((small.partition.steps.len(), small.damage.len()), (1, 1), "{small}");
}

#[test]
fn the_docs_list_every_kind_of_damage() {
    let page = std::fs::read_to_string(in_checkout("docs/partition-damage.md")).unwrap();
    let (_, table) = page.split_once("## The kinds of damage").unwrap();
    let listed = table.lines().filter(|line| line.starts_with("| `"));
    let rows = DamageKind::ALL.iter().map(|it| format!("| `{}` | {} |", it.name, it.meaning));
    assert_eq!(Vec::from_iter(listed), Vec::from_iter(rows));
}
