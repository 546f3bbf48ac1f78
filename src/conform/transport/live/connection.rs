//! One TCP connection to a broker, with one request at a time.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};

use super::{Address, Error, Reach};
use crate::conform::interrupt;

/// Far above the most that any request here asks for.
const MAX_RESPONSE: usize = 16 << 20;
/// How often a wait looks for an interrupt.
const POLL: Duration = Duration::from_millis(100);

/// How long to wait for an answer.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub timeout: Duration,
    /// False while topics are made or deleted, so that none is left behind.
    pub interruptible: bool,
}

pub(super) struct Connection {
    stream: TcpStream,
    correlation_id: i32,
}

impl Connection {
    pub fn open(address: &Address, reach: Reach, timeout: Duration) -> Result<Self, Error> {
        let mut failure = None;
        for socket in reach.sockets(address)? {
            match TcpStream::connect_timeout(&socket, timeout).and_then(Self::over) {
                Ok(connection) => return Ok(connection),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let failure = failure.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into());
        Err(Error::Unreachable(address.clone(), failure))
    }

    fn over(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(POLL))?;
        stream.set_write_timeout(Some(POLL))?;
        Ok(Self { stream, correlation_id: 0 })
    }

    /// After an error the connection is of no further use.
    pub fn call<R: Request>(
        &mut self,
        request: &R,
        version: i16,
        wait: Wait,
    ) -> Result<R::Response, Error> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.correlation_id)
            .with_client_id(Some("batchfuzz".into()));
        let mut frame = vec![0; 4];
        let encoded = header.encode(&mut frame, R::header_version(version));
        encoded.and_then(|()| request.encode(&mut frame, version)).map_err(garbled)?;
        let size = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&size.to_be_bytes());

        let started = Instant::now();
        self.transfer(frame.len(), started, wait, |stream, done| stream.write(&frame[done..]))?;
        let mut response = self.receive(started, wait)?;
        let header_version = R::Response::header_version(version);
        let header = ResponseHeader::decode(&mut response, header_version).map_err(garbled)?;
        if header.correlation_id != self.correlation_id {
            return Err(garbled("it has the wrong correlation id"));
        }
        R::Response::decode(&mut response, version).map_err(garbled)
    }

    fn receive(&mut self, started: Instant, wait: Wait) -> Result<Bytes, Error> {
        let mut size = [0; 4];
        self.transfer(4, started, wait, |stream, done| stream.read(&mut size[done..]))?;
        // A TLS alert or handshake opens with its type and the major version 3.
        if let [0x15 | 0x16, 0x03, ..] = size {
            return Err(Error::NeedsTls);
        }
        let size = u32::from_be_bytes(size) as usize;
        if size > MAX_RESPONSE {
            return Err(garbled(format!("it claims {size} bytes")));
        }
        let mut body = vec![0; size];
        self.transfer(size, started, wait, |stream, done| stream.read(&mut body[done..]))?;
        Ok(body.into())
    }

    /// Calls `step` with the count of bytes so far, until it has moved `size` of them.
    fn transfer(
        &mut self,
        size: usize,
        started: Instant,
        wait: Wait,
        mut step: impl FnMut(&mut TcpStream, usize) -> io::Result<usize>,
    ) -> Result<(), Error> {
        use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
        let mut done = 0;
        while done < size {
            if wait.interruptible && interrupt::requested() {
                return Err(Error::Interrupted);
            }
            match step(&mut self.stream, done) {
                Ok(moved @ 1..) => done += moved,
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                _ => return Err(Error::Closed),
            }
            if done < size && started.elapsed() > wait.timeout {
                return Err(Error::TimedOut);
            }
        }
        Ok(())
    }
}

pub(super) fn garbled(why: impl ToString) -> Error {
    Error::Garbled(why.to_string())
}
