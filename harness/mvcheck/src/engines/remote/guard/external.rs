//! How a statement of MySQL's family leaves its database without a name before a dot: through SHOW, a function or a
//! table whose rows are kept elsewhere. Doris and StarRocks have most of these.

use mvcheck_sql::Name;
use mvcheck_sql::tokens::Token;

use super::Trespass;
use super::tokens::is_space;

/// In SHOW, a database or a catalog can follow these.
const BEFORE_DATABASE: &[&str] = &["from", "in", "for", "database", "schema", "catalog", "exists"];
/// After these kinds of SHOW, the first FROM or IN names a table.
const SHOWN_OF_TABLE: &[&str] =
    &["columns", "fields", "index", "indexes", "key", "keys", "partitions", "constraints", "tablet", "tablets", "view"];
/// A table function follows one of these, or else a comma.
const BEFORE_TABLE: &[&str] = &["from", "join", "into", "using", "function", "desc", "describe"];
/// Table functions that read no more than the server's own metadata or the database that they name.
const LOCAL_TABLE_FUNCTIONS: &[&str] = &["binlog", "jobs", "mv_infos", "numbers", "partitions", "tasks"];
/// These are known after a comma too, where any other name could be a scalar function's.
const EXTERNAL_TABLE_FUNCTIONS: &[&str] =
    &["file", "files", "hdfs", "http", "hudi_meta", "iceberg_meta", "local", "partition_values", "query", "s3"];
/// Functions that read a file, call another server, or name a table by its number.
const EXTERNAL_FUNCTIONS: &[&str] = &["doris_internal_table_id", "http_request", "load_file", "native_query"];
/// How the names begin of functions whose first argument is `'database.object'`.
const NAMING_FUNCTIONS: &[&str] = &["dict_get", "dict_mapping", "inspect_", "invalidate_global_dict", "lookup_string"];
/// The storage engines that keep a table's rows in its own database.
const LOCAL_ENGINES: &[&str] =
    &["archive", "aria", "blackhole", "csv", "innodb", "memory", "myisam", "oceanbase", "olap", "rocksdb"];

/// Refuses what reaches files or other servers.
pub fn check(tokens: &[Token], words: &[&str]) -> Result<(), Trespass> {
    if matches!(words, ["show", "proc" | "snapshot", ..] | ["show", "load", "warnings", "on", ..]) {
        return Err(Trespass::global(words));
    }
    if matches!(words, ["create" | "alter", ..])
        && let Some(engine) = engine(tokens).filter(|engine| !LOCAL_ENGINES.contains(&engine.as_str()))
    {
        return Err(Trespass::Engine(engine.into()));
    }
    for (at, token) in tokens.iter().enumerate() {
        let Some(name) = word(token) else { continue };
        let [Token::LParen, arguments @ ..] = &tokens[at + 1..] else { continue };
        // IF can follow the FROM of EXTRACT or of IS DISTINCT, and `t@incr(…)` is a table with options.
        if name == "if" || name.contains('@') {
            continue;
        }
        let is_in_place_of_table = tokens[..at].last().is_some_and(|it| is_one_of(it, BEFORE_TABLE));
        let is_table_function = starts_with_property(arguments)
            && (is_in_place_of_table || EXTERNAL_TABLE_FUNCTIONS.contains(&name.as_str()));
        let is_local = !is_table_function || LOCAL_TABLE_FUNCTIONS.contains(&name.as_str());
        if !is_local || EXTERNAL_FUNCTIONS.contains(&name.as_str()) {
            return Err(Trespass::External(name.into()));
        }
    }
    Ok(())
}

/// The databases and catalogs that a statement names in other ways than before a dot.
pub fn databases(tokens: &[Token], words: &[&str]) -> Vec<Name> {
    let mut names = if words.first() == Some(&"show") { shown_databases(tokens) } else { Vec::new() };
    names.extend((0..tokens.len()).filter_map(|at| database_in_string(tokens, at)).map(Name::new));
    names
}

/// The database in the string at this place, as in `"db" = "shop"` or `inspect_mv_meta('shop.v')`.
pub fn database_in_string(tokens: &[Token], at: usize) -> Option<&str> {
    let value = text(&tokens[at])?;
    let mut before = tokens[..at].iter().rev().filter(|token| !is_space(token));
    match (before.next()?, before.next()?) {
        (Token::Eq, key) if text(key).is_some_and(is_database_key) => Some(value),
        (Token::LParen, function) if is_naming_function(function) => Some(value.split_once('.')?.0.trim_matches('`')),
        _ => None,
    }
}

fn shown_databases(tokens: &[Token]) -> Vec<Name> {
    let mut names = Vec::new();
    let kind = tokens.iter().skip(1).find(|token| !is_one_of(token, &["extended", "full", "temporary"]));
    let mut is_table_next = kind.is_some_and(|kind| is_one_of(kind, SHOWN_OF_TABLE));
    for pair in tokens.windows(2).take_while(|pair| !is_one_of(&pair[0], &["where", "like"])) {
        if is_one_of(&pair[0], BEFORE_DATABASE)
            && !std::mem::take(&mut is_table_next)
            && let Token::Word(name) = &pair[1]
        {
            names.push(Name::new(&name.value));
        }
    }
    names
}

