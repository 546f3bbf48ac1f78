//! `batchfuzz dump`: batches and records, readable or as JSON lines.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use base64::prelude::{BASE64_STANDARD, Engine};
use batchfuzz::decode::{Batch, Record};
use batchfuzz::diagnose::{Event, FileRole, MAX_FINDINGS, Readers, Severity};
use batchfuzz::text::{counted, printable};

use crate::{Status, finding, input, is_closed_pipe, listing};

const FLUSH_AT: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    paths: listing::Paths,
    /// Print a JSON object for each batch and each record, with bytes in base64
    #[arg(long)]
    json: bool,
    /// Leave out the records
    #[arg(long)]
    batches_only: bool,
}

pub fn run(args: &Args, limit: usize) -> anyhow::Result<Status> {
    let (mut listing, mut status) = (listing::list(&args.paths), Status::Clean);
    let readers = Readers::new(limit, NonZeroUsize::MIN);
    let mut reader = readers.reader();
    let mut out = Output { held: Vec::with_capacity(2 * FLUSH_AT), failure: None };
    let logs = Vec::from_iter(listing.files.iter().filter(|file| file.role != FileRole::SideFile));
    if let (true, Some(file)) = (logs.is_empty(), listing.files.first()) {
        listing.problems.push((file.path.clone(), "it is no segment; `check` reads it".into()));
    }
    for listing::Found { path, .. } in &logs {
        let (name, file_json) =
            (input::name_of(path), serde_json::to_string(&path.to_string_lossy())?);
        if !args.json && logs.len() > 1 {
            writeln!(out.held, "file {name}")?;
        }
        let mut findings = 0;
        let mut visit = |event: Event<'_>| match event {
            Event::Batch(batch) => out.batch(batch, args, &file_json),
            Event::Finding(mut found) => {
                // More damage may follow, which is not known yet.
                found.seek_to = None;
                status = status.max(Status::found_if(found.severity > Severity::Note));
                findings += 1;
                if findings > MAX_FINDINGS {
                    return Ok(());
                }
                out.flush()?;
                let mut text = Vec::new();
                finding::write_text(&mut text, &name, &found)?;
                io::stderr().write_all(&text)
            }
        };
        match input::open(path).and_then(|file| input::scan(&file, &mut reader, &mut visit)) {
            Err(error) if is_closed_pipe(&error) || error.kind() == io::ErrorKind::StorageFull => {
                return Err(error.into());
            }
            Err(error) => listing.problems.push((path.clone(), error.to_string())),
            Ok(()) if findings > MAX_FINDINGS => {
                let more = counted(findings - MAX_FINDINGS, "more finding");
                writeln!(io::stderr(), "{name}: and {more}")?
            }
            Ok(()) => {}
        }
    }
    out.flush()?;
    for (path, problem) in &listing.problems {
        writeln!(
            io::stderr(),
            "batchfuzz: cannot dump {}: {}",
            input::name_of(path),
            printable(problem)
        )?;
        status = Status::CouldNotRun;
    }
    Ok(status)
}

/// Builds lines by hand: a serialiser would scan every base64 string for characters to escape.
struct Output {
    held: Vec<u8>,
    /// Why writing failed amid a record. The next flush reports it.
    failure: Option<io::Error>,
}

impl Output {
    fn flush(&mut self) -> io::Result<()> {
        let result = self.failure.take().map_or_else(|| io::stdout().write_all(&self.held), Err);
        self.held.clear();
        result
    }

    /// One record can be spelt in gigabytes, so what is held goes out as it grows.
    #[inline(always)]
    fn spill(&mut self) {
        if self.held.len() >= FLUSH_AT {
            self.failure = self.flush().err();
        }
    }

    fn batch(&mut self, batch: &Batch<'_>, args: &Args, file_json: &str) -> io::Result<()> {
        if args.json {
            self.batch_json(batch, file_json)
        } else {
            self.batch_text(batch)?
        }
        let control = batch.header.is_control();
        for record in batch.records().take_while(|_| !args.batches_only) {
            if args.json {
                self.record_json(record, control)
            } else {
                self.record_text(record, control)?
            }
        }
        self.spill();
        self.failure.take().map_or(Ok(()), Err)
    }

