//! Which errors end a connection, and why. The profile has what each SQLSTATE means.

use std::error::Error;

use mvcheck_sql::profile::built_in;
use mvcheck_sql::{Dialect, ErrorKind, SqlError};
use postgres::error::{DbError, Severity};

use super::shortage::note_panic;
use crate::engines::remote::ClientError;

/// A shutdown, or `pg_terminate_backend`.
const ADMIN_SHUTDOWN: &str = "57P01";

pub fn client_error(error: postgres::Error) -> ClientError {
    let Some(error) = error.as_db_error() else {
        return ClientError::Lost(
            error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")),
        );
    };
    let mut sql_error = sql_error(error);
    match error.parsed_severity() {
        Some(Severity::Panic) => {
            sql_error.kind = ErrorKind::Internal;
            note_panic(&sql_error);
            ClientError::Closed(sql_error)
        }
        Some(Severity::Fatal) => ClientError::Closed(sql_error),
        // The termination of a parallel worker reaches the client as a plain error.
        _ if has_state(&sql_error, ADMIN_SHUTDOWN) => ClientError::Closed(sql_error),
        _ => ClientError::Sql(sql_error),
    }
}

pub fn sql_error(error: &DbError) -> SqlError {
    let error = SqlError::new(ErrorKind::Other, error.message()).with_code(error.code().code());
    SqlError { kind: built_in::of(Dialect::Postgres).errors.kind_of(&error), ..error }
}

/// Whether the SQLSTATE is this one, or in this class.
pub fn has_state(error: &SqlError, start: &str) -> bool {
    error.code.as_ref().is_some_and(|state| state.starts_with(start))
}

/// The same SQLSTATE also announces an "unexpected postmaster exit", which is a crash.
pub fn is_ordered_shutdown(error: &SqlError) -> bool {
    has_state(error, ADMIN_SHUTDOWN) && !error.message.to_lowercase().contains("postmaster")
}

/// Whether trying again may help: the server is restarting or full, or a connection that is closing holds a lock.
pub fn is_transient(cause: &ClientError) -> bool {
    match cause {
        ClientError::Sql(error) => error.kind == ErrorKind::Conflict,
        ClientError::Closed(error) => has_state(error, "57P") || has_state(error, "53300"),
        ClientError::Lost(_) => true,
        ClientError::Unsupported(_) => false,
    }
}
