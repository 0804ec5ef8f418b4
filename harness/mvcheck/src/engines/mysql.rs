//! The MySQL protocol, for any vendor that speaks it: connecting, typed rows, and MySQL's own error numbers.

use std::path::Path;

use mvcheck_sql::limits::ROWS_MAX;
use mvcheck_sql::{EngineError, ErrorKind, Row, SqlError, Value};
use mysql::consts::ColumnType;
use mysql::prelude::Queryable;
use mysql::{Column, Conn, DriverError, OptsBuilder, SslOpts};

use super::address::{Address, Endpoint, Tls, TlsMode};
use super::decode;
use super::remote::{ClientError, ConnectionLoss};

const BINARY_CHARACTER_SET: u16 = 63;
/// "Server shutdown in progress", and OceanBase's "server is stopping".
const SHUTTING_DOWN: [u16; 2] = [1053, 8002];
/// Too many connections, in all or for the user; a connection that was killed; OceanBase's "server is initializing".
const CONNECTION_REFUSED: [u16; 4] = [1040, 1203, 1927, 8001];

/// How to sign in.
#[derive(Clone)]
pub struct Login {
    options: OptsBuilder,
    /// Go on without TLS if the server does not offer it.
    is_tls_optional: bool,
}

impl Login {
    /// To a user's server.
    pub fn to(address: &Address, default_port: u16) -> Self {
        let options = match &address.endpoint {
            Endpoint::Socket(path) => OptsBuilder::new().socket(Some(path)),
            Endpoint::Host(host) => OptsBuilder::new().ip_or_hostname(Some(host)).prefer_socket(false),
        };
        let options = options
            .tcp_port(address.port.unwrap_or(default_port))
            .user(Some(address.user.as_deref().unwrap_or("root")))
            .pass(address.password("MYSQL_PWD"))
            .ssl_opts(tls_options(&address.tls));
        Self { options, is_tls_optional: address.tls.mode == TlsMode::Prefer }
    }

    /// As `root`, to a server that mvcheck started.
    pub fn private(socket: &Path) -> Self {
        let options = OptsBuilder::new().user(Some("root")).socket(Some(socket.to_string_lossy()));
        Self { options, is_tls_optional: false }
    }

    /// As another user, who has no password.
    pub fn with_user(self, user: String) -> Self {
        Self { options: self.options.user(Some(user)).pass(None::<String>), ..self }
    }

    pub fn with_database(self, database: Option<String>) -> Self {
        Self { options: self.options.db_name(database), ..self }
    }
}

fn tls_options(tls: &Tls) -> Option<SslOpts> {
    if tls.mode == TlsMode::Off {
        return None;
    }
    let Some(trust) = &tls.trust else {
        return Some(
            SslOpts::default().with_danger_accept_invalid_certs(true).with_danger_skip_domain_validation(true),
        );
    };
    Some(SslOpts::default().with_root_cert_path(trust.authorities.file().map(Path::to_path_buf)))
}

/// One connection. It has no read timeout, after which the library would answer with the previous query's rows.
pub struct MysqlConnection(Conn);

impl MysqlConnection {
    pub fn connect(login: Login) -> Result<Self, ClientError> {
        let connection = match Conn::new(login.options.clone()) {
            // The greeting says so, before anything is sent. A handshake that fails is no reason to go without TLS.
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if login.is_tls_optional => {
                Conn::new(login.options.ssl_opts(None))
            }
            result => result,
        };
        connection.map(Self).map_err(client_error)
    }

    pub fn id(&self) -> u32 {
        self.0.connection_id()
    }

    /// Of the last statement.
    pub fn affected_rows(&self) -> u64 {
        self.0.affected_rows()
    }

    /// The rows of every result that the text gives. Only the first that is past the limit is kept, to show it.
    pub fn query(&mut self, text: &str) -> Result<Vec<Row>, ClientError> {
        let mut results = self.0.query_iter(text).map_err(client_error)?;
        let mut rows = Vec::new();
        while let Some(result) = results.iter() {
            for row in result {
                let row = row.map_err(client_error)?;
                if rows.len() <= ROWS_MAX {
                    let cells = row.columns_ref().iter().enumerate();
                    rows.push(cells.map(|(index, column)| value(row.as_ref(index), column)).collect());
                }
            }
        }
        Ok(rows)
    }

    /// The first column of a query, where it is text.
    pub fn texts(&mut self, text: &str) -> Result<Vec<String>, ClientError> {
        Ok(self.query(text)?.iter().filter_map(|row| Some(row.first()?.as_text()?.to_owned())).collect())
    }
}

