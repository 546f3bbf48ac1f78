//! A finding in a file, as text and as JSON.

use std::io::{self, Write};

use batchfuzz::decode::Position;
use batchfuzz::diagnose::Finding;
use batchfuzz::text::counted;
use serde_json::json;

const WIDTH: usize = 100;

/// A labelled line, wrapped with a hanging indent.
pub fn write_item(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    let first = format!("  {label:8} ");
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(&first)
        .subsequent_indent("           ")
        .break_words(false);
    writeln!(out, "{}", textwrap::fill(text, options))
}

/// Kafka's message as it would stand in a log, with the file's name.
fn message(finding: &Finding, file: &str) -> Option<String> {
    finding.error.map(|error| error.defect.to_string().replace("FILE", file))
}

pub fn write_text(out: &mut impl Write, file: &str, finding: &Finding) -> io::Result<()> {
    let Finding { severity, id, position, size, .. } = finding;
    writeln!(
        out,
        "{file}: {} {id} at byte {position}, {}",
        severity.name(),
        counted(size, "byte")
    )?;
    if let (Some(error), Some(message)) = (finding.error, message(finding, file)) {
        // On one line, so that it can be searched for.
        writeln!(out, "  kafka    {}: {message}", error.defect.class())?;
    }
    match (finding.field(), finding.true_size, finding.error) {
        (_, Some(size), _) => write_item(
            out,
            "field",
            &format!("size, at byte {}; the batch is sound if it is {size}", position + 8),
        )?,
        (Some(field), _, Some(error)) => {
            write_item(out, "field", &format!("{field}, at {}", error.position))?
        }
        (Some(field), ..) => write_item(out, "field", field)?,
        _ => {}
    }
    let offsets =
        finding.offsets.as_ref().map(|offsets| format!("{} to {}", offsets.start(), offsets.end()));
    let seek = finding.seek_to.map(|offset| format!("a consumer can seek to {offset}"));
    if offsets.is_some() || seek.is_some() {
        write_item(
            out,
            "offsets",
            &offsets.into_iter().chain(seek).collect::<Vec<_>>().join("; "),
        )?;
    }
    write_item(out, "meaning", finding.meaning)?;
    write_item(out, "remedy", finding.remedy)
}

pub fn write_json(out: &mut impl Write, file: &str, finding: &Finding) -> io::Result<()> {
    let decimal = |offset: Option<i64>| offset.map(|offset| offset.to_string());
    let (in_file, decompressed) = match finding.error.map(|error| error.position) {
        _ if finding.true_size.is_some() => (Some(finding.position + 8), None),
        Some(Position::Input(at)) => (Some(at as u64), None),
        Some(Position::Decompressed(at)) => (None, Some(at)),
        None => (None, None),
    };
    let object = json!({
        "file": file,
        "position": finding.position,
        "size": finding.size,
        "id": finding.id,
        "severity": finding.severity.name(),
        "class": finding.error.map(|error| error.defect.class()),
        "message": message(finding, file).as_deref().unwrap_or(finding.meaning),
        "field": finding.field(),
        "field_position": in_file,
        "decompressed_position": decompressed,
        "true_size": finding.true_size,
        "first_offset": decimal(finding.offsets.as_ref().map(|offsets| *offsets.start())),
        "last_offset": decimal(finding.offsets.as_ref().map(|offsets| *offsets.end())),
        "seek_to": decimal(finding.seek_to),
        "meaning": finding.meaning,
        "remedy": finding.remedy,
    });
    writeln!(out, "{object}")
}
