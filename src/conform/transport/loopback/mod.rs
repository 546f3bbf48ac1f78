//! A Kafka broker inside this process, for one client under test.
//!
//! It binds 127.0.0.1 on a free port, leads every partition and coordinates every group. It knows
//! only the envelope of the protocol. What the partitions hold is up to a [`Role`].

mod cluster;
mod connection;
mod fetch;
mod group;

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use kafka_protocol::messages::{
    InitProducerIdRequest, InitProducerIdResponse, ProduceRequest, ProduceResponse,
};

pub use fetch::{Fetch, Given, Wanted};

/// How many partitions each topic has.
pub const PARTITIONS: i32 = 16;
/// Past this many open connections, the oldest is closed.
const MAX_CONNECTIONS: usize = 128;

/// What stands behind the broker. Each connection calls it from a thread of its own.
pub trait Role: Send + Sync {
    /// One answer for each partition of `fetch`, in its order. It may wait as the fetch allows.
    fn fetch(&self, fetch: &Fetch) -> Vec<Given> {
        thread::sleep(fetch.max_wait.min(Duration::from_millis(100)));
        fetch.partitions.iter().map(|wanted| Given::nothing_at(wanted.offset)).collect()
    }

    /// The offsets of a partition, for ListOffsets and the like.
    fn offsets(&self, _topic: &str, _partition: i32) -> Offsets {
        Offsets::default()
    }

    /// Where a group is to go on in a partition. Commits are acknowledged and change nothing.
    fn committed(&self, _topic: &str, _partition: i32) -> Option<i64> {
        None
    }

    /// Answers Produce, from version 3. From version 13 the broker fills in the names of the
    /// request's topics, and the ids of the response's.
    fn produce(&self, _request: ProduceRequest, _version: i16) -> Answer<ProduceResponse> {
        Answer::Disconnect
    }

    /// Answers InitProducerId.
    fn init_producer_id(&self, _request: InitProducerIdRequest) -> Answer<InitProducerIdResponse> {
        Answer::Disconnect
    }
}

/// What the broker does about a request.
pub enum Answer<Response> {
    /// It sends this response.
    Send(Response),
    /// It sends none, as for a produce request with `acks=0`.
    Silence,
    /// It closes the connection.
    Disconnect,
}

/// The ends of a partition.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Offsets {
    pub log_start: i64,
    pub last_stable: i64,
    pub high_watermark: i64,
}

/// A running broker. Dropping it closes the port and every connection.
pub struct Loopback {
    broker: Arc<Broker>,
    acceptor: Option<JoinHandle<()>>,
}

/// What the connections share.
struct Broker {
    address: SocketAddr,
    role: Arc<dyn Role>,
    /// A topic's id follows from its place in this list.
    topics: Mutex<Vec<String>>,
    complaint: Mutex<Option<String>>,
    stopping: AtomicBool,
}

impl Loopback {
    /// Starts a broker that has no topics yet.
    pub fn start(role: Arc<dyn Role>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (topics, complaint, stopping) = Default::default();
        let address = listener.local_addr()?;
        let broker = Arc::new(Broker { address, role, topics, complaint, stopping });
        let shared = broker.clone();
        let acceptor = thread::Builder::new().spawn(move || accept(&listener, &shared))?;
        Ok(Self { broker, acceptor: Some(acceptor) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.broker.address
    }

    /// Adds a topic of [`PARTITIONS`] partitions, unless it is there already.
    pub fn create_topic(&self, name: &str) {
        let mut topics = locked(&self.broker.topics);
        if !topics.iter().any(|known| known == name) {
            topics.push(name.into());
        }
    }

    /// Why it last closed a connection on a request, if it has since this was last asked.
    pub fn take_complaint(&self) -> Option<String> {
        locked(&self.broker.complaint).take()
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        self.broker.stopping.store(true, Ordering::SeqCst);
        // Only a connection wakes the thread that waits for one.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address()), self.acceptor.take())
        {
            let _ = acceptor.join();
        }
    }
}

fn accept(listener: &TcpListener, broker: &Arc<Broker>) {
    let mut open: VecDeque<Weak<TcpStream>> = VecDeque::new();
    let close = |stream: Weak<TcpStream>| {
        let _ = stream.upgrade().map(|stream| stream.shutdown(Shutdown::Both));
    };
    for stream in listener.incoming().take_while(|_| !broker.stopping.load(Ordering::SeqCst)) {
        open.retain(|stream| stream.strong_count() > 0);
        if stream.is_err() || open.len() >= MAX_CONNECTIONS {
            open.pop_front().map(close);
        }
        let Ok(stream) = stream.map(Arc::new) else {
            // The process is likely out of file descriptors, and must not spin.
            thread::sleep(Duration::from_millis(10));
            continue;
        };
        open.push_back(Arc::downgrade(&stream));
        let broker = broker.clone();
        // Without a thread the connection closes, and the client tries again.
        let _ = thread::Builder::new().spawn(move || connection::serve(&stream, &broker));
    }
    open.into_iter().for_each(close);
}

/// A thread that panicked leaves none of the broker's or a role's state half changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
