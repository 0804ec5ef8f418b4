//! The kinds of view that are not simply refreshed, and housekeeping.

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;

use super::Fixture;

pub const POSTGRES: Fixture = Fixture {
    dialect: Dialect::Postgres,
    setup: "CREATE TABLE t (id INT, x INT, tm TIMESTAMP)
            INSERT INTO t VALUES (1, 10, TIMESTAMP '2024-01-31 12:00:00')",
    scripts: &[
        (
            Mutant::MaintainedAtCommit,
            "CREATE MATERIALIZED VIEW v REFRESH ON COMMIT AS SELECT x FROM t
             BEGIN
             UPDATE t SET x = 11
             SELECT * FROM v => 11",
        ),
        (
            Mutant::WaitReturnsAtOnce,
            "CREATE MATERIALIZED VIEW v REFRESH EVENTUALLY AS SELECT x FROM t
             UPDATE t SET x = 11
             UPDATE t SET x = 12
             SELECT * FROM v => 11
             REFRESH MATERIALIZED VIEW v
             SELECT * FROM v => 12",
        ),
        (
            Mutant::UpdateSeenAsInsert,
            "CREATE MATERIALIZED VIEW v REFRESH ON INSERT AS SELECT x FROM t
             UPDATE t SET x = 11
             SELECT * FROM v => 10",
        ),
        (
            Mutant::WindowSkipsLastBucket,
            "CREATE MATERIALIZED VIEW v REFRESH BY WINDOW AS SELECT date_trunc('month', tm) AS m, sum(x) AS s FROM t GROUP BY 1
             UPDATE t SET x = 11
             REFRESH MATERIALIZED VIEW v TO '2024-02-01'
             SELECT s FROM v => 11",
        ),
        (
            Mutant::ProjectionKeepsDeletedRows,
            "CREATE MATERIALIZED VIEW v REFRESH AS PROJECTION AS SELECT count(*) AS n FROM t
             DELETE FROM t
             SELECT count(*) FROM t => 0 via v",
        ),
        (
            Mutant::CompactionLogged,
            "CREATE MATERIALIZED VIEW v REFRESH ON COMMIT AS SELECT x FROM t
             HOUSEKEEPING compact ON t
             SELECT * FROM v => 10",
        ),
    ],
};

pub const PARTITIONS: Fixture = Fixture {
    dialect: Dialect::Hetu,
    setup: "CREATE TABLE t (x INT, p INT) WITH (partitioned_by = ARRAY['p'])
            INSERT INTO t VALUES (10, 1), (20, 2)",
    scripts: &[
        (
            Mutant::EmptiedPartitionKept,
            "CREATE MATERIALIZED VIEW v WITH (partitioned_by = ARRAY['p']) REFRESH COMPLETE AS SELECT x, p FROM t
             REFRESH MATERIALIZED VIEW v
             DELETE FROM t WHERE p = 1
             REFRESH MATERIALIZED VIEW v WHERE p = 1
             SELECT x FROM v => 20",
        ),
        (
            Mutant::NullPartitionAlwaysRefreshed,
            "CREATE MATERIALIZED VIEW v WITH (partitioned_by = ARRAY['p']) REFRESH COMPLETE AS SELECT x, p FROM t
             INSERT INTO t VALUES (30, NULL)
             REFRESH MATERIALIZED VIEW v WHERE p = 1
             SELECT x FROM v => 10",
        ),
        (
            Mutant::StalePartitionReadTwice,
            "CREATE MATERIALIZED VIEW v WITH (partitioned_by = ARRAY['p']) AS SELECT sum(x) AS s, p FROM t GROUP BY p
             REFRESH MATERIALIZED VIEW v WHERE p = 1
             INSERT INTO t VALUES (1, 1)
             SELECT s FROM v WHERE p = 1 => 11 via v",
        ),
        (
            Mutant::StitchSkipsNullPartition,
            "CREATE MATERIALIZED VIEW v WITH (partitioned_by = ARRAY['p']) AS SELECT x, p FROM t
             REFRESH MATERIALIZED VIEW v
             INSERT INTO t VALUES (30, NULL)
             SELECT count(*) FROM v => 3 via v",
        ),
    ],
};

pub const ROLLUPS: Fixture = Fixture {
    dialect: Dialect::Doris,
    setup: "CREATE TABLE t (a INT, b INT, x INT SUM) AGGREGATE KEY (a, b)
            INSERT INTO t VALUES (1, 1, 5), (1, 2, 70), (1, 1, 1)",
    scripts: &[(
        Mutant::FixedKeyTakenForConstant,
        "ALTER TABLE t ADD ROLLUP v (a, x)
         SELECT sum(x) FROM t WHERE b = 1 GROUP BY a, b => 6",
    )],
};
