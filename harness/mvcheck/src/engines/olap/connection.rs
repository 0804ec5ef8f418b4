//! The connection under a session, and what the session knows of its scenario.

use std::time::Duration;

use mvcheck_sql::{Dialect, Row};

use crate::engines::mysql::MysqlConnection;
use crate::engines::remote::ClientError;

const POLL_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct OlapContext {
    pub dialect: Dialect,
    /// The scratch database. Empty for a connection that manages it from outside.
    pub database: String,
    pub poll_pause: Duration,
    pub polls_max: u128,
}

impl OlapContext {
    pub fn new(dialect: Dialect, database: Option<String>, deadline: Duration) -> Self {
        // Polling outlasts the deadline, so that a task which never ends is reported as a hang.
        let polls_max = 2 + 2 * deadline.as_millis() / POLL_PAUSE.as_millis();
        Self { dialect, database: database.unwrap_or_default(), poll_pause: POLL_PAUSE, polls_max }
    }
}

/// A connection, or in tests a script of replies.
pub trait SqlConnection: Send + 'static {
    fn id(&self) -> u32;

    fn query(&mut self, text: &str) -> Result<Vec<Row>, ClientError>;

    fn affected_rows(&self) -> Option<u64> {
        None
    }
}

impl SqlConnection for MysqlConnection {
    fn id(&self) -> u32 {
        MysqlConnection::id(self)
    }

    fn query(&mut self, text: &str) -> Result<Vec<Row>, ClientError> {
        MysqlConnection::query(self, text)
    }

    fn affected_rows(&self) -> Option<u64> {
        Some(MysqlConnection::affected_rows(self))
    }
}

pub fn texts(rows: Vec<Row>) -> impl Iterator<Item = String> {
    rows.into_iter().flatten().filter_map(|value| value.as_text().map(String::from))
}
