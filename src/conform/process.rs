//! Runs an adapter as a child process, and contains it when it crashes, hangs or runs wild.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Failure, Halt, Patience, Probe, Symptom};
use crate::cases::generate::Generator;
use crate::conform::protocol::{self, Greeting, Reply, Request};
use crate::kafka::catalogue::Entry;
use crate::kafka::text::printable;

/// How often a waiting harness looks at the adapter's memory and for an interrupt.
const TICK: Duration = Duration::from_millis(50);
/// Leaves time for a runtime to start, or a script to compile.
const START_TIMEOUT: Duration = Duration::from_secs(30);
const BRIEF_TIMEOUT: Duration = Duration::from_millis(300);
/// Ten times the longest right reply in the suite.
const MAX_LINE: usize = 128 << 20;
const MAX_KEPT_STDERR: usize = 4096;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every waiting [`Process`] give up. Adapters have their own process groups, which Ctrl-C
/// does not reach, so a program must call this from its handler and then drop them.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// How to start an adapter, and what it may take.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where it runs, if not here.
    pub directory: Option<PathBuf>,
    /// The longest wait for one reply.
    pub timeout: Duration,
    /// The most resident bytes, with those of its own children.
    pub max_memory: u64,
}

impl Launch {
    /// With 5 seconds for a reply, and 1 GiB.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        Self { command, directory: None, timeout: Duration::from_secs(5), max_memory: 1 << 30 }
    }
}

/// An adapter. It is started again after a breakdown, and stopped with its children when dropped.
pub struct Process {
    launch: Launch,
    greeting: Greeting,
    running: Option<Running>,
    next_id: u64,
}

impl Process {
    /// Starts the adapter and reads its greeting.
    pub fn start(launch: Launch) -> Result<Self, Halt> {
        let (running, greeting) = Running::start(&launch)?;
        Ok(Self { launch, greeting, running: Some(running), next_id: 0 })
    }

    /// The replies to several logs, sent without waiting.
    ///
    /// The protocol promises an adapter one request at a time, so this is for those that are known
    /// to read ahead safely.
    pub fn ask_all(&mut self, logs: &[(Entry, &[u8])]) -> Result<Vec<Reply>, Halt> {
        self.exchange(logs, self.launch.timeout)
    }

    fn exchange(&mut self, logs: &[(Entry, &[u8])], timeout: Duration) -> Result<Vec<Reply>, Halt> {
        let mut running = match self.running.take() {
            Some(running) => running,
            None => Running::start(&self.launch)?.0,
        };
        running.last_words.clear();
        let ids = self.next_id..self.next_id + logs.len() as u64;
        self.next_id = ids.end;
        let mut requests = Vec::new();
        for (id, &(entry, log)) in ids.clone().zip(logs) {
            protocol::send(&mut requests, &Request { id, entry, data: log.into() })
                .expect("memory takes any write");
        }
        let mut unsent = &requests[..];
        let replies = ids
            .map(|id| {
                parse_reply(&running.next_line(&mut unsent, timeout, self.launch.max_memory)?, id)
            })
            .collect::<Result<_, _>>()
            .inspect_err(|_| running.kill())?;
        self.running = Some(running);
        Ok(replies)
    }
}

impl Probe for Process {
    fn introduction(&self) -> Greeting {
        self.greeting.clone()
    }

    fn ask(&mut self, entry: Entry, log: &[u8], patience: Patience) -> Result<Reply, Halt> {
        let usual = self.launch.timeout;
        if patience == Patience::Usual {
            return Ok(self.exchange(&[(entry, log)], usual)?.remove(0));
        }
        // A runtime that is still warming up must not pass for one that hangs.
        if self.running.is_none() && patience == Patience::Brief {
            self.exchange(&[(entry, &[])], usual)?;
        }
        let timeout = if patience == Patience::Brief { usual.min(BRIEF_TIMEOUT) } else { usual };
        let reply = self.exchange(&[(entry, log)], timeout)?.remove(0);
        self.exchange(&[(entry, &[])], timeout)?;
        Ok(reply)
    }
}

