//! Opens the files that the user names, and scans one while it may be changing.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use batchfuzz::diagnose::{Condition, Event, Finding, Reader};
use batchfuzz::text::printable;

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
    reader: &mut Reader<'_>,
    visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let ((), note) = watching(file, || reader.scan(file, visit))?;
    note.map_or(Ok(()), |note| visit(Event::Finding(note)))
}

/// Calls `read`, and also gives a note if `file` was written to meanwhile.
pub fn watching<T>(
    file: &File,
    read: impl FnOnce() -> io::Result<T>,
) -> io::Result<(T, Option<Finding>)> {
    let before = file.metadata()?;
    let result = read();
    let after = file.metadata()?;
    if after.len() < before.len()
        || result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
    {
        return Err(io::Error::other(
            "it was truncated while it was read; try again, or use a copy",
        ));
    }
    let has_changed = after.len() > before.len() || after.modified().ok() != before.modified().ok();
    let note = || Finding::of_condition(before.len()..after.len(), Condition::FileChanged);
    Ok((result?, has_changed.then(note)))
}
