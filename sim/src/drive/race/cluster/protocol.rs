//! The messages between clients and the server: datagrams, which the network may delay, reorder or lose.

use std::any::Any;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use madsim::net::Endpoint;
use mvcheck_sql::{Connection, Step};

/// An address on madsim's network. No real socket is ever opened.
pub const SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(10, 0, 0, 1)), 2881);
/// The tag of every request. A reply, which is an outcome, has its request's number.
pub const REQUESTS: u64 = 0;

pub fn client_ip(connection: Connection) -> IpAddr {
    Ipv4Addr::new(10, 0, 1, connection.0).into()
}

pub struct RequestMessage {
    /// A statement or a disconnect.
    pub step: Step,
    /// Rises with each request of a client, so that the server can ignore one that arrives late.
    pub number: u64,
}

pub async fn bind(address: SocketAddr) -> Endpoint {
    Endpoint::bind(address).await.expect("a node binds its own address, once")
}

/// As with any datagram, the sender does not learn whether it arrived.
pub async fn send(from: &Endpoint, to: SocketAddr, tag: u64, message: impl Any + Send + Sync) {
    _ = from.send_to_raw(to, tag, Box::new(message)).await;
}

pub async fn receive<T: Any>(at: &Endpoint, tag: u64) -> Option<(T, SocketAddr)> {
    let (payload, sender) = at.recv_from_raw(tag).await.ok()?;
    Some((*payload.downcast().ok()?, sender))
}
