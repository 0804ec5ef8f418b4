//! Runs a recording again on bare SQLite.

use mvcheck_sql::SqlError;
use rusqlite::params_from_iter;

use super::connection::{SqliteConnection, failure};
use super::recording::{RecordedCall, Recording};
use super::system_tables::SCHEMA;

impl Recording {
    /// Runs the statements again through bare rusqlite and its cache of prepared statements, on a new database that has the
    /// engine's functions. Rows are stepped through and not read. Returns how many statements failed.
    pub fn replay(&self) -> Result<usize, SqlError> {
        let connection = SqliteConnection::open(SCHEMA).map_err(failure)?;
        let run = |call: &RecordedCall| -> rusqlite::Result<()> {
            connection.set_now(call.now);
            let mut statement = connection.sqlite.prepare_cached(&call.sql)?;
            let mut rows = statement.query(params_from_iter(&call.parameters))?;
            while rows.next()?.is_some() {}
            Ok(())
        };
        Ok(self.calls.iter().filter(|call| run(call).is_err()).count())
    }
}
