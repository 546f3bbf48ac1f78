//! Runs a program as a child process, and contains it when it crashes, hangs or runs wild.

mod pipes;
pub(in crate::conform) mod usage;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::conform::failure::{Failure, Symptom};
use crate::conform::protocol::{self, Greeting};
pub use crate::conform::role::Watch;
use crate::conform::role::{Halt, Patience};
use crate::kafka::text::printable;
use pipes::Running;

/// Leaves time for a runtime to start, or a script to compile.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// How to start a program, and what it may take.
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
        Self { command, directory: None, timeout: Patience::DEFAULT_TIMEOUT, max_memory: 1 << 30 }
    }
}

/// A program that speaks the protocol. It is started again after a breakdown, and stopped with its
/// children when dropped.
pub struct Program {
    launch: Launch,
    greeting: Greeting,
    running: Option<Running>,
    /// The id of the next request, and that of the next reply.
    next_request: u64,
    next_reply: u64,
}

impl Program {
    /// Starts the program and reads its greeting.
    pub fn start(launch: Launch) -> Result<Self, Halt> {
        let (running, greeting) = start(&launch)?;
        Ok(Self { launch, greeting, running: Some(running), next_request: 0, next_reply: 0 })
    }

    /// What it declared.
    pub fn greeting(&self) -> &Greeting {
        &self.greeting
    }

    /// False if the next request will start it again.
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// How long to wait for a reply.
    pub fn timeout(&self, patience: Patience) -> Duration {
        patience.with(self.launch.timeout)
    }

    /// Queues `request` with the next id. It is written while [`receive`](Self::receive) waits.
    ///
    /// The protocol promises a program one request at a time, so queue several only for one that
    /// is known to read ahead safely.
    pub fn send(&mut self, request: &impl Serialize) -> Result<(), Halt> {
        #[derive(Serialize)]
        struct Numbered<'a, T> {
            id: u64,
            #[serde(flatten)]
            request: &'a T,
        }
        let running = match &mut self.running {
            Some(running) => running,
            stopped => stopped.insert(start(&self.launch)?.0),
        };
        let request = Numbered { id: self.next_request, request };
        self.next_request += 1;
        protocol::send(running.outbox(), &request)
            .map_err(|error| Halt::CannotRun(format!("a request cannot be written: {error}")))
    }

    /// The reply to the oldest open request, or `None` if `watch` gives up. The request is then
    /// still open, so the caller must wait again or [`stop`](Self::stop) the program.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        timeout: Duration,
        watch: &mut dyn FnMut() -> Watch,
    ) -> Result<Option<T>, Halt> {
        let Some(running) = &mut self.running else {
            return Err(Halt::CannotRun("no request is open".into()));
        };
        let line = running.next_line(timeout, watch);
        let parse = |line: Vec<u8>| parse_reply(&line, self.next_reply);
        match line.and_then(|line| line.map(parse).transpose()) {
            Ok(reply) => {
                self.next_reply += u64::from(reply.is_some());
                Ok(reply)
            }
            Err(halt) => {
                self.stop();
                Err(halt)
            }
        }
    }

    /// The reply to the oldest open request, with nothing else to watch.
    pub fn wait<T: DeserializeOwned>(&mut self, timeout: Duration) -> Result<T, Halt> {
        Ok(self.receive(timeout, &mut || Watch::Wait)?.expect("only the watch gives up"))
    }

    /// Kills it with its children. The next request starts it again.
    pub fn stop(&mut self) {
        if let Some(mut running) = self.running.take() {
            running.kill();
        }
        self.next_reply = self.next_request;
    }
}

fn start(launch: &Launch) -> Result<(Running, Greeting), Halt> {
    let program = launch.command.first().map(|word| printable(&word.to_string_lossy()));
    let cannot_run = |reason: &dyn std::fmt::Display| {
        Halt::CannotRun(format!("cannot start `{}`: {reason}", program.as_deref().unwrap_or("")))
    };
    let mut running = Running::spawn(launch).map_err(|error| cannot_run(&error))?;
    let greeting = match running.next_line(START_TIMEOUT.max(launch.timeout), &mut || Watch::Wait) {
        Ok(line) => parse_greeting(&line.unwrap_or_default()),
        Err(Halt::BrokeDown(failure)) if failure.symptom == Symptom::CRASHES => {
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
            for line in running.last_words().lines() {
                problem += &format!("\n  | {}", printable(line));
            }
            Err(cannot_run(&problem))
        }
    }
}

fn parse_greeting(line: &[u8]) -> Result<Greeting, String> {
    let greeting: Greeting = serde_json::from_slice(line).map_err(|error| {
        let error = printable(&error.to_string());
        format!("its first line is no greeting ({error}): {}", excerpt(line))
    })?;
    match greeting.protocol {
        protocol::VERSION => Ok(greeting),
        other => Err(format!("it speaks protocol {other}, and this is {}", protocol::VERSION)),
    }
}

fn parse_reply<T: DeserializeOwned>(line: &[u8], id: u64) -> Result<T, Halt> {
    #[derive(Deserialize)]
    struct Numbered {
        id: Option<u64>,
    }
    let both = serde_json::from_slice(line)
        .and_then(|numbered: Numbered| Ok((numbered.id, serde_json::from_slice(line)?)));
    let problem = match both {
        Ok((given, reply)) if given == Some(id) => return Ok(reply),
        Ok(_) => format!("a reply without the request's id, {id}"),
        Err(error) => format!("a line that is no reply ({error})"),
    };
    let failure = Failure::breakdown(Symptom::BABBLES, &format!("{problem}: {}", excerpt(line)));
    Err(Halt::BrokeDown(failure))
}

fn excerpt(line: &[u8]) -> String {
    printable(String::from_utf8_lossy(&line[..line.len().min(200)]).trim())
}
