//! A whole Kafka client under test, as a child process or on a thread of this one.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::in_process::catching;
use crate::conform::failure::{Failure, Symptom};
use crate::conform::role::{Halt, Patience, Watch};

/// How often a thread's watch is asked.
const TICK: Duration = Duration::from_millis(5);

/// A consumer or a producer, which answers one request at a time.
pub trait Client<Request, Reply> {
    /// How long to wait for a reply.
    fn timeout(&self, patience: Patience) -> Duration;

    /// Its reply, or `None` if `watch` gives up.
    fn ask(
        &mut self,
        request: &Request,
        timeout: Duration,
        watch: &mut dyn FnMut() -> Watch,
    ) -> Result<Option<Reply>, Halt>;

    /// Makes the next request meet a fresh program.
    fn stop(&mut self);
}

#[cfg(feature = "process")]
impl<Request, Reply> Client<Request, Reply> for super::child::Program
where
    Request: serde::Serialize,
    Reply: serde::de::DeserializeOwned,
{
    fn timeout(&self, patience: Patience) -> Duration {
        self.timeout(patience)
    }

    fn ask(
        &mut self,
        request: &Request,
        timeout: Duration,
        watch: &mut dyn FnMut() -> Watch,
    ) -> Result<Option<Reply>, Halt> {
        self.send(request)?;
        self.receive(timeout, watch)
    }

    fn stop(&mut self) {
        self.stop();
    }
}

type Answerer<Request, Reply> = Box<dyn FnMut(&Request) -> Reply>;
type Channels<Request, Reply> = (Sender<Request>, Receiver<Result<Reply, Failure>>);

/// A client on a thread, which is left behind if it never returns.
pub struct InThread<Request, Reply> {
    make: Arc<dyn Fn() -> Answerer<Request, Reply> + Send + Sync>,
    running: Option<Channels<Request, Reply>>,
}

impl<Request: Send + 'static, Reply: Send + 'static> InThread<Request, Reply> {
    /// Each new thread calls `make` once, and then `answer` for each request.
    pub fn new<C: 'static>(
        make: impl Fn() -> C + Send + Sync + 'static,
        answer: fn(&mut C, &Request) -> Reply,
    ) -> Self {
        let make = move || -> Answerer<Request, Reply> {
            let mut client = make();
            Box::new(move |request| answer(&mut client, request))
        };
        Self { make: Arc::new(make), running: None }
    }

    fn start(&self) -> Result<Channels<Request, Reply>, Halt> {
        let ((requests, inbox), (outbox, replies)) = (mpsc::channel(), mpsc::channel());
        let make = self.make.clone();
        let serve = move || {
            let mut answer = make();
            for request in inbox {
                let _ = outbox.send(catching(|| answer(&request)));
            }
        };
        let spawned = std::thread::Builder::new().spawn(serve);
        spawned.map_err(|error| Halt::CannotRun(format!("cannot start a thread: {error}")))?;
        Ok((requests, replies))
    }
}

impl<Request, Reply> Client<Request, Reply> for InThread<Request, Reply>
where
    Request: Clone + Send + 'static,
    Reply: Send + 'static,
{
    fn timeout(&self, patience: Patience) -> Duration {
        patience.with(Patience::DEFAULT_TIMEOUT)
    }

    fn ask(
        &mut self,
        request: &Request,
        timeout: Duration,
        watch: &mut dyn FnMut() -> Watch,
    ) -> Result<Option<Reply>, Halt> {
        let (requests, replies) = self.running.take().map_or_else(|| self.start(), Ok)?;
        // If the thread has ended, the lack of a reply says so.
        let _ = requests.send(request.clone());
        let mut started = Instant::now();
        let reply = loop {
            match replies.recv_timeout(TICK) {
                Ok(reply) => break reply,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Halt::CannotRun("the client panicked as it was made".into()));
                }
                Err(RecvTimeoutError::Timeout) => match watch() {
                    Watch::GiveUp => return Ok(None),
                    Watch::Progress => started = Instant::now(),
                    Watch::Wait if started.elapsed() < timeout => {}
                    Watch::Wait => {
                        let actual = format!("no reply within {timeout:?}");
                        break Err(Failure::breakdown(Symptom::HANGS, &actual));
                    }
                },
            }
        };
        self.running = reply.is_ok().then_some((requests, replies));
        reply.map(Some).map_err(Halt::BrokeDown)
    }

    fn stop(&mut self) {
        self.running = None;
    }
}
