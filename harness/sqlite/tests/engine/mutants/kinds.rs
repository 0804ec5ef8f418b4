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
