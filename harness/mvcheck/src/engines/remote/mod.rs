//! What every engine behind a client library shares: connections, deadlines, and statements that wait.
//!
//! A vendor supplies a [`Server`] and its [`ServerConnection`]; [`Remote`] makes a [`Transport`] of them.

mod client;
mod error;
pub mod guard;
mod server;
mod session;

use std::collections::BTreeMap;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use mvcheck_sim::{Transport, Wait};
use mvcheck_sql::ast::{SessionSetting, Statement};
use mvcheck_sql::{
    Connection, Control, Dialect, EngineError, ErrorKind, Name, Outcome, Profile, Reply, Sql, Uncertainty, system,
};

pub use self::client::Client;
pub use self::error::{ClientError, ConnectionLoss};
pub use self::server::{Server, scratch_name};
pub use self::session::{Request, ServerConnection};
use super::deadline::{self, Deadline};
use super::limits::within_limits;

/// How long a submitted statement gets before it is reported as waiting: more than unblocked DDL takes.
const BLOCKED_AFTER: Duration = Duration::from_secs(1);
/// The same for a write.
const WRITE_BLOCKED_AFTER: Duration = Duration::from_millis(100);
/// The same for a statement that is submitted so that something else can happen in the middle of it.
const IN_PROGRESS_AFTER: Duration = Duration::from_millis(5);
/// How long to wait for a connection to close, or for a scratch database to go when the run ends.
pub const CLEANUP_TIME: Duration = Duration::from_secs(10);

struct OpenConnection<S> {
    client: Client<S>,
    running: Option<Receiver<Result<Reply, ClientError>>>,
    maybe_in_transaction: bool,
}

pub struct Remote<S: Server> {
    server: S,
    connections: BTreeMap<Connection, OpenConnection<S::Session>>,
    deadline: Duration,
    tainted: bool,
    recovering: bool,
}

impl<S: Server> Remote<S> {
    pub fn new(server: S, deadline: Duration) -> Self {
        Self { server, connections: BTreeMap::new(), deadline, tainted: false, recovering: false }
    }

    pub fn profile(&self) -> &Profile {
        self.server.profile()
    }

    fn open(&mut self, connection: Connection, user: &Name) -> Result<Outcome, EngineError> {
        match self.server.connect(user)? {
            Ok(client) => {
                self.connections
                    .insert(connection, OpenConnection { client, running: None, maybe_in_transaction: false });
                Ok(Outcome::done())
            }
            // No rule is about mvcheck's own login, unless the server has lost the scratch database.
            Err(ClientError::Sql(error)) if user.is(system::ROOT) && error.kind != ErrorKind::NoSuchObject => {
                Err(EngineError::Unavailable(format!("the server refused a new connection: {error}")))
            }
            Err(cause) => self.failed(connection, cause),
        }
    }

    /// Returns once the connection's locks are released, so that the next step does not race with its end.
    fn close(&mut self, connection: Connection) {
        let Some(open) = self.connections.remove(&connection) else { return };
        if open.running.is_some() {
            self.server.kill_connection(open.client.id());
        }
        if open.running.is_some() || open.maybe_in_transaction {
            let request =
                Request { sql: Statement::Rollback.into(), wait: Wait::ToTheEnd, contended: false, recovering: false };
            let ended = open.client.start(move |session| session.run(&request));
            let _ = Deadline::after(CLEANUP_TIME.min(self.deadline)).receive(&ended);
        }
    }

    /// Lets abandoned work end one way or the other, so that it does not take effect some steps later.
    fn wait_for_abandoned_work(&mut self) -> Result<(), EngineError> {
        self.recovering = true;
        Deadline::after(self.deadline).poll(|| Ok((!self.server.is_busy()?).then_some(()))).map(drop)
    }

    fn close_all(&mut self) {
        // Those that wait go first, or closing the others would let them finish.
        let mut connections: Vec<_> = self.connections.iter().map(|(id, open)| (open.running.is_none(), *id)).collect();
        connections.sort();
        for (_, connection) in connections {
            self.close(connection);
        }
    }

    /// Sends a statement. The outcome is `Waiting` unless the connection could not be opened.
    fn start(&mut self, connection: Connection, sql: &Sql, wait: Wait) -> Result<Outcome, EngineError> {
        let sent = self.server.statement_to_send(sql)?;
        let contended = (self.connections.iter())
            .any(|(other, open)| *other != connection && (open.maybe_in_transaction || open.running.is_some()));
        let Some(open) = self.connections.get_mut(&connection) else {
            return match self.open(connection, &system::ROOT.into())? {
                Outcome::Done(_) => self.start(connection, sql, wait),
                refusal => Ok(refusal),
            };
        };
        if open.running.is_some() {
            return Err(EngineError::Unsupported(format!(
                "a second statement on {connection}, which is still waiting"
            )));
        }
        match sql.statement {
            Statement::Begin
            | Statement::Opaque
            | Statement::Set(SessionSetting::Other { .. } | SessionSetting::OfProfile(_)) => {
                open.maybe_in_transaction = true
            }
            Statement::Commit | Statement::Rollback => open.maybe_in_transaction = false,
            _ => {}
        }
        let request = Request { sql: sent, wait, contended, recovering: self.recovering };
        open.running = Some(open.client.start(move |session| session.run(&request)));
        Ok(Outcome::Waiting)
    }

