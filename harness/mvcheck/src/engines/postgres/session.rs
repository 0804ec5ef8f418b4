//! One connection to PostgreSQL, and its typed rows.

use std::io::Write;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use mvcheck_sim::Wait;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Dialect, Reply, SqlError, Value};
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type;
use postgres::{Client, SimpleQueryMessage, SimpleQueryRow};

use super::errors::{self, client_error};
use super::login;
use crate::engines::address::Address;
use crate::engines::decode;
use crate::engines::remote::{ClientError, Request, ServerConnection, guard};

/// A statement that meets a lock fails, and values are printed in one known way whatever the server's defaults are.
const SETTINGS: &str = "-c lock_timeout=200ms -c statement_timeout=0 -c idle_in_transaction_session_timeout=0 \
    -c search_path=test,public -c TimeZone=UTC -c DateStyle=ISO -c extra_float_digits=3 -c bytea_output=hex \
    -c standard_conforming_strings=on -c default_transaction_isolation=read\\ committed \
    -c default_transaction_read_only=off -c client_min_messages=warning -c jit=off";
/// Also turns off the timeouts that only later versions have.
const FIRST_QUERY: &str = "
    SELECT pg_backend_pid(), count(set_config(name, '0', false))
    FROM (VALUES ('idle_session_timeout'), ('transaction_timeout')) AS timeouts (name)
    WHERE current_setting(name, true) <> '0'";

pub struct PostgresSession {
    client: Client,
    id: u32,
    row_count: Option<u64>,
    /// A server that is going down at once says why in a warning.
    last_warnings: Receiver<SqlError>,
}

impl PostgresSession {
    pub fn connect(address: &Address, scratch: Option<&str>) -> Result<Self, ClientError> {
        let mut config = login::config(address)?;
        if let Some(database) = scratch {
            config.dbname(database).options(SETTINGS);
        }
        let (sender, last_warnings) = mpsc::channel();
        config.notice_callback(move |notice| {
            if notice.code().code().starts_with("57P") {
                let _ = sender.send(errors::sql_error(&notice));
            }
        });
        let mut session = Self { client: login::connect(config, address)?, id: 0, row_count: None, last_warnings };
        session.id = session.texts(FIRST_QUERY)?.concat().parse().unwrap_or_default();
        Ok(session)
    }

    /// Waits for the server to end this idle connection, and gives its reason.
    /// Nothing is sent: a write to a closed socket would fail before the reason was read.
    pub fn await_end(&mut self, time: Duration) -> Result<(), ClientError> {
        let received = self.client.notifications().timeout_iter(time).next().map_err(client_error);
        if let Ok(warning) = self.last_warnings.try_recv() {
            return Err(ClientError::Closed(warning));
        }
        received?;
        if self.client.is_closed() { Err(ClientError::Lost("connection closed".into())) } else { Ok(()) }
    }

    pub fn batch(&mut self, text: &str) -> Result<(), ClientError> {
        self.client.batch_execute(text).map_err(client_error)
    }

    /// The first column of a query.
    pub fn texts(&mut self, query: &str) -> Result<Vec<String>, ClientError> {
        let results = self.results(query)?;
        Ok(results.iter().flatten().filter_map(|row| row.try_get(0).ok()?).map(String::from).collect())
    }

    /// The rows of each statement in the text.
    fn results(&mut self, text: &str) -> Result<Vec<Vec<SimpleQueryRow>>, ClientError> {
        let mut results = Vec::new();
        let mut rows = Vec::new();
        for message in self.client.simple_query(text).map_err(client_error)? {
            match message {
                SimpleQueryMessage::Row(row) => rows.push(row),
                SimpleQueryMessage::CommandComplete(count) => {
                    self.row_count = Some(count);
                    results.push(std::mem::take(&mut rows));
                }
                _ => {}
            }
        }
        Ok(results)
    }

    fn copy(&mut self, statement: &str, rows: &str) -> Result<Reply, ClientError> {
        let mut writer = self.client.copy_in(statement).map_err(client_error)?;
        // If this fails, so does `finish`, which has the server's own error.
        let written = writer.write_all(rows.as_bytes());
        self.row_count = Some(writer.finish().map_err(client_error)?);
        written.map(|()| Reply::default()).map_err(|error| ClientError::Lost(error.to_string()))
    }

