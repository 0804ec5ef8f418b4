//! Keeps a script inside its scratch database.
//!
//! The guard reads tokens rather than syntax, so that it also covers statements that mvcheck cannot parse.
//! It stops a script that was written for another place; it is no defence against one written to get past it.

pub mod clickhouse;
mod external;
mod mysql;
mod postgres;
mod tokens;
mod trespass;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::tokens::{Token, odd_space};
use mvcheck_sql::{Dialect, Family, Name, Sql};

pub use self::mysql::requalify;
pub use self::tokens::statements;
pub use self::trespass::Trespass;

const READS: &[&str] = &["select", "values", "table", "desc", "describe", "show"];
const LOCAL_VERBS: &[&str] = &[
    "with",
    "explain",
    "insert",
    "replace",
    "update",
    "delete",
    "merge",
    "truncate",
    "begin",
    "commit",
    "end",
    "rollback",
    "savepoint",
    "release",
    "verify",
];
const DEFINING_VERBS: &[&str] = &["create", "alter", "drop", "rename", "flashback"];
const MODIFIERS: &[&str] =
    &["or", "replace", "unique", "temporary", "temp", "unlogged", "materialized", "recursive", "constraint", "default"];
const LOCAL_OBJECTS: &[&str] = &["table", "view", "index", "sequence", "type", "domain"];
const GLOBAL_SETTINGS: &[&str] = &[
    "global",
    "@@global",
    "persist",
    "@@persist",
    "persist_only",
    "@@persist_only",
    "password",
    "ldap_admin_password",
    "role",
    "property",
    "catalog",
    "storage",
];

/// The text to check for a statement. The user chose the profile, so what its templates add is not checked.
pub fn text_to_check(sql: &Sql, sent: &str, dialect: Dialect) -> String {
    match &sql.statement {
        _ if sql.spelt.is_empty() => sent.into(),
        Statement::Housekeeping(_) => String::new(),
        Statement::Opaque => sql.user_text.clone().unwrap_or_default(),
        statement => dialect.print(statement),
    }
}

/// Checks that the text touches nothing but the current database.
/// `outside` names the server's other databases, or for PostgreSQL its catalogs.
pub fn check(text: &str, dialect: Dialect, outside: &[Name]) -> Result<(), Trespass> {
    check_each(text, dialect, outside, if dialect.family() == Family::MySql { mysql::check } else { postgres::check })
}

/// The same where any statement can name another schema, as on MySQL's protocol, whatever the dialect.
pub fn check_among_schemas(text: &str, dialect: Dialect, outside: &[Name]) -> Result<(), Trespass> {
    check_each(text, dialect, outside, |tokens, words, outside| match words {
        // These would lead out of the scratch schema.
        ["set", ..] if words.iter().any(|word| ["schema", "search_path", "path"].contains(word)) => {
            Err(Trespass::global(words))
        }
        _ if dialect.family() == Family::Postgres => {
            postgres::check(tokens, words, &[]).and(mysql::check_qualifiers(tokens, words, outside))
        }
        _ => mysql::check(tokens, words, outside),
    })
}

fn check_each(
    text: &str,
    dialect: Dialect,
    outside: &[Name],
    check: impl Fn(&[Token], &[&str], &[Name]) -> Result<(), Trespass>,
) -> Result<(), Trespass> {
    // MySQL runs what is inside such a comment.
    if dialect.family() == Family::MySql && text.contains("/*!") {
        return Err(Trespass::Unreadable);
    }
    let mut tokens = tokens::tokenize(text, dialect).ok_or(Trespass::Unreadable)?;
    tokens.retain(|token| !tokens::is_space(token));
    tokens.split(|token| *token == Token::SemiColon).try_for_each(|statement| {
        let words = tokens::words(statement);
        let verdict = check(statement, &Vec::from_iter(words.iter().map(String::as_str)), outside);
        verdict.map_err(|trespass| match (trespass, statement.iter().find_map(odd_space)) {
            (Trespass::Global(_), Some(space)) => Trespass::Space(space),
            (trespass, _) => trespass,
        })
    })
}

/// Whether a statement of this kind stays in the current database, in every dialect, unless it names something outside.
fn is_local_everywhere(words: &[&str]) -> bool {
    match words {
        [] | ["start", "transaction", ..] | ["refresh", "materialized", "view", ..] => true,
        ["set", ..] => !words.iter().any(|word| GLOBAL_SETTINGS.contains(word)),
        [verb, ..] if READS.contains(verb) || LOCAL_VERBS.contains(verb) => true,
        _ => defined_object(words).is_some_and(|object| LOCAL_OBJECTS.contains(&object)),
    }
}

/// The kind of object that DDL is about.
fn defined_object<'a>(words: &[&'a str]) -> Option<&'a str> {
    let (_, rest) = words.split_first().filter(|(verb, _)| DEFINING_VERBS.contains(verb))?;
    rest.iter().copied().find(|word| !MODIFIERS.contains(word))
}

#[cfg(test)]
mod tests {
    use mvcheck_sql::EngineError;

    use super::*;

    #[test]
    fn a_no_break_space_is_not_blamed_on_the_option() {
        let refusal = check("CREATE OR REPLACE\u{a0}VIEW v AS SELECT 1", Dialect::Postgres, &[]).unwrap_err();
        let message = EngineError::from(refusal).to_string();
        assert!(message.contains("U+00A0") && !message.contains("--allow-global"), "{message}");
    }
}
