//! One connection to PostgreSQL: typed rows, and what each SQLSTATE means.

use std::error::Error;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Dialect, ErrorKind, Reply, SqlError, Value};
use postgres::config::SslMode;
use postgres::error::Severity;
use postgres::types::Type;
use postgres::{Client, Config, NoTls, SimpleQueryMessage, SimpleQueryRow};

use super::tls;
use crate::engines::address::{Address, Endpoint, Tls};
use crate::engines::decode;
use crate::engines::remote::{Failure, Request, Session};

/// A statement that meets a lock fails, and values are printed in one known way whatever the server's defaults are.
const SETTINGS: &str = "-c lock_timeout=200ms -c statement_timeout=0 -c search_path=test -c TimeZone=UTC \
    -c DateStyle=ISO -c extra_float_digits=3 -c bytea_output=hex -c standard_conforming_strings=on \
    -c default_transaction_isolation=read\\ committed -c client_min_messages=error -c jit=off";

pub struct PostgresSession {
    client: Client,
    id: u32,
}

impl PostgresSession {
    pub fn connect(address: &Address, scratch: Option<&str>) -> Result<Self, Failure> {
        let mut config = Config::new();
        match &address.endpoint {
            Endpoint::Host(host) => config.host(host),
            Endpoint::Socket(folder) => config.host_path(folder),
        };
        config.port(address.port.unwrap_or(5432)).application_name("mvcheck");
        config.user(address.user.as_deref().unwrap_or("postgres"));
        config.dbname(scratch.or(address.database.as_deref()).unwrap_or("postgres"));
        if scratch.is_some() {
            config.options(SETTINGS);
        }
        if let Some(password) = address.password("PGPASSWORD") {
            config.password(password);
        }
        let client = match &address.tls {
            Tls::Off => config.connect(NoTls),
            mode => config.ssl_mode(SslMode::Require).connect(tls::connector(mode).map_err(Failure::Lost)?),
        };
        let mut session = Self { client: client.map_err(failure)?, id: 0 };
        session.id = session.first_text("SELECT pg_backend_pid()")?.parse().unwrap_or_default();
        Ok(session)
    }

    pub fn batch(&mut self, text: &str) -> Result<(), Failure> {
        self.client.batch_execute(text).map_err(failure)
    }

    pub fn first_text(&mut self, query: &str) -> Result<String, Failure> {
        Ok(self.rows(query)?.first().and_then(|row| row.try_get(0).ok()?).unwrap_or_default().into())
    }

    fn rows(&mut self, text: &str) -> Result<Vec<SimpleQueryRow>, Failure> {
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        };
        Ok(self.client.simple_query(text).map_err(failure)?.into_iter().filter_map(row).collect())
    }

    /// The simple protocol gives every type as text and does not name it, so a query is described first.
    fn typed_rows(&mut self, statement: &Statement, text: &str) -> Result<Reply, Failure> {
        let mut types = Vec::new();
        if matches!(statement, Statement::Select(_) | Statement::Opaque) {
            let described = self.client.prepare(text).map_err(failure)?;
            types.extend(described.columns().iter().map(|column| column.type_().clone()));
        }
        let cell = |row: &SimpleQueryRow, index| match row.try_get(index) {
            Ok(Some(text)) => value(text, types.get(index).unwrap_or(&Type::TEXT)),
            _ => Value::Null,
        };
        let rows = self.rows(text)?;
        Ok(Reply::rows(rows.iter().map(|row| (0..row.len()).map(|index| cell(row, index)).collect()).collect()))
    }
}

impl Session for PostgresSession {
    fn id(&self) -> u32 {
        self.id
    }

    fn run(&mut self, request: &Request) -> Result<Reply, Failure> {
        let statement = &request.sql.statement;
        let may_wait = request.submitted && statement.is_administrative();
        if may_wait {
            self.batch("SET lock_timeout = 0")?;
        }
        let mut result = self.typed_rows(statement, &request.sql.text(Dialect::Postgres));
        if may_wait {
            // This fails in an aborted transaction, whose rollback then undoes the SET.
            let _ = self.batch("RESET lock_timeout");
        }
        // A concurrent refresh reports duplicate rows as a cardinality violation.
        if let (Err(Failure::Sql(error)), Statement::Refresh(_)) = (&mut result, statement)
            && error.message.contains("duplicate rows")
        {
            error.kind = ErrorKind::Constraint;
        }
        result
    }
}

fn value(text: &str, ty: &Type) -> Value {
    let typed = match *ty {
        Type::BOOL => Some((text == "t").into()),
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID | Type::NUMERIC => decode::exact(text),
        Type::FLOAT4 => decode::single(text),
        Type::FLOAT8 => decode::double(text),
        Type::BYTEA => text.strip_prefix("\\x").and_then(decode::hexadecimal),
        Type::DATE | Type::TIMESTAMP => Value::parse_temporal(text),
        Type::TIMESTAMPTZ => text.strip_suffix("+00").and_then(Value::parse_temporal),
        // The padding of CHAR(n) is no part of its value.
        Type::BPCHAR => Some(text.trim_end_matches(' ').into()),
        _ => None,
    };
    typed.unwrap_or_else(|| text.into())
}

fn failure(error: postgres::Error) -> Failure {
    match error.as_db_error() {
        Some(error) if matches!(error.parsed_severity(), Some(Severity::Fatal | Severity::Panic)) => {
            Failure::Lost(error.message().into())
        }
        Some(error) => SqlError::new(kind(error.code().code()), error.message()).with_code(error.code().code()).into(),
        None => Failure::Lost(error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))),
    }
}

fn kind(state: &str) -> ErrorKind {
    match (state, state.get(..2).unwrap_or_default()) {
        ("42P01" | "42703" | "42704" | "3B001" | "3F000", _) => ErrorKind::NoSuchObject,
        ("42P06" | "42P07" | "42701" | "42710", _) => ErrorKind::AlreadyExists,
        ("42501", _) => ErrorKind::Denied,
        ("55P03" | "40001" | "40P01", _) => ErrorKind::Conflict,
        ("53100", _) => ErrorKind::DiskFull,
        // The wrong kind of object, one that is not ready, one that others depend on, or a missing feature.
        ("42809" | "55000" | "2BP01", _) | (_, "0A") => ErrorKind::Refused,
        (_, "21" | "22") => ErrorKind::Data,
        (_, "23") => ErrorKind::Constraint,
        (_, "42") => ErrorKind::Invalid,
        (_, "XX") => ErrorKind::Internal,
        _ => ErrorKind::Other,
    }
}
