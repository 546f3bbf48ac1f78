//! One running child: its three pipes, the limits on it, and its end.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Launch, Watch, usage};
use crate::conform::failure::{Failure, Symptom};
use crate::conform::interrupt;
use crate::conform::role::Halt;

/// How often a waiting thread looks at anything but the pipes.
const TICK: Duration = Duration::from_millis(5);
/// How long a program has to end by itself.
const GRACE: Duration = Duration::from_millis(500);
/// Ten times the longest right reply in the suite.
const MAX_LINE: usize = 128 << 20;
const MAX_KEPT_STDERR: usize = 4096;
/// A program that a busy machine holds up gets at most this many timeouts for one reply.
const MAX_STRETCH: u32 = 8;

pub struct Running {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    stderr: Option<ChildStderr>,
    /// What it is to read, of which `sent` bytes were written.
    outbox: Vec<u8>,
    sent: usize,
    /// What it has written, of which `consumed` bytes were handed out as lines.
    output: Vec<u8>,
    consumed: usize,
    last_words: Vec<u8>,
    chunk: Box<[u8]>,
    max_memory: u64,
    memory_checked: Instant,
    killed: bool,
}

fn broke_down(symptom: Symptom, actual: &str) -> Halt {
    Halt::BrokeDown(Failure::breakdown(symptom, actual))
}

impl Running {
    pub fn spawn(launch: &Launch) -> io::Result<Self> {
        let (program, arguments) = launch.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(arguments).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(directory) = &launch.directory {
            command.current_dir(directory);
        }
        let mut child = command.spawn()?;
        let (stdin, stderr) = (child.stdin.take(), child.stderr.take());
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let pipes = [
            stdin.as_ref().map(AsFd::as_fd),
            Some(stdout.as_fd()),
            stderr.as_ref().map(AsFd::as_fd),
        ];
        for pipe in pipes.into_iter().flatten() {
            rustix::fs::fcntl_setfl(pipe, rustix::fs::OFlags::NONBLOCK)?;
        }
        Ok(Self {
            child,
            stdin,
            stdout,
            stderr,
            outbox: Vec::new(),
            sent: 0,
            output: Vec::new(),
            consumed: 0,
            last_words: Vec::new(),
            chunk: vec![0; 64 << 10].into(),
            max_memory: launch.max_memory,
            memory_checked: Instant::now(),
            killed: false,
        })
    }

    /// Where to put a new request. What it has said on standard error so far is forgotten.
    pub fn outbox(&mut self) -> &mut Vec<u8> {
        self.last_words.clear();
        self.outbox.drain(..std::mem::take(&mut self.sent));
        &mut self.outbox
    }

    /// The start and the end of its standard error since the last request.
    pub fn last_words(&self) -> String {
        String::from_utf8_lossy(&self.last_words).into()
    }

    /// The next line that is not blank, unless `watch` gives up. Meanwhile it sends the outbox.
    pub fn next_line(
        &mut self,
        timeout: Duration,
        watch: &mut dyn FnMut() -> Watch,
    ) -> Result<Option<Vec<u8>>, Halt> {
        let mut started = Instant::now();
        let (mut searched, mut cpu_at_first) = (self.consumed, None);
        loop {
            while let Some(length) = memchr::memchr(b'\n', &self.output[searched..]) {
                let line = self.output[self.consumed..searched + length].trim_ascii();
                searched += length + 1;
                self.consumed = searched;
                if !line.is_empty() {
                    return Ok(Some(line.into()));
                }
            }
            self.output.drain(..std::mem::take(&mut self.consumed));
            searched = self.output.len();
            match watch() {
                Watch::Wait => {}
                Watch::Progress => started = Instant::now(),
                Watch::GiveUp => return Ok(None),
            }
            // Most replies come before it is worth a look at the process.
            let (waited, id) = (started.elapsed(), self.child.id());
            let cpu_before = (waited >= usage::PERIOD)
                .then(|| *cpu_at_first.get_or_insert_with(|| usage::cpu_time(id)));
            let is_held_up = |before: Duration| {
                let has_had_its_time = usage::cpu_time(id).saturating_sub(before) >= timeout / 2;
                !has_had_its_time && usage::runnable(id) > 0 && waited / MAX_STRETCH < timeout
            };
            if waited > timeout && !cpu_before.is_some_and(is_held_up) {
                return Err(broke_down(Symptom::HANGS, &format!("no reply within {timeout:?}")));
            }
            self.check_limits()?;
            if !self.pump() {
                return Err(self.post_mortem());
            }
        }
    }

