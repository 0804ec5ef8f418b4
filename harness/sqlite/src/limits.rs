//! What the embedded engine cannot do, although the SQL is valid.
//!
//! Each case is a [`SqlError::limit`], which is never a finding. What a vendor's manual forbids is a plain refusal.

use mvcheck_sql::{Dialect, Sql, SqlError, parse};

use crate::Result;

/// A query is given up after this many millions of SQLite's instructions. Unlike a time limit, it repeats.
pub const MILLION_INSTRUCTIONS_MAX: u32 = 500;
/// SQLite allows 2,000, and a heap has two columns of its own.
pub const HEAP_COLUMNS_MAX: usize = 1998;
/// The longest text that a function will build.
pub const TEXT_BYTES_MAX: usize = 16 << 20;
/// The length of a text times that of the pattern sought in it. The search cannot be interrupted.
pub const SEARCH_STEPS_MAX: usize = 500_000_000;
/// The delta of a join grows quickly with its tables.
pub const DELTA_TABLES_MAX: usize = 6;

/// A part of each of SQLite's messages for its own limits, and the limit in plain words.
const SQLITE_LIMITS: [(&str, &str); 14] = [
    ("Expression tree is too large", "1000 levels in an expression, once translated for SQLite"),
    ("parser stack overflow", "the nesting that SQLite's parser allows"),
    ("too many terms in compound SELECT", "500 branches of a union, once translated for SQLite"),
    ("too many columns", "2000 columns in a result"),
    ("too many terms in", "2000 keys in GROUP BY or ORDER BY"),
    ("aggregate terms", "2000 aggregates and grouped columns in a SELECT"),
    ("tables in a join", "64 tables in a join, with those of its views and derived tables"),
    ("too many FROM clause terms", "64 tables in a join, with those of its views and derived tables"),
    ("too many references to", "65535 uses of one table in a query"),
    ("variable number must be between", "32766 literals in a query"),
    ("too many arguments on", "1000 arguments of a function, once translated for SQLite"),
    ("string or blob too big", "1000000000 bytes in a row or a statement"),
    ("statement too long", "1000000000 bytes in a row or a statement"),
    ("integer overflow", "64 bits in an integer"),
];

/// `most` says what the engine allows, such as "6 tables".
pub fn exceeded(most: impl std::fmt::Display) -> SqlError {
    SqlError::limit(format!("the embedded engine allows at most {most}"))
}

pub fn cannot<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(SqlError::limit(format!("the embedded engine cannot {what}")))
}

/// The limit that this message of SQLite's reports, if it reports one.
pub fn of_sqlite(message: &str) -> Option<SqlError> {
    if message == "interrupted" {
        return Some(exceeded(format!("{MILLION_INSTRUCTIONS_MAX} million of SQLite's instructions in a query")));
    }
    SQLITE_LIMITS.iter().find(|(part, _)| message.contains(part)).map(|(_, most)| exceeded(most))
}

/// For a statement that mvcheck could not parse. The parser names the clause at fault.
pub fn unparsed(sql: &Sql, dialect: Dialect) -> SqlError {
    let reason = sql.user_text.as_ref().and_then(|text| parse(text, dialect).err());
    SqlError::limit(reason.map_or("mvcheck does not know this SQL".into(), |reason| reason.to_string()))
}

pub fn check_heap_width(columns: usize) -> Result<()> {
    if columns > HEAP_COLUMNS_MAX {
        return Err(exceeded(format!("{HEAP_COLUMNS_MAX} columns in a table, a log or a view")));
    }
    Ok(())
}