/// What follows `ENGINE =` among a table's options.
fn engine(tokens: &[Token]) -> Option<String> {
    let mut depth = 0;
    for three in tokens.windows(3).take_while(|three| !is_one_of(&three[0], &["select"])) {
        match three {
            [Token::LParen, ..] => depth += 1,
            [Token::RParen, ..] => depth -= 1,
            [option, Token::Eq, name] if depth == 0 && is_one_of(option, &["engine"]) => {
                return word(name).or_else(|| text(name).map(str::to_lowercase));
            }
            _ => {}
        }
    }
    None
}

/// Table functions take `"key" = "value"`, which tells `FILES(…)` from a table called `files` and its columns.
fn starts_with_property(arguments: &[Token]) -> bool {
    matches!(arguments, [_, Token::Eq, value, ..] if text(value).is_some())
}

fn is_database_key(key: &str) -> bool {
    ["catalog", "database", "db"].contains(&key.to_lowercase().as_str())
}

fn is_naming_function(token: &Token) -> bool {
    word(token).is_some_and(|name| NAMING_FUNCTIONS.iter().any(|start| name.starts_with(start)))
}

fn is_one_of(token: &Token, words: &[&str]) -> bool {
    word(token).is_some_and(|word| words.contains(&word.as_str()))
}

fn text(token: &Token) -> Option<&str> {
    match token {
        Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => Some(text),
        _ => None,
    }
}

fn word(token: &Token) -> Option<String> {
    match token {
        Token::Word(word) => Some(word.value.to_lowercase()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use mvcheck_sql::Dialect;

    use super::*;

    fn checked(text: &str) -> Result<(), Trespass> {
        let others = ["shop", "hive", "information_schema"].map(Name::from);
        let on_doris = super::super::check(text, Dialect::Doris, &others);
        assert_eq!(super::super::check(text, Dialect::StarRocks, &others), on_doris, "{text}");
        on_doris
    }

    #[test]
    fn a_database_or_a_catalog_is_found_without_a_dot() {
        for (text, name) in [
            ("SHOW TABLES FROM shop", "shop"),
            ("SHOW FULL COLUMNS FROM t IN `shop`", "shop"),
            ("SHOW ALTER MATERIALIZED VIEW FROM shop", "shop"),
            ("SHOW CREATE DATABASE shop", "shop"),
            ("SHOW DATABASES FROM hive", "hive"),
            ("SHOW CREATE CATALOG hive", "hive"),
            (r#"SELECT * FROM mv_infos("database" = "shop")"#, "shop"),
            ("SELECT * FROM partitions('catalog' = 'hive', 'table' = 't')", "hive"),
            ("SELECT inspect_mv_meta('shop.v')", "shop"),
        ] {
            assert_eq!(checked(text), Err(Trespass::Database(name.into())), "{text}");
        }
    }

    #[test]
    fn a_verb_is_local_only_with_a_local_object() {
        for text in [
            "ANALYZE DATABASE shop",
            "REFRESH DATABASE shop",
            "REFRESH CATALOG hive",
            "REFRESH LDAP ALL",
            "REFRESH EXTERNAL TABLE t",
            "TRUNCATE DATABASE shop",
            "REPLACE PROCEDURE p() BEGIN END",
            "SHOW PROC '/dbs/10'",
            "SHOW SNAPSHOT ON backups",
        ] {
            assert!(matches!(checked(text), Err(Trespass::Global(_))), "{text}");
        }
    }

    #[test]
    fn files_and_other_servers_are_refused() {
        for text in [
            r#"INSERT INTO FILES("path" = "x", "format" = "csv") SELECT * FROM t"#,
            "INSERT INTO t SELECT * FROM s3(uri = 'x')",
            "SELECT * FROM t, LOCAL('file_path' = 'x')",
            "SELECT * FROM t JOIN one_of_next_year('path' = 'x') f",
            "DESC FUNCTION hdfs('uri' = 'x')",
            "SELECT load_file('x')",
            "INSERT INTO DORIS_INTERNAL_TABLE_ID(10) VALUES (1)",
        ] {
            assert!(matches!(checked(text), Err(Trespass::External(_))), "{text}");
        }
        let table = "CREATE TABLE t (a INT) ENGINE = MYSQL PROPERTIES ('table' = 't')";
        assert_eq!(checked(table), Err(Trespass::Engine("mysql".into())));
    }

    #[test]
    fn what_only_looks_alike_passes() {
        for text in [
            "SHOW TABLES; SHOW TABLES FROM information_schema; SHOW COLUMNS FROM shop; SHOW CREATE TABLE shop",
            "CREATE TABLE files (engine TEXT, CHECK (engine = 'v8')) ENGINE = OLAP PROPERTIES ('replication_num' = '1')",
            "CREATE VIEW v AS SELECT * FROM cars WHERE engine = 'v8'",
            "INSERT INTO files (a) SELECT 1, IF(a = 'x', 1, 2) FROM shop",
            "SELECT * FROM t WHERE a IS DISTINCT FROM IF(b = 'x', 1, 2)",
            "SELECT EXTRACT(YEAR FROM IF(b = 'x', c, d)) FROM t",
            "SELECT * FROM tasks('type' = 'mv') JOIN numbers('number' = '3')",
            "SELECT * FROM t@incr('incrementType' = 'DETAIL')",
            "SELECT inspect_related_mv('t')",
            "ANALYZE FULL TABLE t; REFRESH MATERIALIZED VIEW v AUTO; TRUNCATE t; REPLACE INTO t VALUES (1)",
        ] {
            assert_eq!(checked(text), Ok(()), "{text}");
        }
    }
}
