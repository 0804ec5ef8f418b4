//! What the rewriter must manage, and what it must refuse. Each example is a view and then a query.

use mvcheck_rewrite::Reason;
use mvcheck_sql::Dialect;

use crate::database::{Database, TABLES};

fn database() -> Database {
    let database = Database::new(Dialect::Sqlite, &TABLES);
    database.execute(
        "INSERT INTO t VALUES (1, 1, 5, 'k', 'p'), (1, 1, 5, 'K', 'p'), (1, 2, NULL, 'm', 'q'), (2, 2, 7, 'M', NULL),
             (3, NULL, 1, NULL, 'r'), (NULL, 4, 2, 'k', 'P'), (6, 4, NULL, 'z', 'q');
         INSERT INTO u VALUES (1, 10, 'K'), (1, NULL, 'k'), (2, 20, 'm'), (4, 40, NULL), (NULL, 50, 'y')",
    );
    database
}

fn examples(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines().step_by(2).zip(lines().skip(1).step_by(2))
}

/// Each query is rewritten, gives the right rows, and still reads just these tables.
#[track_caller]
fn answered(union: bool, tables: &[&str], text: &str) {
    let database = database();
    for (view, query) in examples(text) {
        let rewritten = database.rewrite(view, query, union).unwrap_or_else(|why| panic!("{view}\n{query}\n{why}"));
        assert_eq!(rewritten.tables().iter().map(|name| name.as_str()).collect::<Vec<_>>(), tables, "{view}\n{query}");
        database.assert_same_rows(view, query, &rewritten);
    }
}

#[track_caller]
fn refused(expected: fn(&Reason) -> bool, text: &str) {
    let database = database();
    for (view, query) in examples(text) {
        let outcome = database.rewrite(view, query, false).map(|query| Dialect::Sqlite.print(&query));
        assert!(outcome.as_ref().is_err_and(expected), "{view}\n{query}\n{outcome:?}");
    }
}

#[test]
fn filters_are_compensated() {
    let text = "
        SELECT a, b * c AS p FROM t AS z WHERE 5 > a
        SELECT c * b + 1 FROM t WHERE a <= 4 AND NOT (a = 2)

        SELECT a FROM t WHERE a <= 2 OR a > 5
        SELECT a FROM t WHERE a < 3 OR a IN (6, 7)

        SELECT a, b FROM t WHERE a IS NOT NULL
        SELECT a FROM t WHERE a + b > 2

        SELECT a FROM t WHERE b IN (2, 1) AND s LIKE 'k%'
        SELECT a FROM t WHERE s LIKE 'k%' AND b BETWEEN 1 AND 2

        SELECT x FROM t WHERE x >= 'p'
        SELECT x FROM t WHERE x = 'q'

        SELECT t.a, d FROM t JOIN u ON t.a = u.a WHERE u.a < 9
        SELECT u.a, d FROM u, t WHERE u.a = t.a AND t.a < 2";
    answered(false, &["v"], text);
}

#[test]
fn aggregates_roll_up() {
    let text = "
        SELECT a, b, COUNT(*) AS n, COUNT(c) AS k, SUM(c) AS total, MIN(c) AS low FROM t GROUP BY a, b
        SELECT a, COUNT(*), AVG(c), MIN(c), MAX(b), COUNT(b), AVG(DISTINCT b) FROM t GROUP BY a

        SELECT a, COUNT(*) AS n FROM t GROUP BY a
        SELECT COUNT(*), COUNT(DISTINCT a) FROM t WHERE a > 100

        SELECT a, SUM(c) AS total, COUNT(c) AS k FROM t GROUP BY a HAVING SUM(c) > 1
        SELECT a, AVG(c) FROM t GROUP BY a HAVING SUM(c) > 7 ORDER BY a

        SELECT a, a + 1 AS next, b FROM t
        SELECT a + 1, SUM(b) FROM t GROUP BY a

        SELECT s, COUNT(*) AS n FROM t GROUP BY s
        SELECT s, COUNT(*) FROM t WHERE s = 'K' GROUP BY s

        SELECT x COLLATE NOCASE AS k, COUNT(*) AS n FROM t GROUP BY x COLLATE NOCASE
        SELECT COUNT(*) FROM t GROUP BY x COLLATE NOCASE

        SELECT DISTINCT a, b FROM t
        SELECT DISTINCT a FROM t WHERE b > 1";
    answered(false, &["v"], text);
}

#[test]
fn the_view_may_be_part_of_a_larger_query() {
    let text = "
        SELECT a, COUNT(*) AS n, SUM(c) AS total FROM t GROUP BY a
        SELECT d, SUM(c), COUNT(*), COUNT(d) FROM t JOIN u ON t.a = u.a GROUP BY d

        SELECT a, c FROM t WHERE b = 1
        SELECT d, c FROM u LEFT JOIN t ON t.a = u.a AND t.b = 1

        SELECT a, c FROM t WHERE b = 1
        SELECT d, c FROM t LEFT JOIN u ON t.a = u.a WHERE t.b = 1

        SELECT a, COUNT(*) AS n FROM t GROUP BY a
        SELECT d, (SELECT COUNT(*) FROM t WHERE t.a = u.a) FROM u

        SELECT a FROM t
        SELECT d FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.a = u.a) UNION SELECT t.a FROM t, t AS o WHERE t.a < o.a";
    answered(false, &["u", "v"], text);
}

