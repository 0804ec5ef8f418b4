//! A client node. It behaves as an application behind a connection pool does: it times out, reconnects and goes on.

use std::net::SocketAddr;
use std::time::Duration;

use madsim::net::Endpoint;
use madsim::time::timeout;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Connection, Control};

use super::protocol::{self, MessageBody, ReplyMessage, RequestMessage};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(8);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct NodeClient {
    connection: Connection,
    endpoint: Endpoint,
    requests_sent: u64,
    /// Its login and session settings, which it repeats on each new connection.
    session_setup: Vec<Action>,
    transaction: TransactionState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TransactionState {
    None,
    Open,
    /// Its connection was lost. The rest of its statements are skipped.
    Broken,
}

impl NodeClient {
    /// To be called on the client's own node.
    pub async fn new(connection: Connection) -> Self {
        let endpoint = protocol::bind(SocketAddr::new(protocol::client_ip(connection), 0)).await;
        let session_setup = Vec::new();
        let transaction = TransactionState::None;
        Self { connection, endpoint, requests_sent: 0, session_setup, transaction }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.transaction != TransactionState::None
    }

    pub async fn take(&mut self, action: Action) {
        let statement = action.sql().map(|sql| &sql.statement);
        let disconnects = matches!(action, Action::Control(Control::Disconnect | Control::Login(_)));
        if disconnects {
            self.session_setup.clear();
        }
        if disconnects || statement == Some(&Statement::Begin) {
            self.transaction = TransactionState::None;
        }
        let is_left_out = self.transaction == TransactionState::Broken && statement.is_some();
        let has_ended = !is_left_out && self.execute(&action).await;
        match (statement, &action) {
            (Some(Statement::Begin), _) if has_ended => self.transaction = TransactionState::Open,
            (Some(Statement::Begin), _) => self.transaction = TransactionState::Broken,
            (Some(Statement::Commit | Statement::Rollback), _) => self.transaction = TransactionState::None,
            (Some(Statement::Set(_)), _) | (_, Action::Control(Control::Login(_))) => self.session_setup.push(action),
            _ => {}
        }
    }

    /// Whether the action is known to have ended. A statement is sent again only if it certainly never began.
    /// A control always is, since it may be what ends a fault.
    async fn execute(&mut self, action: &Action) -> bool {
        loop {
            let reply = self.call(MessageBody::Take(action.clone().into()), STATEMENT_TIMEOUT).await;
            if reply == Some(ReplyMessage::Ended) {
                return true;
            }
            self.reconnect().await;
            let may_repeat = reply.is_some() && self.transaction != TransactionState::Broken;
            if !may_repeat && action.sql().is_some() {
                return false;
            }
        }
    }

    async fn reconnect(&mut self) {
        if self.transaction == TransactionState::Open {
            self.transaction = TransactionState::Broken;
        }
        while self.call(MessageBody::Connect(self.session_setup.clone()), CONNECT_TIMEOUT).await.is_none() {}
    }

    async fn call(&mut self, body: MessageBody, time_max: Duration) -> Option<ReplyMessage> {
        self.requests_sent += 1;
        let connection = self.connection;
        let number = self.requests_sent;
        let request = RequestMessage { connection, number, body };
        protocol::send(&self.endpoint, protocol::SERVER, protocol::REQUESTS, request).await;
        let received = timeout(time_max, protocol::receive(&self.endpoint, number)).await;
        received.ok().flatten().map(|(reply, _)| reply)
    }
}
