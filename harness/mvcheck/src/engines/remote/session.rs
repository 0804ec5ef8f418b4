//! What a vendor implements for one connection.

use mvcheck_sim::Wait;
use mvcheck_sql::{Reply, Sql};

use super::error::ClientError;

/// A statement, and what a session needs to know of the other connections.
pub struct Request {
    pub sql: Sql,
    /// Unless it is to the end, the scenario goes on while the statement runs, so that may wait for a lock.
    pub wait: Wait,
    /// Another of the scenario's connections may hold a lock.
    pub contended: bool,
    /// The server or a statement was killed in this scenario, and what was half done may still hold locks.
    pub recovering: bool,
}

/// One open connection. It lives on a thread of its own, and so may block.
pub trait ServerConnection: Send + 'static {
    /// The server's number for this connection.
    fn id(&self) -> u32;

    fn run(&mut self, request: &Request) -> Result<Reply, ClientError>;

    /// How many rows the last statement wrote or returned, if the server has said.
    fn row_count(&self) -> Option<u64> {
        None
    }
}
