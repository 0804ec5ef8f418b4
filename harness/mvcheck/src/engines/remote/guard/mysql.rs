//! The guard for servers of MySQL's family, where any statement can name another database.

use mvcheck_sql::tokens::Token;
use mvcheck_sql::{Dialect, Name};

use super::tokens::tokenize;
use super::{READS, Trespass, external, is_local_everywhere};

/// Databases that describe the server, and may be read.
const CATALOGS: &[&str] = &["oceanbase", "information_schema"];
/// The server's own, which it may leave out of `SHOW DATABASES`.
const SYSTEM_DATABASES: &[&str] =
    &["oceanbase", "information_schema", "mysql", "performance_schema", "__recyclebin", "__internal_schema"];

/// `others` are the server's other databases.
pub fn check(tokens: &[Token], words: &[&str], others: &[Name]) -> Result<(), Trespass> {
    let is_local = match words {
        ["create", "or", "replace", "materialized", "view", "log", ..] => return Err(Trespass::ReplacesLog),
        _ if words.windows(2).any(|pair| matches!(pair, ["into", "outfile" | "dumpfile"])) => false,
        ["call", "dbms_mview", "refresh" | "purge_log", ..] => true,
        ["lock" | "unlock" | "optimize" | "check" | "analyze" | "refresh", "table" | "tables", ..] => true,
        ["analyze", "full" | "sample" | "local" | "no_write_to_binlog", "table", ..] => true,
        ["truncate", "database" | "schema", _, ..] | ["replace", "procedure" | "proc", _, ..] => false,
        _ => is_local_everywhere(words),
    };
    if !is_local {
        return Err(Trespass::global(words));
    }
    external::check(tokens, words)?;
    check_qualifiers(tokens, words, others)
}

pub fn check_qualifiers(tokens: &[Token], words: &[&str], others: &[Name]) -> Result<(), Trespass> {
    let verb = words.first().copied().unwrap_or_default();
    let only_reads = READS.contains(&verb) && !words.iter().any(|word| ["update", "delete", "analyze"].contains(word));
    let mut databases = external::databases(tokens, words);
    for (at, token) in tokens.iter().enumerate() {
        databases.extend(qualifiers(token, tokens.get(at + 1), verb == "call").into_iter().map(Name::new));
    }
    for name in databases {
        let lower = name.to_string().to_lowercase();
        if lower.starts_with("dbms_") && !["dbms_mview", "dbms_xplan"].contains(&lower.as_str()) {
            return Err(Trespass::Function(name));
        }
        let is_outside = others.contains(&name) || SYSTEM_DATABASES.contains(&lower.as_str());
        if is_outside && !(only_reads && CATALOGS.contains(&lower.as_str())) {
            return Err(Trespass::Database(name));
        }
    }
    Ok(())
}

/// The databases that a token names: `db` before a dot, or each in the `'db.object, …'` that a procedure takes.
fn qualifiers<'a>(token: &'a Token, next: Option<&Token>, in_call: bool) -> Vec<&'a str> {
    // The dot before a name that starts with a digit is read as part of a number.
    let before_dot = next == Some(&Token::Period) || matches!(next, Some(Token::Number(it, _)) if it.starts_with('.'));
    match token {
        Token::Word(word) if before_dot => vec![&word.value],
        Token::DoubleQuotedString(name) if before_dot => vec![name],
        Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) if in_call => {
            text.split(',').filter_map(|name| Some(name.split_once('.')?.0.trim_matches(['`', ' ']))).collect()
        }
        _ => Vec::new(),
    }
}

/// The text with the database `to` wherever it qualifies a name with `from`.
pub fn requalify(text: &str, dialect: Dialect, from: &str, to: &str) -> String {
    let Some(tokens) = tokenize(text, dialect) else { return text.into() };
    let in_call = tokens.iter().any(|token| matches!(token, Token::Word(word) if Name::new(&word.value).is("call")));
    let spell = |(at, token): (usize, &Token)| {
        let qualifier = qualifiers(token, tokens.get(at + 1), in_call).first().copied();
        match qualifier.or_else(|| external::database_in_string(&tokens, at)) {
            Some(database) if database.eq_ignore_ascii_case(from) => token.to_string().replacen(database, to, 1),
            _ => token.to_string(),
        }
    };
    tokens.iter().enumerate().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(text: &str) -> Result<(), Trespass> {
        super::super::check(text, Dialect::OceanBase, &["shop".into(), "oceanbase".into()])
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
            "LOCK TABLES t WRITE; UNLOCK TABLES; OPTIMIZE TABLE t; ANALYZE TABLE t",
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
            "CALL dbms_mview.refresh('v, shop.w')",
            r#"DELETE FROM "shop".orders"#,
            "DELETE FROM shop.2024_orders",
            "RENAME TABLE t TO shop.t",
        ] {
            assert_eq!(checked(text), Err(Trespass::Database("shop".into())), "{text}");
        }
        assert_eq!(checked("DELETE FROM oceanbase.__all_mlog"), Err(Trespass::Database("oceanbase".into())));
    }

    #[test]
    fn system_databases_are_not_written_even_if_the_server_does_not_list_them() {
        for text in [
            "UPDATE mysql.user SET user = 'x'",
            "WITH c AS (SELECT 1) DELETE FROM `mysql`.`db`",
            "CREATE VIEW u AS SELECT * FROM mysql.user",
            "SELECT * FROM oceanbase.__all_mlog FOR UPDATE",
            "DESCRIBE ANALYZE DELETE FROM oceanbase.__all_mlog",
        ] {
            assert!(matches!(checked(text), Err(Trespass::Database(_))), "{text}");
        }
    }

    #[test]
    fn statements_about_the_whole_server_are_refused() {
        for text in [
            "USE shop",
            "DROP DATABASE shop",
            "ALTER SYSTEM SET enable_ddl = false",
            "SET GLOBAL recyclebin = on",
            "SET a = 1, @@global.recyclebin = on",
            "SET PERSIST_ONLY recyclebin = on",
            "RESET MASTER",
            "LOCK INSTANCE FOR BACKUP",
            "SELECT dbms_scheduler.stop_job('j')",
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
        assert_eq!(
            renamed(r#"SELECT * FROM BINLOG("table" = "test", "db" = "test")"#),
            r#"SELECT * FROM BINLOG("table" = "test", "db" = "scratch")"#
        );
    }
}
