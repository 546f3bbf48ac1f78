//! Where the copy goes: memory, or a new directory that appears only once it is complete.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;
use std::time::SystemTime;

use crate::diagnose::file::DROPPED;
use crate::diagnose::partition::Files;
use crate::diagnose::partition::reading::naming;

/// Takes the files of a copy, one at a time.
pub trait Output {
    /// Makes a file that `fill` writes, and gives it the time `modified` if there is one.
    fn create(
        &mut self,
        name: &str,
        modified: Option<SystemTime>,
        fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()>;
}

/// A copy in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Copy {
    /// The new partition.
    pub files: Files,
    /// The bytes that were dropped.
    pub set_aside: Files,
}

impl Output for Copy {
    fn create(
        &mut self,
        name: &str,
        _: Option<SystemTime>,
        fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let files = if name.ends_with(DROPPED) { &mut self.set_aside } else { &mut self.files };
        fill(files.entry(name.into()).or_default())
    }
}

/// Until all are on the disk, no file has a name that a broker would load.
const UNFINISHED: &str = ".unfinished";

/// A copy on a disk. It is written under other names, which are removed if it is dropped unfinished.
pub struct NewDirectory {
    path: PathBuf,
    draft: PathBuf,
    names: Vec<String>,
    builder: fs::DirBuilder,
    /// Flushes each file while the next is written. It is there once the draft is.
    flusher: Option<(SyncSender<File>, JoinHandle<io::Result<()>>)>,
    has_draft: bool,
}

impl NewDirectory {
    /// Plans a directory at `path`, where nothing may be yet.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        refuse_existing(&path)?;
        // Making the missing directories could lead anywhere.
        if let Some(up) = path.ancestors().find(|it| it.file_name().is_none()) {
            up.metadata()?;
        }
        let name = path.file_name().ok_or_else(|| io::Error::other("it names no new directory"))?;
        let draft =
            path.with_file_name(format!(".{}.{}{UNFINISHED}", name.display(), std::process::id()));
        let builder = fs::DirBuilder::new();
        Ok(Self { path, draft, names: Vec::new(), builder, flusher: None, has_draft: false })
    }

    /// Keeps everyone out of the copy whom the directory at `original` keeps out.
    #[cfg(unix)]
    pub fn as_private_as(&mut self, original: &Path) -> io::Result<()> {
        use std::os::unix::fs::{DirBuilderExt, MetadataExt};
        self.builder.mode(original.metadata()?.mode() & 0o777 | 0o700);
        Ok(())
    }

    /// Where the files lie while they are written. Only a killed process leaves it behind.
    pub fn draft(&self) -> &Path {
        &self.draft
    }

    /// Waits until every file is on the disk, and gives the directory its name.
    pub fn finish(mut self) -> io::Result<()> {
        self.wait_for_flushes()?;
        for name in &self.names {
            fs::rename(self.draft.join(format!("{name}{UNFINISHED}")), self.draft.join(name))?;
        }
        File::open(&self.draft)?.sync_all()?;
        refuse_existing(&self.path)?;
        fs::rename(&self.draft, &self.path)?;
        self.has_draft = false;
        self.path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
    }

    fn wait_for_flushes(&mut self) -> io::Result<()> {
        let Some((files, flusher)) = self.flusher.take() else { return Ok(()) };
        drop(files);
        flusher.join().expect("flushing does not panic")
    }

    fn open(&mut self, name: &str) -> io::Result<File> {
        if !self.has_draft {
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            self.builder.create(&self.draft)?;
            self.has_draft = true;
            let (files, written) = mpsc::sync_channel::<File>(64);
            let flush = move || written.into_iter().try_for_each(|file| file.sync_all());
            self.flusher = Some((files, std::thread::Builder::new().spawn(flush)?));
        }
        self.names.push(name.into());
        File::create_new(self.draft.join(format!("{name}{UNFINISHED}")))
    }
}

fn refuse_existing(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(io::Error::new(
            io::ErrorKind::AlreadyExists,
            "it exists already, and is never written over",
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// A file whose errors name it, since `fill` also reads others.
struct Named<'a>(&'a File, &'a str);

impl Write for Named<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(|error| naming(self.1, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for NewDirectory {
    fn create(
        &mut self,
        name: &str,
        modified: Option<SystemTime>,
        fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let place = format!("cannot write {}", self.path.join(name).display());
        let file = self.open(name).map_err(|error| naming(&place, error))?;
        fill(&mut Named(&file, &place))?;
        modified
            .map_or(Ok(()), |time| file.set_modified(time))
            .map_err(|error| naming(&place, error))?;
        match self.flusher.as_ref().map(|(files, _)| files.send(file)) {
            Some(Ok(())) => Ok(()),
            _ => self.wait_for_flushes().map_err(|error| naming(&place, error)),
        }
    }
}

impl Drop for NewDirectory {
    fn drop(&mut self) {
        if self.has_draft {
            // The error that led here is the one to tell.
            let _ = fs::remove_dir_all(&self.draft);
        }
    }
}
