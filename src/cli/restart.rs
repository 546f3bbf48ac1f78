//! What a broker's next start would do with a damaged partition, as text and as JSON.

use std::io::{self, Write};

use batchfuzz::diagnose::partition::{Restart, Restarts};
use batchfuzz::text::counted;
use serde_json::{Value, json};

use crate::finding::{decimal, write_item};

/// `log_end` is where the log ended before the damage.
pub fn write_text(
    out: &mut impl Write,
    partition: &str,
    restarts: &Restarts,
    log_end: Option<i64>,
) -> io::Result<()> {
    let state = match restarts.stopped_cleanly {
        Some(true) => "The broker stopped cleanly, so the next start is a clean one.",
        Some(false) => {
            "The broker is running or has crashed. Only a clean stop leads to a clean start."
        }
        None => "No log directory lies above, so nothing tells how the broker stopped.",
    };
    writeln!(out, "{partition}: what a start of the broker would do")?;
    write_item(out, "now", state)?;
    write_item(out, "clean", &describe(&restarts.clean, log_end))?;
    write_item(out, "unclean", &describe(&restarts.unclean, log_end))
}

fn describe(restart: &Restart, old_end: Option<i64>) -> String {
    if restart.fails == Some(true) {
        return "Loading the partition fails, which stops the broker or takes its log directory \
            offline."
            .into();
    }
    let mut sentences = Vec::new();
    if let [(base, position), others @ ..] = &restart.cut_segments[..] {
        let others = match others.len() {
            0 => String::new(),
            count => format!(", and {}", counted(count, "other segment")),
        };
        sentences.push(format!("Recovery cuts segment {base} at byte {position}{others}."));
    }
    match restart.deleted_segments.as_deref() {
        Some(deleted @ [first, ..]) => sentences.push(format!(
            "It deletes {}, from offset {first} on.",
            counted(deleted.len(), "whole segment")
        )),
        Some([]) if sentences.is_empty() => sentences.push("No segment is cut or deleted.".into()),
        _ => {}
    }
    sentences.push(match (restart.log_end, old_end) {
        (Some(end), Some(old)) if end < old => format!(
            "The log end falls from {old} to {end}, so new records get offsets that were used."
        ),
        (Some(end), Some(old)) if end > old => format!("The log end jumps from {old} to {end}."),
        (Some(end), _) => format!("The log ends at {end}."),
        (None, _) => "It may fail or lose records, so copy the partition first.".into(),
    });
    if restart.appends_behind_damage {
        sentences
            .push("New records go behind the damage, where a consumer cannot reach them.".into());
    }
    sentences.join(" ")
}

pub fn to_json(restarts: &Restarts) -> Value {
    let one = |restart: &Restart| {
        let (cut, deleted) = (restart.cut_segments.first(), restart.deleted_segments.as_ref());
        json!({
            "fails": restart.fails,
            "log_end": decimal(restart.log_end),
            "cut_segment": decimal(cut.map(|cut| cut.0)),
            "cut_position": cut.map(|cut| cut.1),
            "deleted_segments": deleted.map(Vec::len),
            "appends_behind_damage": restart.appends_behind_damage,
        })
    };
    json!({
        "stopped_cleanly": restarts.stopped_cleanly,
        "clean": one(&restarts.clean),
        "unclean": one(&restarts.unclean),
    })
}