    /// The running statement's outcome, which is `Waiting` if it has none by the deadline.
    fn wait(&mut self, connection: Connection, deadline: Deadline) -> Result<Outcome, EngineError> {
        let Some(OpenConnection { running: running @ Some(_), .. }) = self.connections.get_mut(&connection) else {
            // A restart or a crash abandoned it.
            return Ok(Outcome::Unknown(Uncertainty::LostReply));
        };
        let Some(result) = running.as_ref().map_or(Ok(None), |result| deadline.receive(result))? else {
            return Ok(Outcome::Waiting);
        };
        *running = None;
        match result {
            Ok(reply) => within_limits(Outcome::Done(reply)),
            Err(cause) => self.failed(connection, cause),
        }
    }

    fn finish(&mut self, connection: Connection) -> Result<Outcome, EngineError> {
        let deadline = Deadline::after(self.deadline);
        match self.wait(connection, deadline)? {
            Outcome::Waiting => {
                self.tainted = true;
                if let Some(open) = self.connections.remove(&connection) {
                    self.server.kill_connection(open.client.id());
                }
                Ok(deadline.hung())
            }
            outcome => Ok(outcome),
        }
    }

    fn failed(&mut self, connection: Connection, cause: ClientError) -> Result<Outcome, EngineError> {
        match cause {
            ClientError::Sql(error) => Ok(Outcome::Failed(error)),
            ClientError::Unsupported(what) => Err(EngineError::Unsupported(what)),
            ClientError::Closed(_) | ClientError::Lost(_) => {
                self.tainted = true;
                self.connections.remove(&connection);
                let loss = self.server.explain_loss(&cause)?;
                if let ConnectionLoss::Orderly(_) = loss {
                    // A server that is shutting down may be waiting for them.
                    self.close_all();
                }
                loss.outcome()
            }
        }
    }
}

impl<S: Server + Send + 'static> Transport for Remote<S> {
    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        if dialect != self.profile().dialect {
            return Err(EngineError::Unsupported(format!("the {dialect} dialect")));
        }
        self.close_all();
        self.server.reset(self.tainted)?;
        self.tainted = false;
        self.recovering = false;
        Ok(())
    }

    fn send(&mut self, connection: Connection, sql: &Sql, wait: Wait) -> Result<Outcome, EngineError> {
        let is_lengthy =
            matches!(sql.statement, Statement::Refresh(_) | Statement::PurgeLog(_) | Statement::CreateView(_));
        match (self.start(connection, sql, wait)?, wait) {
            (Outcome::Waiting, Wait::Briefly(None)) if sql.statement.written_table().is_some() => {
                self.wait(connection, Deadline::after(WRITE_BLOCKED_AFTER))
            }
            (Outcome::Waiting, Wait::Briefly(None)) if !is_lengthy => {
                self.wait(connection, Deadline::after(BLOCKED_AFTER))
            }
            (Outcome::Waiting, _) => self.resume(connection, wait),
            (refusal, _) => Ok(refusal),
        }
    }

    fn resume(&mut self, connection: Connection, wait: Wait) -> Result<Outcome, EngineError> {
        match wait {
            Wait::ToTheEnd => self.finish(connection),
            Wait::Briefly(_) => self.wait(connection, Deadline::after(IN_PROGRESS_AFTER)),
            Wait::NotAtAll => self.wait(connection, Deadline::after(Duration::ZERO)),
        }
    }

    fn row_count(&mut self, connection: Connection) -> Option<u64> {
        let client = &self.connections.get(&connection)?.client;
        client.call(Deadline::after(self.deadline), |session| Ok(session.row_count())).ok()?.ok()?
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        if control.needs().is_some_and(|capability| !self.profile().has(capability)) {
            return Err(EngineError::Unsupported(control.to_string()));
        }
        match control {
            Control::Calm => Ok(Outcome::done()),
            Control::Advance(seconds) => deadline::sleep(*seconds),
            Control::Disconnect => {
                let abandons = self.connections.get(&connection).is_some_and(|open| open.running.is_some());
                self.close(connection);
                // What waits for an open transaction cannot end before that does.
                if abandons && !self.connections.values().any(|open| open.maybe_in_transaction) {
                    self.wait_for_abandoned_work()?;
                }
                self.recovering |= abandons;
                Ok(Outcome::done())
            }
            Control::Login(user) => {
                self.close(connection);
                self.open(connection, user)
            }
            Control::Restart(_) | Control::Crash(_) => {
                // The server goes first, with its transactions open and its statements under way.
                let outcome = self.server.control(control)?;
                self.connections.clear();
                self.tainted |= outcome != Outcome::done();
                self.wait_for_abandoned_work()?;
                Ok(outcome)
            }
            _ => {
                let outcome = self.server.control(control)?;
                self.tainted |= matches!(outcome, Outcome::Unknown(_));
                Ok(outcome)
            }
        }
    }
}

impl<S: Server> Drop for Remote<S> {
    fn drop(&mut self) {
        self.close_all();
    }
}
