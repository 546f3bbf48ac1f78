//! The report of a repair, or its refusal, as one JSON object.

use batchfuzz::diagnose::repair::{Error, Loss, Report, Transaction, Undecided};
use serde_json::{Value, json};

use super::{Args, text};
use crate::finding::decimal;

pub fn report(args: &Args, report: &Report) -> Value {
    let mends = report.mends.iter().map(|mend| {
        json!({"file": mend.file, "position": mend.position, "description": mend.description})
    });
    let markers = report.markers.iter().map(|marker| {
        json!({
            "offset": decimal(marker.offset),
            "transaction": transaction(&marker.transaction),
            "decided": marker.was_decided,
        })
    });
    json!({
        "written": true,
        "out": args.out.to_string_lossy(),
        "first_offset": decimal(report.first_offset),
        "log_end": decimal(report.log_end),
        "mends": Vec::from_iter(mends),
        "markers": Vec::from_iter(markers),
        "rebuilt": report.rebuilt,
        "set_aside": report.set_aside,
        "losses": Vec::from_iter(report.losses.iter().map(loss)),
        "doubts": report.doubts,
        "steps": text::steps(args, report),
    })
}

pub fn refusal(error: &anyhow::Error, cause: Option<&Error>) -> Value {
    let undecided = match cause {
        Some(Error::Undecided(all)) => &all[..],
        _ => &[],
    };
    let one = |it: &Undecided| {
        json!({
            "producer_id": decimal(it.producer_id),
            "first_offset": decimal(it.first_offset),
            "last_offset": decimal(it.last_offset),
            "may_be_open": it.may_be_open,
        })
    };
    json!({
        "written": false,
        "error": format!("{error:#}"),
        "undecided": Vec::from_iter(undecided.iter().map(one)),
    })
}

fn loss(loss: &Loss) -> Value {
    json!({
        "file": loss.file,
        "position": loss.bytes.start,
        "size": loss.bytes.end - loss.bytes.start,
        "first_offset": decimal(loss.offsets.as_ref().map(|offsets| *offsets.start())),
        "last_offset": decimal(loss.offsets.as_ref().map(|offsets| *offsets.end())),
        "transactions": Vec::from_iter(loss.transactions.iter().map(transaction)),
        "names_all_transactions": loss.names_all_transactions,
        "kept_in": loss.kept_in,
        "has_bit_flip": loss.has_bit_flip,
    })
}

fn transaction(it: &Transaction) -> Value {
    json!({
        "producer_id": decimal(it.producer_id),
        "first_offset": decimal(it.first_offset),
        "outcome": it.outcome.name(),
    })
}
