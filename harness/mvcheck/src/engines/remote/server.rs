//! What a vendor implements for its server: the scratch database, connecting, and diagnosing a lost connection.

use std::hash::{BuildHasher, RandomState};

use mvcheck_sql::{Control, EngineError, Name, Outcome, Profile, Sql};

use super::client::Client;
use super::error::{ClientError, ConnectionLoss};
use super::session::ServerConnection;

pub trait Server {
    type Session: ServerConnection;

    fn profile(&self) -> &Profile;

    /// Provides an empty scratch database. Every connection is closed. `tainted` is true after a hang or a crash.
    fn reset(&mut self, tainted: bool) -> Result<(), EngineError>;

    /// Opens a connection to the scratch database.
    fn connect(&mut self, user: &Name) -> Result<Result<Client<Self::Session>, ClientError>, EngineError>;

    /// The statement as it should be sent, or an error if it must not be.
    fn statement_to_send(&mut self, sql: &Sql) -> Result<Sql, EngineError>;

    /// Ends a connection that is in the middle of a statement.
    fn kill_connection(&mut self, id: u32);

    /// Whether it is still working on a statement whose connection is gone.
    fn is_busy(&mut self) -> Result<bool, EngineError> {
        Ok(false)
    }

    /// Finds out whether a connection ended because the server crashed.
    fn explain_loss(&mut self, cause: &ClientError) -> Result<ConnectionLoss, EngineError>;

    /// Carries out any control but those about connections and time.
    fn control(&mut self, control: &Control) -> Result<Outcome, EngineError> {
        Err(EngineError::Unsupported(control.to_string()))
    }
}

/// A name that no other run, on any machine, gives its scratch database.
pub fn scratch_name() -> String {
    format!("mvcheck_{:016x}", RandomState::new().hash_one(std::process::id()))
}