#[test]
fn outer_joins_match_or_narrow() {
    let text = "
        SELECT t.a, d FROM t LEFT JOIN u ON t.a = u.a
        SELECT d FROM u RIGHT JOIN t ON u.a = t.a WHERE d IS NULL

        SELECT t.a, u.a AS partner, d FROM t LEFT JOIN u ON t.a = u.a
        SELECT t.a, d FROM t JOIN u ON t.a = u.a

        SELECT t.a, u.a AS partner FROM t FULL JOIN u ON t.a = u.a
        SELECT t.a FROM t JOIN u ON t.a = u.a

        SELECT t.a, d FROM t JOIN u ON t.a = u.a
        SELECT t.a FROM t LEFT JOIN u ON t.a = u.a WHERE d > 10";
    answered(false, &["v"], text);
}

#[test]
fn sets_windows_and_limits() {
    let text = "
        SELECT a FROM t UNION ALL SELECT a FROM u
        SELECT a AS z FROM t AS o UNION SELECT a FROM u ORDER BY 1 DESC LIMIT 3

        SELECT a, RANK() OVER (ORDER BY c) AS place FROM t
        SELECT RANK() OVER (ORDER BY c) + 1 FROM t

        SELECT a, c, RANK() OVER (ORDER BY c) AS place FROM t
        SELECT RANK() OVER (ORDER BY c) FROM t WHERE a > 1

        SELECT a FROM t ORDER BY a LIMIT 5 OFFSET 1
        SELECT a FROM t ORDER BY a LIMIT 2 OFFSET 3

        SELECT n FROM (SELECT COUNT(*) AS n FROM t GROUP BY a) AS g
        WITH sizes AS (SELECT COUNT(*) AS size FROM t AS o GROUP BY a) SELECT MAX(size) FROM sizes";
    answered(false, &["v"], text);
}

#[test]
fn a_union_adds_the_rows_that_the_view_lacks() {
    let text = "
        SELECT a, b FROM t WHERE c > 4
        SELECT a, b FROM t

        SELECT COUNT(*) AS n FROM t WHERE c > 4
        SELECT COUNT(*) FROM t

        SELECT a, SUM(b) AS total FROM t WHERE c > 4 AND a < 5 GROUP BY a
        SELECT a, SUM(b) FROM t WHERE a < 3 GROUP BY a";
    answered(true, &["t", "v"], text);
    refused(|why| matches!(why, Reason::MissingRows(_)), text);
}

#[test]
fn lost_rows_are_noticed() {
    let rows = "
        SELECT a FROM t WHERE a < 3
        SELECT a FROM t WHERE a <= 3

        SELECT a FROM t WHERE a < 3 OR a >= 3
        SELECT a FROM t

        SELECT a, c FROM t WHERE b = 1
        SELECT c FROM t LEFT JOIN u ON t.a = u.a AND t.b = 1";
    refused(|why| matches!(why, Reason::MissingRows(_)), rows);
    let groups = "
        SELECT a, COUNT(*) AS n FROM t GROUP BY a HAVING COUNT(*) > 1
        SELECT a, COUNT(*) FROM t GROUP BY a

        SELECT a, b, COUNT(*) AS n FROM t GROUP BY a, b HAVING COUNT(*) > 1
        SELECT a, COUNT(*) FROM t GROUP BY a HAVING COUNT(*) > 1";
    refused(|why| matches!(why, Reason::MissingGroups(_)), groups);
    let merged = "
        SELECT a FROM t GROUP BY a
        SELECT a FROM t

        SELECT a FROM t UNION SELECT a FROM u
        SELECT a FROM t UNION ALL SELECT a FROM u

        SELECT COUNT(*) AS n FROM t
        SELECT COUNT(*) FROM t WHERE 1 = 0";
    refused(|why| *why == Reason::MergedRows, merged);
    let limited = "
        SELECT a FROM t ORDER BY a LIMIT 3
        SELECT a FROM t ORDER BY a DESC LIMIT 3

        SELECT a FROM t ORDER BY a LIMIT 3
        SELECT a FROM t WHERE a > 1 ORDER BY a LIMIT 3";
    refused(|why| *why == Reason::Limited, limited);
    let joins = "
        SELECT t.a, d FROM t JOIN u ON t.a = u.a
        SELECT t.a, d FROM t LEFT JOIN u ON t.a = u.a

        SELECT t.a FROM t JOIN u ON t.a = u.a
        SELECT a FROM t";
    refused(|why| *why == Reason::OtherTables, joins);
}

