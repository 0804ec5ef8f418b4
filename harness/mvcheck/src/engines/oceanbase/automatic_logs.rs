//! With `enable_mlog_auto_maintenance` on, creating a view makes or widens the logs that it lacks.
//!
//! The model takes that to be off, and the parameter belongs to the whole tenant. So mvcheck leaves it alone, and
//! sets aside each scenario in which it had an effect.

use mvcheck_sql::{EngineError, Reply, Row, Value};

use super::host::Host;
use crate::engines::mysql::Wire;
use crate::engines::remote::Failure;

const PARAMETER: &str = "enable_mlog_auto_maintenance";

/// A server that will not say may have it on. One that is too old to have the parameter gives no row.
pub fn may_be_on(host: &mut Host) -> Result<bool, EngineError> {
    let is_off = |row: &Row| {
        // The name is followed by the type and the value.
        let value = row.iter().skip_while(|cell| cell.as_text() != Some(PARAMETER)).nth(2);
        value.and_then(Value::as_text).is_some_and(|value| value.eq_ignore_ascii_case("false"))
    };
    let rows = host.ask(|wire| wire.query(&format!("SHOW PARAMETERS LIKE '{PARAMETER}'")))?;
    Ok(!rows.is_ok_and(|rows| rows.iter().all(is_off)))
}

/// Creates a view, and checks that the logs are as they were.
pub fn create_view(wire: &mut Wire, text: &str) -> Result<Reply, Failure> {
    let tables = wire.texts("SHOW TABLES")?;
    let before = logged_columns(wire, &tables)?;
    let result = wire.query(text);
    if !result.as_ref().is_err_and(Failure::ends_connection) && logged_columns(wire, &tables)? != before {
        return Err(Failure::Unsupported(format!(
            "leaving a view's logs to the script while {PARAMETER} is on: the server made or widened one itself"
        )));
    }
    result.map(Reply::rows)
}

/// For each table, the columns of its log. This needs no privilege on the server's own tables.
fn logged_columns(wire: &mut Wire, tables: &[String]) -> Result<Vec<Vec<String>>, Failure> {
    let mut logs = Vec::new();
    for table in tables {
        match wire.texts(&format!("SHOW COLUMNS FROM `mlog$_{}`", table.replace('`', "``"))) {
            Err(Failure::Sql(_)) => logs.push(Vec::new()),
            columns => logs.push(columns?),
        }
    }
    Ok(logs)
}
