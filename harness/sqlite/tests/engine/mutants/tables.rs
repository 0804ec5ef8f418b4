//! Writes, commits, DDL on tables and plain queries.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;

use super::Fixture;
use crate::script::GROUPS;

pub const OCEANBASE: Fixture = Fixture {
    dialect: Dialect::OceanBase,
    setup: GROUPS,
    scripts: &[
        (
            Mutant::FailedStatementLogged,
            "BEGIN
             INSERT INTO t VALUES (1, 1, 1), (1, 1, 1) => !constraint
             COMMIT
             SELECT * FROM mlog$_t => nothing",
        ),
        (
            Mutant::FailedStatementKept,
            "BEGIN
             INSERT INTO t VALUES (1, 1, 1), (1, 1, 1) => !constraint
             SELECT * FROM t => nothing",
        ),
        (
            Mutant::SavepointKeepsRecords,
            "BEGIN
             SAVEPOINT s
             INSERT INTO t VALUES (1, 1, 1)
             ROLLBACK TO s
             SELECT * FROM mlog$_t => nothing",
        ),
        (
            Mutant::ReplaceLogsNoRemoval,
            "INSERT INTO t VALUES (1, 1, 1)
             REPLACE INTO t VALUES (1, 1, 2)
             SELECT x FROM mlog$_t => 1, 1, 2",
        ),
        (
            Mutant::DeleteAllUnlogged,
            "INSERT INTO t VALUES (1, 1, 1)
             DELETE FROM t
             SELECT COUNT(*) FROM mlog$_t => 2",
        ),
        (
            Mutant::LogCommittedApart,
            "CALL mvcheck.fail('commit.logged', 'fatal')
             INSERT INTO t VALUES (1, 1, 1) => !injected
             SELECT * FROM mlog$_t => nothing",
        ),
        (
            Mutant::CommitAcknowledgedEarly,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL mvcheck.crash()
             SELECT id FROM t => 1",
        ),
        (
            Mutant::RecoverySkipsLog,
            "CALL mvcheck.send('INSERT INTO t VALUES (1, 1, 1)', 'commit.logged') => waiting
             CALL mvcheck.crash()
             SELECT (SELECT COUNT(*) FROM t) - (SELECT COUNT(*) FROM mlog$_t) => 0",
        ),
        (
            Mutant::TruncateUnlogged,
            "INSERT INTO t VALUES (1, 1, 1)
             TRUNCATE TABLE t
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => nothing",
        ),
        (
            Mutant::RenameSplitsView,
            "CREATE TABLE u (a INT)
             CREATE MATERIALIZED VIEW w AS SELECT a FROM u
             ALTER TABLE u RENAME TO old
             CREATE TABLE u (a INT)
             INSERT INTO u VALUES (1)
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1",
        ),
        (
            Mutant::NullSafeEqualityLost,
            "INSERT INTO t VALUES (1, NULL, NULL)
             SELECT id FROM t WHERE g <=> x => 1",
        ),
    ],
};
