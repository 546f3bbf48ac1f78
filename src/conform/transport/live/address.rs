//! Decides, from its spelling alone, whether an address may be connected to.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use super::Error;
use crate::kafka::text::printable;

/// A host and a port, as a user types them or a broker advertises them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

/// Where a client may connect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// To `localhost` and to loopback addresses. No name is ever looked up.
    #[default]
    Loopback,
    /// Anywhere, as the user has said that the broker is their own test broker.
    OwnTestBroker,
}

impl Reach {
    /// Whether a client may connect to `address`. This uses no network.
    pub fn allows(self, address: &Address) -> bool {
        self == Self::OwnTestBroker || address.on_loopback().is_some()
    }

    /// The sockets to try. Every connection is made to one of these.
    pub(super) fn sockets(self, address: &Address) -> Result<Vec<SocketAddr>, Error> {
        if !self.allows(address) {
            return Err(Error::NotLoopback(address.clone()));
        }
        let look_up = || (&*address.host, address.port).to_socket_addrs().map(Vec::from_iter);
        let sockets = address.on_loopback().map_or_else(look_up, Ok);
        sockets.map_err(|error| Error::Unreachable(address.clone(), error))
    }
}

impl Address {
    fn on_loopback(&self) -> Option<Vec<SocketAddr>> {
        let name = self.host.strip_suffix('.').unwrap_or(&self.host);
        let hosts = match self.host.parse::<IpAddr>() {
            Ok(ip) if ip.to_canonical().is_loopback() => vec![ip],
            _ if name.eq_ignore_ascii_case("localhost") => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => return None,
        };
        Some(hosts.into_iter().map(|ip| SocketAddr::new(ip, self.port)).collect())
    }

    /// An address as it stands in a metadata response.
    pub(super) fn advertised(host: &str, port: i32) -> Self {
        Self { host: host.trim_matches(['[', ']']).into(), port: port.try_into().unwrap_or(0) }
    }
}

impl From<SocketAddr> for Address {
    fn from(socket: SocketAddr) -> Self {
        Self { host: socket.ip().to_string(), port: socket.port() }
    }
}

/// Text that is not `HOST:PORT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAddress;

impl fmt::Display for BadAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("give one HOST:PORT with no scheme, such as localhost:9092 or [::1]:9092")
    }
}

impl std::error::Error for BadAddress {}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        if let Ok(socket) = text.trim().parse::<SocketAddr>() {
            return Ok(socket.into());
        }
        let (host, port) = text.trim().rsplit_once(':').ok_or(BadAddress)?;
        if host.is_empty() || host.contains([':', '/', ',', ' ', '[']) {
            return Err(BadAddress);
        }
        Ok(Self { host: host.into(), port: port.parse().map_err(|_| BadAddress)? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = (printable(&self.host), self.port);
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
