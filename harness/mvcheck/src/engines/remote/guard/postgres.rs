//! The guard for PostgreSQL, where a statement leaves its database only through a catalog or a function.

use mvcheck_sql::tokens::{Token, text_in};
use mvcheck_sql::{Dialect, Name};

use super::{LOCAL_OBJECTS, Trespass, defined_object, is_local_everywhere, tokens};

const LOCAL_VERBS: &[&str] =
    &["abort", "analyse", "analyze", "cluster", "lock", "reset", "declare", "fetch", "move", "close", "notify"];
/// Kinds of object that belong to one database, by their first word. `text` is for text search.
const OBJECTS: &[&str] = &[
    "aggregate",
    "cast",
    "collation",
    "conversion",
    "operator",
    "policy",
    "rule",
    "schema",
    "statistics",
    "text",
    "trigger",
];
const ROUTINES: &[&str] = &["function", "procedure", "routine"];
/// What can have a comment, besides the objects that can be defined.
const COMMENTED_OBJECTS: &[&str] = &["column", "constraint", "extension", "materialized"];
/// Their definitions name functions without parentheses, as in `FUNCTION = f`.
const BUILT_ON_FUNCTIONS: &[&str] = &["aggregate", "cast", "operator"];
const VACUUM_OPTIONS: &[&str] = &[
    "full",
    "freeze",
    "verbose",
    "analyze",
    "analyse",
    "disable_page_skipping",
    "skip_locked",
    "index_cleanup",
    "process_main",
    "process_toast",
    "truncate",
    "parallel",
    "skip_database_stats",
    "buffer_usage_limit",
    "true",
    "false",
    "on",
    "off",
    "auto",
];
/// Statements that change only the table that follows INTO, UPDATE or DELETE FROM.
const QUERY_VERBS: &[&str] =
    &["select", "values", "table", "with", "explain", "insert", "update", "delete", "merge", "declare", "show"];
/// Beside `pg_catalog`, these hold tables of the catalogs, and views that can be written through.
const SYSTEM_SCHEMAS: &[&str] = &["information_schema", "pg_toast"];
/// How the names begin of functions that act on the whole server or its files, or that run SQL given as text.
const GLOBAL_FUNCTIONS: &[&str] = &[
    "binary_upgrade_",
    "dblink",
    "lo_export",
    "pg_backup_",
    "pg_cancel_backend",
    "pg_clear_attribute_stats",
    "pg_clear_relation_stats",
    "pg_copy_",
    "pg_create_",
    "pg_drop_replication_slot",
    "pg_file_",
    "pg_log_",
    "pg_logical_",
    "pg_promote",
    "pg_reload_conf",
    "pg_replication_",
    "pg_restore_",
    "pg_rotate_logfile",
    "pg_start_backup",
    "pg_stat_reset",
    "pg_stat_statements_reset",
    "pg_stop_backup",
    "pg_switch_wal",
    "pg_sync_replication_slots",
    "pg_terminate_backend",
    "pg_wal_replay_",
    "query_to_xml",
    "ts_rewrite",
    "ts_stat",
];

/// With any of these, a routine's body could do more than read and write tables.
const ACTS_OUTSIDE: &[&str] =
    &["execute", "create", "alter", "drop", "grant", "revoke", "copy", "load", "reassign", "checkpoint", "set_config"];
/// Those that PostgreSQL lets any owner of a database install.
const TRUSTED_EXTENSIONS: &[&str] = &[
    "btree_gin",
    "btree_gist",
    "citext",
    "cube",
    "dict_int",
    "fuzzystrmatch",
    "hstore",
    "intarray",
    "isn",
    "ltree",
    "pg_trgm",
    "pgcrypto",
    "plpgsql",
    "seg",
    "tablefunc",
    "tsm_system_rows",
    "tsm_system_time",
    "unaccent",
    "uuid-ossp",
];

