//! Keeps a script inside its scratch database.
//!
//! The guard reads tokens rather than syntax, so that it also covers statements that mvcheck cannot parse.
//! It stops a script that was written for another place; it is no defence against one written to get past it.

use mvcheck_sql::{Dialect, EngineError, Family, Name};
use sqlparser::dialect::{MySqlDialect, PostgreSqlDialect};
use sqlparser::tokenizer::{Token, Tokenizer};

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
    "refresh",
    "analyze",
    "begin",
    "commit",
    "end",
    "rollback",
    "savepoint",
    "release",
    "verify",
];
const DEFINING_VERBS: &[&str] = &["create", "alter", "drop", "rename", "flashback"];
const MODIFIERS: &[&str] = &["or", "replace", "unique", "temporary", "temp", "unlogged", "materialized"];
const LOCAL_OBJECTS: &[&str] = &["table", "view", "index", "sequence", "type", "domain"];
const GLOBAL_SETTINGS: &[&str] = &["global", "@@global", "persist", "@@persist", "password", "role"];
/// Databases that describe the server, and may be read.
const CATALOGS: &[&str] = &["oceanbase", "information_schema"];

/// Why a statement may not be sent to a server that mvcheck did not start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trespass {
    #[error("a statement that names the database `{0}`")]
    Database(Name),
    #[error("CREATE OR REPLACE of a log, which can wedge the server,")]
    ReplacesLog,
    #[error("`{0} …`, which may reach beyond the scratch database,")]
    Global(String),
    #[error("a statement whose reach mvcheck cannot tell")]
    Unreadable,
}

impl From<Trespass> for EngineError {
    fn from(trespass: Trespass) -> Self {
        Self::Unsupported(format!("{trespass} without --allow-global"))
    }
}

fn tokenize(text: &str, dialect: Dialect) -> Option<Vec<Token>> {
    let syntax: &dyn sqlparser::dialect::Dialect =
        if dialect.family() == Family::MySql { &MySqlDialect {} } else { &PostgreSqlDialect {} };
    Tokenizer::new(syntax, text).with_unescape(false).tokenize().ok()
}

/// The name that a token gives to a database: `db` before a dot, or the `'db.object'` that a procedure takes.
fn qualifier<'a>(token: &'a Token, next: Option<&Token>, in_call: bool) -> Option<&'a str> {
    match token {
        Token::Word(word) if next == Some(&Token::Period) => Some(&word.value),
        Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) if in_call => {
            text.split_once('.').map(|(database, _)| database.trim_matches(['`', ' ']))
        }
        _ => None,
    }
}

/// Checks that the text touches nothing but the current database. `others` are the server's other databases.
pub fn check(text: &str, dialect: Dialect, others: &[Name]) -> Result<(), Trespass> {
    // MySQL runs what is inside such a comment.
    let mut tokens = tokenize(text, dialect).filter(|_| !text.contains("/*!")).ok_or(Trespass::Unreadable)?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    tokens.split(|token| *token == Token::SemiColon).try_for_each(|statement| check_one(statement, others))
}

fn check_one(tokens: &[Token], others: &[Name]) -> Result<(), Trespass> {
    let word = |token: &Token| match token {
        Token::Word(word) => Some(word.value.to_lowercase()),
        _ => None,
    };
    let words: Vec<String> = tokens.iter().filter_map(word).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let local = match words[..] {
        [] => true,
        ["create", "or", "replace", "materialized", "view", "log", ..] => {
            return Err(Trespass::ReplacesLog);
        }
        _ if words.windows(2).any(|pair| matches!(pair, ["into", "outfile" | "dumpfile"])) => false,
        ["start", "transaction", ..] | ["call", "dbms_mview", "refresh" | "purge_log", ..] => true,
        ["set", ..] => !words.iter().any(|word| GLOBAL_SETTINGS.contains(word)),
        [verb, ref rest @ ..] if DEFINING_VERBS.contains(&verb) => {
            rest.iter().find(|word| !MODIFIERS.contains(word)).is_some_and(|object| LOCAL_OBJECTS.contains(object))
        }
        [verb, ..] => READS.contains(&verb) || LOCAL_VERBS.contains(&verb),
    };
    if !local {
        return Err(Trespass::Global(words[..words.len().min(2)].join(" ").to_uppercase()));
    }

    let verb = words.first().copied().unwrap_or_default();
    let readable = |database: &Name| READS.contains(&verb) && CATALOGS.iter().any(|catalog| database.is(catalog));
    let named = (0..tokens.len()).filter_map(|at| qualifier(&tokens[at], tokens.get(at + 1), verb == "call"));
    match named.map(Name::from).find(|database| others.contains(database) && !readable(database)) {
        Some(database) => Err(Trespass::Database(database)),
        None => Ok(()),
    }
}

