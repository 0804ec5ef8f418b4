//! Queries whose results depend on the clock, on chance or on the server's own state.

use std::collections::BTreeSet;

use mvcheck_sql::Name;
use mvcheck_sql::tokens::{TokenWithSpan, after, find, has_any, names, qualified_name};

#[rustfmt::skip]
const VOLATILE: &[&str] = &[
    "now (", "sysdate", "systimestamp", "curdate", "curtime", "current_date", "current_time", "current_timestamp",
    "localtime", "localtimestamp", "clock_timestamp", "statement_timestamp", "transaction_timestamp", "timeofday",
    "utc_date", "utc_time", "utc_timestamp", "unix_timestamp ( )", "unixepoch ( )", "julianday ( )", "date ( )",
    "time ( )", "datetime ( )", "'now'", "'today'", "'tomorrow'", "'yesterday'", "age (",
    "rand (", "random (", "random_normal", "randomblob", "random_bytes", "gen_random_bytes", "gen_salt", "uuid (",
    "uuid_short", "uuidv4", "uuidv7", "gen_random_uuid", "array_sample", "array_shuffle", "tablesample", "sample (",
    "nextval", "currval", "lastval", "setval", "last_insert_id", "last_insert_rowid", "changes (", "total_changes",
    "found_rows", "row_count (", "connection_id", "current_user", "session_user", "current_role", "user (",
    "current_setting", "current_schema", "current_query", "current_scn", "ora_rowscn", "ctid", "xmin", "xmax",
    "information_schema", "performance_schema", "oceanbase .",
];
/// How the names of system functions, catalogs and variables begin.
const SYSTEM_PREFIXES: &[&str] = &["pg_", "txid_", "inet_client_", "uuid_generate_", "sqlite_", "dba_", "@"];

/// The plain views and functions that a scenario has made, and that are or may be volatile.
#[derive(Clone, Default)]
pub(crate) struct Volatility(BTreeSet<Name>);

impl Volatility {
    /// Records a statement that has succeeded.
    pub fn observe(&mut self, tokens: &[TokenWithSpan]) {
        let Some(rest) = after(tokens, "create") else { return };
        let rest = after(rest, "or replace").unwrap_or(rest);
        let is_declared_stable =
            has_any(rest, &["immutable", "deterministic"]) && !has_any(rest, &["not deterministic"]);
        let function = after(rest, "function").filter(|_| !is_declared_stable);
        let view = after(rest, "view").filter(|rest| self.volatile_word(rest).is_some());
        if let Some(created) = function.or(view).and_then(qualified_name) {
            self.0.insert(created.name);
        }
    }

    /// What makes the query volatile, if anything does.
    pub fn volatile_word(&self, query: &[TokenWithSpan]) -> Option<String> {
        let is_system = |name: &Name| {
            let name = name.as_str().to_ascii_lowercase();
            SYSTEM_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        let listed = VOLATILE.iter().find_map(|phrase| Some(query[find(query, phrase)?].token.to_string()));
        listed.or_else(|| names(query).find(|name| is_system(name) || self.0.contains(name)).map(|it| it.to_string()))
    }
}
