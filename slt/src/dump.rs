//! Takes out of a dump what belongs to the server that it came from: settings, owners, grants and database names.

use std::sync::LazyLock;

use mvcheck_sql::header::Header;
use mvcheck_sql::tokens::{Cursor, Token, has_any, names, starts_with_any, tokenize};
use mvcheck_sql::{Dialect, Family, Name};
use regex::Regex;

use crate::split::regex;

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
    "set", "reset", "select pg_catalog . set_config", "select pg_catalog . setval", "use", "lock tables", "unlock tables",
    "grant", "revoke", "alter default privileges", "comment on", "security label", "flush",
    "create database", "alter database", "drop database", "create role", "alter role", "create user", "alter user",
    "create publication", "alter publication", "create subscription", "alter subscription", "create event",
    "create schema public", "create schema if not exists public", "drop schema public", "drop schema if exists public",
];
/// Without these, its objects could not be made in its own order.
const LOAD_SETTINGS: &[&str] = &["check_function_bodies", "foreign_key_checks"];

pub(crate) fn is_dump(text: &str) -> bool {
    MARK.is_match(text)
}

#[derive(Default)]
pub(crate) struct Dump {
    /// The one that MySQL's `USE` has named.
    database: Option<Name>,
    /// A table has the same name, and so may qualify its columns.
    is_table_too: bool,
}

impl Dump {
    /// The statement as it applies to a scratch database, if it does.
    pub fn local(&mut self, text: &str, dialect: Dialect) -> Option<String> {
        let text = &*DEFINER.replace(text, "$1");
        let tokens = tokenize(text, dialect).0;
        if starts_with_any(&tokens, &["use"]) {
            self.database = names(&tokens[1..]).next();
        }
        let is_outside = starts_with_any(&tokens, OUTSIDE)
            || (dialect.family() == Family::MySql && starts_with_any(&tokens, &["create schema", "drop schema"]))
            || (starts_with_any(&tokens, &["alter"]) && has_any(&tokens, &["owner to", "disable keys", "enable keys"]));
        if is_outside && !(starts_with_any(&tokens, &["set"]) && has_any(&tokens, LOAD_SETTINGS)) {
            return None;
        }
        self.is_table_too |= Header::of(&tokens, dialect).is_some_and(|it| Some(it.name.name) == self.database);
        let (mut local, mut cursor, mut copied) = (String::new(), Cursor::new(text), 0);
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