    fn check_limits(&mut self) -> Result<(), Halt> {
        if interrupt::requested() {
            return Err(Halt::Interrupted);
        }
        if self.output.len() > MAX_LINE {
            let actual = format!("over {} MiB on one line", MAX_LINE >> 20);
            return Err(broke_down(Symptom::BABBLES, &actual));
        }
        if self.memory_checked.elapsed() >= usage::PERIOD {
            let resident = usage::resident_bytes(self.child.id());
            self.memory_checked = Instant::now();
            if resident > self.max_memory {
                let actual = format!("over {} MiB of memory", self.max_memory >> 20);
                return Err(broke_down(Symptom::EATS_MEMORY, &actual));
            }
        }
        Ok(())
    }

    /// Waits up to a tick, and moves bytes through the pipes. False once its output has ended.
    fn pump(&mut self) -> bool {
        if let Some(stdin) = self.stdin.as_mut().filter(|_| self.sent < self.outbox.len()) {
            match stdin.write(&self.outbox[self.sent..]) {
                Ok(written) => self.sent += written,
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.stdin = None,
                Err(_) => {}
            }
        }
        let mut pipes = vec![PollFd::new(&self.stdout, PollFlags::IN)];
        pipes.extend(self.stderr.iter().map(|stderr| PollFd::new(stderr, PollFlags::IN)));
        let unsent = self.stdin.iter().filter(|_| self.sent < self.outbox.len());
        pipes.extend(unsent.map(|stdin| PollFd::new(stdin, PollFlags::OUT)));
        let ready = poll(&mut pipes, Timespec::try_from(TICK).ok().as_ref());
        if pipes.get(1).is_some_and(|pipe| !pipe.revents().is_empty()) {
            self.read_stderr();
        }
        // A child of its own can hold the pipe open after it has died.
        let has_died = ready == Ok(0) && matches!(self.child.try_wait(), Ok(Some(_)));
        match self.stdout.read(&mut self.chunk) {
            Ok(read) => {
                self.output.extend_from_slice(&self.chunk[..read]);
                read > 0
            }
            Err(_) => !has_died,
        }
    }

    fn read_stderr(&mut self) {
        match self.stderr.as_mut().map(|stderr| stderr.read(&mut self.chunk)) {
            Some(Ok(0)) => self.stderr = None,
            Some(Ok(read)) => self.last_words.extend_from_slice(&self.chunk[..read]),
            _ => {}
        }
        // Some runtimes give the cause first, and some last.
        if let Some(excess) = self.last_words.len().checked_sub(MAX_KEPT_STDERR) {
            self.last_words.drain(MAX_KEPT_STDERR / 2..MAX_KEPT_STDERR / 2 + excess);
        }
    }

    fn post_mortem(&mut self) -> Halt {
        self.wait_briefly();
        self.kill();
        let status =
            self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let words = self.last_words();
        let lines: Vec<_> = words.trim().lines().collect();
        let cause = match lines[..] {
            [first, .., last] if first.starts_with("Traceback") => last,
            [first, second, ..] if first.contains(" panicked at ") => second,
            _ => lines.first().unwrap_or(&""),
        };
        let ends = [lines.first(), lines.last()].into_iter().flatten();
        let mut shown = vec![cause];
        shown.extend(ends.filter(|&&line| line != cause));
        let actual = format!("the process ended ({status}) {}", shown.join("\n"));
        let words = Failure::crash(cause).words;
        // Its logging may vary from run to run, so only the status is the way of failing.
        let failure = Failure::breakdown(Symptom::CRASHES, &actual).in_this_way(&status);
        Halt::BrokeDown(Failure { words, ..failure })
    }

    fn wait_briefly(&mut self) {
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && started.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn kill(&mut self) {
        if !std::mem::replace(&mut self.killed, true) {
            // The group is gone already if the program ended and left no children.
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
            self.read_stderr();
        }
    }
}

impl Drop for Running {
    /// The end of its input lets it clean up.
    fn drop(&mut self) {
        self.stdin = None;
        self.wait_briefly();
        self.kill();
    }
}
