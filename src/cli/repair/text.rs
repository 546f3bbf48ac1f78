//! The report of a repair, for an operator: what was done, what was lost, and what to do now.

use std::io::{self, Write};

use batchfuzz::diagnose::repair::{Loss, Outcome, Report, Transaction, Undecided, WrittenMarker};
use batchfuzz::text::{counted, printable};

use super::Args;
use crate::finding::write_item;
use crate::input::name_of;

/// How many lines of one kind are printed. Losses are all listed.
const MAX_LISTED: usize = 20;

pub fn write_report(out: &mut impl Write, args: &Args, report: &Report) -> io::Result<()> {
    let (copy, log_end) = (name_of(&args.out), report.log_end);
    if report.changed_nothing() {
        return writeln!(
            out,
            "Nothing needed repair. {copy} is a copy whose log ends at {log_end}."
        );
    }
    writeln!(
        out,
        "Wrote {copy}, whose log starts at {} and ends at {log_end}.",
        report.first_offset
    )?;
    let mends = report
        .mends
        .iter()
        .map(|it| format!("{} at byte {}. {}", it.file, it.position, it.description));
    write_some(out, "mended", mends)?;
    write_some(out, "marker", report.markers.iter().map(describe_marker))?;
    write_some(out, "rebuilt", report.rebuilt.iter().cloned())?;
    write_some(out, "aside", report.set_aside.iter().cloned())?;
    match report.losses.len() {
        0 => writeln!(out, "\nNo record was lost.")?,
        _ => writeln!(out, "\nThe copy lacks these records:")?,
    }
    for loss in &report.losses {
        write_item(out, "lost", &describe_loss(loss))?;
    }
    write_some(out, "doubt", report.doubts.iter().cloned())?;
    writeln!(out, "\nWhat to do now:")?;
    (1..)
        .zip(steps(args, report))
        .try_for_each(|(nth, step)| write_item(out, &format!("step {nth}"), &step))
}

fn write_some(
    out: &mut impl Write,
    label: &str,
    lines: impl ExactSizeIterator<Item = String>,
) -> io::Result<()> {
    let left_out = lines.len().saturating_sub(MAX_LISTED);
    let rest = (left_out > 0).then(|| format!("and {left_out} more, which --json lists"));
    lines
        .take(MAX_LISTED)
        .chain(rest)
        .try_for_each(|line| write_item(out, label, &printable(&line)))
}

fn describe_marker(marker: &WrittenMarker) -> String {
    let source = if marker.was_decided { "as you decided" } else { "as the files tell" };
    format!("At offset {}, {source}: {}.", marker.offset, describe_transaction(&marker.transaction))
}

fn describe_transaction(transaction: &Transaction) -> String {
    let from =
        transaction.first_offset.map(|first| format!(" from offset {first}")).unwrap_or_default();
    let outcome = match transaction.outcome {
        Outcome::Commit => "committed",
        Outcome::Abort => "aborted",
        Outcome::Open => "open",
    };
    format!("producer {}'s {outcome} transaction{from}", transaction.producer_id)
}

fn describe_loss(loss: &Loss) -> String {
    let what = match &loss.offsets {
        Some(offsets) if offsets.start() == offsets.end() => format!("Offset {}", offsets.start()),
        Some(offsets) => format!("Offsets {} to {}", offsets.start(), offsets.end()),
        None => "Batches for which the log has no place".into(),
    };
    let mut text = format!("{what}, in {}.", loss.file);
    if !loss.transactions.is_empty() {
        let all = Vec::from_iter(loss.transactions.iter().map(describe_transaction));
        let all = all.join(", and of ");
        text += &match loss.names_all_transactions {
            true => format!(" That was part of {all}."),
            false => format!(
                " That may include records of {all}, and whole transactions of any outcome."
            ),
        };
    }
    if let Some(file) = &loss.kept_in {
        text += &format!(" {file} keeps {}.", counted(loss.bytes.end - loss.bytes.start, "byte"));
    }
    if loss.has_bit_flip {
        text += " One flipped bit explains a batch here, which --mend-bits would save.";
    }
    text
}

pub fn steps(args: &Args, report: &Report) -> Vec<String> {
    if report.changed_nothing() {
        return Vec::new();
    }
    let (old, copy) = (name_of(&args.partition), name_of(&args.out));
    vec![
        "If an in-sync replica is sound, prefer it to this copy: move leadership to it, stop this \
        broker, move the whole partition directory out of the log directory, and start the broker \
        so that it replicates again. If none is, go on."
            .into(),
        "Stop the broker. If it has run since this repair began, repair again, as the copy lacks \
        what was written since."
            .into(),
        format!("Move {old} out of the log directory, and keep it."),
        format!(
            "Move {copy} to where {old} was, under that same name, and give it the same owner. \
            Leave the log directory's own files as they are."
        ),
        "Run `batchfuzz check` on it there, and start the broker.".into(),
    ]
}

pub fn write_undecided(out: &mut impl Write, partition: &str, all: &[Undecided]) -> io::Result<()> {
    writeln!(
        out,
        "{partition}: no file tells the outcome of {}",
        counted(all.len(), "transaction")
    )?;
    let describe = |it: &Undecided| {
        let Undecided { producer_id, first_offset, last_offset, lost, .. } = it;
        let outcomes = if it.may_be_open { "commit, abort or open" } else { "commit or abort" };
        format!(
            "Producer {producer_id} wrote offsets {first_offset} to {last_offset}, and a marker \
            may have lain among the lost offsets {} to {}. Give `--decide \
            {producer_id}:{first_offset}=OUTCOME` with {outcomes}.",
            lost.start(),
            lost.end()
        )
    };
    write_some(out, "decide", all.iter().map(describe))?;
    write_item(
        out,
        "remedy",
        "A sound replica has the markers. So do the other partitions that a transaction wrote to, \
        where `batchfuzz dump` shows them. A wrong `commit` delivers aborted records, and a wrong \
        `abort` hides committed ones.",
    )
}
