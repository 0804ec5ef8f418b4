//! Asks Doris whether it has a row binlog. It is off by default, and no build takes both of its sets of names.

use mvcheck_sql::ast::Spelling;

use super::connection::SqlConnection;
use crate::engines::remote::ClientError;

/// The names under which a table can be made with a binlog, and the binlog read.
pub fn spelling(connection: &mut impl SqlConnection) -> Result<Option<Spelling>, ClientError> {
    for spelling in [Spelling::Binlog, Spelling::Changelog] {
        let table = format!("has_{spelling}").to_lowercase();
        let properties = spelling.properties().map(|(name, value)| format!(r#""{name}" = "{value}""#)).join(", ");
        let create = format!(
            "CREATE TABLE {table} (id INT, a INT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ({properties})"
        );
        let read = format!(r#"SELECT * FROM {spelling}("table" = "{table}")"#);
        match connection.query(&create).and_then(|_| connection.query(&read)) {
            Ok(_) => return Ok(Some(spelling)),
            Err(ClientError::Sql(_)) => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(None)
}
