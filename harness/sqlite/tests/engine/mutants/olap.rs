//! The row binlog and the dependency map.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;

use super::Fixture;
use crate::script::{BINLOG, LAKE};

pub const DORIS: Fixture = Fixture {
    dialect: Dialect::Doris,
    setup: BINLOG,
    scripts: &[
        (
            Mutant::BeforeImageFromNewRow,
            "INSERT INTO t VALUES (1, 1, 1), (1, 1, 2)
             SELECT x, __BEFORE__x__ FROM BINLOG('table' = 't') => 1 NULL, 2 1",
        ),
        (
            Mutant::BinlogFolded,
            "BEGIN
             INSERT INTO t VALUES (1, 1, 1)
             UPDATE t SET x = 2
             COMMIT
             SELECT x FROM BINLOG('table' = 't') => 1, 2",
        ),
        (
            Mutant::TsoFollowsClock,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL mvcheck.jump('-1s')
             UPDATE t SET x = 2
             SELECT x FROM BINLOG('table' = 't') ORDER BY __DORIS_BINLOG_TSO__ => 1, 2",
        ),
        (
            Mutant::FilterBeforeFolding,
            "INSERT INTO t VALUES (1, 1, 1), (1, 1, 2)
             SELECT x, __DORIS_BINLOG_OP__ FROM t@incr() WHERE __DORIS_BINLOG_OP__ = 0 => 2 0",
        ),
    ],
};

pub const STARROCKS: Fixture = Fixture {
    dialect: Dialect::StarRocks,
    setup: LAKE,
    scripts: &[
        (
            Mutant::DependencyLeaked,
            "CALL mvcheck.drop_external('lake.d.t')
             DROP MATERIALIZED VIEW v
             SELECT inspect_mv_relationships() => '{}'",
        ),
        (
            Mutant::DependencyLostAtRestart,
            "CALL mvcheck.restart()
             SELECT inspect_mv_relationships() LIKE '%lake.d.t%' => 1",
        ),
        (
            Mutant::DependencyUnlinkedDuringDdl,
            "DROP MATERIALIZED VIEW v
             CREATE TABLE t (id INT)
             CREATE MATERIALIZED VIEW u REFRESH MANUAL AS SELECT t.id FROM t JOIN w ON t.id = w.id
             @1 BEGIN
             @1 INSERT INTO t VALUES (1)
             @2 CALL mvcheck.send('TRUNCATE TABLE t') => waiting
             SELECT inspect_mv_relationships() LIKE '%lake.d.t%' => 1",
        ),
    ],
};
