//! Takes out of a dump what belongs to the server that it came from: settings, owners, grants and database names.

use std::sync::LazyLock;

use mvcheck_sql::ast::SessionSetting;
use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::tokens::{Cursor, Token, TokenWithSpan, has_any, names, starts_with_any, tokenize};
use mvcheck_sql::{Dialect, Family, Name, SCRATCH_SCHEMA};
use regex::Regex;

use crate::text::regex;

/// What `pg_dump`, Rails, `mysqldump` and MySQL Workbench write, and people seldom do.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?m)^-- (PostgreSQL database|MySQL|MariaDB) dump|^\\restrict |^SELECT pg_catalog\.set_config\('search_path'|SET @OLD_",
    )
});
static DEFINER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?is)^(CREATE(?:\s+OR\s+REPLACE)?)(?:\s+(?:ALGORITHM\s*=\s*\w+|DEFINER\s*=\s*\S+|SQL\s+SECURITY\s+\w+))+")
});

#[rustfmt::skip]
const OUTSIDE: &[&str] = &[
    "use", "lock tables", "unlock tables", "grant", "revoke", "alter default privileges", "comment on", "security label", "flush",
    "create database", "alter database", "drop database", "create role", "alter role", "create user", "alter user",
    "create row policy", "alter row policy", "create settings profile", "create quota", "drop role", "drop user",
    "create publication", "alter publication", "create subscription", "alter subscription", "create event",
    "create schema public", "create schema if not exists public", "drop schema public", "drop schema if exists public",
    "select pg_catalog . set_config", "select * from pg_catalog . pg_restore_relation_stats",
    "select * from pg_catalog . pg_restore_attribute_stats",
];
/// Dump tools set these while they load, and mvcheck's sessions have their own.
#[rustfmt::skip]
const TOOL_SETTINGS: &[&str] = &[
    "statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "transaction_timeout", "client_encoding",
    "standard_conforming_strings", "xmloption", "client_min_messages", "row_security", "default_tablespace",
    "default_table_access_method", "default_with_oids", "default_toast_compression", "escape_string_warning",
    "search_path", "session authorization", "role",
    "names", "character_set_client", "character_set_results", "collation_connection", "time_zone", "sql_mode",
    "unique_checks", "sql_notes", "sql_log_bin", "gtid_purged", "autocommit", "note_verbosity",
];
/// Without these, its objects could not be made in its own order.
const LOAD_SETTINGS: &[&str] = &["check_function_bodies", "foreign_key_checks"];

pub(crate) fn is_dump(text: &str) -> bool {
    MARK.is_match(text)
}

#[derive(Default)]
pub(crate) struct Dump {
    /// A dump tool wrote it, so what it drops before it makes anything is for a database that is not empty.
    is_cleaning: bool,
    /// The one that MySQL's `USE` has named.
    database: Option<Name>,
    /// A table has the same name, and so may qualify its columns.
    is_table_too: bool,
    /// It makes a schema with the name of the scratch one.
    has_scratch_schema: bool,
}

impl Dump {
    pub fn new(is_by_tool: bool) -> Self {
        Self { is_cleaning: is_by_tool, ..Self::default() }
    }

    /// The statement as it applies to a scratch database, if it does.
    pub fn local(&mut self, text: &str, dialect: Dialect) -> Option<String> {
        let text = &*DEFINER.replace(text, "$1");
        let tokens = tokenize(text, dialect).0;
        if starts_with_any(&tokens, &["use"]) {
            self.database = names(&tokens[1..]).next();
        }
        if is_outside(&tokens, dialect) {
            return None;
        }
        let header = Header::of(&tokens, dialect);
        self.is_cleaning &= !starts_with_any(&tokens, &["create"]);
        if self.is_cleaning && starts_with_any(&tokens, &["drop", "alter"]) {
            return None;
        }
        if header
            .is_some_and(|it| (it.verb, it.object) == (Verb::Create, Object::Schema) && it.name.name.is(SCRATCH_SCHEMA))
        {
            // It is there already. What is not qualified must now go elsewhere.
            self.has_scratch_schema = true;
            return Some(dialect.print(&SessionSetting::PublicFirst));
        } else if self.has_scratch_schema {
            return Some(with_own_scratch_schema(text, dialect));
        }
        self.is_table_too |= Header::of(&tokens, dialect).is_some_and(|it| Some(it.name.name) == self.database);
        let mut local = String::new();
        let mut cursor = Cursor::new(text);
        let mut copied = 0;
        for at in 1..tokens.len().saturating_sub(1) {
            let is_qualifier = tokens[at + 1].token == Token::Period && names(&tokens[at..=at]).next() == self.database;
            let begins_object = ["table", "view", "exists", "into", "from", "join", "references", "call"];
            let is_of_column = tokens.get(at + 3).is_some_and(|it| it.token == Token::Period);
            if self.database.is_some()
                && is_qualifier
                && (is_of_column || !self.is_table_too || starts_with_any(&tokens[at - 1..], &begins_object))
            {
                local += &text[copied..cursor.seek(tokens[at].span.start)];
                copied = cursor.seek(tokens[at + 1].span.end);
            }
        }
        Some(local + &text[copied..])
    }
}

fn is_outside(tokens: &[TokenWithSpan], dialect: Dialect) -> bool {
    if starts_with_any(tokens, &["set", "reset"]) {
        // `mysqldump` keeps the old values in variables.
        let has_variable = tokens.iter().any(|it| it.token.to_string().starts_with('@'));
        return (has_variable || has_any(tokens, TOOL_SETTINGS)) && !has_any(tokens, LOAD_SETTINGS);
    }
    starts_with_any(tokens, OUTSIDE)
        || (dialect.family() == Family::MySql && starts_with_any(tokens, &["create schema", "drop schema"]))
        || (starts_with_any(tokens, &["alter"]) && has_any(tokens, &["owner to", "disable keys", "enable keys"]))
}

/// With quotes around each `test` that qualifies a name. To the engine that is the same, and to mvcheck it is a schema
/// of the user's own.
pub fn with_own_scratch_schema(text: &str, dialect: Dialect) -> String {
    let mut cursor = Cursor::new(text);
    let mut quoted = String::new();
    let mut copied = 0;
    for pair in tokenize(text, dialect).0.windows(2) {
        if starts_with_any(pair, &[&format!("{SCRATCH_SCHEMA} .")]) {
            quoted += &text[copied..cursor.seek(pair[0].span.start)];
            quoted += &format!("\"{SCRATCH_SCHEMA}\"");
            copied = cursor.seek(pair[0].span.end);
        }
    }
    quoted + &text[copied..]
}
