//! Finds and opens the files that the user names, and scans one while it may be changing.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use batchfuzz::Decoder;
use batchfuzz::diagnose::{self, Condition, Event, Finding};
use batchfuzz::text::printable;

/// What a broker keeps beside its segments that is binary and no log.
const SIDE_FILES: &[&str] = &["index", "timeindex", "txnindex", "snapshot"];

#[derive(clap::Args)]
pub struct Paths {
    /// Files of any name, directories, or - for standard input
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,
}

pub fn name_of(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// Opens a file, or standard input for `-`. A pipe is first copied, so that it can be read twice.
pub fn open(path: &Path) -> io::Result<File> {
    let mut pipe: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ if path.metadata()?.is_file() => return File::open(path),
        _ => Box::new(File::open(path)?),
    };
    let mut copy = tempfile::tempfile()?;
    // A device can go on for ever, and one byte more than a segment can hold shows that.
    if io::copy(&mut pipe.by_ref().take(1 << 31), &mut copy)? == 1 << 31 {
        return Err(io::Error::other("a stream can have at most 2 GiB, as a segment can"));
    }
    Ok(copy)
}

/// Scans `file`, and adds a note if it was written to meanwhile.
pub fn scan(
    file: &File,
    decoder: &mut Decoder,
    visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let before = file.metadata()?;
    let result = diagnose::scan(file, decoder, visit);
    let after = file.metadata()?;
    if after.len() < before.len()
        || result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
    {
        return Err(io::Error::other(
            "it was truncated while it was read; try again, or use a copy",
        ));
    }
    result?;
    if after.len() > before.len() || after.modified().ok() != before.modified().ok() {
        visit(Event::Finding(Finding::of_condition(
            before.len()..after.len(),
            Condition::FileChanged,
        )))?;
    }
    Ok(())
}

#[derive(Default)]
pub struct Listing {
    /// Each log and its size.
    pub logs: Vec<(PathBuf, u64)>,
    pub passed_over: usize,
    /// Each path that could not be listed, and why.
    pub problems: Vec<(PathBuf, String)>,
}

/// The files among `paths`, and the logs in the directories among them.
pub fn list(Paths { paths }: &Paths) -> Listing {
    let mut listing = Listing::default();
    for path in paths {
        if !path.is_dir() {
            listing.logs.push((path.clone(), path.metadata().map_or(0, |metadata| metadata.len())));
            continue;
        }
        let known = listing.logs.len();
        for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((metadata, _)) if metadata.is_dir() => {}
                Ok((metadata, file)) if metadata.is_file() && may_be_log(&file) => {
                    listing.logs.push((file, metadata.len()))
                }
                Ok(_) => listing.passed_over += 1,
                Err(error) => {
                    listing.problems.push((error.path().unwrap_or(path).into(), error.to_string()))
                }
            }
        }
        if listing.logs.len() == known {
            listing.problems.push((path.clone(), "it holds no segment".into()));
        }
    }
    listing
}

/// A segment or KRaft snapshot by its name, or else any binary file that is no known side file.
fn may_be_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    // A broker adds endings such as .deleted and .swap, so every part counts.
    let has_ending =
        |endings: &[&str]| name.split('.').skip(1).any(|ending| endings.contains(&ending));
    if has_ending(SIDE_FILES) {
        return false;
    }
    let numbered = name.bytes().take_while(u8::is_ascii_digit).count() == 20;
    let mut head = Vec::new();
    (numbered && has_ending(&["log", "checkpoint"]))
        // A log's first size field has a zero byte, and text has none. If it cannot be read, say so.
        || File::open(path).and_then(|file| file.take(512).read_to_end(&mut head)).is_err()
        || head.contains(&0)
}
