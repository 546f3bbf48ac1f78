//! Lets any number of threads decode within one bound on memory.
//!
//! Each thread has a decoder with a small limit. They take turns at one with the user's limit for
//! the rare batch that needs more.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use super::scan::{Event, scan_sharing};
use super::window::Source;
use crate::kafka::catalogue::{Entry, ErrorId};
use crate::kafka::decode::head::v2;
use crate::kafka::decode::{Batch, DEFAULT_LIMIT, Decoder, Error, Field, Head, Position, frame};

/// More threads than this would only wait for the disk, each with its buffers.
const MAX_JOBS: usize = 16;
/// The limits of the threads' own decoders add up to this at most.
const SHARED_OUT: usize = 32 << 20;
const MAX_SHARE: usize = 8 << 20;

/// The decoders of a number of threads.
pub struct Readers {
    limit: usize,
    jobs: usize,
    large: Mutex<Option<Decoder>>,
}

/// One thread's decoder.
pub struct Reader<'a> {
    decoder: Decoder,
    readers: &'a Readers,
}

impl Readers {
    /// For up to `jobs` threads, and batches that decompress to at most `limit` bytes.
    pub fn new(limit: usize, jobs: NonZeroUsize) -> Self {
        Self { limit, jobs: jobs.get().min(MAX_JOBS), large: Mutex::new(None) }
    }

    /// Calls `work` on up to `tasks` threads, the caller's among them, and waits for all.
    pub fn in_parallel(&self, tasks: usize, work: impl Fn(&mut Reader<'_>) + Sync) {
        let work = || work(&mut self.reader());
        std::thread::scope(|scope| {
            for _ in 1..self.jobs.min(tasks) {
                // If the system has no thread to give, the others do its share.
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
    }

    /// A decoder for the calling thread.
    pub fn reader(&self) -> Reader<'_> {
        let share = (SHARED_OUT / self.jobs).min(MAX_SHARE).min(self.limit);
        Reader { decoder: Decoder::with_limit(share), readers: self }
    }

    pub(super) fn too_large(&self) -> Error {
        let defect = ErrorId::BatchLimit.with_both(self.limit as i64, self.limit as i64 / 32);
        Error { defect, field: Field::Payload, position: Position::Input(0), batch_position: 0 }
    }

    /// Waits for the large decoder, and hands `visit` the batch of `size` bytes at `position`.
    pub(super) fn read_large<S: Source + ?Sized, T>(
        &self,
        source: &S,
        position: u64,
        size: usize,
        visit: impl FnOnce(Batch<'_>) -> T,
    ) -> io::Result<Result<T, Error>> {
        let most = self.limit.max(DEFAULT_LIMIT);
        // Stored bytes of this size leave no room for as many decompressed ones beside them.
        let is_huge = size > most / 8 * 3;
        let mut head = [0; v2::RECORDS_AT];
        if is_huge {
            source.read_at(position, &mut head)?;
        }
        if size > most || Head(&head).codec_id() != 0 {
            return Ok(Err(self.too_large()));
        }
        let mut large = self.large.lock().unwrap_or_else(PoisonError::into_inner);
        large.take_if(|_| is_huge);
        let mut bytes = vec![0; size];
        source.read_at(position, &mut bytes)?;
        let decoder = large.get_or_insert_with(|| Decoder::with_limit(self.limit));
        Ok(decoder.decode(Entry::Segment, &bytes).map(visit))
    }
}

impl Reader<'_> {
    /// As [`scan`](super::scan), and a batch that is stored in more bytes than the limit is not
    /// loaded either.
    pub fn scan<S: Source + ?Sized>(
        &mut self,
        source: &S,
        visit: &mut impl FnMut(Event<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        scan_sharing(source, &mut self.decoder, Some(self.readers), visit)
    }

    /// Hands `visit` the batch of `size` bytes at `position`, if it decodes.
    pub(super) fn read_one<S: Source + ?Sized, T>(
        &mut self,
        source: &S,
        position: u64,
        size: usize,
        visit: impl Fn(&Batch<'_>) -> T,
    ) -> io::Result<Option<T>> {
        if size > SHARED_OUT / MAX_JOBS {
            let visit = |batch: Batch<'_>| visit(&placed(batch, position));
            return Ok(self.readers.read_large(source, position, size, visit)?.ok());
        }
        let mut bytes = vec![0; size];
        source.read_at(position, &mut bytes)?;
        self.read_held(&bytes, position, visit)
    }

    /// The same for a batch whose `bytes` are in hand.
    pub(super) fn read_held<T>(
        &mut self,
        bytes: &[u8],
        position: u64,
        visit: impl Fn(&Batch<'_>) -> T,
    ) -> io::Result<Option<T>> {
        let visit = |batch: Batch<'_>| visit(&placed(batch, position));
        if frame::next_size(Entry::Segment, bytes, bytes.len()) != Ok(Some(bytes.len())) {
            return Ok(None);
        }
        match self.decoder.decode(Entry::Segment, bytes) {
            Err(error) if error.id() == ErrorId::BatchLimit => {
                Ok(self.readers.read_large(bytes, 0, bytes.len(), visit)?.ok())
            }
            decoded => Ok(decoded.ok().map(visit)),
        }
    }
}

fn placed(mut batch: Batch<'_>, position: u64) -> Batch<'_> {
    batch.position = position as usize;
    batch
}
