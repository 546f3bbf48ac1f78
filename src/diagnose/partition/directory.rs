//! Where a partition's files come from: a disk, or memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::diagnose::Source;

/// A partition's directory, which is only ever read.
pub trait Directory: Sync {
    /// Its own name, such as `orders-0`.
    fn name(&self) -> &str;

    /// The name and size of each file in it.
    fn list(&self) -> io::Result<BTreeMap<String, u64>>;

    /// Opens one of those.
    fn open(&self, name: &str) -> io::Result<Box<dyn Source + '_>>;

    /// The bytes of a file in the log directory above, if it is there. A directory has none.
    fn read_above(&self, name: &str) -> io::Result<Option<Vec<u8>>>;

    /// The log directory's path. Partitions that share one have its checkpoints read once.
    fn above(&self) -> Option<&Path> {
        None
    }

    /// When a file was last written to.
    fn modified(&self, _name: &str) -> Option<SystemTime> {
        None
    }

    /// The files to check, with their segments, if not all are.
    fn selection(&self) -> Option<&BTreeSet<String>> {
        None
    }
}

/// The bytes of files, by name.
pub type Files = BTreeMap<String, Vec<u8>>;

/// A partition in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InMemory {
    /// The directory's name, such as `orders-0`.
    pub name: String,
    /// Its files.
    pub files: Files,
    /// The files of the log directory above it, if any.
    pub log_dir: Files,
}

struct Borrowed<'a>(&'a [u8]);

impl Source for Borrowed<'_> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_at(position, buffer)
    }
}

impl Directory for InMemory {
    fn name(&self) -> &str {
        &self.name
    }

    fn list(&self) -> io::Result<BTreeMap<String, u64>> {
        Ok(self.files.iter().map(|(name, bytes)| (name.clone(), bytes.len() as u64)).collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Source + '_>> {
        Ok(Box::new(Borrowed(self.files.get(name).ok_or(io::ErrorKind::NotFound)?)))
    }

    fn read_above(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.log_dir.get(name).cloned())
    }
}

/// A partition on a disk.
#[derive(Clone, Debug)]
pub struct OnDisk {
    path: PathBuf,
    name: String,
    above: Option<PathBuf>,
    selection: Option<BTreeSet<String>>,
}

impl OnDisk {
    /// The partition in the directory at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let whole = path.canonicalize().unwrap_or_else(|_| path.clone());
        // A link to a partition lies in the log directory, though the partition does not.
        let whole =
            std::path::absolute(&path).ok().filter(|it| it.file_name().is_some()).unwrap_or(whole);
        let name = whole.file_name().unwrap_or_default().to_string_lossy().into();
        Self { name, above: whole.parent().map(Into::into), path, selection: None }
    }

    /// Whether `path`, which need not exist, lies within the partition's directory.
    pub fn holds(&self, path: &Path) -> io::Result<bool> {
        let path = std::path::absolute(path)?;
        let existing = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
        Ok(existing.unwrap_or(path.clone()).starts_with(self.path.canonicalize()?))
    }

    /// Checks only the segments that these files belong to, each in its place in the partition.
    pub fn only(self, files: BTreeSet<String>) -> Self {
        Self { selection: Some(files), ..self }
    }
}

/// More than this is no checkpoint, as a line takes at most 280 bytes for a partition.
const MAX_CHECKPOINT_SIZE: u64 = 32 << 20;

impl Directory for OnDisk {
    fn name(&self) -> &str {
        &self.name
    }

    fn list(&self) -> io::Result<BTreeMap<String, u64>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let size = match fs::metadata(entry.path()) {
                Ok(metadata) if !metadata.is_file() => continue,
                Ok(metadata) => metadata.len(),
                // Opening it will give the reason.
                Err(_) => 0,
            };
            files.insert(entry.file_name().to_string_lossy().into(), size);
        }
        Ok(files)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Source + '_>> {
        Ok(Box::new(File::open(self.path.join(name))?))
    }

    fn read_above(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(path) = self.above.as_ref().map(|above| above.join(name)) else { return Ok(None) };
        let mut bytes = Vec::new();
        match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Ok(metadata) if !metadata.is_file() => {}
            _ => {
                File::open(path)?.take(MAX_CHECKPOINT_SIZE).read_to_end(&mut bytes)?;
            }
        }
        Ok(Some(bytes))
    }

    fn above(&self) -> Option<&Path> {
        self.above.as_deref()
    }

    fn modified(&self, name: &str) -> Option<SystemTime> {
        fs::metadata(self.path.join(name)).and_then(|metadata| metadata.modified()).ok()
    }

    fn selection(&self) -> Option<&BTreeSet<String>> {
        self.selection.as_ref()
    }
}