fn value(cell: Option<&mysql::Value>, column: &Column) -> Value {
    use ColumnType::*;
    let Some(mysql::Value::Bytes(bytes)) = cell else { return Value::Null };
    let Ok(text) = str::from_utf8(bytes) else { return Value::Bytes(bytes[..].into()) };
    let typed = match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG => {
            decode::exact(text)
        }
        MYSQL_TYPE_YEAR | MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => decode::exact(text),
        MYSQL_TYPE_FLOAT => decode::single(text),
        MYSQL_TYPE_DOUBLE => decode::double(text),
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
            Value::parse_temporal(text)
        }
        MYSQL_TYPE_TIME | MYSQL_TYPE_JSON => None,
        _ => (column.character_set() == BINARY_CHARACTER_SET).then(|| Value::Bytes(bytes[..].into())),
    };
    typed.unwrap_or_else(|| Value::text(text))
}

fn client_error(error: mysql::Error) -> ClientError {
    match error {
        mysql::Error::MySqlError(error) => {
            let closes = SHUTTING_DOWN.contains(&error.code) || CONNECTION_REFUSED.contains(&error.code);
            let error = SqlError::new(kind(error.code), error.message).with_code(error.code);
            if closes { ClientError::Closed(error) } else { ClientError::Sql(error) }
        }
        mysql::Error::IoError(error) => ClientError::Lost(error.to_string()),
        mysql::Error::CodecError(error) => ClientError::Lost(error.to_string()),
        mysql::Error::DriverError(error) => ClientError::Lost(error.to_string()),
        other => ClientError::Lost(other.to_string()),
    }
}

/// A server that shuts down closes idle connections without an error, so `reconnect` opens another connection. One that
/// is simply gone cannot be told from one that crashed.
pub fn explain_loss<T>(
    cause: &ClientError,
    reconnect: impl FnOnce() -> Result<Result<T, ClientError>, EngineError>,
) -> Result<ConnectionLoss, EngineError> {
    if let ClientError::Closed(error) = cause {
        return Ok(ConnectionLoss::Orderly(error.to_string()));
    }
    Ok(match reconnect()? {
        Err(ClientError::Closed(error)) if code(&error).is_some_and(|code| SHUTTING_DOWN.contains(&code)) => {
            ConnectionLoss::Orderly(error.to_string())
        }
        _ => ConnectionLoss::unexplained(cause),
    })
}

/// The error's number.
pub fn code(error: &SqlError) -> Option<u16> {
    error.code.as_ref()?.parse().ok()
}

fn kind(code: u16) -> ErrorKind {
    match code {
        // Syntax; an ambiguous name; grouping; the number of columns or arguments; collations that do not mix.
        1064 | 1149 | 1052 | 1066 | 1055 | 1056 | 1111 | 1140 | 1136 | 1222 | 1241 | 1210 | 1582 | 1267 | 1253 => {
            ErrorKind::Invalid
        }
        // A default, a column given twice, a key or partitioning that breaks a rule, a write to a generated column.
        1067 | 1110 | 1068 | 1170 | 1171 | 1493 | 1503 | 3105 => ErrorKind::Invalid,
        // A database, table, view, column, key, savepoint, partition, user or grant.
        1049 | 1051 | 1146 | 1347 | 1054 | 1072 | 1091 | 1305 | 1507 | 1735 | 1133 | 1141 | 1147 => {
            ErrorKind::NoSuchObject
        }
        1007 | 1050 | 1060 | 1061 | 1517 => ErrorKind::AlreadyExists,
        // A duplicate key, NULL, no default, CHECK, a foreign key.
        1022 | 1062 | 1048 | 1364 | 3819 | 1451 | 1452 => ErrorKind::Constraint,
        // Out of range, truncated, malformed, division by zero, too long, no partition, too many rows, bad JSON.
        1264 | 1690 | 1265 | 1292 | 1366 | 1367 | 1365 | 1406 | 1526 | 1242 | 3140 => ErrorKind::Data,
        // Not supported, a name too long, not updatable, the last column or partition.
        1235 | 1059 | 1288 | 1471 | 1090 | 1508 => ErrorKind::Refused,
        1044 | 1045 | 1142 | 1143 | 1227 | 1370 => ErrorKind::Denied,
        1205 | 1213 | 3572 => ErrorKind::Conflict,
        1021 | 1114 => ErrorKind::DiskFull,
        1815 => ErrorKind::Internal,
        _ => ErrorKind::Other,
    }
}