/// The text with the database `to` wherever it qualifies a name with `from`.
pub fn requalify(text: &str, dialect: Dialect, from: &str, to: &str) -> String {
    let Some(tokens) = tokenize(text, dialect) else { return text.into() };
    let in_call = tokens.iter().any(|token| matches!(token, Token::Word(word) if Name::new(&word.value).is("call")));
    let spell = |(at, token): (usize, &Token)| match qualifier(token, tokens.get(at + 1), in_call) {
        Some(database) if database.eq_ignore_ascii_case(from) => token.to_string().replacen(database, to, 1),
        _ => token.to_string(),
    };
    tokens.iter().enumerate().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(text: &str) -> Result<(), Trespass> {
        check(text, Dialect::OceanBase, &["shop".into(), "oceanbase".into()])
    }

    #[test]
    fn work_inside_the_scratch_database_passes() {
        for text in [
            "(SELECT t.a, 'shop.orders' FROM t) -- shop.orders",
            "SELECT * FROM oceanbase.DBA_MVIEW_LOGS;",
            "create unique index i on t (a)",
            "CREATE MATERIALIZED VIEW LOG ON t WITH (a)",
            "CALL DBMS_MVIEW.REFRESH('v', 'f')",
            "SET query_rewrite_enabled = 'force'",
        ] {
            assert_eq!(checked(text), Ok(()), "{text}");
        }
    }

    #[test]
    fn other_databases_are_refused() {
        for text in [
            "DELETE FROM shop.orders",
            "SELECT * FROM `Shop` . orders",
            "SELECT 1; DROP TABLE shop.orders",
            "CALL dbms_mview.purge_log('shop.orders')",
            "RENAME TABLE t TO shop.t",
        ] {
            assert_eq!(checked(text), Err(Trespass::Database("shop".into())), "{text}");
        }
        assert_eq!(checked("DELETE FROM oceanbase.__all_mlog"), Err(Trespass::Database("oceanbase".into())));
    }

    #[test]
    fn statements_about_the_whole_server_are_refused() {
        for text in [
            "USE shop",
            "DROP DATABASE shop",
            "ALTER SYSTEM SET enable_ddl = false",
            "SET GLOBAL recyclebin = on",
            "SET a = 1, @@global.recyclebin = on",
            "CREATE USER u",
            "PREPARE s FROM 'DROP DATABASE shop'",
            "SELECT 1 INTO OUTFILE 'x'",
            "/*! DROP DATABASE shop */",
            "/* first */ create or replace materialized view log on t",
        ] {
            assert!(checked(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_qualifiers_are_renamed() {
        let renamed = |text| requalify(text, Dialect::OceanBase, "test", "scratch");
        assert_eq!(
            renamed("SELECT /*+ no_mv_rewrite */ test, 'it''s test.t' FROM `test`.t"),
            "SELECT /*+ no_mv_rewrite */ test, 'it''s test.t' FROM `scratch`.t"
        );
        assert_eq!(renamed("CALL dbms_mview.refresh('TEST.v')"), "CALL dbms_mview.refresh('scratch.v')");
    }
}
