//! The SQLite statements that an engine has run, kept so that a benchmark can tell SQLite's time from the engine's.

use std::collections::HashSet;
use std::sync::Arc;

use mvcheck_sql::Seconds;
use rusqlite::ToSql;
use rusqlite::types::ToSqlOutput;

use crate::cell::{Cell, Cells};

#[derive(Default)]
pub struct Recording {
    texts: HashSet<Arc<str>>,
    pub(super) calls: Vec<RecordedCall>,
}

pub(super) struct RecordedCall {
    pub sql: Arc<str>,
    pub parameters: Cells,
    pub now: Seconds,
}

impl Recording {
    pub(super) fn push<P: ToSql>(&mut self, sql: &str, parameters: impl Iterator<Item = P>, now: Seconds) {
        let sql = self.texts.get(sql).cloned().unwrap_or_else(|| sql.into());
        self.texts.insert(Arc::clone(&sql));
        let cell = |parameter: P| match parameter.to_sql() {
            Ok(ToSqlOutput::Borrowed(value)) => value.into(),
            Ok(ToSqlOutput::Owned(value)) => value,
            _ => Cell::Null,
        };
        self.calls.push(RecordedCall { sql, parameters: parameters.map(cell).collect(), now });
    }

    /// How many statements were run, and how many different ones.
    pub fn statements(&self) -> (usize, usize) {
        (self.calls.len(), self.texts.len())
    }
}
