//! `batchfuzz explain`: one batch field by field, or one error in words.

use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use batchfuzz::diagnose::container::Container;
use batchfuzz::diagnose::{
    Event, FileRole, Finding, MAX_FINDINGS, Readers, Severity, Source, layout,
};
use batchfuzz::text::{counted, printable};
use batchfuzz::{Decoder, Entry, decode};

use crate::{Status, finding, input, listing, lookup};

/// The most of a file that is loaded to be read as a fetch, or as text.
const MAX_LOADED: u64 = 64 << 20;
/// A file up to this size is also read as a fetch without being asked.
const MAX_CRASH_FILE: u64 = 16 << 20;
/// The most of a batch or a damaged range that is laid out.
const MAX_LAID_OUT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A file (or - for standard input), an error id, or a message from a Kafka log. A file can
    /// hold a segment, or a log or stack trace as text
    #[arg(required = true)]
    subject: Vec<std::ffi::OsString>,
    /// Show the batch that holds this byte, and not the first that fails
    #[arg(long, value_name = "BYTE", conflicts_with = "entry")]
    position: Option<u64>,
    /// Read the file through this entry, as a fuzz target or an adapter did
    #[arg(long, value_enum)]
    entry: Option<Entry>,
}

pub fn run(args: &Args, limit: usize) -> anyhow::Result<Status> {
    let (path, mut out) = (Path::new(&args.subject[0]), io::stdout().lock());
    if args.subject.len() == 1 && (path.exists() || path == Path::new("-")) {
        let name = input::name_of(path);
        let is_side_file = FileRole::of(&listing::file_name(path)) == FileRole::SideFile;
        ensure!(
            !path.is_dir() && !is_side_file,
            "{name} is no segment; `batchfuzz check` reads a partition's directory and its other \
            files"
        );
        let file = input::open(path).with_context(|| name.clone())?;
        if let Some(text) = text_of(&file).with_context(|| name.clone())? {
            return explain_text(&mut out, &text, &format!("{name} is text, but holds no"));
        }
        return explain_file(&mut out, args, &file, &name, limit).with_context(|| name.clone());
    }
    let text = args.subject.join(" ".as_ref()).to_string_lossy().into_owned();
    explain_text(&mut out, &text, &format!("`{}` is no file, and no", printable(&text)))
}

fn explain_text(out: &mut impl Write, text: &str, otherwise: &str) -> anyhow::Result<Status> {
    ensure!(
        lookup::explain(out, text)?,
        "{otherwise} error id or message that batchfuzz knows; docs/errors.md lists them"
    );
    Ok(Status::Clean)
}

/// `None` if the file may be a log, or a log spelt in hex or base64.
fn text_of(file: &File) -> anyhow::Result<Option<String>> {
    let size = file.size()?;
    let is_binary = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x1b".contains(byte);
    let start = load(file, 0, size.min(512))?;
    if size == 0 || start.iter().any(is_binary) || Container::recognise(file)?.is_some() {
        return Ok(None);
    }
    ensure!(
        size <= MAX_LOADED,
        "it is text of over {} MiB; give the part that has the error",
        MAX_LOADED >> 20
    );
    Ok(Some(String::from_utf8_lossy(&load(file, 0, size)?).into_owned()))
}

/// The batch to show: where it lies, and what is wrong with it.
struct Focus {
    position: u64,
    size: u64,
    finding: Option<Finding>,
}

