//! Shares the segments of any number of partitions out among threads.

use std::io;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};

use super::allowance::Allowance;
use super::inventory::Inventory;
use super::segment::Segment;
use super::surroundings::{LogDirectory, shares_log_directory};
use super::{Directory, survey};
use crate::diagnose::{Reader, Readers};

/// A partition whose segments have each been read.
pub struct Surveyed {
    pub inventory: Arc<Inventory>,
    /// `None` for one that was not asked for.
    pub segments: Vec<Option<io::Result<Segment>>>,
    pub allowance: Allowance,
}

/// Takes a partition's place among the directories and its survey.
type Finished<'a> =
    dyn Fn(usize, io::Result<Surveyed>, &mut Reader<'_>) -> ControlFlow<()> + Sync + 'a;

/// A partition that threads are at work on.
struct Job {
    place: usize,
    inventory: Arc<Inventory>,
    /// The segments so far, and how many are still to come.
    done: Mutex<(Vec<Option<io::Result<Segment>>>, usize)>,
}

enum Task {
    Survey(Arc<Job>, usize),
    Finish(usize, io::Result<Surveyed>),
}

struct Queue<'a> {
    directories: &'a [&'a dyn Directory],
    /// How many of them have been begun.
    begun: usize,
    /// The partition that is being handed out, with its segments that are left.
    current: Option<(Arc<Job>, std::vec::IntoIter<usize>)>,
    /// The log directory of the latest partition.
    above: Option<LogDirectory>,
    is_stopped: bool,
}

impl Queue<'_> {
    fn next(&mut self, allowance: &Allowance, reader: &mut Reader<'_>) -> Option<Task> {
        while !self.is_stopped {
            if let Some((job, left)) = &mut self.current
                && let Some(segment) = left.next()
            {
                return Some(Task::Survey(job.clone(), segment));
            }
            let place = self.begun;
            let (&directory, following) = self.directories[place..].split_first()?;
            self.begun += 1;
            let is_shared = |_: &_| shares_log_directory(self.directories[place - 1], directory);
            let known = self.above.take().filter(is_shared);
            let above = known.map_or_else(|| LogDirectory::read(directory, following), Ok);
            let inventory = above
                .and_then(|above| Inventory::take(directory, self.above.insert(above), reader));
            let inventory = match inventory {
                Ok(inventory) => Arc::new(inventory),
                Err(error) => return Some(Task::Finish(place, Err(error))),
            };
            let left = inventory.selected(directory);
            let segments = Vec::from_iter(inventory.segments.iter().map(|_| None));
            if left.is_empty() {
                return Some(Task::Finish(
                    place,
                    Ok(Surveyed { inventory, segments, allowance: allowance.sibling() }),
                ));
            }
            let job = Job { place, inventory, done: Mutex::new((segments, left.len())) };
            self.current = Some((Arc::new(job), left.into_iter()));
        }
        None
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread has panicked")
}

/// Surveys every partition. The thread that reads a partition's last segment calls `finished`.
pub fn survey_all(
    directories: &[&dyn Directory],
    readers: &Readers,
    mend_bits: bool,
    progress: &(dyn Fn(u64) + Sync),
    finished: &Finished<'_>,
) {
    let queue =
        Mutex::new(Queue { directories, begun: 0, current: None, above: None, is_stopped: false });
    let allowance = Allowance::default();
    readers.in_parallel(usize::MAX, |reader| {
        loop {
            let task = lock(&queue).next(&allowance, reader);
            let (place, surveyed) = match task {
                None => return,
                Some(Task::Finish(place, surveyed)) => (place, surveyed),
                Some(Task::Survey(job, at)) => {
                    let segment = survey::survey(
                        directories[job.place],
                        &job.inventory,
                        at,
                        mend_bits,
                        &allowance,
                        reader,
                    );
                    progress(segment.as_ref().map_or(0, |segment| segment.size));
                    let (segments, left) = &mut *lock(&job.done);
                    (segments[at], *left) = (Some(segment), *left - 1);
                    if *left > 0 {
                        continue;
                    }
                    let (inventory, segments) = (job.inventory.clone(), std::mem::take(segments));
                    (
                        job.place,
                        Ok(Surveyed { inventory, segments, allowance: allowance.sibling() }),
                    )
                }
            };
            if finished(place, surveyed, reader).is_break() {
                lock(&queue).is_stopped = true;
            }
        }
    });
}
