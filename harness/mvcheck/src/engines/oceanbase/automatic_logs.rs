//! With `enable_mlog_auto_maintenance` on, creating a view makes or widens the logs that it lacks.
//!
//! The model takes that to be off, and the parameter belongs to the whole tenant. So mvcheck leaves it alone, and
//! counts each scenario in which it had an effect as inconclusive.

use mvcheck_sql::{Reply, Row, Value};

use crate::engines::mysql::MysqlConnection;
use crate::engines::remote::ClientError;

const PARAMETER: &str = "enable_mlog_auto_maintenance";

/// A server that is too old to have the parameter gives no row.
pub fn is_off(connection: &mut MysqlConnection) -> Result<bool, ClientError> {
    let is_false = |row: &Row| {
        // The name is followed by the type and the value.
        let value = row.iter().skip_while(|cell| cell.as_text() != Some(PARAMETER)).nth(2);
        value.and_then(Value::as_text).is_some_and(|value| value.eq_ignore_ascii_case("false"))
    };
    Ok(connection.query(&format!("SHOW PARAMETERS LIKE '{PARAMETER}'"))?.iter().all(is_false))
}

/// Creates a view, and checks that the logs are as they were.
pub fn create_view(connection: &mut MysqlConnection, text: &str) -> Result<Reply, ClientError> {
    let tables = connection.texts("SHOW TABLES")?;
    let before = logged_columns(connection, &tables)?;
    let result = connection.query(text);
    if !result.as_ref().is_err_and(ClientError::ends_connection) && logged_columns(connection, &tables)? != before {
        return Err(ClientError::Unsupported(format!(
            "leaving a view's logs to the script while {PARAMETER} is on: the server made or widened one itself"
        )));
    }
    result.map(Reply::rows)
}

/// For each table, the columns of its log. This needs no privilege on the server's own tables.
fn logged_columns(connection: &mut MysqlConnection, tables: &[String]) -> Result<Vec<Vec<String>>, ClientError> {
    let mut logs = Vec::new();
    for table in tables {
        match connection.texts(&format!("SHOW COLUMNS FROM `mlog$_{}`", table.replace('`', "``"))) {
            Err(ClientError::Sql(_)) => logs.push(Vec::new()),
            columns => logs.push(columns?),
        }
    }
    Ok(logs)
}
