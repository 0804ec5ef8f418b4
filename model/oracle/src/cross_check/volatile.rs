//! Queries whose results depend on the clock, on chance or on the server's own state.

use std::collections::BTreeMap;

use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::tokens::{Token, TokenWithSpan, find, has_any, names, starts_with_any};
use mvcheck_sql::{Dialect, Name};

#[rustfmt::skip]
const VOLATILE: &[&str] = &[
    "now (", "sysdate", "systimestamp", "curdate", "curtime", "current_date", "current_time", "current_timestamp",
    "localtime", "localtimestamp", "clock_timestamp", "statement_timestamp", "transaction_timestamp", "timeofday",
    "utc_date", "utc_time", "utc_timestamp", "unix_timestamp ( )", "unixepoch ( )", "julianday ( )", "date ( )",
    "time ( )", "datetime ( )", "'now'", "'today' ::", "date 'today'", "age (",
    "rand (", "random (", "random_normal", "randomblob", "random_bytes", "gen_random_bytes", "gen_salt", "uuid (",
    "uuid_short", "uuidv4", "uuidv7", "gen_random_uuid", "array_sample", "array_shuffle", "tablesample", "sample (",
    "nextval", "currval", "lastval", "setval", "last_insert_id", "last_insert_rowid", "changes (", "total_changes",
    "found_rows", "row_count (", "connection_id", "current_user", "session_user", "current_role", "user (",
    "current_setting", "current_schema", "current_query", "current_scn", "ora_rowscn", "ctid", "xmin", "xmax",
    "information_schema", "performance_schema", "oceanbase .",
];
/// How the names of system functions and catalogs begin.
const SYSTEM_PREFIXES: &[&str] = &["pg_", "txid_", "inet_client_", "uuid_generate_", "sqlite_", "dba_"];

/// The plain views and functions that a scenario has made and that may be volatile, each with whether it may write.
#[derive(Clone, Default)]
pub(crate) struct Volatility(BTreeMap<Name, bool>);

impl Volatility {
    /// Records a statement that has succeeded.
    pub fn observe(&mut self, tokens: &[TokenWithSpan], dialect: Dialect) {
        let Some(Header { verb: Verb::Create, object, name, .. }) = Header::of(tokens, dialect) else { return };
        let is_immutable =
            has_any(name.rest, &["immutable", "deterministic"]) && !has_any(name.rest, &["not deterministic"]);
        let may_write = match object {
            Object::Routine if has_any(&tokens[..tokens.len().min(4)], &["aggregate"]) => return,
            Object::Routine if !is_immutable => !has_any(name.rest, &["stable", "reads sql data", "no sql"]),
            Object::PlainView if self.volatile_word(name.rest).is_some() => self.may_write(name.rest),
            _ => return,
        };
        self.0.insert(name.name.without_schema(), may_write);
    }

    /// Whether the query calls something that may change a table or a sequence.
    pub fn may_write(&self, query: &[TokenWithSpan]) -> bool {
        has_any(query, &["nextval", "setval"]) || names(query).any(|name| self.0.get(&name) == Some(&true))
    }

    /// What makes the query volatile, if anything does.
    pub fn volatile_word(&self, query: &[TokenWithSpan]) -> Option<String> {
        let is_own = |at: &usize| names(&query[*at..=*at]).any(|name| self.0.contains_key(&name));
        let listed = VOLATILE.iter().find_map(|phrase| find(query, phrase));
        let at = listed.or_else(|| (0..query.len()).find(|at| is_own(at) || is_system_object(query, *at)))?;
        Some(query[at].token.to_string())
    }
}

/// A variable, or a system name that is used as a function, a schema or a table. A user's column may have such a name.
fn is_system_object(query: &[TokenWithSpan], at: usize) -> bool {
    let word = query[at].token.to_string().to_ascii_lowercase();
    let is_object = starts_with_any(&query[at + 1..], &["(", "."])
        || at.checked_sub(1).is_some_and(|before| starts_with_any(&query[before..], &["from", "join"]));
    let is_variable = matches!(query[at].token, Token::Word(_)) && word.starts_with('@');
    is_variable || (is_object && SYSTEM_PREFIXES.iter().any(|prefix| word.starts_with(prefix)))
}