fn broke_down(symptom: Symptom, actual: &str) -> Halt {
    Halt::BrokeDown(Failure::breakdown(symptom, actual))
}

fn parse_reply(line: &[u8], id: u64) -> Result<Reply, Halt> {
    let problem = match serde_json::from_slice::<Reply>(line) {
        Ok(reply) if reply.id == Some(id) => return Ok(reply),
        Ok(_) => format!("a reply without the request's id, {id}"),
        Err(error) => format!("a line that is no reply ({error})"),
    };
    Err(broke_down(Symptom::Babbles, &format!("{problem}: {}", excerpt(line))))
}

fn excerpt(line: &[u8]) -> String {
    printable(String::from_utf8_lossy(&line[..line.len().min(200)]).trim())
}

fn parse_greeting(line: &[u8]) -> Result<Greeting, String> {
    let greeting: Greeting = serde_json::from_slice(line).map_err(|error| {
        format!(
            "its first line is no greeting ({}): {}",
            printable(&error.to_string()),
            excerpt(line)
        )
    })?;
    if greeting.protocol != protocol::VERSION {
        return Err(format!(
            "it speaks protocol {}, and this is {}",
            greeting.protocol,
            protocol::VERSION
        ));
    }
    if Generator::readings(&greeting.entries, &greeting.magics, &greeting.codecs).is_empty() {
        return Err("its entries, magics and codecs leave nothing to test".into());
    }
    Ok(greeting)
}

struct Running {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    stderr: Option<ChildStderr>,
    /// What it has written, of which `consumed` bytes were handed out as lines.
    output: Vec<u8>,
    consumed: usize,
    last_words: Vec<u8>,
    chunk: Box<[u8]>,
    system: System,
    memory_checked: Instant,
}

impl Running {
    fn start(launch: &Launch) -> Result<(Self, Greeting), Halt> {
        let program = printable(&launch.command[0].to_string_lossy());
        let cannot_run = |reason: &dyn std::fmt::Display| {
            Halt::CannotRun(format!("cannot start `{program}`: {reason}"))
        };
        let mut running = Self::spawn(launch).map_err(|error| cannot_run(&error))?;
        let greeting = match running.next_line(
            &mut &[][..],
            START_TIMEOUT.max(launch.timeout),
            launch.max_memory,
        ) {
            Ok(line) => parse_greeting(&line),
            Err(Halt::BrokeDown(Failure { symptom: Symptom::Crashes, .. })) => {
                Err("it ended before its greeting".into())
            }
            Err(Halt::BrokeDown(failure)) => {
                Err(format!("it gave no greeting ({}); does it flush its output?", failure.actual))
            }
            Err(halt) => return Err(halt),
        };
        match greeting {
            Ok(greeting) => Ok((running, greeting)),
            Err(mut problem) => {
                running.kill();
                for line in String::from_utf8_lossy(&running.last_words).lines() {
                    problem += &format!("\n  | {}", printable(line));
                }
                Err(cannot_run(&problem))
            }
        }
    }

    fn spawn(launch: &Launch) -> io::Result<Self> {
        let mut command = Command::new(&launch.command[0]);
        command.args(&launch.command[1..]).process_group(0);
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
        let (output, last_words, chunk) = (Vec::new(), Vec::new(), vec![0; 64 << 10].into());
        let (system, memory_checked) = (System::new(), Instant::now());
        Ok(Self {
            child,
            stdin,
            stdout,
            stderr,
            output,
            consumed: 0,
            last_words,
            chunk,
            system,
            memory_checked,
        })
    }

