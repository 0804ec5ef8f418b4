//! ClickHouse has no dialect of its own here, and borrows how others quote.

use mvcheck_sql::tokens::{TokenWithSpan, starts_with_any};
use mvcheck_sql::{Dialect, Name};

/// Its backquotes and backslashes are MySQL's.
pub(crate) const LEXICON: Dialect = Dialect::OceanBase;

/// Whether the statement leaves every table and every setting as it was.
pub(crate) fn only_reads(tokens: &[TokenWithSpan]) -> bool {
    starts_with_any(tokens, &["select", "with", "show", "describe", "explain"])
}

/// The name as `CALL mvcheck.view` takes it.
pub(super) fn as_relation(name: &Name) -> String {
    Dialect::Postgres.print(name)
}
