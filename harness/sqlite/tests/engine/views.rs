//! The kinds of view, and what DDL does to them.

use mvcheck_sql::Dialect;

use crate::script::{check, check_groups, check_in};

#[test]
fn other_shapes_are_refused_or_recomputed() {
    check_groups(
        "CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT COUNT(DISTINCT x) AS n FROM t => !refused
         CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT x, NOW() AS moment FROM t => !refused
         CREATE MATERIALIZED VIEW w REFRESH FORCE AS SELECT COUNT(DISTINCT x) AS n FROM t
         INSERT INTO t VALUES (1, 1, 5), (2, 1, 5)
         CALL DBMS_MVIEW.REFRESH('w', 'f') => !refused
         CALL DBMS_MVIEW.REFRESH('w') => by complete
         SELECT * FROM w => 1",
    );
}

#[test]
fn a_view_on_a_view_reads_its_stored_rows() {
    check_groups(
        "CREATE MATERIALIZED VIEW LOG ON v WITH (total)
         CREATE MATERIALIZED VIEW top REFRESH FAST AS SELECT MAX(total) AS best FROM v
         INSERT INTO t VALUES (1, 1, 5), (2, 2, 7)
         CALL DBMS_MVIEW.REFRESH('top') => by fast
         SELECT * FROM top => NULL
         CALL DBMS_MVIEW.REFRESH('v', 'c')
         CALL DBMS_MVIEW.REFRESH('top') => by fast
         SELECT * FROM top => 7
         DROP MATERIALIZED VIEW v => !refused",
    );
}

#[test]
fn a_real_time_view_sees_the_readers_writes() {
    check_groups(
        "CREATE MATERIALIZED VIEW live REFRESH FAST ENABLE ON QUERY COMPUTATION AS SELECT SUM(x) AS total FROM t
         INSERT INTO t VALUES (1, 1, 1)
         @1 BEGIN
         @1 INSERT INTO t VALUES (2, 2, 2)
         @1 SELECT * FROM live => 3
         SELECT * FROM live => 1
         @1 COMMIT
         DROP MATERIALIZED VIEW LOG ON t
         SELECT * FROM live => 3",
    );
}

#[test]
fn turso_views_follow_every_write() {
    check_in(
        Dialect::Turso,
        "CREATE TABLE t (g INTEGER, x INTEGER)
         CREATE MATERIALIZED VIEW v AS SELECT g, SUM(x) AS total FROM t GROUP BY g
         CREATE MATERIALIZED VIEW w AS SELECT total FROM v UNION SELECT 0
         BEGIN
         INSERT INTO t VALUES (1, 2), (1, 3)
         SELECT * FROM w => 0, 5
         @1 SELECT * FROM w => 0
         INSERT INTO t VALUES (1, 9223372036854775807) => !data
         COMMIT
         @1 SELECT * FROM v => 1 5
         DROP TABLE t => !refused",
    );
}

#[test]
fn a_partitioned_view_refreshes_a_partition_at_a_time() {
    check_groups(
        "CREATE MATERIALIZED VIEW p PARTITION BY HASH (id) PARTITIONS 2 REFRESH FAST AS SELECT id FROM t
         INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)
         REFRESH MATERIALIZED VIEW p PARTITION (p1) => by complete
         SELECT * FROM p => 1
         CALL DBMS_MVIEW.REFRESH('p', 'f') => !needs-log
         CALL DBMS_MVIEW.REFRESH('p', '?') => by complete
         SELECT * FROM p => 1, 2",
    );
}

#[test]
fn ddl_on_a_logged_table_keeps_views_right() {
    check_groups(
        "INSERT INTO t VALUES (1, 1, 1)
         CALL DBMS_MVIEW.REFRESH('v')
         TRUNCATE TABLE t
         ALTER TABLE t ADD COLUMN y INT
         CREATE INDEX by_g ON t (g)
         ALTER TABLE t DROP COLUMN x => !refused
         INSERT INTO t VALUES (2, 2, 2, 2)
         CALL DBMS_MVIEW.REFRESH('v') => by fast
         SELECT * FROM v => 2 2",
    );
}

#[test]
fn a_view_follows_names() {
    check(
        "CREATE TABLE t (a INT)
         CREATE MATERIALIZED VIEW v AS SELECT * FROM t
         ALTER TABLE t RENAME TO old
         CALL DBMS_MVIEW.REFRESH('v') => !no-such-object
         CREATE TABLE t (b INT, a INT)
         INSERT INTO t VALUES (1, 2)
         CREATE MATERIALIZED VIEW LOG ON t WITH (a)
         CALL DBMS_MVIEW.REFRESH('v') => by complete
         SELECT * FROM v => 2",
    );
}

#[test]
fn an_insert_only_view_takes_no_sum_that_needs_its_table() {
    check_in(
        Dialect::Postgres,
        "CREATE TABLE t (n INT, f DOUBLE PRECISION)
         CREATE MATERIALIZED VIEW v REFRESH ON INSERT AS SELECT SUM(f) AS total FROM t => !refused
         CREATE MATERIALIZED VIEW v REFRESH ON INSERT AS SELECT SUM(n) AS total FROM t",
    );
}

#[test]
fn an_insert_only_view_follows_its_columns_through_ddl() {
    check_in(
        Dialect::Postgres,
        "CREATE TABLE t (a INT, b INT, c INT)
         CREATE MATERIALIZED VIEW v REFRESH ON INSERT AS SELECT c FROM t
         ALTER TABLE t DROP COLUMN a
         INSERT INTO t VALUES (1, 2)
         ALTER TABLE t RENAME COLUMN c TO d
         ALTER TABLE t RENAME COLUMN b TO c
         INSERT INTO t VALUES (3, 4)
         DROP TABLE t
         CREATE TABLE t (x INT, y INT, z INT, c INT)
         INSERT INTO t VALUES (0, 0, 0, 5)
         SELECT * FROM v => 2, 3, 5",
    );
}

#[test]
fn least_does_not_make_an_outer_join_inner() {
    check_in(
        Dialect::Postgres,
        "CREATE TABLE t (a INT, d INT)
         INSERT INTO t VALUES (2, NULL)
         CREATE MATERIALIZED VIEW v REFRESH AS PROJECTION AS SELECT d FROM t
         SELECT x.a FROM t AS y LEFT JOIN t AS x ON x.d = y.d WHERE LEAST(x.a, 3) >= 1 => NULL via v",
    );
}
