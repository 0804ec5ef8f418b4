//! Materialized views for plain SQLite: a view is a table, which a refresh empties and fills again.

use mvcheck::{
    Capability, Connection, Control, Dialect, Engine, EngineError, ErrorKind, Isolation, Outcome, Profile, Reply, Row,
    Sql, SqlError, Value, ViewStatement,
};
use rusqlite::ErrorCode;
use rusqlite::types::ValueRef;

pub struct Recomputing {
    profile: Profile,
    database: rusqlite::Connection,
}

impl Engine for Recomputing {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn reset(&mut self, _: Dialect) -> Result<(), EngineError> {
        Self::open().map(|empty| *self = empty)
    }

    fn execute(&mut self, _: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        let rows = match sql.view_statement(Dialect::Sqlite) {
            Some(statement) => self.change_view(statement).map(|()| Vec::new()),
            None => self.run(&sql.text(Dialect::Sqlite)),
        };
        Ok(rows.map(Reply::rows).map_err(sql_error).into())
    }

    fn control(&mut self, _: Connection, control: &Control) -> Result<Outcome, EngineError> {
        match control {
            Control::Disconnect if !self.database.is_autocommit() => {
                self.database.execute_batch("ROLLBACK").map_err(unavailable)?;
            }
            // Every engine is sent these. This one has no faults to end and no jobs to wait for.
            Control::Disconnect | Control::Calm | Control::Advance(_) => {}
            _ => return Err(EngineError::Unsupported(control.to_string())),
        }
        Ok(Outcome::done())
    }
}

impl Recomputing {
    pub fn open() -> Result<Self, EngineError> {
        let database = rusqlite::Connection::open_in_memory().map_err(unavailable)?;
        database.execute_batch("CREATE TABLE views (name, query)").map_err(unavailable)?;
        let profile = Profile {
            name: "recomputing".into(),
            version: rusqlite::version().into(),
            dialect: Dialect::Sqlite,
            isolation: Isolation::SingleWriter,
            capabilities: [Capability::Savepoints].into(),
        };
        Ok(Self { profile, database })
    }

    fn run(&self, text: &str) -> rusqlite::Result<Vec<Row>> {
        let mut statement = self.database.prepare(text)?;
        let width = statement.column_count();
        let read = |row: &rusqlite::Row| (0..width).map(|at| row.get_ref(at).map(value)).collect();
        statement.query_map([], read)?.collect()
    }

    fn change_view(&mut self, statement: ViewStatement) -> rusqlite::Result<()> {
        let change = self.database.savepoint()?;
        match statement {
            ViewStatement::Create { name, query, .. } => {
                // The columns get no types, since SQLite would convert values to fit them.
                let columns = change.prepare(&query)?.column_names().join(r#"", ""#);
                change.execute_batch(&format!(r#"CREATE TABLE {name} ("{columns}"); INSERT INTO {name} {query}"#))?;
                change.execute("INSERT INTO views VALUES (?, ?)", [name, query])?;
            }
            ViewStatement::Refresh { name, .. } => {
                let find = "SELECT query FROM views WHERE name = ?";
                let query: String = change.query_row(find, [&name], |row| row.get(0))?;
                change.execute_batch(&format!("DELETE FROM {name}; INSERT INTO {name} {query}"))?;
            }
            ViewStatement::Drop { name, .. } => {
                change.execute_batch(&format!("DROP TABLE {name}"))?;
                change.execute("DELETE FROM views WHERE name = ?", [name])?;
            }
            _ => return Err(rusqlite::Error::InvalidQuery),
        }
        change.commit()
    }
}

fn value(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => integer.into(),
        ValueRef::Real(float) => Value::Float(float),
        ValueRef::Text(text) => Value::text(String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
    }
}

fn sql_error(error: rusqlite::Error) -> SqlError {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) => ErrorKind::Constraint,
        _ => ErrorKind::Other,
    };
    SqlError::new(kind, error.to_string())
}

fn unavailable(error: rusqlite::Error) -> EngineError {
    EngineError::Unavailable(error.to_string())
}
