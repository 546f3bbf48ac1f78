//! A finding in a file, as text and as JSON.

use std::io::{self, Write};

use batchfuzz::decode::Position;
use batchfuzz::diagnose::Finding;
use batchfuzz::text::counted;
use serde_json::{Value, json};

const WIDTH: usize = 100;

/// A labelled line, wrapped with a hanging indent.
pub fn write_item(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    let first = format!("  {label:8} ");
    if first.len() + text.len() <= WIDTH {
        return writeln!(out, "{first}{text}");
    }
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(&first)
        .subsequent_indent("           ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    writeln!(out, "{}", textwrap::fill(text, options))
}

/// Kafka's message as it would stand in a log, with the file's name.
fn message(finding: &Finding, file: &str) -> Option<String> {
    finding.error.map(|error| error.defect.to_string().replace("FILE", file))
}

pub fn write_text(out: &mut impl Write, file: &str, finding: &Finding) -> io::Result<()> {
    write_facts(out, file, finding)?;
    write_advice(out, file, finding)
}

/// What sets this finding apart from others of its kind.
pub fn write_facts(out: &mut impl Write, file: &str, finding: &Finding) -> io::Result<()> {
    let Finding { severity, id, position, size, .. } = finding;
    writeln!(
        out,
        "{file}: {} {id} at byte {position}, {}",
        severity.name(),
        counted(size, "byte")
    )?;
    if finding.container.is_some() {
        // What Kafka would throw says nothing of the log inside.
        return write_item(out, "detail", &detail(finding).unwrap_or_default());
    }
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
    detail(finding).map_or(Ok(()), |detail| write_item(out, "detail", &detail))
}

pub fn write_advice(out: &mut impl Write, file: &str, finding: &Finding) -> io::Result<()> {
    write_item(out, "meaning", finding.meaning)?;
    write_item(out, "remedy", &remedy(finding, file))
}

fn detail(finding: &Finding) -> Option<String> {
    let container = finding.container.as_ref().map(ToString::to_string);
    let flip = finding.bit_flip.map(|flip| format!("{flip} `repair --mend-bits` flips it back."));
    let sentences = Vec::from_iter([container, finding.detail.clone(), flip].into_iter().flatten());
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn remedy(finding: &Finding, file: &str) -> String {
    let Some(container) = &finding.container else { return finding.remedy.into() };
    let file = if file.starts_with('-') { format!("./{file}") } else { file.into() };
    container.remedy().replace("FILE", &shlex::try_quote(&file).unwrap_or("FILE".into()))
}

/// A 64-bit number as JSON has it here, since many parsers would round it.
pub fn decimal(number: impl Into<Option<i64>>) -> Option<String> {
    number.into().map(|number| number.to_string())
}

/// `restart` is what the next start would do with the file's partition.
pub fn write_json(
    out: &mut impl Write,
    file: &str,
    finding: &Finding,
    restart: &Value,
) -> io::Result<()> {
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
        "remedy": remedy(finding, file),
        "detail": detail(finding),
        "held_marker": finding.held_marker,
        "bit_flip": finding.bit_flip.map(|flip| {
            json!({
                "position": flip.position,
                "bit": flip.bit,
                "false_match_one_in": flip.false_match_one_in,
            })
        }),
        "restart": restart,
    });
    writeln!(out, "{object}")
}
