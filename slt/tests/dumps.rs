//! `.sql` files as `pg_dump` and `mysqldump` write them.

use mvcheck_slt::{Options, Script, ScriptError};
use mvcheck_sql::Dialect;

fn statements(text: &str, dialect: Dialect) -> Result<Vec<String>, ScriptError> {
    let script = Script::parse("dump.sql", text, Options { engine: "any", dialect: Some(dialect) })?;
    Ok(script.entries.iter().map(|it| format!("{}: {}", it.location.line, dialect.print(&it.step.action))).collect())
}

#[test]
fn a_postgres_dump_loses_only_what_reaches_outside() {
    let dump = "\\restrict key\nSET lock_timeout = 0;\nCREATE TABLE t (a int, s text);\nALTER TABLE t OWNER TO ann;\n\
        COPY t (a, s) FROM stdin;\n1\tit's; so\n\\N\ta\\tb\n\\.\nGRANT ALL ON t TO bob;\nSELECT 'two\n\\lines';\n";
    let expected = [
        "3: CREATE TABLE t (a int, s text)",
        "6: INSERT INTO t (a, s) VALUES ('1', 'it''s; so'), (NULL, E'a\\tb')",
        "10: SELECT 'two\n\\lines'",
    ];
    assert_eq!(statements(dump, Dialect::Postgres).unwrap(), expected);
}

#[test]
fn a_mysql_dump_loses_its_database_and_its_definers() {
    let dump = "-- MySQL dump\n/*!40101 SET NAMES utf8 */;\nCREATE DATABASE shop;\nUSE shop; CREATE TABLE shop.shop (a INT);\n\
        INSERT INTO shop.shop SELECT shop.a, '/*!1 x */' FROM shop;\nDELIMITER ;;\n\
        /*!50003 CREATE*/ /*!50017 DEFINER=`a`@`b`*/ /*!50003 TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @a = 1; */;;\n\
        DELIMITER ;\nSELECT 1;";
    let read = statements(dump, Dialect::OceanBase).unwrap().split_off(1);
    assert_eq!(read[0], "5: INSERT INTO shop SELECT shop.a, '/*!1 x */' FROM shop");
    assert!(
        read[1].starts_with("7: CREATE ") && read[1].contains(" TRIGGER g ") && !read[1].contains("DEFINER"),
        "{read:?}"
    );
    assert_eq!(read[2..], ["9: SELECT 1"]);
}

#[test]
fn a_script_that_is_no_dump_keeps_its_settings_and_its_triggers_whole() {
    let trigger = "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT CASE WHEN 1 THEN 2 END; DELETE FROM u; END";
    let read = statements(&format!("SET a = 1;\n{trigger};\nBEGIN; END;"), Dialect::Sqlite).unwrap();
    assert_eq!(read, ["1: SET a = 1", &format!("2: {trigger}"), "3: BEGIN", "3: END"]);
}

#[test]
fn a_no_break_space_that_hides_a_verb_is_named() {
    let text = "-- PostgreSQL database dump\nSELECT '\u{a0}';\n\u{a0}CREATE MATERIALIZED VIEW v AS SELECT 1;";
    let error = statements(text, Dialect::Postgres).unwrap_err().to_string();
    assert!(error.starts_with("dump.sql:3:") && error.contains("no-break or other special space (U+00A0)"), "{error}");
}

#[test]
fn a_psql_command_that_brings_statements_is_not_passed_over() {
    let error = statements("SELECT 1;\n\\i more.sql\n", Dialect::Postgres).unwrap_err().to_string();
    assert!(error.starts_with("dump.sql:2: there is no file more.sql"), "{error}");
}
