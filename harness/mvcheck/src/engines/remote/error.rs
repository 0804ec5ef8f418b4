//! The errors of a request to a server, and the reasons for a lost connection.

use mvcheck_sql::{EngineError, Outcome, SqlError, Uncertainty};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ClientError {
    /// The server returned an error for the statement.
    #[error(transparent)]
    Sql(#[from] SqlError),
    /// The server ended the connection, or would not open it, and said why.
    #[error(transparent)]
    Closed(SqlError),
    /// The connection was lost, or could not be opened.
    #[error("{0}")]
    Lost(String),
    /// The server did something valid that is not modelled.
    #[error("{0}")]
    Unsupported(String),
}

impl ClientError {
    pub fn ends_connection(&self) -> bool {
        matches!(self, Self::Closed(_) | Self::Lost(_))
    }
}

/// Why a connection ended.
pub enum ConnectionLoss {
    Crash(String),
    /// A shutdown, an administrator's command or a limit.
    Orderly(String),
}

impl ConnectionLoss {
    /// A crash of which nothing more is known.
    pub fn unexplained(cause: &ClientError) -> Self {
        Self::Crash(format!("the connection was lost: {cause}"))
    }

    pub fn outcome(self) -> Result<Outcome, EngineError> {
        match self {
            Self::Crash(output) => Ok(Outcome::Unknown(Uncertainty::Crashed(output))),
            Self::Orderly(why) => Err(EngineError::Unavailable(format!(
                "the server shut down or closed the connection, and did not crash: {why}\nRun again when it is ready."
            ))),
        }
    }
}
