//! What happens in the middle of a query, or of a view's creation.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;

use super::Fixture;
use crate::script::GROUPS;

pub const OCEANBASE: Fixture = Fixture {
    dialect: Dialect::OceanBase,
    setup: GROUPS,
    scripts: &[
        (
            Mutant::ScanChangesSnapshot,
            "INSERT INTO t VALUES (1, 1, 1), (2, 2, 1)
             @1 CALL mvcheck.send('SELECT x FROM t', 'read.planned') => waiting
             UPDATE t SET x = 2
             @1 CALL mvcheck.await() => 2, 2",
        ),
        (
            Mutant::ResultCachedAtEnd,
            "@1 CALL mvcheck.send('SELECT x FROM t', 'read.planned') => waiting
             INSERT INTO t VALUES (1, 1, 1)
             @1 CALL mvcheck.await()
             SELECT x FROM t => 1",
        ),
        (
            Mutant::RefreshFreesRowsInUse,
            "INSERT INTO t VALUES (1, 1, 1)
             @1 CALL mvcheck.send('SELECT * FROM v', 'read.planned') => waiting
             CALL DBMS_MVIEW.REFRESH('v')
             @1 CALL mvcheck.await()",
        ),
        (
            Mutant::RewriteLocksNoView,
            "CREATE MATERIALIZED VIEW w REFRESH FAST ENABLE QUERY REWRITE ENABLE ON QUERY COMPUTATION AS SELECT id, x FROM t
             @1 SET query_rewrite_enabled = 'force'
             @1 CALL mvcheck.send('SELECT x FROM t', 'read.planned') => waiting
             DROP MATERIALIZED VIEW w
             @1 CALL mvcheck.await()",
        ),
        (
            Mutant::BuildPositionAtEnd,
            "@1 CALL mvcheck.send('CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT x FROM t', 'build.planned') => waiting
             INSERT INTO t VALUES (1, 1, 1)
             @1 CALL mvcheck.await()
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1",
        ),
        (
            Mutant::PurgeIgnoresBuild,
            "@1 CALL mvcheck.send('CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT x FROM t', 'build.planned') => waiting
             INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             CALL DBMS_MVIEW.PURGE_LOG('t')
             @1 CALL mvcheck.await()
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1",
        ),
    ],
};