/// `catalogs` are the tables, views and indexes of `pg_catalog`.
pub fn check(tokens: &[Token], words: &[&str], catalogs: &[Name]) -> Result<(), Trespass> {
    let object = defined_object(words).unwrap_or_default();
    if ROUTINES.contains(&object) {
        return check_routine(tokens, words, catalogs);
    } else if !is_local(words) {
        return Err(Trespass::global(words));
    }
    // `U&"…"` can spell any name with escapes.
    let is_escaped = |three: &[Token]| match three {
        [Token::Word(u), Token::Ampersand, Token::Word(name)] => {
            u.value.eq_ignore_ascii_case("u") && name.quote_style.is_some()
        }
        _ => false,
    };
    if tokens.windows(3).any(is_escaped) {
        return Err(Trespass::Unreadable);
    }
    // On the search path, a system schema's views would pass for the script's own tables.
    if words.first() == Some(&"set") || words.contains(&"set_config") || words.contains(&"pg_settings") {
        let text = tokens.iter().map(Token::to_string).collect::<String>().to_lowercase();
        if let Some(schema) = SYSTEM_SCHEMAS.iter().find(|schema| text.contains(**schema)) {
            return Err(Trespass::Catalog((*schema).into()));
        }
    }

    let only_targets = changes_only_targets(words);
    for (at, token) in tokens.iter().enumerate() {
        let Token::Word(word) = token else { continue };
        let name = word.value.to_lowercase();
        if SYSTEM_SCHEMAS.contains(&name.as_str()) || catalogs.iter().any(|catalog| catalog.is(&name)) {
            if !only_targets || is_target(&tokens[..at]) {
                return Err(Trespass::Catalog(name.into()));
            }
        } else if GLOBAL_FUNCTIONS.iter().any(|start| name.starts_with(start))
            && (is_called(tokens, at) || BUILT_ON_FUNCTIONS.contains(&object))
        {
            return Err(Trespass::Function(name.into()));
        }
    }
    Ok(())
}

/// A routine in SQL or PL/pgSQL is local if its body is. The statements in the body are known only by their words.
fn check_routine(tokens: &[Token], words: &[&str], catalogs: &[Name]) -> Result<(), Trespass> {
    if words.windows(2).any(|pair| pair[0] == "language" && !["sql", "plpgsql"].contains(&pair[1])) {
        return Err(Trespass::global(words));
    }
    let bodies = tokens
        .iter()
        .filter_map(text_in)
        .map(|body| tokens::tokenize(body, Dialect::Postgres).ok_or(Trespass::Unreadable));
    let whole = [bodies.collect::<Result<Vec<_>, _>>()?.concat(), tokens[1..].to_vec()].concat();
    for word in tokens::words(&whole) {
        if ACTS_OUTSIDE.contains(&word.as_str()) {
            return Err(Trespass::Unreadable);
        } else if SYSTEM_SCHEMAS.contains(&word.as_str()) || catalogs.iter().any(|catalog| catalog.is(&word)) {
            return Err(Trespass::Catalog(word.into()));
        } else if GLOBAL_FUNCTIONS.iter().any(|start| word.starts_with(start)) {
            return Err(Trespass::Function(word.into()));
        }
    }
    Ok(())
}

fn is_local(words: &[&str]) -> bool {
    match words {
        ["commit" | "rollback", "prepared", ..] => false,
        ["create", "extension", "if", "not", "exists", name, ..] | ["create", "extension", name, ..] => {
            TRUSTED_EXTENSIONS.contains(name)
        }
        ["comment", "on", object, ..] => {
            [COMMENTED_OBJECTS, LOCAL_OBJECTS, OBJECTS, ROUTINES].iter().any(|kinds| kinds.contains(object))
        }
        // With no table named, VACUUM FULL locks and rewrites the shared catalogs too.
        ["vacuum", rest @ ..] => !rest.contains(&"full") || rest.iter().any(|word| !VACUUM_OPTIONS.contains(word)),
        ["reindex", rest @ ..] => {
            let object = rest.iter().find(|word| ["index", "table", "schema", "database", "system"].contains(word));
            matches!(object, Some(&("index" | "table" | "schema"))) && !rest.contains(&"pg_catalog")
        }
        [verb, ..] if LOCAL_VERBS.contains(verb) => true,
        _ => defined_object(words).is_some_and(|object| OBJECTS.contains(&object)) || is_local_everywhere(words),
    }
}