    fn describe(&mut self, statement: &str) -> Result<Vec<Type>, ClientError> {
        let described = self.client.prepare(statement).map_err(client_error)?;
        Ok(described.columns().iter().map(|column| column.type_().clone()).collect())
    }

    /// Describes a statement that has run. A later one may have dropped its table, which must not fail the transaction.
    fn describe_afterwards(&mut self, statement: &str) -> Result<Vec<Type>, ClientError> {
        let in_transaction = self.batch("SAVEPOINT mvcheck_describe").is_ok();
        let types = self.describe(statement);
        if in_transaction {
            self.batch("ROLLBACK TO mvcheck_describe; RELEASE mvcheck_describe")?;
        }
        match types {
            Err(ClientError::Sql(_)) => {
                Err(ClientError::Unsupported("a query whose tables the same record then drops".into()))
            }
            types => types,
        }
    }

    /// The simple protocol gives every type as text and does not name it, so a query is also described.
    /// Several statements go as one text, which makes them one transaction, but can be described only one by one.
    fn typed_rows(&mut self, statement: &Statement, text: &str) -> Result<Reply, ClientError> {
        let statements = guard::statements(text, Dialect::Postgres);
        let has_several = statements.len() > 1;
        let mut types = Vec::new();
        if !has_several && matches!(statement, Statement::Select(_) | Statement::Opaque) {
            types = self.describe(text)?;
        }
        let mut typed = Vec::new();
        for (index, rows) in self.results(text)?.iter().enumerate() {
            if has_several && !rows.is_empty() {
                types = self.describe_afterwards(statements.get(index).map_or("", String::as_str))?;
            }
            for row in rows {
                let cell = |column| match row.try_get(column) {
                    Ok(Some(text)) => value(text, types.get(column).unwrap_or(&Type::TEXT)),
                    _ => Value::Null,
                };
                typed.push((0..row.len()).map(cell).collect());
            }
        }
        Ok(Reply::rows(typed))
    }
}

impl ServerConnection for PostgresSession {
    fn id(&self) -> u32 {
        self.id
    }

    fn row_count(&self) -> Option<u64> {
        self.row_count
    }

    fn run(&mut self, request: &Request) -> Result<Reply, ClientError> {
        let statement = &request.sql.statement;
        let lock_timeout = match request.wait {
            Wait::Briefly(_) | Wait::NotAtAll if statement.is_administrative() => Some("0"),
            // Long enough for the next few steps to release it. Until then, they may be waiting for it themselves.
            Wait::Briefly(_) if statement.written_table().is_some() => Some("'1s'"),
            _ => None,
        };
        if let Some(time) = lock_timeout {
            self.batch(&format!("SET lock_timeout = {time}"))?;
        }
        let text = request.sql.text(Dialect::Postgres);
        let result = match copy_with_rows(&text) {
            Some((statement, rows)) => self.copy(statement, rows),
            None => self.typed_rows(statement, &text),
        };
        if lock_timeout.is_some() {
            // This fails in an aborted transaction, whose rollback then undoes the SET.
            let _ = self.batch("RESET lock_timeout");
        }
        result
    }
}

/// A COPY and its rows, if they are written as for `psql`.
fn copy_with_rows(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix("\\.").filter(|it| it.starts_with("COPY "))?.split_once(";\n")
}

fn value(text: &str, ty: &Type) -> Value {
    let typed = match *ty {
        Type::BOOL => Some((text == "t").into()),
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID | Type::NUMERIC => decode::exact(text),
        Type::FLOAT4 => decode::single(text),
        Type::FLOAT8 => decode::double(text),
        Type::BYTEA => text.strip_prefix("\\x").and_then(decode::hexadecimal),
        Type::DATE | Type::TIMESTAMP => Value::parse_temporal(text),
        Type::TIMESTAMPTZ => Value::parse_instant(text),
        // The padding of CHAR(n) is no part of its value.
        Type::BPCHAR => Some(text.trim_end_matches(' ').into()),
        _ => None,
    };
    typed.unwrap_or_else(|| text.into())
}
