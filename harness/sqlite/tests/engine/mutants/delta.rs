//! Computing a delta, and merging it into a view.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;

use super::Fixture;
use crate::script::GROUPS;

pub const OCEANBASE: Fixture = Fixture {
    dialect: Dialect::OceanBase,
    setup: GROUPS,
    scripts: &[
        (
            Mutant::NewRowRetracted,
            "INSERT INTO t VALUES (1, 1, 1), (2, 1, 5)
             UPDATE t SET x = 2 WHERE id = 1
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 7",
        ),
        (
            Mutant::JoinDeltaCountedTwice,
            "CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT a.id FROM t a JOIN t b ON a.g = b.id
             INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1",
        ),
        (
            Mutant::PaddingKept,
            "INSERT INTO t VALUES (1, 2, 0)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT a.id, b.id AS other FROM t a LEFT JOIN t b ON a.g = b.id
             INSERT INTO t VALUES (2, 9, 0)
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1 2, 2 NULL",
        ),
        (
            Mutant::PaddingNotRestored,
            "INSERT INTO t VALUES (1, 2, 0), (2, 9, 0)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT a.id, b.id AS other FROM t a LEFT JOIN t b ON a.g = b.id
             DELETE FROM t WHERE id = 2
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1 NULL",
        ),
        (
            Mutant::NullGroupMissed,
            "INSERT INTO t VALUES (1, NULL, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             INSERT INTO t VALUES (2, NULL, 2)
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => NULL 3",
        ),
        (
            Mutant::GroupsMatchedBytewise,
            "CREATE TABLE u (s VARCHAR(4))
             CREATE MATERIALIZED VIEW LOG ON u WITH (s)
             INSERT INTO u VALUES ('a')
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT COUNT(*) AS n FROM u GROUP BY s
             INSERT INTO u VALUES ('A')
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 2",
        ),
        (
            Mutant::CountIncludesNulls,
            "CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT COUNT(x) AS n FROM t
             INSERT INTO t VALUES (1, 1, NULL)
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 0",
        ),
        (
            Mutant::EmptySumIsZero,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             UPDATE t SET x = NULL
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 NULL",
        ),
        (
            Mutant::EmptiedGroupKept,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             DELETE FROM t
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => nothing",
        ),
        (
            Mutant::EmptiedGroupRemembered,
            "INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             DELETE FROM t
             CALL DBMS_MVIEW.REFRESH('v')
             INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('v')
             SELECT * FROM v => 1 1",
        ),
        (
            Mutant::ScalarRowRemoved,
            "INSERT INTO t VALUES (1, 1, 1)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT COUNT(*) AS n FROM t
             DELETE FROM t
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 0",
        ),
        (
            Mutant::ExtremeKept,
            "INSERT INTO t VALUES (1, 1, 1), (2, 1, 2)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT MAX(x) AS top FROM t
             DELETE FROM t WHERE x = 2
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1",
        ),
        (
            Mutant::SumMergedAsFloat,
            "CREATE TABLE u (n BIGINT)
             CREATE MATERIALIZED VIEW LOG ON u WITH (n)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT SUM(n) AS total FROM u
             INSERT INTO u VALUES (9007199254740993)
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 9007199254740993",
        ),
        (
            Mutant::SumDropsFraction,
            "CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT SUM(x * 1.25) AS total FROM t
             INSERT INTO t VALUES (1, 1, 1)
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1.25",
        ),
        (
            Mutant::DuplicatesRemovedTogether,
            "INSERT INTO t VALUES (1, 1, 1), (2, 1, 2)
             CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT g FROM t
             DELETE FROM t WHERE x = 2
             CALL DBMS_MVIEW.REFRESH('w')
             SELECT * FROM w => 1",
        ),
    ],
};