    fn batch_text(&mut self, batch: &Batch<'_>) -> io::Result<()> {
        let (header, out) = (batch.header, &mut self.held);
        let (size, records) =
            (counted(batch.bytes.len(), "byte"), counted(batch.records().len(), "record"));
        write!(
            out,
            "batch at byte {}: v{} {}, {size}, {records}",
            batch.position, header.magic, header.codec
        )?;
        write!(out, ", offsets {} to {}", header.base_offset, header.last_offset)?;
        if header.magic >= 2 {
            write!(out, ", leader epoch {}", header.partition_leader_epoch)?;
        }
        if header.producer_id >= 0 {
            write!(
                out,
                ", producer {} epoch {} sequence {}",
                header.producer_id, header.producer_epoch, header.base_sequence
            )?;
        }
        let flags = [
            (header.is_log_append_time(), "LogAppendTime"),
            (header.is_transactional(), "transactional"),
            (header.is_control(), "control"),
        ];
        let flags = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1);
        flags
            .chain(batch.quirks.iter().map(|quirk| quirk.name()))
            .try_for_each(|word| write!(out, ", {word}"))?;
        if let Some(horizon) = header.delete_horizon() {
            write!(out, ", delete horizon {horizon}")?;
        }
        writeln!(out)
    }

    fn record_text(&mut self, record: Record<'_>, in_control_batch: bool) -> io::Result<()> {
        self.text("  offset ").number(record.offset).text(" timestamp ").number(record.timestamp);
        let control = in_control_batch.then(|| record.control().ok()).flatten();
        if let Some(control) = control {
            self.text(" control ").text(control.kind.name());
        }
        match control.and_then(|control| control.coordinator_epoch) {
            Some(epoch) => self.text(" coordinator epoch ").number(epoch),
            None => self.text(" key ").quoted(record.key).text(" value ").quoted(record.value),
        };
        for header in record.headers {
            self.text(" header ").quoted(Some(header.key)).text("=").quoted(header.value);
        }
        writeln!(self.held)
    }

    fn batch_json(&mut self, batch: &Batch<'_>, file_json: &str) {
        let header = batch.header;
        let flag = |set: bool| if set { "true" } else { "false" };
        self.text(r#"{"type":"batch","file":"#).text(file_json);
        self.text(r#","position":"#)
            .number(batch.position)
            .text(r#","size":"#)
            .number(batch.bytes.len());
        self.text(r#","magic":"#)
            .number(header.magic)
            .text(r#","codec":""#)
            .text(header.codec.name());
        self.text(r#"","crc":"#)
            .number(header.crc)
            .text(r#","count":"#)
            .number(batch.records().len());
        self.text(r#","base_offset":"#).decimal(header.base_offset);
        self.text(r#","last_offset":"#).decimal(header.last_offset);
        self.text(r#","max_timestamp":"#).decimal(header.max_timestamp);
        self.text(r#","leader_epoch":"#).number(header.partition_leader_epoch);
        self.text(r#","producer_id":"#).decimal(header.producer_id);
        self.text(r#","producer_epoch":"#).number(header.producer_epoch);
        self.text(r#","base_sequence":"#).number(header.base_sequence);
        self.text(r#","log_append_time":"#).text(flag(header.is_log_append_time()));
        self.text(r#","transactional":"#).text(flag(header.is_transactional()));
        self.text(r#","control":"#).text(flag(header.is_control()));
        if let Some(horizon) = header.delete_horizon() {
            self.text(r#","delete_horizon":"#).decimal(horizon);
        }
        self.text(r#","quirks":["#);
        for (index, quirk) in batch.quirks.iter().enumerate() {
            self.text(if index == 0 { "\"" } else { ",\"" }).text(quirk.name()).text("\"");
        }
        self.text("]}\n");
    }

    fn record_json(&mut self, record: Record<'_>, in_control_batch: bool) {
        self.text(r#"{"type":"record","offset":"#).decimal(record.offset);
        self.text(r#","timestamp":"#)
            .decimal(record.timestamp)
            .text(r#","sequence":"#)
            .number(record.sequence);
        self.text(r#","key":"#).base64(record.key).text(r#","value":"#).base64(record.value);
        if in_control_batch {
            let control = record.control().ok();
            self.text(r#","control":""#)
                .text(control.map_or("UNPARSABLE", |control| control.kind.name()))
                .text("\"");
            if let Some(epoch) = control.and_then(|control| control.coordinator_epoch) {
                self.text(r#","coordinator_epoch":"#).number(epoch);
            }
        }
        self.text(r#","headers":["#);
        for (index, header) in record.headers.enumerate() {
            self.text(if index == 0 { "[" } else { ",[" })
                .base64(Some(header.key))
                .text(",")
                .base64(header.value)
                .text("]");
        }
        self.text("]}\n");
    }

    #[inline(always)]
    fn text(&mut self, text: &str) -> &mut Self {
        self.held.extend_from_slice(text.as_bytes());
        self
    }

    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    fn decimal(&mut self, number: i64) -> &mut Self {
        self.text("\"").number(number).text("\"")
    }

    fn base64(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        self.spill();
        let Some(bytes) = bytes else { return self.text("null") };
        self.text("\"");
        // Parts of whole triples need no padding between them.
        for part in bytes.chunks(3 * FLUSH_AT / 4) {
            self.spill();
            let start = self.held.len();
            self.held.resize(start + part.len().div_ceil(3) * 4, 0);
            BASE64_STANDARD
                .encode_slice(part, &mut self.held[start..])
                .expect("the room was just made");
        }
        self.text("\"")
    }

    /// Text stays readable. Control codes, and bytes that are not UTF-8, are escaped.
    fn quoted(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        self.spill();
        let Some(bytes) = bytes else { return self.text("null") };
        self.text("\"");
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '"' | '\\' => self.held.extend([b'\\', character as u8]),
                    ' '..='~' => self.held.push(character as u8),
                    '\0'..='\x7f' => self.held.extend((character as u8).escape_ascii()),
                    _ => self.held.extend(character.escape_debug().collect::<String>().bytes()),
                }
                self.spill();
            }
            self.held.extend(chunk.invalid().escape_ascii());
            self.spill();
        }
        self.text("\"")
    }
}
