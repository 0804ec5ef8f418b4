//! What OceanBase's error numbers mean, and which of them are transient.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{ErrorKind, SqlError};

use crate::engines::mysql::code;
use crate::engines::remote::Request;

/// The kind of an error, where OceanBase's numbers add to MySQL's or the statement decides.
pub fn kind(error: &SqlError, statement: &Statement) -> ErrorKind {
    let creates = matches!(statement, Statement::CreateView(_) | Statement::CreateUser(_));
    match code(error).unwrap_or_default() {
        // "Cannot fast refresh": at creation it is about the definition, and later about the logs.
        9760 if creates => ErrorKind::Refused,
        9759 | 9760 => ErrorKind::NeedsLog,
        9755 if matches!(statement, Statement::Refresh(_) | Statement::Select(_)) => ErrorKind::NeedsLog,
        // "Operation failed for user".
        1396 if creates => ErrorKind::AlreadyExists,
        // A user, a log, a view, an object in the recycle bin, a grant.
        1396 | 9755 | 9757 | 5270 | 5362 => ErrorKind::NoSuchObject,
        9756 => ErrorKind::AlreadyExists,
        // Not for a real-time view; not allowed.
        9783 | 4179 => ErrorKind::Refused,
        6003..=6005 | 6235 => ErrorKind::Conflict,
        // The session's own timeout is an hour. This one comes at once, and was seen only beside other work.
        4012 => ErrorKind::Conflict,
        4184 | 4264 => ErrorKind::DiskFull,
        // The server's own failed checks: an unexpected state, a missing entry, an overrun, a checksum.
        4000..=4006 | 4008 | 4014..=4020 | 4024 | 4029 | 4103 | 4105 | 4109 | 4377 => ErrorKind::Internal,
        // A bad argument in the SQL is named. This one was passed between two of the server's own functions.
        1210 if error.message == "Invalid argument" => ErrorKind::Internal,
        _ => error.kind,
    }
}

/// Whether the error says only that the server is not ready yet.
pub fn is_transient(error: &SqlError, request: &Request) -> bool {
    let recovering = request.recovering;
    let administrative = request.sql.statement.is_administrative();
    match code(error) {
        // There are no parallel workers yet, just after a start.
        Some(5307) => true,
        // Just after a start there are no transaction ids, timestamps, leader, services or whole schema yet.
        // A second COMMIT would succeed with nothing to commit.
        Some(4383 | 4283 | 4038 | 4341 | 4343 | 4346 | 4390) => request.sql.statement != Statement::Commit,
        // The schema has changed.
        Some(5627) => true,
        // A lock. One that no connection of the scenario can hold is a background job's.
        Some(1205) => !request.contended || (recovering && administrative),
        Some(4179) => recovering,
        // Only a query is sure to have left no trace.
        Some(4012) => matches!(request.sql.statement, Statement::Select(_)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use mvcheck_sql::ast::{Delete, Query, Refresh, ViewDef};

    use super::*;

    fn error(code: u16) -> SqlError {
        SqlError::new(ErrorKind::Other, "").with_code(code)
    }

    #[test]
    fn the_statement_decides_what_cannot_fast_refresh_means() {
        let create = Statement::CreateView(ViewDef::new("v".into(), Query::star("t".into())));
        assert_eq!(kind(&error(9760), &create), ErrorKind::Refused);
        assert_eq!(kind(&error(9760), &Statement::Refresh(Refresh::new("v".into(), None))), ErrorKind::NeedsLog);
    }

    #[test]
    fn a_write_that_meets_the_scenarios_own_lock_is_not_retried() {
        let write = Statement::Delete(Delete { table: "t".into(), filter: None });
        let request = |contended| Request {
            sql: write.clone().into(),
            wait: mvcheck_sim::Wait::ToTheEnd,
            contended,
            recovering: true,
        };
        assert!(!is_transient(&error(1205), &request(true)));
        assert!(is_transient(&error(1205), &request(false)));
    }
}
