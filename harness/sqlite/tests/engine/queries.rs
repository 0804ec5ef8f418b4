//! Typed SQL on SQLite: exact numbers, collations, functions and the forms of query.

use mvcheck_sql::Dialect;

use crate::script::{check, check_in};

#[test]
fn numbers_are_exact_and_bounded() {
    check(
        "CREATE TABLE t (u BIGINT UNSIGNED, i BIGINT, d DECIMAL(5,2), small TINYINT)
         INSERT INTO t VALUES (18446744073709551615, -9223372036854775808, 1.005, 127), (3, 2, -0.125, 2.5)
         SELECT d, small FROM t ORDER BY u DESC => 1.01 127, -0.13 3
         SELECT SUM(u), SUM(d), AVG(d), MIN(d) FROM t => 18446744073709551618 0.88 0.440000 -0.13
         SELECT u FROM t WHERE u > i AND d < 0 => 3
         SELECT u + 1 FROM t => !data
         SELECT -i FROM t => !data
         SELECT 7 / 2, -7 % 2, 1 / 0, 0.1 + 0.2, ROUND(-2.5), FLOOR(-0.5), CEIL(0.5) => 3.5000 -1 NULL 0.3 -3 -1 1
         INSERT INTO t (small) VALUES (128) => !data
         INSERT INTO t (d) VALUES (999.995) => !data",
    );
}

#[test]
fn a_union_of_outer_joins_can_be_joined() {
    check(
        "CREATE TABLE t (a INT)
         INSERT INTO t VALUES (1)
         SELECT s.a FROM (SELECT y.a FROM t x RIGHT JOIN t y ON 1 = 1 UNION ALL \
           SELECT z.a FROM t z JOIN (t x FULL JOIN t y ON 1 = 1) ON 1 = 1) s JOIN t j ON 1 = 1 => 1, 1",
    );
}

#[test]
fn dialects_divide_and_sort_differently() {
    check_in(
        Dialect::Postgres,
        "SELECT 7 / 2 => 3
         SELECT 1 / 0 => !data
         SELECT 2.00 / 0.3, 9000000000000000000.0 / 7 => 6.6666666666666667 1285714285714285714.2857142857
         SELECT 2147483647 + 1 => !data
         SELECT 1 AS x UNION SELECT NULL ORDER BY x => 1, NULL",
    );
    check_in(Dialect::Sqlite, "SELECT 1 / 0, CAST(2.7 AS INTEGER), 'a' = 'A', 'a' LIKE 'A' => NULL 2 0 1");
}

#[test]
fn texts_compare_under_their_collation() {
    check(
        "CREATE TABLE t (a VARCHAR(3), b VARCHAR(3) COLLATE utf8mb4_bin, c CHAR(3))
         INSERT INTO t VALUES ('x', 'x', 'x  '), ('X ', 'X', NULL), ('y', 'x ', NULL)
         SELECT COUNT(DISTINCT a), COUNT(DISTINCT b), MAX(c) FROM t => 2 2 'x'
         SELECT COUNT(*) FROM t GROUP BY a => 1, 2
         SELECT a FROM t WHERE a = 'X' => 'X ', 'x'
         SELECT a FROM t WHERE b IN ('X') => 'X '
         SELECT a FROM t WHERE a LIKE 'x_' => 'X '
         INSERT INTO t (a) VALUES ('long') => !data",
    );
}

#[test]
fn scalar_functions() {
    check(
        "SELECT SUBSTR('héllo', 2, 3), LPAD('7', 3, 'ab'), INSTR('abc', 'C'), CONCAT('a', NULL) => 'éll' 'ab7' 3 NULL
         SELECT COALESCE(NULL, 1, 2.5), NULLIF(1, 1.0), CASE WHEN 0.5 THEN 'y' END => 1.0 NULL 'y'
         SELECT NULLIF('a', 'A '), NULLIF(2, 1.5), NULLIF(2, 2e0) => NULL 2 NULL
         SELECT LAST_DAY(DATE '2024-02-10'), WEEKDAY(DATE '2024-01-01') => DATE '2024-02-29' 0
         SELECT DATE_FORMAT(DATE '2024-01-31' + INTERVAL 25 HOUR, '%Y/%m/%d %H') => '2024/02/01 01'
         CALL mvcheck.jump('90s')
         SELECT NOW() => TIMESTAMP '2025-01-01 00:01:30'",
    );
}

#[test]
fn joins_subqueries_windows_and_statistics() {
    check_in(
        Dialect::Postgres,
        "CREATE TABLE t (g INT, x INT)
         INSERT INTO t VALUES (1, 1), (1, 3), (2, 5), (NULL, NULL)
         SELECT VAR_POP(x), VAR_SAMP(x), STDDEV_POP(x), COVAR_POP(x, x) FROM t WHERE g = 1 => 1e0 2e0 1e0 1e0
         SELECT VAR_SAMP(x) FROM t WHERE g = 2 => NULL
         SELECT x, SUM(x) OVER (ORDER BY g), RANK() OVER (ORDER BY g) FROM t WHERE x > 0 ORDER BY x => 1 4 1, 3 4 1, 5 9 3
         SELECT LAG(x, 1, 0) OVER (ORDER BY x) FROM t WHERE x > 0 ORDER BY x => 0, 1, 3
         SELECT x FROM t a WHERE x = (SELECT MAX(x) FROM t b WHERE b.g = a.g) => 3, 5
         SELECT x FROM t WHERE x NOT IN (SELECT g FROM t) => nothing
         SELECT (SELECT x FROM t) => !data
         SELECT a.x, b.x FROM t a FULL JOIN t b ON a.x = b.x + 4 WHERE a.x = 5 OR b.x = 5 => 5 1, NULL 5
         WITH c AS (SELECT g FROM t) SELECT g FROM c EXCEPT SELECT 2.0 => 1.0, NULL
         SELECT (SELECT b.x FROM t b WHERE b.x > 0 ORDER BY ABS(b.x - a.x) LIMIT 1) FROM t a => !refused
         SELECT (SELECT COUNT(*) FROM t b WHERE b.g = 1 GROUP BY a.x) FROM t a => !refused
         SELECT g, SUM(SUM(x)) OVER (ORDER BY g) FROM t WHERE g > 0 GROUP BY g HAVING SUM(x) IN (SELECT x + 1 FROM t) => 1 4
         SELECT g, (SELECT COUNT(*) FROM t b WHERE b.g = a.g) FROM t a WHERE g > 0 GROUP BY g => 1 2, 2 1
         SELECT 7 FROM t HAVING COUNT(*) = 4 => 7
         SELECT x FROM t ORDER BY x LIMIT 2 OFFSET 1 => 3, 5",
    );
}

#[test]
fn unknown_names_and_sql() {
    check(
        "SELECT * FROM missing => !no-such-object 1146
         CREATE TABLE t (a INT)
         SELECT * FROM test.t => nothing
         SELECT * FROM elsewhere.t => !no-such-object
         CREATE TABLE t (a INT) => !already-exists",
    );
}
