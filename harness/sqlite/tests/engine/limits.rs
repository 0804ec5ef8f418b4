//! What the engine cannot do is answered as a limit, in plain words, and leaves no trace.

use mvcheck_sql::{Connection, Dialect, Engine, Outcome, Sql, SqlError};

use crate::script::{Bench, check, check_groups, check_in};

const LIMIT: &str = "!refused mvcheck-limit (the embedded engine";

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}

fn ones(count: usize) -> String {
    list(count, |_| "1".into())
}

/// A table `n` of the numbers below `count`.
fn numbers(count: usize) -> String {
    format!("CREATE TABLE n (a INT)\nINSERT INTO n VALUES {}", list(count, |n| format!("({n})")))
}

#[test]
fn sqlites_own_limits_are_named() {
    let wide = format!("(SELECT t0.x FROM {})", list(40, |n| format!("t t{n}")));
    for (query, most) in [
        (format!("SELECT {}", ones(2001)), "2000 columns"),
        (format!("SELECT x FROM t ORDER BY {}", list(2001, |n| format!("x + {n}"))), "2000 keys"),
        (format!("SELECT x FROM t WHERE x IN ({})", ones(32767)), "32766 literals"),
        (format!("SELECT COALESCE({})", ones(1000)), "1000 arguments"),
        (format!("SELECT 1 FROM {wide} a, {wide} b"), "64 tables"),
    ] {
        check_groups(&format!("{query} => {LIMIT} allows at most {most}"));
    }
    check_groups(&format!("SELECT x FROM t WHERE x IN ({}) => nothing", ones(32766)));
    check(&format!(
        "CREATE TABLE p (a INT) PARTITION BY RANGE (a) ({})
         SELECT a FROM p PARTITION (p0) => {LIMIT} allows at most 1000 levels",
        list(1000, |n| format!("PARTITION p{n} VALUES LESS THAN ({n})"))
    ));
}

#[test]
fn the_functions_limits_are_named() {
    check(&format!(
        "SELECT LENGTH(REPEAT('x', 16777216)) => 16777216
         SELECT REPEAT('x', 16777217) => {LIMIT} allows at most 16 MiB
         SELECT CONCAT(REPEAT('x', 16777216), 'x') => {LIMIT} allows at most 16 MiB
         SELECT REPLACE(REPEAT('x', 9999), 'x', REPEAT('x', 9999)) => {LIMIT} allows at most 16 MiB
         SELECT REPEAT('x', 60000) LIKE REPEAT('%x', 30000) => {LIMIT} allows at most 500000000
         SELECT SUBSTR('abc', -1) => {LIMIT} cannot take a SUBSTR
         SELECT DATE_FORMAT(DATE '2024-01-31', '%W') => {LIMIT} cannot format a time as %W
         SELECT 100000000000000000000.0 * 100000000000000000000.0 => {LIMIT} allows at most 38 digits
         SELECT 1000000000000000.0 * 1000000000000000.0 => {LIMIT} allows at most 28 digits
         SELECT 9223372036854775807 + 1 => !data"
    ));
}

#[test]
fn a_query_has_a_budget_of_rows_and_of_instructions() {
    check(&format!(
        "{}
         CREATE TABLE t (a INT)
         INSERT INTO t SELECT x.a FROM n x, n y UNION ALL SELECT 1 => {LIMIT} allows at most 1000000 rows
         SELECT COUNT(*) FROM t => 0
         SELECT COUNT(*) FROM n x, n y, n z => {LIMIT} allows at most 500 million",
        numbers(1000)
    ));
}

#[test]
fn a_view_past_a_limit_is_not_created() {
    let join = |count| format!("SELECT t0.x FROM {}", list(count, |n| format!("t t{n}")));
    let columns = |count| list(count, |n| format!("x AS c{n}"));
    check_groups(&format!(
        "CREATE MATERIALIZED VIEW w REFRESH FAST AS {} => {LIMIT} allows at most 6 tables
         CREATE MATERIALIZED VIEW w AS SELECT {} FROM t => {LIMIT} allows at most 1998 columns
         CREATE MATERIALIZED VIEW w AS SELECT x FROM t WHERE x IN ({}) => {LIMIT} allows at most 32766
         CREATE MATERIALIZED VIEW w REFRESH FAST AS {}
         CREATE MATERIALIZED VIEW u AS SELECT {} FROM t",
        join(7),
        columns(1999),
        ones(40_000),
        join(6),
        columns(1998),
    ));
}

#[test]
fn no_log_is_created_for_a_view_unless_all_can_be() {
    check(&format!(
        "CALL mvcheck.configure('mlog.automatic', 1)
         CREATE TABLE a (x INT)
         CREATE TABLE b ({})
         CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT x FROM a, b WHERE x IN ({}) => {LIMIT} allows at most 1998
         SELECT COUNT(*) FROM DBA_MVIEW_LOGS => 0",
        list(1995, |n| format!("c{n} INT")),
        list(1995, |n| format!("c{n}")),
    ));
}

#[test]
fn a_view_that_outgrows_a_limit_stays_as_it_was() {
    let query = "SELECT LENGTH(REPEAT('x', x)) AS size FROM t";
    check_groups(&format!(
        "INSERT INTO t VALUES (1, 1, 1)
         CREATE MATERIALIZED VIEW w REFRESH FAST AS {query}
         CREATE MATERIALIZED VIEW live REFRESH FAST ENABLE ON QUERY COMPUTATION AS {query}
         INSERT INTO t VALUES (2, 1, 20000000)
         CALL DBMS_MVIEW.REFRESH('w', 'f') => {LIMIT}
         CALL DBMS_MVIEW.REFRESH('w', 'c') => {LIMIT}
         SELECT * FROM live => {LIMIT}
         SELECT * FROM w => 1
         UPDATE t SET x = 2 WHERE id = 2
         CALL DBMS_MVIEW.REFRESH('w', 'f') => by fast
         SELECT * FROM w => 1, 2
         CREATE MATERIALIZED VIEW eager REFRESH ON COMMIT AS {query}
         INSERT INTO t VALUES (3, 1, 20000000) => {LIMIT}
         SELECT id FROM t => 1, 2"
    ));
}

#[test]
fn a_limit_does_not_abort_a_transaction() {
    check_in(
        Dialect::Postgres,
        &format!(
            "CREATE TABLE t (x INT)
             BEGIN
             INSERT INTO t VALUES (1)
             INSERT INTO t VALUES (2), (LENGTH(REPEAT('x', 20000000))) => {LIMIT}
             SELECT x FROM t WHERE x = '1' => !refused mvcheck-limit
             TRUNCATE t => {LIMIT} cannot run DDL
             COMMIT
             SELECT x FROM t => 1"
        ),
    );
}

#[test]
fn sql_that_cannot_be_parsed_or_translated_is_a_limit() {
    check_groups(&format!(
        "SELECT (SELECT COUNT(*) FROM t b GROUP BY a.x) FROM t a => {LIMIT} cannot sort or group
         SELECT SUM(DISTINCT x), COVAR_POP(DISTINCT x, g) FROM t => {LIMIT} cannot translate
         CREATE TABLE p (d DATE) PARTITION BY HASH (d) => {LIMIT} cannot partition"
    ));
    let mut engine = Bench::new(Dialect::Postgres, None).engine;
    let outcome = engine.execute(Connection(0), &Sql::opaque("SELECT a FROM t NATURAL JOIN u")).unwrap();
    assert_eq!(outcome, Outcome::Failed(SqlError::limit("mvcheck does not know this SQL: NATURAL JOIN")));
}
