//! Choosing a view for a query, and rewriting the query.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;

use super::Fixture;

pub const HETU: Fixture = Fixture {
    dialect: Dialect::Hetu,
    setup: "CREATE TABLE t (a INTEGER)
            INSERT INTO t VALUES (1)
            SET SESSION materialized_view_rewrite_enabled = true",
    scripts: &[
        (
            Mutant::TruncateKeepsViewsFresh,
            "CREATE MATERIALIZED VIEW v AS SELECT a FROM t WHERE a > 0
             REFRESH MATERIALIZED VIEW v
             TRUNCATE TABLE t
             SELECT a FROM t WHERE a > 0 => nothing",
        ),
        (
            Mutant::FreshnessFromFirstTable,
            "CREATE TABLE u (b INTEGER)
             CREATE MATERIALIZED VIEW v AS SELECT a FROM t JOIN u ON a = b WHERE a > 0
             REFRESH MATERIALIZED VIEW v
             INSERT INTO u VALUES (1)
             SELECT a FROM t JOIN u ON a = b WHERE a > 0 => 1",
        ),
    ],
};

pub const OCEANBASE: Fixture = Fixture {
    dialect: Dialect::OceanBase,
    setup: "CREATE TABLE t (id INT PRIMARY KEY, g INT, x INT)
            INSERT INTO t VALUES (1, 1, 5), (2, 1, 5), (3, 2, NULL)
            SET query_rewrite_enabled = 'force'
            SET query_rewrite_integrity = 'stale_tolerated'",
    scripts: &[
        (
            Mutant::StalenessAlwaysTolerated,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT id FROM t
             SET query_rewrite_integrity = 'enforced'
             DELETE FROM t WHERE id > 1
             SELECT id FROM t => 1",
        ),
        (
            Mutant::UnusableViewFailsQuery,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT id FROM t
             SELECT g FROM t => 1, 1, 2",
        ),
        (
            Mutant::RollUpCountsGroups,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT g, COUNT(*) AS n FROM t GROUP BY g
             SELECT COUNT(*) FROM t => 3 via w",
        ),
        (
            Mutant::RollUpDropsDistinct,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT g, COUNT(x) AS n FROM t GROUP BY g
             SELECT COUNT(DISTINCT x) FROM t => 1",
        ),
        (
            Mutant::RewriteIgnoresHaving,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT g FROM t GROUP BY g HAVING COUNT(*) > 1
             SELECT g FROM t GROUP BY g => 1, 2",
        ),
        (
            Mutant::RewriteIgnoresDistinct,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT DISTINCT g FROM t
             SELECT g FROM t => 1, 1, 2",
        ),
        (
            Mutant::OuterJoinTakenForInner,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT a.id FROM t a LEFT JOIN t b ON a.id = b.g + 1
             SELECT a.id FROM t a JOIN t b ON a.id = b.g + 1 => 2, 2, 3",
        ),
        (
            Mutant::BucketsAssumedToNest,
            "CREATE TABLE u (ts DATETIME)
             INSERT INTO u VALUES (TIMESTAMP '2024-01-31 12:00:00')
             CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT DATE(ts) AS d, COUNT(*) AS n FROM u GROUP BY DATE(ts)
             SELECT COUNT(*) FROM u WHERE ts > TIMESTAMP '2024-01-31 06:00:00' => 1",
        ),
        (
            Mutant::CompensationLosesNulls,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT id FROM t WHERE x > 0
             SELECT id FROM t => 1, 2, 3 via w",
        ),
        (
            Mutant::CompensationOverStaleView,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT id FROM t WHERE g = 1
             UPDATE t SET g = 2
             SELECT id FROM t => 1, 2, 3",
        ),
        (
            Mutant::RewriteLosesOrder,
            "CREATE MATERIALIZED VIEW w ENABLE QUERY REWRITE AS SELECT id FROM t
             SELECT id FROM t ORDER BY id DESC => 3, 2, 1 via w",
        ),
    ],
};
