//! The findings in those files of a partition that belong to no one segment.

use super::FileFinding;
use super::inventory::Inventory;
use super::ledger::Account;
use super::segment::Segment;
use crate::diagnose::{Condition, Finding, Severity};
use crate::kafka::partition::checkpoint::{self, Terms};
use crate::kafka::partition::names::{self, FileName, Kind};

fn found(
    inventory: &Inventory,
    file: impl ToString,
    condition: Condition,
    detail: impl Into<String>,
) -> FileFinding {
    let file = file.to_string();
    let size = inventory.listing.get(&file).copied().unwrap_or(0);
    FileFinding { file, finding: Finding::of_condition(0..size, condition).with_detail(detail) }
}

pub fn epochs_are_malformed(inventory: &Inventory) -> bool {
    inventory.epoch_file.as_deref().is_some_and(|bytes| Terms::parse(bytes).is_none())
}

pub fn metadata_is_malformed(inventory: &Inventory) -> bool {
    inventory.metadata_file.as_deref().is_some_and(|bytes| checkpoint::topic_id(bytes).is_none())
}

/// `mismatch` is how the batches' epochs differ from those in the checkpoint.
pub fn text_files(
    inventory: &Inventory,
    segments: &[Segment],
    mismatch: Option<String>,
) -> Vec<FileFinding> {
    let around = &inventory.around;
    let first_term = inventory.terms.all().first().map(|term| term.start);
    let epochs = match (first_term, around.log_start) {
        _ if epochs_are_malformed(inventory) => Some("It does not parse.".into()),
        (Some(first), Some(start)) if inventory.hides_records() => Some(format!(
            "It starts at offset {first}, and `{}` at {start}. If that one is wrong, it hides the \
            records between.",
            names::LOG_STARTS
        )),
        _ => mismatch,
    };
    // A broker writes the topic's id before the first record.
    let needs_id = around.is_a_brokers && segments.iter().any(|segment| segment.read.batches > 0);
    let metadata = match inventory.metadata_file {
        None if needs_id => Some("The file is missing."),
        _ => metadata_is_malformed(inventory).then_some("It does not parse."),
    };
    let epochs = epochs.map(|detail| {
        found(inventory, names::LEADER_EPOCHS, Condition::WrongEpochCheckpoint, detail)
    });
    let metadata = metadata
        .map(|detail| found(inventory, names::METADATA, Condition::WrongPartitionMetadata, detail));
    let above = around.malformed.iter().map(|name| {
        found(
            inventory,
            format!("../{name}"),
            Condition::WrongCheckpoint,
            "It does not parse, which takes the log directory offline.",
        )
    });
    epochs.into_iter().chain(metadata).chain(above).collect()
}

pub fn snapshots(
    inventory: &Inventory,
    segments: &[Segment],
    account: &Account,
    is_whole: bool,
) -> Vec<FileFinding> {
    let of = |offset, detail: &str| {
        found(
            inventory,
            FileName::live(offset, Kind::ProducerSnapshot),
            Condition::WrongProducerSnapshot,
            detail,
        )
    };
    let last_base = inventory.segments.last().map_or(0, |last| last.base);
    let corrupt =
        segments.iter().flat_map(|segment| &segment.opening.corrupt_snapshots).map(|&offset| {
            let mut found = of(offset, "It is corrupt.");
            // The newest can be half written, and is flushed only with its segment.
            if !inventory.is_sealed
                && offset >= last_base
                && inventory.around.recovery_point <= Some(offset)
            {
                found.finding.severity = Severity::Note;
            }
            found
        });
    let mut findings = Vec::from_iter(
        corrupt.chain(account.wrong_snapshots.iter().map(|(&offset, detail)| of(offset, detail))),
    );
    if let Some(first) = account
        .oldest_open
        .filter(|_| is_whole && inventory.is_sealed && inventory.loaded_snapshots().is_empty())
    {
        let end = segments.last().map_or(0, Segment::end_offset);
        let detail = format!(
            "There is no snapshot, so a clean start forgets the transaction that is open from \
            offset {first}."
        );
        findings.push(of(end, &detail));
    }
    findings
}

/// The loss of the oldest segments with their indexes. Whatever deletes segments also moves the
/// first epoch's start.
pub fn lost_head(inventory: &Inventory, first_base: i64) -> Option<FileFinding> {
    let around = &inventory.around;
    let start = inventory.terms.all().first()?.start.max(inventory.log_start());
    if start >= first_base || around.may_be_tiered || inventory.is_deleting_old_segments {
        return None;
    }
    let detail = format!("`{}` says that the log starts at offset {start}.", names::LEADER_EPOCHS);
    let mut found =
        found(inventory, FileName::live(start, Kind::Log), Condition::SegmentMissing, detail);
    found.finding.offsets = Some(start..=first_base - 1);
    if around.stopped_cleanly.is_none() {
        found.finding.severity = Severity::Note;
        found
            .finding
            .add_detail("Tiered storage looks the same. Only the log directory tells which it is.");
    }
    Some(found)
}
