//! Commits, refreshes, purges and schedules that are paused, failed and crashed.

use mvcheck_sql::system::EPOCH;
use mvcheck_sql::{Dialect, Engine, Job};

use crate::script::{Bench, GROUPS, check_groups};

#[test]
fn a_commit_is_all_or_nothing() {
    check_groups(
        "@1 CALL mvcheck.send('INSERT INTO t VALUES (1, 1, 1)', 'commit.logged') => waiting
         INSERT INTO t VALUES (1, 0, 0) => !conflict
         @2 CALL mvcheck.send('INSERT INTO t VALUES (2, 2, 2)', 'commit.durable') => waiting
         CALL mvcheck.crash()
         CALL mvcheck.fail('commit.rows-written', 'fatal')
         INSERT INTO t VALUES (3, 3, 3) => !injected
         SELECT id FROM t => 2
         SELECT id FROM mlog$_t => 2",
    );
}

#[test]
fn a_paused_refresh_keeps_its_snapshot() {
    check_groups(
        "INSERT INTO t VALUES (1, 1, 1)
         @1 CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')', 'refresh.planned') => waiting
         UPDATE t SET x = 2
         CALL DBMS_MVIEW.PURGE_LOG('t')
         @1 CALL mvcheck.await('refresh.applied') => waiting
         SELECT * FROM v => nothing
         @1 CALL mvcheck.await() => by fast
         SELECT * FROM v => 1 1
         CALL DBMS_MVIEW.REFRESH('v')
         SELECT * FROM v => 1 2",
    );
}

#[test]
fn a_schedule_survives_failure_and_restart() {
    let mut bench = Bench::new(Dialect::OceanBase, None);
    let script = "
        CREATE MATERIALIZED VIEW s REFRESH FAST NEXT sysdate() + INTERVAL 1 MINUTE AS SELECT x FROM t
        INSERT INTO t VALUES (1, 1, 1)
        CALL mvcheck.job('refresh s') => !not-due
        CALL mvcheck.jump('70s')
        CALL mvcheck.fail('refresh.computed', 'transient')
        CALL mvcheck.job('refresh s') => !injected
        CALL mvcheck.jump('60s')
        CALL mvcheck.job('refresh s', 'refresh.applied') => waiting
        CALL mvcheck.restart()
        CALL mvcheck.job('refresh s') => by fast
        SELECT * FROM s => 1";
    assert_eq!(bench.play(GROUPS).and_then(|()| bench.play(script)), Ok(()));
    assert_eq!(bench.engine.jobs(), Ok(vec![(Job::Refresh("s".into()), EPOCH + 190), (Job::Gc, EPOCH + 140)]));
}

#[test]
fn altering_a_schedule_abandons_its_run() {
    check_groups(
        "ALTER MATERIALIZED VIEW LOG ON t PURGE START WITH sysdate()
         CALL mvcheck.job('purge t', 'purge.deleted') => waiting
         ALTER MATERIALIZED VIEW LOG ON t PURGE START WITH sysdate() + INTERVAL 1 HOUR
         CALL mvcheck.job('purge t') => !not-due
         CALL mvcheck.jump('1h')
         CALL mvcheck.job('purge t')
         CALL mvcheck.job('purge t') => !not-due
         CALL mvcheck.log_metadata() => 'mlog$_t' 1 1",
    );
}

#[test]
fn reset_forgets_everything() {
    let mut bench = Bench::new(Dialect::OceanBase, None);
    let script = format!(
        "{GROUPS}
         SELECT COUNT(*), NOW() FROM mlog$_t => 0 TIMESTAMP '2025-01-01 00:00:00'
         CALL mvcheck.log_metadata() => 'mlog$_t' 1 0
         INSERT INTO t VALUES (1, 1, 1)
         CALL mvcheck.jump('1h')
         CALL mvcheck.fail('commit.logged', 'fatal')"
    );
    assert_eq!(bench.play(&script), Ok(()));
    bench.engine.reset(Dialect::OceanBase).unwrap();
    assert_eq!(bench.play(&script), Ok(()));
}