fn explain_file(
    out: &mut impl Write,
    args: &Args,
    file: &File,
    name: &str,
    limit: usize,
) -> anyhow::Result<Status> {
    let (size, decoder) = (file.size()?, &mut Decoder::with_limit(limit));
    let most = if args.entry.is_some() { MAX_LOADED } else { MAX_CRASH_FILE };
    let whole = (size <= most).then(|| load(file, 0, size)).transpose()?;
    let mut findings = 0;
    let focus = match (args.entry, &whole) {
        (Some(entry), Some(log)) => focus_of_entry(decoder, entry, log),
        (Some(_), None) => {
            bail!("--entry reads files of up to {} MiB; leave it out", MAX_LOADED >> 20)
        }
        (None, _) => focus_of_scan(file, limit, args.position, &mut findings)?
            .context("--position lies past the end of the file")?,
    };
    match &focus.finding {
        Some(found) => finding::write_text(out, name, found)?,
        None => writeln!(out, "{name}: Kafka reads the batch at byte {}", focus.position)?,
    }
    // A crash file can come from any entry, and they do not all fail alike.
    if let (Some(log), None, None) = (&whole, args.entry, args.position) {
        let as_segment = first_error(decoder, Entry::Segment, log).map(|error| error.defect);
        if let Some(as_fetch) = first_error(decoder, Entry::Fetch, log)
            .map(|error| error.defect)
            .filter(|&one| Some(one) != as_segment)
        {
            writeln!(out, "  fetched  {}: {as_fetch} (see --entry fetch)", as_fetch.class())?;
        }
    }
    let mut error = focus.finding.as_ref().and_then(|found| found.error);
    let blames_size = focus.finding.as_ref().is_some_and(|found| found.field() == Some("size"));
    if let Some(error) = error
        .as_mut()
        .filter(|error| blames_size && matches!(error.position, decode::Position::Input(_)))
    {
        error.position = decode::Position::Input(focus.position as usize + decode::frame::SIZE_AT);
    }
    drop(whole);
    let bytes = load(file, focus.position, focus.size.min(MAX_LAID_OUT))?;
    let mut rows = layout::rows(decoder, &bytes, focus.position as usize, error);
    if let (None, Some(field)) = (error, focus.finding.as_ref().and_then(Finding::field)) {
        rows.iter_mut()
            .find(|row| row.label == field)
            .into_iter()
            .for_each(|row| row.marked = true);
    }
    if focus.size > MAX_LAID_OUT {
        rows.retain(|row| row.value != layout::UNREADABLE);
        let label = format!("(only the first {} MiB are laid out)", MAX_LAID_OUT >> 20);
        rows.push(layout::Row { label, ..Default::default() });
    }
    writeln!(out)?;
    rows.iter().try_for_each(|row| writeln!(out, "{row}"))?;
    if findings > 1 {
        let more = if findings > MAX_FINDINGS { "more than " } else { "" };
        writeln!(
            out,
            "\nThe file has {more}{}. `batchfuzz check` lists them, and --position shows one.",
            counted(findings.min(MAX_FINDINGS), "finding")
        )?;
    }
    Ok(Status::found_if(focus.finding.is_some_and(|found| found.severity > Severity::Note)))
}

fn load(file: &File, position: u64, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    file.read_at(position, &mut bytes)?;
    Ok(bytes)
}

/// The first of the gravest findings, or else the first batch; at `wanted` alone if it is given.
fn focus_of_scan(
    file: &File,
    limit: usize,
    wanted: Option<u64>,
    findings: &mut usize,
) -> io::Result<Option<Focus>> {
    let mut best: Option<Focus> = None;
    let readers = Readers::new(limit, NonZeroUsize::MIN);
    let mut has_seen_enough = false;
    let scanned = input::scan(file, &mut readers.reader(), &mut |event| {
        let focus = match event {
            Event::Batch(batch) => Focus {
                position: batch.position as u64,
                size: batch.bytes.len() as u64,
                finding: None,
            },
            Event::Finding(found) => {
                Focus { position: found.position, size: found.size, finding: Some(found) }
            }
        };
        *findings += usize::from(focus.finding.is_some());
        if let Some(later) = &focus.finding
            && let Some(Focus { finding: Some(earlier), .. }) = &mut best
        {
            earlier.withdraw_seek_before(later);
        }
        let gravity = |focus: &Focus| focus.finding.as_ref().map(|found| found.severity);
        let holds =
            wanted.is_none_or(|byte| (focus.position..focus.position + focus.size).contains(&byte));
        if holds && best.as_ref().is_none_or(|best| gravity(&focus) > gravity(best)) {
            best = Some(focus);
        }
        has_seen_enough = *findings > MAX_FINDINGS && best.is_some();
        if has_seen_enough { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    });
    if has_seen_enough { Ok(best) } else { scanned.map(|()| best) }
}

/// A verdict would copy every record, which can take a thousand times the size of the file.
fn first_error(decoder: &mut Decoder, entry: Entry, log: &[u8]) -> Option<decode::Error> {
    let mut batches = decoder.batches(entry, log);
    std::iter::from_fn(|| batches.next_batch().map(Result::err)).flatten().next()
}

fn focus_of_entry(decoder: &mut Decoder, entry: Entry, log: &[u8]) -> Focus {
    let error = first_error(decoder, entry, log);
    let start = error.map_or(0, |error| error.batch_position);
    let rest = &log[start..];
    let size = decode::frame::next_size(Entry::Segment, rest, rest.len())
        .ok()
        .flatten()
        .unwrap_or(rest.len());
    let range = start as u64..(start + size) as u64;
    Focus {
        position: range.start,
        size: size as u64,
        finding: error.map(|error| Finding::of_error(range, error)),
    }
}