#[test]
fn lost_values_are_noticed() {
    let aggregates = "
        SELECT a, SUM(c) AS total, COUNT(c) AS k FROM t GROUP BY a
        SELECT AVG(DISTINCT c) FROM t

        SELECT a, COUNT(DISTINCT c) AS k, AVG(c) AS mean FROM t GROUP BY a
        SELECT COUNT(DISTINCT c) FROM t

        SELECT a, AVG(c) AS mean FROM t GROUP BY a
        SELECT AVG(c) FROM t";
    refused(|why| matches!(why, Reason::NoRollUp(_)), aggregates);
    let columns = "
        SELECT t.a FROM t LEFT JOIN u ON t.a = u.a
        SELECT u.a FROM t LEFT JOIN u ON t.a = u.a

        SELECT t.s FROM t JOIN u ON t.s = u.s
        SELECT u.s FROM t JOIN u ON t.s = u.s

        SELECT a FROM t
        SELECT a FROM t WHERE a = b";
    refused(|why| matches!(why, Reason::MissingColumn(_)), columns);
    let spellings = "
        SELECT s, COUNT(*) AS n FROM t GROUP BY s
        SELECT COUNT(*) FROM t WHERE s COLLATE BINARY = 'k'

        SELECT DISTINCT s FROM t
        SELECT DISTINCT REPLACE(s, 'k', 'j') FROM t";
    refused(|why| matches!(why, Reason::LostSpelling(_)), spellings);
}

#[test]
fn a_roll_up_keeps_its_types_in_every_dialect() {
    let view = "SELECT g, h, COUNT(*) AS n, COUNT(i) AS ni, SUM(i) AS si, COUNT(m) AS nm, SUM(m) AS sm
        FROM w GROUP BY g, h";
    for dialect in [Dialect::OceanBase, Dialect::Sqlite, Dialect::Postgres, Dialect::Hetu] {
        let database = Database::new(dialect, &["CREATE TABLE w (g INT, h INT, i INT, m DECIMAL(8, 2))"]);
        for keys in ["", "GROUP BY g", "GROUP BY g, h"] {
            let query = format!("SELECT COUNT(*), SUM(i), SUM(m), COUNT(h), AVG(i), AVG(m) FROM w {keys}");
            database.rewrite(view, &query, false).unwrap_or_else(|why| panic!("{dialect}: {query}: {why}"));
        }
    }
}

#[test]
fn a_key_is_summed_by_weight_unless_the_product_could_overflow() {
    let database = Database::new(Dialect::Hetu, &["CREATE TABLE w (i INT, big BIGINT)"]);
    database.execute("INSERT INTO w VALUES (2, 1), (2, 1), (2, 5), (-3, 1), (NULL, 1)");
    let view = "SELECT i, big, COUNT(*) AS n FROM w GROUP BY i, big";
    let query = "SELECT SUM(i), AVG(i) FROM w";
    database.assert_same_rows(view, query, &database.rewrite(view, query, false).unwrap());
    assert!(matches!(database.rewrite(view, "SELECT SUM(big) FROM w", false), Err(Reason::NoRollUp(_))));
}

#[test]
fn an_average_rolls_up_where_the_sum_would_overflow() {
    let database = Database::new(Dialect::Sqlite, &TABLES);
    database.execute("INSERT INTO t (a, c) VALUES (1, 4611686018427387904), (2, 4611686018427387904)");
    let view = "SELECT a, SUM(c) AS total, COUNT(c) AS n FROM t GROUP BY a";
    let query = "SELECT AVG(c) FROM t";
    database.assert_same_rows(view, query, &database.rewrite(view, query, false).unwrap());
}

#[test]
fn a_union_computes_nothing_that_the_query_does_not() {
    let database = database();
    database.execute("INSERT INTO t (a, c) VALUES (0, -9223372036854775808)");
    let view = "SELECT a, ABS(c) AS size FROM t WHERE a > 2";
    for query in ["SELECT a FROM t", "SELECT ABS(c) FROM t WHERE a > 0"] {
        database.assert_same_rows(view, query, &database.rewrite(view, query, true).unwrap());
    }
}

#[test]
fn equal_columns_of_different_types_are_not_interchangeable() {
    let database = Database::new(Dialect::OceanBase, &["CREATE TABLE w (i INT, m DECIMAL(8, 2), at DATETIME)"]);
    let outcome = database.rewrite("SELECT i FROM w WHERE i = m", "SELECT m FROM w WHERE m = i", false);
    assert!(matches!(outcome, Err(Reason::MissingColumn(_))));
    let outcome = database.rewrite("SELECT m FROM w WHERE m <= 4", "SELECT m FROM w WHERE m < 5", false);
    assert!(matches!(outcome, Err(Reason::MissingRows(_))));
    let recent = "SELECT i FROM w WHERE at < NOW()";
    assert_eq!(database.rewrite(recent, recent, false), Err(Reason::Volatile));
}
