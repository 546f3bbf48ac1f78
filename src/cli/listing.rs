//! Finds the logs and the partitions' files among the paths that the user names.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use batchfuzz::diagnose::FileRole;

#[derive(clap::Args)]
pub struct Paths {
    /// Files of any name, directories, or - for standard input
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,
}

pub struct Found {
    pub path: PathBuf,
    pub size: u64,
    pub role: FileRole,
    /// Whether the user named the file, and not a directory above it.
    pub is_named: bool,
}

#[derive(Default)]
pub struct Listing {
    pub files: Vec<Found>,
    pub passed_over: usize,
    /// Each path that could not be listed, and why.
    pub problems: Vec<(PathBuf, String)>,
}

pub fn list(Paths { paths }: &Paths) -> Listing {
    // As with `orders-0/*`, a file that is named beside a segment or a directory may be anything.
    let hints_at_all = |path: &&PathBuf| role_of(path) == FileRole::Segment || path.is_dir();
    let taken_whole = BTreeSet::from_iter(paths.iter().filter(hints_at_all).map(|it| it.parent()));
    let mut listing = Listing::default();
    for path in paths {
        let is_one_of_all = paths.len() > 1 && taken_whole.contains(&path.parent());
        match path.metadata() {
            _ if path == Path::new("-") => listing.add(path.clone(), 0, FileRole::Unknown, true),
            Err(error) => listing.problems.push((path.clone(), error.to_string())),
            Ok(metadata) if metadata.is_dir() => listing.add_directory(path, is_one_of_all),
            Ok(metadata) if !metadata.is_file() => {
                listing.add(path.clone(), 0, FileRole::Unknown, true)
            }
            Ok(_) if is_one_of_all && !is_wanted(path) => listing.passed_over += 1,
            Ok(_) if role_of(path) == FileRole::Checkpoint => {
                let reason = "a checkpoint is read with its partitions; name the log directory";
                listing.problems.push((path.clone(), reason.into()))
            }
            Ok(metadata) => listing.add(path.clone(), metadata.len(), role_of(path), true),
        }
    }
    listing
}

impl Listing {
    fn add(&mut self, path: PathBuf, size: u64, role: FileRole, is_named: bool) {
        self.files.push(Found { path, size, role, is_named });
    }

    fn add_directory(&mut self, path: &Path, is_one_of_all: bool) {
        let is_disposable = |path: &Path| FileRole::is_disposable_directory(&file_name(path));
        if is_one_of_all && is_disposable(path) {
            return;
        }
        let known = self.files.len() + self.problems.len();
        let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let is_entered = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !(entry.file_type().is_dir() && is_disposable(entry.path()))
        };
        for entry in walk.filter_entry(is_entered) {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((metadata, _)) if metadata.is_dir() => {}
                Ok((metadata, file)) if metadata.is_file() && is_wanted(&file) => {
                    let role = role_of(&file);
                    self.add(file, metadata.len(), role, false)
                }
                Ok(_) => self.passed_over += 1,
                Err(error) if error.path().is_some_and(is_gone) => {}
                Err(error) => {
                    let reason = error.io_error().map_or(error.to_string(), ToString::to_string);
                    self.problems.push((error.path().unwrap_or(path).into(), reason))
                }
            }
        }
        if self.files.len() + self.problems.len() == known {
            self.problems.push((path.into(), "it holds no segment".into()));
        }
    }
}

/// Whether something that was listed has been deleted or renamed since, as a running broker does.
pub fn is_gone(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn role_of(path: &Path) -> FileRole {
    FileRole::of(&file_name(path))
}

/// A file that a broker would load, or else any binary file that is not known to be no log.
fn is_wanted(path: &Path) -> bool {
    let mut head = Vec::new();
    match role_of(path) {
        FileRole::DiscardedSegment | FileRole::Checkpoint | FileRole::NoLog => false,
        // A log's first size field has a zero byte, and text has none. If it cannot be read, say so.
        FileRole::Unknown => {
            File::open(path).and_then(|file| file.take(512).read_to_end(&mut head)).is_err()
                || head.contains(&0)
        }
        _ => true,
    }
}
