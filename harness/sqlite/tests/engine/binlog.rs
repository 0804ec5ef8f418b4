//! The row binlog, where the suites cannot be literal: tablets, TSOs, and refresh under faults.

use mvcheck_sql::Dialect;
use proptest::prelude::*;

use crate::script::{BINLOG, Bench, check_in};

#[track_caller]
fn check(script: &str) {
    check_in(Dialect::Doris, &format!("{BINLOG}{script}"));
}

#[test]
fn only_commits_reach_the_log_and_take_a_tso() {
    check(
        "BEGIN
         INSERT INTO t VALUES (9, 9, 9)
         SELECT id FROM BINLOG('table' = 't') => nothing
         SELECT id FROM t@incr() => nothing
         @1 INSERT INTO t VALUES (9, 0, 0) => !conflict
         CALL mvcheck.crash()
         CALL mvcheck.fail('commit.logged', 'fatal')
         INSERT INTO t VALUES (8, 8, 8) => !injected
         INSERT INTO t VALUES (1, 1, 1)
         CALL mvcheck.jump('-1h')
         CALL mvcheck.crash()
         INSERT INTO t VALUES (2, 2, 2)
         SELECT id, __DORIS_BINLOG_TSO__ - 1735689600000 * 262144 FROM BINLOG('table' = 't') => 1 0, 2 1",
    );
}

#[test]
fn the_key_model_limits_writes_and_ddl() {
    check(
        "UPDATE t SET id = 1 => !refused
         REPLACE INTO t VALUES (1, 1, 1) => !refused
         TRUNCATE TABLE t => !refused
         CREATE MATERIALIZED VIEW LOG ON t => !refused
         CREATE VIEW w AS SELECT * FROM t@incr() => !refused
         CREATE TABLE u (a INT, b INT) UNIQUE KEY (b) => !invalid
         CREATE TABLE u (a INT, b INT) DUPLICATE KEY (c) => !no-such-object
         CREATE TABLE u (a INT, b INT) UNIQUE KEY (a) DISTRIBUTED BY HASH (b) BUCKETS 2 => !invalid
         SET enable_unique_key_partial_update = true
         INSERT INTO t (x) VALUES (1) => !invalid",
    );
}

#[test]
fn a_view_needs_old_rows_from_its_own_table() {
    check(&format!(
        "CREATE MATERIALIZED VIEW v REFRESH INCREMENTAL AS SELECT SUM(x) AS total FROM t
         DROP TABLE t
         {BINLOG}
         REFRESH MATERIALIZED VIEW v AUTO => !needs-log
         CREATE TABLE u (a INT, b INT) UNIQUE KEY (a) PROPERTIES ('binlog.enable' = 'true', 'binlog.format' = 'ROW')
         CREATE MATERIALIZED VIEW w REFRESH INCREMENTAL AS SELECT b FROM u => !needs-log"
    ));
}

#[test]
fn a_late_commit_is_applied_once() {
    check(
        "CREATE MATERIALIZED VIEW v REFRESH INCREMENTAL AS SELECT SUM(x) AS total FROM t
         @1 BEGIN
         @1 INSERT INTO t VALUES (1, 1, 1)
         INSERT INTO t VALUES (2, 1, 2)
         REFRESH MATERIALIZED VIEW v AUTO => by fast
         @1 COMMIT
         REFRESH MATERIALIZED VIEW v AUTO => by fast
         SELECT * FROM v => 3",
    );
}

fn step() -> impl Strategy<Value = String> {
    (0..6, 0..4, 0..3, 0..3).prop_map(|(kind, id, g, x)| match kind {
        0 => format!("DELETE FROM t WHERE id = {id}"),
        1 => format!("UPDATE t SET x = {x} WHERE g = {g}"),
        2 => format!("INSERT INTO t (id, g) VALUES ({id}, {g})"),
        3 => "REFRESH MATERIALIZED VIEW v AUTO => by fast".into(),
        _ => format!("INSERT INTO t VALUES ({id}, {g}, {x})"),
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn views_and_net_changes_follow_the_table(
        before in prop::collection::vec(step(), 0..8),
        after in prop::collection::vec(step(), 0..12),
    ) {
        let query = "SELECT a.g, SUM(b.x) AS total FROM t AS a LEFT JOIN t AS b ON a.g = b.id GROUP BY a.g";
        let script = format!(
            "{BINLOG}
             CREATE MATERIALIZED VIEW v REFRESH INCREMENTAL AS {query}
             {}
             CREATE MATERIALIZED VIEW was REFRESH COMPLETE AS SELECT * FROM t
             CALL mvcheck.jump('1s')
             {}
             REFRESH MATERIALIZED VIEW v AUTO => by fast",
            before.join("\n"),
            after.join("\n"),
        );
        let mut bench = Bench::new(Dialect::Doris, None);
        prop_assert_eq!(bench.play(&script), Ok(()));
        prop_assert_eq!(bench.ask("SELECT * FROM v"), bench.ask(query));
        let net = "SELECT id, g, x FROM t@incr('startTimestamp' = '2025-01-01 00:00:01') WHERE __DORIS_BINLOG_OP__";
        prop_assert_eq!(bench.ask(&format!("{net} IN (0, 3)")), bench.ask("SELECT * FROM t EXCEPT SELECT * FROM was"));
        prop_assert_eq!(bench.ask(&format!("{net} IN (1, 2)")), bench.ask("SELECT * FROM was EXCEPT SELECT * FROM t"));
    }
}
