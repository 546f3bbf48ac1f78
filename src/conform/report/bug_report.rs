//! A finding as Markdown for an issue tracker. It needs neither batchfuzz nor any other file.

use std::fmt::{self, Write as _};
use std::io::Write as _;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Finding, Report};
use crate::kafka::text::{counted, printable};

/// More bytes than this are compressed, to fit an issue.
const MAX_HEX: usize = 2048;

impl Report {
    /// One of its findings as the text of a bug report, with the bytes inline.
    pub fn bug_report(&self, finding: &Finding) -> String {
        let mut text = String::new();
        write_report(&mut text, self, finding).expect("a string takes any write");
        text
    }
}

fn write_report(to: &mut String, report: &Report, finding: &Finding) -> fmt::Result {
    let Finding { name, level, harm, rule, expected, actual, description, data, .. } = finding;
    writeln!(to, "# `{name}` ({level})\n\n{}\n\n{}\n", printable(harm), printable(rule))?;
    let (role, program) = (report.decoder.role, &report.decoder.name);
    block(to, &format!("{role:9}{program}\nexpected {expected}\nactual   {actual}"))?;
    writeln!(to, "\"Expected\" is what Apache Kafka's own code does with the same input.\n")?;
    if !description.is_empty() {
        writeln!(to, "## The input\n")?;
        block(to, description)?;
    }
    if !data.is_empty() || finding.scenario.is_none() {
        writeln!(to, "## Its record batches\n")?;
        bytes(to, data)?;
    }
    for rows in finding.layout() {
        block(to, &rows.iter().map(|row| format!("{row}\n")).collect::<String>())?;
    }
    if !finding.also.is_empty() {
        writeln!(to, "## Other inputs that seem to have the same cause\n")?;
    }
    for other in &finding.also {
        writeln!(to, "`{}` ({})\n", other.name, other.level)?;
        block(to, &format!("expected {}\nactual   {}", other.expected, other.actual))?;
        bytes(to, &other.data)?;
    }
    Ok(())
}

/// Indented, a program's words are a block of code whatever they hold.
fn block(to: &mut String, text: &str) -> fmt::Result {
    text.lines().try_for_each(|line| writeln!(to, "    {}", printable(line)))?;
    writeln!(to)
}

fn bytes(to: &mut String, data: &[u8]) -> fmt::Result {
    let size = counted(data.len(), "byte");
    let text = if data.len() <= MAX_HEX {
        writeln!(to, "{size}, in hex (`xxd -r -p` makes a file of them):\n")?;
        data.iter().map(|byte| format!("{byte:02x}")).collect()
    } else {
        writeln!(
            to,
            "{size}, gzipped and in base64 (`base64 -di | gunzip` makes a file of them):\n"
        )?;
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        let packed = packer.write_all(data).and_then(|()| packer.finish());
        BASE64_STANDARD.encode(packed.map_err(|_| fmt::Error)?)
    };
    let lines: Vec<_> = text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    block(to, &lines.join("\n"))
}
