//! `check` and `repair` on a whole partition. What a broker does in each case was seen on one.

mod bounds;
#[cfg(feature = "cli")]
mod commands;
mod damage;
mod healthy;
mod shared;
mod transactions;
mod witnesses;

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use batchfuzz::Decoder;
use batchfuzz::catalogue::ControlKind;
use batchfuzz::diagnose::partition::{self, Files, InMemory, Report};
use batchfuzz::diagnose::{Event, Severity, repair, scan};
use batchfuzz::partition::{Damaged, Directory};

/// The files of a named case, before and after its damage.
fn directories(name: &str) -> (Directory, Directory) {
    let case = Damaged::named().into_iter().find(|case| case.0 == name).expect(name).1;
    let stored = case.partition.build();
    let sound = stored.directory(case.stop);
    let damaged = case.apply(&stored, &sound).0;
    (sound, damaged)
}

fn in_memory(Directory { files, log_dir }: Directory) -> InMemory {
    InMemory { name: Directory::NAME.into(), files, log_dir }
}

fn named(name: &str) -> InMemory {
    in_memory(directories(name).1)
}

fn file(base: i64, ending: &str) -> String {
    format!("{base:020}.{ending}")
}

fn bytes_of<'a>(partition: &'a mut InMemory, base: i64, ending: &str) -> &'a mut Vec<u8> {
    partition.files.get_mut(&file(base, ending)).unwrap()
}

fn files_in(directory: &Path) -> Files {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let read =
        |it: fs::DirEntry| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap());
    entries.filter(|it| it.path().is_file()).map(read).collect()
}

fn checked(partition: &InMemory) -> Report {
    partition::check(partition, &Default::default()).unwrap()
}

/// The file and id of each error and warning, with the file's leading zeros left out.
fn problems(partition: &InMemory) -> Vec<String> {
    let findings = checked(partition).findings.into_iter();
    let problems = findings.filter(|found| found.finding.severity > Severity::Note);
    problems.map(|it| format!("{} {}", it.file.trim_start_matches('0'), it.finding.id)).collect()
}

/// The copy, which `check` must pass, and the report.
fn repaired_with(
    partition: &InMemory,
    options: &repair::Options,
) -> Result<(repair::Copy, repair::Report), repair::Error> {
    let mut copy = repair::Copy::default();
    let report = repair::repair(partition, options, &mut copy)?;
    let in_place = InMemory { files: copy.files.clone(), ..partition.clone() };
    assert_eq!(problems(&in_place), [""; 0], "in the copy");
    assert_eq!(checked(&in_place).log_end, Some(report.log_end));
    Ok((copy, report))
}

fn repaired(partition: &InMemory) -> (repair::Copy, repair::Report) {
    repaired_with(partition, &Default::default()).unwrap()
}

fn lost_offsets(report: &repair::Report) -> Vec<RangeInclusive<i64>> {
    report.losses.iter().filter_map(|loss| loss.offsets.clone()).collect()
}

/// By offset.
type Values = BTreeMap<i64, Option<Vec<u8>>>;

/// The values that are in no transaction or in one that a marker commits.
fn committed(files: &Files) -> Values {
    let (mut committed, mut open) = (BTreeMap::new(), BTreeMap::<i64, Vec<_>>::new());
    let mut visit = |event: Event<'_>| {
        let Event::Batch(batch) = event else { return Ok(()) };
        let (header, mut records) = (batch.header, batch.records());
        if header.is_control() {
            let ended = open.remove(&header.producer_id).unwrap_or_default();
            let commits = records.next().unwrap().control().unwrap().kind == ControlKind::Commit;
            committed.extend(ended.into_iter().filter(|_| commits));
            return Ok(());
        }
        let values = records.map(|record| (record.offset, record.value.map(Vec::from)));
        match header.is_transactional() {
            true => open.entry(header.producer_id).or_default().extend(values),
            false => committed.extend(values),
        }
        Ok(())
    };
    for (_, log) in files.iter().filter(|(name, _)| name.ends_with(".log")) {
        scan(&log[..], &mut Decoder::new(), &mut visit).unwrap();
    }
    committed
}

/// Holds the copy of a named case to having all committed records but those that it lists as lost.
fn assert_lacks_only_its_losses(name: &str, copy: &repair::Copy, report: &repair::Report) {
    assert_lacks_only(name, committed(&directories(name).0.files), copy, report);
}

fn assert_lacks_only(
    name: &str,
    mut expected: Values,
    copy: &repair::Copy,
    report: &repair::Report,
) {
    let lost = lost_offsets(report);
    expected.retain(|offset, _| !lost.iter().any(|range| range.contains(offset)));
    assert!(committed(&copy.files) == expected, "{name}");
}
