//! The contract between mvcheck and a system under test.

mod call;
mod control;
mod outcome;
mod sql;

use std::fmt;

pub use control::{Activity, Control, Job, Meddling, Point, SchemaStage, Setting, Severity};
pub use outcome::{Outcome, Reply, Uncertainty};
pub use sql::{Sql, ViewStatement, parse};

use crate::dialect::Dialect;
use crate::profile::{FullProfile, Profile};
use crate::value::Seconds;

/// One client connection, opened at first use and again after anything closes it. Connection 0 is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Connection(pub u8);

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "c{}", self.0)
    }
}

/// A system under test.
///
/// Whatever the system does, a crash or a hang included, is an [`Outcome`]. An [`EngineError`] means that
/// the test itself cannot go on, and makes the run inconclusive.
#[auto_impl::auto_impl(&mut, Box)]
pub trait Engine {
    fn profile(&self) -> &Profile;

    /// The engine's kinds of view, its spelling and its meaning, if they are not simply its dialect's.
    /// [`Sql::text`] then gives each statement as this profile spells it.
    fn full_profile(&self) -> Option<&FullProfile> {
        None
    }

    /// Begins a scenario: an empty database, no connections, no faults, default settings, and for a simulated
    /// engine the clock at [`EPOCH`](crate::system::EPOCH). An engine that crashed or hung is replaced here.
    /// `dialect` differs from the profile's only with [`Capability::AnyDialect`](crate::Capability::AnyDialect).
    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError>;

    /// Runs a statement to its end, or to its deadline. If it would wait for another transaction, a write fails
    /// with a conflict; so does DDL on a simulated engine, where nothing else could ever release it.
    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError>;

    /// Starts a statement, and answers [`Outcome::Waiting`] if it is blocked, has stopped at `until`, or is simply
    /// still running. Nothing but [`Engine::poll`] or a disconnect follows on a connection that waits.
    ///
    /// A statement that ends without passing `until` gives its outcome at once.
    fn submit(&mut self, connection: Connection, sql: &Sql, until: Option<Point>) -> Result<Outcome, EngineError> {
        let _ = until;
        self.execute(connection, sql)
    }

    /// Lets the waiting statement go on: as far as `until`, or else to its end or its deadline.
    /// A simulated engine moves a statement only here and in `submit`, and answers `Waiting` while it is blocked.
    fn poll(&mut self, connection: Connection, until: Option<Point>) -> Result<Outcome, EngineError> {
        let _ = until;
        Err(EngineError::Unsupported(format!("waiting on connection {connection}")))
    }

    /// How many rows the connection's last statement wrote or returned, if the engine tells.
    fn row_count(&mut self, connection: Connection) -> Option<u64> {
        let _ = connection;
        None
    }

    /// Carries out a step that is not SQL. Only controls that the profile's capabilities cover are sent.
    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        let _ = connection;
        Err(EngineError::Unsupported(control.to_string()))
    }

    /// A simulated engine's background jobs, each with the moment at which it is next due.
    /// A job that has stopped at a point keeps the due time of its current run.
    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        Ok(Vec::new())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EngineError {
    /// The engine is not installed, did not start or cannot be reached. The text says what to do.
    #[error("{0}")]
    Unavailable(String),
    #[error("the engine does not support {0}")]
    Unsupported(String),
    /// The user asked the run to stop.
    #[error("interrupted")]
    Interrupted,
}
