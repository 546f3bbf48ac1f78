//! Runs a [`Consumer`] on a thread, which is left behind if it never returns.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::Consumer;
use super::probe::Client;
use super::protocol::{Reply, Request};
use crate::conform::failure::{Failure, Symptom};
use crate::conform::protocol::Refusal;
use crate::conform::role::{Halt, Patience, Watch};
use crate::conform::transport::in_process::catching;

const TIMEOUT: Duration = Duration::from_secs(5);
const BRIEF_TIMEOUT: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(5);

type Channels = (Sender<Request>, Receiver<Result<Reply, Failure>>);

pub struct InThread<C> {
    make: Arc<dyn Fn() -> C + Send + Sync>,
    running: Option<Channels>,
}

impl<C: Consumer + 'static> InThread<C> {
    pub fn new(make: impl Fn() -> C + Send + Sync + 'static) -> Self {
        Self { make: Arc::new(make), running: None }
    }

    fn start(&self) -> Result<Channels, Halt> {
        let ((requests, inbox), (outbox, replies)) = (mpsc::channel(), mpsc::channel());
        let make = self.make.clone();
        let serve = move || {
            let mut consumer = make();
            for request in inbox {
                let reply = catching(|| match consumer.consume(&request) {
                    Ok(records) => Reply { records, ..Reply::default() },
                    Err(error) => {
                        let message = Some(error.to_string());
                        Reply {
                            error: Some(Refusal { message, ..Refusal::default() }),
                            ..Reply::default()
                        }
                    }
                });
                let _ = outbox.send(reply);
            }
        };
        let spawned = std::thread::Builder::new().spawn(serve);
        spawned.map_err(|error| Halt::CannotRun(format!("cannot start a thread: {error}")))?;
        Ok((requests, replies))
    }
}

impl<C: Consumer + 'static> Client for InThread<C> {
    fn timeout(&self, patience: Patience) -> Duration {
        if patience == Patience::Brief { BRIEF_TIMEOUT } else { TIMEOUT }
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
                    return Err(Halt::CannotRun("the consumer panicked as it was made".into()));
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
