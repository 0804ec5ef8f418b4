//! The ways in which a request to a server fails, and which of them are the server's fault.

use mvcheck_sql::{EngineError, Outcome, SqlError, Uncertainty};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// The server said no.
    #[error(transparent)]
    Sql(#[from] SqlError),
    /// The server ended the connection, or would not open it, and said why.
    #[error(transparent)]
    Closed(SqlError),
    /// The connection is gone, or never was.
    #[error("{0}")]
    Lost(String),
    /// The server rightly did something that the model cannot follow.
    #[error("{0}")]
    Unsupported(String),
}

impl Failure {
    pub fn ends_connection(&self) -> bool {
        matches!(self, Self::Closed(_) | Self::Lost(_))
    }
}

/// Why a connection ended.
pub enum Loss {
    Crash(String),
    /// A shutdown, an administrator's command or a limit.
    Orderly(String),
}

impl Loss {
    /// A crash of which nothing more is known.
    pub fn unexplained(failure: &Failure) -> Self {
        Self::Crash(format!("the connection was lost: {failure}"))
    }

    pub fn outcome(self) -> Result<Outcome, EngineError> {
        match self {
            Self::Crash(words) => Ok(Outcome::Unknown(Uncertainty::Crashed(words))),
            Self::Orderly(why) => Err(EngineError::Unavailable(format!(
                "the server shut down or closed the connection, and did not crash: {why}\nRun again when it is ready."
            ))),
        }
    }
}
