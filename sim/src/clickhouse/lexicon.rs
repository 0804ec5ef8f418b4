//! ClickHouse has no dialect of its own here, and borrows how others quote.

use mvcheck_sql::{Dialect, Name};

/// Its backquotes and backslashes are MySQL's.
pub(crate) const LEXICON: Dialect = Dialect::OceanBase;

/// The name as `CALL mvcheck.view` takes it.
pub(super) fn as_relation(name: &Name) -> String {
    Dialect::Postgres.print(name)
}
