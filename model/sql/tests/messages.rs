//! An error names the clause at fault, briefly and in SQL.

use std::collections::BTreeMap;

use mvcheck_sql::{Dialect, Field, Name, Type, parse, parse_action, parse_query, parse_table_outline, resolve};

fn message(text: &str, dialect: Dialect) -> String {
    parse_action(text, dialect).unwrap_err().to_string()
}

/// Each line is a statement, and what its error says after the common start.
fn assert_unknown(dialect: Dialect, cases: &str) {
    for (text, clause) in cases.trim().lines().map(|line| line.split_once(" => ").unwrap()) {
        assert_eq!(message(text, dialect), format!("mvcheck does not know this SQL: {clause}"));
    }
}

#[test]
fn postgres_clauses_are_named() {
    assert_unknown(
        Dialect::Postgres,
        "
        WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r => WITH RECURSIVE
        SELECT a FROM t ORDER BY a FETCH FIRST 3 ROWS ONLY => FETCH FIRST
        SELECT a FROM t FOR UPDATE => FOR UPDATE
        SELECT a FROM t JOIN u USING (a) => JOIN … USING
        SELECT a FROM t, LATERAL (SELECT b FROM u WHERE u.a = t.a) x => LATERAL
        SELECT to_char(d, 'YYYY') FROM t => the function to_char
        SELECT j ->> 'k' FROM t => the operator ->>
        INSERT INTO t VALUES (1) RETURNING a => RETURNING
        UPDATE t SET a = u.a FROM u => UPDATE … FROM
        CREATE SEQUENCE s START WITH 1 => CREATE SEQUENCE
        CREATE OR REPLACE VIEW v AS SELECT 1 => CREATE OR REPLACE VIEW
        COMMENT ON TABLE t IS 'x' => COMMENT ON
        VACUUM => VACUUM
        SELECT 'a => 'a (Unterminated string literal)
        ",
    );
}

#[test]
fn mysql_clauses_are_named() {
    assert_unknown(
        Dialect::OceanBase,
        "
        SELECT a FROM t NATURAL JOIN u => NATURAL JOIN
        DELETE FROM t LIMIT 1 => DELETE … LIMIT
        ",
    );
}

#[test]
fn a_message_has_no_position_and_stays_short() {
    let unknown = message("SELECT 'é',\r\n  'ü' FROM t\nWHERE 'ö' = ) b", Dialect::Postgres);
    assert_eq!(unknown, "mvcheck does not know this SQL: ) b (expected an expression)");
    assert_eq!(message("SELECT 1 +", Dialect::Postgres), "the statement ends too soon (expected an expression)");
    assert_eq!(
        message("CALL mvcheck.calm(", Dialect::Postgres),
        "in a call to mvcheck: expected a quoted text or a number, found EOF"
    );
    let long = parse(&format!("SELECT ARRAY[{}1]", "1,\n".repeat(1000)), Dialect::Postgres).unwrap_err().to_string();
    assert!(long.contains("ARRAY[1, 1") && long.ends_with('…') && long.len() < 120, "{long}");
}

#[test]
fn an_outline_keeps_what_can_be_read_of_a_table() {
    let outline = |text| parse_table_outline(text, Dialect::OceanBase).map(|it| Dialect::OceanBase.print(&it));
    assert_eq!(
        outline("CREATE TABLE t (a INT INVISIBLE NOT NULL, b TEXT, FULLTEXT f (b), PRIMARY KEY (a)) TABLET_SIZE = 1")
            .unwrap(),
        "CREATE TABLE t (a INT NOT NULL PRIMARY KEY, b TEXT)"
    );
    assert_eq!(outline("DROP TABLE t").unwrap_err().to_string(), "expected CREATE TABLE");
}

#[test]
fn types_are_named_in_sql() {
    let catalog = BTreeMap::from([(Name::new("t"), vec![Field::new("a", Type::INT)])]);
    for (text, message) in [
        ("SELECT a = 'x' FROM t", "INT would be converted implicitly to or from TEXT"),
        ("SELECT upper(a * 1.5) FROM t", "an operand of type DECIMAL would be converted implicitly"),
    ] {
        let query = parse_query(text, Dialect::OceanBase).unwrap();
        assert_eq!(resolve::query(&query, &catalog, Dialect::OceanBase).unwrap_err().message, message);
    }
}

#[test]
fn a_no_break_space_is_named() {
    let message = message("CREATE MATERIALIZED VIEW LOG ON t\u{a0}WITH (x)", Dialect::OceanBase);
    assert!(message.contains("U+00A0"), "{message}");
}
