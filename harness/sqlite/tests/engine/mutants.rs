//! Each mutant has a script that the sound engine passes and it does not.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;
use strum::VariantArray;

use crate::script::{BINLOG, Bench, GROUPS, LAKE};

fn stage(mutant: Mutant) -> (Dialect, &'static str) {
    match mutant {
        Mutant::BeforeImageFromNewRow
        | Mutant::BinlogFolded
        | Mutant::TsoFollowsClock
        | Mutant::FilterBeforeFolding => (Dialect::Doris, BINLOG),
        Mutant::DependencyLeaked | Mutant::DependencyLostAtRestart => (Dialect::StarRocks, LAKE),
        _ => (Dialect::OceanBase, GROUPS),
    }
}

/// Follows the mutant's [`stage`].
fn witness(mutant: Mutant) -> &'static str {
    match mutant {
        Mutant::FailedStatementLogged => {
            "BEGIN
             INSERT INTO t VALUES (1, 1, 1), (1, 1, 1) => !constraint
             COMMIT
             SELECT * FROM mlog$_t => nothing"
        }
        Mutant::SavepointKeepsRecords => {
            "BEGIN
             SAVEPOINT s
             INSERT INTO t VALUES (1, 1, 1)
             ROLLBACK TO s
             SELECT * FROM mlog$_t => nothing"
        }
        Mutant::TruncateUnlogged => {
            "INSERT INTO t VALUES (1, 1, 1)
             TRUNCATE TABLE t
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => nothing"
        }
        Mutant::NullGroupMissed => {
            "INSERT INTO t VALUES (1, NULL, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             INSERT INTO t VALUES (2, NULL, 2)
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => NULL 3"
        }
        Mutant::EmptiedGroupKept => {
            "INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             DELETE FROM t
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => nothing"
        }
        Mutant::ExtremeKept => {
            "INSERT INTO t VALUES (1, 1, 1), (2, 1, 2)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT MAX(x) AS top FROM t
             DELETE FROM t WHERE x = 2
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1"
        }
        Mutant::DuplicatesRemovedTogether => {
            "INSERT INTO t VALUES (1, 1, 1), (2, 1, 2)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT g FROM t
             DELETE FROM t WHERE x = 2
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1"
        }
        Mutant::PositionFromSequence => {
            "@1 BEGIN
             @1 INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             @1 COMMIT
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 1"
        }
        Mutant::PositionAtCommit => {
            "@1 CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')', 'refresh.computed') => waiting
             INSERT INTO t VALUES (1, 1, 1)
             @1 CALL mvcheck.await()
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 1"
        }
        Mutant::PositionCommittedApart => {
            "INSERT INTO t VALUES (1, 1, 1)
             CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')', 'refresh.applied') => waiting
             CALL mvcheck.crash()
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 1"
        }
        Mutant::OvertakenRefreshApplied => {
            "INSERT INTO t VALUES (1, 1, 1)
             @1 CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')', 'refresh.computed') => waiting
             CALL DBMS_MVIEW.REFRESH('v')
             @1 CALL mvcheck.await() => !conflict
             SELECT * FROM v => 1 1"
        }
        Mutant::PurgeIgnoresSlowestView => {
            "INSERT INTO t VALUES (1, 1, 1)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT g FROM t
             CALL DBMS_MVIEW.PURGE_LOG('t')
             SELECT id FROM mlog$_t => 1"
        }
        Mutant::PurgePointCommittedApart => {
            "INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             CALL mvcheck.fail('purge.deleted', 'fatal')
             CALL DBMS_MVIEW.PURGE_LOG('t') => !injected
             SELECT id FROM mlog$_t => 1"
        }
        Mutant::GcIgnoresSchemaLoading => {
            "CALL mvcheck.restart('system')
             tick
             tick
             tick
             CALL mvcheck.log_metadata() => 'mlog$_t' 1 0
             tick => 'GC_MLOG' 'eagain' 1
             CALL mvcheck.load_schema()
             tick => 'SUCCESS' 'ok' 0"
        }
        Mutant::GcIgnoresSchemaVersion => {
            "CALL mvcheck.configure('schema.lagging', TRUE)
             CREATE MATERIALIZED VIEW LOG ON v
             tick
             tick
             tick => 'SUCCESS' 'ok' 0
             CALL mvcheck.log_metadata() => 'mlog$_t' 1 0, 'mlog$_v' 1 0"
        }
        Mutant::BeforeImageFromNewRow => {
            "INSERT INTO t VALUES (1, 1, 1), (1, 1, 2)
             SELECT x, __BEFORE__x__ FROM BINLOG('table' = 't') => 1 NULL, 2 1"
        }
        Mutant::BinlogFolded => {
            "BEGIN
             INSERT INTO t VALUES (1, 1, 1)
             UPDATE t SET x = 2
             COMMIT
             SELECT x FROM BINLOG('table' = 't') => 1, 2"
        }
        Mutant::TsoFollowsClock => {
            "INSERT INTO t VALUES (1, 1, 1)
             CALL mvcheck.jump('-1s')
             UPDATE t SET x = 2
             SELECT x FROM BINLOG('table' = 't') ORDER BY __DORIS_BINLOG_TSO__ => 1, 2"
        }
        Mutant::FilterBeforeFolding => {
            "INSERT INTO t VALUES (1, 1, 1), (1, 1, 2)
             SELECT x, __DORIS_BINLOG_OP__ FROM t@incr() WHERE __DORIS_BINLOG_OP__ = 0 => 2 0"
        }
        Mutant::DependencyLeaked => {
            "CALL mvcheck.drop_external('lake.d.t')
             DROP MATERIALIZED VIEW v
             SELECT inspect_mv_relationships() => '{}'"
        }
        Mutant::DependencyLostAtRestart => {
            "CALL mvcheck.restart()
             SELECT inspect_mv_relationships() LIKE '%lake.d.t%' => 1"
        }
    }
}

#[test]
fn every_mutant_changes_something() {
    for &mutant in Mutant::VARIANTS {
        let (dialect, setup) = stage(mutant);
        let play = |planted| Bench::new(dialect, planted).play(&format!("{setup}{}", witness(mutant)));
        assert_eq!(play(None), Ok(()), "{mutant}");
        assert!(play(Some(mutant)).is_err(), "{mutant} passes its witness");
    }
}

#[test]
fn every_mutant_has_a_name_and_a_sentence() {
    for &mutant in Mutant::VARIANTS {
        assert_eq!(mutant.to_string().parse(), Ok(mutant));
        assert!(mutant.description().ends_with('.'), "{mutant}");
    }
    assert_eq!(Mutant::EmptiedGroupKept.to_string(), "emptied-group-kept");
}
