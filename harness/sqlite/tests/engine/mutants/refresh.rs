//! Creating and refreshing views.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;

use super::Fixture;
use crate::script::GROUPS;

pub const OCEANBASE: Fixture = Fixture {
    dialect: Dialect::OceanBase,
    setup: GROUPS,
    scripts: &[
        (
            Mutant::DistinctAggregateAdmitted,
            "CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT COUNT(DISTINCT x) AS n FROM t => !refused",
        ),
        (
            Mutant::ShapeCheckedAtRefresh,
            "CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT x FROM t LIMIT 1 => !refused",
        ),
        (
            Mutant::BuildFromLog,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             CALL DBMS_MVIEW.PURGE_LOG('t')
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT x FROM t
             SELECT * FROM w => 1",
        ),
        (
            Mutant::BuildReadsUncommitted,
            "@1 BEGIN
             @1 INSERT INTO t VALUES (1, 1, 1)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT x FROM t
             @1 COMMIT
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1",
        ),
        (
            Mutant::PositionFromSequence,
            "@1 BEGIN
             @1 INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             @1 COMMIT
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 1",
        ),
        (
            Mutant::PositionAtCommit,
            "@1 CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')', 'refresh.computed') => waiting
             INSERT INTO t VALUES (1, 1, 1)
             @1 CALL mvcheck.await()
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 1",
        ),
        (
            Mutant::PositionCommittedApart,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')', 'refresh.applied') => waiting
             CALL mvcheck.crash()
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 1",
        ),
        (
            Mutant::OvertakenRefreshApplied,
            "INSERT INTO t VALUES (1, 1, 1)
             @1 CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')', 'refresh.computed') => waiting
             CALL DBMS_MVIEW.REFRESH('v')
             @1 CALL mvcheck.await() => !conflict
             SELECT * FROM v => 1 1",
        ),
        (
            Mutant::RebuildEmptiesFirst,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             @1 CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'', ''c'')', 'refresh.computed') => waiting
             SELECT * FROM v => 1 1",
        ),
        (
            Mutant::RebuildUnlogged,
            "CREATE MATERIALIZED VIEW LOG ON v WITH (g, total)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT g FROM v
             INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v', 'c')
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1",
        ),
        (
            Mutant::DroppedViewDereferenced,
            "@1 CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')', 'refresh.computed') => waiting
             DROP MATERIALIZED VIEW v
             @1 CALL mvcheck.await() => !conflict",
        ),
        (
            Mutant::YoungLogAccepted,
            "DROP MATERIALIZED VIEW LOG ON t
             INSERT INTO t VALUES (1, 1, 1)
             CREATE MATERIALIZED VIEW LOG ON t WITH (g, x)
             CALL DBMS_MVIEW.REFRESH('v') => !needs-log",
        ),
        (
            Mutant::PartitionRefreshSkipsBranch,
            "CREATE MATERIALIZED VIEW w PARTITION BY HASH (id) PARTITIONS 2 REFRESH FAST AS SELECT id FROM t UNION ALL SELECT g FROM t
             INSERT INTO t VALUES (2, 1, 1)
             REFRESH MATERIALIZED VIEW w PARTITION (p1)
             SELECT * FROM w => 1",
        ),
        (
            Mutant::PartitionRefreshMovesPosition,
            "CREATE MATERIALIZED VIEW w PARTITION BY HASH (id) PARTITIONS 2 REFRESH FAST AS SELECT id FROM t
             INSERT INTO t VALUES (1, 1, 1), (2, 1, 1)
             REFRESH MATERIALIZED VIEW w PARTITION (p1)
             CALL DBMS_MVIEW.REFRESH('w', '?')
             SELECT * FROM w => 1, 2",
        ),
        (
            Mutant::RealTimeMissesOwnWrites,
            "CREATE MATERIALIZED VIEW w REFRESH FAST ENABLE ON QUERY COMPUTATION AS SELECT x FROM t
             BEGIN
             INSERT INTO t VALUES (1, 1, 1)
             SELECT * FROM w => 1",
        ),
    ],
};

pub const TURSO: Fixture = Fixture {
    dialect: Dialect::Turso,
    setup: "CREATE TABLE t (x INTEGER)",
    scripts: &[(
        Mutant::WriterMissesNewView,
        "@1 BEGIN
             @1 INSERT INTO t VALUES (1)
             CREATE MATERIALIZED VIEW v AS SELECT x FROM t
             @1 COMMIT
             SELECT * FROM v => 1",
    )],
};
