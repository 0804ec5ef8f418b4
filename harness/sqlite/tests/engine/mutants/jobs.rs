//! Schedules, purge and the GC task.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;

use super::Fixture;
use crate::script::GROUPS;

pub const OCEANBASE: Fixture = Fixture {
    dialect: Dialect::OceanBase,
    setup: GROUPS,
    scripts: &[
        (
            Mutant::ScheduleLostAtRestart,
            "CREATE MATERIALIZED VIEW s REFRESH COMPLETE NEXT sysdate() + INTERVAL 1 MINUTE AS SELECT x FROM t
             CALL mvcheck.restart()
             CALL mvcheck.jump('1m')
             CALL mvcheck.job('refresh s') => by complete",
        ),
        (
            Mutant::ScheduleEndsOnFailure,
            "CREATE MATERIALIZED VIEW s REFRESH COMPLETE NEXT sysdate() + INTERVAL 1 MINUTE AS SELECT x FROM t
             CALL mvcheck.fail('refresh.computed', 'transient')
             CALL mvcheck.jump('1m')
             CALL mvcheck.job('refresh s') => !injected
             CALL mvcheck.jump('1m')
             CALL mvcheck.job('refresh s') => by complete",
        ),
        (
            Mutant::PurgeIgnoresSlowestView,
            "INSERT INTO t VALUES (1, 1, 1)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT g FROM t
             CALL DBMS_MVIEW.PURGE_LOG('t')
             SELECT id FROM mlog$_t => 1",
        ),
        (
            Mutant::PurgeBySequence,
            "@1 BEGIN
             @1 INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             @1 COMMIT
             CALL DBMS_MVIEW.PURGE_LOG('t')
             SELECT id FROM mlog$_t => 1",
        ),
        (
            Mutant::PurgeWaitsForCompleteViews,
            "CREATE MATERIALIZED VIEW w REFRESH COMPLETE AS SELECT x FROM t
             INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             CALL DBMS_MVIEW.PURGE_LOG('t')
             SELECT id FROM mlog$_t => nothing",
        ),
        (
            Mutant::PurgePointCommittedApart,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             CALL mvcheck.fail('purge.deleted', 'fatal')
             CALL DBMS_MVIEW.PURGE_LOG('t') => !injected
             SELECT id FROM mlog$_t => 1",
        ),
        (
            Mutant::GcIgnoresSchemaLoading,
            "CALL mvcheck.restart('system')
             tick
             tick
             tick
             CALL mvcheck.log_metadata() => 'mlog$_t' 1 0
             tick => 'GC_MLOG' 'eagain' 1
             CALL mvcheck.load_schema()
             tick => 'SUCCESS' 'ok' 0",
        ),
        (
            Mutant::GcIgnoresSchemaVersion,
            "CALL mvcheck.configure('schema.lagging', TRUE)
             CREATE MATERIALIZED VIEW LOG ON v
             tick
             tick
             tick => 'SUCCESS' 'ok' 0
             CALL mvcheck.log_metadata() => 'mlog$_t' 1 0, 'mlog$_v' 1 0",
        ),
        (
            Mutant::GcRowRemovedApart,
            "ALTER MATERIALIZED VIEW LOG ON t PURGE NEXT sysdate() + INTERVAL 1 DAY
             DROP MATERIALIZED VIEW LOG ON t
             CALL mvcheck.fail('gc.job-removed', 'fatal')
             tick
             tick
             tick => 'FAIL' 'injected' 0
             CALL mvcheck.log_metadata() => NULL 1 1",
        ),
        (
            Mutant::GcCursorKept,
            "CALL mvcheck.configure('gc.round', '10s')
             tick
             tick
             tick => 'SUCCESS' 'ok' 0
             DROP MATERIALIZED VIEW LOG ON t
             tick
             tick
             tick
             tick
             CALL mvcheck.log_metadata() => nothing",
        ),
    ],
};
