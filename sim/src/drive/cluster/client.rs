//! A client node. It behaves as an application behind a connection pool does: it times out, reconnects and goes on.

use std::net::SocketAddr;
use std::time::Duration;

use madsim::net::Endpoint;
use madsim::time::timeout;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Connection, Control};

use super::wire::{self, Body, Reply, Request};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(8);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Client {
    connection: Connection,
    endpoint: Endpoint,
    requests_sent: u64,
    /// Its login and session settings, which it repeats on each new connection.
    greeting: Vec<Action>,
    transaction: Transaction,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transaction {
    None,
    Open,
    /// It went with its connection. The rest of its statements are left out.
    Broken,
}

impl Client {
    /// To be called on the client's own node.
    pub async fn new(connection: Connection) -> Self {
        let endpoint = wire::bind(SocketAddr::new(wire::client_ip(connection), 0)).await;
        let (greeting, transaction) = (Vec::new(), Transaction::None);
        Self { connection, endpoint, requests_sent: 0, greeting, transaction }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.transaction != Transaction::None
    }

    pub async fn take(&mut self, action: Action) {
        let statement = action.sql().map(|sql| &sql.statement);
        let hangs_up = matches!(action, Action::Control(Control::Disconnect | Control::Login(_)));
        if hangs_up {
            self.greeting.clear();
        }
        if hangs_up || statement == Some(&Statement::Begin) {
            self.transaction = Transaction::None;
        }
        let is_left_out = self.transaction == Transaction::Broken && statement.is_some();
        let has_ended = !is_left_out && self.deliver(&action).await;
        match (statement, &action) {
            (Some(Statement::Begin), _) if has_ended => self.transaction = Transaction::Open,
            (Some(Statement::Begin), _) => self.transaction = Transaction::Broken,
            (Some(Statement::Commit | Statement::Rollback), _) => self.transaction = Transaction::None,
            (Some(Statement::Set(_)), _) | (_, Action::Control(Control::Login(_))) => self.greeting.push(action),
            _ => {}
        }
    }

    /// Whether the action is known to have ended. A statement is sent again only if it certainly never began.
    /// A control always is, since it may be what ends a fault.
    async fn deliver(&mut self, action: &Action) -> bool {
        loop {
            let reply = self.ask(Body::Take(action.clone().into()), STATEMENT_TIMEOUT).await;
            if reply == Some(Reply::Ended) {
                return true;
            }
            self.reconnect().await;
            let may_repeat = reply.is_some() && self.transaction != Transaction::Broken;
            if !may_repeat && action.sql().is_some() {
                return false;
            }
        }
    }

    async fn reconnect(&mut self) {
        if self.transaction == Transaction::Open {
            self.transaction = Transaction::Broken;
        }
        while self.ask(Body::Connect(self.greeting.clone()), CONNECT_TIMEOUT).await.is_none() {}
    }

    async fn ask(&mut self, body: Body, patience: Duration) -> Option<Reply> {
        self.requests_sent += 1;
        let (connection, number) = (self.connection, self.requests_sent);
        let request = Request { connection, number, body };
        wire::send(&self.endpoint, wire::SERVER, wire::REQUESTS, request).await;
        let received = timeout(patience, wire::receive(&self.endpoint, number)).await;
        received.ok().flatten().map(|(reply, _)| reply)
    }
}