/// Whether every table but a write's target is only read. A plain view is not such a reader: a write can go through it.
fn changes_only_targets(words: &[&str]) -> bool {
    let locks_rows = words.windows(2).any(|pair| matches!(pair, ["for", "update" | "share" | "no" | "key"]));
    let copies_rows = match words {
        ["create", "materialized", ..] => true,
        ["create", ..] => defined_object(words) == Some("table") && words.contains(&"as"),
        _ => false,
    };
    !locks_rows && (copies_rows || words.first().is_some_and(|verb| QUERY_VERBS.contains(verb)))
}

/// Whether a write is aimed at the table whose name follows these tokens.
fn is_target(mut before: &[Token]) -> bool {
    while let [rest @ .., _, Token::Period] = before {
        before = rest;
    }
    // Enough for `DELETE FROM ONLY (`.
    let words = tokens::words(&before[before.len().saturating_sub(4)..]);
    let words: Vec<&str> = words.iter().map(String::as_str).filter(|word| *word != "only").collect();
    matches!(words[..], [.., "into" | "update"] | [.., "delete", "from"])
}

/// `f(x)`, or `(x).f`, which means the same.
fn is_called(tokens: &[Token], at: usize) -> bool {
    tokens.get(at + 1) == Some(&Token::LParen) || tokens[..at].last() == Some(&Token::Period)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(text: &str) -> Result<(), Trespass> {
        let catalogs = ["pg_database", "pg_group", "pg_database_oid_index", "pg_replication_slots"];
        super::super::check(text, Dialect::Postgres, &catalogs.map(Name::from))
    }

    #[test]
    fn no_write_reaches_a_catalog() {
        for text in [
            "UPDATE pg_database SET datallowconn = false",
            r#"UPDATE ONLY ("pg_catalog" . "pg_database") SET datallowconn = false"#,
            "DELETE FROM ONLY (db.pg_catalog.PG_DATABASE)",
            "INSERT INTO pg_database SELECT * FROM t",
            "WITH gone AS (DELETE FROM pg_database RETURNING 1) SELECT * FROM gone",
            "CREATE TABLE t AS WITH gone AS (DELETE FROM pg_database RETURNING 1) SELECT * FROM gone",
            "EXPLAIN (ANALYZE) UPDATE pg_group SET groname = 'x'",
            "MERGE INTO pg_database d USING t ON true WHEN MATCHED THEN DELETE",
            "SELECT 1; UPDATE information_schema.enabled_roles SET role_name = 'x'",
            "SET search_path = 'information_schema'",
            "SELECT set_config('search_path', 'information_schema', false)",
            "CREATE OR REPLACE TEMP VIEW d AS SELECT * FROM pg_database",
            "CREATE SCHEMA s CREATE VIEW d AS TABLE pg_database",
            "SELECT * FROM pg_database FOR NO KEY UPDATE",
            "TRUNCATE t, pg_database",
            "ALTER TABLE pg_database ADD a INT",
            "LOCK pg_database",
            "VACUUM FULL pg_database",
            "REINDEX INDEX pg_database_oid_index",
        ] {
            assert!(matches!(checked(text), Err(Trespass::Catalog(_))), "{text}");
        }
        assert_eq!(checked(r#"DELETE FROM U&"pg_d\0061tabase""#), Err(Trespass::Unreadable));
    }

    #[test]
    fn statements_and_functions_about_the_whole_server_are_refused() {
        for text in [
            "COPY pg_database FROM 'x'",
            "COPY t TO PROGRAM 'x'",
            "COMMENT ON DATABASE shop IS 'x'",
            "COMMENT ON ROLE ann IS 'x'",
            "COMMENT ON TABLESPACE pg_default IS 'x'",
            "VACUUM (FULL, ANALYZE)",
            "REINDEX (VERBOSE) SYSTEM shop",
            "REINDEX SCHEMA pg_catalog",
            "ROLLBACK PREPARED 'x'",
            "DO $$ BEGIN END $$",
        ] {
            assert!(matches!(checked(text), Err(Trespass::Global(_))), "{text}");
        }
        for text in [
            "SELECT pg_catalog.pg_terminate_backend(1)",
            "SELECT (1).pg_cancel_backend",
            r#"INSERT INTO t VALUES ("pg_reload_conf"())"#,
            "CREATE TABLE t (a TEXT DEFAULT pg_switch_wal())",
        ] {
            assert!(matches!(checked(text), Err(Trespass::Function(_))), "{text}");
        }
    }

    #[test]
    fn a_routine_or_an_extension_passes_only_if_it_stays_in_the_database() {
        let function = |body: &str| checked(&format!("CREATE OR REPLACE FUNCTION f() RETURNS int {body}"));
        assert_eq!(function("LANGUAGE plpgsql AS $$ BEGIN UPDATE t SET a = 1; RETURN 1; END $$"), Ok(()));
        assert_eq!(checked(r#"CREATE EXTENSION IF NOT EXISTS "uuid-ossp" WITH SCHEMA public"#), Ok(()));
        assert!(checked("CREATE EXTENSION dblink").is_err());
        for body in [
            "LANGUAGE c AS 'library'",
            "LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'x'; END $$",
            "LANGUAGE sql AS 'ALTER ROLE ann SUPERUSER'",
            "LANGUAGE sql AS 'DELETE FROM pg_database'",
            "RETURN pg_reload_conf()",
        ] {
            assert!(function(body).is_err(), "{body}");
        }
    }

    #[test]
    fn an_object_of_the_database_passes_unless_it_reaches_outside() {
        for text in [
            "CREATE COLLATION public.c (provider = icu, locale = 'de')",
            "CREATE CONSTRAINT TRIGGER g AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
            "CREATE RULE r AS ON INSERT TO t DO (DELETE FROM u; NOTIFY n;)",
            "ALTER TEXT SEARCH CONFIGURATION c ADD MAPPING FOR word WITH simple",
            "COMMENT ON TRIGGER g ON t IS 'x'; DROP CAST (e AS int); DROP POLICY p ON t",
        ] {
            assert_eq!(checked(text), Ok(()), "{text}");
        }
        for text in [
            "CREATE OPERATOR ! (FUNCTION = pg_cancel_backend, RIGHTARG = int)",
            "CREATE AGGREGATE a (bigint) (SFUNC = f, STYPE = int, FINALFUNC = pg_cancel_backend)",
            "CREATE CAST (int AS bool) WITH FUNCTION pg_cancel_backend",
            "CREATE POLICY p ON t USING (pg_reload_conf())",
            "CREATE RULE r AS ON INSERT TO t DO DELETE FROM pg_database",
            "CREATE RULE r AS ON INSERT TO t DO (DELETE FROM u; DELETE FROM pg_database)",
            "CREATE TRIGGER g AFTER INSERT ON pg_database EXECUTE FUNCTION f()",
            "CREATE EVENT TRIGGER g ON sql_drop EXECUTE FUNCTION f()",
            "CREATE FOREIGN TABLE f (a int) SERVER s",
            "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO ann",
        ] {
            assert!(checked(text).is_err(), "{text}");
        }
    }

    #[test]
    fn local_work_and_reads_of_catalogs_pass() {
        for text in [
            "COMMENT ON MATERIALIZED VIEW v IS 'from pg_database'",
            "COMMENT ON COLUMN t.a IS NULL",
            "VACUUM",
            "VACUUM (FULL, ANALYZE) t",
            "ANALYZE t",
            "CLUSTER t USING i",
            "REINDEX (VERBOSE) TABLE CONCURRENTLY t",
            "LOCK TABLE t IN SHARE MODE",
            "RESET ALL",
            "CREATE SCHEMA s",
            "CREATE TABLE pg_own (a pg_catalog.int4, ts_status TEXT); UPDATE pg_own SET a = 1",
            "SELECT * FROM pg_replication_slots, information_schema.tables",
            "INSERT INTO t SELECT datname FROM pg_catalog.pg_database",
            "DELETE FROM t USING pg_database WHERE a = pg_database.datname",
            "CREATE MATERIALIZED VIEW v AS SELECT datname FROM pg_database",
        ] {
            assert_eq!(checked(text), Ok(()), "{text}");
        }
    }
}
