//! When a query is answered from a view.

use mvcheck_sql::Dialect;

use crate::script::{check_groups, check_in};

#[test]
fn oceanbase_reads_stored_rows_only_where_staleness_is_tolerated() {
    check_groups(
        "INSERT INTO t VALUES (1, 1, 1), (2, 2, 9)
         CREATE MATERIALIZED VIEW big REFRESH FAST ENABLE QUERY REWRITE AS SELECT id, x FROM t WHERE x > 5
         SET query_rewrite_enabled = 'force'
         SELECT x FROM t WHERE x > 6 => 9
         SET query_rewrite_integrity = 'stale_tolerated'
         SELECT x FROM t WHERE x > 0 => 1, 9 via big
         INSERT INTO t VALUES (3, 3, 7)
         SELECT x FROM t WHERE x > 6 => 9 via big
         SELECT x FROM t WHERE x > 0 => 1, 7, 9
         SELECT /*+ no_mv_rewrite */ x FROM t WHERE x > 6 => 7, 9
         BEGIN
         DELETE FROM t WHERE id = 2
         SELECT x FROM t WHERE x > 6 => 7",
    );
}

#[test]
fn a_hint_uses_a_real_time_view_with_the_switch_off() {
    check_groups(
        "CREATE MATERIALIZED VIEW live REFRESH FAST ENABLE QUERY REWRITE ENABLE ON QUERY COMPUTATION AS SELECT g, x FROM t
         BEGIN
         INSERT INTO t VALUES (1, 1, 4)
         SELECT x FROM t => 4
         SELECT /*+ mv_rewrite(live) */ x FROM t => 4 via live",
    );
}

#[test]
fn hetu_uses_fresh_views_within_its_timeout() {
    check_in(
        Dialect::Hetu,
        "CREATE TABLE t (a INTEGER)
         INSERT INTO t VALUES (1), (2)
         CREATE MATERIALIZED VIEW v AS SELECT a FROM t WHERE a > 0
         CALL mvcheck.configure('materialized.view.rewrite.enabled', TRUE)
         SELECT * FROM v => nothing
         SELECT a FROM t WHERE a > 1 => 2
         VERIFY MATERIALIZED VIEW MVNAME (v) ORIGINALSQL SELECT a FROM t WHERE a > 1 => 1
         REFRESH MATERIALIZED VIEW v
         SELECT a FROM t WHERE a > 1 => 2 via v
         CALL mvcheck.configure('rewrite.cost', '6s')
         @1 SET SESSION materialized_view_rewrite_timeout = 5
         @1 SELECT a FROM t WHERE a > 1 => 2
         INSERT INTO t VALUES (3)
         SELECT a FROM t WHERE a > 1 => 2, 3",
    );
}
