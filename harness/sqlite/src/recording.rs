//! The SQLite statements that an engine has run, kept so that a benchmark can tell SQLite's time from the engine's.

use std::collections::HashSet;
use std::sync::Arc;

use mvcheck_sql::{Seconds, SqlError};
use rusqlite::types::ToSqlOutput;
use rusqlite::{ToSql, params_from_iter};

use crate::cell::{Cell, Cells};
use crate::connection::{Connection, failure};

#[derive(Default)]
pub struct Recording {
    texts: HashSet<Arc<str>>,
    calls: Vec<Call>,
}

struct Call {
    sql: Arc<str>,
    parameters: Cells,
    now: Seconds,
}

impl Recording {
    pub(crate) fn push<P: ToSql>(&mut self, sql: &str, parameters: impl Iterator<Item = P>, now: Seconds) {
        let sql = self.texts.get(sql).cloned().unwrap_or_else(|| sql.into());
        self.texts.insert(Arc::clone(&sql));
        let cell = |parameter: P| match parameter.to_sql() {
            Ok(ToSqlOutput::Borrowed(value)) => value.into(),
            Ok(ToSqlOutput::Owned(value)) => value,
            _ => Cell::Null,
        };
        self.calls.push(Call { sql, parameters: parameters.map(cell).collect(), now });
    }

    /// How many statements were run, and how many different ones.
    pub fn statements(&self) -> (usize, usize) {
        (self.calls.len(), self.texts.len())
    }

    /// Runs them again through bare rusqlite and its cache of prepared statements, on a new database that has the
    /// engine's functions. Rows are stepped through and not read. Returns how many statements failed.
    pub fn replay(&self) -> Result<usize, SqlError> {
        let connection = Connection::open().map_err(failure)?;
        let run = |call: &Call| -> rusqlite::Result<()> {
            connection.set_now(call.now);
            let mut statement = connection.sqlite.prepare_cached(&call.sql)?;
            let mut rows = statement.query(params_from_iter(&call.parameters))?;
            while rows.next()?.is_some() {}
            Ok(())
        };
        Ok(self.calls.iter().filter(|call| run(call).is_err()).count())
    }
}