    /// The next line that is not blank. Meanwhile it sends what it can of `unsent`.
    fn next_line(
        &mut self,
        unsent: &mut &[u8],
        timeout: Duration,
        max_memory: u64,
    ) -> Result<Vec<u8>, Halt> {
        let started = Instant::now();
        let mut searched = self.consumed;
        loop {
            while let Some(length) = self.output[searched..].iter().position(|&byte| byte == b'\n')
            {
                let line = self.output[self.consumed..searched + length].trim_ascii();
                searched += length + 1;
                self.consumed = searched;
                if !line.is_empty() {
                    return Ok(line.into());
                }
            }
            self.output.drain(..std::mem::take(&mut self.consumed));
            searched = self.output.len();
            if INTERRUPTED.load(Ordering::Relaxed) {
                return Err(Halt::Interrupted);
            }
            if self.output.len() > MAX_LINE {
                return Err(broke_down(
                    Symptom::Babbles,
                    &format!("over {} MiB on one line", MAX_LINE >> 20),
                ));
            }
            if started.elapsed() > timeout {
                return Err(broke_down(Symptom::Hangs, &format!("no reply within {timeout:?}")));
            }
            if self.memory_checked.elapsed() >= TICK && self.resident_bytes() > max_memory {
                return Err(broke_down(
                    Symptom::EatsMemory,
                    &format!("over {} MiB of memory", max_memory >> 20),
                ));
            }
            if !self.pump(unsent) {
                return Err(self.post_mortem());
            }
        }
    }

    /// Waits up to a tick, and moves bytes through the pipes. False once its output has ended.
    fn pump(&mut self, unsent: &mut &[u8]) -> bool {
        if let Some(stdin) = self.stdin.as_mut().filter(|_| !unsent.is_empty()) {
            match stdin.write(unsent) {
                Ok(written) => *unsent = &unsent[written..],
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.stdin = None,
                Err(_) => {}
            }
        }
        let mut pipes = vec![PollFd::new(&self.stdout, PollFlags::IN)];
        pipes.extend(self.stderr.iter().map(|stderr| PollFd::new(stderr, PollFlags::IN)));
        pipes.extend(
            self.stdin
                .iter()
                .filter(|_| !unsent.is_empty())
                .map(|stdin| PollFd::new(stdin, PollFlags::OUT)),
        );
        let ready = poll(&mut pipes, Timespec::try_from(TICK).ok().as_ref());
        if pipes.get(1).is_some_and(|pipe| !pipe.revents().is_empty()) {
            self.read_stderr();
        }
        match self.stdout.read(&mut self.chunk) {
            Ok(read) => {
                self.output.extend_from_slice(&self.chunk[..read]);
                read > 0
            }
            // A child of its own can hold the pipe open after it has died.
            Err(_) => ready != Ok(0) || !matches!(self.child.try_wait(), Ok(Some(_))),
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

    fn resident_bytes(&mut self) -> u64 {
        let only_memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, only_memory);
        self.memory_checked = Instant::now();
        let leader = sysinfo::Pid::from_u32(self.child.id());
        let lineage = |pid| {
            std::iter::successors(Some(pid), |&pid| self.system.process(pid)?.parent()).take(64)
        };
        let family = self
            .system
            .processes()
            .iter()
            .filter(|&(&pid, _)| lineage(pid).any(|pid| pid == leader));
        family.map(|(_, process)| process.memory()).sum()
    }

    fn post_mortem(&mut self) -> Halt {
        self.wait_briefly();
        self.kill();
        let status =
            self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let words = String::from_utf8_lossy(&self.last_words);
        let mut lines: Vec<_> = words.trim().lines().collect();
        if lines.len() > 3 {
            lines.splice(1..lines.len() - 1, ["..."]);
        }
        broke_down(Symptom::Crashes, &format!("the process ended ({status}) {}", lines.join("\n")))
    }

    fn wait_briefly(&mut self) {
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && started.elapsed() < 10 * TICK {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn kill(&mut self) {
        // The group is gone already if the adapter ended and left no children.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
        self.read_stderr();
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
